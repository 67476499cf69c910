// SPDX-License-Identifier: GPL-2.0-only
/*
 * Hardware error sources that notify through RISC-V Supervisor Software Events.
 *
 * Any two events can nest, since the lower ID wins at the same priority. So
 * each event has its own lock and fixmap slot. They nest in the same order on
 * every hart, which is then the order of the locks. A task takes one with all
 * events masked, which lockdep would not understand.
 */

#define pr_fmt(fmt) "GHES: " fmt

#include <linux/acpi.h>
#include <linux/cleanup.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/rculist.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/smp.h>
#include <linux/spinlock.h>
#include <linux/timekeeping.h>
#include <linux/workqueue.h>

#include <acpi/ghes.h>

#include "ghes-sse.h"

/* In a storm, an event is disabled for this many polls of its sources. */
#define GHES_SSE_POLLS		10
#define GHES_SSE_POLL_MS	100

static unsigned int storm_limit = 100;
module_param(storm_limit, uint, 0644);

static unsigned short poll_secs = 5;
module_param(poll_secs, ushort, 0444);

/**
 * struct ghes_sse_event - an event, and the sources that name it
 * @sse: the registration, or NULL if this entry is free
 * @id: the event
 * @sources: changed under ghes_sse_mutex, and read under RCU
 * @spool: takes their records
 * @check: runs ghes_sse_check()
 * @lock: for the records, the fixmap slot, @since and @count. Only with the event held off.
 * @since: when @count was last zero
 * @count: how often the event has come
 * @storm_kick: queues @storm
 * @storm: runs ghes_sse_ride_out()
 */
struct ghes_sse_event {
	struct sse_event *sse;
	u32 id;
	struct list_head sources;
	ghes_spool_fn *spool;
	struct delayed_work check;
	arch_spinlock_t lock;
	u64 since;
	unsigned int count;
	struct irq_work storm_kick;
	struct work_struct storm;
};

static struct ghes_sse_event ghes_sse_events[NR_FIX_APEI_GHES_SSE];
static DEFINE_MUTEX(ghes_sse_mutex);
/* A handler has masked this hart. */
static DEFINE_PER_CPU(bool, ghes_sse_masked);

static void ghes_sse_spool(struct ghes_sse_event *event)
{
	event->spool(&event->sources, FIX_APEI_GHES_SSE + (event - ghes_sse_events));
}

static bool ghes_sse_is_storm(struct ghes_sse_event *event)
{
	unsigned int limit = READ_ONCE(storm_limit);
	u64 now = ktime_get_mono_fast_ns();

	if (now - event->since > NSEC_PER_SEC) {
		event->since = now;
		event->count = 0;
	}

	return limit && ++event->count > limit;
}

static int ghes_sse_handler(u32 id, void *arg, struct pt_regs *regs)
{
	struct ghes_sse_event *event = arg;

	arch_spin_lock(&event->lock);
	ghes_sse_spool(event);

	/* An event cannot be disabled while it runs, and a global one only by a task. */
	if (ghes_sse_is_storm(event)) {
		if (sse_local_mask())
			__this_cpu_write(ghes_sse_masked, true);
		irq_work_queue(&event->storm_kick);
	}
	arch_spin_unlock(&event->lock);

	return 0;
}

/* Take the records for which no event has come. */
static void ghes_sse_poll(struct ghes_sse_event *event)
{
	bool masked;

	guard(irqsave)();
	masked = sse_local_mask();
	arch_spin_lock(&event->lock);
	ghes_sse_spool(event);
	arch_spin_unlock(&event->lock);
	sse_local_unmask(masked);
}

static void ghes_sse_check_later(struct ghes_sse_event *event)
{
	if (poll_secs)
		queue_delayed_work(system_freezable_power_efficient_wq, &event->check,
				   secs_to_jiffies(poll_secs));
}

/*
 * An event can be lost in a sleep or as it moves to another hart, and a record
 * is left if there is no room for it. Firmware would then report nothing more.
 */
static void ghes_sse_check(struct work_struct *work)
{
	struct ghes_sse_event *event = container_of(work, struct ghes_sse_event, check.work);

	ghes_sse_poll(event);
	ghes_sse_check_later(event);
}

static void ghes_sse_unmask(void *unused)
{
	sse_local_unmask(this_cpu_xchg(ghes_sse_masked, false));
}

static void ghes_sse_ride_out(struct work_struct *work)
{
	struct ghes_sse_event *event = container_of(work, struct ghes_sse_event, storm);
	int err = sse_event_disable(event->sse);

	on_each_cpu(ghes_sse_unmask, NULL, true);
	if (!err) {
		pr_warn_ratelimited("SSE event %#x comes too often; polling its sources\n",
				    event->id);
		for (int i = 0; i < GHES_SSE_POLLS; i++) {
			ghes_sse_poll(event);
			msleep(GHES_SSE_POLL_MS);
		}
		err = sse_event_enable(event->sse);
		ghes_sse_poll(event);
	}
	if (err)
		pr_err_ratelimited("cannot pause SSE event %#x: %pe\n", event->id, ERR_PTR(err));
}

