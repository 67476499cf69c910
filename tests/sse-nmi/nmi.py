# SPDX-License-Identifier: GPL-2.0
"""Wedge a hart, and see which tools can name the function that it is stuck in.

On the stock kernel the same steps have to reach each tool, and none may name the function.
"""

import contextlib
import os
import re
import shutil
import threading
from dataclasses import replace
from pathlib import Path

from kseries.harness.results import expect
from kseries.harness.suite import DEBUG, EACH_ACPI, EACH_QEMU, FENCES_AT_START, FOUR, test
from kseries.host import read_log, roots

from tests.sse.common import EACH_FIRMWARE, GUARDED
from tests.sse.firmwares import cycles_on
from tests.sse.lifecycle import SUSPEND_TEST, WEDGE, boot, result, sharing

STUCK = r"lkdtm_HARDLOCKUP\+"
# What a stuck hart makes a healthy kernel say.
SYMPTOMS = r"sysrq triggered crash|INFO: rcu.* stall|soft lockup|WARNING: no (process|task)"
RESET = "echo b >/proc/sysrq-trigger"
SECOND_COUNTER = FOUR | {"strict": ("pmu-skid=200",)}
KDB = "kgdboc=ttyS0 log_buf_len=1M"
# Retentive, so the cycle counter runs on while the tick is frozen.
LIGHT_SLEEP = """
/ { cpus { idle-states { light: light {
    compatible = "riscv,idle-state";
    riscv,sbi-suspend-param = <0>;
    entry-latency-us = <10>; exit-latency-us = <10>; min-residency-us = <100>;
}; }; }; };
""" + "".join(f"&{{/cpus/cpu@{n}}} {{ cpu-idle-states = <&light>; }};" for n in range(4))


@contextlib.contextmanager
def answering(bench, folder, *dialogue):
    """The bench with someone at its console: for each (prompt, seconds, keys), wait and type."""
    os.mkfifo(folder / "keys")
    keys = os.open(folder / "keys", os.O_RDWR)
    done = threading.Event()

    def converse():
        for prompt, seconds, answer in dialogue:
            while prompt not in read_log(folder / "screen"):
                if done.wait(0.2):
                    return
            done.wait(seconds)
            os.write(keys, answer.encode())

    person = threading.Thread(target=converse)
    person.start()
    try:
        settings = ("input-path={share}/keys", "logfile={share}/screen")
        yield bench.on(options=[w for s in settings for w in ("-set", f"chardev.console.{s}")])
    finally:
        done.set()
        person.join()
        os.close(keys)


def between(text, start, end="result: "):
    return text.partition(start)[2].partition(end)[0]


def named(bench, item, text, *patterns):
    """`text` is the tool's output, so it is empty if the tool was not reached."""
    found = [bool(re.search(pattern, text)) for pattern in patterns]
    if "sse-nmi" in bench.variant.series:
        return expect(f"{item} names the function", all(found), "" if all(found) else text)
    return expect(f"{item} does not name the function", text and not found[0], str(found))


def on_first_hart(script):
    """With AIA, a remote fence waits for the wedged hart, so `script` must not need one.

    A page of code takes one when it is first mapped. So its programs run once before, mapped
    whole, and later faults map no neighbours. The subshell's mm has been on no other hart.
    AIA also spreads the devices' interrupts over the harts.
    """
    around = "/sys/kernel/debug/fault_around_bytes"
    return f"""taskset -p 1 $$; echo 2097152 >{around}
        for irq in /proc/irq/*/smp_affinity; do echo 1 >$irq; done 2>/dev/null
        sh -c 'sleep 0.1; seq 1 >/dev/null; dmesg | grep -q "Linux.* version"'
        echo 4096 >{around}; ({script}\n)"""


