# SPDX-License-Identifier: GPL-2.0
"""What a sample and a counted task's switch cost with counter delegation, and patched firmware."""

import re
from dataclasses import dataclass
from pathlib import Path

from kseries.commands.demo import ROUTES
from kseries.harness.bench import Bench
from kseries.harness.table import Row
from kseries.host import Failure

ARCH = "riscv"
FEATURES = "smcdeleg=on,ssccfg=on,smcsrind=on,sscsrind=on"
ON = r"counter delegation: \d+ counters"
OFF = "riscv_pmu_deleg=off"
KIT = Path(__file__).parent.parent / "sse" / "kit"
SCRIPT = """cp /share/sample_cost /share/pipe_trip .
    ./sample_cost >out; ./pipe_trip counted 20000 >>out; cat out"""
# It runs its loop without and with samples, each between the hints that the plugin watches for.
WATCHED = "cp /share/sample_cost .; ./sample_cost 20000000"


def delegating(bench: Bench) -> Bench:
    return bench.with_features(FEATURES)


@dataclass(frozen=True)
class Run:
    instructions: dict[str, list[float]]
    # For one sample, by unit.
    privileged: dict[str, float]


def run(bench: Bench, delegated: bool, sse: bool = True) -> Run:
    report = bench.on(repaired_qemu=True, plugins=("privileged",)).run(WATCHED)
    if bool(re.search(ON, report.console)) != delegated:
        raise Failure(f"counter delegation is {'off' if delegated else 'on'} in {bench.name}")
    if ("overflow delivery: SSE" in report.console) != sse:
        raise Failure(f"samples {'do not ' * sse}come through SSE in {bench.name}")
    idle, busy = re.findall(r"^traps=(\d+) csrs=(\d+)", report.emulator, re.MULTILINE)
    traps, csrs = (
        (int(b) - int(a)) / report.figures["samples"] for a, b in zip(idle, busy, strict=True)
    )
    return Run(bench.in_boots(SCRIPT), {"traps": round(traps, 1), "CSR accesses": round(csrs)})


def measure(bench: Bench) -> list[Row]:
    """Every kernel runs on the machine that has the extensions."""
    with delegating(bench).on(smp=1, icount=True, firmware=None).sharing() as (bench, folder):
        for program in ("sample_cost.c", "pipe_trip.c"):
            bench.kernel().build_program(KIT / program, folder)
        patched = bench.on(firmware="patched")
        stock = run(bench.stock(), False, sse=False)
        # Each with its limits for a sample and for a round trip, in percent of change.
        runs = {
            "SSE": (run(bench.on(OFF), False), {}),
            "SSE, delegation": (run(bench, True), {"sample ns": -15, "trip ns": -10}),
            "SSE, patched firmware": (run(patched.on(OFF), False), {"sample ns": -8}),
            "SSE, delegation, patched firmware": (run(patched, True), {"sample ns": -30}),
            "interrupt, delegation": (run(bench.on(ROUTES["interrupt"]), True, sse=False), {}),
            "stock, patched firmware": (run(patched.stock(), False, sse=False), {}),
        }
    rows = []
    for key, title in (("sample ns", "one IP sample"), ("trip ns", "a counted round trip")):
        for name, (ours, limits) in runs.items():
            boots = stock.instructions[key], ours.instructions[key]
            row = Row.of_boots(f"{title}: {name}", *boots, "instructions")
            rows.append(row.changes_at_most(limits[key]) if key in limits else row)
    return rows + [
        Row(f"one IP sample: {name}", count, ours.privileged[unit], unit)
        for unit, count in stock.privileged.items()
        for name, (ours, _) in runs.items()
    ]
