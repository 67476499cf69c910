// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counter overflow through SBI Supervisor Software Events, so that perf can
 * sample code that runs with interrupts off.
 *
 * Two things differ from the interrupt.
 *
 * Disabling interrupts no longer keeps the handler away while perf changes an
 * event. Disabling the SSE event would, at two SBI calls per context switch.
 * Instead such code marks the CPU busy. A handler that finds the mark stops
 * the counters and touches nothing else.
 *
 * Only firmware can clear the pending interrupt, and it does so whenever any
 * counter is stopped. If another counter has just overflowed, that overflow is
 * swallowed, and its OF bit keeps it silent from then on.
 *
 * Both are repaired at the end of the busy section, by restarting the counters
 * such that those with a sample due overflow again at once.
 */

#define pr_fmt(fmt) "riscv-pmu-sbi: " fmt

#include <linux/bitops.h>
#include <linux/cpufeature.h>
#include <linux/delay.h>
#include <linux/init.h>
#include <linux/kstrtox.h>
#include <linux/percpu.h>
#include <linux/perf/riscv_pmu.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/timex.h>

#include <asm/sbi.h>
#include <asm/sse.h>

#include "riscv_pmu_sse.h"

/* Leaves room on both sides. Hardware errors should preempt a sample. */
#define PMU_SSE_PRIORITY	0x1000

/*
 * A counter that this file has stopped and will restart. It differs from a
 * running one (0) and from one that perf has stopped, so ->read() leaves it
 * alone, and a ->stop() or ->start() from the overflow callback shows.
 */
#define PMU_SSE_PAUSED		PERF_HES_UPTODATE

/* Counter sets are single words here. */
static_assert(RISCV_MAX_COUNTERS <= BITS_PER_LONG);

/**
 * struct pmu_sse_cpu - what perf and the handler tell each other
 * @busy: depth of the sections in which the handler must not touch events
 * @deferred: the handler stopped the counters in such a section
 * @started: perf has started a counter since the handler began
 */
struct pmu_sse_cpu {
	unsigned int busy;
	bool deferred;
	bool started;
};

static DEFINE_PER_CPU(struct pmu_sse_cpu, pmu_sse_cpu);

static struct sse_event *pmu_sse_event __read_mostly;
static const union sbi_pmu_ctr_info *pmu_sse_counters __read_mostly;
static unsigned long pmu_sse_hw_mask __read_mostly;
static void (*pmu_sse_common_del)(struct perf_event *event, int flags) __read_mostly;
static bool pmu_sse_allowed __ro_after_init = true;

static int __init pmu_sse_param(char *value)
{
	return kstrtobool(value, &pmu_sse_allowed);
}
early_param("riscv_pmu_sse", pmu_sse_param);

/*
 * This also clears the pending interrupt, without which the handler is entered
 * again forever. So make the call even when no counter is in use. Its status
 * means nothing, as some of the counters may be stopped already.
 */
static void pmu_sse_stop_counters(struct cpu_hw_events *cpuc)
{
	sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_STOP, 0,
		  READ_ONCE(cpuc->used_hw_ctrs[0]) ?: pmu_sse_hw_mask, 0, 0, 0, 0);
}

static u64 pmu_sse_width_mask(unsigned int idx)
{
	return GENMASK_U64(pmu_sse_counters[idx].width, 0);
}

/* Stop every counter, and bring the events that were running up to date. */
static __always_inline void pmu_sse_pause(struct cpu_hw_events *cpuc)
{
	pmu_sse_stop_counters(cpuc);

	for (unsigned long used = cpuc->used_hw_ctrs[0]; used; used &= used - 1) {
		unsigned int idx = __ffs(used);
		struct perf_event *event = cpuc->events[idx];
		struct hw_perf_event *hwc = &event->hw;
		u64 now, delta;

		if (hwc->state)
			continue;

		/* riscv_pmu_event_update() for a hardware counter that nobody else can update. */
		now = riscv_pmu_ctr_read_csr(pmu_sse_counters[idx].csr);
		delta = (now - local64_read(&hwc->prev_count)) & pmu_sse_width_mask(idx);
		local64_set(&hwc->prev_count, now);
		local64_add(delta, &event->count);
		local64_sub(delta, &hwc->period_left);
		hwc->state = PMU_SSE_PAUSED;
	}
}

