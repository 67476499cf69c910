# SPDX-License-Identifier: GPL-2.0
"""The tree's own perf, built for the guest, and its test of frame-pointer callchains."""

import shutil

from kseries.harness.results import expect
from kseries.harness.suite import EXACT, RV64, test
from kseries.host import debian

# All that is left is libelf, for the symbols.
WITHOUT = """
    LIBTRACEEVENT LIBDW LIBPYTHON LIBBPF JEVENTS SLANG LIBNUMA LIBLLVM CAPSTONE JVMTI LZMA
    LIBPFM4 LIBBABELTRACE LIBDEBUGINFOD SDT DEMANGLE AUXTRACE SHELLCHECK RUST
"""
SCRIPT = """
mkdir bin; cp /share/perf bin/; cp -r /share/tests .; PATH=$PWD/bin:$PATH
bash tests/test_riscv_callgraph_fp.sh; echo "status $?"
perf record -q -g -e cpu-clock:u -F 100 perf test -w leafloop
/usr/bin/perf script -F ip,sym | awk -v RS= '$2 == "leaf" { print "unpatched:", $2, $4 }'
"""


def build_perf(kernel):
    libraries = debian.root("libelf-riscv64", ["trixie"], ["libelf-dev"], {}, "riscv64")
    kernel = kernel.plus(libraries=libraries)
    (kernel.folder / "perf").mkdir(exist_ok=True)
    sysroot = f"--sysroot={kernel.box['libraries']}"
    kernel.run_make(
        "Building perf",
        *("-C", f"{kernel.box['full']}/tools/perf", "-f", "Makefile.perf"),
        *(f"O={kernel.box['build']}/perf", "DEBUG=1", *(f"NO_{x}=1" for x in WITHOUT.split())),
        *(f"EXTRA_CFLAGS=-g0 {sysroot}", f"LDFLAGS={sysroot}"),
        f"{kernel.box['build']}/perf/perf",
    )
    return kernel.folder / "perf/perf"


@test("perf-callers", RV64, EXACT, full=True)
def callers(bench):
    """The patched perf finds a leaf's caller that the kernel cannot, and Debian's does not."""
    with bench.sharing(build_perf(bench.kernel())) as (bench, folder):
        shutil.copytree(bench.tree.path / "tools/perf/tests/shell", folder / "tests")
        output = bench.boot(SCRIPT).output
    yield expect("perf's own test", "status 0" in output, output.partition("status")[0])
    yield expect("Debian's perf", "unpatched: leaf leafloop" in output)
