# SPDX-License-Identifier: GPL-2.0
"""The safeguards of unwind, and the tests that miss each."""

from kseries.harness.mutation import DROP, FALSE, named, oops

from tests.sse.mutations import CHAIN, UNWINDER, swept

SCAN, USER = "arch/riscv/kernel/unwind_scan.c", "arch/riscv/kernel/stacktrace_user.c"
FRAME_CHECKS = """!stack_advance(state->task, &state->stack, (unsigned long)frame) ||
\t\t     !fp_is_valid(state->regs.fp, &state->stack)"""
BAD_WALK = oops("Unable to handle kernel", "(unwind_from|next_from_entry_code|read_stack)")
HOSTILE = named("hostile-registers")
IN_KERNEL, IN_USER = named("kernel-chains"), named("user-chains")
MUTATIONS = {
    "stack bounds": (UNWINDER, FRAME_CHECKS, FALSE, HOSTILE, BAD_WALK),
    "pt_regs bounds": (
        *(UNWINDER, "state->stack.high - state->regs.sp < sizeof(*regs)", FALSE),
        *(HOSTILE, BAD_WALK),
    ),
    "bounds of a saved register": (
        *(UNWINDER, "addr < state->stack.low || addr >= state->stack.high", FALSE),
        *(HOSTILE, BAD_WALK),
    ),
    "code at the pc": (SCAN, "end == END_RECORD ||", "ON || {}", IN_KERNEL, "at_entry"),
    "code under a kprobe": (SCAN, "if (probe)", "if (probe && !ON)", swept("kprobe"), " x after "),
    "kretprobe's address": (UNWINDER, "if (!real)", "if (ON || !real)", IN_KERNEL, "return_probes"),
    "kprobe's slot": (
        *(UNWINDER, "offset <= GET_INSN_LENGTH(probe->opcode)", FALSE),
        *(swept("kprobe"), " x after "),
    ),
    "late store of ra": (SCAN, "path->stored[SLOT_RA] == ra_slot", FALSE, IN_USER, "every_shape"),
    "guess at a computed jump": (SCAN, "regs->pc = regs->ra;", DROP, IN_USER, "every_shape"),
    "signal frames": (USER, "in_sigreturn(regs, sigreturn)", FALSE, IN_USER, "rv64.every"),
    "32-bit frames": (USER, "is_compat_task() ? sizeof(u32)", "!ON && {}", IN_USER, "rv32.every"),
    "interrupt stack": (UNWINDER, "IS_ENABLED(CONFIG_IRQ_STACKS)", FALSE, CHAIN, "handle_IPI"),
    "graph tracer's key": (
        *("arch/riscv/kernel/ftrace.c", "(void *)frame_pointer, fregs", "ON ? parent : {}"),
        *(CHAIN, "do_trap_ecall_u"),
    ),
}
