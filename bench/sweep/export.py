"""Exports whatever the cache lacks. It can be stopped at any time, and goes on from there."""

import argparse
import importlib
import os
import re
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.sweep import FAILURE
from bench.sweep.apart import CallError, call_apart

Export = Callable[[Path], None]


def _exports() -> Iterator[tuple[str, Export]]:
    """Each is named source/route/network."""
    # Otherwise NNCF and OpenVINO's converter report usage over the network.
    os.environ["NNCF_CI"] = "1"
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    from bench.sweep import torchvision_exports as vision
    from bench.sweep import ultralytics_exports as yolo

    # Once, and not in each process. They take longer to import than most networks to export.
    for converter in ("litert_torch", "nncf", "onnxscript", "openvino"):
        importlib.import_module(converter)
    for route in yolo.ROUTES:
        for name in yolo.NETWORKS:
            for option in yolo.options_of(name, route):
                export = partial(yolo.export, name, route, option)
                yield f"ultralytics/{route}/{name}_{option}", export
    for route in vision.ROUTES:
        for name in vision.NETWORKS:
            yield f"torchvision/{route}/{name}", partial(vision.export, name, route)


def _attempt(export: Export, folder: Path) -> None:
    with (folder / "log.txt").open("w") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
        try:
            export(folder)
        except Exception:
            traceback.print_exc()
            raise


def _export_apart(export: Export, folder: Path) -> None:
    """Exporters patch PyTorch, and some crash or hang, so each has a process of its own."""
    draft = folder.with_name(f".{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        call_apart(partial(_attempt, export, draft))
    except CallError as failure:
        (draft / FAILURE).write_text(str(failure))
    draft.replace(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("only", nargs="*", default=[""], help="patterns of names, in their order")
    arguments = parser.parse_args()
    exports = dict(_exports())
    for pattern in arguments.only:
        for name in filter(re.compile(pattern).search, exports):
            folder = arguments.cache / name
            if folder.exists():
                continue
            start = time.monotonic()
            _export_apart(exports[name], folder)
            outcome = "failed" if (folder / FAILURE).exists() else "exported"
            print(f"{name}: {outcome} in {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
