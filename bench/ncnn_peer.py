"""ncnn, which reads only its own format: pnnx converts each ONNX file once, into the cache."""

import importlib.resources
import subprocess
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.engines import Peer, RefusedError, Runner
from bench.job import Job

CONVERSION_SECONDS = 300
GRAPH, WEIGHTS = "model.ncnn.param", "model.ncnn.bin"
NARROW_FLOATS = ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage")


def _convert(job: Job, folder: Path) -> None:
    """Leaves the folder empty if pnnx fails, so that it is not tried again."""
    program = importlib.resources.files("pnnx") / "pnnx"
    shape = ",".join(map(str, job.input.shape))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        # It writes many files beside its input.
        Path(scratch, "model.onnx").symlink_to(job.path.resolve())
        draft = Path(scratch, "kept")
        draft.mkdir()
        command = [str(program), "model.onnx", f"inputshape=[{shape}]", "fp16=0"]
        with suppress(subprocess.SubprocessError):
            subprocess.run(
                command, cwd=scratch, capture_output=True, timeout=CONVERSION_SECONDS, check=True
            )
            for name in (GRAPH, WEIGHTS):
                Path(scratch, name).replace(draft / name)
        draft.replace(folder)


def _extract(network: Any, image: Any, names: list[str]) -> list[Any]:
    with network.create_extractor() as extractor:
        extractor.input("in0", image)
        results = [extractor.extract(name) for name in names]
    if any(status for status, _ in results):
        raise RefusedError("a layer failed")
    return [output for _, output in results]


def _load(cache: Path, job: Job) -> Runner:
    import ncnn
    import onnx

    folder = cache / "ncnn" / f"{job.entry.name}_{'x'.join(map(str, job.input.shape))}"
    if not folder.exists():
        _convert(job, folder)
    if not (folder / GRAPH).exists():
        raise RefusedError("pnnx cannot convert it")
    network = ncnn.Net()
    network.opt.num_threads = job.threads
    for option in NARROW_FLOATS:
        setattr(network.opt, f"use_{option}", False)
    if network.load_param(str(folder / GRAPH)) or network.load_model(str(folder / WEIGHTS)):
        raise RefusedError("it lacks a layer")
    ranks = [len(info.type.tensor_type.shape.dim) for info in onnx.load(job.path).graph.output]
    names = [f"out{index}" for index in range(len(ranks))]
    # Its tensors have no batch axis.
    call = partial(_extract, network, ncnn.Mat(job.input[0]).clone(), names)
    return Runner(call, [np.array(y, ndmin=rank) for y, rank in zip(call(), ranks, strict=True)])


def ncnn_peer(cache: Path) -> Peer:
    return Peer("ncnn", "ncnn", (".onnx",), partial(_load, cache), converts=True)
