// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sampling of events whose counter cannot overflow. A timer on another CPU raises
 * the local software event on this one, which is a "tick". The handler reads the
 * counter, and a sample weighs what has been counted since the last.
 *
 * To the rest of the driver such an event only counts. Other events may overflow
 * beside it, so this wraps perf's callbacks, whichever route is behind them.
 *
 * A CPU that sleeps gets no ticks. Whether a counter runs meanwhile differs from
 * core to core, so what it counts in a sleep is kept apart, and reported by the
 * CPU itself when it wakes.
 */

#define pr_fmt(fmt) "riscv-pmu-sbi: " fmt

#include <linux/cleanup.h>
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/log2.h>
#include <linux/math64.h>
#include <linux/perf/riscv_pmu.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/slab.h>
#include <linux/sysfs.h>
#include <linux/timex.h>

#include <trace/events/power.h>

#include "riscv_pmu_sse.h"
#include "riscv_pmu_sse_timer.h"

/* The ticks a second for an event with a period, until its pace is known. */
#define PMU_TIMER_FIRST_RATE	1024
/* How many samples such an event may fall behind, and still catch up. */
#define PMU_TIMER_BACKLOG	32
/* Added to period_left while a counter is started, which so starts far from overflow. */
#define PMU_TIMER_FAR		BIT_ULL(62)

/**
 * struct pmu_timer_event - an event that is sampled by timer
 * @client: what the senders know of it
 * @fresh: counts since the last tick, up to the last sleep
 * @counted: counts since the last sample, up to the last tick
 * @slept: counts in sleep since the last sample for that
 * @owed: with a period, the counts towards the next sample
 * @pace: with a period, the ticks a second that it has lately needed
 * @credit: with a frequency, for pmu_timer_divide()
 * @unseen: time on a CPU since the last tick, less the timebase while it is there
 */
struct pmu_timer_event {
	struct pmu_timer_client client;
	u64 fresh;
	u64 counted;
	u64 slept;
	u64 owed;
	unsigned int pace;
	unsigned int credit;
	cycles_t unseen;
};

/**
 * struct pmu_timer_cpu - what perf and the handler tell each other
 * @running: the counters of started events that are sampled by timer
 * @busy: depth of the sections in which the handler must not touch events
 * @deferred: a tick has come in such a section
 */
struct pmu_timer_cpu {
	unsigned long running;
	unsigned int busy;
	bool deferred;
};

static DEFINE_PER_CPU(struct pmu_timer_cpu, pmu_timer_cpu);

/* The PMU's own callbacks and capabilities. */
static struct pmu pmu_timer_inner __read_mostly;
static struct riscv_pmu *pmu_timer_pmu __read_mostly;
static struct sse_event *pmu_timer_event __read_mostly;
static unsigned long pmu_timer_fixed_events;

static struct perf_event *pmu_timer_event_on(unsigned int idx)
{
	return this_cpu_ptr(pmu_timer_pmu->hw_events)->events[idx];
}

static unsigned int pmu_timer_wanted(struct pmu_timer_cpu *state)
{
	unsigned int idx, rate = 0;

	for_each_set_bit(idx, &state->running, RISCV_MAX_COUNTERS) {
		struct pmu_timer_event *timed = pmu_timer_event_on(idx)->pmu_private;

		rate = max(rate, timed->client.rate);
	}

	return rate;
}

/* Keep ticks away from this CPU's events. Calls nest, and need interrupts off. */
void riscv_pmu_timer_hold(void)
{
	struct pmu_timer_cpu *state = this_cpu_ptr(&pmu_timer_cpu);

	WRITE_ONCE(state->busy, state->busy + 1);
	barrier();
}

