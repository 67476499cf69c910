# SPDX-License-Identifier: GPL-2.0
"""Measure the stock kernel against the patched one. [BENCH=name]

tests/<series>/bench_<name>.py has the ARCH to run on, and a measure() that returns rows.
"""

import json
from dataclasses import asdict, replace

from ..harness import suite
from ..harness.bench import Bench
from ..harness.plot import plot
from ..harness.table import render, tables
from ..host import Failure, say, settings, write_if_changed


def main() -> None:
    user, chosen = Bench.chosen(), settings.text("BENCH")
    found = {
        module.__name__.rpartition(".bench_")[2]: (series, module)
        for series, module in suite.modules(user.tree, "bench_*")
    }
    if chosen and chosen not in found:
        advice = settings.suggest(chosen, found, "no such benchmark.")
        raise Failure(f"BENCH={chosen}: {advice} The benchmarks are: {' '.join(found)}")
    names = [chosen] if chosen else list(found)
    if settings.text("ARCH"):
        names = [name for name in names if user.variant.arch == found[name][1].ARCH]
    if not names:
        raise Failure(f"ARCH={user.variant.arch} has no such benchmark; leave ARCH out")

    for name in names:
        series, module = found[name]
        bench = user.only(series).built(arch=module.ARCH, source=None)
        bench = bench.on(timeout=user.machine.timeout or 1800)
        rows = module.measure(replace(bench, name=f"bench-{name}"))
        title = f"{name}: measured in QEMU, not on hardware"
        print(title, *map(render, tables(rows)), sep="\n\n", flush=True)
        report = {"format": 1, "benchmark": name, "emulated": True, "profile": user.variant.profile}
        report |= {"llvm": user.variant.llvm, "rows": [asdict(row) for row in rows]}
        path = user.out / f"bench-{name}.json"
        write_if_changed(path, json.dumps(report, indent=1) + "\n")
        write_if_changed(path.with_suffix(".svg"), plot(title, rows))
        say(f"Saved in out/{path.name} and out/{path.stem}.svg")