/* The caller may hold scheduler locks. */
static noinline void pmu_sse_report(const char *what, int err)
{
	printk_deferred_enter();
	pr_err_ratelimited("CPU%d: cannot %s: %d\n", smp_processor_id(), what, err);
	printk_deferred_exit();
}

/* Restart what pmu_sse_pause() stopped, except what perf has stopped since. */
static __always_inline void pmu_sse_resume(struct cpu_hw_events *cpuc)
{
	unsigned long counting = 0;

	for (unsigned long used = cpuc->used_hw_ctrs[0]; used; used &= used - 1) {
		unsigned int idx = __ffs(used);
		struct perf_event *event = cpuc->events[idx];
		struct hw_perf_event *hwc = &event->hw;
		struct sbiret ret;

		if (hwc->state != PMU_SSE_PAUSED)
			continue;

		hwc->state = 0;
		if (!is_sampling_event(event)) {
			counting |= BIT(idx);
			continue;
		}

		/* A sample is still due: overflow on the next count. */
		if (local64_read(&hwc->period_left) <= 0) {
			local64_set(&hwc->prev_count, -1);
			perf_event_update_userpage(event);
		}
		ret = sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_START, idx, 1,
				SBI_PMU_START_FLAG_SET_INIT_VALUE,
				local64_read(&hwc->prev_count) & pmu_sse_width_mask(idx), 0, 0);
		if (unlikely(ret.error) && ret.error != SBI_ERR_ALREADY_STARTED)
			pmu_sse_report("restart a counter", sbi_err_map_linux_errno(ret.error));
	}

	if (counting)
		sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_START, 0, counting, 0, 0, 0, 0);
}

static bool pmu_sse_any_running(struct cpu_hw_events *cpuc)
{
	unsigned int idx;

	for_each_set_bit(idx, cpuc->used_hw_ctrs, RISCV_MAX_COUNTERS) {
		if (!cpuc->events[idx]->hw.state)
			return true;
	}

	return false;
}

static bool pmu_sse_overflowed(unsigned long scountovf, unsigned int idx)
{
	return scountovf & BIT(pmu_sse_counters[idx].csr - CSR_CYCLE);
}

/* Has a running counter overflowed without the handler being called? */
static bool pmu_sse_overflow_swallowed(struct cpu_hw_events *cpuc)
{
	unsigned long overflowed = csr_read(CSR_SCOUNTOVF);
	unsigned int idx;

	if (likely(!overflowed))
		return false;

	for_each_set_bit(idx, cpuc->used_hw_ctrs, RISCV_MAX_COUNTERS) {
		struct perf_event *event = cpuc->events[idx];

		if (!event->hw.state && is_sampling_event(event) &&
		    pmu_sse_overflowed(overflowed, idx))
			return true;
	}

	return false;
}

static __always_inline void pmu_sse_mark_busy(struct pmu_sse_cpu *state, int change)
{
	barrier();
	WRITE_ONCE(state->busy, state->busy + change);
	barrier();
}

/*
 * A counter that is due overflows as soon as it starts, while the CPU is still
 * busy starting the others. With the event disabled, that overflow waits
 * instead of being deferred once more.
 */
static noinline void pmu_sse_repair(struct riscv_pmu *pmu, struct pmu_sse_cpu *state)
{
	struct cpu_hw_events *cpuc = this_cpu_ptr(pmu->hw_events);
	int err;

	pmu_sse_mark_busy(state, 1);
	err = sse_event_disable_local(pmu_sse_event);
	WRITE_ONCE(state->deferred, false);
	pmu_sse_pause(cpuc);
	pmu_sse_resume(cpuc);
	pmu_sse_mark_busy(state, -1);

	if (err)
		return;

	err = sse_event_enable_local(pmu_sse_event);
	if (err)
		pmu_sse_report("resume sampling", err);
}

