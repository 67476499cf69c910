# SPDX-License-Identifier: GPL-2.0
"""The fences, faults and instructions of workloads, counted by the strict QEMU."""

import re
from dataclasses import replace
from pathlib import Path

from kseries.harness.bench import Bench
from kseries.harness.table import Row

ARCH = "riscv"
HERE = Path(__file__).parent
# In the order of the marks in fences.c.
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
    "SIGSEGV write barrier",
    "copy-on-write reuse, all threads write",
    "copy-on-write reuse, one thread moves",
    "NAPOT first read",
)
KINDS = ("fences", "of them full", "remote fences", "faults", "instructions")
# Unlike sh, bash forks. It sends no remote fence at all until it has moved to a second CPU, which
# would be left to chance.
SCRIPT = """
bash -c '
    for cpu in $(seq 0 $(($(nproc) - 1))) 0-$(($(nproc) - 1)); do taskset -cp $cpu $$; done
    /share/fences 1; for i in {1..100}; do /usr/bin/true; done; /share/fences 31
'
echo 64 >/sys/kernel/mm/hugepages/hugepages-64kB/nr_hugepages
/share/fences
"""
# Invalid entries that outlive a fault would cost only the stock kernel with Svvptc, so there are
# none. Stock cannot pass the check of instructions.
STRICT = ("tlb-svvptc-ns=0", "icache=off", "timeslice=200")
Counts = dict[tuple[str, str], float]


def count(bench: Bench, svvptc: str) -> Counts:
    kernel = bench.kernel()
    bench = bench.on(
        smp=bench.machine.smp or 4, icount=True, features=f"svnapot=on,svvptc={svvptc}"
    )
    with bench.on(strict=(*STRICT, *(bench.machine.strict or ()))).sharing() as (bench, share):
        kernel.build_program(HERE / "fences.c", share, "-pthread")
        kernel.build_module(HERE / "empty_module.c", share)
        report = bench.on("norandmaps", plugins=("fences",)).run(SCRIPT).emulator
    rows = [line.split() for line in re.findall(r"^mark \d+: (.*)", report, re.MULTILINE)]
    counts = {
        (name, kind): float(value)
        for name, row in zip(WORKLOADS, rows, strict=False)
        for kind, value in zip(KINDS, row, strict=True)
    }
    both = {("boot and 100 execs", k): counts["boot", k] + counts["100 execs", k] for k in KINDS}
    return both | counts


def pays(stock: Counts, patched: Counts, name: str) -> bool:
    """More faults than on stock are allowed only if the whole workload is cheaper."""
    faults, instructions = (name, "faults"), (name, "instructions")
    return patched[faults] <= stock[faults] or patched[instructions] < stock[instructions]


def measure(bench: Bench) -> list[Row]:
    without = count(bench.stock(), "off"), count(bench, "off")
    stock, patched = count(bench.stock(), "on"), count(bench, "on")

    targets = {("boot and 100 execs", "remote fences"): stock["boot and 100 execs", KINDS[2]] / 2}
    targets |= {(name, "fences"): stock[name, "fences"] for name in ("page faults", "mmap loop")}
    targets |= {(name, "remote fences"): 0 for name in WORKLOADS if "reuse" in name}
    rows = []
    for key in stock:
        name, kind = key
        others = {"no Svvptc": without[0][key], "no Svvptc, patched": without[1][key]}
        row = Row(name, stock[key], patched[key], kind, others=others)
        if kind == "faults":
            met = pays(stock, patched, name) and pays(*without, name)
            row = replace(row, target="no more, or fewer instructions", met=met)
        rows.append(row.at_most(targets[key]) if key in targets else row)
    return rows
