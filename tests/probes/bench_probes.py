# SPDX-License-Identifier: GPL-2.0
"""What a probe hit costs, and how many of libc's functions can be probed with one trap."""

import re
from pathlib import Path

from kseries.harness.bench import Bench
from kseries.harness.table import Row
from kseries.host import roots
from kseries.machine.build import Kernel

ARCH = "riscv"
HERE = Path(__file__).parent
PROGRAM = "/kselftests/riscv/uprobe_bench"
HITS = f"{PROGRAM} 20000 >hits; sed 's/^/figure: /' hits\n"
KPROBE = "insmod /share/kprobe_bench.ko; dmesg | grep -o 'figure: .*'\n"
CENSUS = f"{PROGRAM} - </share/entries >traps; sed 's/^/figure: /' traps\n"
SITES = ("ret", "nop", "addi", "load")


def libc_entries(kernel: Kernel) -> list[str]:
    """The first instruction of each exported function, in hex. Aliases count once."""
    library = roots.guest() / "usr/lib/riscv64-linux-gnu/libc.so.6"
    text = kernel.tool("objdump", "-T", "-d", "{libc}", libc=library)
    starts = set(re.findall(r"^0*(\w+) [gw ] .*DF \.text", text, re.MULTILINE))
    code = dict(re.findall(r"^ +(\w+):\t(\w+) ", text, re.MULTILINE))
    return [f"{int(code[start], 16):x}" for start in starts]


def figures(bench: Bench, entries: list[str]) -> list[dict[str, float]]:
    """On one hart with exact counts, and on four harts in wall time."""
    with bench.sharing() as (bench, share):
        (share / "entries").write_text("\n".join(sorted(set(entries))))
        bench.kernel().build_module(HERE / "kprobe_bench.c", share)
        exact = bench.on(smp=1, icount=True).figures(HITS + KPROBE + CENSUS)
        return [exact, bench.on(smp=4, icount=False).figures(HITS + KPROBE)]


def measure(bench: Bench) -> list[Row]:
    entries = libc_entries(bench.kernel())
    exact, wall = zip(*(figures(one, entries) for one in (bench.stock(), bench)), strict=True)

    def row(name: str, values: list[float], unit: str) -> Row:
        return Row(name, values[0], values[1], unit)

    rows = [row(f"uprobe on {s}", [k[f"{s} ns"] for k in exact], "instructions") for s in SITES]
    rows.append(row("kprobe on nop", [k["kprobe ns"] for k in exact], "instructions"))
    for site in ("nop", "addi"):
        ratios = [k[f"{site} ns"] / k["ret ns"] for k in exact]
        rows.append(row(f"uprobe on {site}", ratios, "times ret").at_most(1.03))
    for site in SITES[1:]:
        for what in ("fences", "IPIs"):
            counts = [k[f"{site} {what}"] for k in wall]
            rows.append(row(f"uprobe on {site}, 4 harts", counts, what).at_most(0))
    for name, key, goal in (("uprobe on nop", "nop ns", -90), ("kprobe on nop", "kprobe ns", -40)):
        rows.append(row(f"{name}, 4 harts", [k[key] for k in wall], "ns").changes_at_most(goal))
    shares = [100 * sum(k[entry] == 1 for entry in entries) / len(entries) for k in exact]
    return [*rows, row(f"libc's {len(entries)} functions", shares, "% one trap").at_least(83)]