/* A tick that was kept away is taken now, unless the section has stopped its events. */
void riscv_pmu_timer_release(void)
{
	struct pmu_timer_target *target = this_cpu_ptr(&pmu_timer_target);
	struct pmu_timer_cpu *state = this_cpu_ptr(&pmu_timer_cpu);

	if (state->busy == 1 && state->running)
		WRITE_ONCE(target->wanted, pmu_timer_wanted(state));

	barrier();
	WRITE_ONCE(state->busy, state->busy - 1);
	barrier();

	if (unlikely(READ_ONCE(state->deferred)) && !state->busy) {
		WRITE_ONCE(state->deferred, false);
		if (state->running && !target->asleep) {
			WRITE_ONCE(target->due, true);
			sse_event_inject(pmu_timer_event, smp_processor_id());
		}
	}
}

/* What has been counted since the last call. Each update of the event lowers period_left. */
static u64 pmu_timer_take(struct perf_event *event)
{
	return -local64_xchg(&event->hw.period_left, 0);
}

static unsigned int pmu_timer_rate(struct perf_event *event)
{
	struct pmu_timer_event *timed = event->pmu_private;
	/* In steps, so that a pace that wavers does not keep changing the timer. */
	u64 rate = event->attr.freq ? event->attr.sample_freq : roundup_pow_of_two(timed->pace);

	rate = min_t(u64, rate, READ_ONCE(sysctl_perf_event_sample_rate));

	return clamp_t(u64, rate, PMU_TIMER_MIN_RATE, PMU_TIMER_MAX_RATE);
}

/* The counter counts every mode, and it is the samples that are filtered. */
static bool pmu_timer_excludes(struct perf_event *event, struct pt_regs *regs, bool guest)
{
	struct perf_event_attr *attr = &event->attr;

	return (user_mode(regs) ? attr->exclude_user : attr->exclude_kernel) ||
	       (guest ? attr->exclude_guest : attr->exclude_host) ||
	       (attr->exclude_idle && is_idle_task(current));
}

static void pmu_timer_sample(struct perf_event *event, u64 weight, struct pt_regs *regs, bool guest)
{
	struct perf_sample_data data;

	if (!weight || pmu_timer_excludes(event, regs, guest))
		return;

	event->hw.last_period = weight;
	perf_sample_data_init(&data, 0, weight);
	if (guest)
		riscv_pmu_sse_sample_guest(event, &data, regs);
	else
		perf_event_overflow(event, &data, regs);
}

/* Aim at two ticks a period. The rate goes up at once, and comes down slowly. */
static bool pmu_timer_period_is_over(struct perf_event *event, u64 counts, unsigned int rate)
{
	struct pmu_timer_event *timed = event->pmu_private;
	u64 period = event->hw.sample_period;
	u64 pace = min_t(u64, mul_u64_u64_div_u64(counts, 2 * rate, period), PMU_TIMER_MAX_RATE);

	timed->pace = max3((unsigned int)pace, timed->pace * 15 / 16, PMU_TIMER_MIN_RATE);
	pmu_timer_client_needs(&timed->client, pmu_timer_rate(event));

	timed->owed += counts;
	if (timed->owed < period)
		return false;

	timed->owed -= period;
	if (timed->owed / PMU_TIMER_BACKLOG > period)
		timed->owed = period * PMU_TIMER_BACKLOG;

	return true;
}

static void pmu_timer_take_tick(struct perf_event *event, struct pt_regs *regs, unsigned int rate,
				cycles_t now)
{
	struct pmu_timer_event *timed = event->pmu_private;
	bool gap = timed->unseen + now > riscv_timebase;
	u64 counts;

	riscv_pmu_event_update(event);
	counts = timed->fresh + pmu_timer_take(event);
	timed->fresh = 0;
	timed->counted += counts;
	timed->unseen = -now;

	/* One sample must not stand for a second in which no tick could come. */
	if (gap) {
		timed->counted = 0;
		return;
	}

	if (event->attr.freq ?
	    !pmu_timer_divide(&timed->credit, min_t(u64, event->attr.sample_freq, rate), rate) :
	    !pmu_timer_period_is_over(event, counts, rate))
		return;

	if (riscv_pmu_sse_needs_regs(event))
		sse_event_fetch_regs(pmu_timer_event, regs);
	pmu_timer_sample(event, timed->counted, regs, sse_guest_regs());
	timed->counted = 0;
}

