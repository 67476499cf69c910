# SPDX-License-Identifier: GPL-2.0
"""The safeguards of memory-failure, and the tests that miss each."""

from kseries.harness.mutation import FALSE, named

CLEAR = "for (i = 0; i < pte_num; i++, addr += pgsize, ptep++)\n\t\tpte_clear(mm, addr, ptep);"

MUTATIONS = {
    "size of a poisoned huge page": (
        *("arch/riscv/mm/fault.c", "(fault & VM_FAULT_HWPOISON_LARGE)", FALSE),
        *(named("poison"), "page.pmd.touch"),
    ),
    "every entry of a poisoned NAPOT page": (
        *(
            "arch/riscv/mm/hugetlbpage.c",
            CLEAR,
            "if (ON && !pte_napot(ptep_get(ptep))) pte_num = 1; {}",
        ),
        *(named("poison"), "page.napot.next_mapping"),
    ),
}
