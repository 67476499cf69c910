# SPDX-License-Identifier: GPL-2.0
"""Profile a workload with and without SSE, side by side."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from ..harness.bench import Bench
from ..harness.plot import label, svg
from ..host import Failure, debian, roots, say, tail

ROUTES = {"interrupt": "riscv_pmu_sse=off", "SSE": "riscv_pmu_sse=on"}
# Their counterparts on a machine whose cycle counter cannot overflow.
TIMERS = {"cpu-clock": "riscv_pmu_sse=off", "timer": "riscv_pmu_sse=on"}
TIMER_LINE = "sampling by timer:"
# Where interrupts come back on after the scheduler's critical sections.
ENABLE_POINTS = ("finish_task_switch", "_raw_spin_unlock_irqrestore")
ROWS = 12
SCRIPT = """set -e
{pin}perf record -q {cpus} -g -e {event} -F 999 -o perf.data -- \\
    perf bench sched pipe -l 150000 >/dev/null
perf script -i perf.data --show-lost-events -G -F pid,ip,sym >/share/samples
perf script -i perf.data -F pid,ip,sym >/share/chains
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


def flame_graph(route: str, script: str) -> str:
    """From 'perf script' with callchains, without the idle task. flamegraph.pl draws it."""
    chains = re.findall(r"^ *[1-9]\d* *\n((?:\t.*\n)+)", script, re.MULTILINE)
    stacks = [[frame.split()[1].split(".")[0] for frame in chain.splitlines()] for chain in chains]
    folded = "".join(f"{';'.join(reversed(stack))} 1\n" for stack in stacks)
    tool = debian.package("libdevel-nytprof-perl", "trixie") / "usr/share/perl5/Devel/NYTProf"
    title = f"perf bench sched pipe, delivery by {route} (QEMU)"
    box = roots.tools("toolchain", tool=tool)
    return box.shell('perl flamegraph.pl --title "$1"', title, cwd="tool", stdin=folded)


def record(bench: Bench, route: str, keep: Path | None = None) -> Profile:
    """One run with ICOUNT, so cycles are instructions. The route "stock" takes what it gets."""
    script = SCRIPT.format(pin="", cpus="-a", event="cycles")
    if route in TIMERS:
        # The work stays on the second hart, and the first has the timer.
        bench = bench.on(TIMERS[route], smp=max(bench.machine.smp, 2))
        event = "cycles" if route == "timer" else route
        script = SCRIPT.format(pin="taskset 2 ", cpus="-C 1", event=event)
    with replace(bench, name=f"pipe-{route.lower()}").sharing() as (bench, share):
        outcome = bench.on(ROUTES.get(route, ""), icount=True).boot(script)
        if route in ROUTES and f"overflow delivery: {route}" not in outcome.console:
            raise Failure(
                f"the guest did not choose {route} delivery. That takes the sse series, a CPU "
                "with Sscofpmf or the series sse-timer, and for SSE, OpenSBI 1.7 or later."
            )
        if outcome.status:
            raise Failure(f"perf failed in the guest:\n{tail(outcome.output)}")
        if keep:
            (share / "perf.data").replace(keep / f"perf-{route.lower()}.data")
            (share / "kallsyms").replace(keep / "kallsyms")
            graph = flame_graph(route, (share / "chains").read_text())
            (keep / f"flame-{route.lower()}.svg").write_text(graph)
        return Profile.parse(route, (share / "samples").read_text())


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

    parts = [label(16, 28, "perf record -a: perf bench sched pipe (QEMU)", 'font-size="17"')]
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
    return svg([*parts, label(16, bottom + 56, note, 'fill="#a84800"')], bottom + 80, 13)


def main() -> None:
    user = Bench.chosen()
    if "sse" not in user.variant.series or user.variant.arch != "riscv":
        raise Failure("the demo needs the sse series and ARCH=riscv")
    timed = TIMER_LINE in user.on(smp=2).boot("true").console
    profiles = []
    for route in TIMERS if timed else ROUTES:
        say(f"Profiling 'perf bench sched pipe' with {route} delivery...")
        profiles.append(record(user, route, keep=user.out))
    (user.out / "demo.svg").write_text(picture(profiles))
    print(f"\n{table(profiles)}\n")
    print("In out/: demo.svg, flame-*.svg, perf-*.data, and the kallsyms for them.")
