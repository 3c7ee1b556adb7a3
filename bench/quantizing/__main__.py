"""Quantizes pretrained models on 64 of the corpus's photographs, and judges them on the others."""

import argparse
import time
from collections.abc import Iterable, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np

import dwell
from bench.drafts import draft_of
from bench.machine import describe_machine
from bench.quantizing import scores
from bench.quantizing.models import MODELS, Pretrained
from bench.quantizing.peers import QUANTIZERS
from bench.race import race
from bench.suite import CORPUS, ROOT
from bench.table import Column, Table

CALIBRATION_PHOTOGRAPHS = 64
ACCURACY = ("Float", "Dwell", "The same in ONNX Runtime", *QUANTIZERS)
SPEED = [
    Column("Float, ms", "{:.2f}"),
    Column("8 bits, ms", "{:.2f}"),
    Column("Speed-up", "{:.2f}x"),
    Column("Float layers", "{:.0f}"),
    Column("Error"),
    Column("Quantizing, s", "{:.1f}"),
]


def in_dwell(path: Path, images: Iterable[scores.Array]) -> list[scores.Outputs]:
    model = dwell.load(path, threads=1)
    return [model.run({model.inputs[0].name: image}) for image in images]


def in_onnxruntime(path: Path, images: Iterable[scores.Array]) -> list[scores.Outputs]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    feeds = ({session.get_inputs()[0].name: image} for image in images)
    return [dict(zip(names, session.run(None, feed), strict=True)) for feed in feeds]


def measure_speed(model: Pretrained, photographs: Sequence[Path], cache: Path) -> dict[str, float]:
    source, out = model.file(cache), cache / f"{model.name}.dwell.onnx"
    start = time.perf_counter()
    report = dwell.quantize(source, model.images(photographs), out)
    seconds = time.perf_counter() - start
    image = next(model.images(photographs))
    calls = {path.name: partial(dwell.load(path, threads=1), image) for path in (source, out)}
    before, after = race(calls, 4).values()
    error = max(output.error for output in report.outputs)
    cells = before, after, before / after, len(report.float_layers), error, seconds
    return {column.heading: cell for column, cell in zip(SPEED, cells, strict=True)}


def measure_accuracy(
    model: Pretrained, calibration: Sequence[Path], others: Sequence[Path], cache: Path
) -> dict[str, float]:
    source, ours = model.file(cache), cache / f"{model.name}.dwell.onnx"
    runs = [(in_dwell, ours), (in_onnxruntime, ours)]
    for quantize in QUANTIZERS.values():
        if not (theirs := cache / f"{model.name}.{quantize.__name__}.onnx").exists():
            with draft_of(theirs) as draft:
                quantize(source, list(model.images(calibration)), draft)
        runs.append((in_onnxruntime, theirs))
    expected = in_dwell(source, model.images(others))

    def percent(actual: Sequence[scores.Outputs]) -> float:
        if model.decoder:
            return 100 * scores.kept_boxes(model.decoder, model.side, actual, expected)
        if model.is_embedding:
            return 100 * scores.mean_cosine(actual, expected)
        return 100 * scores.top1(actual, [int(path.stem) for path in others])

    cells = [percent(expected), *(percent(run(path, model.images(others))) for run, path in runs)]
    return dict(zip(ACCURACY, cells, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.quantizing", description=__doc__)
    parser.add_argument("--models", nargs="+", default=["*"], metavar="GLOB")
    parser.add_argument("--speed-only", action="store_true", help="leave out the accuracy")
    parser.add_argument("--cache", type=Path, default=ROOT / "build/quantizing")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    photographs = sorted((CORPUS / "imagenet").glob("*.jpg"))
    places = np.linspace(0, len(photographs) - 1, CALIBRATION_PHOTOGRAPHS).astype(int)
    calibration = [photographs[place] for place in places]
    others = [path for path in photographs if path not in calibration]
    speed = Table(f"{describe_machine()}: runs on one thread", SPEED)
    accuracy = Table(
        "Top-1, kept boxes or cosine, in %", [Column(name, "{:.1f}") for name in ACCURACY]
    )
    for model in MODELS:
        if not any(fnmatch(model.name, pattern) for pattern in arguments.models):
            continue
        speed.rows[model.name] = measure_speed(model, calibration, arguments.cache)
        if not arguments.speed_only:
            accuracy.rows[model.name] = measure_accuracy(
                model, calibration, others, arguments.cache
            )
    print(*(table.markdown() for table in (accuracy, speed) if table.rows), sep="\n\n")


if __name__ == "__main__":
    main()
