# SPDX-License-Identifier: GPL-2.0
"""What SSE in KVM costs a guest that does not use it, and what an event and a sample cost."""

import re
import statistics
from pathlib import Path

from kseries.commands.demo import ROUTES
from kseries.harness.bench import Bench
from kseries.harness.table import Row
from kseries.host import Failure

ARCH = "riscv"
HERE = Path(__file__).parent
EXITS = {"call": "an SBI call that KVM answers", "trip": "the same, and an exit to the VMM"}
# The VMM shares the one CPU, and now and then has work of its own.
SAMPLE = (
    "cp /share/sample_cost .; sleep 12; for n in 1 2 3; do ./sample_cost 100000000 200000; done"
)


def sample_cost(bench: Bench, route: str) -> float:
    outcome = bench.on(ROUTES[route], nested="").run(SAMPLE)
    counts = [int(count) for count in re.findall(r"samples (\d+)", outcome.output)]
    if f"overflow delivery: {route}" not in outcome.console or min(counts) < 900:
        raise Failure(f"the guest did not take 1,000 samples by {route}:\n{outcome.output}")
    return statistics.median(map(int, re.findall(r"sample ns (\d+)", outcome.output)))


def measure(bench: Bench) -> list[Row]:
    kernel = bench.kernel()
    selftests = f"-I{kernel.box['full']}/tools/testing/selftests/riscv/sse"
    with bench.on(smp=1, icount=True, repaired_qemu=True).sharing() as (bench, folder):
        kernel.build_program(HERE / "exits.c", folder, f"-I{kernel.headers}", selftests)
        kernel.build_program(HERE.parent / "sse/kit/sample_cost.c", folder)
        stock = bench.stock().figures("/share/exits")
        off, idle = bench.figures("/share/exits"), bench.figures("/share/exits on")
        interrupt, sse = (sample_cost(bench, route) for route in ROUTES)

    rows = [
        Row(f"{title}, SSE {state}", stock[key], ours[key], "instructions").changes_at_most(1)
        for key, title in EXITS.items()
        for state, ours in (("off", off), ("idle", idle))
    ]
    routes = ("interrupt", "SSE")
    rows.append(Row("one IP sample in a guest", interrupt, sse, "instructions", titles=routes))
    costs, titles = (idle["call"], idle["event"]), ("an SBI call", "an event")
    return [*rows, Row("inject and complete", *costs, "instructions", titles=titles)]
