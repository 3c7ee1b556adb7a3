"""Fails unless two `dwell` commands give the same bytes on every 8-bit model of the corpus.

    same_bits.py build/dev/cli/dwell qemu-aarch64 -cpu cortex-a53 build/arm/cli/dwell

Both read a photograph as the same array, so that image decoders play no part.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
CORPUS = Path(os.environ.get("DWELL_CORPUS", ROOT.parent / "shared" / "corpus"))

# What each model takes for black and for white.
MODELS = {
    "models/mobilenet_v1_025_128_u8.tflite": (0, 255),
    "models/mobilenet_v2_224_u8.tflite": (0, 255),
    "models/deeplabv3_mnv2_dm05_u8.tflite": (0, 255),
    "models/vww_96_i8.tflite": (-128, 127),
    "models/mobilenet_v1_05_128_qdq.onnx": (0, 255),
    "models/face_landmarks_192_qdq.onnx": (0, 1),
    "models/lpd_yunet_qop.onnx": (0, 255),
    "models/landmarks_retail_0009_v10_int8.xml": (0, 255),
    "detectors/yolo11n_int8.xml": (0, 1),
}


def call(command: list[str], *arguments: str | Path) -> bytes:
    # A Windows program can take a relative path as it is.
    words = [os.path.relpath(each) if isinstance(each, Path) else each for each in arguments]
    result = subprocess.run([*command, *words], capture_output=True)
    if result.returncode != 0:
        message = result.stderr.decode(errors="replace")
        sys.exit(f"{' '.join(result.args)} ended with status {result.returncode}\n{message}")
    return result.stdout


def save_input(command: list[str], name: str, file: Path) -> None:
    (info,) = json.loads(call(command, "explain", CORPUS / name, "--json"))["inputs"]
    is_planar = info["shape"][1] == 3
    height, width = info["shape"][2:] if is_planar else info["shape"][1:3]
    with Image.open(CORPUS / "images" / "astronaut.jpg") as photo:
        pixels = np.asarray(photo.convert("RGB").resize((width, height)))[np.newaxis]
    black, white = MODELS[name]
    image = (black + pixels * ((white - black) / 255)).astype(info["dtype"])
    np.save(file, np.ascontiguousarray(image.transpose(0, 3, 1, 2) if is_planar else image))


def outputs_of(command: list[str], name: str, image: Path, folder: Path) -> dict[Path, bytes]:
    call(command, "run", CORPUS / name, image, "--decoder", "raw", "--out", folder)
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.npy")}


def compare(reference: list[str], other: list[str], name: str) -> bool:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        image = folder / "image.npy"
        save_input(reference, name, image)
        expected = outputs_of(reference, name, image, folder / "expected")
        actual = outputs_of(other, name, image, folder / "actual")
    if not expected:
        sys.exit(f"{name}: the reference wrote no output")
    different = [str(file) for file in expected | actual if expected.get(file) != actual.get(file)]
    size = sum(map(len, expected.values()))
    verdict = f"DIFFERS in {', '.join(different)}" if different else f"the same {size:,} bytes"
    print(f"{name}: {verdict}", flush=True)
    return not different


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("reference", help="the path of a dwell program")
    parser.add_argument("other", nargs=argparse.REMAINDER, help="a command line that starts one")
    arguments = parser.parse_args()
    if not arguments.other:
        parser.error("the other command is missing")
    if not CORPUS.is_dir():
        sys.exit(f"no corpus at {CORPUS}: set DWELL_CORPUS")
    are_same = [compare([arguments.reference], arguments.other, name) for name in MODELS]
    sys.exit(0 if all(are_same) else 1)


if __name__ == "__main__":
    main()
