# SPDX-License-Identifier: GPL-2.0
"""Attach gdb to the guest of 'make run GDB=1'. [ARGS=...]"""

from ..harness.bench import Bench
from ..host import Failure, roots, settings
from ..machine.build import Kernel
from ..machine.guest import GDB_SOCKET


def main() -> None:
    user, arguments = Bench.chosen().built(gdb=True), settings.arguments("ARGS")
    kernel = Kernel(user.tree, user.variant)
    if not (kernel.folder / GDB_SOCKET).is_socket():
        raise Failure(f"no guest of {kernel.name} waits for gdb; 'make run GDB=1' starts one")
    box = roots.tools("gdb", linux=kernel.source, build=kernel.folder)
    argv = ["gdb-multiarch", "-q", "vmlinux", "-ex", f"target remote {GDB_SOCKET}", *arguments]
    box.become(argv, cwd="build")
