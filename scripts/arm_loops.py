"""Models the main inner loops of the AArch64 build on Neoverse N1, with llvm-mca.

Fails if a loop touches the stack, or reaches too small a share of the multiply-add peak.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from arm_code import Instruction, innermost_loops, read_functions

ROOT = Path(__file__).resolve().parent.parent

# How many of each N1 starts in a cycle.
PER_CYCLE = {"fmla": 2, "sdot": 2, "udot": 2, "smlal": 1}
# A limit of the core that llvm-mca leaves out.
DECODED_PER_CYCLE = 4


@dataclass(frozen=True)
class Loop:
    name: str
    # A target, and a file of src/cpu/conv.
    file: str
    # Part of the name of the function that holds it.
    function: str
    multiply: str
    least_share: float
    # Of each multiply, the part that is not padding.
    useful: float = 1


def pointwise(name: str, file: str, multiply: str) -> list[Loop]:
    # The 8-bit tiles share an object with Winograd's.
    kind = "" if multiply == "fmla" else "Int8"
    return [
        Loop(f"pointwise {name}, {p}x{4 * v}", file, f"{kind}, {p}, {v}>(", multiply, 0.85)
        for p, v in ((5, 4), (6, 3), (6, 2))
    ]


def depthwise(
    name: str, file: str, multiply: str, floors: tuple[float, float], useful: float = 1
) -> list[Loop]:
    tile = "FloatTile" if multiply == "fmla" else "ByteTile"
    return [
        Loop(f"depthwise 3x3 {name}, stride {s}", file, f"{tile}, 3, {s},", multiply, floor, useful)
        for s, floor in enumerate(floors, start=1)
    ]


DOT_DEPTHWISE = "neondot/depthwise_int8.dot"
LOOPS = [
    *pointwise("float", "neon/matrix_f32.simd", "fmla"),
    *pointwise("8-bit neon", "neon/matrix_int8.dot", "smlal"),
    *pointwise("8-bit neondot", "neondot/matrix_int8.dot", "sdot"),
    *depthwise("float", "neon/depthwise_f32.simd", "fmla", (0.6, 0.6)),
    *depthwise("8-bit neon", "neon/depthwise_int8.dot", "smlal", (0.6, 0.6)),
    # These fall short of 60%: docs/arm.md says why. Their floors only keep them from falling.
    *depthwise("8-bit neondot", DOT_DEPTHWISE, "sdot", (0.28, 0.21), useful=3 / 4),
    *depthwise("8-bit neondot, wide", DOT_DEPTHWISE, "udot", (0.2, 0.18), useful=3 / 4),
]


def count(code: list[Instruction], mnemonic: str) -> int:
    return sum(instruction.mnemonic.startswith(mnemonic) for instruction in code)


def modelled_cycles(code: list[Instruction]) -> float:
    rounds = 100
    source = "".join(f"{each.portable_text()}\n" for each in code)
    command = ["llvm-mca-19", "-mtriple=aarch64", "-mcpu=neoverse-n1", f"-iterations={rounds}"]
    report = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True)
    cycles = int(re.findall(r"Total Cycles: +(\d+)", report.stdout)[0]) / rounds
    return max(cycles, len(code) / DECODED_PER_CYCLE)


functions_of = cache(read_functions)


def object_of(loop: Loop, objects: Path) -> Path:
    """That of the group in which the loop's file is compiled."""
    target, name = loop.file.split("/")
    groups = (objects / f"dwell_cpu_{target}.dir" / "Unity").glob("*.cxx")
    holders = (group for group in groups if f"/conv/{name}.cpp" in group.read_text())
    # An earlier grouping may have left its files.
    return max(holders, key=lambda group: group.stat().st_mtime).with_suffix(".cxx.o")


def check(loop: Loop, objects: Path) -> bool:
    functions = functions_of(object_of(loop, objects))
    (function,) = (code for name, code in functions.items() if loop.function in name)
    # The widest tile, without the calls that load a part of a vector.
    code = max(
        (code for code in innermost_loops(function) if not count(code, "bl")),
        key=lambda code: count(code, loop.multiply),
    )
    multiplies = count(code, loop.multiply)
    cycles = modelled_cycles(code)
    share = multiplies * loop.useful / (cycles * PER_CYCLE[loop.multiply])
    spills = sum("[sp" in instruction.operands for instruction in code)
    passes = share >= loop.least_share and spills == 0
    print(
        f"{loop.name:44} {multiplies:3} {loop.multiply:5} in {cycles:5.1f} cycles:"
        f" {share:4.0%} of peak (least {loop.least_share:.0%}), {spills} spills",
        *([] if passes else ["FAILED"]),
    )
    return passes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build" / "arm")
    objects = parser.parse_args().build / "src" / "cpu" / "CMakeFiles"
    failures = [check(loop, objects) for loop in LOOPS].count(False)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
