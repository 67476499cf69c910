# SPDX-License-Identifier: GPL-2.0
"""Sampling through SSE, on the machine that QEMU and OpenSBI make by default."""

import re
from collections import Counter

from kseries.commands import demo
from kseries.harness.bench import NEVER_IDLE
from kseries.harness.results import expect, number
from kseries.harness.suite import DEBUG, EACH_QEMU, EXACT, FOUR, RV64, test

from . import soak
from .common import EACH_FIRMWARE, GUARDED_HOST, HOST, SAMPLE, routed, sampled

SSE_ONLY = (
    "throttled_event",
    "throttled_event_opened_first",
    "added_beside_throttled_event",
    "stopped_event",
    "overflow_while_another_event_changes",
)
SBI_SSE, SBI_PMU = 0x535345, 0x504D55


@test("callchains", RV64, EXACT, also="debug llvm")
def callchains(bench):
    """Callchains cross the task, interrupt and event stacks, also under the graph tracer."""
    traced = [f"kernel.{stack}_graph.reaches_the_system_call" for stack in ("task", "irq", "event")]
    may_skip = [] if bench.variant.profile == "debug" else [*traced, "chain_from_return_hook"]
    return bench.selftest("sse_perf_callchain", may_skip=may_skip)[1]


@test("user-stacks", RV64, EXACT, also=f"debug llvm {EACH_QEMU}", quick="no-asids")
def user_stacks(bench):
    """A stack dump equals the stack, and ends at a page that cannot be read."""
    return bench.selftest("sse_perf_ustack")[1]


@test("kvm-samples", RV64, EXACT | HOST, also="llvm strict patched")
@test("kvm-samples-debug", DEBUG, EXACT | GUARDED_HOST, full=True, note="debug kernel")
def kvm_samples(bench):
    """Samples in a KVM guest have its mode and pc, and the host's work for it is the host's."""
    # Only the strict firmware ignores the filter. It gives a guest the fixed counter, which cannot
    # overflow, as on a stock kernel. guest-counter-strict runs that case on another.
    strict = bench.machine.firmware == "strict"
    case = "guest_counter_overflows_once" if strict else "excluded_overflows_are_throttled"
    return bench.selftest("sse_perf_kvm", may_skip=[case])[1]


def perf_selftest(bench, route, may_skip=()):
    if bench.variant.profile != "debug":
        may_skip = (*may_skip, "bpf_registers")
    outcome, results = bench.selftest("sse_perf", demo.ROUTES[route], may_skip)
    # The selftest judges the workload's own samples. Without lockdep, that is nearly all.
    whole = "the workload's" if bench.variant.profile == "debug" else r"all \d+"
    share = re.search(rf"([\d.]+)% of {whole}", outcome.output)
    low, high = (47, 53) if route == "SSE" else (0, 4.99)
    holds = share and low <= float(share[1]) <= high
    return [
        routed(outcome, route),
        expect("interrupts off", holds, (share and share[0]) or ""),
        *results,
    ]


@test("perf-sse", RV64, EXACT, also=f"debug up llvm first-error {EACH_FIRMWARE} {EACH_QEMU}")
def perf_by_sse(bench):
    """Samples land in code with interrupts off. Two events, throttling, registers and BPF work."""
    return perf_selftest(bench, "SSE")


@test("perf-skid", RV64, EXACT | {"strict": ("pmu-skid=200",)})
@test(
    "perf-long-skid", RV64, EXACT | {"strict": ("pmu-skid=5000",)}, full=True, note="5,000 cycles"
)
def perf_with_skid(bench):
    """The same cases pass if an event comes well after its overflow."""
    return perf_selftest(bench, "SSE")


@test("perf-interrupt", RV64, EXACT, also=f"first-error {EACH_FIRMWARE}")
def perf_by_interrupt(bench):
    """With riscv_pmu_sse=off the same cases pass, but no sample has interrupts off."""
    return perf_selftest(bench, "interrupt", SSE_ONLY)


@test("pipe-profile", RV64, EXACT, also=f"stock first-error {EACH_FIRMWARE}")
def pipe_profile(bench):
    """The demo's profile piles up where interrupts come back on, unless SSE delivers it."""
    for route in demo.ROUTES if "sse" in bench.variant.series else ["stock"]:
        low, high = (0, 5) if route == "SSE" else (40, 100)
        profile = demo.record(bench, route)
        share = profile.share(*demo.ENABLE_POINTS)
        holds = low <= share <= high and profile.samples.total() > 1000 and not profile.lost
        yield expect(route, holds, ", ".join(profile.summary()))


