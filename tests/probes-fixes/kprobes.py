# SPDX-License-Identifier: GPL-2.0
"""The kernel's KUnit suite for kprobes, which probes-fixes and probes both extend."""

from kseries.harness.suite import EACH_QEMU, RV64, test


@test("probes-kunit", RV64, also=EACH_QEMU, quick="strict-qemu")
@test("probes-rv32", {"arch": "riscv32"}, full=True, note="rv32 kernel")
def kunit(bench):
    """Each form of instruction gives the same result with and without a kprobe."""
    return bench.kunit("kprobes_riscv")
