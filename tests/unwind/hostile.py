# SPDX-License-Identifier: GPL-2.0
"""The kernel's unwinder, on registers that lead nowhere."""

from pathlib import Path

from kseries.harness.results import expect
from kseries.harness.suite import RV64, test
from kseries.harness.symbols import Symbols


@test("hostile-registers", RV64)
def hostile(bench):
    """A walk from any sp, s0 and ra ends, and takes no fault."""
    with bench.sharing() as (bench, folder):
        bench.kernel().build_module(Path(__file__).with_suffix(".c"), folder)
        walk = Symbols(bench.kernel()).addresses["stack_trace_save_regs"]
        outcome = bench.boot(f"insmod /share/hostile.ko walk={walk:#x}")
    yield expect("every walk ends", outcome.status == 0, outcome.output)
