# SPDX-License-Identifier: GPL-2.0
"""The safeguards of sse-timer, and the tests that miss each."""

from kseries.harness.mutation import DROP, FALSE, TRUE, named

from tests.sse.mutations import DRIVER

from .timer import exact, without_sscofpmf

TARGET = "drivers/perf/riscv_pmu_sse_timer.c"
SENDER = "drivers/perf/riscv_pmu_sse_timer_send.c"


def case(name):
    def run(bench):
        return without_sscofpmf(bench).on(**exact(2)).selftest_case("sse_perf_timer", name)

    return run, name


MUTATIONS = {
    "tick with interrupts off": (
        *(TARGET, "!READ_ONCE(target->due)", "{} || (ON && regs_irqs_disabled(regs))"),
        *case("interrupts_off_share"),
    ),
    "timer's mode filter": (
        *(TARGET, "pmu_timer_excludes(event, regs, guest)", FALSE),
        *case("user_mode_without_privilege"),
    ),
    "refusal of a counting filter": (
        *(TARGET, "event_has_any_exclude_flag(event)", FALSE),
        *case("what_stays_refused"),
    ),
    "sample for a sleep": (
        *(TARGET, "pmu_timer_report_sleep(event);", DROP),
        *case("sleeping_cpu_is_left_alone"),
    ),
    "no tick for a sleeping CPU": (
        *(SENDER, "READ_ONCE(target->asleep)", FALSE),
        *case("sleeping_cpu_is_left_alone"),
    ),
    "no weight for a gap": (
        *(TARGET, "timed->unseen + now > riscv_timebase", FALSE),
        *case("senders_go_offline"),
    ),
    "random intervals": (
        *(SENDER, "prandom_u32_state(&sender->random)", "(ON ? 1U << 31 : {})"),
        *case("phase_wanders"),
    ),
    "timers stop with the event": (
        *(SENDER, "state >= PERF_EVENT_STATE_INACTIVE", TRUE),
        *case("timers_run_only_for_an_enabled_event"),
    ),
    "timers stop with the leader": (
        *(SENDER, "pmu_timer_is_enabled(READ_ONCE(event->group_leader))", TRUE),
        *case("timers_rest_for_a_disabled_leader"),
    ),
    "timers avoid isolated CPUs": (
        *(SENDER, "cpu_is_isolated(cpu)", FALSE),
        *(named("timer-isolation"), "senders"),
    ),
    "refusal of a second share": (
        *(DRIVER("_shared"), "ERR_PTR(-EEXIST)", "(ON ? sse_shared_event : {})"),
        *(named("nmi-kunit"), "test_sharing"),
    ),
}
