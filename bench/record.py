"""The file of every published table. It is also the only store of them, so it can be read back.

Under each section's heading, each machine has a heading of its own and the tables measured on it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bench.captions import CAPTIONS

Record = dict[str, dict[str, str]]
"""Markdown, by section and then by machine."""

OPENING = """# Performance tables

`python -m bench --publish` writes this file. A run replaces the sections that it measured, for the
machine that it ran on. [Performance](performance.md) has the method and a summary."""


@dataclass(frozen=True)
class Grid:
    """A table as it was printed."""

    section: str
    machine: str
    title: str
    rows: dict[str, dict[str, str]]
    """By label, and then by heading. Empty cells are left out."""


def _under_headings(marker: str, text: str) -> dict[str, str]:
    _, *parts = re.split(rf"^{marker} (.*)$", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))


def parse_record(text: str) -> Record:
    sections = {caption.heading: section for section, caption in CAPTIONS.items()}
    bodies = _under_headings("##", text)
    if unknown := bodies.keys() - sections.keys():
        raise ValueError(f"no section has the heading {min(unknown)!r}, and its figures would go")
    return {sections[heading]: _under_headings("###", body) for heading, body in bodies.items()}


def format_record(record: Record) -> str:
    paragraphs = [OPENING]
    for section, caption in CAPTIONS.items():
        if machines := record.get(section):
            paragraphs += [f"## {caption.heading}", f"`--sections {section}`. {caption.text}"]
            paragraphs += [f"### {name}\n\n{tables}" for name, tables in sorted(machines.items())]
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs) + "\n"


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip("|").split("|")]


def grids(record: Record, section: str) -> Iterator[Grid]:
    for machine, tables in sorted(record.get(section, {}).items()):
        for title, body in re.findall(r"^\*\*(.*)\*\*\n\n((?:\|.*\n?)+)", tables, re.MULTILINE):
            (_, *headings), _, *lines = map(_cells, body.splitlines())
            rows = {
                label: {key: cell for key, cell in zip(headings, cells, strict=True) if cell}
                for label, *cells in lines
            }
            yield Grid(section, machine, title, rows)
