// SPDX-License-Identifier: GPL-2.0-only
/*
 * The timers that sample other CPUs.
 *
 * One CPU's timer serves all the others, and a second CPU's serves the first.
 * A context switch cannot afford to start a timer elsewhere, so they run for as
 * long as an event is enabled. A tick goes only to a CPU that has a use for it.
 */

#include <linux/cleanup.h>
#include <linux/cpuhotplug.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/perf_event.h>
#include <linux/prandom.h>
#include <linux/random.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/sched/isolation.h>
#include <linux/smp.h>
#include <linux/suspend.h>
#include <linux/tick.h>
#include <linux/workqueue.h>

#include "riscv_pmu_sse_timer.h"

/* perf does not tell a PMU that an event has been disabled. This is how often to look. */
#define PMU_TIMER_REVIEW	(HZ / 4)

/**
 * struct pmu_timer_sender - a timer that signals other CPUs
 * @timer: pinned to @cpu
 * @cpu: where it runs
 * @rate: its ticks a second, or 0 if it is stopped
 * @random: for its intervals. get_random_u32() takes a lock that sleeps on PREEMPT_RT
 */
struct pmu_timer_sender {
	struct hrtimer timer;
	unsigned int cpu;
	unsigned int rate;
	struct rnd_state random;
};

DEFINE_PER_CPU_ALIGNED(struct pmu_timer_target, pmu_timer_target);

static struct sse_event *pmu_timer_signal __read_mostly;

/* Guards the senders, the targets' rates and senders, and the CPUs that can send. */
static DEFINE_MUTEX(pmu_timer_plan_lock);
static struct pmu_timer_sender pmu_timer_senders[2];
static struct cpumask pmu_timer_cpus;
static bool pmu_timer_suspended;

/* Nests inside the other. */
static DEFINE_MUTEX(pmu_timer_clients_lock);
static LIST_HEAD(pmu_timer_clients);

/*
 * Within a quarter of the mean. Each interval follows on from the last, so the
 * phase wanders, and no periodic activity stays in step with it.
 */
static u32 pmu_timer_interval(struct pmu_timer_sender *sender, unsigned int rate)
{
	u32 mean = NSEC_PER_SEC / rate;

	return mean - mean / 4 + reciprocal_scale(prandom_u32_state(&sender->random), mean / 2);
}

static enum hrtimer_restart pmu_timer_tick(struct hrtimer *timer)
{
	struct pmu_timer_sender *sender = container_of(timer, struct pmu_timer_sender, timer);
	unsigned int cpu, rate = READ_ONCE(sender->rate);
	ktime_t next, end, start = ktime_get();

	for_each_online_cpu(cpu) {
		struct pmu_timer_target *target = per_cpu_ptr(&pmu_timer_target, cpu);
		unsigned int wanted = min(READ_ONCE(target->wanted), rate);

		if (!wanted || READ_ONCE(target->sender) != sender || READ_ONCE(target->asleep) ||
		    !pmu_timer_divide(&target->credit, wanted, rate))
			continue;

		/* If this fails, the next sample stands for what was counted. */
		WRITE_ONCE(target->due, true);
		sse_event_inject(pmu_timer_signal, cpu);
	}

	/* Keep the rate after a short delay, but never take more than half of this CPU. */
	end = ktime_get();
	next = hrtimer_get_expires(timer) + pmu_timer_interval(sender, rate);
	next = max3(next, start + NSEC_PER_SEC / 4 / rate, end + (end - start));
	hrtimer_set_expires(timer, next);

	return HRTIMER_RESTART;
}

static void pmu_timer_start(void *data)
{
	struct pmu_timer_sender *sender = data;

	hrtimer_start(&sender->timer, pmu_timer_interval(sender, sender->rate),
		      HRTIMER_MODE_REL_PINNED_HARD);
}

