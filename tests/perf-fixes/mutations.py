# SPDX-License-Identifier: GPL-2.0
"""The safeguards of perf-fixes, and the tests that miss each."""

from kseries.harness.mutation import DROP, FALSE, HANG, TRUE, case, named, oops

from tests.sse.mutations import (
    SBI_PMU,
    swept,
)

CORE = "kernel/events/core.c"
# The header, and the file that uses it.
OBJPOOL = "include/linux/objpool.h in kernel/trace/rethook.c"


def shared_callchain(test, complaint):
    return "kernel/events/callchain.c", "!taken[i]", TRUE, test, complaint


MUTATIONS = {
    "callchain of a kprobe": shared_callchain(
        swept("kprobe-record"), "kprobe's (record|callchain)"
    ),
    "callchain of a BPF program": shared_callchain(swept("bpf-stack"), "program's stack changed"),
    "callchain of a sample": shared_callchain(
        case("sse_perf_tracers", "kretprobe_inside_sample"), "cycles.(corrupt|matches)"
    ),
    "callchain of a second software event": (
        *(CORE, "data->sample_flags &= ~PERF_SAMPLE_CALLCHAIN;"),
        "if (ON) data->dyn_size += (1 + data->callchain->nr) * 8; else {}",
        *(
            case("sse_perf_tracers", "program_between_software_samples"),
            "faults.i..(corrupt|matches)",
        ),
    ),
    "order of nested pushes": (
        *(OBJPOOL, "next != tail && try_cmpxchg_release(&slot->last, &tail, next)"),
        *("(ON ? xchg(&slot->last, next), false : {})", swept("kretprobe"), HANG),
    ),
    "size of a stack dump": (
        *(CORE, "round_down(task_size, sizeof(u64))", "(ON ? task_size : {})"),
        *(
            case("sse_perf_tracers", "stack_dump_at_the_end"),
            oops("WARNING", "perf_prepare_header"),
        ),
    ),
    "empty stack dump": (
        *(CORE, "|| !dump_size", "|| (!ON && !dump_size)"),
        *(case("sse_perf_tracers", "empty_stack_dump"), "cycles.matches"),
    ),
    "mode of a kretprobe": (
        *("arch/riscv/kernel/probes/rethook.c", "regs->status = SR_PP;", DROP),
        *(case("sse_perf_tracers", "kretprobe_inside_sample"), "probe.matches"),
    ),
    "count of a skipped program": (
        *(CORE, "bpf_prog_inc_misses_counter(prog);", DROP),
        *(case("sse_perf_tracers", "skipped_program_is_counted"), "program_misses"),
    ),
    "refusal of an event that cannot overflow": (
        *(
            SBI_PMU,
            "if (pmu_sbi_event_can_sample(event, event_idx, econfig))",
            "if (ON) return 0; {}",
        ),
        *(named("fixed-cycles"), "perf fails"),
    ),
    "overflows under legacy access": (
        *(SBI_PMU, "!pmu_sbi_ctr_can_sample(0)", FALSE),
        *(named("detector"), "legacy: overflows"),
    ),
    "report of an unwatched CPU": (
        *("kernel/watchdog_perf.c", "READ_ONCE(evt->state) == PERF_EVENT_STATE_ERROR", FALSE),
        *(named("detector"), "its counter is taken"),
    ),
    "one stop call for each counter": (
        *(SBI_PMU, "STOP, i, 0x1,", "STOP, ON ? 0 : i, ON ? pmu->cmask[0] : 1,"),
        *(named("kdump-first-error"), "delivery"),
    ),
}
