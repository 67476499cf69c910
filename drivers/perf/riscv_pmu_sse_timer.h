/* SPDX-License-Identifier: GPL-2.0-only */
/* Between the CPU that is sampled by timer, and the CPU whose timer it is. */
#ifndef _RISCV_PMU_SSE_TIMER_H
#define _RISCV_PMU_SSE_TIMER_H

#include <linux/percpu.h>
#include <linux/types.h>

struct perf_event;
struct pmu_timer_sender;
struct sse_event;

/* Ticks a second. */
#define PMU_TIMER_MIN_RATE	10U
#define PMU_TIMER_MAX_RATE	10000U

/**
 * struct pmu_timer_client - an event that needs ticks
 * @node: in the list of all such events
 * @event: the event
 * @rate: the ticks a second that it needs while it runs
 */
struct pmu_timer_client {
	struct list_head node;
	struct perf_event *event;
	unsigned int rate;
};

/**
 * struct pmu_timer_target - a CPU as its sender sees it
 * @wanted: the ticks a second that the CPU's events need. It stays set after they
 *	have stopped, until a tick finds that out. Or a tick would never be on its way
 *	when a task is switched in, and the end of the switch would not be sampled.
 * @asleep: the CPU is in an idle state
 * @due: set by the sender for a tick, and cleared by the handler
 * @rate: the most that an enabled event needs that could run here
 * @sender: the timer that serves this CPU, if any
 * @credit: the sender's own, for pmu_timer_divide()
 */
struct pmu_timer_target {
	unsigned int wanted;
	bool asleep;
	bool due;
	unsigned int rate;
	struct pmu_timer_sender *sender;
	unsigned int credit;
};

DECLARE_PER_CPU_ALIGNED(struct pmu_timer_target, pmu_timer_target);

/* Called @rate times, this returns true @wanted times, evenly spread. */
static inline bool pmu_timer_divide(unsigned int *credit, unsigned int wanted, unsigned int rate)
{
	*credit += wanted;
	if (*credit < rate)
		return false;

	*credit = min(*credit - rate, rate);

	return true;
}

int pmu_timer_senders_init(struct sse_event *event);
void pmu_timer_client_add(struct pmu_timer_client *client);
void pmu_timer_client_del(struct pmu_timer_client *client);
void pmu_timer_client_needs(struct pmu_timer_client *client, unsigned int rate);

#endif /* _RISCV_PMU_SSE_TIMER_H */
