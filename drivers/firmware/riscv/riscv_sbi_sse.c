// SPDX-License-Identifier: GPL-2.0-only
/*
 * Client API for RISC-V SBI Supervisor Software Events.
 *
 * Firmware keeps a state machine for each global event, and one per hart for
 * each local event. A slot mirrors one of them: it records the state that the
 * client wants and the state that firmware is in. Every operation changes the
 * first and has sse_slot_move() bring the second along. A CPU that goes away
 * moves its slots to UNUSED, and moves them back when it returns.
 */

#define pr_fmt(fmt) "sse: " fmt

#include <linux/bitfield.h>
#include <linux/cleanup.h>
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/export.h>
#include <linux/rculist.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "riscv_sbi_sse.h"

#define CREATE_TRACE_POINTS
#include <trace/events/riscv_sse.h>

/* How long to wait for a global event's handler to finish on another hart. */
#define SSE_RUNNING_WAIT_US	100000

/*
 * sse_lock serializes the sleeping calls, and nests inside cpus_read_lock().
 * That keeps the hotplug callbacks out. Code that cannot sleep walks the list
 * under RCU, by having interrupts off.
 */
DEFINE_MUTEX(sse_lock);
LIST_HEAD(sse_events);

/* What sse_event_register() returns while the extension is unusable. */
int sse_unusable __ro_after_init = -EOPNOTSUPP;

static void sse_dispatch(struct sse_context *ctx)
{
	struct sse_slot *slot = container_of(ctx, struct sse_slot, ctx);
	struct sse_event *event = slot->event;
	int err;

	WRITE_ONCE(slot->count, slot->count + 1);

	if (!READ_ONCE(event->lazy_regs) && sse_context_fetch_regs(ctx))
		pr_err_once("event %#x: cannot read a6 and a7\n", event->id);

	trace_sse_handler_entry(event->id, ctx->regs);
	err = event->handler(event->id, event->arg, ctx->regs);
	trace_sse_handler_exit(event->id, err);
	if (unlikely(err))
		pr_err_ratelimited("event %#x: handler failed: %d\n", event->id, err);
}

static int sse_fw_call(int fid, struct sse_slot *slot)
{
	return sbi_sse_call(fid, slot->ctx.id, 0, 0, 0);
}

static int sse_fw_register(struct sse_slot *slot)
{
	struct sse_context *ctx = &slot->ctx;

	return sbi_sse_write_attr(ctx, SBI_SSE_ATTR_PRIORITY, slot->event->priority) ?:
	       sbi_sse_call(SBI_EXT_SSE_REGISTER, ctx->id, (unsigned long)sse_entry,
			    (unsigned long)ctx, 0);
}

/* The hart must be awake to be named, which it is if it makes the call itself. */
static int sse_fw_enable(struct sse_slot *slot)
{
	int err = 0;

	if (sse_is_global(slot->event))
		err = sbi_sse_write_attr(&slot->ctx, SBI_SSE_ATTR_PREFERRED_HART,
					 cpuid_to_hartid_map(slot->cpu));

	return err ?: sse_fw_call(SBI_EXT_SSE_ENABLE, slot);
}

/* Firmware refuses while the handler runs, which a global one may do on any hart. */
static int sse_fw_disable(struct sse_slot *slot)
{
	unsigned int wait = sse_is_global(slot->event) ? SSE_RUNNING_WAIT_US : 0;
	int err;

	while ((err = sse_fw_call(SBI_EXT_SSE_DISABLE, slot)) == -EBUSY && wait--)
		udelay(1);

	return err;
}

/* Return the event's state in firmware, or a negative errno. */
int sse_read_state(struct sse_context *ctx)
{
	return sbi_sse_read_attrs(ctx) ?:
	       FIELD_GET(SBI_SSE_STATUS_STATE, ctx->attrs[SBI_SSE_ATTR_STATUS]);
}

