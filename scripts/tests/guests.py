# SPDX-License-Identifier: GPL-2.0
"""Tests that boot a kernel. table.py says on which kernel and machine."""

import re
import struct
import tempfile
from dataclasses import replace
from pathlib import Path

from kseries import demo, guest, mbox, roots, soak
from kseries.git import Git
from kseries.host import Failure
from kseries.runner import expect
from kseries.settings import Machine

ROUTE = re.compile(r"overflow delivery: (\w+)")
SSE_ONLY = (
    "throttled_event",
    "throttled_event_opened_first",
    "added_beside_throttled_event",
    "stopped_event",
    "overflow_while_another_event_changes",
)
# With ICOUNT, an idle guest's clock jumps to its next timer, which is a test's time limit.
NEVER_IDLE = 'nice -n 19 sh -c "while :; do :; done" &\n'
# BPF trampolines need it.
JIT = "sysctl.net.core.bpf_jit_enable=1"
WORK = "perf bench sched pipe -l 20000 >/dev/null"
COUNT = f"perf stat -x, -e cycles -- {WORK}\n"
SAMPLE = f"""perf record -q -e cycles -F 999 -- {WORK}
echo "samples: $(perf script -F ip | wc -l)"
"""
SBI_SSE, SBI_PMU = 0x535345, 0x504D55


def number(pattern, text):
    match = re.search(pattern, text, re.MULTILINE)
    return int(match[1]) if match else 0


def routed(outcome, *wanted):
    found = ROUTE.findall(outcome.console)
    return expect("boot line", found == list(wanted), " ".join(found) or "no route")


def counted(outcome):
    cycles = number(r"^(\d+),,cycles", outcome.output)
    return expect("counts", cycles > 1e6, f"{cycles} cycles")


def sampled(outcome):
    samples = number(r"^samples: (\d+)", outcome.output)
    return expect("samples", samples > 50, f"{samples} samples")


def kunit(bench):
    one_cpu = ("sse_test_hotplug", "sse_test_hotplug_replays_wanted_state")
    return bench.kunit("riscv_sbi_sse", one_cpu if bench.variant.profile == "up" else ())


def firmware_faults(bench):
    return bench.kunit("riscv_sbi_sse_fault")


def selftest(bench, name, append="", may_skip=()):
    busy = NEVER_IDLE if bench.machine.icount else ""
    outcome = bench.boot(f"{busy}/kselftests/run_kselftest.sh -t riscv:{name}", append)
    lines = outcome.output.splitlines()
    inner = [line[2:] for line in lines if line.startswith("# ")]
    results = bench.ktap(inner, may_skip)
    ended = expect("exit status", f"ok 1 selftests: riscv: {name}" in lines)
    return outcome, results if ended.verdict == "passed" else [*results, ended]


def selftest_case(bench, program, case, append=""):
    command = f"{NEVER_IDLE}/kselftests/riscv/{program} -t {case} 2>&1"
    return bench.ktap(bench.boot(command, append).output.splitlines())


def user_mode(bench):
    anywhere = ["event.global.reaches_user_mode_on_every_cpu"]
    return selftest(bench, "sse_user", may_skip=anywhere * (bench.machine.firmware == "strict"))[1]


def callchains(bench):
    traced = [f"kernel.{stack}_graph.reaches_the_system_call" for stack in ("task", "irq", "event")]
    may_skip = [] if bench.variant.profile == "debug" else [*traced, "chain_from_return_hook"]
    return selftest(bench, "sse_perf_callchain", may_skip=may_skip)[1]


def user_stacks(bench):
    return selftest(bench, "sse_perf_ustack")[1]


def kvm_samples(bench):
    return selftest(bench, "sse_perf_kvm", may_skip=["excluded_overflows_are_throttled"])[1]


def perf_selftest(bench, route, may_skip=()):
    if bench.variant.profile != "debug":
        may_skip = (*may_skip, "bpf_registers")
    outcome, results = selftest(bench, "sse_perf", demo.ROUTES[route], may_skip)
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


def perf_by_sse(bench):
    return perf_selftest(bench, "SSE")


def perf_by_interrupt(bench):
    return perf_selftest(bench, "interrupt", SSE_ONLY)


def pipe_profile(bench):
    for route in demo.ROUTES if "sse" in bench.variant.series else ["stock"]:
        low, high = (0, 5) if route == "SSE" else (40, 100)
        profile = demo.record(bench.kernel(), bench.machine, route)
        share = profile.share(*demo.ENABLE_POINTS)
        holds = low <= share <= high and profile.samples.total() > 1000 and not profile.lost
        yield expect(route, holds, ", ".join(profile.summary()))


