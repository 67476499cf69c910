# SPDX-License-Identifier: GPL-2.0
"""The safeguards of percpu-entry, and the tests that miss each."""

from kseries.harness.mutation import named

MUTATIONS = {
    "per-CPU repair": (
        *("arch/riscv/kernel/entry.S", "percpu_section_restore s6, s7, t0"),
        "lw t0, mutation; addi t0, t0, -NUMBER; bnez t0, 7f; "
        "REG_L s7, TASK_TI_PERCPU_OFFSET(tp); 7: {}",
        *(named("percpu-debug"), "EXPECTATION FAILED at .*/migration.c"),
    ),
}
