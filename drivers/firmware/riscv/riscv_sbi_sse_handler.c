// SPDX-License-Identifier: GPL-2.0-only
/* Calling a client's handler, and fetching the registers that firmware holds for it. */

#define pr_fmt(fmt) "sse: " fmt

#include <linux/atomic.h>
#include <linux/export.h>
#include <linux/hardirq.h>
#include <linux/panic.h>
#include <linux/percpu.h>
#include <linux/ptrace.h>
#include <linux/seq_file.h>
#include <linux/smp.h>

#include "riscv_sbi_sse.h"

#define CREATE_TRACE_POINTS
#include <trace/events/riscv_sse.h>

/* Atomic because events nest. */
static DEFINE_PER_CPU(atomic_long_t, sse_count);

/* Put the interrupted a6 and a7, which firmware holds, in the running event's registers. */
static int sse_fetch_regs(struct sse_slot *slot)
{
	int err;

	if (slot->fetched)
		return 0;

	err = sbi_sse_read_attrs(slot);
	if (err)
		return err;

	slot->ctx.regs->a6 = slot->attrs[SBI_SSE_ATTR_INTERRUPTED_A6];
	slot->ctx.regs->a7 = slot->attrs[SBI_SSE_ATTR_INTERRUPTED_A7];
	slot->fetched = true;

	return 0;
}

static void sse_write_back(struct sse_slot *slot, enum sbi_sse_attr_id attr,
			   unsigned long value)
{
	if (value != slot->attrs[attr] && sbi_sse_write_attr(slot, attr, value))
		pr_err_once("event %#x: firmware refused a change to a6 or a7\n", slot->event->id);
}

/*
 * Completion resumes in a guest if hstatus.SPV is set. OpenSBI 1.9 sets that
 * bit when it interrupts a guest, but does not clear it when it interrupts the
 * host, where KVM has it set on the way into and out of a guest. The saved
 * copy tells the two apart on any firmware: SPV is clear while a guest runs.
 */
bool sse_spv_is_stale(struct sse_context *ctx)
{
	struct sse_slot *slot = container_of(ctx, struct sse_slot, ctx);

	if (sbi_sse_read_attrs(slot))
		nmi_panic(ctx->regs, "sse: cannot tell whether to resume the host or a guest");

	return slot->attrs[SBI_SSE_ATTR_INTERRUPTED_FLAGS] & SBI_SSE_INTERRUPTED_SPV;
}

bool sse_read_trap(struct sse_context *ctx, unsigned long *sepc, bool *from_kernel)
{
	struct sse_slot *slot = container_of(ctx, struct sse_slot, ctx);

	/* Once fetched, the buffer is also on its way back to firmware. */
	if (!slot->fetched && sbi_sse_read_attrs(slot))
		return false;

	*sepc = slot->attrs[SBI_SSE_ATTR_INTERRUPTED_SEPC];
	*from_kernel = slot->attrs[SBI_SSE_ATTR_INTERRUPTED_FLAGS] & SBI_SSE_INTERRUPTED_SPP;

	return true;
}

void sse_dispatch(struct sse_context *ctx)
{
	struct sse_slot *slot = container_of(ctx, struct sse_slot, ctx);
	struct sse_event *event = slot->event;
	int err;

	atomic_long_inc(this_cpu_ptr(&sse_count));
	WRITE_ONCE(slot->count, slot->count + 1);

	if (!READ_ONCE(event->lazy_regs) && sse_fetch_regs(slot))
		pr_err_once("event %#x: cannot read a6 and a7\n", event->id);

	trace_sse_handler_entry(event->id, ctx->regs);
	err = event->handler(event->id, event->arg, ctx->regs);
	trace_sse_handler_exit(event->id, err);
	if (unlikely(err))
		pr_err_ratelimited("event %#x: handler failed: %d\n", event->id, err);

	if (slot->fetched) {
		sse_write_back(slot, SBI_SSE_ATTR_INTERRUPTED_A6, ctx->regs->a6);
		sse_write_back(slot, SBI_SSE_ATTR_INTERRUPTED_A7, ctx->regs->a7);
		slot->fetched = false;
	}
}

void sse_show_interrupts(struct seq_file *p, int prec)
{
	unsigned int cpu;

	if (!sbi_sse_present)
		return;

	seq_printf(p, "%*s:", prec, "SSE");
	for_each_online_cpu(cpu)
		seq_printf(p, "%10lu ", atomic_long_read(per_cpu_ptr(&sse_count, cpu)));
	seq_puts(p, " Supervisor software events\n");
}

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
	struct sse_slot *slot;

	if (IS_ERR_OR_NULL(event) || !in_nmi())
		return -EINVAL;

	slot = sse_slot_of(event, smp_processor_id());

	return regs == slot->ctx.regs ? sse_fetch_regs(slot) : -EINVAL;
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
		*value = sse_slot_of(event, smp_processor_id())->attrs[attr];

	return err;
}
EXPORT_SYMBOL_GPL(sse_event_fetch_attr);
