"""The models that are measured: exported networks, their 8-bit twins, and the corpus's."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.images import decode_photograph

ROOT = Path(__file__).parents[1]
CORPUS = Path(os.environ.get("DWELL_CORPUS", ROOT.parent / "shared/corpus"))

NETWORKS = (
    "mobilenet_v1",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "shufflenet_v2_x1_0",
    "resnet18",
    "resnet50",
    "repvit_m0_9",
    "fastvit_t8",
    "efficientvit_b0",
    "edgenext_xx_small",
    "mobilevitv2_050",
    "convnextv2_atto",
    "deit_tiny_patch16_224",
)

# With seeded weights, its division by a sum of rounded terms leaves no two engines in agreement.
UNSTABLE_IN_8_BITS = ("efficientvit_b0",)


@dataclass(frozen=True)
class Entry:
    path: Path
    quantized: bool = False
    shape: tuple[int, ...] | None = None
    """The input's shape, if the file leaves more than the batch open."""
    white: float = 1.0
    """The brightest pixel that a float input expects."""
    photograph: Path | None = None
    """A trained model finds nothing in a synthetic image, and any engine can agree on that."""
    float_twin: "Entry | None" = None
    lists_boxes: bool = False
    """Whether the output is DetectionOutput's rows, sorted by score."""

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_exported(self) -> bool:
        return (self.float_twin or self).name in NETWORKS


def _corpus(cache: Path) -> list[Entry]:
    models = CORPUS / "models"
    photograph = cache / "grace_hopper.npy"
    if not photograph.exists():
        decode_photograph(CORPUS / "images/grace_hopper.jpg", photograph)
    entries = [
        Entry(models / "blazeface_front_f16.tflite"),
        Entry(models / "face_detection_adas_0001_v11.xml", white=255, lists_boxes=True),
        Entry(models / "fastestdet.onnx"),
        Entry(models / "nanodet_m_320.onnx"),
        Entry(models / "ppocr_v2_cls.onnx", shape=(1, 3, 48, 192)),
        Entry(models / "ppocr_v3_det.onnx", shape=(1, 3, 480, 640)),
        Entry(models / "selfie_segmentation_f16.tflite"),
        Entry(models / "ultraface_slim_320_opset9.onnx"),
        Entry(models / "vww_96_f32.tflite"),
        Entry(models / "yunet_n_dynamic.onnx", shape=(1, 3, 320, 320), white=255),
        Entry(models / "deeplabv3_mnv2_dm05_u8.tflite", quantized=True),
        Entry(models / "face_landmarks_192_qdq.onnx", quantized=True),
        Entry(models / "landmarks_retail_0009_v10_int8.xml", quantized=True, white=255),
        Entry(models / "lpd_yunet_qop.onnx", quantized=True, white=255),
        Entry(models / "mobilenet_v1_025_128_u8.tflite", quantized=True),
        Entry(models / "mobilenet_v1_05_128_qdq.onnx", quantized=True),
        Entry(models / "mobilenet_v2_224_u8.tflite", quantized=True),
        Entry(models / "vww_96_i8.tflite", quantized=True),
    ]
    return [replace(entry, photograph=photograph) for entry in entries]


def _exported(cache: Path) -> Iterator[Entry]:
    for name in NETWORKS:
        original = Entry(cache / f"{name}.onnx")
        yield original
        if name not in UNSTABLE_IN_8_BITS:
            yield Entry(cache / f"{name}_qdq.onnx", quantized=True, float_twin=original)


def ensure_exported(entry: Entry) -> None:
    if entry.float_twin:
        ensure_exported(entry.float_twin)
    if entry.path.exists():
        return
    from bench import export

    print(f"Exporting {entry.path}", file=sys.stderr)
    entry.path.parent.mkdir(parents=True, exist_ok=True)
    if entry.float_twin:
        export.export_twin(entry.float_twin.path, entry.path)
    else:
        export.export_float(entry.name, entry.path)


def load_suite(cache: Path, patterns: Sequence[str]) -> list[Entry]:
    """Returns the models whose names match a glob pattern, and exports any that are missing."""
    entries = list(_exported(cache))
    if CORPUS.is_dir():
        entries += _corpus(cache)
    else:
        print(f"No corpus at {CORPUS}: set DWELL_CORPUS to measure its models", file=sys.stderr)
    entries = [entry for entry in entries if any(map(Path(entry.name).match, patterns))]
    for entry in entries:
        if entry.is_exported:
            ensure_exported(entry)
    return entries