static int sse_slot_step_to(struct sse_slot *slot, enum sbi_sse_state goal)
{
	while (slot->state != goal) {
		enum sbi_sse_state next = SBI_SSE_STATE_REGISTERED;
		int err;

		if (slot->state == SBI_SSE_STATE_UNUSED) {
			err = sse_fw_register(slot);
		} else if (slot->state == SBI_SSE_STATE_ENABLED) {
			err = sse_fw_disable(slot);
		} else {
			next = goal;
			err = goal == SBI_SSE_STATE_ENABLED ? sse_fw_enable(slot) :
			      sse_fw_call(SBI_EXT_SSE_UNREGISTER, slot);
		}
		if (err)
			return err;

		WRITE_ONCE(slot->state, next);
	}

	return 0;
}

/* Step firmware to @goal. On failure, slot->state says how far it got. */
int sse_slot_move(struct sse_slot *slot, enum sbi_sse_state goal)
{
	lockdep_assert_irqs_disabled();

	/* Stopping the hart has done whatever firmware saw fit. Ask, and start afresh. */
	if (slot->stale) {
		int ret = sse_read_state(&slot->ctx);

		if (ret < 0)
			return ret;

		WRITE_ONCE(slot->state, min(ret, SBI_SSE_STATE_ENABLED));
		ret = sse_slot_step_to(slot, SBI_SSE_STATE_UNUSED);
		if (ret)
			return ret;

		slot->stale = false;
	}

	return sse_slot_step_to(slot, goal);
}

/* Make @goal the slot's wanted state, if firmware can be brought there. */
static int sse_slot_set(struct sse_slot *slot, enum sbi_sse_state goal)
{
	int err;

	if (READ_ONCE(slot->changing))
		return -EBUSY;

	WRITE_ONCE(slot->changing, true);
	barrier();

	err = sse_slot_move(slot, goal);
	if (!err)
		slot->wanted = goal;

	barrier();
	WRITE_ONCE(slot->changing, false);

	return err;
}

struct sse_request {
	struct sse_slot *slot;
	enum sbi_sse_state goal;
	int err;
};

static void sse_request_fn(void *data)
{
	struct sse_request *req = data;

	req->err = sse_slot_set(req->slot, req->goal);
}

/* sse_slot_set() on the slot's CPU, or for when that CPU is back. */
int sse_slot_request(struct sse_slot *slot, enum sbi_sse_state goal)
{
	struct sse_request req = { .slot = slot, .goal = goal };

	lockdep_assert_cpus_held();
	lockdep_assert_held(&sse_lock);

	if (cpu_online(slot->cpu))
		return smp_call_function_single(slot->cpu, sse_request_fn, &req, true) ?: req.err;

	/* The CPU failed to drop the registration, and nobody else can. */
	if (goal == SBI_SSE_STATE_UNUSED && slot->state != SBI_SSE_STATE_UNUSED)
		return -EBUSY;

	slot->wanted = goal;

	return 0;
}

/* Put the slot back after a failure. If that fails too, hotplug will try again. */
static void sse_slot_undo(struct sse_slot *slot)
{
	if (!sse_slot_request(slot, slot->undo))
		return;

	slot->wanted = slot->undo;
	pr_err("event %#x: cannot undo a failed change on CPU%u\n", slot->ctx.id, slot->cpu);
}

/* Move every slot to @goal, or none. */
static int sse_event_set(struct sse_event *event, enum sbi_sse_state goal)
{
	unsigned int i, j;
	int err = 0;

	for_each_cpu(i, sse_indexes(event)) {
		event->slots[i]->undo = READ_ONCE(event->slots[i]->wanted);
		err = sse_slot_request(event->slots[i], goal);
		if (err)
			break;
	}
	if (!err)
		return 0;

	for_each_cpu(j, sse_indexes(event)) {
		if (j <= i)
			sse_slot_undo(event->slots[j]);
	}

	return err;
}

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

	slot->event = event;
	slot->cpu = cpu;
	event->slots[index] = slot;

	return sse_context_init(&slot->ctx, event->id, global ? -1 : cpu, sse_dispatch);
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

	return err;
}