static void pmu_sse_disable(struct pmu *pmu)
{
	pmu_sse_mark_busy(this_cpu_ptr(&pmu_sse_cpu), 1);
}

static void pmu_sse_enable(struct pmu *pmu)
{
	struct pmu_sse_cpu *state = this_cpu_ptr(&pmu_sse_cpu);
	struct riscv_pmu *rvpmu = to_riscv_pmu(pmu);
	struct cpu_hw_events *cpuc;

	pmu_sse_mark_busy(state, -1);
	if (state->busy)
		return;

	/* From here on the handler may do the repair first. Twice does no harm. */
	cpuc = this_cpu_ptr(rvpmu->hw_events);
	if (unlikely(READ_ONCE(state->deferred))) {
		WRITE_ONCE(state->deferred, false);
		if (pmu_sse_any_running(cpuc))
			pmu_sse_repair(rvpmu, state);
	} else if (pmu_sse_overflow_swallowed(cpuc)) {
		pmu_sse_repair(rvpmu, state);
	}
}

/*
 * perf calls ->add() and ->del() with the PMU disabled, so the handler never
 * sees a counter that is in use but has no event. It may call these without.
 */
static void pmu_sse_start(struct perf_event *event, int flags)
{
	pmu_sse_disable(event->pmu);
	/* KVM and CPU PM restart throttled events, and a second start would silence one. */
	if (unlikely(!event->hw.state))
		riscv_pmu_stop(event, PERF_EF_UPDATE);
	riscv_pmu_start(event, flags);
	__this_cpu_write(pmu_sse_cpu.started, true);
	pmu_sse_enable(event->pmu);
}

static void pmu_sse_stop(struct perf_event *event, int flags)
{
	pmu_sse_disable(event->pmu);
	riscv_pmu_stop(event, flags);
	pmu_sse_enable(event->pmu);
}

static void pmu_sse_read(struct perf_event *event)
{
	pmu_sse_disable(event->pmu);
	riscv_pmu_event_update(event);
	pmu_sse_enable(event->pmu);
}

/*
 * Firmware looks for pending events at the end of every call, which makes each
 * dearer. Make up for that: read the counter while it still runs, and let the
 * call that releases it stop it too.
 */
static void pmu_sse_del(struct perf_event *event, int flags)
{
	riscv_pmu_event_update(event);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	pmu_sse_common_del(event, flags);
}

static bool pmu_sse_needs_regs(struct perf_event *event)
{
	return event->attr.sample_type & (PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_REGS_USER) ||
	       READ_ONCE(event->prog);
}

static noinline void pmu_sse_sample_guest(struct perf_event *event,
					  struct perf_sample_data *data, struct pt_regs *regs)
{
	struct pt_regs copy = *regs;

	/* The count was the host's, and the guest has been entered since. */
	if (event->attr.exclude_guest)
		return;

