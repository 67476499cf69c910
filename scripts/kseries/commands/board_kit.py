# SPDX-License-Identifier: GPL-2.0
"""Pack the tests and benchmarks for the kernel of 'make deb'. [CONFIG=file LSMOD=file]"""

import tarfile
import tempfile
from pathlib import Path

from ..harness.bench import Bench
from ..host import Failure, read_source, say, settings
from ..machine.board import BoardKernel
from ..machine.build import Kernel

NAME = "board-kit"
# The kernel's own tests that share a folder with ours. Some fail where they should skip.
LEFT_OUT = ("pointer_masking", "sigreturn", "run_mmap.sh", "sud_benchmark")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """With an early date, as tar complains of any other on a board that has no clock."""
    member.mtime = 1
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    return member


def pack(kernel: Kernel) -> Path:
    """The programs are static, since the board's C library may be older than ours."""
    if kernel.variant.arch != "riscv":
        raise Failure("the board kit is for RV64")
    kernel.build()
    target = kernel.tree.project / "out" / f"{NAME}.tar.gz"
    with tempfile.TemporaryDirectory(dir=target.parent) as name:
        scratch = Path(name)
        kit = scratch / NAME
        (kit / "benchmarks").mkdir(parents=True)
        builder = kernel.plus(scratch=scratch)
        there = builder.box["scratch"]
        builder.install_selftests(f"{there}/{NAME}/kselftests", f"O={there}", "USERLDFLAGS=-static")
        listing = kit / "kselftests" / "kselftest-list.txt"
        tests = [line for line in listing.read_text().split() if line.split(":")[1] not in LEFT_OUT]
        listing.write_text("".join(f"{line}\n" for line in tests))
        for source in kernel.tree.project.glob("tests/*/kit/*.c"):
            kernel.build_program(source, kit / "benchmarks", "-static", "-pthread")
        release = (kernel.folder / "include/config/kernel.release").read_text()
        (kit / "release").write_text(release)
        (kit / "series").write_text(f"{' '.join(kernel.variant.series) or 'none'}\n")
        (kit / "run.sh").write_text(read_source(Path(__file__).with_name("board-kit.sh")))
        (kit / "run.sh").chmod(0o755)
        with tarfile.open(scratch / "partial", "w:gz", compresslevel=6) as archive:
            archive.add(kit, NAME, filter=anonymous)
        return (scratch / "partial").replace(target)


def main() -> None:
    user, config = Bench.chosen(), settings.path("CONFIG", folder=False)
    lsmod = settings.path("LSMOD", folder=False)
    if not config:
        say("Note: without CONFIG, the kit's modules fit only the kernel of 'make run'.")
    chosen = user.tree, user.variant
    kernel = BoardKernel(*chosen, config, lsmod) if config else Kernel(*chosen)
    print(pack(kernel).relative_to(Path.cwd()))
