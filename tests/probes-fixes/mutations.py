# SPDX-License-Identifier: GPL-2.0
"""The safeguards of probes-fixes, and the tests that miss each."""

from kseries.harness.mutation import DROP, FALSE, named, oops

MUTATIONS = {
    "kprobe slot": (
        *("arch/riscv/kernel/probes/kprobes.c", "free_insn_slot(p->ainsn.api.insn, 0);", DROP),
        *(named("probes-kunit"), "slot_is_freed"),
    ),
    "flush for every address space": (
        *("arch/riscv/mm/cacheflush.c", "marked stale.\n\t\t */"),
        *("{} if (ON) flush_icache_mm(mm, false); else", named("shared-text"), "stale instruction"),
    ),
    "no broadcast for a private page": (
        *("arch/riscv/mm/cacheflush.c", "PageAnonExclusive(page)", FALSE),
        *(named("private-text"), "no broadcast"),
    ),
    "stale marks in a child": (
        "arch/riscv/include/asm/mmu_context.h in kernel/fork.c",
        *("cpumask_setall(&mm->context.icache_stale_mask);", DROP),
        *(named("private-text"), "stale instruction"),
    ),
    "failed simulation": (
        *("arch/riscv/kernel/probes/kprobes.c", "!can_simulate(p)", FALSE),
        *(named("probes-kunit"), "failed_simulation"),
    ),
    "end of a page": (
        *("arch/riscv/kernel/probes/kprobes.c", "&p->opcode, &p->ainsn.api", "ON ? p->addr : {}"),
        *(named("probes-page-end"), oops("Unable to handle", "riscv_probe_decode_insn")),
    ),
    "ra after a uretprobe": (
        *("arch/riscv/kernel/probes/uprobes.c", "regs->ra = ri->orig_ret_vaddr;", DROP),
        *(named("probes"), "rv64 return"),
    ),
    "kprobe in LR/SC": (
        *("arch/riscv/kernel/probes/kprobes.c", "kprobe_in_lr_sc(insn)", FALSE),
        *(named("probes-kunit"), "lr_sc"),
    ),
}
