# SPDX-License-Identifier: GPL-2.0
"""The make commands: on a toy kernel, and on the real one."""

import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from kseries.harness import mutation, suite
from kseries.harness.results import expect
from kseries.harness.suite import DEBUG, EXACT, RV64, test
from kseries.host import Failure
from kseries.machine.options import Machine

from tests.sse.common import HOST


@test("tooling")
def unit_tests(bench):
    """The commands work on a toy kernel, refuse bad input, and recover from interruptions."""
    modules = [module for _, module in suite.modules(bench.tree, "test_*")]
    groups = [group for m in modules for group in unittest.defaultTestLoader.loadTestsFromModule(m)]
    for case in (case for group in groups for case in group):
        result = unittest.TestResult()
        case.run(result)
        problems = [text for _, text in result.errors + result.failures + result.skipped]
        yield expect(case.id().split(".")[-1], not problems, "\n".join(problems))


@test("run", RV64, needs="all")
def run_command(bench):
    """'make run' gives output, status and SHARE, and fails if a guest hangs, panics or warns."""

    def fails(command, words, **machine):
        try:
            replace(bench, machine=Machine(**machine)).boot(command)
        except Failure as error:
            return words in str(error) and "Whole log: " in str(error)
        return False

    yield expect("hang", fails("sleep 1000", "did not finish within 5 s", timeout=5))
    yield expect("panic", fails("true", "Kernel panic", append="rootfstype=none"))
    yield expect("warning", fails("echo 'WARNING: staged' >/dev/kmsg", "reported: WARNING: staged"))
    yield expect("early end", fails("poweroff -f", "stopped before the command ended"))

    with tempfile.TemporaryDirectory(prefix="a share, ") as share:
        Path(share, "in").write_text("from the host")
        sharing = bench.on(share=Path(share))
        outcome = sharing.boot("cat /share/in; echo guest >/share/out; sleep 1000 & exit 7")
        yield expect("output and status", (outcome.output, outcome.status) == ("from the host", 7))
        yield expect("share", Path(share, "out").read_text() == "guest\n")

    outcome = bench.boot("""set -e; hackbench -g1 -l10; stress-ng --cpu 1 --cpu-ops 1
        sysbench cpu --events=1 run; strace true; insmod /kselftests/riscv/modules/sse_helper.ko
        perf record true; perf report --header-only""")
    yield expect("the guest's programs", outcome.status == 0, outcome.output * bool(outcome.status))


@test("mutations", DEBUG, EXACT | HOST, full=True, needs="all")
def mutations(bench):
    """Each safeguard is missed by a test when it is taken out of the kernel."""
    return mutation.run(bench)
