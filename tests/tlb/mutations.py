# SPDX-License-Identifier: GPL-2.0
"""The safeguards of tlb, and the tests that miss each."""

from kseries.harness.mutation import DROP, FALSE, HANG, named

MM = "arch/riscv/mm/{}.c".format


def stale(file, code, rewrite, case):
    return file, code, rewrite, named("tlb-stale"), rf"stale\.{case}"


MUTATIONS = {
    "local fence": stale(
        *(MM("pgtable"), "local_flush_tlb_mm_range(mm, address, PAGE_SIZE);", DROP),
        f"page.write_after_reuse|{HANG}",
    ),
    "local fence without Svvptc": (
        *(MM("tlbflush"), "local_flush_tlb_range_asid(start, size, PAGE_SIZE, get_mm_asid(mm));"),
        *(DROP, named("tlb-stale-no-svvptc"), HANG),
    ),
    "fence for each NAPOT page": stale(
        *(MM("hugetlbpage"), "local_flush_tlb_mm_range(mm, addr, size);"),
        *("local_flush_tlb_mm_range(mm, addr, ON ? PAGE_SIZE : size);", "napot.write_after_reuse"),
    ),
    "fence for a new NAPOT page": (
        *(MM("hugetlbpage"), "local_flush_tlb_mm_range(mm, addr - sz, sz);", DROP),
        *(named("tlb-stale-no-svvptc"), "first_napot_read"),
    ),
    "remote fence for each NAPOT page": stale(
        *(
            MM("tlbflush"),
            "if (size <= stride) {",
            "if (size <= stride || (ON && size == SZ_64K)) {{",
        ),
        "napot.read_after_copy",
    ),
    "remote fence for one entry": stale(
        *(MM("tlbflush"), "size = min(size, PAGE_SIZE);", "if (ON && size == PMD_SIZE) return; {}"),
        "thp.write_after_mprotect",
    ),
    "last flush of a huge page": stale(
        *("mm/huge_memory.c", "huge_pmd_needs_flush(oldpmd, entry)", FALSE),
        "thp.write_after_mprotect",
    ),
    "flush after a split": (
        *(MM("pageattr"), "non-leaf entry. */", "{} if (!ON)"),
        *(named("tlb-strict-kunit"), r"Expected readable\(page\) to be false"),
    ),
    # What the mark leaves is a fault, which a kernel stack or a vCPU's state cannot take.
    "flush of a valid page": (
        MM("pageattr"),
        "a fault on it. */",
        "{} extern unsigned long new_valid_map_cpus[]; if (ON) *new_valid_map_cpus = -1; else",
        *(named("tlb-strict-kunit-no-svvptc"), r"Expected faults\(page \+ 1\) to be false"),
    ),
    "SBI stride": (
        *(MM("tlbflush"), "min(size, PAGE_SIZE)", "(ON ? size : {})"),
        *(named("tlb-kunit"), "threshold"),
    ),
}
