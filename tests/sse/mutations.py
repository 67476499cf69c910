# SPDX-License-Identifier: GPL-2.0
"""The safeguards of sse, and the tests that miss each."""

import functools

from kseries.harness.mutation import DROP, FALSE, HANG, TRUE, case, named, oops

from . import sweep

ENTRY, UNWINDER = "arch/riscv/kernel/sse.c", "arch/riscv/kernel/stacktrace.c"
UACCESS = "arch/riscv/mm/nmi_uaccess.c"
DRIVER = "drivers/firmware/riscv/riscv_sbi_sse{}.c".format
PMU, SBI_PMU = "drivers/perf/riscv_pmu_sse.c", "drivers/perf/riscv_pmu_sbi.c"
PATCH = "arch/riscv/kernel/patch.c"
STRAY_BREAKPOINT = oops("Fatal exception", "debuggee_step")
CHAIN = case("sse_perf_callchain", "reaches_the_system_call")


@functools.cache
def swept(path):
    return lambda bench: sweep.sweep(bench, [path], passes=1)


def restore(code, path, complaint):
    return ENTRY, code, DROP, swept(path), complaint


def without_mask(file, test, complaint):
    return file, "sse_local_mask()", FALSE, test, complaint


MUTATIONS = {
    "thread_info.a0": restore("ti->a0 = saved->a0;", "kernel-fault", "a0 changed"),
    "thread_info.a1": restore("ti->a1 = saved->a1;", "kernel-fault", "a1 changed"),
    "thread_info.a2": restore("ti->a2 = saved->a2;", "kernel-fault", "a2 changed"),
    "kernel_sp": restore("ti->kernel_sp = ctx->kernel_sp;", "syscall", "kernel_sp changed"),
    "user_sp": restore("ti->user_sp = ctx->user_sp;", "syscall", "user_sp changed"),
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
    "nmi_uaccess_okay()": (
        *(UACCESS, "!this_cpu_read(mm_switching)", TRUE),
        *(named("sweep-stale-mm"), "read another address space"),
    ),
    "retry for a new mapping": (
        *(ENTRY, "set_bit(smp_processor_id(), new_valid_map_cpus);", DROP),
        *(named("sweep-new-mapping"), "a register changed"),
    ),
    "fence for new stacks": (
        *(ENTRY, "flush_tlb_all();", DROP),
        *(named("new-stacks"), f"{HANG}|the guest kernel reported"),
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
    "event frames": (UNWINDER, "in_sse_entry(pc)", FALSE, CHAIN, "sse_event_inject"),
    "chains from entry code": (
        *(UNWINDER, "!at || sse_unwind_exception", "ON || {}"),
        *(swept("kprobe"), "after handle_exception"),
    ),
    "sp in entry code": (
        *("arch/riscv/kernel/sse_unwind.c", "regs->sp = ctx->user_sp;", DROP),
        *(swept("kernel-fault"), " x after "),
    ),
    "chains from the context switch": (
        *(UNWINDER, "sse_unwind_switch(&state->regs)", FALSE),
        *(swept("switch"), "after __switch_to"),
    ),
    "rollback": (
        *(DRIVER("_slot"), "sse_slot_undo(event->slots[j]);", DROP),
        *(named("faults-debug"), "sse_fault_|one failure"),
    ),
    "a6 write-back": (
        DRIVER("_handler"),
        *("sse_write_back(slot, SBI_SSE_ATTR_INTERRUPTED_A6, ctx->regs->a6);", DROP),
        *(named("module-one-cpu"), "registers.local"),
    ),
    "stacks of an event": (
        *(DRIVER(""), "sse_context_destroy(&event->slots[i]->ctx);", DROP),
        *(named("faults-debug"), "sse_fault_running_elsewhere: EXPECTATION FAILED"),
    ),
    "shutdown hook": (DRIVER("_cpu"), "hook(event->arg);", DROP, named("sample"), "shutdown"),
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
    # Firmware enters the new kernel at the old one's handler, whatever lies there now.
    "release for kexec": (
        *(DRIVER("_cpu"), "!sse_is_global(event) || last", FALSE),
        *(named("kexec"), HANG + "|" + oops("Kernel stack overflow", "sse_entry")),
    ),
    "reclaim": (DRIVER("_cpu"), "sse_reclaim(0);", DROP, named("reclaim"), "route"),
    "mask for a kprobe": without_mask(PATCH, swept("patch-kprobe"), oops("illegal instruction")),
    # Half of a call jumps to wherever a register happens to point.
    "mask for a trampoline": without_mask(
        PATCH, swept("patch-bpf"), "no event in the write|" + oops("kernel paging request")
    ),
    "mask for the debugger": without_mask(
        *("arch/riscv/kernel/kgdb.c", named("kgdb-breakpoint")),
        oops("kgdb_reenter_check") + "|" + STRAY_BREAKPOINT,
    ),
    "way out for a straggler": (
        *(PATCH, "masked && patch_text_withdraw(patch)", FALSE),
        *(named("nmi-kunit"), f"straggler|{HANG}"),
    ),
    "period of a guest's counter": (
        *(PMU, "(s64)hwc->sample_period > 0", TRUE),
        *(named("guest-counter"), "far from the next overflow"),
    ),
    "events lost in idle": (
        *(DRIVER("_cpu"), "\t\tsse_cpu_find_lost();", "{{ if (!ON) {} }}"),
        *(named("idle-strict"), HANG),
    ),
    "interrupt handed back": (
        *(PMU, "pmu_sse_irq_is_delegated() && sse_event_is_live(pmu_sse_event)", FALSE),
        *(named("idle-1.7"), HANG),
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
}