	/* perf would take the guest's user mode for the current task's. */
	if (event->attr.sample_type & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
		copy.status |= SR_SPP;

	perf_event_overflow(event, data, &copy);
}

/*
 * The OF bit alone does not mean that a sample is due: firmware leaves it set
 * on a counter that it starts while another's overflow is pending.
 */
static __always_inline void pmu_sse_sample(struct perf_event *event, struct pt_regs *regs)
{
	struct perf_sample_data data __uninitialized;

	perf_sample_data_init(&data, 0, event->hw.last_period);
	if (!riscv_pmu_event_set_period(event))
		return;

	/* A sample with zeroes for a6 and a7 is better than none. */
	if (pmu_sse_needs_regs(event))
		sse_event_fetch_regs(pmu_sse_event, regs);

	if (unlikely(sse_guest_regs()))
		pmu_sse_sample_guest(event, &data, regs);
	else
		perf_event_overflow(event, &data, regs);
}

static int pmu_sse_handler(u32 id, void *arg, struct pt_regs *regs)
{
	struct pmu_sse_cpu *state = this_cpu_ptr(&pmu_sse_cpu);
	struct riscv_pmu *pmu = arg;
	struct cpu_hw_events *cpuc = this_cpu_ptr(pmu->hw_events);
	unsigned long overflowed, scounteren;
	cycles_t start;

	if (state->busy) {
		pmu_sse_stop_counters(cpuc);
		WRITE_ONCE(state->deferred, true);
		return 0;
	}

	/* The timer behind sched_clock(), at a tenth of the cost. */
	start = get_cycles();
	pmu_sse_mark_busy(state, 1);
	state->started = false;
	/* Starting and stopping edit scounteren, which may hold a KVM guest's value. */
	scounteren = csr_read(CSR_SCOUNTEREN);
	pmu_sse_pause(cpuc);
	overflowed = csr_read(CSR_SCOUNTOVF);
	riscv_pmu_sse_watchdog_excuse();

	for (unsigned long used = cpuc->used_hw_ctrs[0]; used; used &= used - 1) {
		unsigned int idx = __ffs(used);
		struct perf_event *event = cpuc->events[idx];

		if (event->hw.state == PMU_SSE_PAUSED && is_sampling_event(event) &&
		    pmu_sse_overflowed(overflowed, idx))
			pmu_sse_sample(event, regs);
	}

	/* A callback started a counter, and a later one may have silenced it. */
	if (unlikely(state->started))
		pmu_sse_pause(cpuc);

	pmu_sse_resume(cpuc);
	csr_write(CSR_SCOUNTEREN, scounteren);
	pmu_sse_mark_busy(state, -1);
	perf_sample_event_took((get_cycles() - start) * NSEC_PER_SEC / riscv_timebase);

	return 0;
}

/**
 * riscv_pmu_sse_setup() - take a PMU's overflows through SSE
 * @pmu: the PMU, complete but not yet registered with perf
 * @counters: what firmware says about each counter
 *
 * Return: 0, or %-EOPNOTSUPP if the caller should use the interrupt. After any
 * other error it must not: firmware may have taken the interrupt on some harts.
 */
int riscv_pmu_sse_setup(struct riscv_pmu *pmu, const union sbi_pmu_ctr_info *counters)
{
	struct sse_event *event;
	unsigned int idx;

	if (!pmu_sse_allowed || !riscv_isa_extension_available(NULL, SSCOFPMF))
		return -EOPNOTSUPP;

	event = sse_event_register(SBI_SSE_EVENT_LOCAL_PMU_OVERFLOW, PMU_SSE_PRIORITY,
				   pmu_sse_handler, pmu);
	if (IS_ERR(event))
		return PTR_ERR(event);

	sse_event_set_lazy_regs(event);
	pmu_sse_event = event;
	pmu_sse_counters = counters;
	for_each_set_bit(idx, pmu->cmask, RISCV_MAX_COUNTERS) {
		if (counters[idx].type == SBI_PMU_CTR_TYPE_HW)
			pmu_sse_hw_mask |= BIT(idx);
	}

	pmu->pmu.pmu_disable = pmu_sse_disable;
	pmu->pmu.pmu_enable = pmu_sse_enable;
	pmu_sse_common_del = pmu->pmu.del;
	pmu->pmu.del = pmu_sse_del;
	pmu->pmu.start = pmu_sse_start;
	pmu->pmu.stop = pmu_sse_stop;
	pmu->pmu.read = pmu_sse_read;

	/* The event stays registered whatever happens, so do not invite a fallback. */
	return sse_event_enable(event) ? -EIO : 0;
}

int riscv_pmu_sse_teardown(void)
{
	int err = pmu_sse_event ? sse_event_unregister(pmu_sse_event) : 0;

	if (!err)
		pmu_sse_event = NULL;

	return err;
}

/* If so, the snapshot area is not to be used: the handler would overwrite it. */
bool riscv_pmu_sse_active(void)
{
	return pmu_sse_event;
}

/* Overflows should come through SSE, but firmware has not restored that on this CPU. */
bool riscv_pmu_sse_lost(void)
{
	return pmu_sse_event && !sse_event_is_live(pmu_sse_event);
}