def four_harts(bench):
    """Debian's perf on every CPU, before and after each has been offline while sampling."""
    outcome = bench.boot("""set -e
        load='stress-ng -q --taskset 0-3 --switch 4 --cpu 4 -t 3'
        perf record -q -a -g -F 999 -o /dev/null -- sleep 60 &
        for cpu in 0 1 2 3; do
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


def perf_mix(bench):
    return [expect("one round", True, soak.soak(bench.kernel(), bench.machine, 0, bench.name))]


def sbi_calls(bench):
    """Count SBI calls with the tracepoint, while a counted task sleeps 20,000 times."""

    def stat(label, condition, command):
        events = f"-e riscv:sbi_call --filter '{condition}'"
        return f"echo {label} $(perf stat -a -x, {events} -- {command} 2>&1 >/dev/null)\n"

    switching = "perf stat --no-inherit -o /dev/null -e cycles -- perf bench sched pipe -l 20000"
    recording = "perf record -q -o data -e cycles -F 999 %s -- perf bench sched pipe -l 20000"
    script = stat("switch", f"ext == {SBI_PMU} || ext == {SBI_SSE}", switching)
    by_interrupt = number(r"^switch (\d+)", bench.boot(script, "riscv_pmu_sse=off").output)
    script += stat("plain", f"ext == {SBI_SSE} && fid <= 1", recording % "")
    script += stat("regs", f"ext == {SBI_SSE} && fid == 0", recording % "--intr-regs")
    script += stat("writes", f"ext == {SBI_SSE} && fid == 1", recording % "--intr-regs")
    output = bench.boot(script).output
    calls = {name: int(n) for name, n in re.findall(r"^(\w+) (\d+),", output, re.MULTILINE)}
    # The timer tick moves the number of switches a little. One call each is 20,000.
    fewer = by_interrupt > 60000 and abs(calls.get("switch", 0) + 20000 - by_interrupt) < 2000
    yield expect("one less in a switch", fewer, f"{calls.get('switch')}, against {by_interrupt}")
    yield expect("no attribute call for an IP sample", calls.get("plain") == 0, str(calls))
    yield expect("a6 and a7 read, not written", calls.get("regs", 0) > 50 and calls["writes"] == 0)


def kprobes(bench):
    """Samples land in one probe's single step, and the handler hits another probe."""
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


def old_firmware(bench):
    bench = replace(
        bench, machine=replace(bench.machine, firmware=roots.opensbi("riscv", "trixie"))
    )
    outcome = bench.boot(f"{SAMPLE}grep SSE: /proc/interrupts")
    yield expect("is OpenSBI 1.6", "OpenSBI v1.6" in outcome.console)
    yield routed(outcome, "interrupt")
    yield sampled(outcome)
    yield expect("no SSE row", "SSE:" not in outcome.output)


def no_sscofpmf(bench):
    outcome = bench.boot(COUNT)
    return [routed(outcome), counted(outcome)]


def foreign_registration(bench):
    """A boot loader that leaves the PMU event registered, so that ours must fail."""
    code = [
        *(0x00050413, 0x00058493),  # mv s0, a0; mv s1, a1
        *(0x005358B7, 0x34588893),  # li a7, 0x535345 (SSE)
        *(0x00200813, 0x00010537),  # li a6, 2 (register); li a0, 0x10000 (PMU overflow)
        *(0x00000597, 0x00000073),  # auipc a1, 0; ecall
        *(0x00040513, 0x00048593),  # mv a0, s0; mv a1, s1
        *(0x00200297, 0xFD828067),  # jump to the kernel, 2 MiB after the start
    ]
    kernel = bench.kernel()
    image = kernel.folder / "Image.foreign"
    image.write_bytes(struct.pack("<12I", *code).ljust(2 << 20, b"\0") + kernel.image.read_bytes())
    script = f"{COUNT}perf record -e cycles:P -e instructions true; grep riscv-pmu /proc/interrupts"
    outcome = bench.boot(script, image=image)
    yield routed(outcome, "none")
    yield counted(outcome)
    yield expect("refuses to sample", "doesn't support sampling" in outcome.output)
    yield expect("no second route", "riscv-pmu" not in outcome.output)


def mbox_gives_tested_tree(bench):
    tree = bench.tree
    tree.update()
    tree.refuse_work()
    with tempfile.TemporaryDirectory(dir=tree.project / "out") as name:
        folder = Path(name)
        mbox.write_mbox(tree, tree.catalog.names, folder / "mbox", signoff=False)
        # git am needs only the files that it changes.
        Git(folder)("clone", "-q", "--shared", "--sparse", "--branch=base", tree.path, "base")
        git = Git(folder / "base")
        for series in tree.catalog.names:
            patches = sorted((folder / "mbox" / series).glob("*.patch"))
            git("-c", "user.name=test", "-c", "user.email=test@invalid", "am", *patches)
        log = ("log", "--format=%an <%ae>%n%B", "base..HEAD", "--", ".")
        yield expect("tree", git.id("HEAD^{tree}") == tree.git.id("HEAD^{tree}"))
        yield expect("authors and messages", git(*log) == tree.git(*log))


def run_command(bench):
    """What 'make run' promises, and what it does with a guest that goes wrong."""

    def fails(command, words, **machine):
        try:
            guest.boot(bench.kernel(), Machine(**machine), command, name=bench.name)
        except Failure as error:
            return words in str(error) and "Whole log: " in str(error)
        return False

    yield expect("hang", fails("sleep 1000", "did not finish within 5 s", timeout=5))
    yield expect("panic", fails("true", "Kernel panic", append="rootfstype=none"))
    yield expect("warning", fails("echo 'WARNING: staged' >/dev/kmsg", "reported: WARNING: staged"))
    yield expect("early end", fails("poweroff -f", "stopped before the command ended"))

    with tempfile.TemporaryDirectory(prefix="a share, ") as share:
        Path(share, "in").write_text("from the host")
        sharing = replace(bench, machine=replace(bench.machine, share=Path(share)))
        outcome = sharing.boot("cat /share/in; echo guest >/share/out; sleep 1000 & exit 7")
        yield expect("output and status", (outcome.output, outcome.status) == ("from the host", 7))
        yield expect("share", Path(share, "out").read_text() == "guest\n")

    outcome = bench.boot("""set -e; hackbench -g1 -l10; stress-ng --cpu 1 --cpu-ops 1
        sysbench cpu --events=1 run; strace true; insmod /kselftests/riscv/modules/sse_helper.ko
        perf record true; perf report --header-only""")
    yield expect("the guest's programs", outcome.status == 0, outcome.output * bool(outcome.status))
