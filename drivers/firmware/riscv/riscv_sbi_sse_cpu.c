// SPDX-License-Identifier: GPL-2.0-only
/*
 * Supervisor Software Events through the life of a CPU and of the machine.
 *
 * A registration is a virtual address in this kernel, and firmware jumps there
 * whatever the hart is doing. So a hart is masked whenever it may run with the
 * MMU off or on other code, and its registrations are dropped whenever firmware
 * may lose them or another kernel may inherit them.
 */

#define pr_fmt(fmt) "sse: " fmt

#include <linux/cacheflush.h>
#include <linux/cleanup.h>
#include <linux/cpu.h>
#include <linux/cpu_pm.h>
#include <linux/cpuhotplug.h>
#include <linux/crash_dump.h>
#include <linux/debug_locks.h>
#include <linux/delay.h>
#include <linux/kprobes.h>
#include <linux/panic_notifier.h>
#include <linux/rculist.h>
#include <linux/smp.h>
#include <linux/syscore_ops.h>

#include <asm/tlbflush.h>

#include "riscv_sbi_sse.h"

DEFINE_PER_CPU(bool, sse_unmasked);

/* The kernel is going down. No CPU is to unmask itself again, as it would after idle. */
static bool sse_shut_down;
static struct cpumask sse_stopped;

static int sse_hart_unmask(void)
{
	int err;

	/* A CPU that is starting has not been through __switch_to() yet. */
	__this_cpu_write(sse_cpu.task, current);

	err = sbi_sse_call(SBI_EXT_SSE_HART_UNMASK, 0, 0, 0, 0);
	if (!err)
		__this_cpu_write(sse_unmasked, true);

	return err;
}

static int sse_hart_mask(void)
{
	int err = sbi_sse_call(SBI_EXT_SSE_HART_MASK, 0, 0, 0, 0);

	if (!err)
		raw_cpu_write(sse_unmasked, false);

	return err;
}

/* Not sbi_ecall(), in which there may be a debugger's breakpoint. */
static __always_inline long sse_bare_call(unsigned long fid)
{
	register unsigned long a6 asm("a6") = fid;
	register unsigned long a7 asm("a7") = SBI_EXT_SSE;
	register long a0 asm("a0");

	asm volatile("ecall" : "=r" (a0) : "r" (a6), "r" (a7) : "a1", "memory");

	return a0;
}

/* The caller may hold any lock. */
static noinline void sse_report_mask(const char *what, long error)
{
	printk_deferred_enter();
	pr_err_once("cannot %s events: SBI error %ld\n", what, error);
	printk_deferred_exit();
}

/**
 * sse_local_mask() - hold off all events on this CPU
 *
 * Events wait until sse_local_unmask(), even those that report a stuck CPU or a
 * double trap, so keep it short. Calls nest. A refusal by firmware is logged,
 * and events then keep coming.
 *
 * Context: Any context with interrupts disabled.
 * Return: the value to pass to sse_local_unmask(), on the same CPU.
 */
notrace bool sse_local_mask(void)
{
	long error;

	if (!sbi_sse_present)
		return false;

	error = sse_bare_call(SBI_EXT_SSE_HART_MASK);
	if (error && error != SBI_ERR_ALREADY_STOPPED)
		sse_report_mask("mask", error);

	return !error;
}
NOKPROBE_SYMBOL(sse_local_mask);

/**
 * sse_local_unmask() - undo sse_local_mask()
 * @masked: what that returned
 *
 * Context: Any context with interrupts disabled.
 */
notrace void sse_local_unmask(bool masked)
{
	long error;

	if (!masked || READ_ONCE(sse_shut_down))
		return;

	error = sse_bare_call(SBI_EXT_SSE_HART_UNMASK);
	if (error && error != SBI_ERR_ALREADY_STARTED) {
		raw_cpu_write(sse_unmasked, false);
		sse_report_mask("unmask", error);
	}
}
NOKPROBE_SYMBOL(sse_local_unmask);

