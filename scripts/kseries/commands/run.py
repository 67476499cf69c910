# SPDX-License-Identifier: GPL-2.0
"""Boot to a shell, or run CMD there. [CMD=... SHARE=dir]"""

import shlex

from ..harness.bench import Bench
from ..host import Failure, say, settings
from ..machine.arches import ARCHES

# The variables that choose a kernel.
KERNEL = ("SERIES", "ARCH", "PROFILE", "LLVM")


def main() -> int:
    user, command = Bench.chosen(), settings.text("CMD") or None
    has_programs = ARCHES[user.variant.arch].debian
    if not has_programs and (command or user.machine.share):
        raise Failure("ARCH=riscv32 has no programs, so it takes no CMD or SHARE; it runs KUnit")
    if user.variant.gdb:
        user.kernel()
        same = [f"{name}={settings.text(name)}" for name in KERNEL if settings.text(name)]
        say(f"The guest is stopped. In another terminal: {shlex.join(['make', 'gdb', *same])}")
    outcome = user.on(stopped=user.variant.gdb).boot(command, echo=True)
    if not has_programs:
        print(outcome.console, end="")
    return outcome.status