static void ghes_sse_kick(struct irq_work *work)
{
	queue_work(system_dfl_wq, &container_of(work, struct ghes_sse_event, storm_kick)->storm);
}

/* The specification groups the IDs by urgency, and each group has some for platforms. */
static u32 ghes_sse_priority(u32 id)
{
	return id < SBI_SSE_EVENT_LOCAL_PMU_OVERFLOW ? SSE_PRIORITY_RAS_HIGH : SSE_PRIORITY_RAS_LOW;
}

/* Their clients may not have come yet, and the NMI would lend its event. */
static bool ghes_sse_is_spoken_for(u32 id)
{
	return id == SBI_SSE_EVENT_LOCAL_DOUBLE_TRAP || id == SBI_SSE_EVENT_LOCAL_PMU_OVERFLOW ||
	       id == SBI_SSE_EVENT_LOCAL_SOFTWARE;
}

static struct ghes_sse_event *ghes_sse_find(u32 id)
{
	for (int i = 0; i < ARRAY_SIZE(ghes_sse_events); i++) {
		if (ghes_sse_events[i].sse && ghes_sse_events[i].id == id)
			return &ghes_sse_events[i];
	}

	return NULL;
}

static struct ghes_sse_event *ghes_sse_register(u32 id, ghes_spool_fn *spool)
{
	struct ghes_sse_event *event = ghes_sse_events;
	struct sse_event *sse;

	if (ghes_sse_is_spoken_for(id))
		return ERR_PTR(-EEXIST);

	while (event->sse) {
		if (++event == ghes_sse_events + ARRAY_SIZE(ghes_sse_events))
			return ERR_PTR(-ENOSPC);
	}

	sse = sse_event_register(id, ghes_sse_priority(id), ghes_sse_handler, event);
	if (IS_ERR(sse))
		return ERR_CAST(sse);

	sse_event_set_lazy_regs(sse);
	event->sse = sse;
	event->id = id;
	event->spool = spool;
	INIT_LIST_HEAD(&event->sources);
	INIT_DEFERRABLE_WORK(&event->check, ghes_sse_check);
	event->lock = (arch_spinlock_t)__ARCH_SPIN_LOCK_UNLOCKED;
	event->count = 0;
	event->storm_kick = IRQ_WORK_INIT_HARD(ghes_sse_kick);
	INIT_WORK(&event->storm, ghes_sse_ride_out);

	return event;
}

/* If firmware does not let go, the event stays, with nothing to do. */
static void ghes_sse_release(struct ghes_sse_event *event)
{
	int err;

	disable_work_sync(&event->storm);
	err = sse_event_unregister(event->sse);
	irq_work_sync(&event->storm_kick);
	enable_work(&event->storm);
	on_each_cpu(ghes_sse_unmask, NULL, true);

	if (err)
		pr_err("cannot unregister SSE event %#x: %pe\n", event->id, ERR_PTR(err));
	else
		event->sse = NULL;
}

static int __ghes_sse_add(struct ghes *ghes, u32 id, ghes_spool_fn *spool)
{
	struct ghes_sse_event *event = ghes_sse_find(id) ?: ghes_sse_register(id, spool);

	if (IS_ERR(event))
		return PTR_ERR(event);

	if (list_empty(&event->sources)) {
		int err = sse_event_enable(event->sse);

		if (err) {
			ghes_sse_release(event);
			return err;
		}
		ghes_sse_check_later(event);
	}

	list_add_tail_rcu(&ghes->list, &event->sources);
	ghes_sse_poll(event);

	return 0;
}

/* This also takes a record that the source holds already. */
int ghes_sse_add(struct ghes *ghes, ghes_spool_fn *spool)
{
	u32 id = ghes->generic->notify.vector;
	int err;

	guard(mutex)(&ghes_sse_mutex);

	err = __ghes_sse_add(ghes, id, spool);
	if (!err)
		return 0;

	pr_warn("hardware error source %d cannot have SSE event %#x: %pe\n",
		ghes->generic->header.source_id, id, ERR_PTR(err));

	/* For any other error, the driver core adds a line of its own. */
	return -ENODEV;
}

/* On return, no further record of this source is taken. */
void ghes_sse_remove(struct ghes *ghes)
{
	struct ghes_sse_event *event;

	guard(mutex)(&ghes_sse_mutex);

	event = ghes_sse_find(ghes->generic->notify.vector);
	list_del_rcu(&ghes->list);
	synchronize_rcu();
	if (list_empty(&event->sources)) {
		cancel_delayed_work_sync(&event->check);
		ghes_sse_release(event);
	}
}
