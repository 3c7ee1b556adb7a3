"""Graphs whose numbers are hard on float32: offsets, outliers, whole numbers that feed decisions,
the tails of functions, and long axes. Each node's bounds are worked out as it is added.
"""

import contextlib
import math

import numpy as np
from onnx import TensorProto

from random_graphs.bounds import OPERATORS, Bounds
from random_graphs.draft import Draft, UnfitError, need

LARGEST = 1e30
MOST_MULTIPLY_ADDS = 3_000_000


class BoundedDraft(Draft):
    """Its layers take and return the names of float images."""

    def __init__(self, seed):
        super().__init__(seed)
        self.bounds = {}

    def constant(self, array):
        name = super().constant(array)
        self.bounds[name] = Bounds.around(array)
        return name

    def add(self, op_type, *operands, **attributes):
        names = [self.name_of(operand) for operand in operands]
        with np.errstate(all="ignore"):
            bounds = OPERATORS[op_type](*(self.bounds[name] for name in names), **attributes)
        need((bounds.magnitude < LARGEST).all())
        name = super().add(op_type, *names, **attributes)
        self.bounds[name] = bounds
        return name

    def element_of(self, x):
        return float(self.numbers.choice(self.bounds[x].centre.ravel()))

    def whole(self, shape, low, high):
        return self.numbers.integers(low, high, shape, endpoint=True).astype(np.float32)

    def factor(self, x, options):
        """One of `options` for the whole image, or one for each channel."""
        shape = (self.bounds[x].shape[1], 1, 1) if self.chance(0.3) else ()
        return self.numbers.choice(np.float32(options), shape)


def input_shape(draft):
    if draft.chance(0.88):
        channels = draft.choice([draft.channels(9), 16, 24, 32])
        return 1, channels, draft.randint(1, 14), draft.randint(1, 14)
    length = int(math.exp(draft.uniform(math.log(3000), math.log(200_000))))
    side = math.isqrt(length)
    return 1, *draft.choice([(2, 1, length), (2, length, 1), (length, 1, 2), (2, side, side)])


def input_values(draft, shape):
    noise = draft.numbers.standard_normal(shape)
    match draft.randrange(6):
        case 0 | 1:
            return draft.whole(shape, *draft.choice([(0, 1), (1, 1), (0, 255), (-8, 8)]))
        case 2:
            offset, spread = draft.choice([(101325, 2), (273.15, 0.1), (1, 1e-4), (-6e6, 30)])
            return offset + spread * noise
        case 3:
            _, channels, height, width = shape
            for _ in range(draft.randint(1, 3)):
                channel = draft.choice([slice(None), draft.randrange(channels)])
                y, x, side = draft.randrange(height), draft.randrange(width), draft.choice([1, 4])
                noise[0, channel, y : y + side, x : x + side] = draft.choice([-1e9, -9999, 1e20, 0])
            return noise
        case 4:
            return 0.7 + draft.choice([0, 0.01]) * noise
    return noise * draft.choice([1e-39, 1e-7, 10, 30]) * (draft.numbers.random(shape) < 0.8)


def scale(draft, x):
    factor = draft.factor(x, [2, 3, 7, 10, 41, 49, 255, 0.1, 1e4, -1])
    return draft.add(draft.choice(["Div", "Div", "Mul"]), x, factor)


def shift(draft, x):
    options = [draft.element_of(x)] * 4 + [0.5, 3, -1e-38]
    return draft.add("Sub", x, draft.factor(x, options))


def normalise(draft, x):
    bounds = draft.bounds[x]
    if not bounds.is_exact or draft.chance(0.6):
        return scale(draft, draft.add("Sub", x, draft.element_of(x)))
    if draft.chance(0.5):
        axis = draft.randint(1, 3)
        need((bounds.magnitude < 1e15).all())
        row = draft.floats(*bounds.shape[axis:])
        return draft.add("LayerNormalization", x, row, axis=axis, epsilon=2**-17)
    gain, bias = (draft.floats(bounds.shape[1]) for _ in range(2))
    means = bounds.low[0, :, 0, 0].astype(np.float32)
    return draft.add("BatchNormalization", x, gain, bias, means, gain * gain, epsilon=2**-17)


def round_by_offset(draft, x):
    offset = 1.5 * 2.0 ** draft.choice([23, 23, 15])
    return draft.add("Sub", draft.add("Add", x, offset), offset)


def weights(draft, shape, terms):
    if draft.chance(0.5):
        return draft.floats(*shape) / np.float32(math.sqrt(terms))
    return draft.whole(shape, *draft.choice([(1, 1), (0, 1), (-3, 3)]))


