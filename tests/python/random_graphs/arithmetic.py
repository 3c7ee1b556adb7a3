"""Layers that work element by element.

None has a slope above a few units where it is applied, so errors grow as the values do.
"""

import math

import numpy as np

from random_graphs.draft import Tensor, need

SMOOTH = (
    *("Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "LeakyRelu", "Gelu", "Erf"),
    *("Elu", "Selu", "Softplus", "Softsign", "Mish"),
)


def activation(draft, x):
    if draft.chance(0.4):
        return draft.result(
            x, draft.add(draft.choice(["Relu"] * 4 + ["Abs", "Neg"]), x), selects=True
        )
    if draft.chance(0.3):
        low, high = draft.choice([(0.0, 6.0), (-1.0, 1.0), (None, 0.5), (-0.25, None), (0.5, 0.25)])
        return draft.result(x, draft.add("Clip", x, low, high), selects=True)
    op_type = draft.choice(SMOOTH)
    attributes = {
        "LeakyRelu": {"alpha": draft.choice([0.1, 1.5, -0.5])},
        "HardSigmoid": {"alpha": draft.choice([0.2, 1 / 6])},
        "Gelu": {"approximate": draft.choice(["none", "tanh"])},
    }
    return draft.result(x, draft.add(op_type, x, **attributes.get(op_type, {})))


def spelled_activation(draft, x):
    """The forms in which exporters write activations that their opset lacks."""
    add = draft.add
    real = draft.name_of(x)
    match draft.randrange(6):
        case 0:
            y = add("Mul", real, add("Sigmoid", real))
        case 1:
            y = add("Mul", add("HardSigmoid", real, alpha=draft.choice([0.2, 1 / 6])), real)
        case 2:
            y = add("Div", add("Mul", real, add("Clip", add("Add", real, 3.0), 0.0, 6.0)), 6.0)
        case 3:
            tail = add("Add", add("Erf", add("Div", real, math.sqrt(2))), 1.0)
            y = add("Mul", add("Mul", real, tail), 0.5)
        case 4:
            y = add("Max", real, add("Mul", real, draft.choice([0.1, 1.5])))
        case _:
            y = add("Add", add("Relu", real), add("Mul", add("Relu", add("Neg", real)), -0.25))
    return draft.result(x, y)


def guarded(draft, x):
    """Functions with a pole or a steep part, kept away from it."""
    op_type = draft.choice(["Exp", "Log", "Sqrt", "Reciprocal", "Pow"])
    if op_type == "Exp":
        return draft.result(x, draft.add("Exp", draft.add("Min", x, 1.5)))
    positive = draft.add("Add", draft.add("Abs", x), 0.5)
    exponent = [draft.choice([2.0, 0.5, -1.0, 1.3])] if op_type == "Pow" else []
    return draft.result(x, draft.add(op_type, positive, *exponent))


def jump(draft, x):
    need(x.exact)
    if draft.chance(0.5):
        y = draft.add(draft.choice(["Floor", "Ceil", "Round"]), x)
        return draft.result(x, y, selects=True)
    other = draft.partner(x, broadcast_shape(draft, x))
    need(other.exact)
    condition = draft.add(draft.choice(["Greater", "Less", "Equal", "LessOrEqual"]), x, other)
    return draft.result(x, draft.add("Where", condition, other, x), selects=True, in_bytes=False)


def broadcast_shape(draft, x):
    if x.rank == 4 and draft.chance(0.4):
        return draft.choice([(x.shape[1], 1, 1), (1, x.shape[1], 1, 1), (*x.shape[:2], 1, 1)])
    shape = [size if draft.chance(0.6) else 1 for size in x.shape]
    return shape[draft.randint(0, x.rank) :] if draft.chance(0.5) else shape


def combine(draft, op_type, x, other):
    is_tensor = isinstance(other, Tensor)
    need(not is_tensor or bool(x.quantization) == bool(other.quantization))
    operands = [x, other] if draft.chance(0.6) else [other, x]
    selects = op_type in ("Min", "Max") and (not is_tensor or other.exact)
    shape = np.broadcast_shapes(x.shape, other.shape)
    return draft.result(x, draft.add(op_type, *operands), shape, selects=selects)


def binary(draft, x):
    op_type = draft.choice(["Add", "Add", "Mul", "Mul", "Sub", "Min", "Max"])
    shape = x.shape if draft.chance(0.6) else broadcast_shape(draft, x)
    if draft.chance(0.1):
        shape = [draft.randint(1, 4) if size == 1 else size for size in x.shape]
    return combine(draft, op_type, x, draft.partner(x, shape))


def with_constant(draft, x):
    op_type = draft.choice(["Add", "Mul", "Sub", "Min", "Max", "Div", "PRelu"])
    constant = draft.floats(*(broadcast_shape(draft, x) if draft.chance(0.7) else ()))
    if op_type == "Div":
        return draft.result(x, draft.add("Div", x, constant + np.copysign(0.5, constant)))
    if draft.chance(0.15):
        constant = np.rint(constant)
    if op_type == "PRelu":
        return draft.result(x, draft.add("PRelu", x, constant))
    return combine(draft, op_type, x, constant)


def divide(draft, x):
    divisor = draft.add("Add", draft.add("Abs", draft.partner(x, broadcast_shape(draft, x))), 1.0)
    return draft.result(x, draft.add("Div", x, divisor), in_bytes=False)


def batch_norm(draft, x):
    need(x.rank > 1 and x.shape[1] > 0)
    scale, shift, mean = (draft.floats(x.shape[1], low=-1, high=1) for _ in range(3))
    variance = draft.floats(x.shape[1], low=0.5)
    return draft.result(x, draft.add("BatchNormalization", x, scale, shift, mean, variance))


def convert(draft, x):
    if x.quantization:
        return draft.record(draft.add("DequantizeLinear", x.name, *x.quantization), x.shape, True)
    quantization = draft.new_quantization()
    return draft.record(
        draft.add("QuantizeLinear", x, *quantization), x.shape, x.exact, quantization
    )


LAYERS = {
    activation: 10,
    spelled_activation: 3,
    guarded: 1,
    jump: 2,
    binary: 7,
    with_constant: 6,
    divide: 1,
    batch_norm: 2,
    convert: 3,
}
