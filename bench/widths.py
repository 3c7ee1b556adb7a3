"""The three models of the rapidocr package, and what a new width costs a model of text lines."""

import importlib.util
import statistics
import time
from pathlib import Path

import numpy as np

import dwell
from bench.memory import resident_megabytes
from bench.suite import Entry
from bench.table import Column, Table

# The smallest model with a free width, where planning weighs most.
NETWORK = "ppocr_v2_cls"
SHAPES = {"det": (1, 3, 736, 736), "cls": (1, 3, 48, 192), "rec": (1, 3, 48, 320)}
WIDTHS = range(32, 1032)
BANDS = 4


def ocr_models() -> dict[str, Entry]:
    package = importlib.util.find_spec("rapidocr")
    if package is None or package.origin is None:
        raise SystemExit("The OCR models come from the rapidocr package, which is not installed")
    folder = Path(package.origin).parent / "models"
    return {
        role: Entry(next(folder.glob(f"*_{role}_*.onnx")), shape=shape)
        for role, shape in SHAPES.items()
    }


def measure_widths(entry: Entry, threads: int) -> list[Table]:
    """Runs each width twice, in a shuffled order."""
    model = dwell.load(entry.path, threads=threads)
    height = SHAPES["rec"][2]
    model(np.zeros((1, 3, height, WIDTHS[-1] + 1), np.float32))
    times: dict[int, list[float]] = {}
    memory = Table("Resident memory", [Column("MB", "{:.0f}")])
    for width in np.random.default_rng(0).permutation(WIDTHS):
        line = np.zeros((1, 3, height, width), np.float32)
        for _ in range(2):
            start = time.perf_counter()
            model(line)
            times.setdefault(width, []).append(1000 * (time.perf_counter() - start))
        if len(times) % (len(WIDTHS) // BANDS) == 0:
            memory.rows[f"After {len(times)} widths"] = {"MB": resident_megabytes()}

    ratio = "First / repeat"
    table = Table(
        f"A new width in {entry.name}, median ms",
        [Column("First"), Column("Repeat"), Column(ratio, "{:.2f}x", max)],
    )
    for band in np.array_split(WIDTHS, BANDS):
        pairs = [times[width] for width in band]
        table.rows[f"Widths {band[0]} to {band[-1]}"] = {
            "First": statistics.median(first for first, _ in pairs),
            "Repeat": statistics.median(repeat for _, repeat in pairs),
            ratio: statistics.median(first / repeat for first, repeat in pairs),
        }
    return [table, memory]
