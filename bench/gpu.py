"""Races Dwell against PyTorch on an NVIDIA GPU: python -m bench.gpu

Every time is that of one call, from the host, which waits for the result.
"""

import argparse
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import onnx
import torch

import dwell
from bench.answers import Answers
from bench.gpu_peers import MODES, Entrant, median_milliseconds, replayer, time_peers
from bench.job import make_job
from bench.suite import NETWORKS, ROOT, Entry, load_suite
from bench.table import Column, Table

BATCHES = (1, 32)
DEPTHWISE_NETWORKS = NETWORKS[:6]
# Autotuning takes minutes for each shape of layer, and these have few.
AUTOTUNED = ("resnet18", "convnextv2_atto", "deit_tiny_patch16_224")
TOLERANCE = 1e-2
# Twice the error of plain float16 on two networks.
OWN_TOLERANCES = {"efficientvit_b0": 0.019, "ppocr_v3_det": 0.042}
# These must give the CPU's bits.
OWN_TOLERANCES |= {f"{name}_qdq": 0 for name in DEPTHWISE_NETWORKS} | {"yolo11n_int8": 0}
SPEED_UP = Column("Speed-up", "{:.2f}", min)
ERROR = Column("Error", "{:.0e}")


def measure(table: Table, entry: Entry, batch: int = 1) -> dict[str, float]:
    """Dwell's figures. The table fails if an answer is off, or if a step runs on the host."""
    job = make_job(entry, threads=1, precision="f16", batch=batch)
    # The float steps of an 8-bit file stay in float32, so that it gives the CPU's bits.
    model = dwell.load(entry.path, "cuda", precision="f32" if entry.origin else "f16")
    inputs = {job.input_name: job.input}
    answers = Answers(job, known=list(dwell.load(entry.path).run(inputs).values()))
    resident = torch.from_numpy(job.input).cuda()
    outputs = model.run({job.input_name: resident}).values()
    error = answers.error([torch.from_dlpack(output).cpu().numpy() for output in outputs])
    steps = model.explain({job.input_name: job.input.shape})["steps"]
    on_host = sum(step["kernel"].startswith("cpu") for step in steps)
    if on_host or not error <= OWN_TOLERANCES.get(entry.name, TOLERANCE):
        table.notes.append(f"**{entry.name}** is off by {error:.2g}, with {on_host} host steps.")
        table.failed = True
    return {
        "Dwell": median_milliseconds(partial(model, resident)),
        "Host to host": median_milliseconds(partial(model, job.input)),
        "Error": error,
    }


def race(networks: Sequence[Entry], batch: int, peers: dict[str, float]) -> Table:
    columns = [*map(Column, [*MODES, "Dwell"]), SPEED_UP, Column("Host to host"), ERROR]
    table = Table(f"Batch {batch}, float16, milliseconds", columns)
    for entry in networks:
        times = {m: peers[key] for m in MODES if (key := f"{entry.name} {batch} {m}") in peers}
        row = table.rows[entry.name] = times | measure(table, entry, batch)
        row["Speed-up"] = min(times.values()) / row["Dwell"]
    return table


def race_bytes(twins: Sequence[Entry]) -> Table:
    columns = [Column("float16"), Column("8 bits"), SPEED_UP, Column("Host to host"), ERROR]
    table = Table("8 bits against float16, milliseconds", columns)
    for batch in (1, 128):
        for twin in twins:
            assert twin.float_twin
            floats, own = measure(table, twin.float_twin, batch), measure(table, twin, batch)
            table.rows[f"{twin.network}, batch {batch}"] = {
                "float16": floats["Dwell"],
                "8 bits": own["Dwell"],
                "Speed-up": floats["Dwell"] / own["Dwell"],
                "Host to host": floats["Host to host"],
                "Error": own["Error"],
            }
    table.notes.append("Host to host is in float16. The error is that of 8 bits.")
    return table


def time_others(entries: Sequence[Entry]) -> Table:
    columns = [Column("Dwell"), Column("Host to host"), ERROR]
    table = Table("The rest of the suite at batch 1, milliseconds", columns)
    table.rows = {entry.name: measure(table, entry) for entry in entries}
    return table


