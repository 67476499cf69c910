# SPDX-License-Identifier: GPL-2.0
"""Syscall User Dispatch on RISC-V."""

from kseries.harness.suite import RV64, test


@test("riscv-sud", RV64)
def dispatch(bench):
    """Dispatch passes the kernel's own test, exempts sigreturn, and is never restarted."""
    yield from bench.program("/kselftests/syscall_user_dispatch/sud_test 2>&1")
    yield from bench.program("/kselftests/riscv/syscall_dispatch 2>&1")
