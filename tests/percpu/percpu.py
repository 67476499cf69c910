# SPDX-License-Identifier: GPL-2.0
"""The KUnit suites for this_cpu operations."""

from kseries.harness.suite import DEBUG, EACH_QEMU, FOUR, RV64, test

NO_AMOCAS = {"cpu": "rv64,sscofpmf=on"}
# The series probes refuses a kprobe in an LR/SC loop, which migration inside one needs.
ALONE = RV64 | {"series": ("percpu-entry", "percpu")}
APPEND = "kunit.enable=1 kunit.filter_glob=riscv_percpu*"


@test("percpu", RV64, FOUR, also=f"llvm rv32 up {EACH_QEMU}", quick="strict-qemu")
@test("percpu-lr-sc", RV64, NO_AMOCAS | {"smp": 2}, full=True, note="no Zacas")
@test("percpu-debug", DEBUG, {"smp": 2}, full=True, note="debug kernel")
@test("percpu-alone", ALONE, NO_AMOCAS | FOUR, full=True, note="migration in LR/SC too")
def suites(bench):
    """Each this_cpu operation equals plain C, also under migration, interrupts and SSE."""
    alone = ["percpu_test_migration"] if bench.machine.smp == 1 else []
    if not bench.kernel().has_programs:
        return bench.ktap(bench.boot(None, APPEND).console, alone)
    return bench.program("/kselftests/percpu/run_percpu_test.sh", APPEND, alone)
