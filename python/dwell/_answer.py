"""What a task makes of a frame. Places are always in the whole frame's pixels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dwell import _core


@dataclass(frozen=True, slots=True)
class ClassScore:
    index: int
    label: str | None
    score: float


class RotatedBox(NamedTuple):
    """A centre, a size, and the width's direction in radians, clockwise on the screen."""

    x: float
    y: float
    width: float
    height: float
    angle: float


@dataclass(frozen=True, slots=True, eq=False)
class Mask:
    """An object's pixels within its box, as [height, width]."""

    left: int
    top: int
    pixels: NDArray[np.bool_]


@dataclass(frozen=True, slots=True, eq=False)
class Detection:
    """An object. `corners` are left, top, right and bottom, and a keypoint is x, y and score."""

    index: int
    label: str | None
    score: float
    corners: tuple[float, float, float, float]
    rotated: RotatedBox | None
    keypoints: NDArray[np.float64] | None
    mask: Mask | None


@dataclass(frozen=True, slots=True, eq=False)
class ClassMap:
    """A class for each pixel of a frame or region, or -1 where a crop kept the model from looking.

    `shares` scores each class that occurs by its share of the pixels, the largest first.
    """

    left: int
    top: int
    classes: NDArray[np.int32]
    shares: tuple[ClassScore, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Answer:
    """What the decoder does not give is empty. `outputs` are the model's own, for this image."""

    decoder: str
    top: tuple[ClassScore, ...]
    boxes: tuple[Detection, ...]
    class_map: ClassMap | None
    embedding: NDArray[np.float32] | None
    outputs: tuple[NDArray[Any], ...]


Regions: TypeAlias = Iterable[Detection | ArrayLike]


def corners_of(regions: Regions) -> list[list[float]]:
    try:
        rows = [each.corners if isinstance(each, Detection) else each for each in regions]
        corners: list[list[float]] = np.array(rows, np.float64).reshape(len(rows), 4).tolist()
    except (TypeError, ValueError):
        raise _core.InputError(
            "regions must be a list of boxes, each a Detection or its left, top, right and bottom"
        ) from None
    return corners


def answer_from(
    decoder: str, top: Any, boxes: Any, class_map: Any, embedding: Any, outputs: Any
) -> Answer:
    """From the tuples of `_core.Task.run`."""
    detections = tuple(
        Detection(
            index,
            label,
            score,
            corners,
            turned and RotatedBox(*turned),
            points,
            mask and Mask(*mask),
        )
        for index, label, score, corners, turned, points, mask in boxes
    )
    if class_map is not None:
        left, top_row, classes, shares = class_map
        class_map = ClassMap(left, top_row, classes, _scores(shares))
    return Answer(decoder, _scores(top), detections, class_map, embedding, tuple(outputs))


def _scores(entries: Any) -> tuple[ClassScore, ...]:
    return tuple(ClassScore(*entry) for entry in entries)
