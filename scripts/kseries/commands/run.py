# SPDX-License-Identifier: GPL-2.0
"""Boot to a shell, or run CMD there. [CMD=... SHARE=dir DISK=image]"""

import shlex

from ..harness.bench import Bench
from ..host import Failure, say, settings
from ..machine import options
from ..machine.arches import ARCHES

# The variables that choose a kernel.
KERNEL = ("SERIES", "ARCH", "PROFILE", "LLVM", "BOOT", "LINUX")


def main() -> int:
    user, command = Bench.chosen(), settings.text("CMD") or None
    has_programs = ARCHES[user.variant.arch].debian
    disk = options.disk()
    if not has_programs and (command or user.machine.share or disk):
        raise Failure("ARCH=riscv32 has no programs, so it takes no CMD, SHARE or DISK")
    if disk and "CONFIG_VIRTIO_BLK=y" not in user.kernel().config().values():
        raise Failure("DISK needs CONFIG_VIRTIO_BLK, which PROFILE=small leaves out")
    if user.variant.gdb:
        user.kernel()
        same = [f"{name}={settings.text(name)}" for name in KERNEL if settings.text(name)]
        say(f"The guest is stopped. In another terminal: {shlex.join(['make', 'gdb', *same])}")
    outcome = user.on(stopped=user.variant.gdb, disk=disk).boot(command, echo=True)
    if not has_programs:
        print(outcome.console, end="")
    return outcome.status
