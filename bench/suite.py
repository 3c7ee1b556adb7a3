"""The models that are measured: exported networks, their 8-bit twins, and the corpus's."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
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


class Origin(Enum):
    """What quantized a file. That decides its form, and so how well the peers run it."""

    ONNXRUNTIME = auto()
    TFLITE = auto()
    TFLITE_THROUGH_TF2ONNX = auto()
    OPENVINO = auto()
    """NNCF, or the tool that it replaced."""


class Output(Enum):
    """What a model's answer holds. That decides how it is checked."""

    PLAIN = auto()
    DETECTIONS = auto()
    """DetectionOutput's rows, sorted by score."""
    ANCHORS = auto()
    """[1, 4 + classes, anchors]: each anchor's centre and size in pixels, then its scores."""
    BEST_ANCHORS = auto()
    """[1, k, 6]: the corners, score and class of the k best pairs of an anchor and a class."""


YOLOS = {"yolo11n": Output.ANCHORS, "yolo26n": Output.BEST_ANCHORS}

# With seeded weights, no two engines agree on the twins of these. The first divides by a sum of
# rounded terms, and the second's boxes are a few steps of 8 bits wide.
UNSTABLE_IN_8_BITS = ("efficientvit_b0", "yolo26n")


@dataclass(frozen=True)
class Entry:
    path: Path
    origin: Origin | None = None
    """None for a float file."""
    shape: tuple[int, ...] | None = None
    """The input's shape, if the file leaves more than the batch open."""
    white: float = 1.0
    """The brightest pixel that a float input expects."""
    photograph: Path | None = None
    """A trained model finds nothing in a synthetic image, and any engine can agree on that."""
    float_twin: "Entry | None" = None
    output: Output = Output.PLAIN

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def network(self) -> str:
        return (self.float_twin or self).name

    @property
    def candidates(self) -> Path:
        """For `BEST_ANCHORS`, the same graph cut off before it ranks them."""
        return self.path.with_name(f"{self.name}_candidates.onnx")


def _decoded(image: str, cache: Path) -> Path:
    pixels = (cache / image).with_suffix(".npy")
    if not pixels.exists():
        decode_photograph(CORPUS / "images" / image, pixels)
    return pixels


def load_corpus(cache: Path) -> list[Entry]:
    models, detectors = CORPUS / "models", CORPUS / "detectors"
    portrait = _decoded("grace_hopper.jpg", cache)
    entries = [
        Entry(models / "blazeface_front_f16.tflite"),
        Entry(models / "face_detection_adas_0001_v11.xml", white=255, output=Output.DETECTIONS),
        Entry(models / "fastestdet.onnx"),
        Entry(models / "nanodet_m_320.onnx"),
        Entry(models / "ppocr_v2_cls.onnx", shape=(1, 3, 48, 192)),
        Entry(models / "ppocr_v3_det.onnx", shape=(1, 3, 480, 640)),
        Entry(models / "selfie_segmentation_f16.tflite"),
        Entry(models / "ultraface_slim_320_opset9.onnx"),
        Entry(models / "vww_96_f32.tflite"),
        Entry(detectors / "yolox_nano.onnx", white=255),
        Entry(models / "yunet_n_dynamic.onnx", shape=(1, 3, 320, 320), white=255),
        Entry(models / "deeplabv3_mnv2_dm05_u8.tflite", Origin.TFLITE),
        Entry(models / "face_landmarks_192_qdq.onnx", Origin.ONNXRUNTIME),
        Entry(models / "landmarks_retail_0009_v10_int8.xml", Origin.OPENVINO, white=255),
        Entry(models / "lpd_yunet_qop.onnx", Origin.ONNXRUNTIME, white=255),
        Entry(models / "mobilenet_v1_025_128_u8.tflite", Origin.TFLITE),
        Entry(models / "mobilenet_v1_05_128_qdq.onnx", Origin.TFLITE_THROUGH_TF2ONNX),
        Entry(models / "mobilenet_v2_224_u8.tflite", Origin.TFLITE),
        Entry(models / "vww_96_i8.tflite", Origin.TFLITE),
        Entry(
            detectors / "yolo11n_int8.xml",
            Origin.OPENVINO,
            output=Output.ANCHORS,
            # On the portrait, OpenVINO's own 8-bit and float kernels differ by 0.3 in the scores.
            photograph=_decoded("cameraman.png", cache),
        ),
    ]
    return [replace(entry, photograph=entry.photograph or portrait) for entry in entries]


def _exported(cache: Path) -> Iterator[Entry]:
    for name in (*NETWORKS, *YOLOS):
        original = Entry(cache / f"{name}.onnx", output=YOLOS.get(name, Output.PLAIN))
        yield original
        if name not in UNSTABLE_IN_8_BITS:
            yield replace(
                original,
                path=cache / f"{name}_qdq.onnx",
                origin=Origin.ONNXRUNTIME,
                float_twin=original,
            )


def ensure_exported(entry: Entry) -> None:
    if entry.float_twin:
        ensure_exported(entry.float_twin)
    if entry.path.exists():
        return
    from bench import export, export_yolo

    print(f"Exporting {entry.path}", file=sys.stderr)
    entry.path.parent.mkdir(parents=True, exist_ok=True)
    if entry.network in YOLOS:
        export_yolo.export_yolo(entry)
    elif entry.float_twin:
        export.export_twin(entry.float_twin.path, entry.path)
    else:
        export.export_float(entry.name, entry.path)


def load_suite(cache: Path, patterns: Sequence[str]) -> list[Entry]:
    """Returns the models whose names match a glob pattern, and exports any that are missing."""
    entries = list(_exported(cache))
    if CORPUS.is_dir():
        entries += load_corpus(cache)
    else:
        print(f"No corpus at {CORPUS}: set DWELL_CORPUS to measure its models", file=sys.stderr)
    entries = [entry for entry in entries if any(map(Path(entry.name).match, patterns))]
    for entry in entries:
        if entry.network in (*NETWORKS, *YOLOS):
            ensure_exported(entry)
    return entries
