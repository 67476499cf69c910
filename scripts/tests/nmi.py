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

from kseries import roots
from kseries.arches import ARCHES
from kseries.host import read_log
from kseries.runner import expect

from .lifecycle import (
    SUSPEND_TEST,
    WEDGE,
    boot,
    result,
    sharing,
    with_device_tree,
    with_options,
)

DOUBLE_TRAP_CPU = f"{ARCHES['riscv'].cpu},ssdbltrp=on"
STUCK = r"lkdtm_HARDLOCKUP\+"
# What a stuck hart makes a healthy kernel say.
SYMPTOMS = r"sysrq triggered crash|INFO: rcu.* stall|soft lockup|WARNING: no (process|task)"
RESET = "echo b >/proc/sysrq-trigger"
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
        yield with_options(
            bench,
            *("-set", "chardev.console.input-path={share}/keys"),
            *("-set", "chardev.console.logfile={share}/screen"),
        )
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


def live_system(bench):
    # If RCU's own thread is caught on the wedged hart, no grace period starts, and none stalls.
    script = f"""taskset -p 1 $$; dmesg -n 8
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
        text = boot(attended, script, KDB, abrupt=True, expected=SYMPTOMS).console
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
            load_kernel /share/Image 2 && taskset -p 1 $$ && {{ {crash}; }}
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
    script = f"taskset -p 1 $$; dmesg -n 8; {WEDGE} await_lockup; {RESET}"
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


def wedged(bench):
    for part in (live_system, crash_dump, detector, double_trap):
        yield from part(replace(bench, name=f"{bench.name}-{part.__name__}"))


def no_false_alarm(bench):
    """Ends with a real lockup, on a hart that has been offline."""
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
        sleepy = with_device_tree(bench, folder, SUSPEND_TEST + LIGHT_SLEEP)
        with answering(sleepy, folder, *dialogue) as attended:
            outcome = boot(attended, script, append, abrupt=True, expected=SYMPTOMS)
    before, _, after = outcome.console.partition("result: quiet")
    slept = before.count("PM: suspend exit") == 2 and any(result(outcome, "frozen"))
    yield expect("idle, hotplug, stress-ng, gdb, suspend, s2idle", slept and "LOCKUP" not in before)
    yield named(bench, "the detector", between(after, "hard LOCKUP on cpu 3"), "epc : " + STUCK)


def double_trap_after_hotplug(bench):
    script = """offline 3; online 3
        taskset -c 3 sh -c 'echo DOUBLE_FAULT >/sys/kernel/debug/provoke-crash/DIRECT' & sleep 10"""
    with sharing(bench) as (bench, _):
        text = boot(bench, script, abrupt=True, expected="Double trap").console
    dump = (r"first trap was at lkdtm_DOUBLE_FAULT\+", r"\] direct_entry\+", "not syncing: Double")
    yield named(bench, "LKDTM's double trap", between(text, "Double trap."), *dump)


def panics_everywhere(bench):
    with sharing(bench) as (bench, folder):
        bench.kernel().build_module(Path(shutil.copy(Path(__file__).with_name("panics.c"), folder)))
        output = after_crash(bench, folder, "insmod /share/panics.ko").output
    yield expect("every hart is dumped", output.count("dumped ") == 4, output.replace("\n", " "))
    yield expect("the crash kernel has 4 harts", "harts 4" in output)


def without_sse(bench):
    script = """taskset -p 1 $$; dmesg -n 8; taskset -c 3 sh -c 'while :; do :; done' &
        sleep 1; echo l >/proc/sysrq-trigger; echo c >/proc/sysrq-trigger"""
    old = replace(bench.machine, firmware=roots.opensbi("riscv", "trixie"))
    text = (
        replace(bench, machine=old)
        .boot(script, "nmi_watchdog=1", abrupt=True, expected=SYMPTOMS)
        .console
    )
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


def kunit(bench):
    return bench.kunit("riscv_sbi_sse_nmi")
