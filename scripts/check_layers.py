"""Fails if an include runs against the layers of docs/architecture.md: `check_layers.py [ROOT]`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Folders of one rank do not know each other.
RANKS = {
    "base": 0,
    "platform": 1,
    "graph": 2,
    "ops": 3,
    "formats": 4,
    "passes": 5,
    "plan": 6,
    "cpu": 7,
    "gpu": 7,
    "runtime": 8,
    "inspect": 9,
    "quantize": 10,
    "vision": 10,
}
FRONTS = ("c", "cli", "python")
# All that they may include from src.
FOR_FRONTS = ("inspect/", "vision/")
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')


def format_of(parts: tuple[str, ...]) -> str | None:
    """Takes a path below src."""
    is_format = len(parts) > 2 and parts[0] == "formats" and parts[1] != "composites"
    return parts[1] if is_format else None


def objection(file: Path, header: str) -> str | None:
    top, own, other = file.parts[0], file.parts[1:], Path(header).parts
    if ".." in other:
        return "a header is named from its root"
    if top == "src" and own[0] not in RANKS:
        return "its folder has no rank"
    if other[0] not in RANKS:
        return None
    if top == "include":
        return "a public header includes only public ones"
    if top in FRONTS:
        is_allowed = header.startswith(FOR_FRONTS)
        return None if is_allowed else "it is not among the headers for the fronts"
    if own[0] != other[0] and RANKS[other[0]] >= RANKS[own[0]]:
        return f"{other[0]} is not above {own[0]}"
    # These two choose the reader for a file.
    chooses = own[0] == "formats" and own[1] in ("declaration.cpp", "read.cpp")
    own_format = "onnx" if own[0] == "quantize" else format_of(own)
    if format_of(other) not in (None, own_format) and not chooses:
        return f"it belongs to the format {format_of(other)}"
    return None


def faults(root: Path) -> Iterator[str]:
    for top in ("include", "src", *FRONTS):
        for path in sorted(p for p in (root / top).rglob("*") if p.suffix in (".h", ".cpp")):
            file = path.relative_to(root)
            for number, line in enumerate(path.read_text().splitlines(), 1):
                if (match := INCLUDE.match(line)) and (reason := objection(file, match[1])):
                    yield f"{file}:{number}: cannot include {match[1]}: {reason}"


if __name__ == "__main__":
    tree = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]
    sys.exit("\n".join(faults(tree)) or None)
