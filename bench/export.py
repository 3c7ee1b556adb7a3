"""Exports well-known networks with seeded weights, and their 8-bit twins.

Only the modules that export need PyTorch. They are imported when a file is missing from the cache.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import timm
import torch
import torchvision
from onnxruntime import quantization

from bench.drafts import draft_of
from bench.images import make_images

SIDE = 224
DETECTOR_SIDE = 320
CALIBRATION_IMAGES = 8


class _BackboneAndHeads(torch.nn.Module):  # type: ignore[misc]
    """A detector without the resizing before it and the suppression after it."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.backbone, self.head = detector.backbone, detector.head

    def forward(self, images: Any) -> Any:
        return self.head(list(self.backbone(images).values()))


def _untrained(name: str) -> Any:
    if name.startswith("ssdlite"):
        return _BackboneAndHeads(torchvision.models.get_model(name, weights_backbone=None))
    if name.startswith("lraspp"):
        return torchvision.models.get_model(name, weights_backbone=None)
    if name in torchvision.models.list_models():
        return torchvision.models.get_model(name)
    return timm.create_model("mobilenetv1_100" if name == "mobilenet_v1" else name)


def settle(network: Any, side: int) -> Any:
    """Gives an untrained network biases, scales and statistics like those of a trained one."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d) and layer.affine:
            layer.momentum = None
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.uniform_(layer.bias, 0.0, 1.0)
        elif torch.is_tensor(getattr(layer, "bias", None)):
            # The exporter drops a bias of zeros, which no trained network has.
            torch.nn.init.normal_(layer.bias, std=0.05)
        if torch.is_tensor(getattr(layer, "gamma", None)):
            # ConvNeXt starts each block at a millionth, which would hide any error in it.
            torch.nn.init.uniform_(layer.gamma, 0.5, 1.0)
    # With the initial statistics, activations fade to nothing within a few layers.
    with torch.no_grad():
        network.train()(torch.from_numpy(make_images(CALIBRATION_IMAGES, side, side, seed=1)))
    return network.eval()


def build_network(name: str, side: int = SIDE) -> Any:
    torch.manual_seed(0)
    return settle(_untrained(name), side)


def export_float(name: str, path: Path) -> None:
    program = torch.onnx.export(
        build_network(name),
        (torch.zeros(2, 3, SIDE, SIDE),),
        input_names=["input"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    )
    with draft_of(path) as draft:
        program.save(draft, external_data=False)


def export_twin(
    float_path: Path, path: Path, side: int = SIDE, left_in_float: Sequence[str] = ()
) -> None:
    """Writes QDQ with per-channel int8 weights and uint8 activations, x86 engines' best case."""
    images = make_images(CALIBRATION_IMAGES, side, side, seed=1)
    name = onnx.load(float_path).graph.input[0].name
    feeds = ({name: image[None]} for image in images)
    with draft_of(path) as draft:
        quantization.quant_pre_process(float_path, draft, skip_symbolic_shape=True)
        quantization.quantize_static(
            draft,
            draft,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            nodes_to_exclude=list(left_in_float),
        )


def export_family(name: str, side: int, folder: Path) -> None:
    """Writes a network in each way that a user might, and PyTorch's answers, into a new folder."""
    # Without this package, the converter reports no usage over the network.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    network = build_network(name, side)
    image = torch.from_numpy(make_images(1, side, side))
    with torch.no_grad():
        result = network(image)
    answers = result.values() if isinstance(result, dict) else [result]
    with draft_of(folder) as draft:
        draft.mkdir()
        np.savez(draft / "answers.npz", *(answer.numpy() for answer in answers))
        torch.onnx.export(network, (image,), draft / "dynamo.onnx", verbose=False)
        torch.onnx.export(network, (image,), draft / "torchscript.onnx", dynamo=False)
        converted = openvino.convert_model(torch.export.export(network, (image,)))
        openvino.save_model(converted, draft / "openvino.xml", compress_to_fp16=False)


def export_detector(name: str, path: Path) -> None:
    """Writes an R-CNN of torchvision whole, with its proposals and its suppression."""
    torch.manual_seed(0)
    side = DETECTOR_SIDE
    network = torchvision.models.get_model(
        name, weights_backbone=None, min_size=side, max_size=side, box_score_thresh=0
    )
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    images = torch.from_numpy(make_images(CALIBRATION_IMAGES, side, side, seed=1))
    with torch.no_grad():
        network.backbone.train()(network.transform.normalize(images))
    with draft_of(path) as draft:
        torch.onnx.export(network.eval(), ([images[0]],), draft, opset_version=17, dynamo=False)
