# SPDX-License-Identifier: GPL-2.0
"""What a system call that does next to nothing costs on arm64."""

from pathlib import Path

from kseries.harness.bench import Bench
from kseries.harness.table import Row

ARCH = "arm64"
HERE = Path(__file__).parent
# The kernel's arguments, the program's, and by how many percent the cost may change.
CASES = {"plain": ("", "", 0), "audit=1": ("audit=1", "", -9), "seccomp": ("", "seccomp", 0)}


def measure(bench: Bench) -> list[Row]:
    rows = []
    with bench.on(smp=1, icount=True).sharing() as (ours, share):
        ours.kernel().build_program(HERE / "kit/null_syscall.c", share)
        for name, (boot, argument, most) in CASES.items():
            script = f"/share/null_syscall {argument}"
            stock, patched = (one.on(boot).figures(script)["ns"] for one in (ours.stock(), ours))
            row = Row(f"getppid(), {name}", stock, patched, "instructions")
            rows.append(row.changes_at_most(most))
    return rows
