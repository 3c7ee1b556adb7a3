"""Watches cameras: finds the objects in each frame, classifies them, and prints a line of JSON.

    mkfifo cam{0..7}
    ffmpeg -i rtsp://CAMERA -s 1920x1080 -pix_fmt nv12 -f rawvideo -y cam0 &    # and so on
    python watch.py yolo11n.onnx mobilenet.onnx cam{0..7}

A frame is dropped if its stream's next one comes before its turn, or if it misses its deadline.
"""

import json
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from os import sched_getaffinity
from pathlib import Path

import dwell

HEIGHT, WIDTH, DEADLINE = 1080, 1920, 0.2
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)

# Python would wait for the threads, which wait for their cameras.
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
detect = dwell.Task(dwell.load(sys.argv[1], threads=1), max_boxes=16)
classify = dwell.Task(dwell.load(sys.argv[2], threads=1), mean=MEAN, std=STD, top=1)
workers = ThreadPoolExecutor(len(sched_getaffinity(0)))
# Each stream has at most one frame waiting, so a backlog takes no more memory.
waiting: dict[str, tuple[int, float, dwell.Frame]] = {}
lock = threading.RLock()


def report(stream: str, number: int, **result: object) -> None:
    with lock:
        print(json.dumps({"stream": stream, "frame": number, **result}), flush=True)


def answer(stream: str) -> None:
    with lock:
        number, deadline, frame = waiting.pop(stream)
    try:
        boxes = detect(frame, timeout=deadline - time.monotonic()).boxes
        kinds = classify(frame, regions=boxes, timeout=deadline - time.monotonic())
        objects = [
            {"label": box.label, "corners": box.corners, "kind": kind.top[0].index}
            for box, kind in zip(boxes, kinds, strict=True)
        ]
        report(stream, number, objects=objects)
    except dwell.CancelledError:
        report(stream, number, dropped="late")
    except Exception as error:  # Its future would keep it, unseen.
        report(stream, number, error=repr(error))


def watch(stream: str) -> bool:
    number = 0
    try:
        with Path(stream).open("rb") as camera:
            while data := camera.read(HEIGHT * WIDTH * 3 // 2):
                frame = dwell.Frame(
                    data, "nv12", height=HEIGHT, width=WIDTH, matrix="bt709", range="limited"
                )
                with lock:
                    if stream in waiting:
                        report(stream, waiting[stream][0], dropped="overtaken")
                    else:
                        workers.submit(answer, stream)
                    waiting[stream] = number, time.monotonic() + DEADLINE, frame
                number += 1
    except Exception as error:
        report(stream, number, error=repr(error))
        return False
    return True


with workers, ThreadPoolExecutor(len(sys.argv[3:])) as readers:
    sys.exit(not all(list(readers.map(watch, sys.argv[3:]))))
