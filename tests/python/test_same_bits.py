"""An 8-bit model gives the same bytes on every instruction set and thread count, floats and all."""

from functools import partial

import numpy as np
import pytest

import dwell
from eight_bit_networks import SOFTMAXES, ByteNet, float_step, gated_network, softmax
from helpers import ISAS, photograph, relative_l2
from onnx_models import Case, f32, floats
from scripts.same_bits import MODELS


def assert_same_everywhere(monkeypatch, load, feeds, isas=ISAS):
    """Returns the outputs."""
    expected = None
    for index, isa in enumerate(isas):
        monkeypatch.setenv("DWELL_MAX_ISA", isa)
        outputs = list(load(threads=1 + index % 3).run(feeds).values())
        expected = expected or outputs
        for actual, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_array_equal(actual.view(np.uint8), wanted.view(np.uint8), isa)
    return expected


def check(monkeypatch, case, tolerance=1e-5):
    outputs = assert_same_everywhere(monkeypatch, partial(case.load, "cpu"), case.feeds)
    for actual, expected in zip(outputs, case.run("reference"), strict=True):
        assert relative_l2(actual, expected) <= tolerance


@pytest.mark.parametrize("name", MODELS)
def test_corpus(corpus, monkeypatch, name):
    (info,) = dwell.load(corpus / name).inputs
    is_planar = info.shape[1] == 3
    pixels = photograph("grace_hopper.jpg", *(info.shape[2:] if is_planar else info.shape[1:3]))
    black, white = MODELS[name]
    image = (black + pixels[None] * ((white - black) / 255)).astype(info.dtype)
    feeds = {info.name: image.transpose(0, 3, 1, 2) if is_planar else image}
    # Plain loops in place of tiles are slow, and have no float routines of their own.
    isas = [isa for isa in ISAS if isa != "plaintiles"]
    assert_same_everywhere(monkeypatch, partial(dwell.load, corpus / name), feeds, isas)


@pytest.mark.parametrize("activation", ["silu", "Gelu", "HardSwish", "Mish"])
def test_activations_between_layers(monkeypatch, activation):
    # The reference device may round a byte the other way.
    check(monkeypatch, gated_network(activation), tolerance=1e-2)


@pytest.mark.parametrize("name", SOFTMAXES)
def test_softmaxes(monkeypatch, name):
    check(monkeypatch, SOFTMAXES[name]())


def test_the_logarithm_of_a_softmax(monkeypatch):
    check(monkeypatch, softmax(1, "LogSoftmax", channels=91))


def attention(net, x):
    tokens = net.op("Reshape", x, [1, 2, 10, 99])
    scores = net.op("MatMul", net.op("Transpose", tokens, perm=[0, 1, 3, 2]), tokens)
    values = net.op("Transpose", net.op("Abs", tokens), perm=[0, 1, 3, 2])
    return net.op("MatMul", net.op("Softmax", scores), values)


def recurrent(kind, gates):
    def step(net, x):
        weights = (net.weights(1, gates * 21, size, terms=size) for size in (11, 21))
        return net.op(kind, net.op("Reshape", x, [20, 9, 11]), *weights, hidden_size=21)

    return step


def convolution(*arguments, **options):
    """The hard swishes keep the sums in float, and join the convolution."""
    return lambda net, x: net.op(
        "HardSwish", net.conv(net.op("HardSwish", x), *arguments, **options)
    )


def layer_norm(length):
    return lambda net, x: net.op("LayerNormalization", x, floats(length), floats(length, seed=1))


