# SPDX-License-Identifier: GPL-2.0
"""Take a machine through each transition while events fire, and check delivery afterwards."""

import contextlib
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from kseries.commands.demo import TIMER_LINE
from kseries.harness.results import expect
from kseries.harness.suite import DEBUG, EACH_ACPI, EACH_QEMU, FOUR, test
from kseries.host import spawn

from .common import EACH_FIRMWARE, GUARDED, routes

PMU, LOCAL, GLOBAL = "0x00010000", "0xffff0000", "0xffff8000"
# So that the image's text differs from that of the kernel that loads it, in code that runs early.
PATCH_TEXT = "echo tlb_flush >/sys/kernel/tracing/set_event"
SLOW = {"variant": DEBUG, "machine": GUARDED, "full": True, "also": f"{EACH_FIRMWARE} {EACH_QEMU}"}
ALSO_ACPI = SLOW | {"also": f"{SLOW['also']} {EACH_ACPI}"}
IDLE_STATE = """
/ { cpus { idle-states { deep: deep {
    compatible = "riscv,idle-state";
    riscv,sbi-suspend-param = <0x80000000>;
    entry-latency-us = <10>; exit-latency-us = <10>; min-residency-us = <100>;
}; }; }; };
"""
SUSPEND_TEST = '/ { chosen { opensbi { compatible = "opensbi,config"; system-suspend-test; }; }; };'
WEDGE = "taskset -c 3 sh -c 'echo HARDLOCKUP >/sys/kernel/debug/provoke-crash/DIRECT' & sleep 2; "


def sharing(bench):
    return bench.sharing(Path(__file__).with_name("lifecycle.sh"))


def boot(bench, script, append="", **options):
    return bench.boot(f". /share/lifecycle.sh\n{script}", append, **options)


def result(outcome, label):
    """The numbers that the guest said after `label`."""
    match = re.search(rf"result: {label}((?: \d+)*)\s*$", outcome.console, re.MULTILINE)
    return [int(word) for word in match[1].split()] if match else []


def delivered(outcome, label, cpus, events=(PMU, LOCAL, GLOBAL)):
    events = (LOCAL,) if TIMER_LINE in outcome.console else events
    counts = {what: result(outcome, f"{label} {what}") for what in ("samples", *events)}
    wanted = {"samples": 1, GLOBAL: 1, PMU: cpus, LOCAL: cpus}
    holds = all(len(found) == wanted[what] and min(found) > 10 for what, found in counts.items())
    quiet = not re.search(r"\bsse: .*cannot", outcome.console)
    return expect(label, holds and quiet, str(counts))


@test("hotplug", **ALSO_ACPI)
def hotplug(bench):
    """Events come again after 200 hotplug cycles over all CPUs, and after an aborted offline."""
    with sharing(bench) as (bench, _):
        outcome = boot(
            bench,
            """open_fire
            targets=0
            for round in $(seq 0 199); do
                cpu=$((round % 4))
                grep -q "global *$cpu enabled" $events && targets=$((targets + 1))
                offline $cpu || exit
                online $cpu
            done
            say targets $targets
            stop_recording; delivery cycled

            open_fire 2>/dev/null
            state=$(awk '/smpboot.threads:online/ { print $1 + 0 }' $cpus/hotplug/states)
            echo $state >$cpus/cpu1/hotplug/fail
            offline 1 || say refused $(cat $cpus/cpu1/online)
            stop_recording; delivery aborted""",
        )
    yield delivered(outcome, "cycled", 4)
    targets = result(outcome, "targets")
    yield expect("the global event's CPU went too", targets and targets[0] >= 50, str(targets))
    yield expect("an offline was aborted", result(outcome, "refused") == [1])
    yield delivered(outcome, "aborted", 4)


