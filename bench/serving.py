"""What an engine costs the process around it: between frames, when idle, and when crowded."""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from bench.answers import Answers
from bench.contest import checked_call
from bench.engines import ONNXRUNTIME, Peer, Runner, dwell_model, dwell_runner, load_onnxruntime
from bench.job import Job, make_job
from bench.race import race
from bench.suite import Entry
from bench.table import Column, Table
from bench.worker import new_process

MODELS = ("mobilenet_v2", "blazeface_front_f16", "fastestdet", "mobilenet_v2_224_u8")
FRAME_RATE = 30
ROUNDS = 3
WARM_UP_CALLS = 10
IDLE_SECONDS = 0.25
LEAD = "Lowest peer / Dwell"

# ONNX Runtime's threads spin by default, which is good for its speed and bad for this measure.
THRIFTY_ONNXRUNTIME = {
    "no spinning": {"session.intra_op.allow_spinning": "0"},
    "spinning in runs": {"session.force_spinning_stop": "1"},
}


def _load_dwell(job: Job) -> Runner:
    return dwell_runner(dwell_model(job), job)


DWELL = Peer("Dwell", "dwell-nn", (".onnx", ".tflite", ".xml"), _load_dwell)


@dataclass(frozen=True)
class Cost:
    """Milliseconds of CPU time, of all the process's threads."""

    per_frame: float
    at_rest: float


def _cpu_milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def _play(call: Callable[[], object], frames: int) -> None:
    start = time.perf_counter()
    for frame in range(1, frames + 1):
        call()
        time.sleep(max(start + frame / FRAME_RATE - time.perf_counter(), 0))


def _serve(engine: Peer, job: Job, frames: int) -> tuple[Cost, Runner]:
    runner = engine.load(job)
    for _ in range(WARM_UP_CALLS):
        runner.call()
    _play(runner.call, 2)
    busy = _cpu_milliseconds(partial(_play, runner.call, frames))
    idle = _cpu_milliseconds(partial(time.sleep, IDLE_SECONDS))
    # Only the answers can leave this process.
    return Cost(busy / frames, idle), replace(runner, call=object)


def _engines(peers: Sequence[Peer], threads: int) -> Iterator[Peer]:
    yield DWELL
    for peer in peers:
        yield peer
        if peer == ONNXRUNTIME and threads > 1:
            for label, entries in THRIFTY_ONNXRUNTIME.items():
                load = partial(load_onnxruntime, entries=entries)
                yield replace(peer, name=f"{peer.name}, {label}", load=load)


def measure_frames(
    label: str, jobs: Sequence[Job], peers: Sequence[Peer], seconds: float
) -> tuple[Table, Table]:
    """The CPU time of a frame, and of the rest after it. Each engine has a process to itself."""
    engines = list(_engines(peers, jobs[0].threads))
    columns = [Column(engine.name, "{:.2f}") for engine in engines]
    busy = Table(
        f"CPU ms per frame at {FRAME_RATE} frames a second, {label}",
        [*columns, Column(LEAD, "{:.2f}x", min)],
    )
    idle = Table(f"CPU ms in the {IDLE_SECONDS} s after the frames have stopped, {label}", columns)
    frames = max(round(seconds * FRAME_RATE / ROUNDS), 1)
    with ExitStack() as stack:
        processes = {engine.name: stack.enter_context(new_process()) for engine in engines}
        for job in jobs:
            name, answers = job.entry.name, Answers(job)
            able = [engine for engine in engines if job.path.suffix in engine.suffixes]
            costs: dict[str, list[Cost]] = {engine.name: [] for engine in able}
            for engine in able * ROUNDS:
                cost, runner = processes[engine.name].submit(_serve, engine, job, frames).result()
                if not costs[engine.name] and (fault := answers.fault(runner)):
                    busy.notes.append(f"{engine.name} on {name}: {fault}.")
                    busy.failed |= engine == DWELL
                costs[engine.name].append(cost)
            row, resting = busy.rows.setdefault(name, {}), idle.rows.setdefault(name, {})
            for heading, rounds in costs.items():
                row[heading] = statistics.median(cost.per_frame for cost in rounds)
                resting[heading] = statistics.median(cost.at_rest for cost in rounds)
            if rivals := [row[engine.name] for engine in able if engine != DWELL]:
                row[LEAD] = min(rivals) / row[DWELL.name]
    return busy, idle


def _race_on_two_cores(entries: Sequence[Entry], seconds: float) -> Table:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    two, eight, ratio = "2 threads", "8 threads", "8 threads / 2 threads"
    table = Table(
        "Dwell held to two cores, median ms",
        [Column(two), Column(eight), Column(ratio, "{:.2f}x", max)],
    )
    for entry in entries:
        jobs = {two: make_job(entry, 2), eight: make_job(entry, 8)}
        answers = Answers(jobs[two])
        calls = {name: checked_call(table, job, answers) for name, job in jobs.items()}
        row = table.rows[entry.name] = race(calls, seconds)
        row[ratio] = row[eight] / row[two]
    return table


def measure_crowding(entries: Sequence[Entry], seconds: float) -> Table:
    with new_process() as process:
        return process.submit(_race_on_two_cores, entries, seconds).result()
