# SPDX-License-Identifier: GPL-2.0
"""The selftest module that users run on their boards."""

import tempfile
from dataclasses import replace
from pathlib import Path

from kseries.host import capture
from kseries.runner import expect

from .guests import number

RAS = ("local_high_ras", "global_high_ras", "local_low_ras", "global_low_ras")
SCRIPT = "/kselftests/riscv/run_sse_test.sh"


def may_skip(bench):
    """QEMU's firmware has no RAS events, and a double trap only with Ssdbltrp."""
    names = [*RAS, *["double_trap"] * (bench.machine.cpu != "max")]
    return names + ["hotplug.local_software", "hotplug.global_software"] * (bench.machine.smp == 1)


def stress(bench):
    outcome = bench.boot(f"{SCRIPT} stress=2")
    yield from bench.ktap(outcome.output.splitlines(), may_skip(bench))
    yield expect("exit status", outcome.status == 0)


def under_hotplug(bench):
    """An offline is refused while a case needs its CPUs, so it comes between two of them."""
    outcome = bench.boot(f"""cd /sys/devices/system/cpu
        while :; do for cpu in 1 2 3; do
            echo 0 >cpu$cpu/online && echo >>/tmp/cycles
            until echo 1 >cpu$cpu/online; do :; done
        done; done 2>/dev/null &
        {SCRIPT} stress=1; wc -l /tmp/cycles""")
    yield from bench.ktap(outcome.output.splitlines(), may_skip(bench))
    cycles = number(r"^(\d+) /tmp/cycles", outcome.output)
    yield expect("CPUs went offline meanwhile", cycles >= 5, f"{cycles} times")


def script(bench):
    output = bench.boot(f"""{SCRIPT} stress=3; echo status $?
        /kselftests/run_kselftest.sh -t riscv:run_sse_test.sh
        insmod /kselftests/riscv/modules/sse_inject.ko
        echo 1 >/sys/kernel/tracing/events/riscv_sse/enable
        {SCRIPT}; echo owned $?
        grep -m 4 sse_handler /sys/kernel/tracing/trace""").output
    yield expect("wrong argument", "usage: " in output and "status 2" in output)
    yield expect("as a kselftest", "\nok 1 selftests: riscv: run_sse_test.sh\n" in output)
    owned = "mask.local_software # SKIP another client owns" in output
    yield expect("events that are taken", owned and "owned 4" in output)
    traced = "sse_handler_entry: event=0xffff" in output and "sse_handler_exit: event" in output
    yield expect("tracepoints", traced)


def without_programs(bench):
    """Load the module from an initramfs, with an init of a few lines."""
    kernel = bench.kernel()
    with tempfile.TemporaryDirectory(dir=kernel.tree.project / "out") as name:
        folder = Path(name)
        kernel.box = box = kernel.box.plus({"share": folder, "tests": Path(__file__).parent})
        source = f"{box['full']}/tools/testing/selftests/riscv/sse/module"
        kernel.run_make("Building the test module", f"M={source}", f"MO={box['share']}", "modules")
        (folder / "list").write_text(
            "file /init init 755 0 0\nfile /sse_test.ko sse_test.ko 644 0 0\n"
        )
        commands = (
            f"riscv64-linux-gnu-gcc -march=rv32imac -mabi=ilp32 -O2 -static"
            f" -nostdlib -Wl,--no-relax -o init {box['tests']}/rv32-init.c"
            f" && {box['build']}/usr/gen_init_cpio list >initramfs"
        )
        capture(box.command(["sh", "-c", commands], cwd=box["share"]))
        machine = replace(bench.machine, share=folder, options=("-initrd", "{share}/initramfs"))
        outcome = replace(bench, machine=machine).boot(None, "kunit.enable=0 kunit_shutdown=")
    return bench.ktap(outcome.console.splitlines(), may_skip(bench))
