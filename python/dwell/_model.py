"""Loading and describing a model. Running one is inherited from C++, where a call costs less."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dwell import _core
from dwell._devices import load_packaged_nvrtc

# Users store pickles. Raise this when the state changes, and go on reading every earlier version.
_PICKLE_VERSION = 1
# By the id of each of `Model.inputs`, which stay plain data. An entry ends with its model.
_MODEL_OF_INPUT: "WeakValueDictionary[int, Model]" = WeakValueDictionary()
_MOST_FRAME_SIZES = 1024


@dataclass(frozen=True)
class Quantization:
    """real = (stored - zero_point) * scale, with one pair in all or one per index of `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. A string in `shape` names a free dimension."""

    name: str
    shape: tuple[int | str, ...]
    dtype: np.dtype[Any]
    quantization: Quantization | None

    def _as_tuple(self) -> "_core._TensorFields":
        steps = self.quantization
        quantization = (steps.scales, steps.zero_points, steps.axis) if steps else None
        return self.name, self.shape, np.dtype(self.dtype).name, quantization


@dataclass(frozen=True)
class Metadata:
    """What a file says about the use of its model. What it does not say is empty.

    The first input takes (pixel - mean) / std of the values 0 to 255.
    """

    labels: tuple[str, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    properties: Mapping[str, str]


@dataclass(frozen=True)
class _Options:
    device: str
    threads: int | None
    precision: str
    outputs: list[str]
    memory_limit: int | None = None

    def prepare(self) -> _core.LoadOptions:
        if self.threads is not None and not 0 < self.threads < 2**31:
            raise _core.InputError(f"threads must be a positive number, not {self.threads}")
        if self.memory_limit is not None and not 0 < self.memory_limit < 2**63:
            raise _core.InputError(
                f"memory_limit must be a positive number of bytes, not {self.memory_limit}"
            )
        if isinstance(self.device, str) and self.device.startswith("cuda"):
            load_packaged_nvrtc()
        return _core.LoadOptions(
            self.device,
            self.threads or 0,
            self.precision,
            self.outputs,
            int(self.memory_limit or 0),
        )


class Model(_core.Model):
    """A network from `dwell.load`. Any number of threads may run it at once.

    It pickles as the contents of its files and the options that it was loaded with.
    """

    _options: _Options

    @cached_property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """The inputs, in the file's order."""
        inputs = tuple(_tensor_info(*fields) for fields in self._inputs())
        _MODEL_OF_INPUT.update({id(info): self for info in inputs})
        return inputs

    @cached_property
    def _sized_inputs(self) -> dict[tuple[int, int, int], TensorInfo]:
        """By the input's index, and the height and width of a frame."""
        return {}

    @cached_property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """The outputs, in the file's order or in the order given to `load`."""
        return tuple(_tensor_info(*fields) for fields in self._outputs())

    @cached_property
    def metadata(self) -> Metadata:
        """What the file says about the use of the model. Running it applies none of this."""
        labels, mean, std, properties = self._metadata()
        return Metadata(tuple(labels), tuple(mean), tuple(std), properties)

    async def run_async(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        out: Mapping[str, Any] | None = None,
        timeout: float | None = None,
    ) -> dict[str, NDArray[Any]]:
        """As `run`, on the event loop's executor. Cancelling the awaiting task stops the run."""
        # asyncio takes longer to import than all the rest.
        from dwell._asynchronous import run_in_executor

        return await run_in_executor(self, inputs, out, timeout)

    def explain(self, shapes: Mapping[str, Sequence[int]] | None = None) -> dict[str, Any]:
        """The plan for inputs of these shapes. Inputs without a free dimension may be left out."""
        return self._explain({name: _sizes(name, shape) for name, shape in (shapes or {}).items()})

    def __reduce__(self) -> tuple[Any, ...]:
        name, contents, weights = self._files()
        state = {
            "name": name,
            "contents": contents,
            "weights": weights,
            "options": asdict(self._options),
        }
        return _unpickle, (_PICKLE_VERSION, state)

    def _reloaded(
        self, input_shapes: Mapping[int, Sequence[int]] | None = None, **changes: Any
    ) -> "Model":
        """The same files with other options, or with other shapes for a TFLite file's inputs."""
        options = replace(self._options, **changes)
        if options == self._options and not input_shapes:
            return self
        model = Model(source=self, options=options.prepare(), input_shapes=input_shapes or {})
        model._options = options
        return model


def load(
    path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
    device: str = "cpu",
    threads: int | None = None,
    precision: str = "f32",
    outputs: Iterable[str] | None = None,
    *,
    memory_limit: int | None = None,
) -> Model:
    """Loads an ONNX, TFLite or OpenVINO model from a file, or from a file's contents.

    Args:
        device: A name from `devices()`.
        threads: By default DWELL_THREADS, or else every core that the process may use.
        precision: "f32", "f16" (GPU) or "bf16" (CPU). Layers in 8 bits stay in 8 bits.
        outputs: Names of any tensors in the file, to return in place of its outputs.
        memory_limit: The bytes that loading, or any one run, may allocate. By default 8 GiB, or
            three quarters of the cgroup's limit if that is less.
    """
    if isinstance(outputs, str):
        raise _core.InputError(f"outputs must be a list of names, such as [{outputs!r}]")
    options = _Options(device, threads, precision, list(outputs or ()), memory_limit)
    if isinstance(path_or_bytes, bytes | bytearray | memoryview):
        return _from_files("", bytes(path_or_bytes), {}, options)
    model = Model(path=os.fsencode(path_or_bytes), options=options.prepare())
    model._options = options
    return model


def sized_input(target: TensorInfo, height: int, width: int) -> TensorInfo:
    """If it is a model's input, with its free sides at the nearest size that the network takes."""
    model = _MODEL_OF_INPUT.get(id(target))
    if model is None or target not in model.inputs:
        return target
    known, key = model._sized_inputs, (model.inputs.index(target), height, width)
    if (sized := known.get(key)) is None:
        if len(known) >= _MOST_FRAME_SIZES:
            known.clear()
        sized = known[key] = _tensor_info(*_core.sized_input(model, *key))
    return sized


def _from_files(
    name: str, contents: bytes, weights: Mapping[str, bytes], options: _Options
) -> Model:
    model = Model(name, contents, weights, options.prepare())
    model._options = options
    return model


def _unpickle(version: int, state: dict[str, Any]) -> Model:
    """Stored pickles hold this function's module and name, so neither may change."""
    if version != _PICKLE_VERSION:
        raise _core.UnsupportedError(
            f"this model was pickled in format {version}, by a newer Dwell;"
            f" this one reads up to format {_PICKLE_VERSION}"
        )
    options = _Options(**state["options"])
    return _from_files(state["name"], state["contents"], state["weights"], options)


def _tensor_info(
    name: str,
    shape: tuple[int | str, ...],
    dtype: str,
    quantization: tuple[tuple[float, ...], tuple[int, ...], int] | None,
) -> TensorInfo:
    return TensorInfo(name, shape, np.dtype(dtype), quantization and Quantization(*quantization))


def _sizes(name: str, shape: Sequence[int]) -> list[int]:
    try:
        return [operator.index(size) for size in shape]
    except TypeError:
        raise _core.InputError(f"the shape of {name!r} must hold integers: {shape!r}") from None
