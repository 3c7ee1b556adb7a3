"""Labels a folder of photographs with a float ImageNet classifier, and writes Parquet.

    pip install 'dwell-nn[ray]' pillow
    python label_images.py mobilenet_v2.onnx labels.txt photos/ labelled/

Each photograph gives one row: path, label, score and error. RAY_ADDRESS names the cluster.
"""

import argparse
import io
from functools import partial
from pathlib import Path
from typing import Any

import ray
from PIL import Image, ImageOps

import dwell
from dwell.ray import Predictor

MEAN = (123.675, 116.28, 103.53)
STD = (58.395, 57.12, 57.375)
UNREADABLE = (OSError, SyntaxError, ValueError, dwell.InputError, Image.DecompressionBombError)

Row = dict[str, Any]


def decode(row: Row, target: dwell.TensorInfo) -> Row:
    """A file that cannot be read keeps its row, with the reason."""
    prepare = partial(dwell.preprocess, target=target, fit="crop", mean=MEAN, std=STD)
    try:
        photo = ImageOps.exif_transpose(Image.open(io.BytesIO(row["bytes"])))
        [pixels], error = prepare(photo), ""
    except UNREADABLE as reason:
        [pixels], error = prepare(Image.new("RGB", (1, 1))), str(reason)
    return {"path": row["path"], "pixels": pixels, "error": error}


def name_best(row: Row, output: str, labels: list[str]) -> Row:
    scores = row.pop(output).ravel()
    # TensorFlow's ImageNet networks score a background class first, which other networks lack.
    has_background = labels[0] == "background"
    if len(scores) == 1001 and not has_background:
        labels = ["background", *labels]
    elif len(scores) != 1001 and len(labels) > len(scores) and has_background:
        labels = labels[1:]
    if len(scores) != len(labels):
        raise ValueError(f"the model scores {len(scores)} classes, but {len(labels)} have labels")
    best = int(scores.argmax())
    if row["error"]:
        return row | {"label": "", "score": float("nan")}
    return row | {"label": labels[best], "score": float(scores[best])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "labels", "photos", "destination"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--cpus", type=int, default=1, help="CPUs for each copy of the model")
    arguments = parser.parse_args()

    model = dwell.load(arguments.model)
    labels = arguments.labels.read_text("utf-8-sig").rstrip().splitlines()
    suffixes = ["jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp", "tif", "tiff"]
    files = ray.data.read_binary_files(
        str(arguments.photos.resolve()), include_paths=True, file_extensions=suffixes
    )
    pixels = files.map(decode, fn_kwargs={"target": model.inputs[0]})
    scores = pixels.map_batches(
        Predictor, fn_constructor_args=(model, ["pixels"]), batch_size=32, num_cpus=arguments.cpus
    )
    rows = scores.map(name_best, fn_kwargs={"output": model.outputs[0].name, "labels": labels})
    rows.write_parquet(str(arguments.destination.resolve()))


if __name__ == "__main__":
    main()
