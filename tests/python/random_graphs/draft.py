"""A graph under construction.

A layer is a function of a draft and a tensor, which adds nodes and returns `draft.result(...)`.
Layers are written for floats. Given bytes, the draft adds the conversions of a QDQ file.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
from onnx import helper

MOST_ELEMENTS = 40_000


class UnfitError(Exception):
    """The layer cannot be applied to this tensor."""


def need(condition):
    if not condition:
        raise UnfitError


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple
    # Whether every device must give the same bits. A jump, such as Floor or Quantize, would turn
    # the least error into a large one, so only an exact tensor may pass one and be read again.
    exact: bool
    # The constants that hold the scale and the zero point, if the elements are bytes.
    quantization: tuple = ()

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return math.prod(self.shape)


class Draft(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.specials = self.choice([(), (), (), (np.nan,), (np.nan, np.inf, -np.inf)])
        self.opset = 21
        self.nodes = []
        self.constants = {}
        self.feeds = {}
        self.tensors = []
        self.reals = {}

    def chance(self, probability):
        return self.random() < probability

    def channels(self, most=70):
        need(most >= 1)
        if self.chance(0.3):
            return min(most, self.choice([3, 8, 16, 24, 32, 48, 64]))
        return self.randint(1, most if self.chance(0.6) else min(most, 9))

    def floats(self, *shape, low=-2.0, high=2.0):
        return self.numbers.uniform(low, high, shape).astype(np.float32)

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = array
        return name

    def input(self, shape):
        array = self.floats(*shape)
        if array.size and self.specials:
            for _ in range(self.randint(0, 3)):
                array.flat[self.randrange(array.size)] = self.choice(self.specials)
        return self.feed(array)

    def feed(self, array, quantization=()):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = array
        self.tensors.append(Tensor(name, array.shape, True, quantization))
        return self.tensors[-1]

    def new_quantization(self, dtype=None):
        dtype = dtype or self.choice([np.uint8, np.int8])
        zero = np.iinfo(dtype).min + self.choice([0, 128, self.randrange(256)])
        scale = self.choice([1 / 64, self.uniform(0.01, 0.03)])
        return self.constant(np.float32(scale)), self.constant(dtype(zero))

    def weights(self, x, shape, terms, axis=0):
        """Returns weights that keep a sum of `terms` elements of `x` about as large as each, and
        a bias for the outputs along `axis`. Both are in integers if `x` is."""
        limit = math.sqrt(3 / max(terms, 1))
        bias = self.floats(shape[axis], low=-0.5, high=0.5)
        if not x.quantization:
            return self.floats(*shape, low=-limit, high=limit), bias
        if self.chance(0.5):
            scale = self.floats(shape[axis], low=0.5, high=1.5) * np.float32(limit / 127)
            zero = np.zeros(shape[axis], np.int8)
        else:
            scale = np.float32(limit / 127)
            zero = self.choice([np.int8(0), np.uint8(self.randint(100, 156))])
        limits = np.iinfo(zero.dtype)
        stored = self.numbers.integers(limits.min, limits.max, shape, zero.dtype, endpoint=True)
        product = scale * self.constants[x.quantization[0]]
        return (
            self.add("DequantizeLinear", stored, scale, zero, axis=axis),
            self.add("DequantizeLinear", np.rint(bias / product).astype(np.int32), product, axis=0),
        )

    def name_of(self, operand):
        match operand:
            case None:
                return ""
            case str():
                return operand
            case Tensor(quantization=()):
                return operand.name
            case Tensor():
                if operand not in self.reals or self.chance(0.5):
                    real = self.add("DequantizeLinear", operand.name, *operand.quantization)
                    self.reals[operand] = real
                return self.reals[operand]
            case float():
                return self.constant(np.float32(operand))
            case int() | list() | tuple():
                return self.constant(np.array(operand, np.int64))
        return self.constant(operand)

    def add(self, op_type, *operands, outputs=None, **attributes):
        """Returns the name of the node's output, or a list of them if `outputs` is given."""
        inputs = [self.name_of(operand) for operand in operands]
        name = f"n{len(self.nodes)}"
        names = [f"{name}_{index}" for index in range(outputs)] if outputs else [name]
        self.nodes.append(helper.make_node(op_type, inputs, names, name, **attributes))
        return names if outputs else name

    def record(self, name, shape, exact, quantization=()):
        self.tensors.append(Tensor(name, tuple(shape), exact, quantization))
        return self.tensors[-1]

    def result(self, x, name, shape=None, *, selects=False, in_bytes=True):
        """Ends a layer on `x`. One that `selects` only picks among exact elements. One that runs
        `in_bytes` has an integer form, which is exact."""
        shape = x.shape if shape is None else shape
        if not x.quantization:
            return self.record(name, shape, selects and x.exact)
        if not selects and self.chance(0.05):
            return self.record(name, shape, False)
        keeps_scale = selects and self.chance(0.8)
        quantization = x.quantization if keeps_scale else self.new_quantization()
        stored = self.add("QuantizeLinear", name, *quantization)
        return self.record(stored, shape, in_bytes, quantization)

    def partner(self, x, shape):
        """A tensor of this shape and of the kind of `x`: an earlier one, or a new input."""
        shape = tuple(shape)
        need(math.prod(shape) <= MOST_ELEMENTS)
        fitting = [
            other
            for other in self.tensors
            if other.shape == shape
            and bool(other.quantization) == bool(x.quantization)
            and is_readable(other)
        ]
        if fitting and self.chance(0.85):
            return self.choice(fitting)
        return self.byte_input(shape) if x.quantization else self.input(shape)

    def byte_input(self, shape):
        quantization = self.new_quantization()
        dtype = self.constants[quantization[1]].dtype
        return self.feed(self.numbers.integers(0, 256, shape, np.uint8).view(dtype), quantization)


def is_readable(tensor):
    return tensor.size <= MOST_ELEMENTS and (tensor.exact or not tensor.quantization)
