# SPDX-License-Identifier: GPL-2.0
"""Kprobes. Both probes-fixes and probes extend the kernel's KUnit suite for them."""

from pathlib import Path

from kseries.harness.results import expect
from kseries.harness.suite import EACH_QEMU, RV64, test


@test("probes-kunit", RV64, also=EACH_QEMU, quick="strict-qemu")
@test("probes-rv32", {"arch": "riscv32"}, full=True, note="rv32 kernel")
def kunit(bench):
    """Each form of instruction gives the same result with and without a kprobe."""
    return bench.kunit("kprobes_riscv")


@test("probes-page-end", RV64)
def page_end(bench):
    """A kprobe fires on a compressed instruction that an unmapped page follows."""
    with bench.sharing() as (bench, folder):
        bench.kernel().build_module(Path(__file__).with_name("page_end.c"), folder)
        outcome = bench.boot("insmod /share/page_end.ko")
    yield expect("one hit", outcome.status == 0, outcome.output)