@test("four-harts", RV64, FOUR, also=f"debug {EACH_FIRMWARE} {EACH_QEMU}")
def four_harts(bench):
    """Debian's perf samples on every CPU, also after each has been offline while sampling."""
    outcome = bench.boot("""set -e
        load='stress-ng -q --taskset 0-3 --switch 4 --cpu 4 -t 3'
        perf record -q -a -g -F 999 -o /dev/null -- sleep 60 &
        # With nohz_full=, CPU 0 keeps time and has to stay online.
        for cpu in $(grep -qw nohz_full /proc/cmdline || echo 0) 1 2 3; do
            echo 0 >/sys/devices/system/cpu/cpu$cpu/online
            until echo 1 >/sys/devices/system/cpu/cpu$cpu/online; do sleep 0.1; done
        done
        kill $!; wait
        perf record -q -a -g -F 499 -- $load
        perf script -G -F cpu | sort | uniq -c
        grep -e SSE: -e riscv-pmu /proc/interrupts""")
    samples = [int(n) for n in re.findall(r"^ *(\d+) \[\d+\]", outcome.output, re.MULTILINE)]
    row = re.search(r"SSE:((?: +\d+)+)", outcome.output)
    events = [int(n) for n in row[1].split()] if row else []
    yield expect("samples on every CPU", len(samples) == 4 and min(samples) > 50, str(samples))
    listed = len(events) == 4 and all(e >= s for e, s in zip(events, samples, strict=False))
    yield expect("/proc/interrupts", listed and "riscv-pmu" not in outcome.output, str(events))


@test("cgroups", RV64, EXACT, also="debug")
def cgroups(bench):
    """With 'perf record -G' only that cgroup is sampled, and --all-cgroups names each one."""
    outcome = bench.run(f"""{NEVER_IDLE}
        for name in one two; do
            mkdir /sys/fs/cgroup/$name; cp /bin/sh $name
            ./$name -c "echo 0 >/sys/fs/cgroup/$name/cgroup.procs; while :; do :; done" &
        done
        perf record -q -a -g -e cycles -G one -F 999 -- sleep 1
        perf script -F comm,ip,sym; echo NEXT
        perf record -q -a -e cycles --all-cgroups -F 999 -- sleep 1
        perf script -F comm,cgroup | sed 's/^/all /'
        grep SSE: /proc/interrupts""")
    chosen = outcome.output.split("NEXT")[0].strip().split("\n\n")
    # perf starts the next task's cgroup events before the switch, where only an NMI can sample.
    strays = [sample for sample in chosen if sample.split()[0] != "one"]
    only = len(chosen) > 200 + len(strays) and all("__schedule" in sample for sample in strays)
    pairs = Counter(re.findall(r"^all +(one|two) +(\S+)", outcome.output, re.MULTILINE))
    yield routed(outcome, "SSE")
    yield expect("-G", only, f"{len(chosen)} samples, {len(strays)} of them before the switch")
    named = set(pairs) == {("one", "/one"), ("two", "/two")} and min(pairs.values()) > 200
    yield expect("--all-cgroups", named, str(dict(pairs)))
    events = number(r"SSE: +(\d+)", outcome.output)
    yield expect("by SSE", events >= len(chosen) + pairs.total(), f"{events} events")


@test("perf-mix", RV64, FOUR, full=True, also="debug llvm")
def perf_mix(bench):
    """One round of 'make soak' loses no sample."""
    return [expect("one round", True, soak.soak(bench, 0))]


@test("sbi-calls", RV64, EXACT, full=True)
def sbi_calls(bench):
    """A counted task's switch makes one SBI call less, and a6 and a7 are fetched only on demand."""

    def stat(label, condition, command):
        events = f"-e riscv:sbi_call --filter '{condition}'"
        return f"echo {label} $(perf stat -a -x, {events} -- {command} 2>&1 >/dev/null)\n"

    switching = "perf stat --no-inherit -x, -o cs -e cycles,cs -- perf bench sched pipe -l 20000"
    recording = "perf record -q -o data -e cycles -F 999 %s -- perf bench sched pipe -l 20000"
    script = stat("switch", f"ext == {SBI_PMU} || ext == {SBI_SSE}", switching)
    script += "echo switches $(grep ,cs, cs)\n"
    by_interrupt = number(r"^switch (\d+)", bench.boot(script, "riscv_pmu_sse=off").output)
    script += stat("plain", f"ext == {SBI_SSE} && fid <= 1", recording % "")
    script += stat("regs", f"ext == {SBI_SSE} && fid == 0", recording % "--intr-regs")
    script += stat("writes", f"ext == {SBI_SSE} && fid == 1", recording % "--intr-regs")
    output = bench.boot(script).output
    calls = {name: int(n) for name, n in re.findall(r"^(\w+) (\d+),", output, re.MULTILINE)}
    # The timer tick moves the number of switches a little.
    switches, saved = calls["switches"], by_interrupt - calls["switch"]
    detail = f"{calls['switch']} against {by_interrupt}, in {switches} switches"
    fewer = by_interrupt > 3 * switches > 15000 and 0.9 < saved / switches < 1.1
    yield expect("one less in a switch", fewer, detail)
    yield expect("no attribute call for an IP sample", calls.get("plain") == 0, str(calls))
    yield expect("a6 and a7 read, not written", calls.get("regs", 0) > 50 and calls["writes"] == 0)


@test("kprobes", RV64, EXACT)
def kprobes(bench):
    """A handler may hit a kprobe while another is being stepped."""
    outcome = bench.boot(f"""set -e
        cd /sys/kernel/tracing
        printf 'p:work anon_pipe_write\\np:handler perf_event_overflow\\n' >kprobe_events
        echo 1 >events/kprobes/enable
        cd /tmp
        {SAMPLE}
        cat /sys/kernel/tracing/kprobe_profile""")
    missed = number(r"handler +\d+ +(\d+)", outcome.output)
    yield sampled(outcome)
    yield expect("probes nested", missed, f"{missed} hits inside another probe")
