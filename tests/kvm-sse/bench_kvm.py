# SPDX-License-Identifier: GPL-2.0
"""What SSE in KVM costs a guest that does not use it, and what an event and a sample cost."""

from pathlib import Path

from kseries.harness.bench import Bench
from kseries.harness.table import Row
from kseries.host import Failure

ARCH = "riscv"
HERE = Path(__file__).parent
EXITS = {"call": "an SBI call that KVM answers", "trip": "the same, and an exit to the VMM"}
SAMPLE = "cp /share/sample_cost .; ./sample_cost 200000000 1000000"


def measure(bench: Bench) -> list[Row]:
    """With all series, as any of them may have touched the way out of a guest and back."""
    bench = bench.built(series=tuple(bench.tree.catalog.names))
    kernel = bench.kernel()
    selftests = f"-I{kernel.box['full']}/tools/testing/selftests/riscv/sse"
    with bench.on(smp=1, icount=True, repaired_qemu=True).sharing() as (bench, folder):
        kernel.build_program(HERE / "exits.c", folder, f"-I{kernel.headers}", selftests)
        kernel.build_program(HERE.parent / "sse/kit/sample_cost.c", folder)
        stock = bench.stock().figures("/share/exits")
        off, idle = bench.figures("/share/exits"), bench.figures("/share/exits on")
        before, after = (one.on(nested="").run(SAMPLE) for one in (bench.stock(), bench))
    if "overflow delivery: SSE" not in after.console:
        raise Failure("the guest did not take its overflows through SSE")

    rows = [
        Row(f"{title}, SSE {state}", stock[key], ours[key], "instructions").changes_at_most(1)
        for key, title in EXITS.items()
        for state, ours in (("off", off), ("idle", idle))
    ]
    samples = before.figures["sample ns"], after.figures["sample ns"]
    rows.append(Row("one IP sample in a guest", *samples, "instructions"))
    costs, titles = (idle["call"], idle["event"]), ("an SBI call", "an event")
    return [*rows, Row("inject and complete", *costs, "instructions", titles=titles)]
