"""A second process for work that may crash, or that needs an environment of its own."""

import multiprocessing
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

Result = TypeVar("Result")


class CrashError(Exception):
    """The worker's process died in a call."""


def _set_environment(environment: Mapping[str, str]) -> None:
    os.environ.update(environment)


def new_process(environment: Mapping[str, str] | None = None) -> ProcessPoolExecutor:
    """It is no fork, and so has none of this one's modules, threads or memory."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, _set_environment, (environment or {},))


class Worker:
    """Keeps its process from call to call, and starts another after a crash."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._pool = new_process(self._environment)

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        try:
            return self._pool.submit(function, *arguments).result()
        except BrokenProcessPool as error:
            self.close()
            self._pool = new_process(self._environment)
            raise CrashError("the process crashed") from error

    def close(self) -> None:
        self._pool.shutdown()
