# SPDX-License-Identifier: GPL-2.0
"""Firmware and counter maps that are not QEMU's default: sampling works there, or says why not."""

import re
import shutil
from dataclasses import replace

from kseries import demo, kit
from kseries.runner import expect

from .board import UNPACK
from .guests import (
    COUNT,
    NEVER_IDLE,
    SAMPLE,
    WORK,
    counted,
    number,
    routed,
    sampled,
    selftest,
    selftest_case,
)
from .lifecycle import boot, result, sharing, with_device_tree

# The kernel's virtual addresses lie outside the domain's only region.
DOMAIN = """
&{/cpus/cpu@0} { opensbi-domain = <&small>; };
/ { chosen { opensbi-domains {
    compatible = "opensbi,domain,config";
    low: low { compatible = "opensbi,domain,memregion"; base = <0 0>; order = <40>; };
    small: small {
        compatible = "opensbi,domain,instance";
        possible-harts = <&{/cpus/cpu@0}>; boot-hart = <&{/cpus/cpu@0}>;
        regions = <&low 0x3f>; system-reset-allowed;
    };
}; }; };
"""
LOW_LIMIT = "sysctl.kernel.perf_event_max_sample_rate=1000"
REFUSAL = "cannot sample event 0:0x0: none of its counters can overflow"
SECOND_EVENT = (
    *("two_events", "counting_beside_sampling", "throttled_event", "stopped_event"),
    *("throttled_event_opened_first", "added_beside_throttled_event", "context_switches"),
    *("overflow_while_another_event_changes", "bpf_registers"),
)


def cycles_on(counters):
    return f"&{{/pmu}} {{ riscv,event-to-mhpmcounters = <1 1 {counters:#x} 2 2 0x7fffc>; }};"


def small_domain(bench):
    with bench.sharing() as (bench, folder):
        outcome = with_device_tree(bench, folder, DOMAIN).boot(SAMPLE)
    yield expect("registration is refused", "refused the SSE event" in outcome.console)
    yield routed(outcome, "interrupt")
    yield sampled(outcome)


def fixed_cycles(bench):
    """Cycles only on the counter that has no overflow bit."""
    script = f"""{NEVER_IDLE}timeout 60 perf record -q -e cycles -- {WORK}; echo cycles $?
        {COUNT}{SAMPLE.replace("cycles", "instructions")}
        timeout 60 perf record -q -e r1234 -- {WORK}; echo unmapped $?"""
    with bench.sharing() as (shared, folder):
        bench = with_device_tree(shared, folder, cycles_on(1))
        for route, append in demo.ROUTES.items():
            outcome = bench.boot(script, append)
            refused = [number(rf"^{e} (\d+)", outcome.output) for e in ("cycles", "unmapped")]
            checks = [
                expect("perf fails", refused == [255, 255], str(refused)),
                expect("one log line", outcome.console.count(REFUSAL) == 1),
                *(routed(outcome, route), sampled(outcome)),
            ]
            yield from (replace(check, name=f"{route}: {check.name}") for check in checks)


def fixed_cycles_selftests(bench):
    with bench.sharing() as (shared, folder):
        bench = with_device_tree(shared, folder, cycles_on(1))
        outcome, results = selftest(bench, "sse_perf", may_skip=SECOND_EVENT)
        yield from results
        stand_in = "sampling instructions in place of cycles"
        yield expect("the selftest says which event", stand_in in outcome.output)
        shutil.copy(kit.pack(bench.kernel()), folder)
        output = bench.boot(f"{UNPACK}{NEVER_IDLE}board-kit/run.sh check").output
        yield expect(
            "the kit says which event", "SSE sampling: yes" in output and stand_in in output
        )


def detector(bench):
    """On every CPU it gets overflows, or the log says that it is off."""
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
        outcome = boot(with_device_tree(bench, folder, cycles_on(0x9)), script)
        fixed = boot(with_device_tree(bench, folder, cycles_on(1)), "true", "nmi_watchdog=1")
    for label in ("legacy", "hotplug"):
        counts = result(outcome, label)
        yield expect(f"{label}: overflows", len(counts) == 2 and min(counts) > 0, str(counts))
    before, _, after = outcome.console.partition("result: taken")
    off = [len(re.findall(r"NMI watchdog: Off on CPU", text)) for text in (before, after)]
    yield expect("its counter is taken: says so", off == [0, 2], str(off))
    yield expect("no counter overflows: says so", "watchdog permanently disabled" in fixed.console)


def stuck_overflow(bench):
    outcome = bench.boot(f"""perf record -q -a -e cycles -F 999 -- {WORK}
        timeout 60 perf record -q -e cycles -- true; echo again $?
        {COUNT}/kselftests/riscv/run_sse_test.sh >/dev/null; echo other events $?""")
    errors = re.findall(r"CPU(\d): firmware does not clear an overflow", outcome.console)
    yield expect("one error for each CPU", sorted(errors) == ["0", "1"], str(errors))
    yield expect("sampling is refused", "again 255" in outcome.output)
    yield counted(outcome)
    yield expect("other events still come", "other events 0" in outcome.output)


def late_overflow(bench):
    """Each context switch releases a counter, and some leave an overflow behind."""
    # Between two tasks that share an event, perf would leave the counter alone.
    count = COUNT.replace("stat", "stat --no-inherit")
    outcome = bench.boot(f"{count}grep SSE: /proc/interrupts\n{SAMPLE}")
    events = number(r"SSE: +(\d+)", outcome.output)
    yield expect("overflows came with no counter in use", events > 1000, f"{events} events")
    yield expect("no error", "does not clear" not in outcome.console)
    yield sampled(outcome)


def excluded_guest(bench):
    """For firmware that ignores the filter, so the case must not be skipped."""
    return selftest_case(bench, "sse_perf_kvm", "excluded_overflows_are_throttled", LOW_LIMIT)


def throttled_counter(bench):
    return selftest_case(bench, "sse_perf", "added_beside_throttled_event", LOW_LIMIT)