STEPS = {
    "pointwise": (convolution(20, 27), {}),
    "3x3": (convolution(32, 32, 3), {"channels": 32, "rows": 24, "columns": 24}),
    "few inputs": (convolution(3, 16, 3), {"channels": 3}),
    "long sums": (convolution(300, 9, 3), {"channels": 300}),
    "dilated": (convolution(64, 9, 3, dilations=[6, 6], pads=[6] * 4), {"channels": 64}),
    "depthwise": (convolution(20, 20, 5, group=20), {}),
    "long depthwise": (convolution(20, 20, 47, group=20), {}),
    "groups": (convolution(32, 32, 3, group=8), {"channels": 32}),
    "transposed": (lambda net, x: net.op("ConvTranspose", x, floats(20, 6, 3, 3)), {}),
    "product": (lambda net, x: net.op("MatMul", x, net.op("Abs", x)), {"columns": 9}),
    "attention": (attention, {}),
    "LSTM": (recurrent("LSTM", 4), {}),
    "GRU": (recurrent("GRU", 3), {}),
    "short norm": (layer_norm(11), {}),
    "long norm": (layer_norm(1100), {"rows": 2, "columns": 1100}),
    "image mean": (lambda net, x: net.op("GlobalAveragePool", x), {"channels": 2}),
    "row sums": (lambda net, x: net.op("ReduceSum", x, [3]), {"rows": 2, "columns": 1100}),
    "channel means": (lambda net, x: net.op("ReduceMean", x, [1]), {"channels": 70}),
    "pool": (lambda net, x: net.op("AveragePool", x, kernel_shape=[3, 4]), {}),
    "linear": (lambda net, x: net.op("Resize", x, "", f32([1, 1, 1.5, 2]), mode="linear"), {}),
    "cubic": (lambda net, x: net.op("Resize", x, "", f32([1, 1, 1.5, 2]), mode="cubic"), {}),
    "grid": (lambda net, x: net.op("GridSample", x, floats(1, 5, 6, 2, low=-1, high=1)), {}),
    "power": (lambda net, x: net.op("Pow", net.op("Abs", x), 1.7), {}),
}


@pytest.mark.parametrize("name", STEPS)
def test_steps_in_float(monkeypatch, name):
    step, sizes = STEPS[name]
    check(monkeypatch, float_step(step, **sizes))


def beside_bytes(step, x):
    """`step` reads the input itself, in a model that has an 8-bit layer too."""
    net = ByteNet(x.shape)
    return Case(net.proto(step(net), net.byte_conv("x", x.shape[1], 1)), {"x": x})


@pytest.mark.parametrize(
    "kind", ["Sigmoid", "silu", "Gelu", "Tanh", "Erf", "Exp", "Elu", "Softplus", "Sin"]
)
def test_functions_over_their_range(monkeypatch, kind):
    small = np.geomspace(1e-44, 1, 500)
    x = f32([*np.arange(-110, 110, 1 / 64), *small, *-small, 3e38, -3e38]).reshape(1, 1, 1, -1)
    case = beside_bytes(lambda net: net.silu("x") if kind == "silu" else net.op(kind, "x"), x)
    expected = case.run("reference")[0]
    actual = assert_same_everywhere(monkeypatch, partial(case.load, "cpu"), case.feeds)[0]
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-6)


@pytest.mark.parametrize("kind", ["ReduceSum", "Softmax"])
@pytest.mark.parametrize("length", [47, 48, 1020, 2061])
def test_a_sum_has_one_order_however_its_terms_lie(monkeypatch, kind, length):
    def along(axis, x):
        operands, attributes = ([], {"axis": axis}) if kind == "Softmax" else ([[axis]], {})
        case = beside_bytes(lambda net: net.op(kind, "x", *operands, **attributes), x)
        return assert_same_everywhere(monkeypatch, partial(case.load, "cpu"), case.feeds)[0]

    x = floats(1, 1, 3, length)
    np.testing.assert_array_equal(along(3, x), along(2, x.swapaxes(2, 3).copy()).swapaxes(2, 3))


def test_a_product_and_its_sum_round_once(isa):
    """The sum is just short of halfway to the next float, but in a double it is halfway."""
    step = 2.0**-23
    weights, bias = f32([[[[(1 - step) * step / 2]]]]), f32([1 + step])
    case = beside_bytes(lambda net: net.op("Conv", "x", weights, bias), f32([[[[1 + step] * 5]]]))
    np.testing.assert_array_equal(case.run("cpu")[0], 1 + step)


def test_a_model_that_is_mostly_float_keeps_its_kernels():
    def kernels(byte_layers):
        net = ByteNet((1, 64, 32, 32))
        x = "x"
        for _ in range(byte_layers):
            x = net.byte_conv(x, 64, 64)
        case = net.case(net.conv(net.op("Relu", net.conv(net.op("Relu", x), 64, 64, 3)), 64, 64, 3))
        return " ".join(step["kernel"] for step in case.load("cpu").explain()["steps"])

    assert "winograd_f32" in kernels(1)
    assert "winograd_f32" not in kernels(2)
