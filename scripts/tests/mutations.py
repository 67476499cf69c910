# SPDX-License-Identifier: GPL-2.0
"""Show that the tests can fail: take one safeguard out of the kernel at a time.

One kernel holds every mutation, and the boot parameter mutation=N turns on the Nth. The changed
files go into a copy of the build folder, where kbuild looks before it looks in linux/.
"""

import copy
import functools
import importlib
import re
import time
from dataclasses import replace

from kseries import cache
from kseries.host import Failure, capture, read_log
from kseries.runner import Bench, expect
from kseries.settings import Machine

from . import guests, sweep

ENTRY, UNWINDER = "arch/riscv/kernel/sse.c", "arch/riscv/kernel/stacktrace.c"
UACCESS = "arch/riscv/mm/nmi_uaccess.c"
DRIVER = "drivers/firmware/riscv/riscv_sbi_sse{}.c".format
PMU, SBI_PMU = "drivers/perf/riscv_pmu_sse.c", "drivers/perf/riscv_pmu_sbi.c"
PATCH, CORE = "arch/riscv/kernel/patch.c", "kernel/events/core.c"
OBJPOOL = "include/linux/objpool.h"
# A mutation may wreck the guest before any check gets to speak. It then names how the guest
# ends, and its test is first run with nothing removed.
HANG = "the guest did not finish"
# How to rewrite a statement, a condition that must hold, and one that must not.
DROP, TRUE, FALSE = "if (!ON) {}", "(ON || ({}))", "(!ON && ({}))"


@functools.cache
def swept(path):
    return lambda bench: sweep.sweep(bench, [path], passes=1)


@functools.cache
def case(program, name):
    return lambda bench: guests.selftest_case(bench, program, name)


@functools.cache
def named(name):
    """A test of table.py, on its own machine."""

    def run(bench):
        test = next(t for t in importlib.import_module("tests.table").TESTS if t.name == name)
        mutant = Machine(append=bench.machine.append, timeout=bench.machine.timeout or 600)
        return test.run(replace(bench, machine=replace(mutant, **test.machine)))

    return run


def oops(message, function=""):
    return f"the guest kernel reported: .*{message}.*{function}"


def restore(code, path, complaint):
    return ENTRY, code, DROP, swept(path), complaint


def without_mask(file, test, complaint):
    return file, "sse_local_mask()", FALSE, test, complaint


def shared_callchain(test, complaint):
    return "kernel/events/callchain.c", "!taken[i]", TRUE, test, complaint


def fence(file, code, complaint, rewrite=DROP):
    return f"arch/riscv/mm/{file}.c", code, rewrite, named("tlb-kunit"), complaint


