# SPDX-License-Identifier: GPL-2.0
"""The safeguards of unwind, and the tests that miss each."""

from kseries.harness.mutation import FALSE, case, oops

from tests.sse.mutations import (
    CHAIN,
    UNWINDER,
)

FRAME_CHECKS = """!stack_advance(task, &stack, (unsigned long)frame) ||
\t\t\t     !fp_is_valid(fp, &stack)"""
BAD_WALK = oops("Unable to handle kernel", "walk_stackframe")
MUTATIONS = {
    "stack bounds": (
        *(UNWINDER, FRAME_CHECKS, FALSE),
        *(case("sse_perf", "callchain_from_unmapped_stack"), BAD_WALK),
    ),
    "pt_regs bounds": (
        *(UNWINDER, "stack.high - sp < sizeof(*regs)", FALSE),
        *(case("sse_perf", "callchain_from_forged_frame"), BAD_WALK),
    ),
    "interrupt stack": (UNWINDER, "IS_ENABLED(CONFIG_IRQ_STACKS)", FALSE, CHAIN, "handle_IPI"),
    "graph tracer's key": (
        *("arch/riscv/kernel/ftrace.c", "(void *)frame_pointer, fregs", "ON ? parent : {}"),
        *(CHAIN, "do_trap_ecall_u"),
    ),
    "graph tracer's s0": (
        *("arch/riscv/kernel/mcount.S", "mv\ta0, sp"),
        "lw t0, mutation; addi t0, t0, -NUMBER; bnez t0, 1f; addi s0, sp, 16; 1: {}",
        *(case("sse_perf_callchain", "chain_from_return_hook"), "complete"),
    ),
}
