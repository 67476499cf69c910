# SPDX-License-Identifier: GPL-2.0
"""The safeguards of riscv-sud, and the tests that miss each."""

from kseries.harness.mutation import FALSE, named

MUTATIONS = {
    "restart after dispatch": (
        *("arch/riscv/kernel/traps.c", "current->syscall_dispatch.on_dispatch", FALSE),
        *(named("riscv-sud"), "like_a_restart"),
    ),
    "exempt trampoline": (
        *("arch/riscv/kernel/signal.c", "regs->epc == (unsigned long)trampoline + 8", FALSE),
        *(named("riscv-sud"), "sigreturn_is_exempt"),
    ),
}
