// SPDX-License-Identifier: GPL-2.0-only
/* Which client has which Supervisor Software Event, and the memory behind each. */

#define pr_fmt(fmt) "sse: " fmt

#include <linux/cleanup.h>
#include <linux/cpu.h>
#include <linux/export.h>
#include <linux/rculist.h>
#include <linux/slab.h>

#include "riscv_sbi_sse.h"

/*
 * sse_lock serializes the sleeping calls, and nests inside cpus_read_lock().
 * That keeps the hotplug callbacks out. Code that cannot sleep walks the list
 * under RCU, by having interrupts off.
 */
DEFINE_MUTEX(sse_lock);
LIST_HEAD(sse_events);

/* What sse_event_register() returns while the extension is unusable. */
int sse_unusable __ro_after_init = -EOPNOTSUPP;

static void sse_event_free(struct sse_event *event)
{
	list_del_rcu(&event->node);
	synchronize_rcu();

	for (unsigned int i = 0; i < event->nr_slots; i++) {
		if (event->slots[i])
			sse_context_destroy(&event->slots[i]->ctx);
		kfree(event->slots[i]);
	}
	kfree(event);
}

/* Free the event, provided that firmware drops every pointer to it. */
static int sse_event_release(struct sse_event *event)
{
	int err = sse_event_set(event, SBI_SSE_STATE_UNUSED);

	if (!err)
		sse_event_free(event);

	return err;
}

static int sse_slot_alloc(struct sse_event *event, unsigned int index)
{
	bool global = sse_is_global(event);
	unsigned int cpu = global ? cpumask_first(cpu_online_mask) : index;
	struct sse_slot *slot;

	slot = kzalloc_node(sizeof(*slot), GFP_KERNEL, cpu_to_node(cpu));
	if (!slot)
		return -ENOMEM;

	slot->ctx.handle = sse_dispatch;
	slot->ctx.spv_is_stale = sse_spv_is_stale;
	slot->ctx.read_trap = sse_read_trap;
	slot->event = event;
	slot->cpu = cpu;
	event->slots[index] = slot;

	return sse_context_init(&slot->ctx, global ? -1 : cpu);
}

static struct sse_event *sse_event_alloc(u32 id)
{
	unsigned int i, nr_slots = id & SBI_SSE_EVENT_GLOBAL ? 1 : nr_cpu_ids;
	struct sse_event *event;

	event = kzalloc_flex(*event, slots, nr_slots);
	if (!event)
		return NULL;

	event->nr_slots = nr_slots;
	event->id = id;
	INIT_LIST_HEAD(&event->node);

	for_each_cpu(i, sse_indexes(event)) {
		if (sse_slot_alloc(event, i)) {
			sse_event_free(event);
			return NULL;
		}
	}
	sse_context_publish();
	list_add_rcu(&event->node, &sse_events);

	return event;
}

/* The newest event with this ID. An older one has lent it. */
static struct sse_event *sse_event_find(u32 id)
{
	struct sse_event *event;

	list_for_each_entry(event, &sse_events, node) {
		if (event->id == id)
			return event;
	}

	return NULL;
}

static int sse_start_loan(struct sse_event *event)
{
	int err;

	if (event->lent)
		return 0;

	WRITE_ONCE(event->lent, true);
	err = sse_event_set(event, SBI_SSE_STATE_UNUSED);
	if (err)
		WRITE_ONCE(event->lent, false);
	else
		pr_notice("event %#x: lent, so %ps goes without it\n", event->id, event->handler);

	return err;
}

static void sse_end_loan(u32 id)
{
	struct sse_event *event = sse_event_find(id);

	if (!event || !event->lent)
		return;

	if (sse_event_set(event, SBI_SSE_STATE_ENABLED)) {
		pr_err("event %#x: cannot give it back to %ps\n", id, event->handler);
		return;
	}

	WRITE_ONCE(event->lent, false);
	pr_notice("event %#x: given back to %ps\n", id, event->handler);
}

static int sse_claim_id(u32 id)
{
	struct sse_event *event = sse_event_find(id);

	if (!event)
		return 0;
	if (event->lendable)
		return sse_start_loan(event);

	return event->orphan ? sse_event_release(event) : -EEXIST;
}

