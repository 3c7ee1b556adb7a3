"""ONNX operators in float64, on the interval in which each element may lie.

An element is exact while its interval is one point. IEEE fixes the basic operations on such points,
and a sum of whole numbers is the same in any order. Other results get some room, in proportion to
their own size or to that of a sum's terms, and never to a neighbour's or to an offset that is gone.
So a decision on an exact value has one right answer, and any other may go either way only if its
interval holds the threshold.
"""

import operator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# Of the terms' magnitudes. One running sum of 2,048 equal terms can err by 3e-5.
SUM_TOLERANCE = 5e-5
# Of the result, for a function that IEEE does not fix, or a step that may join a layer's weights.
STEP_TOLERANCE = 2e-5
LEAST_NORMAL = float(np.finfo(np.float32).tiny)
LEAST = float(np.finfo(np.float32).smallest_subnormal)


@dataclass(frozen=True)
class Bounds:
    low: np.ndarray
    high: np.ndarray

    @staticmethod
    def around(centre, radius=0.0):
        centre = np.asarray(centre, np.float64)
        return Bounds(centre - radius, centre + radius)

    @property
    def shape(self):
        return self.low.shape

    @property
    def centre(self):
        return (self.low + self.high) / 2

    @property
    def radius(self):
        return (self.high - self.low) / 2

    @property
    def magnitude(self):
        return np.maximum(np.abs(self.low), np.abs(self.high))

    @property
    def is_exact(self):
        return np.array_equal(self.low, self.high)

    @property
    def is_whole(self):
        return self.is_exact and np.array_equal(self.low, np.rint(self.low))

    def map(self, rising):
        return Bounds(rising(self.low), rising(self.high))

    def widened(self, where=True, least=2 * LEAST):
        def room(end):
            return np.where(where, STEP_TOLERANCE * np.abs(end) + least, 0)

        return Bounds(self.low - room(self.low), self.high + room(self.high))

    def breach(self, array):
        """Describes the elements that lie outside, or returns None."""
        if array.shape != self.shape:
            return f"the shape {array.shape} is not {self.shape}"
        # The last bits of a result are free.
        allowed = self.widened()
        outside = ~((allowed.low <= array) & (array <= allowed.high))
        if not outside.any():
            return None
        place = tuple(np.argwhere(outside)[0].tolist())
        return (
            f"{array[place]} is outside [{self.low[place]}, {self.high[place]}] at {list(place)} "
            f"({np.count_nonzero(outside)} of {list(array.shape)} are)"
        )


def to_float32(x):
    return x.astype(np.float32).astype(np.float64)


def arithmetic(function):
    def compute(a, b):
        corners = [function(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        result = Bounds(np.minimum.reduce(corners), np.maximum.reduce(corners))
        return result.widened(result.low < result.high).map(to_float32)

    return compute


add, subtract, multiply, divide = map(
    arithmetic, (operator.add, operator.sub, operator.mul, operator.truediv)
)


def smooth(rising, least=2 * LEAST):
    return lambda x: x.map(rising).widened(least=least)


def sum_of_products(linear, a, b, bias=0.0):
    """`linear` is linear in each of its two arrays, and adds no constant."""
    terms = linear(a.magnitude, b.magnitude) + np.abs(bias)
    spread = linear(a.radius, b.magnitude) + linear(a.magnitude, b.radius)
    is_whole = a.is_whole and b.is_whole and np.array_equal(bias, np.rint(bias))
    # A layer may take each subnormal input and product as zero.
    flushed = LEAST_NORMAL * linear(np.sign(a.magnitude), b.magnitude + 1)
    error = np.where(is_whole & (terms <= 2**24), 0, SUM_TOLERANCE * terms + flushed)
    return Bounds.around(linear(a.centre, b.centre) + bias, spread + error)


def windows(x, kernel_shape, pads):
    padded = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]])
    return sliding_window_view(padded, kernel_shape, (2, 3))


def convolve(x, weights, bias=None, *, pads, group):
    def linear(image, filters):
        taps = windows(image, filters.shape[2:], pads)
        if group > 1:
            return np.einsum("nchwyx,cyx->nchw", taps, filters[:, 0])
        return np.moveaxis(np.tensordot(taps, filters, ((1, 4, 5), (1, 2, 3))), 3, 1)

    return sum_of_products(linear, x, weights, 0.0 if bias is None else bias.low[:, None, None])


