"""Dwell against its peers, model by model."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

import dwell
from bench.answers import Answers
from bench.engines import Peer, RefusedError, dwell_model, dwell_runner
from bench.job import Job, make_job
from bench.race import race
from bench.suite import Entry
from bench.table import Column, Table
from bench.worker import CrashError, Worker

LEAD = "Fastest peer / Dwell"
PEAK = "Share of peak"
TWIN = "Float twin / Dwell"

_peak = functools.cache(dwell._core.measure_peak)


@dataclass(frozen=True)
class Rules:
    label: str
    threads: int
    seconds: float
    precision: str = "f32"
    environment: Mapping[str, str] = field(default_factory=dict)
    """Set before any engine loads, as OpenVINO reads its limit once in a process."""


def on_threads(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def checked_call(table: Table, job: Job, answers: Answers) -> Callable[[], object]:
    """Loads the job in Dwell, and marks the table as failed if the answer is wrong."""
    runner = dwell_runner(dwell_model(job), job)
    if fault := answers.fault(runner):
        table.notes.append(f"**Dwell is wrong** on {job.entry.name}: {fault}.")
        table.failed = True
    return runner.call


def peer_calls(
    table: Table, job: Job, answers: Answers, peers: Iterable[Peer]
) -> dict[str, Callable[[], object]]:
    """Loads the job in each peer that can. A wrong answer from the file itself still races."""
    calls = {}
    for peer in peers:
        if not peer.reads(job.entry):
            continue
        try:
            runner = peer.load(job)
        except RefusedError:
            table.notes.append(f"{peer.name} refuses {job.entry.name}.")
            continue
        except Exception as error:
            # The peers raise types with no other base in common.
            table.notes.append(f"{peer.name} raises {type(error).__name__} on {job.entry.name}.")
            continue
        if fault := answers.fault(runner):
            verdict = "is left out of" if peer.converts else "on"
            table.notes.append(f"{peer.name} {verdict} {job.entry.name}: {fault}.")
            if peer.converts:
                continue
        calls[peer.name] = runner.call
    return calls


def _floor_milliseconds(job: Job) -> float:
    """The time that the multiply-adds alone would take at the measured peak."""
    steps = dwell_model(job).explain({job.input_name: job.input.shape})["steps"]
    seconds: float = sum(
        step["multiply_adds"] / _peak(step["precision"]) for step in steps if step["multiply_adds"]
    )
    return 1000 * seconds / job.threads


def _prepare(rules: Rules, entry: Entry) -> tuple[Job, Answers]:
    job = make_job(entry, rules.threads, rules.precision)
    return job, Answers(job)


def _race_model(job: Job, answers: Answers, peers: Sequence[Peer], seconds: float) -> Table:
    """Returns a table of one row, with its notes."""
    table = Table(job.entry.name, [])
    rivals = peer_calls(table, job, answers, peers)
    calls = {"Dwell": checked_call(table, job, answers), **rivals}
    if job.entry.float_twin:
        twin = make_job(job.entry.float_twin, job.threads)
        calls[TWIN] = dwell_runner(dwell_model(twin), twin).call
    row = table.rows[job.entry.name] = race(calls, seconds)
    if rivals:
        row[LEAD] = min(row[name] for name in rivals) / row["Dwell"]
    if TWIN in row:
        row[TWIN] /= row["Dwell"]
    if floor := _floor_milliseconds(job):
        row[PEAK] = floor / row["Dwell"]
    return table


def _race_survivors(
    track: Worker, job: Job, answers: Answers, peers: Sequence[Peer], seconds: float
) -> Table:
    """After a crash, races again without the peers that also crash when alone with Dwell."""
    with suppress(CrashError):
        return track.call(_race_model, job, answers, peers, seconds)
    # If this crashes too, no peer is to blame.
    track.call(_race_model, job, answers, [], 0)
    survivors, notes = [], []
    for peer in peers:
        try:
            track.call(_race_model, job, answers, [peer], seconds)
            survivors.append(peer)
        except CrashError:
            notes.append(f"{peer.name} crashes on {job.entry.name}.")
    table = track.call(_race_model, job, answers, survivors, seconds)
    table.notes += notes or [f"The race on {job.entry.name} crashed once, in an unknown engine."]
    return table


def contest(rules: Rules, entries: Iterable[Entry], peers: Sequence[Peer]) -> Table:
    table = Table(
        f"{rules.label}, {on_threads(rules.threads)}, median ms",
        [
            Column("Dwell"),
            *(Column(peer.name) for peer in peers),
            Column(LEAD, "{:.2f}x", min),
            Column(PEAK, "{:.0%}", min),
            Column(TWIN, "{:.2f}x", min),
        ],
    )
    # The right answers come from outside the race's environment, in which a peer may saturate.
    with closing(Worker()) as judge, closing(Worker(rules.environment)) as track:
        for entry in entries:
            result = Table(entry.name, [], failed=True)
            try:
                job, answers = judge.call(_prepare, rules, entry)
                result = _race_survivors(track, job, answers, peers, rules.seconds)
            except dwell.DeviceError:
                raise
            except dwell.Error as error:
                result.notes.append(f"**Dwell refuses** {entry.name}: {error}")
            except CrashError:
                result.notes.append(f"**Dwell or the format's runtime crashes** on {entry.name}.")
            table.rows |= result.rows
            table.notes += result.notes
            table.failed |= result.failed
    return table
