"""1080p NV12 frames that show the corpus's photographs."""

import cv2
import numpy as np
from numpy.typing import NDArray

from bench.suite import CORPUS

HEIGHT, WIDTH = 1080, 1920
DETECTOR = CORPUS / "detectors/yolo11n_int8.xml"
CLASSIFIER = CORPUS / "classifiers/mobilenetv3_small_100.onnx"


def nv12_frames() -> list[NDArray[np.uint8]]:
    """One for each photograph, beside the next. They are in BT.601, with a limited range."""
    halves = [
        cv2.resize(np.asarray(cv2.imread(str(path))), (WIDTH // 2, HEIGHT))
        for path in sorted((CORPUS / "images").iterdir())
    ]
    frames = []
    for pair in zip(halves, halves[1:] + halves[:1], strict=True):
        planes = np.asarray(cv2.cvtColor(np.hstack(pair), cv2.COLOR_BGR2YUV_I420), np.uint8)
        planes[HEIGHT:] = planes[HEIGHT:].reshape(2, -1).T.reshape(-1, WIDTH)
        frames.append(planes)
    return frames