static void pmu_timer_set(struct pmu_timer_sender *sender, unsigned int cpu, unsigned int rate)
{
	if (cpu >= nr_cpu_ids || pmu_timer_suspended)
		rate = 0;

	if (rate && cpu == sender->cpu && rate <= sender->rate) {
		WRITE_ONCE(sender->rate, rate);
		return;
	}

	hrtimer_cancel(&sender->timer);
	sender->cpu = cpu;
	sender->rate = rate;
	if (rate)
		smp_call_function_single(cpu, pmu_timer_start, sender, true);
}

static bool pmu_timer_is_isolated(unsigned int cpu)
{
	/* cpusets can replace the mask. */
	guard(rcu)();

	return cpu < nr_cpu_ids && (cpu_is_isolated(cpu) || tick_nohz_full_cpu(cpu));
}

/* The CPU that a timer disturbs least, or nr_cpu_ids. */
static unsigned int pmu_timer_choose(unsigned int except)
{
	unsigned int cpu, best = nr_cpu_ids, least = UINT_MAX;

	for_each_cpu(cpu, &pmu_timer_cpus) {
		bool sampled = per_cpu(pmu_timer_target.rate, cpu);
		unsigned int harm = 2 * pmu_timer_is_isolated(cpu) + sampled;

		if (cpu != except && harm < least) {
			least = harm;
			best = cpu;
		}
	}

	return best;
}

static bool pmu_timer_is_enabled(struct perf_event *event)
{
	enum perf_event_state state = READ_ONCE(event->state);

	return state >= PERF_EVENT_STATE_INACTIVE ||
	       (state == PERF_EVENT_STATE_OFF && event->attr.enable_on_exec);
}

static void pmu_timer_find_rates(void)
{
	static DEFINE_PER_CPU(unsigned int, bound);
	struct pmu_timer_client *client;
	unsigned int cpu, anywhere = 0;

	guard(mutex)(&pmu_timer_clients_lock);

	list_for_each_entry(client, &pmu_timer_clients, node) {
		struct perf_event *event = client->event;
		unsigned int *rate = event->cpu < 0 ? &anywhere : per_cpu_ptr(&bound, event->cpu);

		guard(rcu)();
		if (pmu_timer_is_enabled(event) &&
		    pmu_timer_is_enabled(READ_ONCE(event->group_leader)))
			*rate = max(*rate, READ_ONCE(client->rate));
	}

	for_each_possible_cpu(cpu) {
		WRITE_ONCE(per_cpu(pmu_timer_target.rate, cpu), max(anywhere, per_cpu(bound, cpu)));
		per_cpu(bound, cpu) = 0;
	}
}

/* Give the CPUs the ticks that their events need. Returns whether any does. */
static bool pmu_timer_plan(void)
{
	unsigned int cpu, first, second, rates[2] = {};

	lockdep_assert_held(&pmu_timer_plan_lock);

	pmu_timer_find_rates();
	first = pmu_timer_choose(nr_cpu_ids);
	second = pmu_timer_choose(first);

	/* Disturb an isolated CPU only once an event really runs on the first. It will ask. */
	if (pmu_timer_is_isolated(second) && !READ_ONCE(per_cpu(pmu_timer_target.wanted, first)))
		WRITE_ONCE(per_cpu(pmu_timer_target.rate, first), 0);

	/* A timer must never signal its own CPU, which it would find in the timer. */
	if (first != pmu_timer_senders[0].cpu) {
		pmu_timer_set(&pmu_timer_senders[0], first, 0);
		pmu_timer_set(&pmu_timer_senders[1], first, 0);
	}

	for_each_cpu(cpu, &pmu_timer_cpus) {
		struct pmu_timer_target *target = per_cpu_ptr(&pmu_timer_target, cpu);
		int which = cpu == first;

		WRITE_ONCE(target->sender, &pmu_timer_senders[which]);
		rates[which] = max(rates[which], target->rate);
	}

	pmu_timer_set(&pmu_timer_senders[0], first, rates[0]);
	pmu_timer_set(&pmu_timer_senders[1], second, rates[1]);

	return (rates[0] || rates[1]) && !pmu_timer_suspended;
}

