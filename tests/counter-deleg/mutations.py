# SPDX-License-Identifier: GPL-2.0
"""The safeguards of counter-deleg, and the tests that miss each."""

from kseries.harness.mutation import DROP, FALSE, TRUE, named

from .bench_deleg import delegating
from .deleg import whole_sweep

DRIVER = "drivers/perf/riscv_pmu_deleg.c"

MUTATIONS = {
    "siselect": (
        *(DRIVER, "csr_write(CSR_SISELECT, select);", DROP),
        *(lambda bench: whole_sweep(delegating(bench), ["syscall"]), "CSR_SISELECT. changed"),
    ),
    "filter of a parked counter": (
        *(DRIVER, "old->flags == flags", TRUE),
        *(named("deleg"), "its_own_filter"),
    ),
    "event of a parked counter": (
        *(DRIVER, "old->event_idx == event_idx", TRUE),
        *(named("deleg"), "its_own_selector"),
    ),
    "selector after a sleep": (
        *(DRIVER, "__this_cpu_write(riscv_pmu_deleg_ready, 0);", DROP),
        *(named("deleg-sleep"), "samples"),
    ),
    "probe of firmware's stop": (
        *(DRIVER, "pmu_deleg_fw_stop(idx, 0) || !(pmu_deleg_stopped() & BIT(idx))", FALSE),
        *(named("deleg-refused"), "own state: log"),
    ),
    "a guest's scountovf": (
        *("arch/riscv/kvm/vcpu_insn.c", "wr_mask || !(vcpu->arch.guest_context.sstatus & SR_SPP)"),
        *(TRUE, named("deleg"), "guest_reads_scountovf"),
    ),
}
