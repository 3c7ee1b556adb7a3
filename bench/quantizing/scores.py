"""Scores a quantized model's answers on some photographs, given the float model's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Outputs: TypeAlias = Mapping[str, Array]
Decoder: TypeAlias = Callable[[Outputs, int], tuple[Array, Array]]
"""From the outputs and the side of the input to each anchor's corners, and its class scores."""

STRIDES = (8, 16, 32)
CONFIDENT = 0.5
"""A box of the float model counts from this score on."""
FOUND = 0.3
"""The quantized model keeps it if it has a like one from this score on."""
SAME_BOX = 0.5


def _grid(side: int) -> tuple[Array, Array]:
    """The column and row of each anchor, and its stride."""
    cells = [np.indices((side // s, side // s))[::-1].reshape(2, -1).T for s in STRIDES]
    strides = np.repeat(STRIDES, [len(level) for level in cells])
    return np.concatenate(cells), strides[:, None]


def _by_anchor(outputs: Outputs, prefix: str) -> Array:
    return np.concatenate([outputs[f"{prefix}{stride}"][0] for stride in STRIDES])


def _around_cells(offsets: Array, side: int) -> Array:
    cells, strides = _grid(side)
    centres, halves = (cells + offsets[:, :2]) * strides, np.exp(offsets[:, 2:4]) * strides / 2
    return np.hstack([centres - halves, centres + halves])


def yolox(outputs: Outputs, side: int) -> tuple[Array, Array]:
    rows = outputs["output"][0]
    return _around_cells(rows, side), rows[:, 4:5] * rows[:, 5:]


def yunet(outputs: Outputs, side: int) -> tuple[Array, Array]:
    scores = np.sqrt(_by_anchor(outputs, "cls_") * _by_anchor(outputs, "obj_"))
    return _around_cells(_by_anchor(outputs, "bbox_"), side), scores


def nanodet(outputs: Outputs, side: int) -> tuple[Array, Array]:
    cells, strides = _grid(side)
    odds = np.exp(_by_anchor(outputs, "dis_pred_stride_").reshape(len(cells), 4, -1))
    reach = odds @ np.arange(odds.shape[-1]) / odds.sum(-1) * strides
    centres = (cells + 0.5) * strides
    corners = np.hstack([centres - reach[:, :2], centres + reach[:, 2:]])
    return corners, _by_anchor(outputs, "cls_pred_stride_")


def _overlap(a: Array, b: Array) -> float:
    common = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return float(common / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common))


def _has_like(boxes: Sequence[tuple[int, Array]], kind: int, box: Array) -> bool:
    return any(kind == own and _overlap(box, other) >= SAME_BOX for own, other in boxes)


def _boxes(corners: Array, scores: Array, least: float) -> list[tuple[int, Array]]:
    """Classes and corners, after suppression."""
    anchors, kinds = np.nonzero(scores >= least)
    kept: list[tuple[int, Array]] = []
    for index in np.argsort(-scores[anchors, kinds]):
        if not _has_like(kept, kinds[index], corners[anchors[index]]):
            kept.append((kinds[index], corners[anchors[index]]))
    return kept


def kept_boxes(
    decode: Decoder, side: int, actual: Sequence[Outputs], expected: Sequence[Outputs]
) -> float:
    kept: list[bool] = []
    for ours, theirs in zip(actual, expected, strict=True):
        found = _boxes(*decode(ours, side), FOUND)
        kept += [_has_like(found, *box) for box in _boxes(*decode(theirs, side), CONFIDENT)]
    return float(np.mean(kept))


def _rows(answers: Sequence[Outputs]) -> Array:
    return np.concatenate([row for outputs in answers for row in outputs.values()])


def top1(actual: Sequence[Outputs], labels: Sequence[int]) -> float:
    return float(np.mean(_rows(actual).argmax(1) == labels))


def mean_cosine(actual: Sequence[Outputs], expected: Sequence[Outputs]) -> float:
    a, b = (rows / np.linalg.norm(rows, axis=1)[:, None] for rows in map(_rows, (actual, expected)))
    return float(np.mean(np.sum(a * b, axis=1)))
