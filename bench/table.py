"""Results as Markdown, which also reads well in a terminal."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

MEAN, WORST = "**Geometric mean**", "**Worst**"


@dataclass(frozen=True)
class Column:
    heading: str
    style: str = "{:.3f}"
    worst: Callable[[list[float]], float] | None = None
    """`min` or `max`, for a ratio that the table sums up."""


@dataclass
class Table:
    title: str
    columns: list[Column]
    rows: dict[str, dict[str, float]] = field(default_factory=dict)
    """By model, and then by heading. A cell may be missing."""
    notes: list[str] = field(default_factory=list)
    failed: bool = False
    """Whether Dwell gave a wrong answer."""

    def values(self, heading: str) -> dict[str, float]:
        return {model: row[heading] for model, row in self.rows.items() if heading in row}

    def markdown(self) -> str:
        columns = [column for column in self.columns if self.values(column.heading)]
        lines = [["Model", *(column.heading for column in columns)]]
        for label, row in (self.rows | self._summary()).items():
            cells = (c.style.format(row[c.heading]) if c.heading in row else "" for c in columns)
            lines.append([label, *cells])
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
        grid = "\n".join(
            "| " + " | ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) + " |"
            for label, *cells in lines
        )
        notes = "\n".join(f"- {note}" for note in self.notes)
        return "\n\n".join(filter(None, [f"**{self.title}**", grid, notes]))

    def _summary(self) -> dict[str, dict[str, float]]:
        means, worst = {}, {}
        for column in self.columns:
            if column.worst and (values := list(self.values(column.heading).values())):
                means[column.heading] = statistics.geometric_mean(values)
                worst[column.heading] = column.worst(values)
        return {MEAN: means, WORST: worst} if means else {}
