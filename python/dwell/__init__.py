"""A fast inference engine for vision models in ONNX, TFLite and OpenVINO files.

import dwell

model = dwell.load("mobilenet.onnx")
scores = model(image)
"""

from dwell._answer import Answer, ClassMap, ClassScore, Detection, Mask, RotatedBox
from dwell._core import (
    CancelledError,
    DeviceError,
    Error,
    InputError,
    ModelError,
    UnsupportedError,
    decoders,
)
from dwell._devices import devices
from dwell._frame import Frame
from dwell._model import Metadata, Model, Quantization, TensorInfo, load
from dwell._preprocess import preprocess
from dwell._quantize import FloatLayer, OutputError, QuantizeReport, quantize
from dwell._task import Task

__all__ = [
    "Answer",
    "CancelledError",
    "ClassMap",
    "ClassScore",
    "Detection",
    "DeviceError",
    "Error",
    "FloatLayer",
    "Frame",
    "InputError",
    "Mask",
    "Metadata",
    "Model",
    "ModelError",
    "OutputError",
    "Quantization",
    "QuantizeReport",
    "RotatedBox",
    "Task",
    "TensorInfo",
    "UnsupportedError",
    "decoders",
    "devices",
    "load",
    "preprocess",
    "quantize",
]
