"""What the races come to: a row for each, and the models on which Dwell loses."""

from collections.abc import Iterable

from bench.captions import CAPTIONS
from bench.contest import LEAD, PEAK, TWIN
from bench.record import Grid, Record, grids
from bench.table import MEAN, WORST

RACES = ("f32", "int8", "bf16", "avx2", "sse41")


def leads(grid: Grid) -> dict[str, float]:
    return {
        model: float(row[LEAD].removesuffix("x"))
        for model, row in grid.rows.items()
        if LEAD in row and model not in (MEAN, WORST)
    }


def race_name(grid: Grid) -> str:
    return grid.title.removesuffix(", median ms")


def races(record: Record, sections: Iterable[str] = RACES) -> list[Grid]:
    """The tables in which a peer ran, by machine."""
    found = (grid for section in sections for grid in grids(record, section) if leads(grid))
    return sorted(found, key=lambda grid: grid.machine)


def _peers(grid: Grid) -> list[str]:
    headings = {heading for row in grid.rows.values() for heading in row}
    others = (name for name in headings - {LEAD, PEAK, TWIN} if not name.startswith("Dwell"))
    return sorted(others, key=str.lower)


def summary_table(record: Record, tables_file: str) -> str:
    lines = [
        "| Machine | Race | Peers | Models | Geometric mean | Worst |",
        "|---|---|---|--:|--:|--:|",
    ]
    last_machine = None
    for grid in races(record):
        cells = [
            grid.machine if grid.machine != last_machine else "",
            f"[{race_name(grid)}]({tables_file}#{CAPTIONS[grid.section].anchor})",
            ", ".join(_peers(grid)),
            str(len(leads(grid))),
            grid.rows[MEAN][LEAD],
            grid.rows[WORST][LEAD],
        ]
        lines.append(f"| {' | '.join(cells)} |")
        last_machine = grid.machine
    return "\n".join(lines)


def list_of_losses(record: Record) -> str:
    lines = []
    for grid in races(record):
        slowest_first = sorted(leads(grid).items(), key=lambda pair: pair[1])
        if losses := [f"`{model}` {lead:.2f}x" for model, lead in slowest_first if lead < 1]:
            lines.append(f"- **{grid.machine}; {race_name(grid)}:** {', '.join(losses)}.")
    return "\n".join(lines) or "No peer is faster on any model of these races."