/* For the callbacks that are not allowed to fail. */
static void sse_report(const char *what, int err)
{
	if (err)
		pr_err_ratelimited("CPU%u: cannot %s: %d\n", smp_processor_id(), what, err);
}

static int sse_slot_release(struct sse_slot *slot)
{
	int err = sse_slot_move(slot, SBI_SSE_STATE_UNUSED);

	if (err)
		slot->stale = true;

	return err;
}

/* Go to the wanted state, for each event that this CPU takes. */
static void sse_cpu_restore(void)
{
	unsigned int cpu = smp_processor_id();
	struct sse_event *event;

	if (READ_ONCE(sse_shut_down))
		return;

	sse_report("unmask events", sse_hart_unmask());

	list_for_each_entry_rcu(event, &sse_events, node) {
		struct sse_slot *slot = sse_slot_of(event, cpu);

		if (slot->cpu == cpu)
			sse_report("restore an event", sse_slot_move(slot, slot->wanted));
	}
}

static const u32 sse_known_ids[] = {
	SBI_SSE_EVENT_LOCAL_HIGH_PRIO_RAS,
	SBI_SSE_EVENT_LOCAL_DOUBLE_TRAP,
	SBI_SSE_EVENT_GLOBAL_HIGH_PRIO_RAS,
	SBI_SSE_EVENT_LOCAL_PMU_OVERFLOW,
	SBI_SSE_EVENT_LOCAL_LOW_PRIO_RAS,
	SBI_SSE_EVENT_GLOBAL_LOW_PRIO_RAS,
	SBI_SSE_EVENT_LOCAL_SOFTWARE,
	SBI_SSE_EVENT_GLOBAL_SOFTWARE,
	SBI_SSE_EVENT_KVM_NMI,
	SBI_SSE_EVENT_KVM_PMU_OVERFLOW,
};

/*
 * In a crash kernel, drop the old kernel's local or global registrations.
 * Asking is of no use: a step that does not apply fails and does no harm.
 */
static void sse_reclaim(u32 global)
{
	for (int i = 0; i < ARRAY_SIZE(sse_known_ids); i++) {
		if ((sse_known_ids[i] & SBI_SSE_EVENT_GLOBAL) != global)
			continue;
		if ((sse_known_ids[i] & SBI_SSE_EVENT_PLATFORM) && !sse_provider_is_kvm())
			continue;

		sbi_sse_call(SBI_EXT_SSE_DISABLE, sse_known_ids[i], 0, 0, 0);
		sbi_sse_call(SBI_EXT_SSE_UNREGISTER, sse_known_ids[i], 0, 0, 0);
	}
}

static void sse_reclaim_local(void *unused)
{
	sse_hart_mask();

	/* The old kernel may have died in a handler, and been unable to leave it. */
	for (int i = 0; i < ARRAY_SIZE(sse_known_ids); i++)
		sse_abandon_running();

	sse_reclaim(0);
}

static int sse_cpu_starting(unsigned int cpu)
{
	if (is_kdump_kernel())
		sse_reclaim_local(NULL);

	/* smp_callin() has yet to catch up with what changed while the hart was away. */
	local_flush_icache_all();
	local_flush_tlb_all();
	sse_cpu_restore();

	return 0;
}

/* Runs in stop_machine(), so every other CPU is awake and can be named from here. */
static int sse_slot_evacuate(struct sse_slot *slot, unsigned int cpu)
{
	int err;

	slot->cpu = cpumask_any_but(cpu_online_mask, cpu);
	err = sse_slot_move(slot, SBI_SSE_STATE_REGISTERED) ?: sse_slot_move(slot, slot->wanted);
	if (err)
		slot->stale = true;

	return err;
}

