"""Fails if code for one instruction set could run on a processor without it.

`check_symbols.py BUILD` reads the objects of each vector target with `nm`. A static initializer
runs on every processor. A weak function that is not private to its target may be the copy that the
linker keeps for all callers.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TARGET_FOLDER = re.compile(r"dwell_[a-z]+_(\w+)\.dir")
# Compiled with the flags of all other code.
BASELINES = ("portable", "neon")


def faults(path: Path, target: str) -> Iterator[str]:
    listing = subprocess.run(
        ["nm", "--defined-only", "--demangle", path], check=True, capture_output=True, text=True
    )
    for line in listing.stdout.splitlines():
        _, kind, name = line.split(" ", 2)
        if "_GLOBAL__sub_I" in name:
            yield f"{path}: a static initializer"
        elif kind == "W" and not re.search(rf"::{target}\b", name):
            yield f"{path}: a weak function that other targets share: {name}"


def vector_objects(build: Path) -> Iterator[tuple[Path, str]]:
    for folder in sorted(build.glob("src/*/CMakeFiles/*.dir")):
        if (match := TARGET_FOLDER.fullmatch(folder.name)) and match[1] not in BASELINES:
            yield from ((path, match[1]) for path in sorted(folder.rglob("*.o")))


if __name__ == "__main__":
    objects = list(vector_objects(Path(sys.argv[1])))
    if not objects:
        sys.exit(f"{sys.argv[1]} holds no object of a vector target")
    sys.exit("\n".join(fault for each in objects for fault in faults(*each)) or None)
