"""NaN, infinity and empty tensors, where ONNX Runtime is no guide or Dwell has a rule to keep."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from onnx_models import f32, floats, i64, network, node, single


@pytest.fixture(params=["reference", "cpu", "opencl"])
def any_device(request):
    return request.param


def row(*elements):
    return f32(elements).reshape(1, 1, 1, -1)


def test_max_pooling_keeps_a_nan_wherever_it_stands(any_device):
    x = row(nan, 1, 2, nan, nan, nan, -inf, -inf, 3, inf)
    (y,) = single("MaxPool", x, kernel_shape=[1, 2], strides=[1, 2]).run(any_device)
    assert_array_equal(y, row(nan, nan, nan, -inf, inf))


def test_the_index_of_a_maximum_is_that_of_the_first_nan():
    _, indices = single("MaxPool", row(1, nan, 5, nan), kernel_shape=[1, 4], outputs=2).run()
    assert indices.item() == 1


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (single("Relu", row(nan, inf, -inf)), row(nan, inf, 0)),
        (single("Clip", row(nan, inf, -inf), f32(-1)), row(nan, inf, -1)),
        (single("Max", row(nan, 1, -inf), row(1, nan, -inf)), row(nan, nan, -inf)),
        (single("GlobalMaxPool", row(1, nan, 2)), row(nan)),
        (single("ReduceMin", row(1, nan, -inf), i64([3])), row(nan)),
        (single("ReduceMax", row(), i64([3])), row(-inf)),
        (single("ReduceSum", row(), i64([3])), row(0)),
        (single("QuantizeLinear", row(nan, inf, -inf), f32(1), np.uint8(9)), row(0, 255, 0)),
    ],
)
def test_bounds_and_extremes(case, expected, device):
    assert_array_equal(case.run(device)[0], expected)


@pytest.mark.parametrize(
    ("dtype", "lowest", "highest"),
    [(np.uint8, 0, 255), (np.int8, -128, 127), (np.int64, -(2**63), 2**63 - 1), (bool, 0, 1)],
)
def test_the_extremes_of_no_integers_are_the_ends_of_their_type(dtype, lowest, highest, device):
    nothing = np.zeros((1, 0), dtype)
    assert single("ReduceMax", nothing, i64([1])).run(device)[0].item() == lowest
    assert single("ReduceMin", nothing, i64([1])).run(device)[0].item() == highest


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("free_axes", [(), (1,)])
def test_the_maximum_of_no_dequantized_numbers_is_minus_infinity(dtype, free_axes, device):
    nodes = [
        node("DequantizeLinear", "x scale zero", "real"),
        node("ReduceMax", "real axes", "largest"),
        node("QuantizeLinear", "largest scale zero", "stored"),
    ]
    constants = {"scale": f32(0.5), "zero": dtype(3), "axes": i64([1])}
    case = network(nodes, {"x": np.zeros((1, 0), dtype)}, constants, "largest stored")
    results = case.with_free_sizes(*free_axes).run(device)
    assert [y.item() for y in results] == [-inf, np.iinfo(dtype).min]


def test_linear_resizing_reads_only_neighbours_that_have_a_share(any_device):
    x = row(1, nan, 2, inf, 4, 6)
    rule = {"mode": "linear", "coordinate_transformation_mode": "asymmetric"}
    (y,) = single("Resize", x, None, f32([1, 1, 1, 2]), **rule).run(any_device)
    assert_array_equal(y, row(1, nan, nan, nan, 2, inf, inf, inf, 4, 5, 6, 6))


def test_winograd_confines_what_is_not_finite_to_its_windows(isa, monkeypatch):
    monkeypatch.setenv("DWELL_FORCE_KERNEL", "winograd")
    x = floats(1, 17, 11, 14)
    x[0, 16, 1, 2], x[0, 3, 7, 4], x[0, 0, 10, 13] = nan, inf, -inf
    case = single("Conv", x, floats(19, 17, 3, 3) / 8, floats(19), pads=[1] * 4)
    assert any("winograd" in step["kernel"] for step in case.load("cpu").explain()["steps"])
    (y,) = case.run("cpu")
    assert (np.isnan(y).sum(), np.isinf(y).sum()) == (19 * 9, 19 * (9 + 4))
    assert_allclose(y, case.run("reference")[0], atol=1e-4)


@pytest.mark.parametrize("fed", [(0,), (0, 3)])
@pytest.mark.parametrize("is_causal", [False, True])
def test_a_query_that_sees_no_key_gives_zeros(fed, is_causal, device):
    x = floats(1, 2, 3, 4)
    mask = np.array([[0, 1, 1], [0, 0, 0], [1, 0, 1]], bool)
    case = single("Attention", x, x, x, mask, fed=fed, is_causal=is_causal, opset=23)
    (y,) = case.run(device)
    assert (y == 0).all(axis=(0, 1, 3)).tolist() == [is_causal, True, False]
    case.check(device)


def test_a_hidden_key_never_wins_over_one_that_scores_minus_infinity(device):
    keys, values = (np.float32(pair).reshape(1, 1, 2, 1) for pair in ([-np.inf, 1], [2, 3]))
    mask = np.array([[True, False], [True, True]])
    case = single("Attention", np.ones_like(keys), keys, values, mask, fed=(0, 1, 2), opset=23)
    np.testing.assert_array_equal(case.run(device)[0].ravel(), [np.nan, 3])


@pytest.mark.parametrize("shape", [(2, 0, 6), (2, 0, 3, 6), (2, 3, 0, 6)])
def test_a_product_of_matrices_without_rows_is_empty(shape, device):
    case = single("MatMul", floats(*shape), floats(6, 5))
    for form in (case, case.with_free_sizes(1)):
        assert form.run(device)[0].shape == (*shape[:-1], 5)


@pytest.mark.parametrize("shape", [(5, 0, 6), (5, 0, 3, 6)])
def test_a_quantized_product_keeps_a_free_size_beside_an_empty_axis(shape, device):
    nodes = [node("DequantizeLinear", "stored scale", "matrix"), node("MatMul", "x matrix", "y")]
    constants = {"stored": np.ones((6, 4), np.int8), "scale": f32(0.5)}
    case = network(nodes, {"x": floats(*shape)}, constants).with_free_sizes(0)
    assert case.run(device)[0].shape == (*shape[:-1], 4)
