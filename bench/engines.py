"""One interface to every engine, each at its best: static shapes and its cheapest call.

A peer's package is imported on first use, so only the peers that race need be installed.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.typing import NDArray

import dwell
from bench import block_openvino_converter
from bench.job import Job
from bench.suite import Entry


@dataclass(frozen=True)
class Runner:
    call: Callable[[], object]
    outputs: list[NDArray[Any]]
    """The answers of a first run, in the file's order."""


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    suffixes: tuple[str, ...]
    load: Callable[[Job], Runner]
    converts: bool = False
    """Whether it runs a conversion of a float file, which if wrong may be another network."""

    def reads(self, entry: Entry) -> bool:
        return entry.path.suffix in self.suffixes and not (self.converts and entry.origin)


class RefusedError(Exception):
    """A peer cannot run a file of a format that it reads."""


def dwell_model(job: Job) -> dwell.Model:
    return dwell.load(job.path, threads=job.threads, precision=job.precision)


def dwell_runner(model: dwell.Model, job: Job) -> Runner:
    return Runner(partial(model, job.input), list(model.run({job.input_name: job.input}).values()))


def onnxruntime_session(job: Job, entries: Mapping[str, str] | None = None) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 3
    for key, value in (entries or {}).items():
        options.add_session_config_entry(key, value)
    if job.is_exact:
        # Without VNNI, the 8-bit kernels that its optimizer puts in saturate.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for name, size in job.free_sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    return onnxruntime.InferenceSession(job.path, options, providers=["CPUExecutionProvider"])


def load_onnxruntime(job: Job, entries: Mapping[str, str] | None = None) -> Runner:
    from onnxruntime import OrtValue

    session = onnxruntime_session(job, entries)
    outputs = session.run(None, {job.input_name: job.input})
    binding = session.io_binding()
    binding.bind_cpu_input(job.input_name, job.input)
    for info, output in zip(session.get_outputs(), outputs, strict=True):
        buffer = OrtValue.ortvalue_from_shape_and_type(output.shape, output.dtype)
        binding.bind_ortvalue_output(info.name, buffer)
    return Runner(partial(session.run_with_iobinding, binding), outputs)


def _load_openvino(job: Job) -> Runner:
    block_openvino_converter()
    import openvino

    core = openvino.Core()
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": job.precision,
        "INFERENCE_NUM_THREADS": job.threads,
        # Otherwise it may take fewer threads than the others.
        "ENABLE_HYPER_THREADING": True,
    }
    try:
        model = core.read_model(job.path)
        model.reshape(list(job.input.shape))
        request = core.compile_model(model, "CPU", settings).create_infer_request()
    except (RuntimeError, openvino.frontend.OpConversionFailure) as error:
        raise RefusedError(str(error)) from error
    request.set_input_tensor(openvino.Tensor(job.input))
    outputs = list(request.infer().values())
    return Runner(partial(request.infer, share_outputs=True), outputs)


def _load_litert(job: Job) -> Runner:
    from ai_edge_litert.interpreter import Interpreter

    # XNNPACK is its default delegate.
    interpreter = Interpreter(model_path=str(job.path), num_threads=job.threads)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], job.input)
    interpreter.invoke()
    outputs = [interpreter.get_tensor(info["index"]) for info in interpreter.get_output_details()]
    return Runner(interpreter.invoke, outputs)


ONNXRUNTIME = Peer("ONNX Runtime", "onnxruntime", (".onnx",), load_onnxruntime)
OPENVINO = Peer("OpenVINO", "openvino", (".onnx", ".tflite", ".xml"), _load_openvino)
LITERT = Peer("LiteRT", "ai-edge-litert", (".tflite",), _load_litert)
OWN_RUNTIME = {".onnx": ONNXRUNTIME, ".tflite": LITERT, ".xml": OPENVINO}
