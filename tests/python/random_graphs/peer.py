"""Runs each layer of a graph in ONNX Runtime, on the inputs that it had in `reference`.

So no error passes from layer to layer, and a case that ONNX leaves open is set aside only in the
elements that meet it. `set_aside` has all such cases. Dwell's devices are still compared with
`reference` there, and test_not_finite.py holds `reference` to the right values.
"""

import numpy as np
from onnx import NodeProto, helper

from onnx_models import run_onnxruntime

LARGEST = np.finfo(np.float32).max
EXTREMES = ("MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin")


def set_aside(node, arrays, ours, theirs):
    """Returns a mask of the elements where ONNX Runtime's result of `node` proves nothing."""
    x = arrays.get(node.input[0])
    if x is None or x.dtype != np.float32 or ours.shape != theirs.shape:
        return False
    mask = False
    if node.op_type in ("Clip", *EXTREMES):
        # It takes the largest finite number for an absent bound and for the start of a search.
        mask = np.isinf(ours) & (theirs == np.copysign(LARGEST, ours))
    if node.op_type in EXTREMES:
        # ONNX says nothing of NaN here. Its runtime keeps or drops one according to its place.
        mask |= np.isnan(ours) & np.isnan(x).any()
    if node.op_type == "QuantizeLinear":
        # ONNX gives NaN no stored value.
        mask = np.isnan(x)
    if node.op_type == "Resize" and not np.isfinite(x).all():
        # It multiplies a neighbour that has no share in the result by 0.
        mask = np.isnan(theirs)
    if node.op_type == "Attention" and not all(
        np.isfinite(arrays[n]).all() for n in node.input[:3]
    ):
        # For a query that sees no key it writes zeros, where Dwell multiplies the values by 0.
        mask = np.isnan(ours) & (theirs == 0)
        # It hides a key by the lowest finite score, which wins if all the others are -infinity.
        if np.isinf(arrays[node.input[0]]).any() or np.isinf(arrays[node.input[1]]).any():
            mask = np.isnan(ours)
    return mask


def run_layers(sample, arrays):
    """Yields each layer's name, ONNX Runtime's result, and the elements to set aside."""
    graph = sample.model.graph
    # An empty result has only its shape to compare, which the generator knows, and ONNX Runtime
    # fails to normalise an empty batch in groups.
    names = [name for name, x in arrays.items() if name not in sample.feeds and x.size > 0]
    if not names:
        return
    feeds, nodes, needed = {}, [], set(names)
    for original in reversed(graph.node):
        if needed.isdisjoint(original.output):
            continue
        node = NodeProto()
        node.CopyFrom(original)
        for index, name in enumerate(node.input):
            if name in arrays:
                node.input[index] = f"{name}_fed"
                feeds[node.input[index]] = arrays[name]
            elif name in sample.feeds:
                feeds[name] = sample.feeds[name]
        needed.update(node.input)
        for attribute in node.attribute:
            needed.update(name for inner in attribute.g.node for name in inner.input)
        nodes.insert(0, node)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    outputs = map(helper.make_empty_tensor_value_info, names)
    layers = helper.make_graph(nodes, graph.name, inputs, outputs, graph.initializer)
    model = helper.make_model(layers, opset_imports=sample.model.opset_import, ir_version=10)
    producers = {name: node for node in graph.node for name in node.output}
    for name, result in zip(names, run_onnxruntime(model.SerializeToString(), feeds), strict=True):
        yield name, result, set_aside(producers[name], arrays, arrays[name], result)
