"""Races rapidocr on ONNX Runtime against the same program under `python -m dwell.compat`."""

import json
import statistics
import sys
import time
from contextlib import ExitStack
from subprocess import PIPE, Popen
from typing import Any

from bench.contest import on_threads
from bench.table import Column, Table

PEER, DWELL = "ONNX Runtime", "Dwell"
LAUNCHERS = {PEER: [], DWELL: ["-m", "dwell.compat"]}
STAGES = {"Det": "Detection", "Cls": "Orientation", "Rec": "Recognition"}
# Long enough for the last engine's threads to stop spinning.
PAUSE = 0.2
PAGES = 7


def read_pages(threads: int, pages: int) -> dict[str, list[dict[str, Any]]]:
    """Each engine's report on each page. Both stay loaded, and take turns."""
    reports: dict[str, list[dict[str, Any]]] = {name: [] for name in LAUNCHERS}
    with ExitStack() as stack:
        readers = {}
        for name, launcher in LAUNCHERS.items():
            command = [sys.executable, *launcher, "-m", "bench.ocr_reader", str(threads)]
            process = Popen(command, stdin=PIPE, stdout=PIPE, text=True)
            readers[name] = stack.enter_context(process)
        for page in range(pages):
            for name in sorted(readers, reverse=page % 2 == 1):
                reader = readers[name]
                assert reader.stdin and reader.stdout
                time.sleep(PAUSE)
                print(page, file=reader.stdin, flush=True)
                if not (line := reader.stdout.readline()):
                    raise SystemExit(f"rapidocr failed on {name}")
                reports[name].append(json.loads(line))
    return reports


def measure(threads: int) -> Table:
    reports = read_pages(threads, 1 + PAGES)
    for ours, theirs in zip(reports[DWELL], reports[PEER], strict=True):
        if ours["read"] != theirs["read"]:
            raise SystemExit(f"Dwell read {ours['read']}, but {PEER} {theirs['read']}")
    columns = [Column(PEER, "{:.1f}"), Column(DWELL, "{:.1f}"), Column("Speed-up", "{:.2f}")]
    table = Table(
        f"Model time in rapidocr, {on_threads(threads)}, median ms per page",
        columns,
    )
    rows = {label: [stage] for stage, label in STAGES.items()} | {"All three": list(STAGES)}
    for label, stages in rows.items():
        # The first page warms up.
        row = {
            name: statistics.median(sum(page["ms"][stage] for stage in stages) for page in read[1:])
            for name, read in reports.items()
        }
        table.rows[label] = row | {"Speed-up": row[PEER] / row[DWELL]}
    return table
