"""Runs a file of one input in its format's own runtime, in float32 where it has the choice."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from bench import block_openvino_converter

Run = Callable[[NDArray[Any]], list[NDArray[Any]]]


def import_runtimes() -> None:
    """Once, and not in each process that runs a file."""
    block_openvino_converter()
    for name in ("ai_edge_litert.interpreter", "onnxruntime", "openvino"):
        importlib.import_module(name)


def _onnxruntime(path: Path) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    return lambda x: list(session.run(None, {session.get_inputs()[0].name: x}))


def _openvino(path: Path) -> Run:
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": 1,
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    model = openvino.Core().compile_model(path, "CPU", settings)
    return lambda x: list(model([x]).values())


def _litert(path: Path) -> Run:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    # In 8 bits its sets of kernels round differently, and the reference set defines the format.
    is_8bit = path.parent.name.endswith("_int8")
    kernels = OpResolverType.BUILTIN_REF if is_8bit else OpResolverType.AUTO
    engine = Interpreter(str(path), num_threads=1, experimental_op_resolver_type=kernels)
    engine.allocate_tensors()

    def run(x: NDArray[Any]) -> list[NDArray[Any]]:
        engine.set_tensor(engine.get_input_details()[0]["index"], x)
        engine.invoke()
        return [engine.get_tensor(output["index"]) for output in engine.get_output_details()]

    return run


RUNTIMES = {".onnx": _onnxruntime, ".xml": _openvino, ".tflite": _litert}