static int sse_cpu_dying(unsigned int cpu)
{
	struct sse_event *event;

	/* The mask outlives the stop, and covers the next start with the MMU off. */
	sse_report("mask events", sse_hart_mask());

	list_for_each_entry(event, &sse_events, node) {
		struct sse_slot *slot = sse_slot_of(event, cpu);

		if (!sse_is_global(event))
			sse_report("release an event", sse_slot_release(slot));
		else if (slot->cpu == cpu)
			sse_report("move an event", sse_slot_evacuate(slot, cpu));
	}

	return 0;
}

/* A global event that could not be moved has gone down with its hart. */
static int sse_cpu_dead(unsigned int cpu)
{
	struct sse_event *event;

	guard(mutex)(&sse_lock);
	list_for_each_entry(event, &sse_events, node) {
		struct sse_slot *slot = sse_slot_of(event, cpu);

		if (sse_is_global(event) && slot->stale && sse_slot_request(slot, slot->wanted))
			pr_err("event %#x: cannot restore it on CPU%u\n", event->id, slot->cpu);
	}

	return 0;
}

/* OpenSBI keeps a hart's events over a non-retentive state. The specification is silent. */
static void sse_cpu_find_lost(void)
{
	struct sse_event *event;

	list_for_each_entry_rcu(event, &sse_events, node) {
		struct sse_slot *slot = sse_slot_of(event, smp_processor_id());

		if (!sse_is_global(event) && slot->state != SBI_SSE_STATE_UNUSED &&
		    sse_read_state(slot) != slot->state)
			slot->stale = true;
	}
}

/* Firmware resumes from a non-retentive state with the MMU off. */
static int sse_cpu_pm_notify(struct notifier_block *nb, unsigned long action, void *unused)
{
	if (action == CPU_PM_ENTER)
		return notifier_from_errno(sse_hart_mask());

	if (action == CPU_PM_EXIT)
		sse_cpu_find_lost();
	if (action == CPU_PM_EXIT || action == CPU_PM_ENTER_FAILED)
		sse_cpu_restore();

	return NOTIFY_OK;
}

/* Ahead of the clients, so that they can ask sse_event_is_live() on the way out. */
static struct notifier_block sse_cpu_pm_nb = {
	.notifier_call	= sse_cpu_pm_notify,
	.priority	= INT_MAX,
};

/*
 * After hibernation the firmware is a fresh one. The kernel that loads the image
 * comes through here too, and so leaves nothing behind. Only this CPU is online.
 */
static int sse_syscore_suspend(void *unused)
{
	struct sse_event *event;
	int err;

	if (sse_unusable)
		return 0;

	err = sse_hart_mask();
	list_for_each_entry(event, &sse_events, node)
		err = err ?: sse_slot_release(sse_slot_of(event, smp_processor_id()));
	if (err)
		sse_cpu_restore();

	return err;
}

static void sse_syscore_resume(void *unused)
{
	if (!sse_unusable)
		sse_cpu_restore();
}

static const struct syscore_ops sse_syscore_ops = {
	.suspend	= sse_syscore_suspend,
	.resume		= sse_syscore_resume,
};

static struct syscore sse_syscore = { .ops = &sse_syscore_ops };

/* Before CPU PM's, so that events are back when its notifiers restart their sources. */
static int __init sse_syscore_init(void)
{
	register_syscore(&sse_syscore);

	return 0;
}
pure_initcall(sse_syscore_init);

/* Mask this CPU for good, and tell the clients. */
void sse_stop_cpu(void)
{
	struct sse_event *event;

	if (sse_unusable)
		return;

	guard(irqsave)();
	WRITE_ONCE(sse_shut_down, true);
	sse_hart_mask();

	list_for_each_entry_rcu(event, &sse_events, node) {
		sse_event_shutdown_fn *hook = READ_ONCE(event->shutdown);

		if (hook)
			hook(event->arg);
	}

	cpumask_set_cpu(raw_smp_processor_id(), &sse_stopped);
}

static void sse_stop_fn(void *unused)
{
	sse_stop_cpu();
}

