"""Frames of 8-bit pixels, whose form is stated or certain."""

import operator
import sys
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dwell import _core

Form: TypeAlias = Literal[
    "grey", "rgb", "bgr", "nv12", "nv21", "i420", "yv12", "i422", "i444", "yuyv", "uyvy"
]

# For a form as one array of rows: its rows for every two of the frame's, and a pixel's bytes.
_ROWS = {"i422": (4, 1), "i444": (6, 1), "yuyv": (2, 2), "uyvy": (2, 2)}
_ROWS |= dict.fromkeys(("nv12", "nv21", "i420", "yv12"), (3, 1))
# For a form in separate planes: the pixels that a colour sample covers, down and across.
_SAMPLES = {"i422": (1, 2), "i444": (1, 1)} | dict.fromkeys(
    ("nv12", "nv21", "i420", "yv12"), (2, 2)
)


class _PillowImage(Protocol):
    """Pillow need not be installed."""

    @property
    def __array_interface__(self) -> Any: ...


class Frame:
    """Pixels and their form. It is a view, unless it is YUV in one array that is not contiguous.

    Args:
        data: For "grey", "rgb" and "bgr", an array of [height, width] or [height, width, channels],
            a Pillow image or a flat buffer.
            For YUV, a buffer with the whole frame, or a tuple of its planes in the form's order.
            An array of rows shows the frame's size: NV12 is [height * 3 / 2, width], and YUYV is
            [height, width, 2].
        matrix, range: YUV needs both, as its bytes cannot tell them.
        height, width: For a flat buffer, or an array whose rows are padded.
        row_stride: The bytes of a row of a flat buffer's first plane, if its rows are padded.
    """

    __slots__ = ("_view",)

    def __init__(
        self,
        data: Any,
        form: Form,
        *,
        matrix: Literal["bt601", "bt709", "bt2020"] | None = None,
        range: Literal["limited", "full"] | None = None,
        height: int | None = None,
        width: int | None = None,
        row_stride: int | None = None,
    ) -> None:
        colours = (str(matrix or ""), str(range or ""))
        sizes = [_size(each) for each in (height, width, row_stride)]
        if form in ("grey", "rgb", "bgr"):
            array = _bytes_of(data)
            if any(colours) or (any(sizes) and array.ndim > 1):
                raise _core.InputError(f"a frame in {form} takes no option: its array says all")
            rows = _rows_of_buffer(array, form, *sizes) if array.ndim == 1 else array
            self._view = _from_channels(rows, form)
        elif form not in _ROWS:
            raise _core.InputError(
                f"unknown form {form!r}; expected grey, rgb, bgr, {', '.join(_ROWS)}"
            )
        elif isinstance(data, tuple | list):
            if any(sizes):
                raise _core.InputError("separate planes take no size: their arrays say it")
            self._view = _from_planes([_bytes_of(plane) for plane in data], form, *colours)
        else:
            array = _bytes_of(data)
            sizes = sizes if array.ndim == 1 else _sizes_of_rows(array, form, *sizes)
            if not (sizes[0] and sizes[1]):
                raise _core.InputError(f"a flat buffer in {form} needs its height and width")
            self._view = _core.Frame.from_buffer(array.ravel(), form, *colours, *sizes)

    @property
    def height(self) -> int:
        return self._view.height

    @property
    def width(self) -> int:
        return self._view.width


FrameLike: TypeAlias = Frame | ArrayLike | _PillowImage


def is_pillow_image(candidate: object) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(candidate, pillow.Image)


def view_of(frame: FrameLike) -> _core.Frame:
    """Refuses a bare array unless it can only be RGB or grey."""
    if isinstance(frame, Frame):
        return frame._view
    if is_pillow_image(frame):
        return _core.Frame(np.atleast_3d(_from_pillow(frame)))
    pixels = np.asarray(frame)
    if pixels.dtype != np.uint8 or pixels.ndim not in (2, 3):
        raise _core.InputError(
            f"a frame is uint8 [height, width, channels], not {pixels.dtype} {list(pixels.shape)}."
            " For YUV, use dwell.Frame"
        )
    rows, columns = pixels.shape[:2]
    if pixels.ndim == 2 and pixels.size and rows % 3 == 0 and columns % 2 == 0:
        raise _core.InputError(
            f"an array of [{rows}, {columns}] may be grey, or NV12 or I420 of {rows // 3 * 2} rows."
            ' Say which, as dwell.Frame(array, "grey") or dwell.Frame(array, "nv12", ...)'
        )
    if pixels.shape[2:] == (2,):
        raise _core.InputError(
            'an array with 2 channels needs its form, as dwell.Frame(array, "yuyv", ...)'
        )
    return _core.Frame(np.atleast_3d(pixels))


