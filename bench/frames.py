"""From 1080p NV12 frames to YOLO11n's boxes: `dwell.Task` against Ultralytics on OpenVINO.

Run it as `python -m bench.frames`.
"""

import argparse
import itertools
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import dwell
from bench.race import race
from bench.video import DETECTOR, nv12_frames


def load_ultralytics(folder: Path) -> Any:
    """It takes an IR only from a folder of this name."""
    from ultralytics import YOLO

    home = folder / "yolo11n_openvino_model"
    home.mkdir()
    for file in DETECTOR, DETECTOR.with_suffix(".bin"), DETECTOR.with_name("metadata.yaml"):
        shutil.copy(file, home)
    return YOLO(home, task="detect")


def _as_frame(planes: Any) -> dwell.Frame:
    return dwell.Frame(planes, "nv12", matrix="bt601", range="limited")


def _outside_model(task: dwell.Task, frames: Sequence[Any], seconds: float) -> float:
    """The median ms by which a task's call outlasts the model's, which follows it at once."""
    target = task.model.inputs[0]
    image = dwell.preprocess(_as_frame(frames[0]), target, fit="letterbox", pad=114, std=255)
    differences = []
    end = time.perf_counter() + seconds
    for planes in itertools.takewhile(lambda _: time.perf_counter() < end, itertools.cycle(frames)):
        start = time.perf_counter()
        task(_as_frame(planes))
        middle = time.perf_counter()
        task.model(image)
        differences.append((middle - start) - (time.perf_counter() - middle))
    return 1000 * statistics.median(differences)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    # Ultralytics has no setting for OpenVINO's threads, which follow the cores that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-options.threads :])
    frames = nv12_frames()
    task = dwell.Task(dwell.load(DETECTOR, threads=options.threads))
    with tempfile.TemporaryDirectory() as folder:
        peer = load_ultralytics(Path(folder))

        def theirs(planes: Any) -> Any:
            return peer(cv2.cvtColor(planes, cv2.COLOR_YUV2BGR_NV12), verbose=False)[0].boxes

        def ours(planes: Any) -> Any:
            return task(_as_frame(planes)).boxes

        for planes in frames:
            confident = theirs(planes).data.numpy()
            found = {box.index for box in ours(planes)}
            assert set(confident[confident[:, 4] > 0.5, 5].astype(np.int64)) <= found
        import torch

        torch.set_num_threads(options.threads)
        cv2.setNumThreads(options.threads)

        def in_turn(call: Callable[[Any], Any]) -> Callable[[], Any]:
            following = itertools.cycle(frames)
            return lambda: call(next(following))

        times = race({"Dwell": in_turn(ours), "Ultralytics": in_turn(theirs)}, options.seconds)
    for name, milliseconds in times.items():
        print(f"{name:28} {milliseconds:6.2f} ms")
    print(f"{'Ultralytics / Dwell':28} {times['Ultralytics'] / times['Dwell']:6.2f}x")
    print(f"{'Dwell outside the model':28} {_outside_model(task, frames, options.seconds):6.2f} ms")


if __name__ == "__main__":
    main()
