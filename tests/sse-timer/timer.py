# SPDX-License-Identifier: GPL-2.0
"""Sampling by another hart's timer, on machines whose cycle counter cannot overflow."""

import contextlib
import re
import shutil
from dataclasses import replace

from kseries.commands import board_kit, demo
from kseries.harness.results import expect, number
from kseries.harness.suite import DEBUG, RV64, test
from kseries.host import roots

from tests.sse import lifecycle, tracers
from tests.sse.common import SAMPLE, WORK, routed, sampled
from tests.tooling.board import UNPACK
from tests.tooling.own_perf import build_perf

LINE = demo.TIMER_LINE
SELFTESTS = "sse-timer-selftests"
# As on the P550: Sscofpmf, but cycles and instructions only on their fixed counters.
P550_MAP = "&{/pmu} { riscv,event-to-mhpmcounters = <1 1 1 2 2 4 0x10019 0x10021 0x7fff8>; };"
MIXED_MAP = "&{/pmu} { riscv,event-to-mhpmcounters = <1 1 1 2 2 0x7fffc>; };"
BOARDS = ("no-sscofpmf", "p550")
SBI_SSE, SBI_PMU, SBI_IPI = 0x535345, 0x504D55, 0x735049


def without_sscofpmf(bench):
    return bench.with_features("sscofpmf=off")


@contextlib.contextmanager
def board(bench, name):
    with bench.sharing() as (shared, folder):
        if name == "no-sscofpmf":
            yield without_sscofpmf(shared)
        else:
            yield shared.with_device_tree(folder, P550_MAP if name == "p550" else MIXED_MAP)


def labelled(label, results):
    return [replace(result, name=f"{label}: {result.name}") for result in results]


def on_each_board(bench, run):
    for name in BOARDS:
        with board(bench, name) as machine:
            yield from labelled(name, run(machine))


def exact(harts):
    """Time is the count of all harts' instructions, so no figure depends on the host."""
    return {"smp": harts, "icount": True}


@test("timer", RV64, exact(2), needs=SELFTESTS, also="debug 1.7 strictest")
@test("timer-four-harts", RV64, exact(4), needs=SELFTESTS, full=True, note="4 harts")
def selftest(bench):
    """Samples by timer have the right share, rate, weight and mode, and follow hotplug."""

    def run(machine):
        outcome = machine.boot("/kselftests/riscv/sse_perf_timer 2>&1")
        figures = re.findall(r"^# \S+:\d+:\w+:(.*%.*|.* periods)$", outcome.output, re.MULTILINE)
        yield expect("one boot line", outcome.console.count(LINE) == 1)
        may_skip = ["timer.senders_go_offline"] * ("nohz_full" in machine.machine.append)
        yield from machine.ktap(outcome.output, may_skip)
        yield expect("exit status", outcome.status == 0, "; ".join(figures))
        # The selftest compares the two halves, since a debug kernel spends more outside them.
        if bench.variant.profile != "debug":
            share = float(re.search(r"interrupts off: ([\d.]+)%", outcome.output)[1])
            yield expect("half of the whole profile", abs(share - 50) <= 5, f"{share}%")

    # A hart that spins with no timer set would hold the others back for some 50 ms.
    strict = ("tlb=off", "icache=off") if bench.machine.strict is None else bench.machine.strict
    return on_each_board(bench.on(strict=(*strict, "timeslice=50000")), run)


@test("timer-pipe-profile", RV64, exact(2), full=True)
@test("timer-pipe-profile-four-harts", RV64, exact(4), full=True, note="4 harts")
def pipe_profile(bench):
    """By timer, at most 8% of the demo's profile is where interrupts come back on."""

    def run(machine):
        profile = demo.record(machine, "timer")
        holds = profile.share(*demo.ENABLE_POINTS) <= 8 and profile.samples.total() > 1000
        yield expect("timer", holds and not profile.lost, ", ".join(profile.summary()))

    return on_each_board(bench, run)


