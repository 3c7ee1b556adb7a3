"""A quick run of `python -m random_graphs`, and proof that its comparison can fail."""

import numpy as np
import onnx
import pytest

from random_graphs import bounds
from random_graphs.bounds import Bounds
from random_graphs.check import PEER, mismatches
from random_graphs.compare import difference
from random_graphs.generate import generate, generate_numeric


@pytest.mark.parametrize(
    ("engines", "seeds"), [(["cpu", PEER], range(1200)), (["opencl"], range(4))]
)
def test_engines_agree_with_the_reference(engines, seeds):
    assert [line for seed in seeds for line in mismatches(seed, engines)] == []


@pytest.mark.parametrize("make", [generate, generate_numeric])
def test_a_seed_always_gives_the_same_valid_graph(make):
    for seed in range(100):
        model = make(seed).model
        assert model == make(seed).model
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


def test_a_decision_may_go_either_way_only_on_an_inexact_value():
    def floor_of_sum(term):
        terms = Bounds.around(np.full((1, 10), np.float32(term)))
        return bounds.OPERATORS["Floor"](bounds.reduce_sum(terms, Bounds.around([1])))

    assert floor_of_sum(3).breach(np.float32([[30]])) is None
    assert floor_of_sum(3).breach(np.float32([[29]]))
    assert [floor_of_sum(0.3).breach(np.float32([[y]])) is None for y in (1, 2, 3)] == [0, 1, 1]


def test_an_element_is_held_to_its_own_size():
    exact = Bounds.around([1e9, 1])
    assert exact.breach(np.float32([1e9 + 64, 1])) is None
    assert exact.breach(np.float32([1e9, 1.001]))
    assert exact.breach(np.float32([1e9, np.nan]))
