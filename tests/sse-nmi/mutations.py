# SPDX-License-Identifier: GPL-2.0
"""The safeguards of sse-nmi, and the tests that miss each."""

from kseries.harness.mutation import DROP, FALSE, HANG, TRUE, named, oops

from tests.sse.mutations import (
    DRIVER,
    STRAY_BREAKPOINT,
    without_mask,
)

MUTATIONS = {
    "retry on a full queue": (
        *(DRIVER("_nmi"), "err != -EIO", TRUE),
        *(named("nmi-kunit"), "full_queue"),
    ),
    "end of a loan": (
        *(DRIVER(""), "!event || !event->lent", TRUE),
        *(named("nmi-kunit"), "test_loan"),
    ),
    "log of a loan": (
        *(DRIVER(""), 'pr_notice("event %#x: given back to %ps\\n", id, event->handler);', DROP),
        *(named("nmi-kunit"), "loan is logged"),
    ),
    "stop of a second panic": (
        *("arch/riscv/kernel/smp.c", "riscv_nmi_pending(cpu, RISCV_NMI_CRASH_STOP)", FALSE),
        *(named("nmi-panics"), "every hart|" + oops("machine_kexec")),
    ),
    "detector's excuses": (
        *("drivers/perf/riscv_pmu_sse.c", "riscv_pmu_sse_watchdog_excuse();", DROP),
        *(named("nmi-quiet-no-inhibit"), "idle, hotplug"),
    ),
    "mask for a CPU that waits in the debugger": without_mask(
        "arch/riscv/kernel/smp.c", named("kgdb-breakpoint"), f"{HANG}|{STRAY_BREAKPOINT}"
    ),
}
