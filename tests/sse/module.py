# SPDX-License-Identifier: GPL-2.0
"""Delivery and the client API: KUnit, and the selftest module that users run on their boards."""

import re
from pathlib import Path

from kseries.harness.results import expect, number
from kseries.harness.suite import AIA, DEBUG, EACH_ACPI, EACH_QEMU, FOUR, RV64, test

from .common import EACH_FIRMWARE

RAS = ("local_high_ras", "global_high_ras", "local_low_ras", "global_low_ras")
SCRIPT = "/kselftests/riscv/run_sse_test.sh"
WIDE_WALKS = {"strict": ("tlb-neighbours=256", "icache=off"), "features": "svvptc=off"}


@test("kunit", {}, FOUR, also=f"rv32 up llvm {EACH_FIRMWARE} {EACH_QEMU}", quick="strict-qemu")
@test("kunit-debug", DEBUG, FOUR, note="debug kernel")
def kunit(bench):
    """Local and global events on each hart, priorities, nested faults, hotplug, wrong API use."""
    one_cpu = ("sse_test_hotplug", "sse_test_hotplug_replays_wanted_state")
    return bench.kunit("riscv_sbi_sse", one_cpu if bench.variant.profile == "up" else ())


@test("new-stacks", RV64, FOUR | WIDE_WALKS)
def new_stacks(bench):
    """The same cases pass on harts that have cached an event's future stack as invalid."""
    return bench.kunit("riscv_sbi_sse")


@test("user-mode", RV64, FOUR, also=f"debug llvm {EACH_FIRMWARE} {EACH_QEMU}")
def user_mode(bench):
    """Local and global events reach a user thread on each of 4 harts."""
    anywhere = ["event.global.reaches_user_mode_on_every_cpu"]
    return bench.selftest("sse_user", may_skip=anywhere * (bench.machine.firmware == "strict"))[1]


@test("sse-alone", RV64 | {"profile": "small"}, FOUR, full=True)
def alone(bench):
    """The whole stack's selftests build for a kernel with only sse, and their events arrive."""
    return bench.only("sse").selftest("sse_user")[1]


def may_skip(bench):
    """QEMU's firmware has no RAS events, and a double trap only with Ssdbltrp."""
    names = [*RAS, *["double_trap"] * (bench.machine.cpu != "max")]
    return names + ["hotplug.local_software", "hotplug.global_software"] * (bench.machine.smp == 1)


@test("module", DEBUG, FOUR, also=f"{EACH_FIRMWARE} {EACH_QEMU} {EACH_ACPI}")
@test("module-one-cpu", DEBUG, {"smp": 1}, full=True, note="1 hart")
@test("module-max", DEBUG, {"smp": 2, "cpu": "max"}, full=True, note="-cpu max")
@test("module-aia", DEBUG, AIA, full=True, note="AIA")
@test("module-eight-harts", DEBUG, {"smp": 8}, full=True, note="8 harts")
def stress(bench):
    """The selftest module passes at stress=2."""
    return bench.program(f"{SCRIPT} stress=2", may_skip=may_skip(bench))


@test("module-hotplug", DEBUG, FOUR, full=True)
def under_hotplug(bench):
    """The selftest module passes while CPUs come and go."""
    outcome = bench.boot(f"""cd /sys/devices/system/cpu
        while :; do for cpu in 1 2 3; do
            echo 0 >cpu$cpu/online && echo >>/tmp/cycles
            until echo 1 >cpu$cpu/online; do :; done
        done; done 2>/dev/null &
        {SCRIPT} stress=1; wc -l /tmp/cycles""")
    yield from bench.ktap(outcome.output, may_skip(bench))
    cycles = number(r"^(\d+) /tmp/cycles", outcome.output)
    yield expect("CPUs went offline meanwhile", cycles >= 5, f"{cycles} times")


@test("module-script", DEBUG, FOUR, full=True)
def script(bench):
    """The module's script refuses a wrong argument and skips a taken event. Tracepoints fire."""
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


@test("sample", RV64, FOUR, also="debug")
def sample(bench):
    """The client in samples/ takes its event, unloads, and hears of the shutdown on each CPU."""
    load = "modprobe sse_sample; until dmesg -c | grep -q 'took the event'; do sleep 0.1; done\n"
    show = "grep -c sample_handler /sys/kernel/debug/sse_events || true\n"
    outcome = bench.run(f"{load}{show}rmmod sse_sample\n{show}{load}")
    taken = re.findall(r"sse_sample: CPU\d took the event (.*)", outcome.console)
    yield expect("one event for each load", len(taken) == 2, " ".join(taken))
    yield expect("unloading frees the event", outcome.output.split() == ["1", "0"])
    cpus = set(re.findall(r"sse_sample: CPU(\d) takes no more events", outcome.console))
    yield expect("shutdown hook", cpus == set("0123"), " ".join(sorted(cpus)))


@test("module-rv32", {"arch": "riscv32"}, FOUR, full=True)
def without_programs(bench):
    """The selftest module passes on RV32, where an init of a few lines loads it."""
    kernel = bench.kernel()
    with bench.sharing() as (bench, folder):
        kernel = kernel.plus(share=folder)
        source = f"{kernel.box['full']}/tools/testing/selftests/riscv/sse/module"
        where = f"M={source}", f"MO={kernel.box['share']}"
        kernel.run_make("Building the test module", *where, "modules")
        bare = ("-march=rv32imac", "-mabi=ilp32", "-static", "-nostdlib", "-Wl,--no-relax")
        kernel.build_program(Path(__file__).with_name("init.c"), folder, *bare)
        options = kernel.initramfs(folder, "init", "sse_test.ko")
        outcome = bench.on(options=options).boot(None, "kunit.enable=0 kunit_shutdown=")
    return bench.ktap(outcome.console, may_skip(bench))
