"""What the Python tests share: the corpus, its photographs, instruction sets and comparisons."""

import os
import platform
from pathlib import Path

import numpy as np

CORPUS = Path(os.environ.get("DWELL_CORPUS", Path(__file__).parents[2] / "../shared/corpus"))
PHOTOGRAPHS = (
    "astronaut.jpg",
    "cameraman.png",
    "cat.png",
    "coffee.png",
    "grace_hopper.jpg",
    "rocket.jpg",
)
DEVICES = ("reference", "cpu")
# Values of DWELL_MAX_ISA. Each is a ceiling, so all of them load on any CPU of their kind.
ISAS = (
    ("neon", "neondot")
    if platform.machine() == "aarch64"
    else ("portable", "sse41", "avx2", "avxvnni", "avx512", "avx512vnni", "plaintiles", "amx")
)


def photograph(name, height, width):
    """Returns RGB bytes, [height, width, 3], resized whole with Pillow's bilinear filter."""
    from PIL import Image

    with Image.open(CORPUS / "images" / name) as image:
        return np.asarray(image.convert("RGB").resize((width, height), Image.Resampling.BILINEAR))


def relative_l2(actual, expected):
    assert actual.shape == expected.shape
    expected = expected.astype(np.float64)
    return np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30)


def steps_apart(actual, expected):
    """Returns the largest difference between two integer arrays."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return np.abs(actual.astype(np.int64) - expected).max()


def reference_convolutions(explanation):
    """Returns the steps of `Model.explain` that do multiply-adds on a reference kernel."""
    return [
        step
        for step in explanation["steps"]
        if step["kernel"].startswith("reference") and step["multiply_adds"] > 0
    ]
