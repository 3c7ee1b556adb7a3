"""A time counts only if the answer is right. The format's own runtime says what is."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.engines import OWN_RUNTIME, Runner
from bench.job import Job

# In 8 bits, runtimes round differently by one step in a layer, and a whole network amplifies that.
TOLERANCES = {"f32": 1e-4, "bf16": 0.05, "int8": 0.1}
# ONNX Runtime's sigmoid is off by up to this much even near 0, where all scores of a map may be.
NOISE = 2e-7


def _distance(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """Relative L2, or for class indices the share that differ."""
    if actual.shape != expected.shape:
        return np.inf
    if expected.dtype in (np.int32, np.int64):
        return float(np.mean(actual != expected))
    wanted = expected.astype(np.float64)
    error = np.maximum(np.abs(actual - wanted) - NOISE, 0)
    return float(np.linalg.norm(error) / max(float(np.linalg.norm(wanted)), 1e-30))


def sure_boxes(rows: NDArray[Any]) -> NDArray[Any]:
    """Faint boxes are so many and so alike that rounding changes their order and which are kept."""
    sure: NDArray[Any] = rows[rows[..., 2] > 0.5]
    return sure


class Answers:
    def __init__(self, job: Job, known: list[NDArray[Any]] | None = None) -> None:
        runtime = OWN_RUNTIME[job.path.suffix]
        exact = replace(job, threads=1, precision="f32", is_exact=True)
        precision = "int8" if job.entry.quantized else job.precision
        self._tolerance = TOLERANCES[precision]
        self._compared: Callable[[NDArray[Any]], NDArray[Any]] = (
            sure_boxes if job.entry.lists_boxes and precision != "f32" else np.asarray
        )
        self._expected = list(map(self._compared, known or runtime.load(exact).outputs))
        if not all(output.size for output in self._expected):
            raise ValueError(
                f"{job.entry.name} finds nothing in its input, so any answer would pass"
            )

    def fault(self, runner: Runner) -> str | None:
        """Says how far off the runner's outputs are, if they are too far."""
        worst = np.max([*map(_distance, map(self._compared, runner.outputs), self._expected)])
        if len(runner.outputs) == len(self._expected) and worst <= self._tolerance:
            return None
        return f"its answer is off by {worst:.2g}, where {self._tolerance:g} is allowed"
