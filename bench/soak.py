"""Feeds eight streams to examples/service/watch.py, and fails if its memory grows.

Run it as `python -m bench.soak`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.memory import resident_megabytes
from bench.video import CLASSIFIER, DETECTOR, nv12_frames

SERVICE = Path(__file__).parents[1] / "examples/service/watch.py"
STREAMS = 8
# Frames that wait or run come and go, and each has 3 MB.
MOST_GROWTH_MB = 10


@dataclass(frozen=True)
class Soak:
    lines: list[dict[str, Any]]
    megabytes: list[float]
    """The resident memory after each round of frames."""

    def median_of_fifth(self, fifth: int) -> float:
        length = len(self.megabytes) // 5
        return statistics.median(self.megabytes[fifth * length : (fifth + 1) * length])

    @property
    def growth(self) -> float:
        """The first fifth is left out, as plans are made and pools fill then."""
        return self.median_of_fifth(4) - self.median_of_fifth(1)


def soak(models: Sequence[Path], frames: Sequence[Any], rounds: int, period: float) -> Soak:
    """Each stream gets `rounds` frames, `period` seconds apart."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pipes = [folder / f"cam{number}" for number in range(STREAMS)]
        for pipe in pipes:
            os.mkfifo(pipe)
        log = stack.enter_context((folder / "log").open("w+"))
        command: list[str | Path] = [sys.executable, SERVICE, *models, *pipes]
        service = stack.enter_context(subprocess.Popen(command, stdout=log))
        megabytes = []
        with ExitStack() as cameras, ThreadPoolExecutor(1) as opener:
            # Opening a pipe waits for its reader, so a service that has ended needs a stand-in.
            opened = opener.submit(lambda: [cameras.enter_context(p.open("wb")) for p in pipes])
            while not opened.done():
                if service.poll() is not None:
                    for pipe in pipes:
                        os.close(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))
                time.sleep(0.01)
            start = time.monotonic()
            for turn in range(rounds * STREAMS):
                time.sleep(max(start + turn * period / STREAMS - time.monotonic(), 0))
                camera = opened.result()[turn % STREAMS]
                camera.write(frames[turn % len(frames)])
                camera.flush()
                if turn % STREAMS == STREAMS - 1:
                    megabytes.append(resident_megabytes(service.pid))
        if service.wait() != 0:
            raise RuntimeError(f"the service ended with status {service.returncode}")
        log.seek(0)
        return Soak([json.loads(line) for line in log], megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=float, default=1, help="each stream's frames a second")
    options = parser.parse_args()
    rounds = max(int(options.seconds * options.rate), 5)
    result = soak([DETECTOR, CLASSIFIER], nv12_frames(), rounds, 1 / options.rate)
    ends = Counter(line.get("dropped") or line.get("error", "answered") for line in result.lines)
    print(f"{rounds * STREAMS} frames:", ", ".join(f"{n} {end}" for end, n in ends.most_common()))
    print("median MB in each fifth:", *(f"{result.median_of_fifth(n):.1f}" for n in range(5)))
    if len(result.lines) != rounds * STREAMS or not ends["answered"]:
        sys.exit("frames were lost, or none was answered")
    if result.growth > MOST_GROWTH_MB:
        sys.exit(f"the memory grew by {result.growth:.0f} MB")


if __name__ == "__main__":
    main()
