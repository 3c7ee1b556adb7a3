"""A predictor for Ray Data's `map_batches`. It needs the extra: `pip install dwell-nn[ray]`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

import dwell

__all__ = ["Predictor"]


class Predictor:
    """Runs a model on each row of a dataset. A row holds one sample, without a batch axis.

    The model's outputs become columns in place of those that fed it. Other columns pass through.

    Args:
        model: It travels to each worker as a pickle, so workers need not see its file. Unless it
            was loaded with `threads`, it takes one for each whole CPU that its actor has reserved.
        columns: The column for each of the model's inputs, by default the one of the input's name.
        device, precision: In place of the model's own, as the driver may lack its workers' GPU.
    """

    def __init__(
        self,
        model: dwell.Model,
        columns: Sequence[str] | None = None,
        *,
        device: str | None = None,
        precision: str | None = None,
    ) -> None:
        names = [info.name for info in model.inputs]
        self._columns = names if columns is None else columns
        if isinstance(columns, str) or len(self._columns) != len(names):
            raise dwell.InputError(f"columns must be a list with a name for each of {names}")
        for info in model.inputs:
            if not info.shape or (isinstance(info.shape[0], int) and info.shape[0] != 1):
                raise dwell.InputError(
                    f"input {info.name!r} has the shape {info.shape}, but a predictor needs a"
                    " first dimension that is free or 1"
                )
        self._model = model._reloaded(
            device=device or model._options.device,
            precision=precision or model._options.precision,
            threads=model._options.threads or _reserved_cpus(),
        )
        self._takes_batches = model._keeps_images_apart()
        self._batched_outputs: list[str] | None = None

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        if missing := [name for name in self._columns if name not in batch]:
            raise dwell.InputError(f"there is no column {missing[0]!r}, only {list(batch)}")
        result = {name: column for name, column in batch.items() if name not in self._columns}
        if taken := [info.name for info in self._model.outputs if info.name in result]:
            raise dwell.InputError(f"the output {taken[0]!r} would overwrite a column")
        inputs = [batch[name] for name in self._columns]
        # Ray holds arrays of differing shapes in a column of objects.
        if self._takes_batches and all(column.dtype != object for column in inputs):
            return result | self._run(inputs)
        rows = [self._run_row(row) for row in zip(*inputs, strict=True)]
        names = (info.name for info in self._model.outputs)
        return result | {name: _column([row[name] for row in rows]) for name in names}

    def _run(self, arrays: Sequence[NDArray[Any]]) -> dict[str, NDArray[Any]]:
        names = (info.name for info in self._model.inputs)
        return self._model.run(dict(zip(names, arrays, strict=True)))

    def _run_row(self, row: Sequence[Any]) -> dict[str, NDArray[Any]]:
        arrays = [np.expand_dims(sample, 0) for sample in row]
        outputs = self._run(arrays)
        if self._batched_outputs is None:
            self._batched_outputs = _outputs_with_batch_axis(self._model)
        return outputs | {name: outputs[name].squeeze(0) for name in self._batched_outputs}


def _outputs_with_batch_axis(model: dwell.Model) -> list[str]:
    """Those whose first dimension is an input's, by Dwell's reckoning or by the file's word."""
    batch = {info.shape[0] for info in model.inputs}
    declared = {entry["name"]: entry["signature"] for entry in model._declaration()["outputs"]}
    # Exporters call a count of detections the batch, too.
    if model._is_sized_by_values():
        declared = {}
    return [
        info.name
        for info in model.outputs
        if batch & {*info.shape[:1], *declared.get(info.name, ())[:1]}
    ]


def _reserved_cpus() -> int | None:
    """None outside an actor, where nothing is reserved."""
    if not ray.is_initialized() or ray.get_runtime_context().get_actor_id() is None:
        return None
    return max(int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)), 1)


def _column(rows: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if len({row.shape for row in rows}) == 1:
        return np.stack(rows)
    return np.fromiter(rows, object, len(rows))
