// SPDX-License-Identifier: GPL-2.0-only
/* Enabling, disabling, aiming and signalling an event that a client has registered. */

#include <linux/cleanup.h>
#include <linux/cpu.h>
#include <linux/export.h>
#include <linux/smp.h>

#include "riscv_sbi_sse.h"

static int sse_event_change(struct sse_event *event, enum sbi_sse_state goal)
{
	if (IS_ERR_OR_NULL(event))
		return -EINVAL;

	guard(cpus_read_lock)();
	guard(mutex)(&sse_lock);

	if (event->lent || event->shared)
		return -EBUSY;

	return sse_event_set(event, goal);
}

/**
 * sse_event_enable() - have an event delivered
 * @event: the event
 *
 * A local event is enabled on every CPU. On failure, each CPU is as it was.
 * Firmware remembers an event that was pending when it was last disabled, so
 * the handler may run at once with nothing to do.
 *
 * Context: Process context. Takes the CPU hotplug lock.
 * Return: 0, %-EINVAL if @event is not an event, or %-EIO if the firmware failed.
 */
int sse_event_enable(struct sse_event *event)
{
	return sse_event_change(event, SBI_SSE_STATE_ENABLED);
}
EXPORT_SYMBOL_GPL(sse_event_enable);

/**
 * sse_event_disable() - stop an event's delivery on every CPU
 * @event: the event
 *
 * On success, the handler is not running. On failure, the event is as it was.
 *
 * Context: Process context. Takes the CPU hotplug lock.
 * Return: as sse_event_enable(), or %-EBUSY if the firmware cannot let go yet.
 */
int sse_event_disable(struct sse_event *event)
{
	return sse_event_change(event, SBI_SSE_STATE_REGISTERED);
}
EXPORT_SYMBOL_GPL(sse_event_disable);

static int sse_event_change_local(struct sse_event *event, enum sbi_sse_state goal)
{
	if (IS_ERR_OR_NULL(event) || sse_is_global(event))
		return -EINVAL;

	lockdep_assert_preemption_disabled();
	guard(irqsave)();

	if (READ_ONCE(event->lent) || event->shared)
		return -EBUSY;

	return sse_slot_set(event->slots[smp_processor_id()], goal);
}

/**
 * sse_event_enable_local() - have a local event delivered on this CPU
 * @event: the event
 *
 * The setting lasts across CPU hotplug, until the next call that changes it.
 *
 * Context: Any context with preemption disabled, on an online CPU.
 * Return: 0, %-EINVAL if @event is not a local event, %-EBUSY if the caller
 * interrupted another change to it, or %-EIO if the firmware failed.
 */
int sse_event_enable_local(struct sse_event *event)
{
	return sse_event_change_local(event, SBI_SSE_STATE_ENABLED);
}
EXPORT_SYMBOL_GPL(sse_event_enable_local);

/**
 * sse_event_disable_local() - stop a local event's delivery on this CPU
 * @event: the event
 *
 * Context: Any context with preemption disabled, on an online CPU.
 * Return: as sse_event_enable_local(). %-EBUSY also means that the caller is,
 * or has interrupted, the event's handler.
 */
int sse_event_disable_local(struct sse_event *event)
{
	return sse_event_change_local(event, SBI_SSE_STATE_REGISTERED);
}
EXPORT_SYMBOL_GPL(sse_event_disable_local);

/**
 * sse_event_reset_local() - register a local event afresh on this CPU
 * @event: the event
 *
 * For a client that finds that firmware has lost what it set up for the event.
 * The event ends up enabled or disabled as it was. After a failure it may be
 * neither, until the next call that changes it.
 *
 * Context: Any context with preemption disabled, on an online CPU.
 * Return: as sse_event_disable_local().
 */
int sse_event_reset_local(struct sse_event *event)
{
	struct sse_slot *slot;

	if (IS_ERR_OR_NULL(event) || sse_is_global(event))
		return -EINVAL;

	guard(irqsave)();
	slot = event->slots[smp_processor_id()];
	if (READ_ONCE(slot->changing) || event->shared)
		return -EBUSY;

	slot->stale = true;

	return sse_event_change_local(event, slot->wanted);
}
EXPORT_SYMBOL_GPL(sse_event_reset_local);