static int pmu_timer_handler(u32 id, void *arg, struct pt_regs *regs)
{
	struct pmu_timer_target *target = this_cpu_ptr(&pmu_timer_target);
	struct pmu_timer_cpu *state = this_cpu_ptr(&pmu_timer_cpu);
	unsigned int idx, rate = min(target->wanted, READ_ONCE(target->rate));
	unsigned long scounteren;
	cycles_t start;

	if (!READ_ONCE(target->due))
		return 0;
	WRITE_ONCE(target->due, false);

	if (state->busy) {
		WRITE_ONCE(state->deferred, true);
		return 0;
	}

	if (!state->running) {
		WRITE_ONCE(target->wanted, 0);
		return 0;
	}

	/* This event preempts an overflow, whose handler has stopped the counters. */
	if (!rate || target->asleep || riscv_pmu_sse_is_busy())
		return 0;

	start = get_cycles();
	/* A sample that stops its event edits scounteren, which may hold a KVM guest's value. */
	scounteren = csr_read(CSR_SCOUNTEREN);
	riscv_pmu_timer_hold();
	for_each_set_bit(idx, &state->running, RISCV_MAX_COUNTERS)
		pmu_timer_take_tick(pmu_timer_event_on(idx), regs, rate, start);
	riscv_pmu_timer_release();
	csr_write(CSR_SCOUNTEREN, scounteren);
	perf_sample_event_took((get_cycles() - start) * NSEC_PER_SEC / riscv_timebase);

	return 0;
}

/* Once sleep is worth a sample, give it one in the function that sleeps. */
static noinline void pmu_timer_report_sleep(struct perf_event *event)
{
	struct pmu_timer_event *timed = event->pmu_private;
	struct pt_regs regs = {};

	perf_fetch_caller_regs(&regs);
	instruction_pointer_set(&regs, (unsigned long)arch_cpu_idle);
	pmu_timer_sample(event, timed->slept, &regs, false);
	timed->slept = 0;
}

static void pmu_timer_idle(void *unused, unsigned int idle_state, unsigned int cpu)
{
	struct pmu_timer_target *target = this_cpu_ptr(&pmu_timer_target);
	struct pmu_timer_cpu *state = this_cpu_ptr(&pmu_timer_cpu);
	bool asleep = idle_state != PWR_EVENT_EXIT;
	unsigned int idx;

	if (likely(!state->running)) {
		WRITE_ONCE(target->asleep, asleep);
		return;
	}

	guard(irqsave)();
	riscv_pmu_timer_hold();

	for_each_set_bit(idx, &state->running, RISCV_MAX_COUNTERS) {
		struct perf_event *event = pmu_timer_event_on(idx);
		struct pmu_timer_event *timed = event->pmu_private;
		u64 counts;

		pmu_timer_inner.read(event);
		counts = pmu_timer_take(event);
		if (asleep) {
			timed->fresh += counts;
			continue;
		}

		timed->unseen = -get_cycles();
		timed->slept += counts;
		if (timed->slept >= event->hw.sample_period)
			pmu_timer_report_sleep(event);
	}

	WRITE_ONCE(target->asleep, asleep);
	riscv_pmu_timer_release();
}

/* Follow a call that may have started or stopped the event. */
static void pmu_timer_note(struct perf_event *event, int idx, bool runs)
{
	struct pmu_timer_cpu *state = this_cpu_ptr(&pmu_timer_cpu);
	struct pmu_timer_event *timed = event->pmu_private;

	if (!riscv_pmu_is_timed(event) || runs == test_bit(idx, &state->running))
		return;

	__change_bit(idx, &state->running);
	timed->unseen += runs ? -get_cycles() : get_cycles();
	if (runs)
		pmu_timer_client_needs(&timed->client, pmu_timer_rate(event));
}

