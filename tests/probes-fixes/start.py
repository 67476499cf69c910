# SPDX-License-Identifier: GPL-2.0
"""The instructions that a secondary hart starts on."""

from kseries.harness.results import expect
from kseries.harness.suite import RV64, test


@test("hart-start", RV64, {"smp": 2, "strict": ()}, full=True)
def hart_start(bench):
    """A second hart starts on stale instructions on stock, and on none with the fence.i."""
    for name, one, wanted in (("stock", bench.stock(), True), ("patched", bench, False)):
        report = one.boot("true", expected="stale instruction").emulator
        count = report.count("stale instruction")
        yield expect(name, bool(count) == wanted, f"{count} reports")
