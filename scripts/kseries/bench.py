# SPDX-License-Identifier: GPL-2.0
"""Run the benchmarks: stock against patched, as tables, JSON and a plot."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, replace

from . import settings
from .benchmarks import arm64, percpu, probes, sse, tlb
from .benchmarks.plot import plot
from .benchmarks.table import Lab, Row, render, tables
from .host import Failure, say, write_if_changed
from .settings import Machine, Variant
from .tree import Tree

BENCHMARKS: dict[str, tuple[str, Callable[[Lab], list[Row]]]] = {
    "sse": ("riscv", sse.measure),
    "percpu": ("riscv", percpu.measure),
    "probes": ("riscv", probes.measure),
    "tlb": ("riscv", tlb.measure),
    "arm64": ("arm64", arm64.measure),
}


def run(tree: Tree, variant: Variant, machine: Machine, chosen: str) -> None:
    if chosen and chosen not in BENCHMARKS:
        advice = settings.suggest(chosen, BENCHMARKS, "no such benchmark.")
        raise Failure(f"BENCH={chosen}: {advice} The benchmarks are: {' '.join(BENCHMARKS)}")
    names = [chosen] if chosen else list(BENCHMARKS)
    if settings.text("ARCH"):
        names = [name for name in names if BENCHMARKS[name][0] == variant.arch]
    if not names:
        raise Failure(f"ARCH={variant.arch} has no such benchmark; leave ARCH out")

    for name in names:
        arch, measure = BENCHMARKS[name]
        rows = measure(Lab(name, tree, replace(variant, arch=arch), machine))
        title = f"{name}: measured in QEMU, not on hardware"
        print(title, *map(render, tables(rows)), sep="\n\n", flush=True)
        report = {"format": 1, "benchmark": name, "emulated": True, "profile": variant.profile}
        report |= {"llvm": variant.llvm, "rows": [asdict(row) for row in rows]}
        path = tree.project / "out" / f"bench-{name}.json"
        write_if_changed(path, json.dumps(report, indent=1) + "\n")
        write_if_changed(path.with_suffix(".svg"), plot(title, rows))
        say(f"Saved in out/{path.name} and out/{path.stem}.svg")
