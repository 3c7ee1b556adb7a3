"""Small float networks for the tests of the quantizer, and checks of what it makes of them."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import openvino
from onnx import TensorProto, helper, numpy_helper

import dwell
from helpers import relative_l2

SIDE = 12
SAMPLES = 32


class Net:
    """Each method adds a node, and returns the name of its result."""

    def __init__(self, shape=("batch", 8, SIDE, SIDE), opset=17):
        self.shape, self.opset = shape, opset
        self.nodes, self.constants = [], []
        self.random = np.random.default_rng(1)

    def constant(self, elements):
        array = np.asarray(elements)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, kind, *inputs, outputs=1, **attributes):
        """Inputs that are not names become constants."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        name = f"{kind}{len(self.nodes)}"
        results = [f"{name}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, results, name, **attributes))
        return results[0] if outputs == 1 else results

    def weights(self, *shape, terms):
        return self.random.normal(size=shape) / np.sqrt(terms)

    def conv(self, x, inputs, outputs, size=1, group=1, gains=1.0, bias=True, axes=2, **attributes):
        """`gains` multiply the weights, with which they broadcast."""
        shape = (outputs, inputs // group, *[size] * axes)
        operands = [self.weights(*shape, terms=np.prod(shape[1:])) * gains]
        operands += [self.weights(outputs, terms=1e6)] * bias
        attributes.setdefault("pads", [size // 2] * 2 * axes)
        return self.op("Conv", x, *operands, group=group, **attributes)

    def linear(self, x, inputs, outputs):
        product = self.op("MatMul", x, self.weights(inputs, outputs, terms=inputs))
        return self.op("Add", self.weights(outputs, terms=100), product)

    def silu(self, x):
        return self.op("Mul", x, self.op("Sigmoid", x))

    def proto(self, *outputs):
        graph = helper.make_graph(
            self.nodes,
            "net",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        # ONNX's checker wants each output's type and rank.
        results = dwell.load(model.SerializeToString()).run({"x": self.samples(1)[0]})
        for info, array in zip(model.graph.output, results.values(), strict=True):
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            info.CopyFrom(helper.make_tensor_value_info(info.name, element, [None] * array.ndim))
        return model

    def samples(self, count=SAMPLES, seed=0):
        """Each channel has its own level in each sample, so that its mean varies too."""
        shape = [1 if isinstance(size, str) else size for size in self.shape]
        random = np.random.default_rng(seed)
        levels = random.normal(size=(count, *shape[:2], *[1] * (len(shape) - 2)))
        return list(np.float32(random.normal(size=(count, *shape)) + levels))


def classifier():
    net = Net()
    x = net.op("Relu", net.conv("x", 8, 16, 3))
    x = net.op("Relu", net.conv(x, 16, 16, 3, group=16))
    x = net.op("Flatten", net.op("GlobalAveragePool", x))
    return net, net.op("Gemm", x, net.weights(10, 16, terms=16), np.zeros(10), transB=1)


@dataclass
class Result:
    report: dwell.QuantizeReport
    model: onnx.ModelProto
    steps: list

    @property
    def reasons(self):
        return {layer.name: layer.reason for layer in self.report.float_layers}

    @property
    def kernels(self):
        return [kernel for step in self.steps for kernel in step["kernel"].split(" + ")]


def run_peers(path, sample):
    """Both with their default rewrites, which is where they stumble over quantized files."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Without VNNI its sums would saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    yield onnxruntime.InferenceSession(path, options).run(None, {"x": sample})
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    results = openvino.Core().compile_model(path, "CPU", config)(sample).to_tuple()
    if "vnni" in dwell.load(path).explain({"x": sample.shape})["isa"]:
        yield results


def quantized(folder, net, *outputs, proto=None, tolerance=0.05, **options):
    """Expects a valid file that gives the float results in all three runtimes, on a new sample."""
    source, out = folder / "float.onnx", folder / "int8.onnx"
    if not source.exists():
        onnx.save(proto or net.proto(*outputs), source)
    report = dwell.quantize(source, net.samples(), out, **options)
    onnx.checker.check_model(out, full_check=True)
    [sample] = net.samples(1, seed=9)
    model = dwell.load(out)
    expected = dwell.load(source).run({"x": sample})
    for results in [model.run({"x": sample}).values(), *run_peers(out, sample)]:
        for actual, wanted in zip(results, expected.values(), strict=True):
            assert relative_l2(actual, wanted) < tolerance
    return Result(report, onnx.load(out), model.explain({"x": sample.shape})["steps"])
