# SPDX-License-Identifier: GPL-2.0
"""The safeguards of sse-percpu-entry, and the tests that miss each."""

from tests.sse.mutations import swept

MUTATIONS = {
    "per-CPU section under an event": (
        *("arch/riscv/kernel/sse_entry.S", "percpu_section_restore s3, s4, t0"),
        "lw t0, mutation; addi t0, t0, -NUMBER; bnez t0, 7f; li s3, 0; 7: {}",
        *(swept("kernel-fault"), "section was lost"),
    ),
}
