"""Models of any number of small nodes, in the forms that could make loading slow."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

CHANNELS = 4
SHAPE = (1, CHANNELS, 4, 4)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.shared = self.constant(np.full((CHANNELS, 1, 1), 0.5, np.float32))

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, *elements: int) -> str:
        return self.constant(np.array(elements, np.int64))

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def conv(self, x: str) -> str:
        weights = self.constant(np.full((CHANNELS, CHANNELS, 1, 1), 0.25, np.float32))
        return self.add("Conv", x, weights)

    def serialize(self, outputs: list[str]) -> bytes:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, SHAPE)
        results = list(map(helper.make_empty_tensor_value_info, outputs))
        graph = helper.make_graph(self.nodes, "long", [x], results, self.constants)
        opsets = [helper.make_opsetid("", 21)]
        return bytes(helper.make_model(graph, opset_imports=opsets).SerializeToString())


Layer = Callable[[Graph, str], str]


def chain(*layers: Layer) -> Callable[[int], bytes]:
    """Applies the layers in turn, again and again."""

    def build(nodes: int) -> bytes:
        graph, x = Graph(), "x"
        turns = itertools.cycle(layers)
        while len(graph.nodes) < nodes:
            x = next(turns)(graph, x)
        return graph.serialize([x])

    return build


def fan(layer: Layer, join: Callable[[Graph, list[str]], list[str]]) -> Callable[[int], bytes]:
    """Applies the layer to one tensor, again and again."""

    def build(nodes: int) -> bytes:
        graph = Graph()
        x, branches = graph.conv("x"), []
        while len(graph.nodes) < nodes:
            branches.append(layer(graph, x))
        return graph.serialize(join(graph, branches))

    return build


def unary(op_type: str, **attributes: Any) -> Layer:
    return lambda graph, x: graph.add(op_type, x, **attributes)


def with_shared(op_type: str) -> Layer:
    return lambda graph, x: graph.add(op_type, x, graph.shared)


def reshape(*shape: int) -> Layer:
    return lambda graph, x: graph.add("Reshape", x, graph.integers(*shape))


def residual(graph: Graph, x: str) -> str:
    return graph.add("Add", graph.conv(graph.add("Relu", graph.conv(x))), x)


def quantized_conv(graph: Graph, x: str) -> str:
    scale = graph.constant(np.array(0.02, np.float32))
    weights = graph.constant(np.full((CHANNELS, CHANNELS, 1, 1), 12, np.int8))
    x = graph.add("DequantizeLinear", graph.add("QuantizeLinear", x, scale), scale)
    return graph.add("Conv", x, graph.add("DequantizeLinear", weights, scale))


def shuffle(graph: Graph, x: str) -> str:
    apart = reshape(1, 2, 2, 4, 4)(graph, x)
    return reshape(*SHAPE)(graph, graph.add("Transpose", apart, perm=[0, 2, 1, 3, 4]))


def concatenate(graph: Graph, branches: list[str]) -> list[str]:
    return [graph.conv("x"), graph.add("Softmax", graph.add("Concat", *branches, axis=1), axis=1)]


FORMS: dict[str, Callable[[int], bytes]] = {
    "convolutions": chain(Graph.conv, unary("Relu")),
    "residual blocks": chain(residual),
    "QDQ convolutions": chain(quantized_conv),
    "shuffles": chain(Graph.conv, shuffle),
    "activations": chain(unary("Tanh"), unary("Abs")),
    "one shared constant": chain(with_shared("Add"), with_shared("Mul"), unary("Tanh")),
    "views": chain(unary("Transpose", perm=[0, 2, 1, 3]), reshape(2, 2, 4, 4), reshape(*SHAPE)),
    "wide Concat": fan(unary("Tanh"), concatenate),
    "wide Sum": fan(unary("Tanh"), lambda graph, branches: [graph.add("Sum", *branches)]),
    "many outputs": fan(unary("Tanh"), lambda _, branches: branches),
}