def live_system(bench):
    # If RCU's own thread is caught on the wedged hart, no grace period starts, and none stalls.
    script = f"""dmesg -n 8
        taskset -p 1 $(pgrep -x 'rcu_sched|rcu_preempt') || exit
        /kselftests/riscv/run_sse_test.sh
        {WEDGE}
        echo l >/proc/sysrq-trigger; say backtrace
        echo 3 >/sys/module/rcupdate/parameters/rcu_cpu_stall_timeout
        until dmesg | grep -q 'rcu.* stall'; do sleep 1; done; sleep 12; say stall
        echo 1 >/sys/module/rcupdate/parameters/rcu_cpu_stall_suppress
        echo g >/proc/sysrq-trigger; say debugger
        echo c >/proc/sysrq-trigger"""
    dialogue = [("kdb>", 0, "set LINES 1000\rbtc 3\rgo\r"), ("go a second time", 0, "go\r")]
    with sharing(bench) as (bench, folder), answering(bench, folder, *dialogue) as attended:
        text = boot(attended, on_first_hart(script), KDB, abrupt=True, expected=SYMPTOMS).console
    stack = ("epc : " + STUCK, r"\] direct_entry\+")
    yield named(bench, "sysrq-l", between(text, "Show backtrace of all active"), *stack)
    yield expect("idle harts are skipped", "skipped: idling" in text)
    yield named(bench, "an RCU stall", between(text, "detected stalls"), *stack)
    yield named(bench, "kdb", between(text, "btc 3"), STUCK, r"direct_entry\+")
    panic = between(text, "sysrq triggered crash")
    yield named(bench, "a panic", panic, "stopped CPU3 by NMI at " + STUCK)
    stopped = "failed to stop" not in panic
    yield expect("every hart stops, if patched", stopped == ("sse-nmi" in bench.variant.series))


def after_crash(bench, folder, crash):
    script = f"""if [ "$stage" ]; then
            echo harts $(nproc); dumped_functions
        else
            load_kernel /share/Image 2 && {{ {on_first_hart(crash)}; }}
        fi"""
    shutil.copy(bench.kernel().image, folder / "Image")
    # The stock kernel warns that it has left a hart running.
    stale = "" if "sse-nmi" in bench.variant.series else "|WARNING: .* at machine_kexec"
    return boot(bench, script, "crashkernel=384M", expected=f"{SYMPTOMS}|all at once{stale}")


def crash_dump(bench):
    with sharing(bench) as (bench, folder):
        outcome = after_crash(bench, folder, WEDGE + "echo c >/proc/sysrq-trigger")
    functions = " ".join(re.findall(r"^dumped (\S+)", outcome.output, re.MULTILINE))
    yield named(bench, "/proc/vmcore", functions, "lkdtm_HARDLOCKUP")
    harts = 4 if "sse-nmi" in bench.variant.series else 3
    yield expect(f"the crash kernel has {harts} harts", f"harts {harts}" in outcome.output)


def detector(bench):
    script = on_first_hart(f"dmesg -n 8; {WEDGE} await_lockup; {RESET}")
    with sharing(bench) as (bench, _):
        append = "nmi_watchdog=1 watchdog_thresh=2"
        text = boot(bench, script, append, abrupt=True, expected=SYMPTOMS).console
    yield named(bench, "the detector", between(text, "hard LOCKUP on cpu 3"), "epc : " + STUCK)


def double_trap(bench):
    """kdb corrupts tp, which needs nothing that the stock kernel lacks."""
    script = f"""taskset -p 1 $$
        taskset -c 3 sh -c 'echo g >/proc/sysrq-trigger' & sleep 10; say 'gave up'; {RESET}"""
    dialogue = [("kdb>", 0, "rm tp 8\rgo\r")]
    with sharing(bench) as (bench, folder), answering(bench, folder, *dialogue) as attended:
        text = boot(attended, script, KDB, abrupt=True, expected=f"Double trap|{SYMPTOMS}").console
    dump = (r"\] __handle_sysrq\+", r"epc : handle_exception\+", "not syncing: Double trap")
    yield named(bench, "a double trap", between(text, "rm tp 8", "gave up"), *dump)


@test("nmi", DEBUG, GUARDED, full=True, also=f"llvm {EACH_FIRMWARE} {EACH_QEMU} {EACH_ACPI}")
def wedged(bench):
    """Sysrq-l, an RCU stall, kdb, a panic, kdump and the detector name a wedged hart's function."""
    for part in (live_system, crash_dump, detector, double_trap):
        yield from part(replace(bench, name=f"{bench.name}-{part.__name__}"))


@test("nmi-stock", DEBUG | {"series": ()}, GUARDED, full=True)
def wedged_on_stock(bench):
    """On the stock kernel, no tool names a wedged hart's function."""
    return wedged(bench)


