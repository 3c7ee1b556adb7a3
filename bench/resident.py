"""Resident memory: of a service that gets a 4K frame now and then, and of a large model."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import dwell
from bench.engines import dwell_model, onnxruntime_session
from bench.job import Job, make_job
from bench.memory import peak_megabytes, resident_megabytes
from bench.suite import Entry
from bench.table import Column, Table
from bench.worker import new_process

NETWORK = "ppocr_v3_det"
LARGE_NETWORK = "vit_base_patch32_clip_224"
CALLERS = 3
SMALL, LARGE = (1, 3, 320, 320), (1, 3, 2176, 3840)
SMALL_FRAMES_PER_LARGE = 50
START, PEAK, END = "Small frames", "Peak with 4K frames", "After 10 s of small frames"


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
            return resident_megabytes()

        start = phase(2)
        phase(10, with_large=True)
        end = phase(10)
    return {START: start, PEAK: peak_megabytes(), END: end}


def measure(path: Path) -> Table:
    table = Table(
        f"Resident MB of a process with {CALLERS} callers",
        [Column(heading, "{:.0f}") for heading in (START, PEAK, END)],
    )
    with new_process() as process:
        table.rows[NETWORK] = process.submit(_serve, path).result()
    return table


def _hold(engine: str, job: Job) -> dict[str, float]:
    feeds = {job.input_name: job.input}
    run = dwell_model(job).run if engine == "Dwell" else partial(onnxruntime_session(job).run, None)
    for _ in range(3):
        run(feeds)
    return {"After three runs": resident_megabytes(), "Peak": peak_megabytes()}


def measure_large(entry: Entry, threads: int) -> Table:
    table = Table(
        f"Resident MB with {entry.name}, a file of {entry.path.stat().st_size / 1e6:.0f} MB",
        [Column("After three runs", "{:.0f}"), Column("Peak", "{:.0f}")],
    )
    job = make_job(entry, threads)
    for engine in ("Dwell", "ONNX Runtime"):
        with new_process() as process:
            table.rows[engine] = process.submit(_hold, engine, job).result()
    return table
