# SPDX-License-Identifier: GPL-2.0
"""What a system call that does next to nothing costs on arm64."""

from __future__ import annotations

from dataclasses import replace

from .table import Lab, Row, compile_program

# The kernel's arguments, the program's, and by how many percent the cost may change.
CASES = {"plain": ("", "", 0), "audit=1": ("audit=1", "", -9), "seccomp": ("", "seccomp", 0)}


def measure(lab: Lab) -> list[Row]:
    kernels = lab.kernels("arm64-entry")
    rows = []
    with lab.sharing() as share:
        compile_program(kernels[0], "null_syscall", share)
        for name, (boot, argument, most) in CASES.items():
            append = f"{lab.machine.append} {boot}"
            machine = replace(lab.machine, smp=1, icount=True, share=share, append=append)
            script = f"/share/null_syscall {argument}"
            stock, patched = (lab.figures(kernel, machine, script)["ns"] for kernel in kernels)
            rows.append(
                Row(f"getppid(), {name}", stock, patched, "instructions").changes_at_most(most)
            )
    return rows
