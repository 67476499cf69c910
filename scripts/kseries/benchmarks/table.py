# SPDX-License-Identifier: GPL-2.0
"""What a benchmark is given, and what it reports."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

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

    def figures(self, kernel: Kernel, machine: Machine, script: str) -> dict[str, float]:
        """Run a script that prints lines of the form 'figure: <name> <number>'."""
        machine = replace(machine, timeout=machine.timeout or 1800)
        outcome = guest.boot(kernel, machine, f"set -e\n{script}", name=f"bench-{self.name}")
        if outcome.status:
            raise Failure(f"the benchmark failed on {kernel.name}:\n{tail(outcome.output)}")
        lines = re.findall(r"^figure: (.+) ([\d.]+)$", outcome.output, re.MULTILINE)
        return {name.strip(): float(value) for name, value in lines}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 or value == int(value) else f"{value:.2f}"


def render(rows: list[Row]) -> str:
    lines = [["", "stock", "patched", "change", "unit", "target"]]
    for row in rows:
        target = row.target and f"{row.target} {'met' if row.met else 'MISSED'}"
        figures = [number(row.stock), number(row.patched), f"{row.change:+.2f}%"]
        lines.append([row.name, *figures, row.unit, target])
    widths = [max(len(line[i]) for line in lines) for i in range(6)]
    return "\n".join(
        "  ".join(f"{c:{a}{w}}" for c, a, w in zip(line, "<>>><<", widths, strict=True)).rstrip()
        for line in lines
    )