FRAME_CHECKS = """!stack_advance(task, &stack, (unsigned long)frame) ||
\t\t\t     !fp_is_valid(fp, &stack)"""
BAD_WALK = oops("Unable to handle kernel", "walk_stackframe")
STRAY_BREAKPOINT = oops("Fatal exception", "debuggee_step")
CHAIN = case("sse_perf_callchain", "reaches_the_system_call")
# The file, the code, its rewrite, the test that has to notice, and what it has to say.
MUTATIONS = {
    "thread_info.a0": restore("ti->a0 = saved->a0;", "kernel-fault", "a0 changed"),
    "thread_info.a1": restore("ti->a1 = saved->a1;", "kernel-fault", "a1 changed"),
    "thread_info.a2": restore("ti->a2 = saved->a2;", "kernel-fault", "a2 changed"),
    "kernel_sp": restore("ti->kernel_sp = saved->kernel_sp;", "syscall", "kernel_sp changed"),
    "user_sp": restore("ti->user_sp = saved->user_sp;", "syscall", "user_sp changed"),
    "stvec": restore("csr_write(CSR_TVEC, saved->stvec);", "kvm", HANG),
    "sscratch": restore("csr_write(CSR_SCRATCH, saved->sscratch);", "syscall", HANG),
    "scause": restore("csr_write(CSR_CAUSE, regs->cause);", "syscall", "cause changed"),
    "stval": restore("csr_write(CSR_TVAL, regs->badaddr);", "user-fault", "badaddr changed"),
    "htval": restore("csr_write(CSR_HTVAL, saved->htval);", "kvm", "HTVAL. changed"),
    "htinst": restore("csr_write(CSR_HTINST, saved->htinst);", "kvm", "HTINST. changed"),
    "SPV correction": restore(
        "saved->hstatus &= ~HSTATUS_SPV;", "kvm", oops("unknown exception", "kvm_riscv_switch_to")
    ),
    "half-saved user registers": (
        *(ENTRY, "pc < (unsigned long)ret_from_exception", FALSE),
        *(swept("syscall"), "wrong user registers"),
    ),
    "satp check": (
        *(UACCESS, "(csr_read(CSR_SATP) & SATP_PPN) == virt_to_pfn(mm->pgd)", TRUE),
        *(swept("switch"), "another (address space|process)"),
    ),
    "satp check, for stack dumps": (
        *(UACCESS, "!nmi_uaccess_okay()", FALSE),
        *(case("sse_perf_ustack", "across_context_switches"), r"== wrong"),
    ),
    "switch_mm() mark": (
        *("arch/riscv/mm/context.c", "set_mm_switching(true);", DROP),
        *(swept("use-mm"), "after the satp write"),
    ),
    "copy by pages": (
        *(UACCESS, "PAGE_SIZE - offset_in_page(from)", "(ON ? n : {})"),
        *(case("sse_perf_ustack", "unmapped_page"), r"== wrong"),
    ),
    "early fixup": (
        *("arch/riscv/mm/fault.c", "!user_mode(regs) && faulthandler_disabled()", FALSE),
        *(swept("kernel-fault"), "bad_cause changed|interrupts stay off"),
    ),
    "guest's pc": (
        *("arch/riscv/kvm/vcpu.c", "regs ? regs->epc :", "!ON && {}"),
        *(case("sse_perf_kvm", "guest_user"), "cycles.matches"),
    ),
    "guest's user mode": (
        *("drivers/perf/riscv_pmu_sse.c", "copy.status |= SR_SPP;", DROP),
        *(case("sse_perf_kvm", "guest_user"), "== leaks"),
    ),
    "stack bounds": (
        *(UNWINDER, FRAME_CHECKS, FALSE),
        *(case("sse_perf", "callchain_from_unmapped_stack"), BAD_WALK),
    ),
    "pt_regs bounds": (
        *(UNWINDER, "stack.high - sp < sizeof(*regs)", FALSE),
        *(case("sse_perf", "callchain_from_forged_frame"), BAD_WALK),
    ),
    "interrupt stack": (UNWINDER, "IS_ENABLED(CONFIG_IRQ_STACKS)", FALSE, CHAIN, "handle_IPI"),
    "event frames": (UNWINDER, "in_sse_entry(pc)", FALSE, CHAIN, "sse_event_inject"),
    "graph tracer's key": (
        *("arch/riscv/kernel/ftrace.c", "(void *)frame_pointer, fregs", "ON ? parent : {}"),
        *(CHAIN, "do_trap_ecall_u"),
    ),
    "graph tracer's s0": (
        *("arch/riscv/kernel/mcount.S", "mv\ta0, sp"),
        "lw t0, mutation; addi t0, t0, -NUMBER; bnez t0, 1f; addi s0, sp, 16; 1: {}",
        *(case("sse_perf_callchain", "chain_from_return_hook"), "complete"),
    ),
    "rollback": (
        *(DRIVER(""), "sse_slot_undo(event->slots[j]);", DROP),
        *(named("faults-debug"), "sse_fault_|one failure"),
    ),
    "a6 write-back": (
        *(ENTRY, "sse_write_back(ctx, SBI_SSE_ATTR_INTERRUPTED_A6, regs->a6);", DROP),
        *(named("module-one-cpu"), "registers.local"),
    ),
    "unmask after idle": (
        *(DRIVER("_cpu"), "action == CPU_PM_EXIT || action == CPU_PM_ENTER_FAILED", FALSE),
        *(named("idle"), HANG),
    ),
    "release for hibernation": (
        *(
            DRIVER("_cpu"),
            "sse_slot_release(sse_slot_of(event, smp_processor_id()))",
            "(ON ? 0 : {})",
        ),
        *(named("hibernation"), HANG),
    ),
    "release for kexec": (
        *(DRIVER("_cpu"), "!sse_is_global(event) || last", FALSE),
        *(named("kexec"), oops("Kernel stack overflow", "sse_entry")),
    ),
    "reclaim": (DRIVER("_cpu"), "sse_reclaim(0);", DROP, named("reclaim"), "route"),
    "retry on a full queue": (
        *(DRIVER("_nmi"), "err != -EIO", TRUE),
        *(named("nmi-kunit"), "full_queue"),
    ),
    "end of a loan": (
        *(DRIVER(""), "!event || !event->lent", TRUE),
        *(named("nmi-kunit"), "test_loan"),
    ),
    "stop of a second panic": (
        *("arch/riscv/kernel/smp.c", "riscv_nmi_pending(cpu, RISCV_NMI_CRASH_STOP)", FALSE),
        *(named("nmi-panics"), "every hart|" + oops("machine_kexec")),
    ),
    "detector's excuses": (
        *("drivers/perf/riscv_pmu_sse.c", "riscv_pmu_sse_watchdog_excuse();", DROP),
        *(named("nmi-quiet-no-inhibit"), "idle, hotplug"),
    ),
    "mask for a kprobe": without_mask(PATCH, swept("patch-kprobe"), oops("illegal instruction")),
    "mask for a trampoline": without_mask(PATCH, swept("patch-bpf"), "no event in the write"),
    "mask for the debugger": without_mask(
        *("arch/riscv/kernel/kgdb.c", named("kgdb-breakpoint")),
        oops("kgdb_reenter_check") + "|" + STRAY_BREAKPOINT,
    ),
    "mask for a CPU that waits in the debugger": without_mask(
        "arch/riscv/kernel/smp.c", named("kgdb-breakpoint"), f"{HANG}|{STRAY_BREAKPOINT}"
    ),
    "way out for a straggler": (
        *(PATCH, "masked && patch_text_withdraw(patch)", FALSE),
        *(named("nmi-kunit"), "straggler|" + oops("detected stalls", "multi_cpu_stop")),
    ),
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
    "period of a guest's counter": (
        *(PMU, "(s64)hwc->sample_period > 0", TRUE),
        *(named("guest-counter"), "far from the next overflow"),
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
    "events lost in idle": (
        *(DRIVER("_cpu"), "\t\tsse_cpu_find_lost();", "{{ if (!ON) {} }}"),
        *(named("idle-strict"), HANG),
    ),
    "interrupt handed back": (
        *(PMU, "pmu_sse_irq_is_delegated() && sse_event_is_live(pmu_sse_event)", FALSE),
        *(named("idle-1.7"), HANG + "|" + oops("soft lockup")),
    ),
    "end of a storm": (
        *(PMU, "++state->fruitless > PMU_SSE_STORM", FALSE),
        *(named("stuck-overflow"), HANG),
    ),
    "recovery from a late overflow": (
        *(PMU, "pmu_sse_start_and_stop(cpuc);", DROP),
        *(named("late-overflow"), "no error"),
    ),
    "throttling of excluded overflows": (
        *(PMU, "perf_event_account_interrupt(event);", DROP),
        *(named("excluded-guest"), "cycles.throttles"),
    ),
    "free counters only": (
        *(SBI_PMU, "(cpuc->used_hw_ctrs[i] | cpuc->used_fw_ctrs[i])", "(ON ? 0 : {})"),
        *(named("throttled-counter"), "added_beside_throttled_event"),
    ),
    "fallback to the interrupt": (
        *(PMU, "err == -EOPNOTSUPP", TRUE),
        *(named("small-domain"), "boot line"),
    ),
    "refusal of an event that cannot overflow": (
        *(SBI_PMU, "pmu_sbi_event_can_sample(event, event_idx, econfig)", TRUE),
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
    "per-CPU repair": (
        *("arch/riscv/kernel/entry.S", "percpu_section_restore s6, s7, t0"),
        "lw t0, mutation; addi t0, t0, -NUMBER; bnez t0, 7f; "
        "REG_L s7, TASK_TI_PERCPU_OFFSET(tp); 7: {}",
        *(named("percpu-debug"), "EXPECTATION FAILED at .*/migration.c"),
    ),
    "per-CPU section under an event": (
        *("arch/riscv/kernel/sse_entry.S", "percpu_section_restore s3, s4, t0"),
        "lw t0, mutation; addi t0, t0, -NUMBER; bnez t0, 7f; li s3, 0; 7: {}",
        *(swept("kernel-fault"), "section was lost"),
    ),
    "kprobe slot": (
        *("arch/riscv/kernel/probes/kprobes.c", "free_insn_slot(p->ainsn.api.insn, 0);", DROP),
        *(named("probes-kunit"), "slot_is_freed"),
    ),
    "kprobe in LR/SC": (
        *("arch/riscv/kernel/probes/kprobes.c", "kprobe_in_lr_sc(insn)", FALSE),
        *(named("probes-kunit"), "lr_sc"),
    ),
    "local fence": fence("pgtable", "local_flush_tlb_mm_range(mm, address, PAGE_SIZE);", "THP"),
    "NAPOT fence": fence("hugetlbpage", "local_flush_tlb_mm_range(mm, addr, size);", "NAPOT"),
    "fence before a fixup": fence("fault", "faulthandler_disabled() && mm", "THP", FALSE),
    "secondary TLBs": fence("pgtable", "!pte_needs_flush(old_pte, pte)", "page", FALSE),
    "SBI stride": fence("tlbflush", "size = min(size, PAGE_SIZE);", "threshold"),
    "flush after a split": fence("pageattr", "non-leaf entry. */", "direct_map", "{} if (!ON)"),
    "mark of a new mapping": fence("pageattr", "mark_new_valid_map();", "direct_map"),
    "dirty bit": fence("pgtable", "(_PAGE_ACCESSED | _PAGE_DIRTY)", "dirty_bit", "(ON ? 0 : {})"),
    "restart after dispatch": (
        *("arch/riscv/kernel/traps.c", "current->syscall_dispatch.on_dispatch", FALSE),
        *(named("riscv-sud"), "like_a_restart"),
    ),
    "exempt trampoline": (
        *("arch/riscv/kernel/signal.c", "regs->epc == (unsigned long)trampoline + 8", FALSE),
        *(named("riscv-sud"), "sigreturn_is_exempt"),
    ),
}


def build_mutant(original):
    kernel = copy.copy(original)
    kernel.folder = original.folder.with_name("mutant")
    kernel.image = kernel.folder / original.image.relative_to(original.folder)
    kernel.box = original.box.plus({"build": kernel.folder})

    texts = {file: (original.source / file).read_text() for file, *_ in MUTATIONS.values()}
    for number, (name, (file, code, rewrite, *_)) in enumerate(MUTATIONS.items(), 1):
        if texts[file].count(code) != 1:
            raise Failure(f"{file} does not have the code for '{name}' exactly once")
        new = rewrite.replace("ON", "(mutation == NUMBER)").replace("NUMBER", str(number))
        texts[file] = texts[file].replace(code, new.format(code))
    # kbuild would find the original header first, so this one goes into the file that uses it.
    user = "kernel/trace/rethook.c"
    source = (original.source / user).read_text()
    texts[user] = source.replace("#include", f"{texts.pop(OBJPOOL)}#include", 1)
    texts[ENTRY] += "#include <linux/moduleparam.h>\nint mutation;\n"
    texts[ENTRY] += "core_param(mutation, mutation, int, 0);\n"

    cache.remove(kernel.folder)
    capture(["cp", "-a", original.folder, kernel.folder])
    for file, text in texts.items():
        header = "extern int mutation;\n" * file.endswith(".c")
        (kernel.folder / file).write_text(header + text)
        # A file's own headers lie beside it.
        for local in re.findall(r'^#include "(.*)"', text, re.MULTILINE):
            source = (original.source / file).parent / local
            (kernel.folder / file).parent.joinpath(local).write_bytes(source.read_bytes())
    kernel.run_make("Building the mutant kernel", "Image")
    return kernel


def complaints(bench, test, number, timeout):
    """All that `test` finds wrong under one mutation."""
    machine = replace(bench.machine, append=f"mutation={number}", timeout=timeout)
    try:
        results = list(test(replace(bench, machine=machine)))
    except Failure as error:
        console = read_log(bench.tree.project / "out" / "logs" / f"{bench.name}.log")
        places = re.findall(r"\bepc : ([\w.]+)", console)
        return " in ".join([str(error).splitlines()[0], *places[:1]])
    # Reaching every instruction is another test's business.
    failed = [r for r in results if r.verdict != "passed" and not r.name.endswith(" coverage")]
    return "\n".join(f"{r.name}: {r.detail}" for r in failed)


def mutations(bench):
    original = bench.kernel()
    with cache.locked(original.folder.with_name("mutant")):
        kernel = build_mutant(original)

        class Mutant(Bench):
            def kernel(self):
                return kernel

        bench = Mutant(**vars(bench))
        # A hang counts only against the time that the same test takes with nothing removed.
        limits = {}
        for number, (name, (*_, test, wanted)) in enumerate(MUTATIONS.items(), 1):
            if "the guest" in wanted and test not in limits:
                start = time.monotonic()
                control = complaints(bench, test, 0, 0)
                limits[test] = round(3 * (time.monotonic() - start))
                yield expect(f"control for {name}", not control, control)

            found = complaints(bench, test, number, limits.get(test, 0))
            line = re.search(rf"^.*({wanted}).*$", found, re.MULTILINE)
            yield expect(name, line, line[0].strip("# ") if line else found or "nothing noticed")
        cache.remove(kernel.folder)
