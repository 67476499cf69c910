# SPDX-License-Identifier: GPL-2.0
"""The kernel behind a real boot loader."""

from kseries.harness.results import expect
from kseries.harness.suite import DEBUG, FOUR, RV64, test

from tests.sse.common import SAMPLE, routed, sampled


@test("boot-uboot", RV64, {"loader": "uboot"}, full=True, needs="sse")
def uboot(bench):
    """BOOT=uboot starts the kernel from a disk, and it samples through SSE."""
    outcome = bench.boot(SAMPLE)
    yield expect("U-Boot loads the kernel", "Retrieving file: /Image" in outcome.console)
    yield routed(outcome, "SSE")
    yield sampled(outcome)


@test("boot-uefi", DEBUG, FOUR | {"loader": "uefi"}, full=True, needs="sse", also="acpi-aia")
def uefi(bench):
    """BOOT=uefi gives a machine with ACPI and no device tree, which samples through SSE."""
    outcome = bench.boot(f"ls /sys/firmware/*/; cat /proc/interrupts; {SAMPLE}")
    words = outcome.output.split()
    yield expect("ACPI", {"tables", "efivars"} <= set(words) and "base" not in words)
    controller = "IMSIC" if bench.machine.options else "PLIC"
    yield expect(controller, controller in outcome.output.replace("APLIC-MSI", "IMSIC"))
    yield routed(outcome, "SSE")
    yield sampled(outcome)
