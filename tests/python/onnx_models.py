"""Builds small ONNX models, and runs them in Dwell and in ONNX Runtime."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import dwell

MICROSOFT = "com.microsoft"


def floats(*shape, low=-2.0, high=2.0, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype(np.float32)


def integers(dtype, *shape, seed=0):
    """Returns random elements from the whole range of `dtype`."""
    limits = np.iinfo(dtype)
    random = np.random.default_rng([seed, *shape])
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def f32(elements):
    return np.array(elements, np.float32)


def i64(elements):
    return np.array(elements, np.int64)


def node(op_type, inputs, outputs, **attributes):
    """Takes the names of the inputs and of the outputs as words."""
    return helper.make_node(op_type, inputs.split(), outputs.split(), **attributes)


def run_onnxruntime(model, feeds):
    """Runs the operators as they are written, without rewriting the graph."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # It shares buffers by the shapes that it infers, which are wrong after some `ceil_mode` pools.
    options.enable_mem_reuse = False
    return onnxruntime.InferenceSession(model, options).run(None, feeds)


@dataclass
class Case:
    """A model, and inputs for it."""

    proto: onnx.ModelProto
    feeds: dict

    def load(self, device="reference", **options):
        return dwell.load(self.proto.SerializeToString(), device=device, **options)

    def run(self, device="reference"):
        return list(self.load(device).run(self.feeds).values())

    def expected(self):
        return run_onnxruntime(self.proto.SerializeToString(), self.feeds)

    def check(self, device, expected=None, tolerance=1e-5):
        """Compares every output, by default with ONNX Runtime's."""
        expected = self.expected() if expected is None else expected
        for actual, wanted in zip(self.run(device), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, tolerance, tolerance, strict=True)

    def with_free_sizes(self, *axes):
        """Returns the case with these axes of its first input left open."""
        proto = onnx.ModelProto.FromString(self.proto.SerializeToString())
        for axis in axes:
            proto.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
        return Case(proto, self.feeds)


def network(nodes, feeds, constants=None, outputs="y", opset=21):
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split()],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return Case(helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds)


def single(op_type, *inputs, fed=(0,), outputs=1, opset=21, **attributes):
    """One node, named 'layer'. Inputs are constants, but for those in `fed`. None is absent."""
    names = ["" if x is None else f"x{index}" for index, x in enumerate(inputs)]
    feeds = {names[index]: np.asarray(inputs[index]) for index in fed}
    constants = {name: x for name, x in zip(names, inputs, strict=True) if name not in {"", *feeds}}
    results = [f"y{index}" for index in range(outputs)]
    layer = helper.make_node(op_type, names, results, "layer", **attributes)
    return network([layer], feeds, constants, " ".join(results), opset)


def case_name(case):
    return case.proto.graph.node[-1].op_type if isinstance(case, Case) else None