@test("nmi-quiet", DEBUG, GUARDED, full=True, also="no-inhibit")
def no_false_alarm(bench):
    """The detector is quiet over idle, hotplug, gdb and suspend, and then finds a real lockup."""
    sleeps = "echo enabled >/sys/class/tty/ttyS0/power/wakeup; echo mem >/sys/power/state; "
    sleeps += "echo 1 >/proc/sys/kernel/watchdog_thresh; echo freeze >/sys/power/state; "
    sleeps += "say frozen $(cat $cpus/cpu?/cpuidle/state1/s2idle/usage); "
    sleeps += "echo 2 >/proc/sys/kernel/watchdog_thresh; sleep 3; say quiet 1; taskset -p 1 $$; "
    sleeps += WEDGE.replace("'", '"') + f"await_lockup; {RESET}"
    script = f"""sleep 8
        for cpu in 0 1 2 3 0 1 2 3; do offline $cpu; online $cpu; done
        stress-ng -q --cpu 2 --switch 2 --fork 2 --timer 2 -t 10
        echo g >/proc/sysrq-trigger
        without_9p '{sleeps}'"""
    dialogue = [("kdb>", 0, "kgdb\r"), ("attach debugger", 8, "$D#44+")]
    dialogue += [("Disabling non-boot CPUs", 5, "\r"), ("suspend entry (s2idle)", 35, "\r")]
    append = f"{KDB} nmi_watchdog=1 watchdog_thresh=2 no_console_suspend ignore_loglevel"
    with sharing(bench) as (bench, folder):
        sleepy = bench.with_device_tree(folder, SUSPEND_TEST + LIGHT_SLEEP)
        with answering(sleepy, folder, *dialogue) as attended:
            outcome = boot(attended, script, append, abrupt=True, expected=SYMPTOMS)
    before, _, after = outcome.console.partition("result: quiet")
    slept = before.count("PM: suspend exit") == 2 and any(result(outcome, "frozen"))
    yield expect("idle, hotplug, stress-ng, gdb, suspend, s2idle", slept and "LOCKUP" not in before)
    yield named(bench, "the detector", between(after, "hard LOCKUP on cpu 3"), "epc : " + STUCK)


@test("nmi-double-trap", DEBUG, GUARDED, full=True)
def double_trap_after_hotplug(bench):
    """LKDTM's double trap is reported on a hart that has been offline."""
    script = """offline 3; online 3
        taskset -c 3 sh -c 'echo DOUBLE_FAULT >/sys/kernel/debug/provoke-crash/DIRECT' & sleep 10"""
    with sharing(bench) as (bench, _):
        text = boot(bench, script, abrupt=True, expected="Double trap").console
    dump = (r"first trap was at lkdtm_DOUBLE_FAULT\+", r"\] direct_entry\+", "not syncing: Double")
    yield named(bench, "LKDTM's double trap", between(text, "Double trap."), *dump)


@test("nmi-panics", DEBUG, GUARDED, full=True)
def panics_everywhere(bench):
    """When all harts panic at once, the crash dump has each of them."""
    with sharing(bench) as (bench, folder):
        bench.kernel().build_module(Path(__file__).with_name("panics.c"), folder)
        output = after_crash(bench, folder, "insmod /share/panics.ko").output
    yield expect("every hart is dumped", output.count("dumped ") == 4, output.replace("\n", " "))
    yield expect("the crash kernel has 4 harts", "harts 4" in output)


@test("nmi-without-sse", DEBUG, FOUR, full=True)
def without_sse(bench):
    """Without SSE, IPIs work as on stock, and the detector says that it is off."""
    script = """taskset -p 1 $$; dmesg -n 8; taskset -c 3 sh -c 'while :; do :; done' &
        sleep 1; echo l >/proc/sysrq-trigger; echo c >/proc/sysrq-trigger"""
    old = bench.on(firmware=roots.opensbi("riscv", "trixie"))
    text = old.boot(script, "nmi_watchdog=1", abrupt=True, expected=SYMPTOMS).console
    yield expect("old firmware: no SSE client", "sse: " not in text)
    yield expect("old firmware: backtrace by IPI", "NMI backtrace for cpu 3\n" in text)
    stopped = "stopping secondary" in text and not re.search("failed to stop|by NMI", text)
    yield expect("old firmware: stop by IPI", stopped)
    off = "Hard watchdog permanently disabled"
    yield expect("old firmware: no detector", off in text)
    provoke = "echo DOUBLE_FAULT >/sys/kernel/debug/provoke-crash/DIRECT"
    text = bench.boot(provoke, "nmi_watchdog=1 riscv_pmu_sse=off").console
    yield expect("no Ssdbltrp: LKDTM declines", "XFAIL" in text and "double trap hand" not in text)
    yield expect("overflows by interrupt: no detector", off in text)


