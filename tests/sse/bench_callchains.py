# SPDX-License-Identifier: GPL-2.0
"""How many of perf's callchains are exactly right, and what a sample with one costs."""

import shutil
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from kseries.harness.bench import Bench
from kseries.harness.symbols import Symbols
from kseries.harness.table import Row
from kseries.host import Failure, cache, debian, roots

from . import truth
from .truth import ERRORS, RIGHT, Chain

ARCH = "riscv"
HERE = Path(__file__).parent
COMPILERS = {
    "GCC": ("toolchain", "riscv64-linux-gnu-gcc"),
    "Clang": ("toolchain-llvm", "clang --target=riscv64-linux-gnu -fuse-ld=lld"),
}
WORKLOADS = {
    "pipe": "perf bench sched pipe -l 10000",
    "hackbench": "hackbench --pipe -g 2 -l 20",
    **{f"Lua by {name}": f"./lua-{name} workload.lua" for name in COMPILERS},
}
# Only our builds are not position-independent, and only they have frame pointers.
OUR_TEXT = range(0x10000, 0x1000000)
# The buffer holds every sample, so perf sleeps while the workload runs. Without samples, the
# counter still costs at each context switch. A guest's clock jumps when it idles, so use CPU time.
# Under SCHED_FIFO, the time that samples take does not change how often the tasks switch.
SCRIPT = """
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
cp /share/* .
record() {{ perf record -q -g -e cycles -c $2 -m 16M ./cpu_time $1 chrt -f 1 {}; }}
record warming 100000000000; record plain 100000000000; record sampled 20011
echo figure: samples $(perf script -G -F ip | wc -l)
"""


def build_lua(folder: Path) -> None:
    def fill(target: Path) -> None:
        apt = debian.archive("lua", ["trixie"], "deb-src")
        debian.untar(apt.tarball("Lua's source", "lua5.4"), target / "source")
        cache.remove(apt.home)
        (target / "source/src/luac.c").unlink()
        for name, (toolchain, compiler) in COMPILERS.items():
            options = "-O2 -fno-omit-frame-pointer -no-pie -DLUA_USE_POSIX"
            script = f"{compiler} {options} source/src/*.c -lm -o lua-{name}"
            roots.tools(toolchain, lua=target).shell(script, cwd="lua")

    built = cache.produce(cache.root() / f"lua-{cache.digest(COMPILERS)}", fill)
    for name in COMPILERS:
        shutil.copy(built / f"lua-{name}", folder)


def below_main(chain: Chain) -> Chain:
    """Without the C library's start-up code, whose s0 leads anywhere."""
    # The last three are the calls of __libc_start_call_main(), __libc_start_main() and _start().
    length = max(len(chain.true) - 2, 1)
    return replace(chain, true=chain.true[:length], given=chain.given[:length])


def has_frame_pointers(chain: Chain) -> bool:
    return len(chain.true) > 1 and all(frame.address in OUR_TEXT for frame in chain.true[:-1])


@dataclass(frozen=True)
class Run:
    cost: float
    kernel: Counter[str]
    framed: Counter[str]
    others: Counter[str]
    first_callers: Counter[str]


def run(bench: Bench, command: str) -> Run:
    symbols = Symbols(bench.kernel())
    outcome = bench.on(plugins=(truth.plugin(symbols),)).run(SCRIPT.format(command))
    figures = outcome.figures
    user = [below_main(chain) for chain in truth.chains(outcome.emulator, kernel=False)]
    if (seen := sum(chain.count for chain in user)) < 0.99 * figures["samples"]:
        raise Failure(f"perf has {figures['samples']:.0f} samples, but the plugin saw {seen}")
    others = [chain for chain in user if not has_frame_pointers(chain)]
    return Run(
        (figures["sampled"] - figures["plain"]) / figures["samples"],
        truth.tally(truth.chains(outcome.emulator, kernel=True), symbols),
        truth.tally(filter(has_frame_pointers, user), symbols),
        truth.tally(others, symbols),
        truth.tally((replace(c, true=c.true[:2], given=c.given[:2]) for c in others), symbols),
    )


def share(name: str, tallies: list[Counter[str]], verdict: str = RIGHT) -> Row:
    stock, ours = (100 * tally[verdict] / tally.total() for tally in tallies)
    return Row(name, stock, ours, f"% of {tallies[0].total():,} and {tallies[1].total():,}")


def measure(bench: Bench) -> list[Row]:
    bench = bench.on(smp=1, icount=True, repaired_qemu=True)
    with bench.sharing(HERE / "workload.lua") as (bench, folder):
        build_lua(folder)
        bench.kernel().build_program(HERE / "cpu_time.c", folder)
        runs = {n: [run(bench.stock(), cmd), run(bench, cmd)] for n, cmd in WORKLOADS.items()}

    rows = []
    for name, pair in runs.items():
        rows.append(share(f"{name}: kernel chains", [r.kernel for r in pair]).at_least(99))
        if name.startswith("Lua"):
            framed = share(f"{name}: user chains with frame pointers", [r.framed for r in pair])
            rows.append(framed.at_least(95))
        rows.append(share(f"{name}: other user chains", [r.others for r in pair]))
        rows.append(share(f"{name}: their first caller", [r.first_callers for r in pair]))
    for part, title in (("kernel", "a kernel chain"), ("framed", "a chain with frame pointers")):
        totals = [sum((getattr(p[i], part) for p in runs.values()), Counter[str]()) for i in (0, 1)]
        rows += [share(f"{title} {error}", totals, error) for error in ERRORS]
    for name, (stock, ours) in runs.items():
        rows.append(Row(f"{name}: a sample", stock.cost, ours.cost, "instructions"))
    return rows
