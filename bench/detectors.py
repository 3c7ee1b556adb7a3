"""Detectors that hold their own suppression, so that values decide their shapes."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dwell
from bench.engines import onnxruntime_session
from bench.images import make_images
from bench.job import Job
from bench.race import race
from bench.suite import Entry
from bench.table import Column, Table

NETWORKS = ("fasterrcnn_mobilenet_v3_large_320_fpn", "maskrcnn_resnet50_fpn")
TOLERANCE = 1e-3


def _files(folder: Path) -> list[Path]:
    """The networks above, and any ONNX file of one static image that was put beside them."""
    for name in NETWORKS:
        if not (path := folder / f"{name}.onnx").exists():
            from bench import export

            print(f"Exporting {path}", file=sys.stderr)
            export.export_detector(name, path)
    return sorted(folder.glob("*.onnx"))


def _agree(ours: list[NDArray[Any]], theirs: list[NDArray[Any]]) -> bool:
    """Boxes come first. Near ties may swap places, so each is matched with the nearest."""
    if [x.shape for x in ours] != [x.shape for x in theirs] or not theirs[0].any():
        return False
    if ours[0].ndim == 3:
        ours, theirs = [x[0] for x in ours], [x[0] for x in theirs]
    order = np.abs(ours[0][None] - theirs[0][:, None]).sum(axis=-1).argmin(axis=1)
    return all(
        np.linalg.norm(x[order] - y) <= TOLERANCE * np.linalg.norm(y)
        for x, y in zip(ours, theirs, strict=True)
    )


def measure(folder: Path, threads: int, seconds: float) -> Table:
    ratio = "ONNX Runtime / Dwell"
    table = Table(
        f"Whole detectors, threads: {threads}, median ms",
        [
            Column("Dwell", "{:.1f}"),
            Column("ONNX Runtime", "{:.1f}"),
            Column(ratio, "{:.2f}x", min),
        ],
    )
    for path in _files(folder):
        model = dwell.load(path, threads=threads)
        (info,) = model.inputs
        shape = [int(size) for size in info.shape]
        feeds = {info.name: make_images(1, *shape[-2:]).reshape(shape)}
        job = Job(Entry(path), info.name, feeds[info.name], {}, threads, "f32")
        peer = partial(onnxruntime_session(job).run, None, feeds)
        if not _agree(list(model.run(feeds).values()), peer()):
            table.notes.append(f"Dwell's answers on {path.stem} are not ONNX Runtime's.")
            table.failed = True
        calls = {"Dwell": partial(model.run, feeds), "ONNX Runtime": peer}
        row = table.rows[path.stem] = race(calls, seconds)
        row[ratio] = row["ONNX Runtime"] / row["Dwell"]
    return table
