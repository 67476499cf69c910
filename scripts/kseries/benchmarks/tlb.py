# SPDX-License-Identifier: GPL-2.0
"""The fences that workloads cause, counted by the emulator and so on an unmodified kernel."""

from __future__ import annotations

import re
import shutil
from dataclasses import replace
from pathlib import Path

from ..build import Kernel
from .table import Lab, Row, compile_program

# In the order of the marks in fences.c. What is outside any of them counts towards the last.
WORKLOADS = (
    "boot",
    "100 execs",
    "page faults",
    "mmap loop",
    "copy-on-write reuse",
    "mprotect, down",
    "mprotect, up",
    "mprotect of a THP, down",
    "mprotect of a THP, up",
    "NAPOT first touch",
    "NAPOT copy-on-write reuse",
    "module load and unload",
)
KINDS = ("fences", "of them full", "remote fences")
# Unlike sh, bash forks. It sends no remote fence at all until it has moved to a second CPU, which
# would be left to chance.
SCRIPT = """
bash -c '
    for cpu in $(seq 0 $(($(nproc) - 1))) 0-$(($(nproc) - 1)); do taskset -cp $cpu $$; done
    /share/fences 1; for i in {1..100}; do /usr/bin/true; done; /share/fences 15
'
echo 64 >/sys/kernel/mm/hugepages/hugepages-64kB/nr_hugepages
/share/fences
"""
Counts = dict[tuple[str, str], float]


def count(lab: Lab, kernel: Kernel, svvptc: str) -> Counts:
    with lab.sharing() as share:
        compile_program(kernel, "fences", share)
        kernel.build_module(Path(shutil.copy(Path(__file__).with_name("empty_module.c"), share)))
        cpu = f"{lab.machine.cpu or kernel.arch.cpu},svnapot=on,svvptc={svvptc}"
        machine = replace(lab.machine, smp=lab.machine.smp or 4, cpu=cpu, share=share)
        machine = replace(machine, repaired_qemu=True, plugin=("fences",))
        report = lab.run(kernel, machine, SCRIPT).emulator
    rows = re.findall(r"^mark \d+: (\d+) (\d+) (\d+)", report, re.MULTILINE)
    counts = {
        (name, kind): float(value)
        for name, row in zip(WORKLOADS, rows, strict=False)
        for kind, value in zip(KINDS, row, strict=True)
    }
    both = {("boot and 100 execs", k): counts["boot", k] + counts["100 execs", k] for k in KINDS}
    return both | counts


def measure(lab: Lab) -> list[Row]:
    kernels = lab.kernels("tlb")
    without = count(lab, kernels[0], "off")
    stock, patched = (count(lab, kernel, "on") for kernel in kernels)

    rows = {
        key: Row(key[0], stock[key], patched[key], key[1], others={"no Svvptc": without[key]})
        for key in stock
    }
    targets = {("boot and 100 execs", "remote fences"): stock["boot and 100 execs", KINDS[2]] / 2}
    targets |= {(name, "fences"): stock[name, "fences"] for name in ("page faults", "mmap loop")}
    targets |= {(n, "remote fences"): 0 for n in WORKLOADS if n.endswith(("reuse", "up"))}
    return [row.at_most(targets[key]) if key in targets else row for key, row in rows.items()]
