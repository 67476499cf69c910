# SPDX-License-Identifier: GPL-2.0
"""The KUnit suites for this_cpu operations."""

from kseries.runner import expect

NO_AMOCAS = "rv64,sscofpmf=on"
APPEND = "kunit.enable=1 kunit.filter_glob=riscv_percpu*"


def suites(bench):
    """Through the kselftest, where there are programs to run it."""
    alone = ["percpu_test_migration"] if bench.machine.smp == 1 else []
    if not bench.kernel().has_programs:
        return bench.ktap(bench.boot(None, APPEND).console.splitlines(), alone)
    outcome = bench.boot("/kselftests/percpu/run_percpu_test.sh", APPEND)
    results = bench.ktap(outcome.output.splitlines(), alone)
    return [*results, expect("exit status", outcome.status == 0)]
