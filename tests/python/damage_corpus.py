"""Cuts off and alters copies of the corpus's models, and runs each in 2 GB of address space.

Each must give a result or a `dwell.Error`. After ten seconds one counts as a hang, which ends the
program. The copy at fault stays in the folder.
"""

import argparse
import faulthandler
import resource
import shutil
import time
from collections import Counter
from pathlib import Path

import numpy as np

import dwell
from helpers import CORPUS

ADDRESS_SPACE = 2_000_000_000
HANG_SECONDS = 10
FREE_SIZE = 96


def structure_of(contents):
    """The places among text and small numbers. The rest is weights, where damage is benign."""
    low = np.convolve(contents < 128, np.ones(16), "same")
    return np.flatnonzero(low >= 14)


def damaged(contents, structure, random):
    kind = random.integers(8)
    if kind == 0:
        return contents[: random.choice([random.integers(len(contents)), random.choice(structure)])]
    copy = contents.copy()
    for place in random.choice(len(copy) if kind == 1 else structure, random.choice([1, 1, 2, 8])):
        flipped = copy[place] ^ (1 << random.integers(8))
        copy[place] = random.choice([flipped, flipped, 0, 127, 255, ord("9"), random.integers(256)])
    return copy


def outcome(path):
    try:
        model = dwell.load(path, threads=1)
        feeds = {}
        for info in model.inputs:
            free = (1 if axis == 0 else FREE_SIZE for axis in range(len(info.shape)))
            shape = [s if isinstance(s, int) else f for s, f in zip(info.shape, free, strict=True)]
            try:
                feeds[info.name] = np.zeros(shape, info.dtype)
            except MemoryError:
                return "loaded, with an input beyond the address space"
    except dwell.Error as error:
        assert str(error).startswith(f"{path}: "), error
        assert "internal error" not in str(error), error
        return "refused"
    try:
        model.run(feeds)
    except dwell.Error:
        return "refused"
    return "ran"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the copies are written")
    parser.add_argument("--copies", type=int, default=500, help="of each file")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    faulthandler.enable()

    random = np.random.default_rng(options.seed)
    outcomes, slowest = Counter(), 0
    for original in sorted((CORPUS / "models").iterdir()):
        for part in original.parent.glob(f"{original.stem}.*"):
            shutil.copyfile(part, options.folder / part.name)
        copy = options.folder / original.name
        contents = np.fromfile(original, np.uint8)
        structure = structure_of(contents)
        for _ in range(options.copies):
            damaged(contents, structure, random).tofile(copy)
            start = time.perf_counter()
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            outcomes[outcome(copy.with_suffix(".xml") if copy.suffix == ".bin" else copy)] += 1
            faulthandler.cancel_dump_traceback_later()
            slowest = max(slowest, time.perf_counter() - start)
        for part in options.folder.glob(f"{original.stem}.*"):
            part.unlink()
    print(", ".join(f"{count} {name}" for name, count in outcomes.items()))
    print(f"The slowest took {slowest:.2f} s.")


if __name__ == "__main__":
    main()
