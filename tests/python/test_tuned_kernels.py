"""No real model leaves more than a few hundred elements to plain loops."""

import os
from pathlib import Path

import numpy as np
import pytest

import dwell
from helpers import CORPUS
from onnx_models import single

# Three tensors of some 300 elements in int64, read or written.
MOST_BYTES = 8192
# `make bench` exports the suite, and then runs this on it too.
SUITE = Path(os.environ.get("DWELL_SUITE", Path(__file__).parents[2] / "build/suite"))
FILES = sorted(
    path
    for folder in (*(CORPUS / name for name in ("models", "detectors", "classifiers")), SUITE)
    for path in folder.glob("*")
    if path.suffix in (".onnx", ".tflite", ".xml")
)


def large_reference_steps(model):
    shapes = {
        x.name: [
            size if isinstance(size, int) and size > 0 else (1, 3, 64, 320)[axis]
            for axis, size in enumerate(x.shape)
        ]
        for x in model.inputs
    }
    return [
        (step["nodes"], step["note"])
        for step in model.explain(shapes)["steps"]
        if step["kernel"].startswith("reference") and step["bytes"] > MOST_BYTES
    ]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_large_step_has_a_tuned_kernel(path):
    assert large_reference_steps(dwell.load(path, threads=1)) == []


def test_a_large_step_without_one_is_found():
    case = single("Atanh", np.zeros(2000, np.float32))
    assert len(large_reference_steps(dwell.load(case.proto.SerializeToString()))) == 1