static void pmu_timer_disable(struct pmu *pmu)
{
	riscv_pmu_timer_hold();
	if (pmu_timer_inner.pmu_disable)
		pmu_timer_inner.pmu_disable(pmu);
}

static void pmu_timer_enable(struct pmu *pmu)
{
	if (pmu_timer_inner.pmu_enable)
		pmu_timer_inner.pmu_enable(pmu);
	riscv_pmu_timer_release();
}

/* perf calls ->add() and ->del() with the PMU disabled. */
static int pmu_timer_add(struct perf_event *event, int flags)
{
	local64_t *left = &event->hw.period_left;
	int err;

	if (!riscv_pmu_is_timed(event))
		return pmu_timer_inner.add(event, flags);

	/* perf gives a new event a whole period. */
	local64_set(left, min_t(s64, local64_read(left), 0) + PMU_TIMER_FAR);
	err = pmu_timer_inner.add(event, flags);
	local64_sub(PMU_TIMER_FAR, left);
	if (!err)
		pmu_timer_note(event, event->hw.idx, flags & PERF_EF_START);

	return err;
}

static void pmu_timer_del(struct perf_event *event, int flags)
{
	pmu_timer_note(event, event->hw.idx, false);
	pmu_timer_inner.del(event, flags);
}

static void pmu_timer_start(struct perf_event *event, int flags)
{
	guard(riscv_pmu_timer)();

	if (!riscv_pmu_is_timed(event)) {
		pmu_timer_inner.start(event, flags);
		return;
	}

	/* CPU PM restarts throttled events, and a second start would spoil the count. */
	pmu_timer_inner.stop(event, PERF_EF_UPDATE);
	local64_add(PMU_TIMER_FAR, &event->hw.period_left);
	pmu_timer_inner.start(event, flags);
	local64_sub(PMU_TIMER_FAR, &event->hw.period_left);
	pmu_timer_note(event, event->hw.idx, true);
}

static void pmu_timer_stop(struct perf_event *event, int flags)
{
	guard(riscv_pmu_timer)();

	pmu_timer_inner.stop(event, flags);
	pmu_timer_note(event, event->hw.idx, false);
}

static void pmu_timer_read(struct perf_event *event)
{
	guard(riscv_pmu_timer)();

	pmu_timer_inner.read(event);
}

static void pmu_timer_destroy(struct perf_event *event)
{
	struct pmu_timer_event *timed = event->pmu_private;

	pmu_timer_client_del(&timed->client);
	kfree(timed);
}

/* What perf would refuse, had the PMU kept its capabilities. */
static int pmu_timer_check_other(struct perf_event *event)
{
	if (pmu_timer_inner.capabilities & PERF_PMU_CAP_NO_EXCLUDE &&
	    event_has_any_exclude_flag(event))
		return -EINVAL;
	if (pmu_timer_inner.capabilities & PERF_PMU_CAP_NO_INTERRUPT &&
	    is_sampling_event(event) && is_default_overflow_handler(event))
		return -EOPNOTSUPP;

	return 0;
}

static int pmu_timer_event_init(struct perf_event *event)
{
	struct pmu_timer_event *timed, *parent = event->parent ? event->parent->pmu_private : NULL;
	int err = pmu_timer_inner.event_init(event);

	if (err || !riscv_pmu_is_timed(event))
		return err ?: pmu_timer_check_other(event);

	/* The count includes the kernel's. For cycles, that tells no more than a clock does. */
	if (!parent && (event->attr.type != PERF_TYPE_HARDWARE ||
			event->attr.config != PERF_COUNT_HW_CPU_CYCLES)) {
		err = perf_allow_kernel();
		if (err)
			return err;
	}

	timed = kzalloc_obj(*timed);
	if (!timed)
		return -ENOMEM;

	event->pmu_private = timed;
	event->destroy = pmu_timer_destroy;
	timed->pace = parent ? READ_ONCE(parent->pace) : PMU_TIMER_FIRST_RATE;
	timed->client.event = event;
	timed->client.rate = pmu_timer_rate(event);
	pmu_timer_client_add(&timed->client);

	return 0;
}