/**
 * sse_event_register() - become the handler of an event
 * @id: the event, one of SBI_SSE_EVENT_* or a platform's own
 * @priority: see &enum sse_priority
 * @handler: called in NMI context for each event
 * @arg: passed to @handler
 *
 * A local event is registered on every CPU, also on those that come online
 * later. A global event is aimed at the first online CPU. Either starts disabled.
 *
 * Context: Process context. Takes the CPU hotplug lock.
 * Return: the event, or an ERR_PTR():
 *
 * * %-EOPNOTSUPP - the firmware lacks SSE or this event, and holds no registration.
 * * %-EINVAL     - @handler is NULL, or the firmware does not know @id.
 * * %-EEXIST     - another client has the event.
 * * %-EBUSY      - the firmware holds a registration from before this kernel.
 * * %-ENOMEM     - there is no memory for the event's stacks.
 * * %-EIO        - the firmware failed.
 */
struct sse_event *sse_event_register(u32 id, u32 priority,
				     sse_event_handler_fn *handler, void *arg)
{
	struct sse_event *event;
	int err;

	if (!handler)
		return ERR_PTR(-EINVAL);
	if (sse_unusable)
		return ERR_PTR(sse_unusable);

	guard(cpus_read_lock)();
	guard(mutex)(&sse_lock);

	err = sse_claim_id(id);
	if (err)
		return ERR_PTR(err);

	event = sse_event_alloc(id);
	if (!event) {
		sse_end_loan(id);
		return ERR_PTR(-ENOMEM);
	}

	event->priority = priority;
	event->handler = handler;
	event->arg = arg;

	err = sse_event_set(event, SBI_SSE_STATE_REGISTERED);
	if (!err)
		return event;

	/* It was never enabled, so the client is free to go either way. */
	if (sse_event_release(event)) {
		event->orphan = true;
		err = -EIO;
	}
	sse_end_loan(id);

	return ERR_PTR(err);
}
EXPORT_SYMBOL_GPL(sse_event_register);

/**
 * sse_event_unregister() - disable an event everywhere and free it
 * @event: the event
 *
 * On success, the handler is not running and will not run again. On failure,
 * the event is as it was, and the handler and its argument must stay valid.
 *
 * Context: Process context. Takes the CPU hotplug lock.
 * Return: as sse_event_disable().
 */
int sse_event_unregister(struct sse_event *event)
{
	int err;
	u32 id;

	if (IS_ERR_OR_NULL(event))
		return -EINVAL;

	guard(cpus_read_lock)();
	guard(mutex)(&sse_lock);

	if (event->lent || event->shared)
		return -EBUSY;

	id = event->id;
	err = sse_event_release(event);
	sse_end_loan(id);

	return err;
}
EXPORT_SYMBOL_GPL(sse_event_unregister);

/**
 * sse_event_set_lendable() - let another client borrow a local event
 * @event: the event
 *
 * For a client that holds an event for good, yet can do without it for a while.
 * Another client's sse_event_register() then succeeds, and @event comes back,
 * enabled on every CPU, when that client unregisters. In between, @event is not
 * live and cannot be injected, and calls that would change it return %-EBUSY.
 *
 * Context: Process context.
 * Return: 0, or %-EINVAL if @event is not a local event, or is itself borrowed.
 */
int sse_event_set_lendable(struct sse_event *event)
{
	struct sse_event *other;

	if (IS_ERR_OR_NULL(event) || sse_is_global(event))
		return -EINVAL;

	guard(mutex)(&sse_lock);

	list_for_each_entry(other, &sse_events, node) {
		if (other != event && other->id == event->id && other->lent)
			return -EINVAL;
	}
	event->lendable = true;

	return 0;
}
EXPORT_SYMBOL_GPL(sse_event_set_lendable);

/**
 * sse_event_set_shutdown() - be told when a CPU stops for good
 * @event: the event
 * @hook: called on each CPU that stops for a reboot, power-off, panic or kexec
 *
 * For state that must not reach the next kernel. Reboot notifiers will not do,
 * as neither a crash nor an emergency restart runs them.
 *
 * @hook runs with interrupts disabled, after the CPU's events have been masked,
 * whatever state @event is in. It must take no lock: it may run in NMI context, on
 * top of a handler that has crashed, or while the handler runs on another CPU. It
 * may run more than once on a CPU, and on several CPUs at once.
 *
 * It does not run on a CPU that goes offline, and kexec takes all CPUs but one
 * offline if it can. So state on each CPU needs a hotplug callback as well.
 *
 * Context: Any context.
 */
void sse_event_set_shutdown(struct sse_event *event, sse_event_shutdown_fn *hook)
{
	if (!IS_ERR_OR_NULL(event))
		WRITE_ONCE(event->shutdown, hook);
}
EXPORT_SYMBOL_GPL(sse_event_set_shutdown);
