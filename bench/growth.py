"""How the time to load and plan a model grows with the number of its nodes."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import dwell
from bench import long_chains, long_graphs
from bench.table import Column, Table

NODES = (2_500, 5_000, 10_000, 20_000)


def _load_ms(source: bytes | Path) -> float:
    # A load uses one thread, whose own time other work on the machine disturbs least.
    start = time.thread_time()
    model = dwell.load(source, threads=1)
    elapsed = time.thread_time() - start
    del model
    return 1e3 * elapsed


def measure() -> Table:
    ratio = f"Per node, {NODES[-1]:,} / {NODES[0]:,}"
    columns = [Column(f"{nodes:,}", "{:.0f}") for nodes in NODES]
    table = Table("Load and plan by number of nodes, ms", [*columns, Column(ratio, "{:.2f}x", max)])
    with tempfile.TemporaryDirectory() as folder:
        forms: dict[str, Callable[[int], bytes | Path]] = {
            **long_graphs.FORMS,
            "convolutions, TFLite": long_chains.tflite_chain,
            "convolutions, IR": partial(long_chains.ir_chain, Path(folder)),
        }
        for name, build in forms.items():
            row = table.rows[name] = {f"{nodes:,}": _load_ms(build(nodes)) for nodes in NODES}
            first, *_, last = row.values()
            row[ratio] = (last / NODES[-1]) / (first / NODES[0])
    return table
