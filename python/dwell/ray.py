"""A predictor for Ray Data's `map_batches`. It needs the extra: `pip install dwell-nn[ray]`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

import numpy as np
import ray
from numpy.typing import NDArray

import dwell

__all__ = ["Predictor"]

_Columns: TypeAlias = dict[str, NDArray[Any]]
_Predict: TypeAlias = Callable[[Sequence[NDArray[Any]]], _Columns]


class Predictor:
    """Runs a model or a task on each row of a dataset. A row holds one sample or one frame.

    The outputs, or the answer, become columns in place of those that fed them. Other columns pass
    through.

    Args:
        model: It travels to each worker as a pickle, so workers need not see its file. Unless it
            was loaded with `threads`, it takes one for each whole CPU that its actor has reserved.
        columns: The column for each of the model's inputs, by default the one of the input's name.
            A task takes one, by default "image".
        device, precision: In place of the model's own, as the driver may lack its workers' GPU.
        frame: For a task, the arguments of `dwell.Frame` that say what form the frames have.
    """

    def __init__(
        self,
        model: dwell.Model | dwell.Task,
        columns: Sequence[str] | None = None,
        *,
        device: str | None = None,
        precision: str | None = None,
        frame: Mapping[str, Any] | None = None,
    ) -> None:
        network = model.model if isinstance(model, dwell.Task) else model
        self._model = network._reloaded(
            device=device or network._options.device,
            precision=precision or network._options.precision,
            threads=network._options.threads or _reserved_cpus(),
        )
        self._predict: _Predict
        if isinstance(model, dwell.Task):
            names = ["image"]
            self._predict = _Answers(dwell.Task(self._model, **model._options), frame)
        elif frame is None:
            names = [info.name for info in model.inputs]
            self._predict = _Outputs(self._model)
        else:
            raise dwell.InputError("only a task takes frames, and so the option `frame`")
        self._columns = names if columns is None else columns
        if isinstance(columns, str) or len(self._columns) != len(names):
            raise dwell.InputError(f"columns must be a list with a name for each of {names}")

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> _Columns:
        if missing := [name for name in self._columns if name not in batch]:
            raise dwell.InputError(f"there is no column {missing[0]!r}, only {list(batch)}")
        kept = {name: column for name, column in batch.items() if name not in self._columns}
        made = self._predict([batch[name] for name in self._columns])
        if taken := [name for name in made if name in kept]:
            raise dwell.InputError(f"the output {taken[0]!r} would overwrite a column")
        return kept | made


class _Answers:
    """A task's, in columns that are named as the fields of `dwell.Answer` are."""

    def __init__(self, task: dwell.Task, frame: Mapping[str, Any] | None) -> None:
        self._task, self._frame = task, frame

    def __call__(self, inputs: Sequence[NDArray[Any]]) -> _Columns:
        [frames] = inputs
        rows = [self._row(frame) for frame in frames]
        return {name: _column([row[name] for row in rows]) for name in (rows[0] if rows else ())}

    def _row(self, frame: Any) -> dict[str, Any]:
        answer = self._task(frame if self._frame is None else dwell.Frame(frame, **self._frame))
        if answer.decoder == "raw":
            names = (info.name for info in self._task.model.outputs)
            return {
                name: output[0] if output.shape[:1] == (1,) else output
                for name, output in zip(names, answer.outputs, strict=True)
            }
        if answer.embedding is not None:
            return {"embedding": answer.embedding}
        if answer.class_map is not None:
            return {"class_map": answer.class_map.classes}
        if answer.top:
            return {"top": [asdict(entry) for entry in answer.top]}
        return {"boxes": [_record(box) for box in answer.boxes]}


def _record(box: dwell.Detection) -> dict[str, Any]:
    """As `dwell run --json` has it, in types that Arrow and Parquet hold."""
    record: dict[str, Any] = {"index": box.index, "label": box.label, "score": box.score}
    record["corners"] = [*box.corners]
    if box.rotated is not None:
        record["rotated"] = [*box.rotated]
    if box.keypoints is not None:
        record["keypoints"] = box.keypoints.tolist()
    if (mask := box.mask) is not None:
        pixels, (height, width) = mask.pixels.ravel(), mask.pixels.shape
        starts = np.flatnonzero(np.r_[True, pixels[1:] != pixels[:-1]])
        runs = np.c_[pixels[starts], np.diff(starts, append=pixels.size)].ravel().tolist()
        record["mask"] = {
            "left": mask.left,
            "top": mask.top,
            "width": width,
            "height": height,
            "runs": runs,
        }
    return record


class _Outputs:
    """A model's, in a column each."""

    def __init__(self, model: dwell.Model) -> None:
        for info in model.inputs:
            if not info.shape or (isinstance(info.shape[0], int) and info.shape[0] != 1):
                raise dwell.InputError(
                    f"input {info.name!r} has the shape {info.shape}, but a predictor needs a"
                    " first dimension that is free or 1"
                )
        self._model = model
        self._takes_batches = model._keeps_images_apart()
        self._batched_outputs: list[str] | None = None

    def __call__(self, inputs: Sequence[NDArray[Any]]) -> _Columns:
        # Ray holds arrays of differing shapes in a column of objects.
        if self._takes_batches and all(column.dtype != object for column in inputs):
            return self._run(inputs)
        rows = [self._run_row(row) for row in zip(*inputs, strict=True)]
        names = (info.name for info in self._model.outputs)
        return {name: _column([row[name] for row in rows]) for name in names}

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


def _column(rows: Sequence[Any]) -> NDArray[Any]:
    """From an array or a list for each row."""
    if rows and isinstance(rows[0], np.ndarray) and len({row.shape for row in rows}) == 1:
        return np.stack(rows)
    return np.fromiter(rows, object, len(rows))