def time_depthwise(
    size: int, dilation: int, shape: tuple[int, ...], layers: int
) -> dict[str, float]:
    layer = torch.nn.Conv2d(
        shape[1], shape[1], size, padding="same", dilation=dilation, groups=shape[1], bias=False
    )
    nodes = [
        onnx.helper.make_node(
            "Conv",
            [f"{n}", "w"],
            [f"{n + 1}"],
            group=shape[1],
            pads=[size // 2 * dilation] * 4,
            dilations=[dilation] * 2,
        )
        for n in range(layers)
    ]
    x, y = (
        onnx.helper.make_tensor_value_info(f"{n}", onnx.TensorProto.FLOAT, shape)
        for n in (0, layers)
    )
    torch.nn.init.normal_(layer.weight, std=1 / size)
    weights = onnx.numpy_helper.from_array(layer.weight.detach().numpy(), "w")
    graph = onnx.helper.make_graph(nodes, "depthwise", [x], [y], [weights])
    model = dwell.load(onnx.helper.make_model(graph).SerializeToString(), "cuda", precision="f16")
    peer = (
        torch.nn.Sequential(*[layer] * layers).cuda().half().to(memory_format=torch.channels_last)
    )
    return {
        "cuDNN": median_milliseconds(replayer(peer, shape)),
        "Dwell": median_milliseconds(partial(model, torch.rand(shape, device="cuda"))),
    }


def race_depthwise() -> Table:
    """A layer's time is what it adds to a chain, whose two ends convert types and layouts."""
    columns = [Column("cuDNN"), Column("Dwell"), SPEED_UP]
    table = Table("One depthwise layer at batch 128, milliseconds", columns)
    for size, dilation in ((3, 1), (5, 1), (7, 1), (3, 2), (5, 4)):
        for channels, side in ((128, 56), (384, 28)):
            short, long = (
                time_depthwise(size, dilation, (128, channels, side, side), n) for n in (2, 10)
            )
            row = {name: (long[name] - short[name]) / 8 for name in long}
            row["Speed-up"] = row["cuDNN"] / row["Dwell"]
            spacing = f", dilated by {dilation}," if dilation > 1 else ""
            table.rows[f"{size}x{size}{spacing} on {channels}x{side}x{side}"] = row
    return table


def measure_suite(suite: Sequence[Entry], autotuned: Sequence[str]) -> Iterator[Table]:
    networks = [entry for entry in suite if entry.name in NETWORKS]
    twins = [entry for entry in suite if entry.float_twin and entry.network in DEPTHWISE_NETWORKS]
    # Compiling comes first, so that the processes do not all try cuDNN's algorithms at once.
    entrants: list[Entrant] = [(entry.name, ("compile", "cuDNN"), BATCHES) for entry in networks]
    entrants += [(name, ("max-autotune",), (batch,)) for name in autotuned for batch in BATCHES]
    peers = time_peers(entrants) if networks else {}
    for batch in BATCHES:
        yield race(networks, batch, peers)
    yield race_bytes(twins)
    yield time_others([entry for entry in suite if entry not in (*networks, *twins)])
    yield race_depthwise()


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.gpu", description=__doc__)
    add = parser.add_argument
    add("--cache", type=Path, default=ROOT / "build/suite", help="the folder for exported models")
    add("--models", nargs="+", default=["*"], metavar="GLOB", help="the names of the models")
    add(
        "--autotune",
        nargs="*",
        choices=NETWORKS,
        default=AUTOTUNED,
        metavar="NETWORK",
        help="those that also race in max-autotune",
    )
    arguments = parser.parse_args()
    suite = load_suite(arguments.cache, arguments.models)
    autotuned = [entry.name for entry in suite if entry.name in arguments.autotune]
    print(dwell.devices()["cuda:0"], "with PyTorch", torch.__version__)
    failed = False
    for table in measure_suite(suite, autotuned):
        if table.rows:
            print(f"\n{table.markdown()}", flush=True)
        failed |= table.failed
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
