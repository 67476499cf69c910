# SPDX-License-Identifier: GPL-2.0
"""Counters that the kernel drives through CSRs, and machines on which it must not."""

import re
from dataclasses import replace
from pathlib import Path

from kseries.commands import demo
from kseries.harness.bench import NEVER_IDLE
from kseries.harness.results import expect, number
from kseries.harness.suite import DEBUG, EXACT, RV64, test
from kseries.host import read_log

from tests.sse import kvm, lifecycle, sampling, sweep, tracers
from tests.sse.common import COUNT, HOST, SAMPLE, counted, sampled

from .bench_deleg import OFF, ON, delegating

SELFTESTS = "counter-deleg-selftests"
FIRMWARES = "strict patched"
# In place of firmware's calls, the PMU driver's path runs these.
SWEPT = "riscv_pmu_deleg_load riscv_pmu_deleg_match __riscv_pmu_deleg_park"


def was_on(bench):
    """In the last boot."""
    found = re.search(ON, read_log(bench.out / "logs" / f"{bench.name}.log"))
    return expect("delegation is on", found, found[0] if found else "")


@test("deleg", RV64, EXACT | HOST, needs=SELFTESTS, also="patched")
def selftest(bench):
    """A counter that stays matched goes only to the same event, and a guest reads scountovf."""
    yield from delegating(bench).selftest("pmu_deleg")[1]
    yield was_on(bench)


@test("deleg-calls", RV64, EXACT, full=True, also=FIRMWARES)
def calls(bench):
    """A switch makes no PMU call, and a sample only the one that released firmware needs."""
    stat = f"perf stat -a -x, -e riscv:sbi_call --filter 'ext == {sampling.SBI_PMU}' --"
    # The strict firmware counts cycles on the fixed counter, which stays with SBI.
    event = "dTLB-load-misses" if bench.machine.firmware == "strict" else "cycles"
    # Sample first: in Debian's QEMU, a counter that has only counted overflows late.
    script = f"""{NEVER_IDLE}pipe='perf bench sched pipe -l 5000'
        {stat} perf record -q -a -e cycles -c 100000 -- $pipe 2>calls >/dev/null
        echo sample $(cut -d, -f1 calls) $(perf script -F ip | wc -l)
        {stat} perf stat --no-inherit -x, -o cs -e {event},cs -- $pipe 2>calls >/dev/null
        echo switch $(cut -d, -f1 calls) $(grep ,cs, cs | cut -d, -f1)"""
    stop = 0 if bench.machine.firmware == "patched" else 1
    for name, append, wanted in (
        ("SSE", "", {"switch": 0, "sample": stop}),
        ("interrupt", demo.ROUTES["interrupt"], {"switch": 0, "sample": 0}),
        (OFF, OFF, {"switch": 3, "sample": 2}),
    ):
        output = delegating(bench).boot(script, append).output
        for what, each in wanted.items():
            made, times = map(
                int, re.search(rf"^{what} (\d+) (\d+)", output, re.MULTILINE).groups()
            )
            holds = times > 500 and abs(made / times - each) < 0.1
            yield expect(f"{name}: {each} for a {what}", holds, f"{made} calls for {times}")


@test("deleg-refused", RV64, EXACT, full=True)
def refused(bench):
    """Without the extension or firmware's help, counters work through SBI, and the log says why."""
    with bench.sharing() as (shared, folder):
        claiming = shared.on(dtb=delegating(shared).with_device_tree(folder, "").machine.dtb)
        for name, machine, reason in (
            ("no extension", bench, None),
            ("not delegated", claiming, "has not delegated any"),
            ("own state", delegating(bench).on(firmware="own-state"), "does not stop a counter"),
        ):
            outcome = machine.boot(SAMPLE + COUNT)
            lines = re.findall("counter delegation: .*", outcome.console)
            said = len(lines) == 1 and reason in lines[0] if reason else not lines
            checks = [expect("log", said, " ".join(lines)), counted(outcome), sampled(outcome)]
            yield from (replace(check, name=f"{name}: {check.name}") for check in checks)


