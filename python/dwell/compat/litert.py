"""Dwell behind LiteRT's interface: `from dwell.compat.litert import Interpreter`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

import dwell
from dwell import _core
from dwell.compat._litert_details import details, details_in_file

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]


class OpResolverType(Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> NoReturn:
    """Raises the error that tells a program to go on without its delegate."""
    raise ValueError(f"Failed to load delegate from {library}: Dwell takes no delegates")


@contextmanager
def _reported_as(kind: type[Exception]) -> Iterator[None]:
    """Programs catch LiteRT's kinds of error, not Dwell's."""
    try:
        yield
    except dwell.Error as error:
        raise kind(str(error)) from error


class Interpreter:
    """A TFLite model with its inputs and outputs, for one thread at a time.

    Tensors between the layers mostly never exist, so only inputs and outputs can be reached.
    """

    _has_variables = False
    # Whether LiteRT's variables would now hold what a run has left in them.
    _has_state = False

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        **tuning: object,
    ) -> None:
        if unknown := [name for name in tuning if not name.startswith("experimental_")]:
            raise TypeError(f"Interpreter() got an unexpected keyword argument {unknown[0]!r}")
        if experimental_delegates:
            raise ValueError("Dwell takes no delegates")
        if experimental_preserve_all_tensors:
            raise ValueError("Dwell keeps no inner tensors: name them in dwell.load(outputs=...)")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads must be a positive integer, not {num_threads!r}")
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise ValueError("give either model_path or model_content")
        # By name, as the program may pass TensorFlow's enumeration.
        is_reference = getattr(experimental_op_resolver_type, "name", None) == "BUILTIN_REF"
        with _reported_as(ValueError):
            self._model = dwell.load(
                os.fsdecode(model_path) if model_path else source,
                device="reference" if is_reference else "cpu",
                threads=num_threads or 1,
            )
            declared = self._model._declaration()
            if declared["format"] != "tflite":
                raise ValueError("an Interpreter takes only TFLite models: use dwell.load")
            tensors = _core.tflite_tensors(self._contents(), 0)

        self._has_variables = any(tensor["is_variable"] for tensor in tensors)
        self._inputs: list[int] = [tensor["index"] for tensor in declared["inputs"]]
        self._outputs: list[int] = [tensor["index"] for tensor in declared["outputs"]]
        self._declared = {
            entry["index"]: entry for entry in declared["inputs"] + declared["outputs"]
        }
        self._shapes = {index: tuple(entry["shape"]) for index, entry in self._declared.items()}
        self._is_allocated = False
        self._arrays: dict[int, NDArray[Any]] = {}
        # A program may hold views of these, which must not go stale.
        self._viewed: set[int] = set()

    def allocate_tensors(self) -> None:
        if self._is_allocated:
            return
        # Unlike Dwell, LiteRT lets a program change sizes that the file fixes.
        shapes = {index: self._shapes[index] for index in self._inputs}
        if [info.shape for info in self._model.inputs] != list(shapes.values()):
            with _reported_as(RuntimeError):
                self._model = self._model._reloaded(shapes)
        self.reset_all_variables()
        for index, info in self._infos().items():
            # An output whose size depends on values gets its shape from each run.
            shape = tuple(size if isinstance(size, int) else 0 for size in info.shape)
            # Resizing one input leaves the others their contents.
            array = self._arrays.get(index)
            if array is None or array.shape != shape:
                array = np.zeros(shape, info.dtype)
            self._store(index, array)
        self._is_allocated = True

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """With `strict`, only the sizes that the file leaves free may change."""
        if input_index not in self._inputs:
            raise ValueError(f"tensor {input_index} is no input; the inputs are {self._inputs}")
        sizes = np.array(tensor_size, np.int32)
        if sizes.ndim != 1 or (sizes < 0).any():
            raise ValueError(f"a shape is a list of sizes, not {tensor_size!r}")
        signature = self._signature(input_index)
        if strict and (len(sizes) != len(signature) or (sizes != signature)[signature >= 0].any()):
            raise RuntimeError(f"the shape {sizes} does not fit the signature {signature}")
        if (shape := tuple(sizes.tolist())) != self._shapes[input_index]:
            self._shapes[input_index] = shape
            self._is_allocated = False

    def invoke(self) -> None:
        if not self._is_allocated:
            raise RuntimeError("the model is not ready: call allocate_tensors() first")
        if self._has_state:
            raise RuntimeError(
                "Dwell cannot carry a recurrent layer's state from one run to the next:"
                " call reset_all_variables() between runs"
            )
        # A context manager would add to the time of every run.
        try:
            results = self._model(*[self._arrays[index] for index in self._inputs])
        except dwell.Error as error:
            raise RuntimeError(str(error)) from error
        self._has_state = self._has_variables
        arrays = results if isinstance(results, tuple) else (results,)
        for index, array in zip(self._outputs, arrays, strict=True):
            if index in self._viewed and array.shape == self._shapes[index]:
                self._arrays[index][...] = array
            else:
                self._store(index, array)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies `value`, which must have the tensor's type and shape."""
        target, array = self._array(tensor_index), np.asarray(value)
        if array.dtype.type is not target.dtype.type or array.shape != target.shape:
            raise ValueError(
                f"Cannot set tensor {tensor_index}: it is {target.dtype} {target.shape},"
                f" but the value is {array.dtype} {array.shape}"
            )
        target[...] = array

    def get_tensor(self, tensor_index: int) -> NDArray[Any]:
        """Returns a copy."""
        return self._array(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """Returns a function that gives a view. Keep the function between runs, not the view."""
        return partial(self._view, tensor_index)

    def get_input_details(self) -> list[dict[str, Any]]:
        return [self._details(index) for index in self._inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [self._details(index) for index in self._outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        """Every tensor of the file, though only inputs and outputs can be read."""
        is_main = subgraph_index == 0
        with _reported_as(ValueError):
            shapes = self._model._inner_shapes() if is_main and self._is_allocated else {}
            tensors = details_in_file(self._contents(), subgraph_index, shapes)
        ends = {index: self._details(index) for index in self._declared if is_main}
        return [ends.get(tensor["index"], tensor) for tensor in tensors]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": sorted(inputs), "outputs": sorted(outputs)}
            for key, (_, inputs, outputs) in self._signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """The key may be left out if the model has one signature."""
        keys = list(self._signatures)
        if signature_key is None and len(keys) == 1:
            signature_key = keys[0]
        if signature_key not in self._signatures:
            raise ValueError(f"signature_key must be one of {keys}, not {signature_key!r}")
        subgraph, inputs, outputs = self._signatures[signature_key]
        return SignatureRunner(self._for_subgraph(subgraph), inputs, outputs)

    def reset_all_variables(self) -> None:
        """Each of Dwell's runs starts from zeros, so a model with variables needs this first."""
        self._has_state = False

    @cached_property
    def _signatures(self) -> dict[str, tuple[int, dict[str, int], dict[str, int]]]:
        with _reported_as(ValueError):
            return _core.tflite_signatures(self._contents())

    @cached_property
    def _other_subgraphs(self) -> dict[int, "Interpreter"]:
        return {}

    def _for_subgraph(self, index: int) -> "Interpreter":
        if index == 0:
            return self
        if index not in self._other_subgraphs:
            with _reported_as(ValueError):
                contents = _core.with_main_subgraph(self._contents(), index)
            options = self._model._options
            is_reference = options.device == "reference"
            resolver = OpResolverType.BUILTIN_REF if is_reference else OpResolverType.AUTO
            self._other_subgraphs[index] = Interpreter(
                None, contents, None, options.threads, resolver
            )
        return self._other_subgraphs[index]

    def _contents(self) -> bytes:
        return self._model._files()[1]

    def _infos(self) -> dict[int, dwell.TensorInfo]:
        infos = self._model.inputs + self._model.outputs
        return dict(zip(self._inputs + self._outputs, infos, strict=True))

    def _store(self, index: int, array: NDArray[Any]) -> None:
        self._arrays[index] = array
        self._shapes[index] = array.shape

    def _array(self, index: int) -> NDArray[Any]:
        if index not in self._declared:
            raise ValueError(f"tensor {index} is no input or output, and Dwell keeps no others")
        if not self._is_allocated:
            raise ValueError(f"tensor {index} has no memory: call allocate_tensors() first")
        return self._arrays[index]

    def _view(self, index: int) -> NDArray[Any]:
        self._viewed.add(index)
        return self._array(index).view()

    def _signature(self, index: int) -> NDArray[np.int32]:
        return np.array(self._declared[index]["signature"] or self._shapes[index], np.int32)

    def _details(self, index: int) -> dict[str, Any]:
        info = self._infos()[index]
        steps = info.quantization or dwell.Quantization((), (), 0)
        name, shape = self._declared[index]["name"], self._shapes[index]
        quantization = steps.scales, steps.zero_points, steps.axis
        return details(name, index, shape, self._signature(index), info.dtype, *quantization)


class SignatureRunner:
    """Runs a subgraph on named arrays, and resizes its inputs to fit them."""

    def __init__(
        self, interpreter: Interpreter, inputs: Mapping[str, int], outputs: Mapping[str, int]
    ) -> None:
        if not {*inputs.values(), *outputs.values()} <= interpreter._declared.keys():
            raise ValueError("the signature names a tensor that is no input or output")
        self._interpreter = interpreter
        self._inputs, self._outputs = dict(sorted(inputs.items())), dict(sorted(outputs.items()))

    def __call__(self, /, **arrays: ArrayLike) -> dict[str, NDArray[Any]]:
        if arrays.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes {[*self._inputs]}, not {[*arrays]}")
        interpreter = self._interpreter
        for name, array in arrays.items():
            interpreter.resize_tensor_input(self._inputs[name], np.shape(array))
        interpreter.allocate_tensors()
        for name, array in arrays.items():
            interpreter.set_tensor(self._inputs[name], array)
        interpreter.invoke()
        return {name: interpreter.get_tensor(index) for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._interpreter._details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._interpreter._details(index) for name, index in self._outputs.items()}