/**
 * sse_event_set_target_cpu() - choose the CPU that takes a global event
 * @event: the event
 * @cpu: an online CPU
 *
 * The event is briefly disabled, and one that is signalled meanwhile may be
 * lost. If @cpu goes offline, the event moves to another CPU and stays there.
 * The specification lets firmware treat the target as a hint.
 *
 * Context: Process context. Takes the CPU hotplug lock.
 * Return: as sse_event_disable(). %-EINVAL also means that @event is not
 * global or @cpu is not online.
 */
int sse_event_set_target_cpu(struct sse_event *event, unsigned int cpu)
{
	struct sse_slot *slot;
	unsigned int old_cpu;
	int err;

	if (IS_ERR_OR_NULL(event) || !sse_is_global(event) || cpu >= nr_cpu_ids)
		return -EINVAL;

	guard(cpus_read_lock)();
	guard(mutex)(&sse_lock);

	if (!cpu_online(cpu))
		return -EINVAL;

	slot = event->slots[0];
	old_cpu = slot->cpu;
	slot->undo = slot->wanted;

	err = sse_slot_request(slot, SBI_SSE_STATE_REGISTERED);
	if (err)
		return err;

	slot->cpu = cpu;
	err = sse_slot_request(slot, slot->undo);
	if (err) {
		slot->cpu = old_cpu;
		sse_slot_undo(slot);
	}

	return err;
}
EXPORT_SYMBOL_GPL(sse_event_set_target_cpu);

/**
 * sse_event_inject() - signal an event from software
 * @event: the event
 * @cpu: the CPU to signal; ignored for a global event
 *
 * A local event's handler on the calling CPU runs before this returns, unless a
 * handler that it cannot preempt is running. Signals that arrive while the event
 * is pending are merged.
 *
 * Context: Any context.
 * Return: 0, %-EINVAL if @cpu is not online or the event is not enabled there,
 * or %-EIO if the firmware failed. That includes a full queue to another hart,
 * so a caller that must get through tries again.
 */
int sse_event_inject(struct sse_event *event, unsigned int cpu)
{
	if (IS_ERR_OR_NULL(event))
		return -EINVAL;

	/* Keeps the target from going offline. */
	guard(preempt)();

	/* OpenSBI wants a valid hart even for a global event. */
	if (sse_is_global(event))
		cpu = smp_processor_id();
	else if (cpu >= nr_cpu_ids || !cpu_online(cpu))
		return -EINVAL;

	/* Firmware reports success for a disabled event on another hart. */
	if (READ_ONCE(sse_slot_of(event, cpu)->state) != SBI_SSE_STATE_ENABLED)
		return -EINVAL;

	/* The handler must see what the caller stored. */
	mb();

	return sbi_sse_call(SBI_EXT_SSE_INJECT, event->id, cpuid_to_hartid_map(cpu), 0, 0);
}
EXPORT_SYMBOL_GPL(sse_event_inject);

/**
 * sse_event_is_live() - check that an event can be delivered on this CPU
 * @event: the event
 *
 * Coming online and waking from a low-power state cannot fail, but firmware can
 * refuse to restore delivery there. A client that is about to restart the source
 * of its event can ask first.
 *
 * Context: Any context with preemption disabled.
 * Return: whether the event is enabled for this CPU, and the CPU takes events.
 */
bool sse_event_is_live(struct sse_event *event)
{
	unsigned int cpu = smp_processor_id();
	struct sse_slot *slot;

	if (IS_ERR_OR_NULL(event))
		return false;

	slot = sse_slot_of(event, cpu);

	return per_cpu(sse_unmasked, cpu) && slot->cpu == cpu && !slot->stale &&
	       READ_ONCE(slot->state) == SBI_SSE_STATE_ENABLED;
}
EXPORT_SYMBOL_GPL(sse_event_is_live);
