"""Seeded 8-bit networks that leave some steps in float."""

import numpy as np

from float_networks import Net
from onnx_models import Case, floats


class ByteNet(Net):
    def __init__(self, shape):
        super().__init__(shape, opset=20)

    def byte_conv(self, x, inputs, outputs, size=1, group=1):
        """Rounds `x` to bytes, and gives the sums in float."""
        grid = (self.constant(0.0213), self.constant(np.uint8(100)))
        x = self.op("DequantizeLinear", self.op("QuantizeLinear", x, *grid), *grid)
        shape = (outputs, inputs // group, size, size)
        scales = self.random.uniform(0.02, 0.03, outputs) / np.sqrt(np.prod(shape[1:]))
        stored = self.random.integers(-127, 128, shape, np.int8)
        weights = self.op("DequantizeLinear", stored, scales, axis=0)
        return self.op("Conv", x, weights, group=group, pads=[size // 2] * 4)

    def case(self, *outputs):
        return Case(self.proto(*outputs), {"x": floats(*self.shape)})


def gated_network(activation):
    """Each activation and the gate decide the next rounding, and a softmax ends it."""
    net = ByteNet((1, 8, 21, 19))

    def activated(x):
        return net.silu(x) if activation == "silu" else net.op(activation, x)

    x = activated(net.byte_conv("x", 8, 40, 3))
    x = activated(net.byte_conv(x, 40, 40, 3, group=40))
    gate = net.op("Sigmoid", net.byte_conv(net.op("GlobalAveragePool", x), 40, 40))
    x = activated(net.byte_conv(net.op("Mul", x, gate), 40, 70))
    return net.case(x, net.op("Softmax", x, axis=1))


def float_step(step, channels=20, rows=9, columns=11):
    """`step(net, x)` gives the output from the sums of the last of three 8-bit layers."""
    net = ByteNet((1, 4, rows, columns))
    x = net.byte_conv(net.byte_conv("x", 4, 8), 8, 8)
    return net.case(step(net, net.byte_conv(x, 8, channels)))


def softmax(axis, kind="Softmax", **sizes):
    return float_step(lambda net, x: net.op(kind, x, axis=axis), **sizes)


SOFTMAXES = {
    "few channels": lambda: softmax(1, channels=16),
    "many channels": lambda: softmax(1, channels=91),
    "short rows": lambda: softmax(3, channels=1, rows=2, columns=37),
    "long rows": lambda: softmax(3, channels=3, rows=2, columns=2061),
    "long columns": lambda: softmax(2, channels=3, rows=1030, columns=5),
}
