# SPDX-License-Identifier: GPL-2.0
"""What a system call that does next to nothing costs on arm64."""

from pathlib import Path

from kseries.harness.bench import Bench
from kseries.harness.table import Row

ARCH = "arm64"
HERE = Path(__file__).parent
RULE = "auditctl -a always,exit -F arch=b64 -S reboot && "
# The kernel's arguments, the command, and by how many percent the cost may change.
CASES = {
    "plain": ("", "{}", 0),
    "audit=1": ("audit=1", "{}", -12),
    "audit=1 and a rule": ("audit=1", RULE + "{}", 0),
    "seccomp": ("", "{} seccomp", 0),
}


def measure(bench: Bench) -> list[Row]:
    rows = []
    with bench.on(smp=1, icount=True, packages=("auditd",)).sharing() as (ours, share):
        ours.kernel().build_program(HERE / "kit/null_syscall.c", share)
        for name, (boot, command, most) in CASES.items():
            script = command.format("/share/null_syscall")
            stock, patched = (one.on(boot).figures(script)["ns"] for one in (ours.stock(), ours))
            row = Row(f"getppid(), {name}", stock, patched, "instructions")
            rows.append(row.changes_at_most(most))
    return rows
