# SPDX-License-Identifier: GPL-2.0
"""What a benchmark reports."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import groupby
from math import hypot, sqrt
from statistics import mean, stdev

# A figure that varies is taken in this many boots of each kernel.
BOOTS = 4
# Student's t for 95% at BOOTS - 1 degrees of freedom, since one kernel may have all the noise.
STUDENT = 3.18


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
    # With 95% confidence, the true change is within this many points. None if measured once.
    margin: float | None = None
    # False if the target lies within the margin, so that `met` may be chance.
    decided: bool = True

    @staticmethod
    def of_boots(name: str, stock: list[float], patched: list[float], unit: str) -> Row:
        """The means of a figure from each of BOOTS boots."""
        error = hypot(stdev(stock), stdev(patched)) / sqrt(BOOTS)
        margin = 100 * STUDENT * error / mean(stock)
        return Row(name, mean(stock), mean(patched), unit, margin=margin)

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
        met, decided = self.change <= percent, abs(self.change - percent) >= (self.margin or 0)
        return replace(self, target=f"<= {percent:+g}%", met=met, decided=decided)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 or value == int(value) else f"{value:.2f}"


def tables(rows: list[Row]) -> list[list[Row]]:
    """Neighbours that have the same columns."""
    return [list(table) for _, table in groupby(rows, lambda row: list(row.columns))]


def render(rows: list[Row]) -> str:
    lines = [["", *rows[0].columns, "change", "unit", "target"]]
    for row in rows:
        verdict = ("met" if row.met else "MISSED") if row.decided else "UNDECIDED"
        target = row.target and f"{row.target} {verdict}"
        margin = "" if row.margin is None else f" ± {row.margin:.2f}"
        figures = [*map(number, row.columns.values()), f"{row.change:+.2f}%{margin}"]
        lines.append([row.name, *figures, row.unit, target])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligns = "<" + ">" * (len(rows[0].columns) + 1) + "<<"
    return "\n".join(
        "  ".join(f"{c:{a}{w}}" for c, a, w in zip(line, aligns, widths, strict=True)).rstrip()
        for line in lines
    )