def convolve(draft, x):
    _, channels, height, width = draft.bounds[x].shape
    kernel = draft.choice([(3, 3), (3, 3), (3, 3), (1, 1), (height, width)])
    pads = [1] * 4 if kernel == (3, 3) and draft.chance(0.7) else [0] * 4
    sizes = np.add((height, width), 2 * pads[0] + 1) - kernel
    group = draft.choice([1, 1, 1, channels])
    outputs = channels if group > 1 else draft.choice([draft.channels(9), 16, 24])
    terms = channels // group * math.prod(kernel)
    need(min(sizes) > 0 and math.prod(sizes) * outputs * terms <= MOST_MULTIPLY_ADDS)
    filters = weights(draft, (outputs, channels // group, *kernel), terms)
    bias = [weights(draft, (outputs,), 1)] if draft.chance(0.3) else []
    return draft.add("Conv", x, filters, *bias, pads=pads, group=group)


def product(draft, x):
    *rows, depth = draft.bounds[x].shape
    columns = rows[-1] if draft.chance(0.4) else draft.channels(9)
    need(math.prod(rows) * max(depth, 8) * columns <= MOST_MULTIPLY_ADDS)
    if columns == rows[-1]:
        return draft.add("MatMul", x, draft.add("Transpose", x, perm=[0, 1, 3, 2]))
    return draft.add("MatMul", x, weights(draft, (depth, columns), depth))


def average(draft, x):
    sizes = draft.bounds[x].shape[2:]
    if draft.chance(0.7):
        axes = draft.choice([[2, 3], [2, 3], [1], [2], [3], [1, 2, 3]])
        return draft.add(draft.choice(["ReduceMean", "ReduceMean", "ReduceSum"]), x, axes)
    kernel = [draft.choice([min(size, 3), min(size, 7), max(size - 2, 1)]) for size in sizes]
    need(math.prod(np.subtract(sizes, kernel) + 1) * math.prod(kernel) <= MOST_MULTIPLY_ADDS)
    return draft.add("AveragePool", x, kernel_shape=kernel)


def softmax(draft, x):
    need(draft.bounds[x].is_exact)
    longest = int(np.argmax(draft.bounds[x].shape))
    return draft.add("Softmax", x, axis=draft.choice([longest, draft.randint(1, 3)]))


def tail(draft, x):
    y = draft.add(draft.choice(["Softplus", "Elu", "Exp", "Sigmoid", "Tanh", "Relu", "Relu"]), x)
    if draft.chance(0.5) and draft.bounds[y].low.min() >= 0:
        return draft.add("Log", draft.add("Add", y, 1e-38))
    return y


def decide(draft, x):
    def as_float(name):
        return draft.add("Cast", name, to=TensorProto.FLOAT)

    match draft.randrange(6):
        case 0 | 1:
            relation = draft.choice(["Equal", "Greater", "GreaterOrEqual"])
            return as_float(draft.add(relation, x, draft.choice([0.0, draft.element_of(x)])))
        case 2:
            return draft.add(draft.choice(["Floor", "Ceil", "Round"]), x)
        case 3:
            need((draft.bounds[x].magnitude < 2**31).all())
            return as_float(draft.add("Cast", x, to=TensorProto.INT32))
        case 4:
            return draft.add("Mod", x, draft.choice([1.0, 2.0, 3.0]), fmod=1)
    # 8-bit layers round by their own rule, so nothing follows the bytes.
    step = draft.choice([2.0, 6.0, 14.0, 82.0, 2 / 255])
    need(x in draft.feeds or draft.nodes[-1].op_type in ("Div", "Mul", "Conv"))
    return draft.add("DequantizeLinear", draft.add("QuantizeLinear", x, step), step)


LAYERS = {
    scale: 4,
    shift: 2,
    normalise: 3,
    round_by_offset: 1,
    convolve: 6,
    product: 2,
    average: 3,
    softmax: 1,
    tail: 2,
    decide: 4,
}


def draw(seed):
    """Returns a draft of a few layers in a row, and the name of its result."""
    draft = BoundedDraft(seed)
    values = input_values(draft, input_shape(draft)).astype(np.float32)
    x = draft.feed(values).name
    draft.bounds[x] = Bounds.around(values)
    wanted = draft.randint(1, 5)
    while wanted > 0:
        (layer,) = draft.choices(list(LAYERS), LAYERS.values())
        before = len(draft.nodes)
        with contextlib.suppress(UnfitError):
            x, before = layer(draft, x), len(draft.nodes)
            wanted = 0 if draft.nodes[-1].op_type == "DequantizeLinear" else wanted - 1
        del draft.nodes[before:]
    return draft, x
