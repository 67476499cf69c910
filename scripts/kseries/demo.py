# SPDX-License-Identifier: GPL-2.0
"""Profile a pipe ping-pong under both delivery routes, and compare the profiles."""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from . import guest
from .benchmarks.plot import label
from .build import Kernel
from .host import Failure, say, tail
from .settings import Machine, Variant
from .tree import Tree

ROUTES = {"interrupt": "riscv_pmu_sse=off", "SSE": "riscv_pmu_sse=on"}
# Where interrupts come back on after the scheduler's critical sections.
ENABLE_POINTS = ("finish_task_switch", "_raw_spin_unlock_irqrestore")
ROWS = 12
SCRIPT = """set -e
perf record -q -a -e cycles -F 999 -o perf.data -- perf bench sched pipe -l 150000 >/dev/null
perf script -i perf.data --show-lost-events -F pid,ip,sym >/share/samples
cp perf.data /proc/kallsyms /share
"""


def lost_samples(script: str) -> int:
    """From 'perf script --show-lost-events'."""
    return sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", script)))


@dataclass(frozen=True)
class Profile:
    route: str
    samples: Counter[str]
    lost: int

    @staticmethod
    def parse(route: str, script: str) -> Profile:
        """From 'perf script'. The idle task's samples are left out."""
        lines = re.findall(r"^ *(\d+) +[0-9a-f]+ (\S+)", script, re.MULTILINE)
        # The compiler names its copies of a function like finish_task_switch.isra.0.
        samples = Counter(symbol.split(".")[0] for pid, symbol in lines if int(pid))
        if not samples:
            raise Failure(f"perf recorded no samples with {route} delivery")
        return Profile(route, samples, lost_samples(script))

    def share(self, *symbols: str) -> float:
        return 100 * sum(self.samples[symbol] for symbol in symbols) / self.samples.total()

    def top(self) -> list[tuple[str, float]]:
        return [(symbol, self.share(symbol)) for symbol, _ in self.samples.most_common(ROWS)]

    def summary(self) -> list[str]:
        return [
            f"{self.share(*ENABLE_POINTS):.1f}% in the two marked functions",
            f"{self.samples.total()} samples, {self.lost} lost",
        ]


def record(kernel: Kernel, machine: Machine, route: str, keep: Path | None = None) -> Profile:
    """One run with ICOUNT, so cycles are instructions. The route "stock" takes what it gets."""
    with tempfile.TemporaryDirectory(dir=kernel.folder) as share:
        append = f"{machine.append} {ROUTES.get(route, '')}"
        machine = replace(machine, icount=True, append=append, share=Path(share))
        outcome = guest.boot(kernel, machine, SCRIPT, name=f"pipe-{route.lower()}")
        if route in ROUTES and f"overflow delivery: {route}" not in outcome.console:
            raise Failure(
                f"the guest did not choose {route} delivery. That takes the sse series, "
                "a CPU with Sscofpmf and, for SSE, OpenSBI 1.7 or later."
            )
        if outcome.status:
            raise Failure(f"perf failed in the guest:\n{tail(outcome.output)}")
        if keep:
            Path(share, "perf.data").replace(keep / f"perf-{route.lower()}.data")
            (keep / "kallsyms").write_bytes(Path(share, "kallsyms").read_bytes())
        return Profile.parse(route, Path(share, "samples").read_text())


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def table(profiles: list[Profile]) -> str:
    columns = [
        [f"Delivery by {profile.route}", ""]
        + [f"{share:5.1f}% {name}{' *' * (name in ENABLE_POINTS)}" for name, share in profile.top()]
        + ["", *profile.summary()]
        for profile in profiles
    ]
    rows = zip_longest(*columns, fillvalue="")
    lines = ["".join(clip(cell, 41).ljust(42) for cell in row).rstrip() for row in rows]
    return "\n".join([*lines, "", "* Only turns interrupts back on after a critical section."])


def picture(profiles: list[Profile]) -> str:
    """The same comparison as an SVG bar chart, both halves on one scale."""
    bottom = 96 + 22 * ROWS
    scale = 170 / max(profile.top()[0][1] for profile in profiles)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="900" height="{bottom + 80}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        label(16, 28, "perf record -a: perf bench sched pipe (QEMU)", 'font-size="17"'),
    ]
    for column, profile in enumerate(profiles):
        left = 16 + 440 * column
        parts.append(label(left, 64, f"Delivery by {profile.route}", 'font-weight="bold"'))
        for row, (name, share) in enumerate(profile.top()):
            y = 90 + 22 * row
            colour = "#d95f02" if name in ENABLE_POINTS else "#4477aa"
            parts += [
                label(left + 200, y, clip(name, 28), 'text-anchor="end"'),
                f'<rect x="{left + 208}" y="{y - 12}" width="{share * scale:.1f}" '
                f'height="15" fill="{colour}"/>',
                label(left + 213 + share * scale, y, f"{share:.1f}%"),
            ]
        parts += [label(left, bottom + 18 * n, line) for n, line in enumerate(profile.summary())]
    note = f"Marked in orange: {' and '.join(ENABLE_POINTS)}, where interrupts come back on."
    return "\n".join([*parts, label(16, bottom + 56, note, 'fill="#a84800"'), "</svg>\n"])


def demo(tree: Tree, variant: Variant, machine: Machine) -> None:
    if "sse" not in variant.series or variant.arch != "riscv":
        raise Failure("the demo needs the sse series and ARCH=riscv")
    kernel = Kernel(tree, variant).build()
    out = tree.project / "out"
    profiles = []
    for route in ROUTES:
        say(f"Profiling 'perf bench sched pipe' with {route} delivery...")
        profiles.append(record(kernel, machine, route, keep=out))
    (out / "demo.svg").write_text(picture(profiles))
    print(f"\n{table(profiles)}\n")
    print("In out/: demo.svg, perf-interrupt.data, perf-sse.data, and the kallsyms for them.")
