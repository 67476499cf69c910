# SPDX-License-Identifier: GPL-2.0
"""What all series together cost a program that samples nothing."""

from pathlib import Path

from kseries.harness.bench import Bench
from kseries.harness.table import Row

ARCH = "riscv"
# A ratio of 1.00, in percent of change. One more instruction in a system call would be 0.4.
SAME = 0.1
SCRIPT = "cp /share/entry_cost .; ./entry_cost >out; cat out"


def measure(bench: Bench) -> list[Row]:
    with bench.only("all").on(smp=1, icount=True).sharing() as (bench, folder):
        bench.kernel().build_program(Path(__file__).with_name("entry_cost.c"), folder)
        stock, ours = bench.stock().in_boots(SCRIPT), bench.in_boots(SCRIPT)
    rows = [Row.of_boots(name, stock[name], ours[name], "instructions") for name in stock]
    return [row.changes_at_most(SAME) for row in rows]
