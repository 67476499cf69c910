# SPDX-License-Identifier: GPL-2.0
"""Without Sscofpmf: what a sample by timer costs and how true it is, against stock's cpu-clock."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from kseries.harness.bench import Bench
from kseries.harness.symbols import USER, Symbols
from kseries.harness.table import Row
from kseries.host import Failure

from tests.sse import bench_sse

ARCH = "riscv"
HERE = Path(__file__).parent
TITLES = ("cpu-clock", "timer")
# The second hart works, and the first has perf and the timer. Time counts both harts' instructions.
PIPE = """cp /share/pipe_trip .
taskset 2 ./pipe_trip {loop} >out; sed 's/figure:/& plain/' out
taskset 1 perf record -q -C 1 -k monotonic -e {event} -F 5000 -m 4M taskset 2 ./pipe_trip {loop}
perf script -F time,period,ip >/share/samples
"""
# Without /proc/kcore, perf does not know a module's symbols.
LOCK = """insmod /share/contend.ko contend={contend}
grep -w -e hold_lock -e lock_free /proc/kallsyms
taskset 1 perf record -q -C 1 -e {event} -F 5000 sleep 0.4
perf script -F period,ip
"""


@dataclass(frozen=True)
class Run:
    cost: float
    # In the SSE event alone, from the trap into firmware to the return.
    event: float
    profile: Counter[str]


def pipe(bench: Bench, event: str, loop: str) -> Run:
    symbols = Symbols(bench.kernel())
    entry = symbols.addresses.get("sse_entry", 0)
    watched = bench.on(repaired_qemu=True, plugins=(f"events,entry={entry:x}",))
    outcome = watched.run(PIPE.format(event=event, loop=loop))
    got, totals = outcome.figures, dict(re.findall(r"(\w+)=(\d+)", outcome.emulator))
    assert bench.machine.share
    text = (bench.machine.share / "samples").read_text()
    samples = [
        (symbols.function(int(address, 16)), int(period))
        for time, period, address in re.findall(r"([\d.]+): +(\d+) +(\w+)$", text, re.MULTILINE)
        if got["start"] <= float(time) <= got["end"]
    ]
    profile: Counter[str] = Counter()
    for function, period in samples:
        profile[function] += period
    del profile[USER]
    added = 1e9 * (got["end"] - got["start"] - got["plain end"] + got["plain start"])
    return Run(
        added / len(samples), int(totals["instructions"]) / max(int(totals["events"]), 1), profile
    )


def locked_share(bench: Bench, event: str, contend: int) -> float:
    assert bench.machine.share
    bench.kernel().build_module(HERE / "contend.c", bench.machine.share)
    # The harts take short turns, as if they ran side by side.
    machine = bench.on(strict=("timeslice=500", "icache=off"))
    output = machine.run(LOCK.format(event=event, contend=contend)).output
    starts = {name: int(start, 16) for start, name in re.findall(r"(\w+) t (\w+)", output)}
    # The two functions are neighbours, and equally long.
    size = abs(starts["hold_lock"] - starts["lock_free"])
    profile: Counter[str] = Counter()
    for period, address in re.findall(r"^ *(\d+) +(\w+)$", output, re.MULTILINE):
        names = (name for name, start in starts.items() if 0 <= int(address, 16) - start < size)
        profile[next(names, "")] += int(period)
    if not profile["hold_lock"] + profile["lock_free"]:
        raise Failure(f"no sample of {event} is in the module that takes the lock")
    return bench_sse.share(profile, "hold_lock")


def measure(bench: Bench) -> list[Row]:
    rows = []
    with bench.on(smp=2, icount=True, features="sscofpmf=off").sharing() as (bench, folder):
        bench.kernel().build_program(bench_sse.HERE / "kit/pipe_trip.c", folder)
        sides = ((bench.stock(), "cpu-clock"), (bench, "cycles"))
        for loop in ("even", "uneven"):
            runs = [pipe(side, event, loop) for side, event in sides]
            truths = [bench_sse.true_profile(side.on(smp=1), loop) for side, _ in sides]
            stock, ours = map(bench_sse.distance, (run.profile for run in runs), truths)
            name = f"distance from the true profile, {loop} loop"
            rows.append(Row(name, stock, ours, "%", titles=TITLES))
        clock, timer = runs
        rows += [
            Row(name, stock, ours, "instructions", titles=TITLES)
            for name, stock, ours in (
                ("one sample", clock.cost, timer.cost),
                ("on the sampled hart", clock.cost, timer.event),
                ("on the sender", 0, timer.cost - timer.event),
            )
        ]
        for contend, who in enumerate(("is idle", "waits for it")):
            stock, ours = (locked_share(side, event, contend) for side, event in sides)
            name = f"a lock that is held half the time, while the sender {who}"
            rows.append(Row(name, stock, ours, "% of the profile", titles=TITLES))
    return rows