@test("idle", **SLOW)
def idle(bench):
    """Events come again after a non-retentive idle state."""
    states = "".join(f"&{{/cpus/cpu@{n}}} {{ cpu-idle-states = <&deep>; }};" for n in range(4))
    with sharing(bench) as (bench, folder):
        outcome = boot(
            bench.with_device_tree(folder, IDLE_STATE + states),
            """open_fire; sleep 5
            say entered $(cat $cpus/cpu?/cpuidle/state1/usage)
            stop_recording; delivery woken""",
        )
    entered = result(outcome, "entered")
    yield expect("every hart slept", len(entered) == 4 and min(entered) > 50, str(entered))
    yield delivered(outcome, "woken", 4)


@contextlib.contextmanager
def typing(fifo):
    """Press a key on the console every few seconds, which is what wakes the machine."""
    os.mkfifo(fifo)
    with spawn(["sh", "-c", 'while sleep 8; do echo; done >"$1"', "-", fifo]):
        yield ("-set", f"chardev.console.input-path={{share}}/{fifo.name}")


@test("suspend", **SLOW)
def suspend(bench):
    """Events come again after firmware's test suspend."""
    script = "open_fire; echo enabled >/sys/class/tty/ttyS0/power/wakeup; "
    # A key that comes too early calls the suspend off.
    script += "until echo mem >/sys/power/state; do :; done; say slept 1; "
    script += "stop_recording; delivery resumed"
    with sharing(bench) as (bench, folder), typing(folder / "keys") as keyboard:
        machine = bench.with_device_tree(folder, SUSPEND_TEST).on(options=keyboard)
        outcome = boot(machine, f"without_9p '{script}'", "no_console_suspend", abrupt=True)
    deep = "suspend entry (deep)" in outcome.console
    yield expect("slept in firmware", deep and result(outcome, "slept"))
    yield delivered(outcome, "resumed", 4)


@test("hibernation", **SLOW)
def hibernation(bench):
    """Events come again after resuming in a new machine."""
    script = "mkswap /dev/vda; swapon /dev/vda; open_fire; echo shutdown >/sys/power/disk; "
    script += "echo disk >/sys/power/state && say slept 1; stop_recording; delivery resumed"
    with sharing(bench) as (bench, folder):
        with (folder / "swap").open("wb") as disk:
            disk.truncate(1 << 30)
        drive = ("-drive", "id=swap,if=none,format=raw,file={share}/swap")
        machine = bench.on(options=(*drive, "-device", "virtio-blk-device,drive=swap"))
        first = boot(
            machine, f"{PATCH_TEXT}; without_9p '{script}'", "resume=/dev/vda", abrupt=True
        )
        second = boot(machine, "say 'no image'", "resume=/dev/vda", abrupt=True)
    yield expect("in a new machine", not result(first, "slept") and result(second, "slept"))
    yield delivered(second, "resumed", 4)


@test(
    "shutdown",
    DEBUG,
    FOUR | {"repaired_qemu": True},
    full=True,
    also=f"{EACH_FIRMWARE} {EACH_QEMU}",
)
def shutdown(bench):
    """Reboot, power-off, panic and sysrq-b leave every hart masked, except one that is stuck.

    A plugin watches the SBI calls, and says which harts were left unmasked.
    """
    ways = {
        "reboot": ("busybox reboot -f", 0),
        "power-off": ("busybox poweroff -f", 0),
        "panic": ("echo c >/proc/sysrq-trigger", 0),
        "emergency restart": ("echo b >/proc/sysrq-trigger", 0),
        "emergency restart beside a stuck hart": (WEDGE + "echo b >/proc/sysrq-trigger", 1),
    }
    with sharing(bench.on(plugins=("masks",))) as (bench, _):
        for name, (command, stuck) in ways.items():
            script = f"taskset -p 1 $$; open_fire; {command}"
            outcome = boot(bench, script, abrupt=True, expected="sysrq triggered crash")
            states = sorted(re.findall(r"^hart \d+ (\w+)", outcome.emulator, re.MULTILINE))
            wanted = ["masked"] * (4 - stuck) + ["unmasked"] * stuck
            yield expect(name, states == wanted, " ".join(states))


