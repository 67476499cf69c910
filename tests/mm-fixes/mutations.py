# SPDX-License-Identifier: GPL-2.0
"""The safeguards of mm-fixes, and the tests that miss each."""

from kseries.harness.mutation import DROP, named

FAULT, PGTABLE = "arch/riscv/mm/fault.c", "arch/riscv/mm/pgtable.c"
NOTIFY = "mmu_notifier_arch_invalidate_secondary_tlbs(mm, address, address + PAGE_SIZE);"

MUTATIONS = {
    "dirty bit": (
        *(PGTABLE, "(_PAGE_ACCESSED | _PAGE_DIRTY)", "(ON ? 0 : {})"),
        *(named("tlb-kunit"), "dirty_bit"),
    ),
    "secondary TLBs": (PGTABLE, NOTIFY, DROP, named("tlb-kunit"), "notified"),
    "fence before a fixup": (
        *(FAULT, "at least let the next attempt succeed.\n\t */", "{} if (!ON)"),
        *(named("tlb-strict-kunit"), "tlb_test_nofault_write:"),
    ),
    "fence before a kprobe's fixup": (
        *(FAULT, "addr < TASK_SIZE && faulthandler_disabled()", "{} && !(ON && kprobe_running())"),
        *(named("tlb-strict-kunit"), "tlb_test_nofault_write_in_kprobe:"),
    ),
    "valid bit": (
        *("arch/riscv/mm/pageattr.c", "pte_val(ptep_get(pte)) & _PAGE_PRESENT"),
        *("ON ? pte_present(ptep_get(pte)) : {}", named("tlb-kunit"), "page_present"),
    ),
}
