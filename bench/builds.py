"""Races two builds of Dwell on the corpus, on one thread: python -m bench.builds LOCAL OTHER"""

import argparse
import json
import subprocess
from pathlib import Path

from bench.suite import ROOT, Entry, load_corpus
from bench.table import Column, Table

TURNS = 3


def milliseconds(command: Path, entry: Entry) -> float:
    shape = ["--shape", "x".join(map(str, entry.shape))] if entry.shape else []
    arguments = [str(command), "bench", str(entry.path), "--threads", "1", "--json", *shape]
    return float(json.loads(subprocess.check_output(arguments))["median_ms"])


def race(commands: dict[str, Path], entry: Entry) -> dict[str, float]:
    """The best turn of each, as other work on the host only ever adds time."""
    turns = [[milliseconds(command, entry) for command in commands.values()] for _ in range(TURNS)]
    return dict(zip(commands, map(min, zip(*turns, strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.builds", description=__doc__)
    parser.add_argument("local", type=Path, help="a dwell command")
    parser.add_argument("other", type=Path, help="another, such as a wheel's")
    arguments = parser.parse_args()
    columns = [Column("Local"), Column("Other"), Column("Speed-up", "{:.3f}", min)]
    table = Table("Two builds on one thread, milliseconds", columns)
    for entry in load_corpus(ROOT / "build/suite"):
        row = race({"Local": arguments.local, "Other": arguments.other}, entry)
        table.rows[entry.name] = row | {"Speed-up": row["Local"] / row["Other"]}
    print(table.markdown())


if __name__ == "__main__":
    main()