def second_kernel(bench, image, flags, leave, append=""):
    script = f"""if [ "$stage" ]; then
            inject 2>/dev/null; [ -e /proc/vmcore ] && say vmcore 1; delivery second
        else
            load_kernel /share/Image {flags} && open_fire && {leave}; sleep 60
        fi"""
    with sharing(bench) as (bench, folder):
        shutil.copy(image, folder / "Image")
        return boot(bench, script, append, expected="sysrq triggered crash|as requested")


@test("kexec", **ALSO_ACPI)
def kexec(bench):
    """The kernel that kexec starts samples through SSE."""
    outcome = second_kernel(bench, bench.kernel().image, 0, "run_kernel")
    yield expect("both kernels use SSE", routes(outcome) == ["SSE", "SSE"], str(routes(outcome)))
    yield delivered(outcome, "second", 4)


@test("kexec-stock", DEBUG, GUARDED, full=True)
def kexec_stock(bench):
    """A stock kernel that kexec starts samples by interrupt."""
    outcome = second_kernel(bench, bench.stock().kernel().image, 0, "run_kernel")
    boots = outcome.console.count("Linux version")
    yield expect("the second kernel has no SSE", (boots, routes(outcome)) == (2, ["SSE"]))
    yield delivered(outcome, "second", 4, events=())


@test("kdump", DEBUG, GUARDED, full=True, also=f"first-error {EACH_FIRMWARE} {EACH_QEMU}")
def kdump(bench):
    """The crash kernel samples through SSE, also after a panic in nested handlers."""
    for name, crash in (
        ("panic", "echo c >/proc/sysrq-trigger"),
        ("panic in nested handlers", "echo 1 >/sys/module/sse_inject/parameters/crash"),
    ):
        outcome = second_kernel(bench, bench.kernel().image, 2, crash, "crashkernel=384M")
        holds = result(outcome, "vmcore") and routes(outcome) == ["SSE", "SSE"]
        yield expect(f"{name}: the crash kernel uses SSE", holds, str(routes(outcome)))
        yield replace(delivered(outcome, "second", 4), name=f"{name}: delivery")


# Firmware as a kernel leaves it that died in the overflow handler and could not clean up.
# Where that event cannot be injected, it dies in the local software event's.
DEAD_KERNEL = """
    mv s0, a0; mv s1, a1; li a7, 0x535345
    .macro sse fid, event; li a6, \\fid; li a0, \\event; ecall; .endm
    .irp event, 0x10000, 0xffff0000, 0xffff8000
    lla a1, handler; sse 2, \\event; sse 4, \\event
    .endr
    sse 8, 0; mv a1, s0; sse 7, 0x10000
    mv a1, s0; sse 7, 0xffff0000
1:  j 1b
handler:
    mv a0, s0; mv a1, s1; lla t0, kernel; jr t0
    .org 0x200000
kernel:
"""


@test("reclaim", DEBUG, FOUR, also=EACH_FIRMWARE)
def reclaim(bench):
    """A crash kernel takes over events that were left enabled and running.

    elfcorehdr= is what tells a kernel that it is a crash kernel.
    """
    kernel = bench.kernel()
    with sharing(bench) as (bench, folder):
        box = kernel.box.plus({"share": folder})
        tools = "riscv64-linux-gnu-"
        assemble = f"{tools}gcc -x assembler -nostdlib -static -Wl,--no-relax,-e,0 -o stub - && "
        assemble += f"{tools}objcopy -O binary -j .text stub"
        box.shell(assemble, cwd="share", stdin=DEAD_KERNEL)
        image = folder / "Image"
        image.write_bytes((folder / "stub").read_bytes()[: 2 << 20] + kernel.image.read_bytes())
        script = "inject; delivery reclaimed"
        outcome = boot(bench, script, "elfcorehdr=0x88000000", image=image)
    yield expect("route", routes(outcome) == ["SSE"], str(routes(outcome)))
    yield delivered(outcome, "reclaimed", 4)
