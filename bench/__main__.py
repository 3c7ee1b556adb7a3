import argparse
from pathlib import Path

from bench.families import SIDES
from bench.machine import describe_machine
from bench.peers import PEER_NAMES, describe_versions, select_peers
from bench.publish import DOCS, record_section, summarize
from bench.sections import SECTIONS, Settings
from bench.suite import ROOT, load_suite


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench",
        description="Checks Dwell's answers, and races it against other engines.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--sections", nargs="+", choices=SECTIONS, default=[*SECTIONS], help="what to measure")
    add("--models", nargs="+", default=["*"], metavar="GLOB", help="the names of the models")
    add("--peers", nargs="+", choices=PEER_NAMES, default=PEER_NAMES, help="the engines to race")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="thread counts")
    add("--seconds", type=float, default=1.0, help="time for one engine on one model")
    add("--cache", type=Path, default=ROOT / "build/suite", help="the folder for exported models")
    add("--publish", action="store_true", help="rewrite the results in docs/")
    add("--machine", default=describe_machine(), help="the name to publish them under")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    peers = select_peers(arguments.peers, arguments.cache)
    suite = [
        entry
        for entry in load_suite(arguments.cache, arguments.models)
        if any(peer.reads(entry) for peer in peers)
    ]
    families = [name for name in SIDES if any(map(Path(name).match, arguments.models))]
    if not suite and not families:
        raise SystemExit("No model that a peer can read matches --models")
    threads = sorted(set(arguments.threads))
    settings = Settings(suite, peers, threads, arguments.seconds, families, arguments.cache)
    footer = describe_versions(peers)
    print(f"{arguments.machine}. {footer}")

    failed = []
    for section in arguments.sections:
        tables = []
        for table in SECTIONS[section](settings):
            if table.rows or table.failed:
                print(f"\n{table.markdown()}", flush=True)
                tables.append(table)
        if any(table.failed for table in tables):
            failed.append(section)
        elif tables and arguments.publish:
            record_section(DOCS, section, arguments.machine, tables, footer)
    if arguments.publish:
        summarize(DOCS)
    if failed:
        raise SystemExit(f"Dwell failed in {', '.join(failed)}: see the notes under the tables")


if __name__ == "__main__":
    main()
