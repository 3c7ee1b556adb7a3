"""Adds results to the file of tables, and from that rewrites the summary, losses and chart.

`python -m bench.publish` does the second half alone, as after a merge of that file.
"""

import argparse
from pathlib import Path

from bench.chart import draw_chart
from bench.record import format_record, parse_record
from bench.suite import ROOT
from bench.summary import list_of_losses, summary_table
from bench.table import Table

DOCS = ROOT / "docs"
PAGE, TABLES, CHART = "performance.md", "performance-tables.md", "performance.svg"


def _fill(page: str, name: str, body: str) -> str:
    before, start, rest = page.partition(f"<!-- bench:{name} -->\n")
    _, end, after = rest.partition("<!-- end -->")
    if not end:
        raise SystemExit(f"{PAGE} has no place marked for the {name}")
    return f"{before}{start}{body}\n{end}{after}"


def record_section(
    docs: Path, section: str, machine: str, tables: list[Table], footer: str
) -> None:
    record = parse_record((docs / TABLES).read_text())
    body = "\n\n".join([*(table.markdown() for table in tables), footer])
    record.setdefault(section, {})[machine] = body
    (docs / TABLES).write_text(format_record(record))


def summarize(docs: Path) -> None:
    record = parse_record((docs / TABLES).read_text())
    (docs / TABLES).write_text(format_record(record))
    page = _fill((docs / PAGE).read_text(), "summary", summary_table(record, TABLES))
    (docs / PAGE).write_text(_fill(page, "losses", list_of_losses(record)))
    draw_chart(record, docs / CHART)


if __name__ == "__main__":
    argparse.ArgumentParser("python -m bench.publish", description=__doc__).parse_args()
    summarize(DOCS)
