"""What threads that call one model at once get out of the machine, and how soon a run stops."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import dwell
from bench.job import make_job
from bench.race import ROUNDS
from bench.suite import Entry
from bench.table import Column, Table

MODELS = ("mobilenet_v2", "resnet18", "efficientnet_b0", "ppocr_v3_det", "mobilenet_v2_224_u8")
TIMEOUTS = 200


def _call_until(call: Callable[[], object], deadline: float) -> list[float]:
    times = []
    while (start := time.perf_counter()) < deadline:
        call()
        times.append(1000 * (time.perf_counter() - start))
    return times


def _crowd(call: Callable[[], object], callers: int, seconds: float) -> tuple[float, list[float]]:
    """Calls a second, and the milliseconds of each."""
    with ThreadPoolExecutor(callers) as threads:
        start = time.perf_counter()
        by_caller = threads.map(_call_until, [call] * callers, [start + seconds] * callers)
        times = [milliseconds for own in by_caller for milliseconds in own]
        return len(times) / (time.perf_counter() - start), times


def measure_callers(entries: Sequence[Entry], seconds: float) -> Table:
    cpus = len(os.sched_getaffinity(0))
    share = f"Of {cpus} single-threaded callers"
    table = Table(
        f"Callers of one model with default settings, on {cpus} CPUs",
        [
            Column("Calls a second", "{:.0f}"),
            Column(share, "{:.0%}"),
            Column("Median ms", "{:.2f}"),
            Column("99th percentile", "{:.2f}"),
        ],
    )
    for entry in entries:
        x = make_job(entry, 1).input
        shared = partial(dwell.load(entry.path), x)
        crowds = {f"{n} calling": (shared, n) for n in sorted({1, min(4, cpus), cpus})}
        crowds["single-threaded"] = (partial(dwell.load(entry.path, threads=1), x), cpus)
        rates: dict[str, list[float]] = {name: [] for name in crowds}
        times: dict[str, list[float]] = {name: [] for name in crowds}
        for _ in range(ROUNDS):
            for name, (call, callers) in crowds.items():
                _crowd(call, callers, seconds / ROUNDS / 2)
                rate, each = _crowd(call, callers, seconds / ROUNDS)
                rates[name].append(rate)
                times[name] += each
        for name in crowds:
            table.rows[f"{entry.name}, {name}"] = {
                "Calls a second": float(np.median(rates[name])),
                share: float(np.median(rates[name]) / np.median(rates["single-threaded"])),
                "Median ms": float(np.median(times[name])),
                "99th percentile": float(np.percentile(times[name], 99)),
            }
    return table


def measure_timeouts(entries: Sequence[Entry], threads: int) -> Table:
    table = Table(
        f"Milliseconds from a deadline to the error, over {TIMEOUTS} deadlines spread over a run",
        [Column(heading, "{:.2f}") for heading in ("Whole run", "Median", "Longest")],
    )
    for entry in entries:
        job = make_job(entry, threads)
        run = partial(dwell.load(entry.path, threads=threads).run, {job.input_name: job.input})
        whole = min(_call_until(run, time.perf_counter() + 0.3))
        delays = []
        for timeout in np.linspace(0, 0.9 * whole / 1000, TIMEOUTS):
            deadline = time.perf_counter() + timeout
            try:
                run(timeout=timeout)
            except dwell.CancelledError:
                delays.append(1000 * (time.perf_counter() - deadline))
        row = {"Whole run": whole, "Median": float(np.median(delays)), "Longest": max(delays)}
        table.rows[entry.name] = row
    return table
