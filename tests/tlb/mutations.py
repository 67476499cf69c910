# SPDX-License-Identifier: GPL-2.0
"""The safeguards of tlb, and the tests that miss each."""

from kseries.harness.mutation import DROP, FALSE, named


def fence(file, code, complaint, rewrite=DROP):
    return f"arch/riscv/mm/{file}.c", code, rewrite, named("tlb-kunit"), complaint


MUTATIONS = {
    "local fence": fence("pgtable", "local_flush_tlb_mm_range(mm, address, PAGE_SIZE);", "THP"),
    "NAPOT fence": fence("hugetlbpage", "local_flush_tlb_mm_range(mm, addr, size);", "NAPOT"),
    "fence before a fixup": fence("fault", "faulthandler_disabled() && mm", "THP", FALSE),
    "secondary TLBs": fence("pgtable", "!pte_needs_flush(old_pte, pte)", "page", FALSE),
    "SBI stride": fence("tlbflush", "size = min(size, PAGE_SIZE);", "threshold"),
    "flush after a split": fence("pageattr", "non-leaf entry. */", "direct_map", "{} if (!ON)"),
    "mark of a new mapping": fence("pageattr", "mark_new_valid_map();", "direct_map"),
    "dirty bit": fence("pgtable", "(_PAGE_ACCESSED | _PAGE_DIRTY)", "dirty_bit", "(ON ? 0 : {})"),
}