/* Mask every CPU for good. Any context; a CPU that takes no interrupt is given up on. */
void sse_stop_all_cpus(void)
{
	static DEFINE_PER_CPU(call_single_data_t, csd) = CSD_INIT(sse_stop_fn, NULL);
	unsigned int cpu, wait = USEC_PER_SEC;

	if (sse_unusable)
		return;

	guard(preempt)();
	sse_stop_cpu();

	for_each_online_cpu(cpu) {
		if (cpu != smp_processor_id())
			smp_call_function_single_async(cpu, &per_cpu(csd, cpu));
	}
	for_each_online_cpu(cpu) {
		for (; wait && !cpumask_test_cpu(cpu, &sse_stopped); wait--)
			udelay(1);
	}
}

/*
 * Leave nothing for the next kernel: a masked PMU event would still keep the
 * overflow interrupt from one that has no SSE. The caller never returns to a
 * handler that it may be in. The @last CPU to run also takes the global events.
 */
void sse_release_cpu(bool last)
{
	struct sse_event *event;

	guard(irqsave)();
	sse_stop_cpu();

	for (struct sse_context *ctx = sse_running(); ctx; ctx = ctx->outer) {
		/* The rest of a crash has to take irqchip locks, NMI or not. */
		debug_locks_off();
		sse_abandon_running();
	}

	list_for_each_entry_rcu(event, &sse_events, node) {
		struct sse_slot *slot = sse_slot_of(event, smp_processor_id());

		/* A crash has stopped the event's hart without moving the event. */
		if (sse_is_global(event) && last && slot->state != SBI_SSE_STATE_UNUSED)
			slot->stale = true;
		if (!sse_is_global(event) || last)
			sse_slot_release(slot);
	}
}

static int sse_panic_notify(struct notifier_block *nb, unsigned long action, void *unused)
{
	sse_stop_cpu();

	return NOTIFY_DONE;
}

static struct notifier_block sse_panic_nb = {
	.notifier_call	= sse_panic_notify,
	.priority	= INT_MAX,
};

static void __init sse_unmask_fn(void *failures)
{
	if (sse_hart_unmask())
		atomic_inc(failures);
}

static void __init sse_mask_fn(void *unused)
{
	sse_hart_mask();
}

static int __init sse_start(void)
{
	atomic_t failures = ATOMIC_INIT(0);
	int dead, err;

	/* A VMM that does not know SSE resets a guest, but not its events. */
	if (is_kdump_kernel() || sse_provider_is_kvm()) {
		on_each_cpu(sse_reclaim_local, NULL, true);
		sse_reclaim(SBI_SSE_EVENT_GLOBAL);
	}

	dead = cpuhp_setup_state_nocalls_cpuslocked(CPUHP_BP_PREPARE_DYN, "riscv/sse:dead",
						    NULL, sse_cpu_dead);
	if (dead < 0)
		return dead;

	on_each_cpu(sse_unmask_fn, &failures, true);
	err = atomic_read(&failures) ? -EIO :
	      cpuhp_setup_state_nocalls_cpuslocked(CPUHP_AP_RISCV_SSE_STARTING,
						   "riscv/sse:starting",
						   sse_cpu_starting, sse_cpu_dying);
	if (err) {
		on_each_cpu(sse_mask_fn, NULL, true);
		cpuhp_remove_state_nocalls_cpuslocked(dead);
		return err;
	}

	cpu_pm_register_notifier(&sse_cpu_pm_nb);
	atomic_notifier_chain_register(&panic_notifier_list, &sse_panic_nb);

	return 0;
}

static int __init sse_init(void)
{
	if (!sbi_sse_present)
		return 0;

	guard(cpus_read_lock)();

	sse_unusable = sse_start();
	if (sse_unusable)
		pr_err("SBI SSE extension is unusable: %d\n", sse_unusable);
	else
		pr_info("SBI SSE extension detected\n");

	return sse_unusable;
}
arch_initcall(sse_init);
