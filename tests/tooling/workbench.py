# SPDX-License-Identifier: GPL-2.0
"""What a kernel developer does with a guest: modules, packages, disks, profiles and gdb."""

import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kseries.harness.results import expect, number
from kseries.harness.suite import EXACT, RV64, test
from kseries.host import Failure, capture, roots
from kseries.machine import firmware
from kseries.machine.guest import GDB_SOCKET

from .toy import users_environment

MODULE = '#include <linux/module.h>\nMODULE_LICENSE("GPL");\nMODULE_DESCRIPTION("Mine");\n'
RECORD = "perf record -q -e cycles -F 999 --call-graph dwarf,2048 /share/chain"
# With inlined functions, perf 7.2 may print a frame twice.
READERS = (
    "script --no-inline -F ip,sym",
    "annotate --stdio -s inner",
    "annotate --stdio -s handle_exception",
)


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


@test("loopback", RV64)
def loopback(bench):
    """A server and a client in the guest reach each other by the name localhost."""
    server = "echo hello >index.html; httpd -p 127.0.0.1:8080 -h /tmp"
    yield expect("HTTP", bench.run(f"{server}; wget -qO- localhost:8080").output == "hello\n")


@test("disk", RV64, needs="all")
def disk(bench):
    """What one guest writes to DISK, the next one reads. An image that is not raw is refused."""
    with bench.sharing() as (_, share):
        image = share / "my, disk"
        image.write_bytes(bytes(8 << 20))

        def run(script):
            return make(bench, "run", f"DISK={image}", f"CMD=mkdir d; {script}")

        run("mke2fs /dev/vda && mount /dev/vda d && echo kept >d/file")
        # The superblock's s_state
        yield expect("unmounted cleanly", image.read_bytes()[1024 + 58] == 1)
        yield expect("kept", run("mount /dev/vda d && cat d/file") == "kept\n")
        image.write_bytes(b"QFI\xfb")
        try:
            complaint = run("true")
        except Failure as error:
            complaint = str(error)
        yield expect("qcow2", "must be a raw image" in complaint)


@contextlib.contextmanager
def sharing_chain(bench):
    """With the program 'chain', which has DWARF and no frame pointers."""
    with bench.sharing() as (guest, share):
        source = Path(__file__).with_name("chain.c")
        bench.kernel().build_program(source, share, "-g", "-fomit-frame-pointer")
        yield guest, share


def read_profile(script, *annotations):
    """Judge the output of perf for each of READERS."""
    samples = [re.findall(r" (\S+)$", sample, re.M) for sample in script.split("\n\n")]
    chains = [chain[chain.index("inner") :][:4] for chain in samples if "inner" in chain]
    whole = chains.count(["inner", "middle", "outer", "main"])
    yield expect("chain", 50 < whole == len(chains), f"{whole} of {len(chains)}")
    for name, text in zip(("a program", "the kernel"), annotations, strict=True):
        total = sum(map(float, re.findall(r"^ +(\d+\.\d\d) +: +[0-9a-f]+: +[a-z]", text, re.M)))
        yield expect(f"annotate {name}", 99 < total < 101, f"{total:.0f}% on instructions")


@test("guest-perf", RV64, EXACT, needs="sse")
def guest_perf(bench):
    """The guest's perf unwinds a known chain from DWARF, and annotates a program and the kernel."""
    readers = "; echo NEXT; ".join(f"perf {reader} -i perf.data" for reader in READERS)
    with sharing_chain(bench) as (guest, _):
        yield from read_profile(*guest.run(f"{RECORD}\n{readers}").output.split("NEXT"))


@test("host-perf", RV64, EXACT, full=True, needs="all")
def host_perf(bench):
    """'make perf' unwinds a known chain from DWARF, and annotates a program and the kernel."""
    with sharing_chain(bench) as (guest, share):
        guest.run(f"{RECORD}; cp perf.data /share")
        outputs = [make(bench, "perf", f"SHARE={share}", f"ARGS={r} -i perf.data") for r in READERS]
    yield from read_profile(*outputs)


@test("kunitconfig", RV64, full=True, needs="all")
def kunitconfig(bench):
    """The kernel's own kunit.py accepts each .kunitconfig, and passes the SSE suites with it."""
    bench.tree.update()
    folder = bench.out / "build" / "kunit"
    folder.mkdir(parents=True, exist_ok=True)
    bios = firmware.image(bench.machine.firmware, "riscv")
    box = roots.tools("toolchain", linux=bench.tree.path, build=folder, bios=bios)
    kunit = 'python3 -B tools/testing/kunit/kunit.py "$@" 2>&1'
    common = "--arch=riscv", "--cross_compile=riscv64-linux-gnu-", f"--build_dir={box['build']}"
    for path in bench.tree.store.files:
        if path.endswith(".kunitconfig"):
            log = box.shell(kunit, "config", *common, f"--kunitconfig={path}", cwd="linux")
            yield expect(path, "ERROR" not in log)
    options = (
        "--kunitconfig=drivers/firmware/riscv/tests",
        f"--qemu_args=-smp 4 -cpu rv64,sscofpmf=on -bios {box['bios']}",
    )
    log = box.shell(kunit, "run", *common, *options, "--timeout=900", cwd="linux")
    for suite in ("riscv_sbi_sse", "riscv_sbi_sse_nmi", "riscv_sbi_sse_fault"):
        yield expect(suite, f"[PASSED] {suite} " in log)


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
