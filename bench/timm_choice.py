"""Draws small architectures from timm, one of each family, and exports them with seeded weights."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnxruntime
import timm
import torch
from torch.utils.flop_counter import FlopCounterMode

from bench.answers import TOLERANCES, distance
from bench.drafts import draft_of
from bench.export import settle
from bench.images import make_images
from bench.suite import NETWORKS

MAX_SIDE = 320
MAX_PARAMETERS = 35e6
MAX_MULTIPLY_ADDS = 5e9
# The suite's networks from torchvision have other names in timm.
IN_SUITE = (
    *NETWORKS,
    "mobilenetv1_100",
    "mobilenetv2_100",
    "mobilenetv3_small_100",
    "mobilenetv3_large_100",
)


class UnfitError(Exception):
    """The architecture gives no file on which an engine's answer could be judged."""


def _side(name: str) -> int:
    config = timm.models.get_pretrained_cfg(name)
    return int(config.input_size[-1]) if config else 0


def _is_small(name: str) -> bool:
    side = _side(name)
    if not 0 < side <= MAX_SIDE:
        return False
    try:
        # Tensors on this device have shapes and no data.
        with torch.device("meta"), torch.no_grad():
            network = timm.create_model(name).eval()
            if sum(weights.numel() for weights in network.parameters()) > MAX_PARAMETERS:
                return False
            with FlopCounterMode(display=False) as counter:
                network(torch.zeros(1, 3, side, side))
    except (RuntimeError, NotImplementedError):
        return False
    return bool(counter.get_total_flops() <= 2 * MAX_MULTIPLY_ADDS)


def draw(seed: int) -> Iterator[str]:
    """A small variant from each of timm's modules that has one, in the seed's order."""
    families = sorted(timm.list_modules())
    random.Random(seed).shuffle(families)
    for family in families:
        names = timm.list_models(module=family, exclude_filters=["test_*", *IN_SUITE])
        random.Random(f"{seed} {family}").shuffle(names)
        if name := next(filter(_is_small, names), None):
            yield name


def _build(name: str) -> Any:
    torch.manual_seed(0)
    network = timm.create_model(name)
    # Many start a branch, or the whole head, at or near zero, which would hide any error in it.
    for weights in network.parameters():
        if weights.abs().max() < 1e-3:
            if weights.squeeze().ndim > 1:
                torch.nn.init.normal_(weights, std=0.02)
            else:
                torch.nn.init.uniform_(weights, 0.5, 1.0)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm1d):
            layer.momentum = None
    return settle(network, _side(name))


def _export_and_check(name: str, path: Path) -> None:
    network, side = _build(name), _side(name)
    image, other = (torch.from_numpy(make_images(1, side, side, seed)) for seed in (0, 2))
    with torch.no_grad():
        expected, unrelated = network(image).numpy(), network(other).numpy()
    if not distance(unrelated, expected) > 10 * TOLERANCES["f32"]:
        raise UnfitError("its answer hardly depends on its input")
    program = torch.onnx.export(network, (image,), input_names=["input"], verbose=False)
    program.save(path, external_data=False)
    (actual,) = onnxruntime.InferenceSession(path).run(None, {"input": image.numpy()})
    if not distance(actual, expected) <= TOLERANCES["f32"]:
        raise UnfitError("ONNX Runtime and PyTorch disagree on it")


def export_architecture(name: str, path: Path) -> None:
    onnxruntime.disable_telemetry_events()
    with draft_of(path) as draft:
        try:
            _export_and_check(name, draft)
        except OSError:
            raise
        except Exception as error:
            # The exporter and ONNX Runtime raise types with no other base in common.
            raise UnfitError(str(error).partition("\n")[0].partition(". ")[0]) from error
