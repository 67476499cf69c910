# SPDX-License-Identifier: GPL-2.0
"""The percpu series alone: each operation, the kernel's size, and whole workloads."""

import re

from kseries.harness.bench import Bench
from kseries.harness.table import Row
from kseries.machine.build import Kernel

ARCH = "riscv"

MOST_INSTRUCTIONS = {"read": 8, "write": 8, "add": 9}
PIPE_LOOPS = 10000
SYSBENCH = "--time=0 --rand-seed=1 run"
WORKLOADS = {
    "hackbench": "hackbench -g2 -l50",
    "perf bench sched messaging": "perf bench sched messaging -g2 -l50",
    "perf bench futex wake": "perf bench -r 20 futex wake -t 32 -s",
    "perf bench futex requeue": "perf bench -r 20 futex requeue -t 32 -s",
    "perf bench syscall basic": "perf bench syscall basic -l 500000",
    "sysbench cpu": f"sysbench cpu --events=100 {SYSBENCH}",
    "sysbench mutex": f"sysbench mutex --threads=4 --mutex-locks=5000 --mutex-loops=500 {SYSBENCH}",
    "sysbench threads": f"sysbench threads --threads=4 --events=100 {SYSBENCH}",
    "page faults": "sysbench memory --memory-block-size=128M --memory-total-size=128M"
    f" --memory-oper=none {SYSBENCH}",
    "a small compile": "$cc1 -quiet -O2 -fpreprocessed program.i -o /dev/null",
}
# The counter is the whole machine's, firmware included. While a guest waits for one of the host's
# files, its clock runs on from tick to tick, so the programs run from a copy in memory.
# A first run and the kernel's own work only add to a count, so the least of three is taken.
SCRIPT = f"""
gcc -O2 -E -xc -o program.i - <<EOF
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int order(const void *a, const void *b) {{ return strcmp(*(char **)a, *(char **)b); }}
int main(int n, char **words) {{ qsort(words, n, 8, order); while (n--) puts(words[n]); }}
EOF
/kselftests/percpu/run_percpu_bench.sh >operations
sed 's/^/figure: /; s/ ns$//' operations
cc1=$(gcc -print-prog-name=cc1)
for program in $(which perf hackbench sysbench) $cc1; do
    cp -Lu --parents $program $(ldd $program | grep -o '/[^ ]*') .
done
for folder in proc sys dev; do mkdir $folder; mount --bind /$folder $folder; done
count() {{
    for run in 1 2 3; do
        chroot . perf stat -a -x, -o count$run -e instructions -- "$@" >/dev/null 2>&1 || return
    done
    grep -h instructions count? | cut -d, -f1 | sort -n | head -1
}}
short=$(count perf bench sched pipe -l {PIPE_LOOPS})
long=$(count perf bench sched pipe -l {2 * PIPE_LOOPS})
echo figure: pipe $(((long - short) / {PIPE_LOOPS}))
short=$(count perf bench syscall basic -l 100000)
long=$(count perf bench syscall basic -l 600000)
echo figure: syscall $(((long - short + 250000) / 500000))
""" + "".join(f"n=$(count {line}); echo figure: {name} $n\n" for name, line in WORKLOADS.items())


def text_size(kernel: Kernel) -> int:
    """The functions in vmlinux. The section itself is padded to a fixed boundary."""
    rows = [line.split() for line in kernel.tool("objdump", "-t", "vmlinux").splitlines()]
    sizes = {row[0]: int(row[4], 16) for row in rows if row[2:4] == ["F", ".text"]}
    return sum(sizes.values())


def csr_accesses(kernel: Kernel, operation: str) -> int:
    module = "payload/kselftests/percpu/percpu_bench.ko"
    listing = kernel.tool("objdump", "-d", module).partition(f"<bench_{operation}>:")[2]
    return len(re.findall(r"\tcsr", re.split(r"<[^.\s]\w*>:", listing)[0]))


def measure(bench: Bench) -> list[Row]:
    ours = bench.on(smp=1, icount=True, packages=("gcc", "libc6-dev"))
    kernels = ours.stock().kernel(), ours.kernel()
    stock, patched = ours.stock().in_boots(SCRIPT), ours.in_boots(SCRIPT)

    def row(key: str, title: str = "") -> Row:
        return Row.of_boots(title or key, stock[key], patched[key], "instructions")

    rows = []
    for key in list(stock)[: list(stock).index("pipe")]:
        cost = row(key, f"this_cpu_{key}")
        rows.append(cost.at_most(MOST_INSTRUCTIONS[key]) if key in MOST_INSTRUCTIONS else cost)
    for key in MOST_INSTRUCTIONS:
        before, after = (csr_accesses(kernel, key) for kernel in kernels)
        rows.append(Row(f"this_cpu_{key}", before, after, "CSR accesses").at_most(0))
    before, after = (text_size(kernel) for kernel in kernels)
    rows.append(Row("vmlinux .text", before, after, "bytes").changes_at_most(-1))
    rows.append(row("pipe", "a pipe round trip").changes_at_most(-0.5))
    rows.append(row("syscall", "one getppid()").changes_at_most(1))
    return rows + [row(name).changes_at_most(1) for name in WORKLOADS]
