"""From a float ONNX file and some samples to one in 8 bits."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from dwell import _core
from dwell._frame import Frame, is_pillow_image, view_of
from dwell._model import Model, TensorInfo, _Options, load
from dwell._preprocess import Filter, Fit
from dwell._task import pixel_options

_Path: TypeAlias = str | os.PathLike[str]

# Those that `dwell quantize` takes, but for .npz: several inputs come as a dict here.
_SUFFIXES = ".npy .jpg .jpeg .jpe .jfif .jif .png .webp .bmp .tif .tiff".split()  # noqa: SIM905


@dataclass(frozen=True)
class OutputError:
    """How an output in 8 bits differs from the float one, on the samples that were set aside.

    `error` is relative to the spread of the float values. `agreement` is the share of samples that
    keep their best class, if the output is a classifier's.
    """

    name: str
    error: float
    agreement: float | None


@dataclass(frozen=True)
class FloatLayer:
    """A layer that stayed in float, and why."""

    name: str
    reason: str


@dataclass(frozen=True)
class QuantizeReport:
    """What `dwell.quantize` found. The times are for one sample on one thread."""

    calibration_samples: int
    checking_samples: int
    outputs: tuple[OutputError, ...]
    quantized_layers: int
    float_layers: tuple[FloatLayer, ...]
    float_ms: float
    quantized_ms: float
    speedup: float
    float_bytes: int
    quantized_bytes: int


def quantize(
    source: _Path,
    samples: _Path | Iterable[Any],
    out: _Path,
    *,
    max_error: float | None = None,
    min_speedup: float | None = None,
    threads: int | None = None,
    memory_limit: int | None = None,
    decoder: str | None = None,
    fit: Fit | None = None,
    filter: Filter | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    bgr: bool | None = None,
    pad: int | Sequence[int] | None = None,
    size: int | Sequence[int] | None = None,
) -> QuantizeReport:
    """Writes a float ONNX model to `out` as ONNX in 8 bits, whole or not at all.

    Args:
        samples: A folder of photographs, or an iterable, which is read once. That may hold arrays
            for the model's input, dicts of arrays by name, frames, and paths of photographs or
            folders. Reading photographs needs Pillow. At least 8 must differ, and 64 are enough.
        max_error: The bound on each output's error, by default 0.125. The most harmful layers stay
            in float until it holds.
        min_speedup: With less it raises `UnsupportedError`. By default 1.05 if layers stay in float
            for that bound, and else none.
        threads, memory_limit: As for `load`. The result does not depend on them.
        decoder, fit, filter, mean, std, bgr, pad, size: As for `Task`, for photographs and frames.
    """
    if isinstance(samples, Mapping) or not isinstance(samples, os.PathLike | Iterable):
        raise _core.InputError("samples must be a folder or an iterable of samples")
    resources = _Options("cpu", threads, "f32", [], memory_limit).prepare()
    pixels = pixel_options(decoder, fit, filter, mean, std, bgr, pad, size)
    feeds = _feeds(
        partial(load, source, memory_limit=memory_limit), _named(samples, Path(out)), pixels
    )
    paths = os.fsencode(source), os.fsencode(out)
    fields = _core.quantize(*paths, partial(next, feeds, None), max_error, min_speedup, resources)
    fields["outputs"] = tuple(OutputError(*output) for output in fields["outputs"])
    fields["float_layers"] = tuple(FloatLayer(*layer) for layer in fields["float_layers"])
    return QuantizeReport(**fields)


def _feeds(
    load_model: Callable[[], Model], samples: Iterable[tuple[str, Any]], pixels: dict[str, Any]
) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each sample's name and inputs."""
    model = load_model()
    # Arrays can feed a model that frames cannot, so this waits for a frame.
    feeding = cache(partial(_core.Feeding, model, pixels))
    for name, sample in samples:
        try:
            if isinstance(sample, Mapping):
                yield name, sample
            elif len(model.inputs) != 1:
                raise _core.InputError(f"the model has {len(model.inputs)} inputs: give a dict")
            elif _is_frame(sample, model.inputs[0]):
                yield name, {model.inputs[0].name: feeding()(view_of(sample))}
            else:
                yield name, {model.inputs[0].name: sample}
        except _core.InputError as error:
            raise _core.InputError(f"{name}: {error}") from None


def _is_frame(sample: Any, info: TensorInfo) -> bool:
    if not isinstance(sample, np.ndarray):
        return isinstance(sample, Frame) or is_pillow_image(sample)
    sizes = zip(reversed(info.shape), reversed(sample.shape), strict=False)
    is_input = info.dtype == np.uint8 and all(a == b or isinstance(a, str) for a, b in sizes)
    return sample.dtype == np.uint8 and sample.ndim <= 3 and not is_input


def _named(samples: _Path | Iterable[Any], out: Path) -> Iterator[tuple[str, Any]]:
    """Reads the files among them, and skips those that it cannot."""
    entries = [samples] if isinstance(samples, str | os.PathLike) else samples
    for number, entry in enumerate(entries):
        if not isinstance(entry, str | os.PathLike):
            yield f"sample {number}", entry
            continue
        for path in _files_in(Path(entry)):
            if out.exists() and path.exists() and path.samefile(out):
                raise _core.InputError(f"{path}: the result must not replace a sample")
            try:
                sample = np.load(path) if path.suffix.lower() == ".npy" else _photograph(path)
            except (OSError, EOFError, SyntaxError, ValueError, _core.InputError) as error:
                warnings.warn(f"{path}: skipped: {error}", stacklevel=1)
            else:
                yield str(path), sample


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    visible = (file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if not (files := sorted(file for file in visible if file.suffix.lower() in _SUFFIXES)):
        raise _core.InputError(f"{path}: the folder itself holds no photograph or .npy file")
    return files


def _photograph(path: Path) -> Any:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
    except Image.DecompressionBombError as error:
        raise _core.InputError(str(error)) from None
    # It refuses the modes whose range is unknown.
    view_of(upright)
    return upright
