"""A quick run of `python -m random_graphs`, and proof that its comparison can fail."""

import numpy as np
import onnx
import pytest

from random_graphs.check import PEER, mismatches
from random_graphs.compare import difference
from random_graphs.generate import generate


@pytest.mark.parametrize(
    ("engines", "seeds"), [(["cpu", PEER], range(1200)), (["opencl"], range(4))]
)
def test_engines_agree_with_the_reference(engines, seeds):
    assert [line for seed in seeds for line in mismatches(seed, engines)] == []


def test_a_seed_always_gives_the_same_valid_graph():
    for seed in range(100):
        model = generate(seed).model
        assert model == generate(seed).model
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)


@pytest.mark.parametrize(
    ("actual", "expected", "exact", "is_same"),
    [
        (np.float32(1.0001), np.float32(1), False, True),
        (np.float32(1.001), np.float32(1), False, False),
        (np.float32(1.0000001), np.float32(1), True, False),
        (np.float32(np.nan), np.float32(np.nan), True, True),
        (np.float32(np.nan), np.float32(np.inf), False, False),
        (np.float32(0), np.float32(np.nan), False, False),
        (np.float32(-np.inf), np.float32(np.inf), False, False),
        (np.float32(3e38), np.float32(np.inf), False, False),
        (np.uint8(4), np.uint8(5), False, True),
        (np.uint8(4), np.uint8(5), True, False),
        (np.uint8(0), np.uint8(255), False, False),
        (np.uint8(1), np.int8(1), False, False),
        (np.float32([]), np.float32([[]]), False, False),
    ],
)
def test_what_counts_as_the_same(actual, expected, exact, is_same):
    assert (difference(actual, expected, exact=exact, magnitude=2) is None) == is_same
