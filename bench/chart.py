"""Draws Dwell's lead on each model, for every machine that has run the two main races."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.record import Grid, Record
from bench.summary import leads, race_name, races

INCHES_PER_MACHINE = 7.5


def _draw_panel(panel: Any, by_threads: Sequence[Grid]) -> None:
    models = list(dict.fromkeys(model for grid in by_threads for model in leads(grid)))
    height = 0.8 / len(by_threads)
    for index, grid in enumerate(by_threads):
        places = [models.index(model) - 0.4 + (index + 0.5) * height for model in leads(grid)]
        threads = race_name(grid).rpartition(", ")[2]
        bars = panel.barh(places, list(leads(grid).values()), height, label=threads)
        panel.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set_yticks(range(len(models)), models)
    panel.set_ylim(len(models) - 0.4, -0.6)
    panel.spines[["top", "right"]].set_visible(False)


def _draw_machine(figure: Any, tables: Sequence[Grid]) -> None:
    """Float on the left, and each group of 8-bit files on the right."""
    groups: dict[str, list[Grid]] = {}
    for grid in tables:
        groups.setdefault(race_name(grid).rpartition(", ")[0], []).append(grid)
    left, *right = groups
    panels = figure.subplot_mosaic(
        [[left, label] for label in right],
        height_ratios=[len(leads(groups[label][0])) for label in right],
        sharex=True,
    )
    for label, panel in panels.items():
        _draw_panel(panel, groups[label])
        panel.set_title(label, fontsize=10)
        panel.legend(loc="best", frameon=False, fontsize=8)


def draw_chart(record: Record, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    floats, quantized = ({grid.machine for grid in races(record, [s])} for s in ("f32", "int8"))
    machines = sorted(floats & quantized)
    if not machines:
        return
    tables = races(record, ["f32", "int8"])
    figure = Figure(figsize=(11, INCHES_PER_MACHINE * len(machines)), layout="constrained")
    parts = figure.subfigures(len(machines), squeeze=False).flat
    for part, machine in zip(parts, machines, strict=True):
        part.suptitle(f"Dwell's speed over the fastest peer's: {machine}")
        _draw_machine(part, [grid for grid in tables if grid.machine == machine])
    # Plain text and fixed identifiers keep the file small and its differences readable.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dwell"}):
        figure.savefig(path, metadata={"Date": None})
