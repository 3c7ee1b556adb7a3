"""Frames in, answers out."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from dwell import _core
from dwell._answer import Answer, Regions, answer_from, corners_of
from dwell._frame import FrameLike, view_of
from dwell._model import Model
from dwell._preprocess import Filter, Fit, as_floats, as_integers, as_size


class Task:
    """A model with its preprocessing and its decoder. Any number of threads may call it at once.

    An option that is left out comes from the model's file, or else from the decoder's family of
    networks. A task pickles as its model and its options.

    Args:
        decoder: One of `decoders()`. It is needed if the file does not say, and the outputs leave
            doubt.
        labels: The name of each class.
        score: The score that a box needs.
        overlap: Of two boxes of one class whose IoU passes this, the weaker is dropped.
        top: How many classes a classifier gives.
        keypoints: How many keypoints an object has.
        fit, filter, mean, std, bgr, pad, size: As for `preprocess`.
        inputs: An array for each of the model's inputs but the one that takes the frame.
    """

    def __init__(
        self,
        model: Model,
        decoder: str | None = None,
        *,
        labels: Iterable[str] | None = None,
        score: float | None = None,
        overlap: float | None = None,
        max_boxes: int = 300,
        top: int = 5,
        keypoints: int | None = None,
        fit: Fit | None = None,
        filter: Filter | None = None,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        bgr: bool | None = None,
        pad: int | Sequence[int] | None = None,
        size: int | Sequence[int] | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise _core.InputError("a task takes a model from dwell.load")
        if isinstance(labels, str | os.PathLike | Mapping):
            raise _core.InputError("labels must be a list of names, such as a file's lines")
        options: dict[str, Any] = pixel_options(decoder, fit, filter, mean, std, bgr, pad, size) | {
            "labels": [] if labels is None else list(labels),
            "score": score,
            "overlap": overlap,
            "max_boxes": max_boxes,
            "top": top,
            "keypoints": keypoints,
            "inputs": {name: np.array(array) for name, array in (inputs or {}).items()},
        }
        self._model = model
        self._options = {name: value for name, value in options.items() if value is not None}
        self._task = _core.Task(model, self._options)

    @property
    def model(self) -> Model:
        return self._model

    @overload
    def __call__(self, frame: FrameLike, *, timeout: float | None = None) -> Answer: ...
    @overload
    def __call__(
        self, frame: FrameLike, regions: Regions, *, timeout: float | None = None
    ) -> list[Answer]: ...
    def __call__(
        self, frame: FrameLike, regions: Regions | None = None, *, timeout: float | None = None
    ) -> Answer | list[Answer]:
        """Answers for the frame, or for each of its regions, which run as one batch if they can.

        After `timeout` seconds it raises `CancelledError`.
        """
        corners = None if regions is None else corners_of(regions)
        answers = [answer_from(*each) for each in self._task.run(view_of(frame), corners, timeout)]
        return answers[0] if regions is None else answers

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self._model, self._options)


def pixel_options(
    decoder: str | None,
    fit: Fit | None,
    filter: Filter | None,
    mean: float | Sequence[float] | None,
    std: float | Sequence[float] | None,
    bgr: bool | None,
    pad: int | Sequence[int] | None,
    size: int | Sequence[int] | None,
) -> dict[str, Any]:
    """Those of a task's options that decide its input, if they are given."""
    options = {
        "decoder": decoder,
        "fit": fit,
        "filter": filter,
        "mean": as_floats(mean),
        "std": as_floats(std),
        "bgr": None if bgr is None else bool(bgr),
        "pad": as_integers("pad", pad),
        "size": as_size(size),
    }
    return {name: value for name, value in options.items() if value is not None}


def _rebuild(model: Model, options: Mapping[str, Any]) -> Task:
    """Stored pickles hold this function's module and name, so neither may change."""
    return Task(model, **options)