@test("detector", DEBUG, {"smp": 2}, full=True)
def detector_is_fed(bench):
    """The hard-lockup detector gets overflows on every CPU, or the log says that it is off."""
    script = """overflows() {
            cat $events >before
            for cpu in 0 1; do taskset -c $cpu timeout 4 sh -c 'while :; do :; done' & done; wait
            say $1 $(awk '$1 == "0x00010000" {
                if (FILENAME == "before") old[$3] = $7; else print $7 - old[$3] }' before $events)
        }
        cd /proc/sys/kernel
        echo 2 >perf_user_access; echo 1 >watchdog_thresh; echo 1 >nmi_watchdog
        cd /tmp; overflows legacy
        offline 1; online 1; overflows hotplug
        echo 0 >/proc/sys/kernel/nmi_watchdog; echo 1 >/proc/sys/kernel/perf_user_access
        say taken
        perf record -q -a -e cycles:D -F 99 -- sh -c 'echo 1 >/proc/sys/kernel/nmi_watchdog'"""
    with sharing(bench) as (bench, folder):
        outcome = boot(bench.with_device_tree(folder, cycles_on(0x9)), script)
        fixed = boot(bench.with_device_tree(folder, cycles_on(1)), "true", "nmi_watchdog=1")
    for label in ("legacy", "hotplug"):
        counts = result(outcome, label)
        yield expect(f"{label}: overflows", len(counts) == 2 and min(counts) > 0, str(counts))
    before, _, after = outcome.console.partition("result: taken")
    off = [len(re.findall(r"NMI watchdog: Off on CPU", text)) for text in (before, after)]
    yield expect("its counter is taken: says so", off == [0, 2], str(off))
    yield expect("no counter overflows: says so", "watchdog permanently disabled" in fixed.console)


@test("detector-beside-perf", DEBUG, SECOND_COUNTER, needs=FENCES_AT_START)
def detector_beside_perf(bench):
    """With skid, perf and the detector both count cycles, and the detector finds a lockup."""
    script = f"""taskset -p 1 $$; dmesg -n 8
        perf record -q -a -e cycles -F 499 -- stress-ng -q --cpu 4 -t 5
        say samples $(perf script -F cpu | sort | uniq -c | awk '{{ print $1 }}')
        perf record -q -a -e cycles -F 499 -o /dev/null &
        sleep 3; say quiet 1; {WEDGE} await_lockup; {RESET}"""
    with sharing(bench) as (bench, _):
        append = "nmi_watchdog=1 watchdog_thresh=2"
        outcome = boot(bench, script, append, abrupt=True, expected=SYMPTOMS)
    before, _, after = outcome.console.partition("result: quiet")
    samples = result(outcome, "samples")
    yield expect("samples on every CPU", len(samples) == 4 and min(samples) > 50, str(samples))
    yield expect("no false alarm", after and "LOCKUP" not in before)
    yield named(bench, "the detector", between(after, "hard LOCKUP on cpu 3"), "epc : " + STUCK)


@test("kgdb-breakpoint", DEBUG, {"smp": 2}, full=True)
def breakpoint_in_handler(bench):
    """A breakpoint in a handler does not re-enter the debugger.

    Only CPU 0's handler has it. That CPU first controls the debugger, and then waits in it.
    """
    script = """insmod /share/debuggee.ko
        echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
        perf record -q -a -F 4000 -o /dev/null &
        until [ "$(cat /sys/module/debuggee/parameters/calls)" -gt 100 ]; do :; done
        taskset -c 0 sh -c 'while :; do :; done' &
        taskset -c $master sh -c 'echo g >/proc/sysrq-trigger'
        sleep 1; say resumed 1"""
    dialogue = [("kdb>", 0, "bp debuggee_step\rgo\r"), ("due to Breakpoint", 1, "bc *\rgo\r")]
    for master, role in enumerate(("in control", "waiting")):
        with sharing(bench) as (shared, folder):
            shared.kernel().build_module(Path(__file__).with_name("debuggee.c"), folder)
            with answering(shared, folder, *dialogue) as attended:
                outcome = boot(attended, f"master={master}\n{script}", KDB)
        text = outcome.console
        clean = "due to Breakpoint" in text and not re.search("re-enter|Timed out", text)
        yield expect(role, clean and result(outcome, "resumed"))


@test("nmi-kunit", DEBUG, FOUR, also=f"{EACH_FIRMWARE} {EACH_QEMU}", quick="strict-qemu")
def kunit(bench):
    """NMIs from all CPUs at once, a full queue, a CPU that is late for patching, and a loan."""
    console = bench.kunit_console("riscv_sbi_sse_nmi")
    yield from bench.ktap(console)
    log = re.findall(r"sse: event 0xffff0000: (lent, so|given back to) sse_\w+_handler", console)
    yield expect("the loan is logged", log == ["lent, so", "given back to"], " / ".join(log))
