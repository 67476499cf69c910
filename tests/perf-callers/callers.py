# SPDX-License-Identifier: GPL-2.0
"""The tree's own perf, and its test of frame-pointer callchains."""

import shutil
from pathlib import Path

from kseries.harness.results import expect
from kseries.harness.suite import EXACT, RV64, test

from tests.tooling.own_perf import build_perf

SCRIPT = """
mkdir bin; cp /share/perf bin/; cp -r /share/tests .; PATH=$PWD/bin:$PATH
bash tests/test_riscv_callgraph_fp.sh; echo "status $?"
perf record -q -g -e cpu-clock:u -F 100 perf test -w leafloop
/usr/bin/perf script -F ip,sym | awk -v RS= '$2 == "leaf" { print "unpatched:", $2, $4 }'
perf record -q -g -e cpu-clock:u -F 100 /share/no_record
perf script -F ip,sym | awk -v RS= '$2 == "leaf" { print "alone:", $2, $4 }'
"""


@test("perf-callers", RV64, EXACT, full=True)
def callers(bench):
    """The patched perf finds a leaf's caller that the kernel cannot, and Debian's does not."""
    with bench.sharing(build_perf(bench.kernel())) as (bench, folder):
        shutil.copytree(bench.tree.path / "tools/perf/tests/shell", folder / "tests")
        bench.kernel().build_program(Path(__file__).with_name("no_record.c"), folder)
        output = bench.boot(SCRIPT).output
    yield expect("perf's own test", "status 0" in output, output.partition("status")[0])
    yield expect("Debian's perf", "unpatched: leaf leafloop" in output)
    yield expect("a chain of the pc alone", "alone: leaf main" in output)
