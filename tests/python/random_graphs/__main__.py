import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
import onnx

from random_graphs.check import PEER
from random_graphs.generate import generate, generate_numeric
from random_graphs.workers import outcomes


def parse_arguments():
    parser = argparse.ArgumentParser(
        "python -m random_graphs",
        description="Compares engines with Dwell's reference and with float64 on random graphs.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--first", type=int, default=0, help="the first seed")
    add("--count", type=int, default=20_000, help="the number of seeds, each for two graphs")
    add("--engines", nargs="+", default=["cpu", PEER], help=f"Dwell's devices, and {PEER}")
    add("--processes", type=int, default=len(os.sched_getaffinity(0)), help="how many run at once")
    add("--seconds", type=float, default=np.inf, help="start no graph after this time")
    add("--save", type=Path, metavar="FOLDER", help="write each failing graph and its inputs here")
    return parser.parse_args()


def save(seed, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, sample in {f"{seed}": generate(seed), f"{seed}-hard": generate_numeric(seed)}.items():
        onnx.save(sample.model, folder / f"{name}.onnx")
        np.savez(folder / f"{name}.npz", **sample.feeds)
        print(f"  saved {folder / name}; ran with threads={sample.threads}, {sample.environment}")


def main():
    arguments = parse_arguments()
    seeds = range(arguments.first, arguments.first + arguments.count)
    deadline = time.monotonic() + arguments.seconds
    checked = failed = 0
    for seed, lines in outcomes(seeds, arguments.engines, arguments.processes, deadline):
        checked += 1
        if lines:
            failed += 1
            print(*lines, sep="\n", flush=True)
            if arguments.save:
                save(seed, arguments.save)
    print(f"{checked} seeds on {', '.join(arguments.engines)}: {failed} with a mismatch")
    return 1 if failed or not checked else 0


if __name__ == "__main__":
    sys.exit(main())