@test("timer-perf", RV64, {"smp": 2}, full=True)
def plain_perf(bench):
    """Plain 'perf record', 'perf top', ':u' and a group read by its leader use the timer."""
    script = """busy() { timeout 2 sh -c 'while :; do :; done'; true; }
        work='perf bench sched pipe -l 2000'
        perf record -q -- $work; perf script -F event | sort | uniq -c | sed 's/^/plain/'
        perf record -q -e cycles:u -- $work; perf script -F ip | sed 's/^/user/'
        perf record -q -e '{cycles,instructions}:S' -F 499 -- $work
        perf script -F event | sort | uniq -c | sed 's/^/group/'
        busy & sleep 8 | timeout 6 perf top --stdio -F 499 -d 2 | grep -a PerfTop"""

    def run(machine):
        output = machine.boot(script).output
        plain = number(r"^plain +(\d+) +(?:cpu/)?cycles", output)
        yield expect("perf record", plain > 50, f"{plain} samples")
        user = [int(ip, 16) for ip in re.findall(r"^user +(\w+)", output, re.MULTILINE)]
        yield expect(":u", user and max(user) < 1 << 63, f"{len(user)} samples")
        yield expect("group", number(r"^group +(\d+) +instructions", output) > 20)
        yield expect("perf top", re.search(r"PerfTop: +[1-9].*cycles", output))

    return on_each_board(bench, run)


@test("timer-absent", RV64, {"smp": 2}, full=True)
def absent(bench):
    """No timer is used where cycles overflow, without SSE, with the option off, or on one CPU."""
    script = """perf record -q -e cycles -F 999 -- ls >/dev/null; echo status $?
        perf script -F event | sort -u"""
    bare = without_sscofpmf(bench)
    for name, machine, line in (
        ("riscv_pmu_sse=off", bare.on("riscv_pmu_sse=off"), False),
        ("OpenSBI 1.6", bare.on(firmware=roots.opensbi("riscv", "trixie")), False),
        ("one CPU", bare.on(smp=1), False),
        ("one CPU online", bare.on("maxcpus=1"), True),
        ("highres=off", bare.on("highres=off"), True),
    ):
        outcome = machine.boot(script)
        refused = "status 255" in outcome.output or "-clock" in outcome.output
        holds = refused and (LINE in outcome.console) == line
        yield expect(name, holds, " ".join(outcome.output.split()[-12:]))
    outcome = bench.boot(SAMPLE)
    yield expect("cycles overflow", LINE not in outcome.console)
    yield sampled(outcome)


@test("timer-fallback", RV64, {"smp": 1}, full=True)
def fallback(bench):
    """On one CPU, where the timer is no help, the patched perf samples a clock by itself."""
    perf = build_perf(bench.kernel())

    def run(machine):
        shutil.copy(perf, machine.machine.share)
        script = f"/share/perf record -q -- {WORK}; perf script -F event | sort | uniq -c"
        output = machine.boot(script).output
        yield expect("clock", number(r"(\d+) +task-clock", output) > 50, " ".join(output.split()))

    return on_each_board(bench, run)


@test("timer-beside-overflow", RV64, exact(2), also="strict")
def beside_overflow(bench):
    """An event that can overflow does so, while cycles are sampled by timer beside it."""
    # While the CPU waits for the host's files, cycles count and instructions do not. Hence the I.
    script = f"""taskset 2 perf record -q -C 1 -e cycles/freq=499/I \\
            -e instructions/period=500009/ -- taskset 2 {WORK}
        perf script -F event,period | awk '{{ n[$2]++; sum[$2] += $1 }}
            END {{ for (e in n) printf "%s %d %.0f\\n", e, n[e], sum[e] }}'
        cat /sys/kernel/debug/sse_events"""
    with board(bench, "mixed") as machine:
        outcome = machine.boot(script)
    rows = re.findall(r"^(cycles|instructions)\S* (\d+) (\d+)$", outcome.output, re.MULTILINE)
    found = {name: (int(samples), int(total)) for name, samples, total in rows}
    (ticks, cycles), (overflows, instructions) = found["cycles"], found["instructions"]
    taken = {
        event: number(rf"^{event} +local +1 +\S+ +\S+ +\S+ +(\d+)", outcome.output)
        for event in (lifecycle.PMU, lifecycle.LOCAL)
    }
    holds = taken[lifecycle.PMU] >= overflows > 3 * ticks > 100
    yield routed(outcome, "SSE")
    yield expect("each by its route", holds and taken[lifecycle.LOCAL] < 2 * ticks, str(taken))
    # With ICOUNT, a cycle is an instruction.
    yield expect("both add up alike", abs(cycles / instructions - 1) < 0.1, str(found))


