"""Writes small TFLite files, and runs files in LiteRT."""

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

import dwell
from helpers import steps_apart

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(1, 6)


def tensor_type(dtype):
    return getattr(schema.TensorType, np.dtype(dtype).name.upper())


def filled(table, **fields):
    """Returns a table of the schema with these fields, which must exist."""
    entry = getattr(schema, table + "T")()
    for name, value in fields.items():
        assert hasattr(entry, name), f"{table} has no field {name}"
        setattr(entry, name, value)
    return entry


def conv_options(table="Conv2DOptions", stride=(1, 1), **fields):
    return filled(table, strideH=stride[0], strideW=stride[1], **fields)


class Builder:
    """A model under construction. Tensors are indices, named t0, t1 and so on.

    A `quantization` is (scale, zero point) or (scales, zero points, axis).
    """

    def __init__(self):
        self.graph = filled("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model = filled(
            "Model", version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[filled("Buffer")]
        )
        self.random = np.random.default_rng(0)
        self.feeds = []

    def tensor(self, dtype=np.float32, quantization=None, **fields):
        index = len(self.graph.tensors)
        fields = {"name": f"t{index}", "shape": [], "type": tensor_type(dtype)} | fields
        if quantization is not None:
            scales, zero_points, axis = (*quantization, 0)[:3]
            fields["quantization"] = filled(
                "QuantizationParameters",
                scale=np.atleast_1d(scales).tolist(),
                zeroPoint=np.atleast_1d(zero_points).tolist(),
                quantizedDimension=axis,
            )
        self.graph.tensors.append(filled("Tensor", **fields))
        return index

    def noise(self, shape, dtype=np.float32):
        if np.issubdtype(dtype, np.floating):
            return self.random.uniform(-2, 2, shape).astype(dtype)
        # LiteRT's int8 weights are symmetric, and so never -128.
        limits = np.iinfo(dtype)
        return self.random.integers(max(limits.min, -127), min(limits.max, 255) + 1, shape, dtype)

    def input(self, shape, dtype=np.float32, quantization=None, **fields):
        """Adds an input, and random data for it to `feeds`."""
        self.graph.inputs.append(self.tensor(dtype, quantization, shape=shape, **fields))
        self.feeds.append(self.noise(shape, dtype))
        return self.graph.inputs[-1]

    def constant(self, array, quantization=None, **fields):
        self.model.buffers.append(filled("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        fields = {"shape": array.shape, "buffer": len(self.model.buffers) - 1} | fields
        return self.tensor(array.dtype, quantization, **fields)

    def weights(self, shape, dtype=np.float32, quantization=None):
        return self.constant(self.noise(shape, dtype), quantization)

    def integers(self, elements):
        return self.constant(np.array(elements, np.int32))

    def add(self, kind, inputs, options=None, dtype=np.float32, quantization=None, count=None):
        """Adds an operator and returns its output, or a list if `count` is given.

        The options of a custom operator are bytes.
        """
        code = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        entry = filled("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        entry.version = 2 if kind == "BROADCAST_TO" else 1  # LiteRT has no version 1 of it.
        outputs = [self.tensor(dtype, quantization) for _ in range(count or 1)]
        operator = filled(
            "Operator", opcodeIndex=len(self.model.operatorCodes), inputs=inputs, outputs=outputs
        )
        if code == schema.BuiltinOperator.CUSTOM:
            entry.customCode = kind
            operator.customOptions = list(options or b"")
        elif options is not None:
            table = type(options).__name__.removesuffix("T")
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = options
        self.model.operatorCodes.append(entry)
        self.graph.operators.append(operator)
        self.graph.outputs = outputs
        return outputs if count else outputs[0]

    def subgraph(self):
        """Returns a builder of another subgraph of this model, and its index."""
        inner = Builder()
        inner.model = self.model
        self.model.subgraphs.append(inner.graph)
        return inner, len(self.model.subgraphs) - 1

    def finish(self):
        """Returns the file. Its outputs are those of the last operator."""
        return serialize(self.model)


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def run_litert(contents, feeds, reference=True, tensors=None):
    """Returns LiteRT's outputs, or else the tensors of these indices."""
    resolvers = interpreter.OpResolverType
    engine = interpreter.Interpreter(
        model_content=contents,
        experimental_op_resolver_type=resolvers.BUILTIN_REF if reference else resolvers.AUTO,
        experimental_preserve_all_tensors=tensors is not None,
    )
    inputs = [entry["index"] for entry in engine.get_input_details()]
    for index, feed in zip(inputs, feeds, strict=True):
        engine.resize_tensor_input(index, feed.shape)
    engine.allocate_tensors()
    for index, feed in zip(inputs, feeds, strict=True):
        engine.set_tensor(index, feed)
    engine.invoke()
    outputs = [entry["index"] for entry in engine.get_output_details()]
    return [engine.get_tensor(index) for index in tensors or outputs]


def run_model(model, feeds):
    names = [entry.name for entry in model.inputs]
    return list(model.run(dict(zip(names, feeds, strict=True))).values())


def run_dwell(contents, feeds, device):
    return run_model(dwell.load(contents, device=device), feeds)


def assert_agree(actual, expected, steps=0):
    """Floats must agree to rounding error, and integers within `steps`."""
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if np.issubdtype(theirs.dtype, np.floating):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=2e-5)
        else:
            assert steps_apart(ours, theirs) <= steps


def assert_like_litert(builder, device, steps=0):
    contents = builder.finish()
    actual = run_dwell(contents, builder.feeds, device)
    assert_agree(actual, run_litert(contents, builder.feeds), steps)
