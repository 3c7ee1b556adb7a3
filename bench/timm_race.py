"""Races Dwell in float32 on timm architectures that are not in the suite, picked by a seed."""

import argparse
import math
import sys
from contextlib import closing
from pathlib import Path

from bench.contest import LEAD, Rules, contest
from bench.machine import describe_machine
from bench.peers import PEER_NAMES, describe_versions, select_peers
from bench.suite import ROOT, Entry
from bench.worker import CrashError, Worker


def _choose_and_export(seed: int, count: int, folder: Path) -> list[str]:
    from bench import timm_choice

    names: list[str] = []
    with closing(Worker()) as exporter:
        for name in timm_choice.draw(seed):
            path = folder / f"{name}.onnx"
            try:
                if not path.exists():
                    print(f"Exporting {path}", file=sys.stderr)
                    exporter.call(timm_choice.export_architecture, name, path)
            except (timm_choice.UnfitError, CrashError) as error:
                print(f"Passing over {name}: {error}", file=sys.stderr)
                continue
            names.append(name)
            if len(names) == count:
                return names
    raise SystemExit(f"Only {len(names)} of timm's families have a small variant that exports")


def load_architectures(seed: int, count: int, folder: Path) -> list[Entry]:
    """The cache remembers each seed's choice, so that a second run needs no PyTorch."""
    choice = folder / f"seed_{seed}.txt"
    names = choice.read_text().split()[:count] if choice.exists() else []
    if len(names) < count or not all((folder / f"{name}.onnx").exists() for name in names):
        folder.mkdir(parents=True, exist_ok=True)
        names = _choose_and_export(seed, count, folder)
        choice.write_text("".join(f"{name}\n" for name in names))
    return [Entry(folder / f"{name}.onnx") for name in names]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench.timm_race",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--seed", type=int, default=1, help="picks the architectures")
    add("--count", type=int, default=30, help="how many")
    add("--models", nargs="+", default=["*"], metavar="GLOB", help="race only these of them")
    add("--peers", nargs="+", choices=PEER_NAMES, default=PEER_NAMES, help="the engines to race")
    add("--threads", type=int, default=1, metavar="N", help="for every engine")
    add("--seconds", type=float, default=1.0, help="time for one engine on one model")
    add("--cache", type=Path, default=ROOT / "build/suite", help="the folder for exported models")
    add("--export-only", action="store_true", help="fill the cache, and race nothing")
    arguments = parser.parse_args()
    if arguments.count < 1:
        parser.error("--count must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    folder = arguments.cache / "timm"
    entries = load_architectures(arguments.seed, arguments.count, folder)
    if arguments.export_only:
        return
    entries = [entry for entry in entries if any(map(Path(entry.name).match, arguments.models))]
    if not entries:
        raise SystemExit("None of this seed's architectures matches --models")
    peers = select_peers(arguments.peers, folder)
    print(f"{describe_machine()}. {describe_versions(peers)}", end="\n\n", flush=True)
    rules = Rules(f"timm with seed {arguments.seed}, float32", arguments.threads, arguments.seconds)
    table = contest(rules, entries, peers)
    table.rows = dict(sorted(table.rows.items(), key=lambda row: row[1].get(LEAD, math.inf)))
    print(table.markdown())
    if table.failed:
        raise SystemExit(f"Dwell failed on files in {folder}: see the notes under the table")


if __name__ == "__main__":
    main()
