"""Runs clang-tidy on the given C++ files, or on all, with the commands of the dev build.

A file is checked with the rest of its group, and only once, though kernels are compiled for each
instruction set. Clang cannot read the headers that g++ has precompiled, so they are precompiled
again here.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE_FOLDERS = [ROOT / folder for folder in ("c", "cli", "python", "src", "tests")]


@dataclass(frozen=True)
class Unit:
    """A file of the build, its flags, and the precompiled header that it starts from."""

    file: Path
    flags: list[str]
    header: Path | None

    def sources(self) -> set[Path]:
        if self.file.parent.name == "Unity":
            return set(map(Path, re.findall(r'#include "(.*)"', self.file.read_text())))
        return {self.file}


def read_unit(entry: dict[str, str]) -> Unit:
    words = shlex.split(entry["command"])
    # The compiler's own warnings are g++'s job.
    flags = [*words[1 : words.index("-o")], "-w"]
    if Path(words[0]).name.startswith("aarch64-"):
        # Clang would seek the C++ library in the root, which has none.
        flags = [flag for flag in flags if not flag.startswith("--sysroot")]
        flags.append("--target=aarch64-linux-gnu")
    header = None
    if "-include" in flags:
        place = flags.index("-include")
        header = Path(flags[place + 1])
        del flags[place : place + 2]
    return Unit(Path(entry["file"]), flags, header)


def precompiled(header: Path) -> Path:
    return header.with_suffix(".clang")


def precompile(header: Path, flags: list[str]) -> None:
    command = ["clang++-22", *flags, "-fpch-instantiate-templates", "-xc++-header", str(header)]
    subprocess.run([*command, "-o", precompiled(header)], check=True)


def check(unit: Unit) -> bool:
    command = ["clang-tidy-22", "--quiet", str(unit.file), "--", *unit.flags]
    if unit.header:
        command += ["-include-pch", str(precompiled(unit.header))]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def choose(units: list[Unit], paths: list[Path]) -> list[Unit]:
    """The units that cover the project's files under `paths`, the largest first."""
    chosen, covered = [], set[Path]()
    for unit in sorted(units, key=lambda unit: (-len(unit.sources()), unit.file)):
        if any(
            any(map(file.is_relative_to, SOURCE_FOLDERS)) and any(map(file.is_relative_to, paths))
            for file in unit.sources() - covered
        ):
            chosen.append(unit)
            covered |= unit.sources()
    return chosen


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or folders")
    parser.add_argument("--build", type=Path, default=ROOT / "build" / "dev")
    options = parser.parse_args()
    paths = [path.resolve() for path in options.paths]

    entries = json.loads((options.build / "compile_commands.json").read_text())
    units = list(map(read_unit, entries))
    chosen = choose(units, paths)
    if not chosen:
        parser.error("the build compiles none of these files")

    headers = {unit.header for unit in chosen if unit.header}
    # CMake compiles a header NAME by way of an empty file NAME.cxx.
    flags_of = {unit.file: unit.flags for unit in units}
    flags = [flags_of[Path(f"{header}.cxx")] for header in headers]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(precompile, headers, flags))
        failures = list(pool.map(check, chosen)).count(False)
    print(f"clang-tidy: {failures} of {len(chosen)} groups of files have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
