# SPDX-License-Identifier: GPL-2.0
"""The safeguards of probes, and the tests that miss each."""

from kseries.harness.mutation import DROP, named

STALE = "the guest executed a stale instruction"

MUTATIONS = {
    "flush of a uprobe's slot": (
        *("arch/riscv/kernel/probes/uprobes.c", "flush_icache_mm(current->mm, false);", DROP),
        *(named("probes-slot"), f"{STALE}.*arch_uprobe_copy_ixol"),
    ),
    "remote flush of a slot": (
        *("arch/riscv/mm/cacheflush.c", "sbi_remote_fence_i(&others);", DROP),
        *(named("probes-slot"), STALE),
    ),
    "flush of a slot on arrival": (
        *("arch/riscv/mm/context.c", "local_flush_icache_all();", DROP),
        *(named("probes-slot-no-asids"), STALE),
    ),
    "fence after waiting for a patch": (
        *("arch/riscv/kernel/patch.c", "local_flush_icache_all();", DROP),
        *(named("probes-slot"), STALE),
    ),
}
