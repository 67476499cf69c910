# SPDX-License-Identifier: GPL-2.0
"""Firmware and counter maps that are not QEMU's default: sampling works there, or says why not."""

import re
import shutil
import struct
from dataclasses import replace

from kseries.commands import board_kit, demo
from kseries.harness.bench import NEVER_IDLE
from kseries.harness.results import expect, number
from kseries.harness.suite import EXACT, RV64, test
from kseries.host import roots

from tests.tooling.board import UNPACK

from .common import COUNT, EACH_FIRMWARE, HOST, SAMPLE, WORK, counted, routed, sampled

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
STRICT = EXACT | HOST | {"firmware": "strict"}
LOW_LIMIT = "sysctl.kernel.perf_event_max_sample_rate=1000"
REFUSAL = "cannot sample event 0:0x0: none of its counters can overflow"
SECOND_EVENT = (
    *("two_events", "counting_beside_sampling", "throttled_event", "stopped_event"),
    *("throttled_event_opened_first", "added_beside_throttled_event", "context_switches"),
    *("overflow_while_another_event_changes", "bpf_registers"),
)


def cycles_on(counters):
    return f"&{{/pmu}} {{ riscv,event-to-mhpmcounters = <1 1 {counters:#x} 2 2 0x7fffc>; }};"


@test("old-firmware", RV64, EXACT)
def old_firmware(bench):
    """On OpenSBI 1.6, samples come by interrupt."""
    bench = bench.on(firmware=roots.opensbi("riscv", "trixie"))
    outcome = bench.boot(f"{SAMPLE}grep SSE: /proc/interrupts")
    yield expect("is OpenSBI 1.6", "OpenSBI v1.6" in outcome.console)
    yield routed(outcome, "interrupt")
    yield sampled(outcome)
    yield expect("no SSE row", "SSE:" not in outcome.output)


@test("no-sscofpmf", RV64, {"cpu": "rv64,sscofpmf=off"})
def no_sscofpmf(bench):
    """Without Sscofpmf, the kernel counts, and the guest's 'perf record' does not hang."""
    outcome = bench.boot(f"{COUNT}timeout -s KILL 60 perf record -e cycles true; echo status $?")
    status = re.search(r"^status (\d+)", outcome.output, re.MULTILINE)[1]
    return [routed(outcome), counted(outcome), expect("perf ends", status != "137", status)]


@test("foreign-registration", RV64)
def foreign_registration(bench):
    """If a boot loader has left the PMU event registered, counting works and sampling is off."""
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


@test("small-domain", RV64, EXACT)
def small_domain(bench):
    """If firmware refuses the registration, samples come by interrupt."""
    with bench.sharing() as (bench, folder):
        outcome = bench.with_device_tree(folder, DOMAIN).boot(SAMPLE)
    yield expect("registration is refused", "refused the SSE event" in outcome.console)
    yield routed(outcome, "interrupt")
    yield sampled(outcome)


@test("fixed-cycles", RV64, EXACT, also=EACH_FIRMWARE)
def fixed_cycles(bench):
    """An event whose counters cannot overflow fails to open, with one log line, on both routes."""
    script = f"""{NEVER_IDLE}timeout 60 perf record -q -e cycles -- {WORK}; echo cycles $?
        {COUNT}{SAMPLE.replace("cycles", "instructions")}
        timeout 60 perf record -q -e r1234 -- {WORK}; echo unmapped $?"""
    with bench.sharing() as (shared, folder):
        bench = shared.with_device_tree(folder, cycles_on(1))
        for route, append in demo.ROUTES.items():
            outcome = bench.boot(script, append)
            refused = [number(rf"^{e} (\d+)", outcome.output) for e in ("cycles", "unmapped")]
            checks = [
                expect("perf fails", refused == [255, 255], str(refused)),
                expect("one log line", outcome.console.count(REFUSAL) == 1),
                *(routed(outcome, route), sampled(outcome)),
            ]
            yield from (replace(check, name=f"{route}: {check.name}") for check in checks)


@test("fixed-cycles-selftests", RV64, EXACT, full=True)
def fixed_cycles_selftests(bench):
    """Where cycles cannot overflow, the selftests and the kit sample another event, and say so."""
    with bench.sharing() as (shared, folder):
        bench = shared.with_device_tree(folder, cycles_on(1))
        outcome, results = bench.selftest("sse_perf", may_skip=SECOND_EVENT)
        yield from results
        stand_in = "sampling instructions in place of cycles"
        yield expect("the selftest says which event", stand_in in outcome.output)
        shutil.copy(board_kit.pack(bench.kernel()), folder)
        output = bench.boot(f"{UNPACK}{NEVER_IDLE}board-kit/run.sh check").output
        yield expect(
            "the kit says which event", "SSE sampling: yes" in output and stand_in in output
        )


@test("stuck-overflow", RV64, {"smp": 2, "firmware": "stuck-overflow"}, full=True)
def stuck_overflow(bench):
    """An overflow that cannot be cleared ends in a logged error and a running machine."""
    outcome = bench.boot(f"""perf record -q -a -e cycles -F 999 -- {WORK}
        timeout 60 perf record -q -e cycles -- true; echo again $?
        {COUNT}/kselftests/riscv/run_sse_test.sh >/dev/null; echo other events $?""")
    errors = re.findall(r"CPU(\d): firmware does not clear an overflow", outcome.console)
    yield expect("one error for each CPU", sorted(errors) == ["0", "1"], str(errors))
    yield expect("sampling is refused", "again 255" in outcome.output)
    yield counted(outcome)
    yield expect("other events still come", "other events 0" in outcome.output)


@test("late-overflow", RV64, EXACT | {"firmware": "late-overflow"}, full=True)
def late_overflow(bench):
    """An overflow that comes after a context switch has released its counter does no harm."""
    # Between two tasks that share an event, perf would leave the counter alone.
    count = COUNT.replace("stat", "stat --no-inherit")
    outcome = bench.boot(f"{count}grep SSE: /proc/interrupts\n{SAMPLE}")
    events = number(r"SSE: +(\d+)", outcome.output)
    yield expect("overflows came with no counter in use", events > 1000, f"{events} events")
    yield expect("no error", "does not clear" not in outcome.console)
    yield sampled(outcome)


@test("excluded-guest", RV64, STRICT, full=True)
def excluded_guest(bench):
    """On firmware that ignores the guest filter, overflows that give no sample are throttled."""
    return bench.selftest_case("sse_perf_kvm", "excluded_overflows_are_throttled", LOW_LIMIT)


@test("throttled-counter", RV64, STRICT, full=True)
def throttled_counter(bench):
    """A new event does not get the counter of one that is throttled."""
    return bench.selftest_case("sse_perf", "added_beside_throttled_event", LOW_LIMIT)
