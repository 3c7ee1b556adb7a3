"""The pretrained models, and how each takes a photograph."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import dwell
from bench.drafts import draft_of
from bench.quantizing import scores
from bench.suite import CORPUS

IMAGENET = {"mean": (123.675, 116.28, 103.53), "std": (58.395, 57.12, 57.375)}
BGR_IMAGENET = {name: values[::-1] for name, values in IMAGENET.items()} | {"bgr": True}
RAW_BGR = {"mean": 0, "std": 1, "bgr": True}


@dataclass(frozen=True)
class Pretrained:
    name: str
    source: str
    """A file of the corpus, or a name on the model hub."""
    pixels: Mapping[str, Any]
    side: int = 224
    decoder: scores.Decoder | None = None
    is_embedding: bool = False

    def file(self, cache: Path) -> Path:
        if self.source.endswith(".onnx"):
            return CORPUS / self.source
        if not (path := cache / f"{self.name}.onnx").exists():
            _export(self.source, self.side, path)
        return path

    def images(self, photographs: Sequence[Path]) -> Iterator[scores.Array]:
        info = dwell.TensorInfo("", (1, 3, self.side, self.side), np.dtype(np.float32), None)
        for path in photographs:
            with Image.open(path) as photograph:
                yield dwell.preprocess(photograph, info, **self.pixels)


MODELS = (
    Pretrained("mobilenetv3_large", "timm/mobilenetv3_large_100.ra_in1k", IMAGENET),
    Pretrained("efficientnet_b0", "timm/efficientnet_b0.ra_in1k", IMAGENET),
    Pretrained("resnet18", "timm/resnet18.a1_in1k", IMAGENET),
    Pretrained("mobilenetv3_small", "classifiers/mobilenetv3_small_100.onnx", IMAGENET),
    Pretrained("yolox_nano", "detectors/yolox_nano.onnx", RAW_BGR, 416, scores.yolox),
    Pretrained("nanodet", "models/nanodet_m_320.onnx", BGR_IMAGENET, 320, scores.nanodet),
    Pretrained("yunet", "models/yunet_n_dynamic.onnx", RAW_BGR, 320, scores.yunet),
    Pretrained("dinov2_small", "facebook/dinov2-small", IMAGENET, is_embedding=True),
)


def _export(name: str, side: int, path: Path) -> None:
    import timm
    import torch
    import transformers

    if name.startswith("timm/"):
        network = timm.create_model(name.removeprefix("timm/"), pretrained=True)
    else:
        network = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")
        network.register_forward_hook(lambda _module, _inputs, result: result.pooler_output)
    with draft_of(path) as draft:
        torch.onnx.export(
            network.eval(), (torch.zeros(1, 3, side, side),), draft, dynamo=False, opset_version=17
        )
