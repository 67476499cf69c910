# SPDX-License-Identifier: GPL-2.0
"""A KVM guest's counters."""

import re
from pathlib import Path

from kseries.harness.results import expect
from kseries.harness.suite import DEBUG, RV64, test

from tests.sse.common import HOST, NESTED, SAMPLE_A_LOOP, sampled


@test("kvm-counter-reset", DEBUG, HOST, full=True)
def counter_reset(bench):
    """Resetting a vCPU that holds a counter does not sleep in atomic context."""
    kernel = bench.kernel()
    includes = f"-I{kernel.headers}", f"-I{kernel.box['full']}/tools/testing/selftests/riscv/sse"
    with bench.sharing() as (bench, folder):
        kernel.build_program(Path(__file__).with_name("counter_reset.c"), folder, *includes)
        # Each has a boot of its own, as the kernel limits the rate of its complaint.
        for name, argument in (("by the guest", ""), ("by the VMM", "vmm")):
            outcome = bench.boot(f"/share/counter_reset {argument}", expected="BUG: ")
            said = re.findall("BUG: .*", outcome.console)
            yield expect(name, not outcome.status and not said, "".join(said[:1]) + outcome.output)


@test("nested-interrupt", RV64, NESTED, full=True)
def by_interrupt(bench):
    """A guest that takes overflows by interrupt keeps sampling after the first."""
    outcome = bench.boot(SAMPLE_A_LOOP, "riscv_pmu_sse=off")
    yield expect("snapshot area", "SBI PMU snapshot detected" in outcome.console)
    yield sampled(outcome, 200)
