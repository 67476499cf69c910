# SPDX-License-Identifier: GPL-2.0
"""Places where the base kernel lets a hart execute stale instructions."""

from pathlib import Path

from kseries.harness.results import expect
from kseries.harness.suite import RV64, STRICT_MACHINES, test

TWO_STRICT = {"smp": 2, "strict": ()}


@test("hart-start", RV64, TWO_STRICT, full=True)
def hart_start(bench):
    """A second hart starts on stale instructions on stock, and on none with the fence.i."""
    for name, one, wanted in (("stock", bench.stock(), True), ("patched", bench, False)):
        report = one.boot("true", expected="stale instruction").emulator
        count = report.count("stale instruction")
        yield expect(name, bool(count) == wanted, f"{count} reports")


def passes(bench, title, program, argument="", says=""):
    with bench.sharing() as (bench, share):
        bench.kernel().build_program(Path(__file__).with_name(f"{program}.c"), share)
        outcome = bench.boot(f"/share/{program} {argument}")
    return expect(title, outcome.status == 0 and says in outcome.output, outcome.output.strip())


@test("shared-text", RV64, TWO_STRICT)
def shared_text(bench):
    """A page that was flushed for one process is not stale for another, on another hart."""
    yield passes(bench, "both run the new code", "shared_text")


@test("private-text", RV64, TWO_STRICT, full=True)
def private_text(bench):
    """Code in a private page interrupts no other hart, and is not stale for a child."""
    yield passes(bench, "no broadcast", "private_text", "count")
    yield passes(bench, "code written during fork()", "private_text", "fork", "has the code")


@test("merged-text", RV64 | {"profile": "distro"}, TWO_STRICT, full=True, needs="all")
def merged_text(bench):
    """Code that KSM has merged is stale for no process, and costs a fork no broadcasts."""
    yield passes(bench, "merged pages", "private_text", "merge")
    no_asids = bench.on(**STRICT_MACHINES["no-asids"])
    yield passes(no_asids, "fork() that moves", "private_text", "merge-fork", "has the code")
