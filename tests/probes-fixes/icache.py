# SPDX-License-Identifier: GPL-2.0
"""Places where the base kernel lets a hart execute stale instructions."""

from pathlib import Path

from kseries.harness.results import expect
from kseries.harness.suite import RV64, test


@test("hart-start", RV64, {"smp": 2, "strict": ()}, full=True)
def hart_start(bench):
    """A second hart starts on stale instructions on stock, and on none with the fence.i."""
    for name, one, wanted in (("stock", bench.stock(), True), ("patched", bench, False)):
        report = one.boot("true", expected="stale instruction").emulator
        count = report.count("stale instruction")
        yield expect(name, bool(count) == wanted, f"{count} reports")


@test("shared-text", RV64, {"smp": 2, "strict": ()})
def shared_text(bench):
    """A page that was flushed for one process is not stale for another, on another hart."""
    with bench.sharing() as (bench, share):
        bench.kernel().build_program(Path(__file__).with_name("shared_text.c"), share)
        outcome = bench.boot("/share/shared_text")
    yield expect("both run the new code", outcome.status == 0, outcome.output)
