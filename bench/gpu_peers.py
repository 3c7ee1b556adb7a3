"""PyTorch's times on the GPU: float16, channels-last, replayed as a CUDA graph.

Each contestant compiles in a process of its own. Once all have, they are timed one at a time.
"""

import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise, product
from typing import Any

import torch
import torch._dynamo.exc
import torch._inductor.config
from torch.nn.utils.fusion import fuse_conv_bn_eval

from bench.export import SIDE, build_network

# The benchmark makes the CUDA graph itself.
MODES = {"cuDNN": None, "compile": "default", "max-autotune": "max-autotune-no-cudagraphs"}

Entrant = tuple[str, Sequence[str], Sequence[int]]
"""A network's name, and its modes and batches."""


def median_milliseconds(run: Callable[[], object], seconds: float = 0.25) -> float:
    """`run` must wait for its result."""
    for _ in range(10):
        run()
    samples: list[float] = []
    while sum(samples) < seconds or len(samples) < 10:
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples)


def replayer(network: Any, shape: tuple[int, ...]) -> Callable[[], object]:
    images = torch.rand(shape, device="cuda").half().to(memory_format=torch.channels_last)
    torch.backends.cudnn.benchmark = True
    graph = torch.cuda.CUDAGraph()
    # EdgeNeXt makes a tensor on the default device, and no graph captures a copy from the host.
    with torch.no_grad(), torch.device("cuda"):
        for _ in range(3):
            network(images)
        with torch.cuda.graph(graph):
            result = network(images)

    def replay() -> object:
        graph.replay()
        torch.cuda.synchronize()
        return network, images, result

    return replay


def _fold_batch_norms(network: Any) -> None:
    for module in list(network.modules()):
        children = list(module.named_children())
        for (name, layer), (next_name, norm) in pairwise(children):
            if isinstance(layer, torch.nn.Conv2d) and isinstance(norm, torch.nn.BatchNorm2d):
                setattr(module, name, fuse_conv_bn_eval(layer, norm))
                # timm's batch norms hold their activation.
                setattr(module, next_name, getattr(norm, "act", torch.nn.Identity()))


def _in_float16(name: str, mode: str) -> Any:
    network = build_network(name)
    _fold_batch_norms(network)
    network = network.cuda().half().to(memory_format=torch.channels_last)
    return torch.compile(network, mode=MODES[mode], dynamic=False) if MODES[mode] else network


def prepare(name: str, mode: str, batch: int) -> Callable[[], object]:
    shape = (batch, 3, SIDE, SIDE)
    # By default, every contestant would start a compiler for every core.
    torch._inductor.config.compile_threads = 3 if mode == "max-autotune" else 1
    try:
        with torch._inductor.config.patch(freezing=True):
            return replayer(_in_float16(name, mode), shape)
    except torch._dynamo.exc.BackendCompilerFailed:
        print(f"{name} does not compile with freezing, and goes without", file=sys.stderr)
        return replayer(_in_float16(name, mode), shape)


def _time(ready: Any, turn: Any, entrant: Entrant) -> dict[str, float]:
    name, modes, batches = entrant
    try:
        torch.set_num_threads(1)
        replays = {
            f"{name} {batch} {mode}": prepare(name, mode, batch)
            for mode, batch in product(modes, batches)
        }
    finally:
        ready.wait()
    with turn:
        return {key: median_milliseconds(replay) for key, replay in replays.items()}


def time_peers(entrants: Sequence[Entrant]) -> dict[str, float]:
    """Milliseconds, by "name batch mode"."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(entrants), context) as pool:
        times = pool.map(partial(_time, manager.Barrier(len(entrants)), manager.Lock()), entrants)
        return {key: ms for own in times for key, ms in own.items()}
