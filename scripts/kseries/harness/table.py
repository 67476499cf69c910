# SPDX-License-Identifier: GPL-2.0
"""What a benchmark reports."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import groupby


@dataclass(frozen=True)
class Row:
    name: str
    stock: float
    patched: float
    unit: str
    target: str = ""
    met: bool = True
    # More columns, by their titles.
    others: dict[str, float] = field(default_factory=dict)
    # What `stock` and `patched` stand for.
    titles: tuple[str, str] = ("stock", "patched")

    @property
    def columns(self) -> dict[str, float]:
        return {self.titles[0]: self.stock, **self.others, self.titles[1]: self.patched}

    @property
    def change(self) -> float:
        return 100 * (self.patched / self.stock - 1) if self.stock else 0

    def at_most(self, limit: float) -> Row:
        return replace(self, target=f"<= {limit:g}", met=self.patched <= limit)

    def at_least(self, limit: float) -> Row:
        return replace(self, target=f">= {limit:g}", met=self.patched >= limit)

    def changes_at_most(self, percent: float) -> Row:
        return replace(self, target=f"<= {percent:+g}%", met=self.change <= percent)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 or value == int(value) else f"{value:.2f}"


def tables(rows: list[Row]) -> list[list[Row]]:
    """Neighbours that have the same columns."""
    return [list(table) for _, table in groupby(rows, lambda row: list(row.columns))]


def render(rows: list[Row]) -> str:
    lines = [["", *rows[0].columns, "change", "unit", "target"]]
    for row in rows:
        target = row.target and f"{row.target} {'met' if row.met else 'MISSED'}"
        figures = [*map(number, row.columns.values()), f"{row.change:+.2f}%"]
        lines.append([row.name, *figures, row.unit, target])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligns = "<" + ">" * (len(rows[0].columns) + 1) + "<<"
    return "\n".join(
        "  ".join(f"{c:{a}{w}}" for c, a, w in zip(line, aligns, widths, strict=True)).rstrip()
        for line in lines
    )
