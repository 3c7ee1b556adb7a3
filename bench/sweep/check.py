"""Runs one exported file in its own runtime and in Dwell, each in a process of its own."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dwell
from bench.drafts import draft_of
from bench.sweep import FAILURE, INPUTS
from bench.sweep.apart import CallError, call_apart
from bench.sweep.compare import Outputs, error, tolerance_of
from bench.sweep.runtimes import RUNTIMES

OUTCOMES = ("Not exported", "Its runtime fails", "Right", "Refused", "Wrong")
NOT_EXPORTED, NO_ANSWER, RIGHT, REFUSED, WRONG = OUTCOMES
Case = tuple[NDArray[Any], Outputs]


def _answer(path: Path, index: int, x: NDArray[Any]) -> Outputs:
    """The runtime's outputs for one of the inputs, which the cache keeps too."""
    kept = path.with_name(f"answer{index}.npz")
    if not kept.exists():
        with draft_of(kept) as draft:
            call_apart(lambda: np.savez(draft, *RUNTIMES[path.suffix](path)(x)))
    return list(np.load(kept).values())


def _judge(path: Path, name: str, cases: list[Case]) -> tuple[str, str]:
    try:
        model = dwell.load(path, threads=1)
        results = [(model.run({model.inputs[0].name: x}), wanted) for x, wanted in cases]
    except dwell.Error as refusal:
        return REFUSED, str(refusal).removeprefix(f"{path}: ")
    worst = float(np.max([error(name, list(got.values()), wanted) for got, wanted in results]))
    return RIGHT if worst <= tolerance_of(name) else WRONG, f"{worst:.1e}"


def check(folder: Path, name: str) -> tuple[str, str]:
    """The outcome, and its cause or the error."""
    if (folder / FAILURE).exists():
        return NOT_EXPORTED, (folder / FAILURE).read_text()
    (path,) = (file for file in folder.glob("model.*") if file.suffix in RUNTIMES)
    cases, fault = [], ""
    for index, x in enumerate(np.load(folder / INPUTS).values()):
        try:
            cases.append((x, _answer(path, index, x)))
        except CallError as failure:
            fault = str(failure)
    if not cases:
        return NO_ANSWER, fault
    if not any(np.any(output) for _, wanted in cases for output in wanted):
        return NO_ANSWER, "it finds nothing in its input, so any answer would pass"
    try:
        return call_apart(partial(_judge, path, name, cases))
    except CallError as crash:
        return WRONG, str(crash)
