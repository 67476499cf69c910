# SPDX-License-Identifier: GPL-2.0
"""What a kernel developer does with a guest: modules, packages, profiles and gdb."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kseries.harness.results import expect, number
from kseries.harness.suite import EXACT, RV64, test
from kseries.host import capture
from kseries.machine.guest import GDB_SOCKET

from .toy import users_environment

MODULE = '#include <linux/module.h>\nMODULE_LICENSE("GPL");\nMODULE_DESCRIPTION("Mine");\n'


def make(bench, *args):
    """Run a command as a user would, on this test's kernel."""
    chosen = f"ARCH={bench.variant.arch}", f"PROFILE={bench.variant.profile}", "SERIES=all"
    argv = ["make", *chosen, f"LLVM={bench.variant.llvm:d}", *args]
    return capture(argv, cwd=bench.tree.project, env=users_environment())


@test("own-module", RV64, needs="all")
def own_module(bench):
    """'make module' builds a module that loads, in a guest with MEM and QEMU_ARGS."""
    with bench.sharing() as (_, share):
        folder = share / "my module"
        folder.mkdir()
        (folder / "Makefile").write_text("obj-m := mine.o\n")
        (folder / "mine.c").write_text(MODULE)
        yield expect("built", make(bench, "module", f"M={folder}") == f"{folder}/mine.ko\n")
        script = "insmod /share/mine.ko; cat /proc/modules /proc/meminfo; nproc"
        machine = "MEM=2G", "QEMU_ARGS=-smp 3 -name '{a} $(b)'"
        output = make(bench, "run", f"SHARE={folder}", f"CMD={script}", *machine)
    yield expect("loads", output.startswith("mine "))
    yield expect("MEM", 1.9e6 < number(r"MemTotal: +(\d+)", output) < 2.1e6)
    yield expect("QEMU_ARGS", output.endswith("\n3\n"))


@test("packages", RV64, full=True, needs="all")
def packages(bench):
    """PACKAGES adds Debian's programs to the guest, with the libraries that they need."""
    yield expect("jq", make(bench, "run", "PACKAGES=jq", "CMD=jq -n 6*7") == "42\n")


@test("host-perf", RV64, EXACT, full=True, needs="all")
def host_perf(bench):
    """'make perf' unwinds a known chain from DWARF, and annotates a program and the kernel."""
    with bench.sharing() as (guest, share):
        source = Path(__file__).with_name("chain.c")
        bench.kernel().build_program(source, share, "-g", "-fomit-frame-pointer")
        guest.run("cd /share; perf record -q -e cycles -F 999 --call-graph dwarf,2048 ./chain")

        def perf(arguments):
            return make(bench, "perf", f"SHARE={share}", f"ARGS={arguments} -i perf.data")

        # With inlined functions, perf 7.2 may print a frame twice.
        script = perf("script --no-inline -F ip,sym")
        samples = [re.findall(r" (\S+)$", sample, re.M) for sample in script.split("\n\n")]
        chains = [chain[chain.index("inner") :][:4] for chain in samples if "inner" in chain]
        whole = chains.count(["inner", "middle", "outer", "main"])
        yield expect("chain", 50 < whole == len(chains), f"{whole} of {len(chains)}")
        for symbol in ("inner", "handle_exception"):
            text = perf(f"annotate --stdio -s {symbol}")
            shares = re.findall(r"^ +(\d+\.\d\d) +: +[0-9a-f]+: +[a-z]", text, re.M)
            total = sum(map(float, shares))
            yield expect(f"annotate {symbol}", 99 < total < 101, f"{total:.0f}% on instructions")


@test("gdb", RV64 | {"profile": "small"}, full=True, needs="all")
def gdb(bench):
    """With GDB=1 the guest waits, and 'make gdb' stops it at a line of source, with types."""
    socket = bench.built(gdb=True).kernel().folder / GDB_SOCKET
    socket.unlink(missing_ok=True)
    steps = "-ex 'hbreak start_kernel' -ex continue -ex 'print init_task.comm' -ex detach"
    with ThreadPoolExecutor() as pool:
        guest = pool.submit(make, bench, "run", "GDB=1", "TIMEOUT=300", "CMD=echo booted")
        while not (socket.exists() or guest.done()):
            time.sleep(1)
        session = make(bench, "gdb", f"ARGS=-batch {steps}")
    yield expect("waits", "0x0000000000001000 in" in session)
    yield expect("source", re.search(r"start_kernel \(\) at \S*init/main.c:\d+\n\d+\t\S*", session))
    yield expect("types", '$1 = "swapper' in session)
    yield expect("goes on", guest.result() == "booted\n")
