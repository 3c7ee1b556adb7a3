"""A fast inference engine for efficient vision networks in ONNX, TFLite and OpenVINO files.

import dwell

model = dwell.load("mobilenet.onnx")
scores = model(image)
"""

from dwell._core import CancelledError, DeviceError, Error, InputError, ModelError, UnsupportedError
from dwell._devices import devices
from dwell._model import Metadata, Model, Quantization, TensorInfo, load
from dwell._preprocess import preprocess

__all__ = [
    "CancelledError",
    "DeviceError",
    "Error",
    "InputError",
    "Metadata",
    "Model",
    "ModelError",
    "Quantization",
    "TensorInfo",
    "UnsupportedError",
    "devices",
    "load",
    "preprocess",
]