static void pmu_timer_review(struct work_struct *work);
static DECLARE_DELAYED_WORK(pmu_timer_work, pmu_timer_review);

/*
 * An event that starts during a review may miss it, and yet see the old rate and
 * not ask for another. So the review that stops the timers is not the last.
 */
static void pmu_timer_replan(void)
{
	static bool was_needed;
	bool needed = pmu_timer_plan();

	if (needed || was_needed)
		queue_delayed_work(system_dfl_wq, &pmu_timer_work, PMU_TIMER_REVIEW);
	was_needed = needed;
}

static void pmu_timer_review(struct work_struct *work)
{
	guard(mutex)(&pmu_timer_plan_lock);
	pmu_timer_replan();
}

static void pmu_timer_review_now(struct irq_work *unused)
{
	mod_delayed_work(system_dfl_wq, &pmu_timer_work, 0);
}

static struct irq_work pmu_timer_kick = IRQ_WORK_INIT_HARD(pmu_timer_review_now);

/* An inherited event needs nothing that its parent has not asked for. */
void pmu_timer_client_add(struct pmu_timer_client *client)
{
	scoped_guard(mutex, &pmu_timer_clients_lock)
		list_add(&client->node, &pmu_timer_clients);

	if (!client->event->parent) {
		guard(mutex)(&pmu_timer_plan_lock);
		pmu_timer_replan();
	}
}

void pmu_timer_client_del(struct pmu_timer_client *client)
{
	guard(mutex)(&pmu_timer_clients_lock);
	list_del(&client->node);
}

/* On the CPU where the event runs, in any context. Free unless the timer has to speed up. */
void pmu_timer_client_needs(struct pmu_timer_client *client, unsigned int rate)
{
	WRITE_ONCE(client->rate, rate);
	if (unlikely(rate > READ_ONCE(this_cpu_ptr(&pmu_timer_target)->rate)))
		irq_work_queue(&pmu_timer_kick);
}

static int pmu_timer_cpu_change(unsigned int cpu, bool online)
{
	guard(mutex)(&pmu_timer_plan_lock);

	assign_cpu(cpu, &pmu_timer_cpus, online);
	WRITE_ONCE(per_cpu(pmu_timer_target.sender, cpu), NULL);
	pmu_timer_replan();

	return 0;
}

static int pmu_timer_cpu_online(unsigned int cpu)
{
	return pmu_timer_cpu_change(cpu, true);
}

static int pmu_timer_cpu_offline(unsigned int cpu)
{
	return pmu_timer_cpu_change(cpu, false);
}

/* Suspend-to-idle takes no CPU offline, and the timers would keep waking theirs. */
static int pmu_timer_pm_notify(struct notifier_block *nb, unsigned long action, void *unused)
{
	guard(mutex)(&pmu_timer_plan_lock);

	pmu_timer_suspended = action == PM_SUSPEND_PREPARE;
	pmu_timer_replan();

	return NOTIFY_OK;
}

static struct notifier_block pmu_timer_pm_nb = { .notifier_call = pmu_timer_pm_notify };

int pmu_timer_senders_init(struct sse_event *event)
{
	int ret;

	pmu_timer_signal = event;
	for (int i = 0; i < ARRAY_SIZE(pmu_timer_senders); i++) {
		prandom_seed_state(&pmu_timer_senders[i].random, get_random_u64());
		hrtimer_setup(&pmu_timer_senders[i].timer, pmu_timer_tick, CLOCK_MONOTONIC,
			      HRTIMER_MODE_REL_PINNED_HARD);
	}

	ret = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "perf/riscv/timer:online",
				pmu_timer_cpu_online, pmu_timer_cpu_offline);
	if (ret < 0)
		return ret;

	register_pm_notifier(&pmu_timer_pm_nb);

	return 0;
}