@test("deleg-counts", RV64, EXACT | {"strict": ()}, full=True, also="patched")
def counts(bench):
    """A fixed loop's user-mode counts are stock's within 0.1%, also while it is sampled."""
    with delegating(bench).sharing() as (shared, folder):
        bench.kernel().build_program(Path(__file__).with_name("fixed_loop.c"), folder)
        script = f"{NEVER_IDLE}/share/fixed_loop"
        stock = shared.stock().figures(script)
        for route, append in demo.ROUTES.items():
            for name, count in shared.on(append).figures(script).items():
                close = abs(count / stock[name] - 1) <= 0.001
                yield expect(f"{route}: {name}", close, f"{count:.0f} against {stock[name]:.0f}")
            yield was_on(bench)


def whole_sweep(bench, paths=tuple(sweep.PATHS)):
    """With the functions that delegation adds to the PMU driver's path."""
    return sweep.sweep(bench, paths, more={"pmu": SWEPT})


def declare(name, run, variant, machine):
    def with_delegation(bench):
        yield from run(delegating(bench))
        yield was_on(bench)

    with_delegation.__doc__ = f"The test {name} passes with counter delegation."
    test(f"deleg-{name}", variant, machine, full=True, needs=SELFTESTS, also=FIRMWARES)(
        with_delegation
    )


TRANSITION = lifecycle.SLOW["variant"], lifecycle.SLOW["machine"]
for name, how in {
    "perf-sse": (sampling.perf_by_sse, RV64, EXACT),
    "perf-interrupt": (sampling.perf_by_interrupt, RV64, EXACT),
    "perf-skid": (sampling.perf_with_skid, RV64, EXACT | {"strict": ("pmu-skid=200",)}),
    "perf-random": (tracers.random_mix, DEBUG, {"smp": 2}),
    "kvm-samples": (sampling.kvm_samples, RV64, EXACT | HOST),
    "guest-counter": (kvm.guest_counter, DEBUG, EXACT | HOST),
    "sweep": (whole_sweep, RV64, EXACT | HOST),
    "hotplug": (lifecycle.hotplug, *TRANSITION),
    "idle": (lifecycle.idle, *TRANSITION),
    "suspend": (lifecycle.suspend, *TRANSITION),
    "hibernation": (lifecycle.hibernation, *TRANSITION),
    "kexec": (lifecycle.kexec, *TRANSITION),
    "kdump": (lifecycle.kdump, *TRANSITION),
}.items():
    declare(name, *how)


@test("deleg-sleep", DEBUG, EXACT | {"strict": ()}, full=True)
def sleeping(bench):
    """An event counts and is sampled after a non-retentive idle state has lost its selector."""
    # On Debian's QEMU, the counter goes on counting without it.
    state = lifecycle.IDLE_STATE + "&{/cpus/cpu@0} { cpu-idle-states = <&deep>; };"
    script = """work='sleep 1; perf bench sched pipe -l 5000 >/dev/null'
        perf record -q -a -e cycles -c 1000000 -- sh -c "$work"
        echo "samples: $(perf script -F comm | grep -c sched-pipe)"
        perf stat -x, -e cycles -- sh -c "$work"
        echo slept $(cat /sys/devices/system/cpu/cpu0/cpuidle/state1/usage)"""
    with delegating(bench).sharing() as (shared, folder):
        outcome = shared.with_device_tree(folder, state).boot(script)
    cycles = number(r"^(\d+),,cycles", outcome.output)
    yield expect("the hart slept", number(r"^slept (\d+)", outcome.output) > 2)
    yield expect("counts", cycles > 5000 * 10000, f"{cycles} cycles")
    yield from (sampled(outcome), was_on(bench))
