# SPDX-License-Identifier: GPL-2.0
"""The tree's own perf, built for the guest."""

from kseries.host import debian

# All that is left is libelf, for the symbols.
WITHOUT = """
    LIBTRACEEVENT LIBDW LIBPYTHON LIBBPF JEVENTS SLANG LIBNUMA LIBLLVM CAPSTONE JVMTI LZMA
    LIBPFM4 LIBBABELTRACE LIBDEBUGINFOD SDT DEMANGLE AUXTRACE SHELLCHECK RUST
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