@test("timer-switch", RV64, exact(2), full=True)
def context_switch(bench):
    """A sampled task's context switch makes no more SBI calls and IPIs than a counted one's."""
    pipe = "taskset 2 perf bench sched pipe -l 20000"
    calls = f"-e riscv:sbi_call --filter 'ext == {SBI_SSE} || ext == {SBI_PMU} || ext == {SBI_IPI}'"
    script = "".join(
        f"echo {label} $(perf stat -a -x, {calls} -- {command} {pipe} 2>&1 >/dev/null)\n"
        for label, command in (
            ("counted", "perf stat --no-inherit -o /dev/null -e cycles --"),
            ("sampled", "perf record -q --no-inherit -e cycles -F 99 --"),
        )
    )
    output = without_sscofpmf(bench).boot(script).output
    counting, sampling = (number(rf"^{label} (\d+)", output) for label in ("counted", "sampled"))
    yield expect("calls", 20000 < sampling < 1.05 * counting, f"{sampling} against {counting}")


@test("timer-isolation", DEBUG, {"smp": 4}, full=True)
def isolation(bench):
    """The timers stay off isolated CPUs, until no other is online."""
    script = """senders() {
            sleep 2
            for _ in 1 2 3; do awk '$1 == "cpu:" { cpu = $2 } /pmu_timer_tick/ { print cpu }' \\
                /proc/timer_list; done | sort -u | xargs echo senders
        }
        perf record -q -a -e cycles -F 99 -o /dev/null &
        until grep -q pmu_timer_tick /proc/timer_list; do sleep 1; done
        senders; echo 0 >/sys/devices/system/cpu/cpu3/online; senders
        kill $!; wait; senders"""
    output = without_sscofpmf(bench).boot(script, "isolcpus=1,2").output
    found = re.findall(r"^senders ?(.*)", output, re.MULTILINE)
    yield expect("senders", found == ["0 3", "0 1", ""], str(found))


@test("timer-stacks", RV64, exact(2), needs=SELFTESTS, full=True, also="strictest")
def stacks(bench):
    """The selftests for callchains and user stacks pass on samples by timer."""
    # These need the debug kernel's tracer, or a sample inside another handler.
    may_skip = [f"kernel.{stack}_graph.reaches_the_system_call" for stack in ("task", "irq")]
    may_skip += [f"kernel.event{end}.reaches_the_system_call" for end in ("", "_graph")]

    def run(machine):
        for program in ("sse_perf_callchain", "sse_perf_ustack"):
            command = f"taskset 2 /kselftests/riscv/{program} 2>&1"
            yield from machine.program(command, may_skip=[*may_skip, "chain_from_return_hook"])

    return on_each_board(bench, run)


@test("timer-random", DEBUG, {"smp": 2}, needs=SELFTESTS, full=True, also="strictest")
@test("timer-random-four-harts", DEBUG, {"smp": 4}, needs=SELFTESTS, full=True, note="4 harts")
def random_mix(bench):
    """The seeded mix of perf, tracers, BPF and hotplug gives only records that parse, by timer."""
    return on_each_board(bench, tracers.random_mix)


def second_kernel(bench, flags, leave, append=""):
    outcome = lifecycle.second_kernel(bench, bench.kernel().image, flags, leave, append)
    yield expect("both kernels have the timer", outcome.console.count(LINE) == 2)
    yield lifecycle.delivered(outcome, "second", 4)


def hotplug(bench):
    return [result for result in lifecycle.hotplug(bench) if "global event" not in result.name]


def declare_transition(name, run):
    def transition(bench):
        return on_each_board(bench, run)

    transition.__doc__ = f"Samples by timer come again on each CPU after this transition: {name}."
    slow = lifecycle.SLOW | {"also": "strictest"}
    test(f"timer-{name}", needs=SELFTESTS, **slow)(transition)


for name, run in {
    "hotplug": hotplug,
    "idle": lifecycle.idle,
    "suspend": lifecycle.suspend,
    "hibernation": lifecycle.hibernation,
    "kexec": lambda bench: second_kernel(bench, 0, "run_kernel"),
    "kdump": lambda bench: second_kernel(
        bench, 2, "echo c >/proc/sysrq-trigger", "crashkernel=384M"
    ),
}.items():
    declare_transition(name, run)


@test("timer-kit", RV64, exact(2), full=True, needs="all")
def kit(bench):
    """The board kit's check says that the timer samples cycles, or what that lacks."""
    with board(bench, "no-sscofpmf") as machine:
        shutil.copy(board_kit.pack(bench.kernel()), machine.machine.share)
        script = f"{UNPACK}board-kit/run.sh check"
        two, one = machine.boot(script), machine.boot(script, "maxcpus=1")
    yield expect("two CPUs", two.status == 0 and "timer samples them" in two.output, two.output)
    yield expect("one CPU", one.status == 1 and "two CPUs online" in one.output, one.output)
