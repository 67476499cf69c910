# SPDX-License-Identifier: GPL-2.0
"""The stack of a 32-bit task."""

from kseries.harness.results import expect
from kseries.harness.suite import RV64, test

EXIT_42 = ".globl _start; _start: li a0, 42; li a7, 93; ecall\n"


@test("stack-top", RV64)
def stack_top(bench):
    """A 32-bit task starts when its stack is not randomized."""
    with bench.sharing() as (bench, share):
        (share / "exit.s").write_text(EXIT_42)
        options = "-march=rv32i", "-mabi=ilp32", "-nostdlib", "-static"
        bench.kernel().build_program(share / "exit.s", share, *options)
        status = bench.boot("/share/exit", "norandmaps").status
    yield expect("exit status", status == 42, str(status))