static void sse_end_loan(u32 id)
{
	struct sse_event *event = sse_event_find(id);

	if (!event || !event->lent)
		return;

	if (sse_event_set(event, SBI_SSE_STATE_ENABLED))
		pr_err("event %#x: cannot give it back to %ps\n", id, event->handler);
	else
		WRITE_ONCE(event->lent, false);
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
 * @priority: an event preempts the handlers of events with a higher value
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

static int sse_event_change(struct sse_event *event, enum sbi_sse_state goal)
{
	int err;
	u32 id;

	if (IS_ERR_OR_NULL(event))
		return -EINVAL;

	guard(cpus_read_lock)();
	guard(mutex)(&sse_lock);

	if (event->lent)
		return -EBUSY;
	if (goal != SBI_SSE_STATE_UNUSED)
		return sse_event_set(event, goal);

	id = event->id;
	err = sse_event_release(event);
	sse_end_loan(id);

	return err;
}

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
	return sse_event_change(event, SBI_SSE_STATE_UNUSED);
}
EXPORT_SYMBOL_GPL(sse_event_unregister);

/**
 * sse_event_enable() - have an event delivered
 * @event: the event
 *
 * A local event is enabled on every CPU or, on failure, on no further one.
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

	if (READ_ONCE(event->lent))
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
	if (READ_ONCE(slot->changing))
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
 * sse_event_set_lazy_regs() - do not fetch a6 and a7 for each event
 * @event: the event
 *
 * Firmware holds these two registers, and reading them costs an SBI call. After
 * this, they are zero in the handler's &struct pt_regs and changes to them are
 * ignored, until the handler calls sse_event_fetch_regs().
 *
 * Context: Any context.
 */
void sse_event_set_lazy_regs(struct sse_event *event)
{
	if (!IS_ERR_OR_NULL(event))
		WRITE_ONCE(event->lazy_regs, true);
}
EXPORT_SYMBOL_GPL(sse_event_set_lazy_regs);

/**
 * sse_event_fetch_regs() - fill in the interrupted a6 and a7
 * @event: the event
 * @regs: the handler's argument
 *
 * Does nothing if the handler already has them.
 *
 * Context: The event's handler.
 * Return: 0, %-EINVAL in any other context, or %-EIO if the firmware failed.
 */
int sse_event_fetch_regs(struct sse_event *event, struct pt_regs *regs)
{
	struct sse_context *ctx;

	if (IS_ERR_OR_NULL(event) || !in_nmi())
		return -EINVAL;

	ctx = &sse_slot_of(event, smp_processor_id())->ctx;

	return regs == ctx->regs ? sse_context_fetch_regs(ctx) : -EINVAL;
}
EXPORT_SYMBOL_GPL(sse_event_fetch_regs);

/**
 * sse_event_fetch_attr() - read one of the running event's attributes
 * @event: the event
 * @regs: the handler's argument
 * @attr: one of SBI_SSE_ATTR_*
 * @value: where to put it
 *
 * This is how to learn the sepc and the sstatus bits that the event has
 * displaced. It implies sse_event_fetch_regs(), and shares its SBI call.
 *
 * Context: The event's handler.
 * Return: as sse_event_fetch_regs(). %-EINVAL also means that @attr is unknown.
 */
int sse_event_fetch_attr(struct sse_event *event, struct pt_regs *regs, unsigned int attr,
			 unsigned long *value)
{
	int err = attr < SBI_SSE_ATTR_MAX ? sse_event_fetch_regs(event, regs) : -EINVAL;

	if (!err)
		*value = sse_slot_of(event, smp_processor_id())->ctx.attrs[attr];

	return err;
}
EXPORT_SYMBOL_GPL(sse_event_fetch_attr);
