# SPDX-License-Identifier: GPL-2.0
"""What sampling costs and how true it is: stock, ours by interrupt, and ours by SSE."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

from kseries.commands.demo import ROUTES, lost_samples
from kseries.harness.bench import Bench
from kseries.harness.symbols import USER, Symbols
from kseries.harness.table import Row
from kseries.host import Failure

ARCH = "riscv"
HERE = Path(__file__).parent
RATES = ("99", "999", "5000")
# The second run at 99 is the one that counts: perf needs many samples to find its period.
# At "max" the kernel lowers its limit for good, so that comes last.
SCRIPT = """
record() {
    perf record -q -a -k monotonic -e cycles -F $2 -o data sh -c "$3" >out 2>/dev/null
    sed "s/figure:/& $1/" out
    perf script -i data --show-lost-events -F time,ip >samples; cp samples /share/$1
}
cp /share/pipe_trip .
record 99 99 './pipe_trip && ./pipe_trip'
record 999 999 ./pipe_trip
record 5000 5000 ./pipe_trip
record uneven 5000 './pipe_trip uneven'
record max max ./pipe_trip
"""
COSTS = """
cp /share/sample_cost /share/pipe_trip .
./sample_cost >out
for how in plain counted; do ./pipe_trip $how 20000 >$how; sed "s/figure:/& $how/" $how >>out; done
cat out
"""
MODULE = "insmod /share/sse_trip.ko; dmesg | grep -o 'figure: .*'"
# As many samples on any number of harts.
# The host is busy, so the kernel would find the samples too slow and throttle them.
EVERY_HART = """
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
loops=$((640000000 / $(nproc)))
seq 0 $(($(nproc) - 1)) | xargs -P0 -ICPU taskset -c CPU /share/sample_cost $loops 2000000
"""
MANY = 16
PROFILE_ROWS = 10


@dataclass(frozen=True)
class Run:
    figures: dict[str, float]
    # For each rate, the timed loop's samples outside user mode, by function.
    profiles: dict[str, Counter[str]]


def sample(bench: Bench, route: str) -> Run:
    check = f"dmesg | grep 'overflow delivery: {route}' || {{ echo no {route} delivery; exit 1; }}"
    figures = bench.on(ROUTES.get(route, "")).figures(check * (route in ROUTES) + SCRIPT)
    symbols = Symbols(bench.kernel())
    assert bench.machine.share
    profiles = {}
    for rate in (*RATES, "uneven", "max"):
        text = (bench.machine.share / rate).read_text()
        figures[f"{rate} lost"] = lost_samples(text)
        samples = [
            (float(time), int(address, 16))
            for time, address in re.findall(r"([\d.]+): +([0-9a-f]+)$", text, re.MULTILINE)
            if figures[f"{rate} start"] <= float(time) <= figures[f"{rate} end"]
        ]
        if len(samples) < 2:
            raise Failure(f"perf recorded no samples at -F {rate} with {route} delivery")
        figures[f"{rate} rate"] = (len(samples) - 1) / (samples[-1][0] - samples[0][0])
        profiles[rate] = Counter(symbols.function(address) for _, address in samples)
        del profiles[rate][USER]
    return Run(figures, profiles)


def costs(bench: Bench) -> list[Row]:
    stock = bench.stock().in_boots(COSTS)
    interrupt, sse = (bench.on(append).in_boots(COSTS) for append in ROUTES.values())
    return [
        replace(
            Row.of_boots(name, stock[key], sse[key], "instructions").changes_at_most(limit),
            others={"interrupt": mean(interrupt[key])},
            titles=("stock", "SSE"),
        )
        for name, key, limit in (
            ("one IP sample", "sample ns", 5),
            ("a pipe round trip", "plain trip ns", 1),
            ("the same with a per-task counter", "counted trip ns", 1),
        )
    ]


def rates(stock: Run, interrupt: Run, sse: Run) -> list[Row]:
    def row(name: str, key: str, unit: str = "instructions") -> Row:
        values = [run.figures[key] for run in (stock, interrupt, sse)]
        return Row(name, values[0], values[2], unit, others={"interrupt": values[1]})

    rows = []
    for rate in (*RATES, "max"):
        trip = row(f"-F {rate}: a pipe round trip", f"{rate} trip ns")
        reached = row(f"-F {rate}: rate", f"{rate} rate", "samples/s")
        lost = row(f"-F {rate}: lost", f"{rate} lost", "samples")
        if rate in RATES:
            trip = trip.at_most(round(1.01 * trip.others["interrupt"]))
            reached, lost = reached.at_least(round(0.99 * int(rate))), lost.at_most(0)
        rows += [trip, reached, lost]
    return [replace(row, titles=("stock", "SSE")) for row in rows]


def round_trips(bench: Bench) -> list[Row]:
    got = bench.figures(MODULE)
    titles = ("bare", "Linux")
    lazy = Row("inject and complete", got["bare"], got["lazy"], "instructions", titles=titles)
    fetching = replace(lazy, name="the same, fetching a6 and a7", patched=got["with regs"])
    return [lazy.at_most(got["bare"] + 250), fetching]


def per_event(bench: Bench, harts: int) -> dict[str, float]:
    bench = bench.on(smp=harts, icount=False)
    plugin = f"events,entry={Symbols(bench.kernel()).addresses['sse_entry']:x}"
    watched = bench.on(repaired_qemu=True, plugins=(plugin,))
    report = watched.run(EVERY_HART).emulator
    totals = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", report)}
    if totals["harts"] != harts:
        raise Failure(f"only {totals['harts']} of {harts} harts took a sample")
    means = {name: round(total / totals["events"], 2) for name, total in totals.items()}
    return means | {"bytes": bench.figures(MODULE)["bytes"]}


def scaling(bench: Bench) -> list[Row]:
    one, many = (per_event(bench, harts) for harts in (1, MANY))

    def row(key: str, unit: str, name: str = "one event") -> Row:
        return Row(name, one[key], many[key], unit, titles=("1 hart", f"{MANY} harts"))

    return [
        row("calls", "SBI calls").changes_at_most(1),
        row("instructions", "instructions"),
        row("atomics", "atomic operations"),
        row("shared", "of them shared").at_most(0),
        row("bytes", "bytes per hart", "a local event's memory"),
    ]


def true_profile(bench: Bench, argument: str) -> Counter[str]:
    watched = bench.on(repaired_qemu=True, plugins=("profile",))
    report = watched.run(f"cp /share/pipe_trip .; ./pipe_trip {argument}").emulator
    symbols = Symbols(bench.kernel())
    counts: Counter[str] = Counter()
    for address, count in re.findall(r"^block (\w+) (\d+)", report, re.MULTILINE):
        counts[symbols.function(int(address, 16))] += int(count)
    del counts[USER]
    return counts


def share(profile: Counter[str], name: str) -> float:
    return 100 * profile[name] / profile.total()


def distance(one: Counter[str], other: Counter[str]) -> float:
    """The share of one profile that would have to move to make it the other."""
    return sum(abs(share(one, name) - share(other, name)) for name in one | other) / 2


def accuracy(bench: Bench, runs: list[Run]) -> list[Row]:
    """The truth is from a run without sampling, for the stock kernel and for ours."""
    totals = []
    for loop, key in (("even", "5000"), ("uneven", "uneven")):
        stock_truth, truth = true_profile(bench.stock(), loop), true_profile(bench, loop)
        stock, interrupt, sse = (run.profiles[key] for run in runs)
        errors = distance(stock, stock_truth), distance(sse, truth)
        others = {"interrupt": distance(interrupt, truth)}
        name = f"distance from the true profile, {loop} loop"
        totals.append(Row(name, *errors, "%", others=others, titles=("stock", "SSE")))
    names = [name for name, _ in interrupt.most_common(3) + truth.most_common(PROFILE_ROWS)]
    return totals + [
        Row(
            name,
            share(truth, name),
            share(sse, name),
            "% of the profile",
            others={"interrupt": share(interrupt, name)},
            titles=("true", "SSE"),
        )
        for name in list(dict.fromkeys(names))[:PROFILE_ROWS]
    ]


def measure(bench: Bench) -> list[Row]:
    kernel = bench.kernel()
    with bench.on(smp=1, icount=True).sharing() as (bench, folder):
        for program in ("sample_cost.c", "pipe_trip.c"):
            kernel.build_program(HERE / "kit" / program, folder, "-pthread")
        kernel.build_module(HERE / "sse_trip.c", folder)
        runs = [sample(bench.stock(), "stock"), *(sample(bench, route) for route in ROUTES)]
        rows = costs(bench) + rates(*runs) + accuracy(bench, runs)
        return rows + round_trips(bench) + scaling(bench)
