"""The resident memory of a service that gets small frames, and a 4K frame now and then."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

import dwell
from bench.table import Column, Table

NETWORK = "ppocr_v3_det"
CALLERS = 3
SMALL, LARGE = (1, 3, 320, 320), (1, 3, 2176, 3840)
SMALL_FRAMES_PER_LARGE = 50
START, PEAK, END = "Small frames", "Peak with 4K frames", "After 10 s of small frames"


def _megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def _serve(path: Path) -> dict[str, float]:
    model = dwell.load(path)
    small = np.ones(SMALL, np.float32)

    def send(seconds: float, with_large: bool) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if with_large:
                model(np.ones(LARGE, np.float32))
            for _ in range(SMALL_FRAMES_PER_LARGE if with_large else 1):
                model(small)

    with ThreadPoolExecutor(CALLERS) as callers:

        def phase(seconds: float, with_large: bool = False) -> float:
            list(callers.map(send, [seconds] * CALLERS, [with_large] * CALLERS))
            return _megabytes()

        start = phase(2)
        phase(10, with_large=True)
        end = phase(10)
    status = Path("/proc/self/status").read_text().split()
    return {START: start, PEAK: int(status[status.index("VmHWM:") + 1]) * 1024 / 1e6, END: end}


def measure(path: Path) -> Table:
    table = Table(
        f"Resident MB of a process with {CALLERS} callers",
        [Column(heading, "{:.0f}") for heading in (START, PEAK, END)],
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        table.rows[NETWORK] = process.submit(_serve, path).result()
    return table