def _size(size: int | None) -> int:
    """0 for none."""
    if size is not None and not (hasattr(size, "__index__") and 0 < size < 2**31):
        raise _core.InputError(f"a frame's size must be a positive integer, not {size!r}")
    return operator.index(size or 0)


def _bytes_of(data: Any) -> NDArray[np.uint8]:
    if is_pillow_image(data):
        data = _from_pillow(data)
    array = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else np.asarray(data)
    if array.dtype != np.uint8 or array.size == 0 or array.ndim == 0:
        raise _core.InputError(f"a frame holds uint8, not {array.dtype} {list(array.shape)}")
    return array


def _rows_of_buffer(
    buffer: NDArray[np.uint8], form: str, height: int, width: int, row_stride: int
) -> NDArray[np.uint8]:
    if not (height and width):
        raise _core.InputError(f"a flat buffer in {form} needs its height and width")
    channels = 1 if form == "grey" else 3
    row_stride = row_stride or width * channels
    if row_stride < width * channels or buffer.size != height * row_stride:
        raise _core.InputError(
            f"{buffer.size} bytes are no frame in {form} of {width}x{height} pixels,"
            f" with rows of {row_stride} bytes"
        )
    return buffer.reshape(height, -1)[:, : width * channels].reshape(height, width, channels)


def _from_channels(array: NDArray[np.uint8], form: str) -> _core.Frame:
    fitting = [(), (1,)] if form == "grey" else [(3,), (4,)]
    if array.ndim < 2 or array.shape[2:] not in fitting:
        raise _core.InputError(f"an array of {list(array.shape)} is no frame in {form}")
    return _core.Frame(array[..., 2::-1] if form == "bgr" else np.atleast_3d(array))


def _sizes_of_rows(
    array: NDArray[np.uint8], form: str, height: int, width: int, row_stride: int
) -> list[int]:
    rows_per_pair, pixel_bytes = _ROWS[form]
    row_bytes = array.size // len(array)
    if not height and 2 * len(array) % rows_per_pair != 0:
        raise _core.InputError(
            f"a frame in {form} has {rows_per_pair / 2:g} times as many rows as its height,"
            f" so {len(array)} rows are no frame"
        )
    height = height or 2 * len(array) // rows_per_pair
    if array.shape[2:] not in [(), (pixel_bytes,)] or (not width and row_bytes % pixel_bytes):
        raise _core.InputError(f"an array of {list(array.shape)} is no frame in {form}")
    return [height, width or row_bytes // pixel_bytes, row_stride or row_bytes]


def _from_planes(planes: list[NDArray[np.uint8]], form: str, *colours: str) -> _core.Frame:
    shapes = [list(plane.shape) for plane in planes]
    refusal = _core.InputError(f"planes of {shapes} are no frame in {form}")
    if form not in _SAMPLES or len(planes) != (2 if form.startswith("nv") else 3):
        raise refusal
    luma, *chroma = planes
    if len(chroma) == 1:
        pairs = chroma[0].reshape(len(chroma[0]), -1)
        chroma = [pairs[:, 0::2], pairs[:, 1::2]]
    u, v = chroma[::-1] if form in ("nv21", "yv12") else chroma
    samples = tuple(
        -(-size // each) for size, each in zip(luma.shape, _SAMPLES[form], strict=False)
    )
    if luma.ndim != 2 or u.shape != samples or v.shape != samples:
        raise refusal
    if u.strides != v.strides:
        u, v = u.copy(), v.copy()
    return _core.Frame.from_planes(luma, u, v, *_SAMPLES[form], *colours)


def _from_pillow(image: Any) -> NDArray[Any]:
    """NumPy sees only a Pillow image's bands, which may be indices, inks or hues."""
    if image.mode in ("I", "F"):
        raise _core.InputError(
            f"a Pillow image in mode {image.mode} has no known range; scale it to mode L"
        )
    # Pillow's own conversion would clip these.
    if image.mode.startswith("I;16"):
        return np.asarray(np.asarray(image) >> 8, np.uint8)
    if image.mode == "La":
        image = image.convert("LA")
    if image.mode not in ("L", "RGB", "RGBA", "RGBX"):
        image = image.convert("RGBA" if image.mode in ("P", "RGBa") else "RGB")
    return np.asarray(image)
