"""Networks that Dwell was not tuned on, each exported in the three ways that a user might."""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bench.answers import Answers
from bench.contest import checked_call, peer_calls
from bench.engines import ONNXRUNTIME, OPENVINO
from bench.job import make_job
from bench.race import race
from bench.suite import Entry
from bench.table import Column, Table
from bench.worker import new_process

SIDES = {
    "mobilenetv4_conv_small": 224,
    "mobilenetv4_hybrid_medium": 224,
    "mnasnet1_0": 224,
    "ghostnet_100": 224,
    "regnet_y_400mf": 224,
    "efficientnet_lite0": 224,
    "convnext_atto": 224,
    "mobilevit_xs": 256,
    "ssdlite320_mobilenet_v3_large": 320,
    "lraspp_mobilenet_v3_large": 512,
}
ROUTES = {"Dynamo": "dynamo.onnx", "TorchScript": "torchscript.onnx", "IR": "openvino.xml"}
PEERS = {peer: f"{peer.name} / Dwell" for peer in (ONNXRUNTIME, OPENVINO)}


def _exported(name: str, cache: Path) -> Path:
    folder = cache / name
    if not folder.exists():
        from bench import export

        print(f"Exporting {folder}", file=sys.stderr)
        # A new process, as bench.engines blocks OpenVINO's converter in this one.
        with new_process() as process:
            process.submit(export.export_family, name, SIDES[name], folder).result()
    return folder


def measure_families(names: Iterable[str], cache: Path, threads: int, seconds: float) -> Table:
    table = Table(
        "Dwell on each export, and each peer on its best, median ms",
        [
            *map(Column, ROUTES),
            *(Column(peer.name) for peer in PEERS),
            *(Column(ratio, "{:.2f}x", min) for ratio in PEERS.values()),
        ],
    )
    for name in names:
        folder = _exported(name, cache)
        source = list(np.load(folder / "answers.npz").values())
        calls = {}
        for route, file in ROUTES.items():
            job = make_job(Entry(folder / file, shape=(1, 3, SIDES[name], SIDES[name])), threads)
            answers = Answers(job, source)
            calls[route] = checked_call(table, job, answers)
            own_runtime = OPENVINO if route == "IR" else ONNXRUNTIME
            for peer, call in peer_calls(table, job, answers, [own_runtime]).items():
                calls[f"{peer}, {route}"] = call
        times = race(calls, seconds)
        row = table.rows[name] = {route: times[route] for route in ROUTES}
        slowest = max(row.values())
        for rival, ratio in PEERS.items():
            row[rival.name] = min(ms for key, ms in times.items() if key.startswith(rival.name))
            row[ratio] = row[rival.name] / slowest
    table.notes.append("The ratios take Dwell's slowest export.")
    return table
