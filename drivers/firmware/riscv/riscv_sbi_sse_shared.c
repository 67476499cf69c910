// SPDX-License-Identifier: GPL-2.0-only
/*
 * Several clients on the local software event, which is the only way for one
 * hart to interrupt a chosen other. As with a shared interrupt, each event calls
 * all of them, and each has to know whether it was meant.
 */

#include <linux/cleanup.h>
#include <linux/export.h>
#include <linux/kprobes.h>
#include <linux/rculist.h>

#include "riscv_sbi_sse.h"

/* Taken outside cpus_read_lock(). */
static DEFINE_MUTEX(sse_shared_lock);
static LIST_HEAD(sse_sharers);
static struct sse_event *sse_shared_event;

static int sse_shared_handler(u32 id, void *arg, struct pt_regs *regs)
{
	struct sse_sharer *sharer;
	int first = 0;

	list_for_each_entry_rcu(sharer, &sse_sharers, node) {
		int err = sharer->handler(id, sharer->arg, regs);

		first = first ?: err;
	}

	return first;
}
NOKPROBE_SYMBOL(sse_shared_handler);

static bool sse_is_sharing(struct sse_sharer *sharer)
{
	struct sse_sharer *other;

	list_for_each_entry(other, &sse_sharers, node) {
		if (other == sharer)
			return true;
	}

	return false;
}

static struct sse_event *sse_shared_register(void)
{
	struct sse_event *event;
	int err;

	event = sse_event_register(SBI_SSE_EVENT_LOCAL_SOFTWARE, SSE_PRIORITY_NMI,
				   sse_shared_handler, NULL);
	if (IS_ERR(event))
		return event;

	sse_event_set_lazy_regs(event);
	err = sse_event_enable(event) ?: sse_event_set_lendable(event);
	if (err) {
		sse_event_unregister(event);
		return ERR_PTR(err);
	}

	event->shared = true;

	return event;
}

/**
 * sse_event_share() - become one of the handlers of the local software event
 * @sharer: the handler and its argument. It must stay valid until sse_event_unshare().
 *
 * The event is enabled on every CPU, at %SSE_PRIORITY_NMI. It calls its handlers
 * in the order in which they came, with lazy registers. One that is signalled
 * while they run waits until all have returned.
 *
 * The event is for signalling, and for the calls that a handler makes. Those that
 * would change its state return %-EBUSY. It can be lent, as described at
 * sse_event_set_lendable().
 *
 * Context: Process context. May take the CPU hotplug lock.
 * Return: the event, or an ERR_PTR() as sse_event_register(). %-EEXIST also
 * means that @sharer shares it already.
 */
struct sse_event *sse_event_share(struct sse_sharer *sharer)
{
	if (!sharer || !sharer->handler)
		return ERR_PTR(-EINVAL);

	guard(mutex)(&sse_shared_lock);

	if (sse_is_sharing(sharer))
		return ERR_PTR(-EEXIST);

	if (!sse_shared_event) {
		struct sse_event *event = sse_shared_register();

		if (IS_ERR(event))
			return event;
		sse_shared_event = event;
	}
	list_add_tail_rcu(&sharer->node, &sse_sharers);

	return sse_shared_event;
}
EXPORT_SYMBOL_GPL(sse_event_share);

/**
 * sse_event_unshare() - undo sse_event_share()
 * @sharer: what was passed to that
 *
 * On return, the handler is not running and will not run again.
 *
 * Context: Process context.
 * Return: 0, or %-EINVAL if @sharer does not share the event.
 */
int sse_event_unshare(struct sse_sharer *sharer)
{
	guard(mutex)(&sse_shared_lock);

	if (!sse_is_sharing(sharer))
		return -EINVAL;

	list_del_rcu(&sharer->node);
	synchronize_rcu();

	return 0;
}
EXPORT_SYMBOL_GPL(sse_event_unshare);
