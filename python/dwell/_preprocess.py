"""From a frame of 8-bit pixels to a model's input."""

import sys
from collections.abc import Sequence
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dwell import _core
from dwell._model import TensorInfo


class _PillowImage(Protocol):
    """Pillow need not be installed."""

    @property
    def __array_interface__(self) -> Any: ...


def preprocess(
    frame: ArrayLike | _PillowImage,
    target: TensorInfo,
    *,
    fit: Literal["stretch", "crop", "letterbox"] = "stretch",
    filter: Literal["pillow", "opencv"] = "pillow",
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    bgr: bool = False,
) -> NDArray[Any]:
    """Resizes a frame, and gives (pixel - mean) / std in the layout and type of a model's input.

    Args:
        frame: Grey, RGB or RGBA, as uint8 [height, width] or [height, width, channels]. It is read
            in place whatever its strides, so `frame[..., ::-1]` serves for a BGR frame.
            A Pillow image is converted from its mode.
        target: One of `Model.inputs`. A free side follows the frame.
        fit: Whether to stretch the frame, crop it to its centre, or put it between black bars.
        filter: Whose bilinear filter. Pillow's smooths as it shrinks, and OpenCV's does not.
        mean, std: One value, or one per channel of the model, for pixels of 0 to 255. With
            neither, an 8-bit input takes the pixels over its whole range.
        bgr: Whether the model takes blue, green, red.
    """
    pixels = _pixels(frame)
    if pixels.dtype != np.uint8 or pixels.ndim not in (2, 3):
        raise _core.InputError(
            f"a frame is uint8 [height, width, channels], not {pixels.dtype} {list(pixels.shape)}"
        )
    steps = target.quantization
    quantization = (steps.scales, steps.zero_points, steps.axis) if steps else None
    fields = (target.name, target.shape, np.dtype(target.dtype).name, quantization)
    return _core.preprocess(
        np.atleast_3d(pixels), fields, fit, filter, _values(mean), _values(std), bool(bgr)
    )


def _pixels(frame: Any) -> NDArray[Any]:
    """NumPy sees only a Pillow image's bands, which may be indices, inks or hues."""
    pillow = sys.modules.get("PIL.Image")
    if pillow is None or not isinstance(frame, pillow.Image):
        return np.asarray(frame)
    if frame.mode in ("I", "F"):
        raise _core.InputError(
            f"a Pillow image in mode {frame.mode} has no known range; scale it to mode L"
        )
    # Pillow's own conversion would clip these.
    if frame.mode.startswith("I;16"):
        return np.asarray(np.asarray(frame) >> 8, np.uint8)
    if frame.mode == "La":
        frame = frame.convert("LA")
    if frame.mode not in ("L", "RGB", "RGBA", "RGBX"):
        frame = frame.convert("RGBA" if frame.mode in ("P", "RGBa") else "RGB")
    return np.asarray(frame)


def _values(values: float | Sequence[float] | None) -> list[float]:
    return [] if values is None else [float(value) for value in np.ravel(values)]
