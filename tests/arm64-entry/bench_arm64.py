# SPDX-License-Identifier: GPL-2.0
"""What a system call that does next to nothing costs on arm64."""

from pathlib import Path

from kseries.harness.bench import Bench
from kseries.harness.table import Row

ARCH = "arm64"
HERE = Path(__file__).parent
TIME = """cp /share/null_syscall .
    cost() { ./null_syscall $2 >out; sed "s/ns/$1/" out >>all; }
"""
# By the kernel's arguments. The rule is for another system call.
SCRIPTS = {
    "": "cost plain; cost seccomp seccomp",
    "audit=1": "cost audit=1; auditctl -a always,exit -F arch=b64 -S reboot; cost 'audit, a rule'",
}
# By how many percent the cost may change, if not 0.
MOST = {"audit=1": -12}


def measure(bench: Bench) -> list[Row]:
    rows = []
    with bench.on(smp=1, icount=True, packages=("auditd",)).sharing() as (ours, share):
        ours.kernel().build_program(HERE / "kit/null_syscall.c", share)
        for boot, cases in SCRIPTS.items():
            script = f"{TIME}{cases}; cat all"
            stock, patched = (one.on(boot).in_boots(script) for one in (ours.stock(), ours))
            for name in stock:
                row = Row.of_boots(f"getppid(), {name}", stock[name], patched[name], "instructions")
                rows.append(row.changes_at_most(MOST.get(name, 0)))
    return rows
