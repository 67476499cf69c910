# SPDX-License-Identifier: GPL-2.0
"""Boot to a shell, or run CMD there. [CMD=... SHARE=dir]"""

from ..harness.bench import Bench
from ..host import Failure, settings
from ..machine.arches import ARCHES


def main() -> int:
    user, command = Bench.chosen(), settings.text("CMD") or None
    has_programs = ARCHES[user.variant.arch].debian
    if not has_programs and (command or user.machine.share):
        raise Failure("ARCH=riscv32 has no programs, so it takes no CMD or SHARE; it runs KUnit")
    outcome = user.boot(command, echo=True)
    if not has_programs:
        print(outcome.console, end="")
    return outcome.status