def total(x, add_up):
    return sum_of_products(lambda a, one: add_up(a) * one, x, Bounds.around(1))


def reduce_sum(x, axes):
    return total(x, lambda a: a.sum(tuple(axes.low.astype(int)), keepdims=True))


def reduce_mean(x, axes):
    sums = reduce_sum(x, axes)
    return divide(sums, Bounds.around(x.low.size // sums.low.size))


def average_pool(x, *, kernel_shape):
    sums = total(x, lambda a: windows(a, kernel_shape, [0] * 4).sum((4, 5)))
    return divide(sums, Bounds.around(np.prod(kernel_shape)))


def softmax(x, *, axis):
    """For an exact input, as are the two normalisations."""
    powers = np.exp(x.low - x.low.max(axis, keepdims=True))
    return Bounds.around(powers / powers.sum(axis, keepdims=True)).widened()


def layer_norm(x, scale, *, axis, epsilon):
    axes = tuple(range(axis, len(x.shape)))
    centred = x.low - x.low.mean(axes, keepdims=True)
    y = centred / np.sqrt(np.square(centred).mean(axes, keepdims=True) + epsilon)
    return Bounds.around(y * scale.low, STEP_TOLERANCE * (1 + np.abs(y)) * scale.magnitude)


def batch_norm(x, *parameters, epsilon):
    scale, shift, mean, variance = (each.low[:, None, None] for each in parameters)
    y = (x.low - mean) / np.sqrt(variance + epsilon) * scale
    return Bounds.around(y + shift, STEP_TOLERANCE * (np.abs(y) + np.abs(shift)))


def compare(relation):
    return lambda a, b: Bounds(relation(a.low, b.high) * 1.0, relation(a.high, b.low) * 1.0)


def equal(a, b):
    may = (a.low <= b.high) & (b.low <= a.high)
    return Bounds(1.0 * (may & (a.radius == 0) & (b.radius == 0)), 1.0 * may)


def remainder(x, divisor, *, fmod):
    turns = x.map(lambda end: np.trunc(end / divisor.low))
    within, wraps = x.map(lambda end: np.fmod(end, divisor.low)), turns.low < turns.high
    assert fmod
    return Bounds(
        np.where(wraps, -divisor.low, within.low), np.where(wraps, divisor.low, within.high)
    )


OPERATORS = {
    "Add": add,
    "AveragePool": average_pool,
    "BatchNormalization": batch_norm,
    "Cast": lambda x, to: x.map(np.trunc),
    "Ceil": lambda x: x.map(np.ceil),
    "Conv": convolve,
    "DequantizeLinear": multiply,
    "Div": divide,
    "Elu": smooth(lambda x: np.where(x < 0, np.expm1(x), x)),
    "Equal": equal,
    "Exp": smooth(np.exp),
    "Floor": lambda x: x.map(np.floor),
    "Greater": compare(operator.gt),
    "GreaterOrEqual": compare(operator.ge),
    "LayerNormalization": layer_norm,
    "Log": smooth(np.log),
    "MatMul": lambda a, b: sum_of_products(np.matmul, a, b),
    "Mod": remainder,
    "Mul": multiply,
    "QuantizeLinear": lambda x, scale: divide(x, scale).map(lambda y: np.rint(y).clip(0, 255)),
    "ReduceMean": reduce_mean,
    "ReduceSum": reduce_sum,
    "Relu": lambda x: x.map(lambda y: np.maximum(y, 0)),
    "Round": lambda x: x.map(np.rint),
    # Its exponential overflows where the result is subnormal.
    "Sigmoid": smooth(lambda x: 1 / (1 + np.exp(-x)), least=LEAST_NORMAL),
    "Softmax": softmax,
    "Softplus": smooth(lambda x: np.logaddexp(x, 0)),
    "Sub": subtract,
    "Tanh": smooth(np.tanh),
    "Transpose": lambda x, perm: x.map(lambda y: y.transpose(perm)),
}
