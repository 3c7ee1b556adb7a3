"""Trained models for the packages that bring none. Each is made when it is first needed."""

import importlib.util
import json
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from bench import block_openvino_converter
from bench.drafts import draft_of
from bench.suite import CORPUS

SIDE = 320


def _yolo() -> Path:
    """nudenet's model is a YOLOv8n as Ultralytics exports it, with free sizes."""
    spec = importlib.util.find_spec("nudenet")
    assert spec and spec.origin
    return Path(spec.origin).with_name("320n.onnx")


def _metadata() -> str:
    return json.dumps({entry.key: entry.value for entry in onnx.load(_yolo()).metadata_props})


def _onnx(target: Path) -> None:
    shutil.copyfile(_yolo(), target)


def _openvino(target: Path) -> None:
    block_openvino_converter()
    import openvino

    model = openvino.Core().read_model(_yolo())
    model.reshape([1, 3, SIDE, SIDE])
    target.mkdir()
    openvino.save_model(model, target / "yolo.xml", compress_to_fp16=False)
    (target / "metadata.yaml").write_text(_metadata())


def _openvino_in_8_bits(target: Path) -> None:
    target.mkdir()
    for name in ("yolo11n_int8.xml", "yolo11n_int8.bin", "metadata.yaml"):
        shutil.copyfile(CORPUS / "detectors" / name, target / name)


def _tflite(target: Path) -> None:
    import onnx2tf
    import onnxslim

    # In this format, Ultralytics expects boxes as shares of the image.
    model = onnx.load(_yolo())
    graph = model.graph
    factors = np.ones((graph.output[0].type.tensor_type.shape.dim[1].dim_value, 1), np.float32)
    factors[:4] /= SIDE
    graph.initializer.append(onnx.numpy_helper.from_array(factors, "factors"))
    graph.node.append(onnx.helper.make_node("Mul", [graph.output[0].name, "factors"], ["shares"]))
    graph.output[0].name = "shares"
    source, shape = target.with_name("scaled.onnx"), f"{graph.input[0].name}:1,3,{SIDE},{SIDE}"
    onnx.save(onnxslim.slim(model, input_shapes=[shape]), source)
    onnx2tf.convert(
        input_onnx_file_path=str(source),
        output_folder_path=str(target.parent),
        not_use_onnxsim=True,
        non_verbose=True,
    )
    target.with_name("scaled_float32.tflite").rename(target)
    with zipfile.ZipFile(target, "a") as archive:
        archive.writestr("metadata.json", _metadata())


def _optimum(target: Path) -> None:
    model = onnx.load(CORPUS / "classifiers/mobilenetv3_small_100.onnx")
    graph = model.graph
    names = {graph.input[0].name: "pixel_values", graph.output[0].name: "logits"}
    graph.input[0].name, graph.output[0].name = names.values()
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    target.mkdir()
    onnx.save(model, target / "model.onnx")
    (target / "config.json").write_text(json.dumps({"model_type": "mobilenet_v2"}))


_FILES: dict[str, tuple[str, Callable[[Path], None]]] = {
    "optimum-onnx": ("optimum", _optimum),
    "optimum-onnx, IOBinding": ("optimum", _optimum),
    "ultralytics, ONNX": ("yolo.onnx", _onnx),
    "ultralytics, OpenVINO": ("yolo_openvino_model", _openvino),
    "ultralytics, OpenVINO in 8 bits": ("int8_openvino_model", _openvino_in_8_bits),
    "ultralytics, TFLite": ("yolo.tflite", _tflite),
}


def ensure_files(program: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if program not in _FILES:
        return
    name, make = _FILES[program]
    if not (folder / name).exists():
        with draft_of(folder / name) as draft:
            make(draft)
