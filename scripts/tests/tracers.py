# SPDX-License-Identifier: GPL-2.0
"""Sampling beside kprobes, tracers, BPF and the debugger."""

import re
import shutil
from pathlib import Path

from kseries.runner import expect

from . import nmi
from .guests import JIT, NEVER_IDLE, selftest
from .lifecycle import boot, result, sharing

SEED, STEPS = 1, 120


def beside_kprobes(bench):
    need_bpf = ("skipped_program_is_counted", "program_between_software_samples")
    may_skip = () if bench.variant.profile == "debug" else need_bpf
    return selftest(bench, "sse_perf_tracers", may_skip=may_skip)[1]


def random_mix(bench):
    command = f"/kselftests/riscv/sse_perf_random -H -s {SEED} -n {STEPS}"
    output = bench.boot(command, JIT).output
    yield from bench.ktap(output.splitlines())
    done = re.findall(r"^# ([\w ]+): (\d+)$", output, re.MULTILINE)
    summary = ", ".join(f"{count} {name}" for name, count in done)
    yield expect("each kind of operation ran", done and all(int(n) for _, n in done), summary)


def breakpoint_in_handler(bench):
    """Only CPU 0's handler has it. That CPU first controls the debugger, and then waits in it."""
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
            source = shutil.copy(Path(__file__).with_name("debuggee.c"), folder)
            shared.kernel().build_module(Path(source))
            with nmi.answering(shared, folder, *dialogue) as attended:
                outcome = boot(attended, f"master={master}\n{script}", nmi.KDB)
        text = outcome.console
        clean = "due to Breakpoint" in text and not re.search("re-enter|Timed out", text)
        yield expect(role, clean and result(outcome, "resumed"))


def guest_counter(bench):
    """QEMU would delay a second overflow past the guest's end, so look at the counter itself."""
    output = bench.boot(f"""{NEVER_IDLE}cd /sys/kernel/tracing
        echo 'r:read riscv_pmu_ctr_read_csr value=$retval' >kprobe_events
        echo 'p:overflow kvm_riscv_pmu_overflow' >>kprobe_events
        echo 1 >events/kprobes/enable
        /kselftests/riscv/sse_perf_kvm -t guest_counter_overflows_once; cat trace""").output
    reads = re.findall(r"value=(\w+)", output.partition(" overflow: ")[2])
    far = reads and all(int(value, 16) >> 62 == 2 for value in reads)
    yield expect("restarted far from the next overflow", far, " ".join(reads))