/**
 * riscv_pmu_timer_is_available() - can the timer sample this event?
 * @event: an event that is being initialized
 *
 * The kernel's own users, such as KVM and the lockup detector, need a real overflow.
 *
 * Return: true if it can, provided that a hardware counter counts the event.
 */
bool riscv_pmu_timer_is_available(struct perf_event *event)
{
	/* A timer without high resolution would fire in step with the scheduler's tick. */
	return pmu_timer_pmu && is_sampling_event(event) && is_default_overflow_handler(event) &&
	       num_online_cpus() > 1 && hrtimer_highres_enabled();
}

static ssize_t pmu_timer_show(char *buf, enum perf_hw_id id)
{
	return sysfs_emit(buf, "%d\n", test_bit(id, &pmu_timer_fixed_events));
}

static ssize_t cycles_by_timer_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return pmu_timer_show(buf, PERF_COUNT_HW_CPU_CYCLES);
}
static DEVICE_ATTR_RO(cycles_by_timer);

static ssize_t instructions_by_timer_show(struct device *dev, struct device_attribute *attr,
					  char *buf)
{
	return pmu_timer_show(buf, PERF_COUNT_HW_INSTRUCTIONS);
}
static DEVICE_ATTR_RO(instructions_by_timer);

static struct attribute *pmu_timer_caps[] = {
	&dev_attr_cycles_by_timer.attr,
	&dev_attr_instructions_by_timer.attr,
	NULL
};

static const struct attribute_group pmu_timer_caps_group = {
	.name	= "caps",
	.attrs	= pmu_timer_caps,
};

static const struct attribute_group *pmu_timer_groups[] = { &pmu_timer_caps_group, NULL };

static struct sse_sharer pmu_timer_sharer = { .handler = pmu_timer_handler };

/**
 * riscv_pmu_timer_setup() - let a PMU sample events that cannot overflow
 * @pmu: the PMU, with its route and capabilities, but not yet registered with perf
 * @fixed_events: of cycles and instructions, those that cannot
 *
 * Return: whether it can do so now.
 */
bool riscv_pmu_timer_setup(struct riscv_pmu *pmu, unsigned long fixed_events)
{
	struct sse_event *event;
	int err;

	if (!fixed_events || !riscv_pmu_sse_allowed || num_possible_cpus() < 2)
		return false;

	event = sse_event_share(&pmu_timer_sharer);
	err = PTR_ERR_OR_ZERO(event) ?: register_trace_cpu_idle(pmu_timer_idle, NULL);
	if (!err) {
		err = pmu_timer_senders_init(event);
		if (err)
			unregister_trace_cpu_idle(pmu_timer_idle, NULL);
	}
	if (err) {
		sse_event_unshare(&pmu_timer_sharer);
		if (err != -EOPNOTSUPP)
			pr_err("no sampling by timer: error %d\n", err);
		return false;
	}

	pmu_timer_event = event;
	pmu_timer_pmu = pmu;
	pmu_timer_fixed_events = fixed_events;
	pmu_timer_inner = pmu->pmu;

	pmu->pmu.capabilities &= ~(PERF_PMU_CAP_NO_INTERRUPT | PERF_PMU_CAP_NO_EXCLUDE);
	pmu->pmu.attr_update = pmu_timer_groups;
	pmu->pmu.event_init = pmu_timer_event_init;
	pmu->pmu.pmu_disable = pmu_timer_disable;
	pmu->pmu.pmu_enable = pmu_timer_enable;
	pmu->pmu.add = pmu_timer_add;
	pmu->pmu.del = pmu_timer_del;
	pmu->pmu.start = pmu_timer_start;
	pmu->pmu.stop = pmu_timer_stop;
	pmu->pmu.read = pmu_timer_read;

	pr_info("sampling by timer: another CPU samples the events that cannot overflow\n");

	return true;
}
