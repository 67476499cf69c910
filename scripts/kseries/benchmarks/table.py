# SPDX-License-Identifier: GPL-2.0
"""What a benchmark is given, and what it reports."""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from .. import guest
from ..build import Kernel
from ..host import Failure, tail
from ..settings import Machine, Variant
from ..tree import Tree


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


@dataclass(frozen=True)
class Lab:
    name: str
    tree: Tree
    variant: Variant
    machine: Machine

    def kernels(self, *series: str) -> tuple[Kernel, Kernel]:
        """The stock kernel, and one with only these series."""
        patched = self.tree.catalog.with_dependencies(list(series))
        stock = Kernel(self.tree, replace(self.variant, series=())).build()
        return stock, Kernel(self.tree, replace(self.variant, series=tuple(patched))).build()

    @contextlib.contextmanager
    def sharing(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.tree.project / "out") as name:
            yield Path(name)

    def run(self, kernel: Kernel, machine: Machine, script: str) -> guest.Outcome:
        machine = replace(machine, timeout=machine.timeout or 1800)
        outcome = guest.boot(kernel, machine, f"set -e\n{script}", name=f"bench-{self.name}")
        if outcome.status:
            raise Failure(f"the benchmark failed on {kernel.name}:\n{tail(outcome.output)}")
        return outcome

    def figures(self, kernel: Kernel, machine: Machine, script: str) -> dict[str, float]:
        """Run a script that prints lines of the form 'figure: <name> <number>'."""
        output = self.run(kernel, machine, script).output
        lines = re.findall(r"^figure: (.+) ([\d.]+)$", output, re.MULTILINE)
        return {name.strip(): float(value) for name, value in lines}


def compile_program(kernel: Kernel, name: str, share: Path, *more: str) -> None:
    """Build <name>.c in this folder for the guest."""
    options = (*more, "-O2", "-Wall", "-Werror", "-pthread", "-o", f"{{share}}/{name}")
    kernel.tool("gcc", *options, f"{{source}}/{name}.c", share=share, source=Path(__file__).parent)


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
