"""From a frame of 8-bit pixels to a model's input."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dwell import _core
from dwell._answer import Regions, corners_of
from dwell._frame import FrameLike, view_of
from dwell._model import TensorInfo, sized_input

Fit: TypeAlias = Literal["stretch", "crop", "letterbox", "corner"]
Filter: TypeAlias = Literal["pillow", "opencv"]


def preprocess(
    frame: FrameLike,
    target: TensorInfo,
    *,
    fit: Fit = "stretch",
    filter: Filter = "pillow",
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    bgr: bool = False,
    pad: int | Sequence[int] = 0,
    size: int | Sequence[int] | None = None,
    regions: Regions | None = None,
    out: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """Resizes a frame, and gives (pixel - mean) / std in the layout and type of a model's input.

    Args:
        frame: A `Frame`, a Pillow image, or uint8 [height, width, channels] in grey, RGB or RGBA.
            An array is read in place whatever its strides.
        target: One of `Model.inputs`. A free side follows the frame, as the network allows.
        fit: Whether to stretch the frame, crop it to its centre, put it between bars, or put it in
            the top left corner.
        filter: Whose bilinear filter. Pillow's smooths as it shrinks, and OpenCV's does not.
        mean, std: One value, or one per channel of the model, for pixels of 0 to 255. With
            neither, an 8-bit input takes the pixels over its whole range.
        bgr: Whether the model takes blue, green, red.
        pad: The colour of the bars: a grey level, or red, green and blue.
        size: The height and width for an input with free sides.
        regions: Boxes in the frame, each of which becomes one image of a batch.
        out: A contiguous array of the result's type and shape, to fill and return.
    """
    view = view_of(frame)
    if size is None and regions is None:
        target = sized_input(target, view.height, view.width)
    corners = None if regions is None else corners_of(regions)
    return _core.preprocess(
        view,
        target._as_tuple(),
        fit,
        filter,
        as_floats(mean),
        as_floats(std),
        bool(bgr),
        as_integers("pad", pad),
        as_size(size),
        corners,
        out,
    )


def as_floats(values: float | Sequence[float] | None) -> list[float]:
    return [] if values is None else [float(value) for value in np.ravel(values)]


def as_integers(name: str, values: int | Sequence[int] | None) -> list[int]:
    numbers = as_floats(values)
    if not all(number.is_integer() and abs(number) < 2**31 for number in numbers):
        raise _core.InputError(f"{name} takes whole numbers, not {values!r}")
    return [int(number) for number in numbers]


def as_size(size: int | Sequence[int] | None) -> list[int]:
    sides = as_integers("size", size)
    return sides * 2 if len(sides) == 1 else sides
