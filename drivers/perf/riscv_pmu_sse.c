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
 * Only firmware can clear the pending interrupt, and OpenSBI does so whenever
 * any counter is stopped. If another counter has just overflowed, that overflow
 * is swallowed, and its OF bit keeps it silent from then on.
 *
 * Both are repaired at the end of the busy section, by restarting the counters
 * such that those with a sample due overflow again at once.
 *
 * The specification does not say what clears the interrupt. While it is
 * pending, the event comes back as soon as it is completed. So a handler that
 * keeps finding nothing to do masks the hart, and pmu_sse_recover() takes over.
 */

#define pr_fmt(fmt) "riscv-pmu-sbi: " fmt

#include <linux/bitops.h>
#include <linux/cpufeature.h>
#include <linux/cpumask.h>
#include <linux/delay.h>
#include <linux/init.h>
#include <linux/irq_work.h>
#include <linux/jump_label.h>
#include <linux/kstrtox.h>
#include <linux/percpu.h>
#include <linux/perf/riscv_pmu.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/smp.h>
#include <linux/timex.h>

#include <asm/sbi.h>

#include "riscv_pmu_deleg.h"
#include "riscv_pmu_sse.h"

/* More events than this without a sample are taken for a storm. */
#define PMU_SSE_STORM		16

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
 * @fruitless: events since the last sample
 * @deferred: the handler stopped the counters in a busy section
 * @started: perf has started a counter since the handler began
 * @masked: the handler has masked the hart to end a storm
 * @recover: runs pmu_sse_recover()
 */
struct pmu_sse_cpu {
	unsigned int busy;
	unsigned int fruitless;
	bool deferred;
	bool started;
	bool masked;
	struct irq_work recover;
};

static DEFINE_PER_CPU(struct pmu_sse_cpu, pmu_sse_cpu);

/* The CPUs whose storm could not be ended. The event stays disabled there. */
static struct cpumask pmu_sse_failed;

static struct riscv_pmu *pmu_sse_pmu __read_mostly;
static struct sse_event *pmu_sse_event __read_mostly;
static const union sbi_pmu_ctr_info *pmu_sse_counters __read_mostly;
static unsigned long pmu_sse_hw_mask __read_mostly;
bool riscv_pmu_sse_allowed __ro_after_init = true;

static int __init pmu_sse_param(char *value)
{
	return kstrtobool(value, &riscv_pmu_sse_allowed);
}
early_param("riscv_pmu_sse", pmu_sse_param);

static long pmu_sse_fw_stop(unsigned long counters, unsigned long flags)
{
	return sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_STOP, 0, counters, flags, 0, 0, 0).error;
}

/*
 * Firmware may give up on a set at the first counter that is already stopped,
 * and may clear the pending interrupt only in a call that succeeds. The empty
 * set stands for all counters, as the interrupt has to be cleared all the same.
 */
static noinline void pmu_sse_stop_each(unsigned long counters)
{
	for (counters = counters ?: pmu_sse_hw_mask; counters; counters &= counters - 1)
		pmu_sse_fw_stop(BIT(__ffs(counters)), 0);
}

/* The counters that run, unless the handler has stopped them in a busy section. */
static unsigned long pmu_sse_running(struct cpu_hw_events *cpuc)
{
	unsigned long running = 0;
	unsigned int idx;

	for_each_set_bit(idx, cpuc->used_hw_ctrs, RISCV_MAX_COUNTERS) {
		if (!cpuc->events[idx]->hw.state)
			running |= BIT(idx);
	}

	return running;
}

static u64 pmu_sse_width_mask(unsigned int idx)
{
	return GENMASK_U64(pmu_sse_counters[idx].width, 0);
}

/* Firmware clears the pending interrupt as it delivers the event. */
static bool pmu_sse_fw_clears __read_mostly;

/*
 * Only one hart's firmware has been probed. If another does not clear the
 * interrupt, the event keeps coming, and the second without a sample makes the call.
 */
static __always_inline bool pmu_sse_stop_directly(unsigned long running)
{
	return riscv_pmu_deleg_active() && pmu_sse_fw_clears &&
	       __this_cpu_read(pmu_sse_cpu.fruitless) == 1 && riscv_pmu_deleg_stop(running);
}

/* Stop every counter, and bring the events that were running up to date. */
static __always_inline void pmu_sse_pause(struct cpu_hw_events *cpuc)
{
	unsigned long running = cpuc->used_hw_ctrs[0];

	/* With one counter in use, there is no other for an error to affect. */
	if (running & (running - 1))
		running = pmu_sse_running(cpuc);
	if (!pmu_sse_stop_directly(running) && unlikely(!running || pmu_sse_fw_stop(running, 0)))
		pmu_sse_stop_each(running);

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

		/*
		 * A sample is still due: overflow on the next count. KVM sets
		 * periods of 2^63 and more, which only look as if they were due.
		 */
		if (local64_read(&hwc->period_left) <= 0 && (s64)hwc->sample_period > 0 &&
		    !riscv_pmu_is_timed(event)) {
			local64_set(&hwc->prev_count, -1);
			perf_event_update_userpage(event);
		}
		if (riscv_pmu_deleg_start(idx,
					  local64_read(&hwc->prev_count) & pmu_sse_width_mask(idx)))
			continue;

		ret = sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_START, idx, 1,
				SBI_PMU_START_FLAG_SET_INIT_VALUE,
				local64_read(&hwc->prev_count) & pmu_sse_width_mask(idx), 0, 0);
		if (unlikely(ret.error) && ret.error != SBI_ERR_ALREADY_STARTED)
			pmu_sse_report("restart a counter", sbi_err_map_linux_errno(ret.error));
	}

	if (counting && !riscv_pmu_deleg_resume(counting))
		sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_START, 0, counting, 0, 0, 0, 0);
}

static bool pmu_sse_overflowed(unsigned long scountovf, unsigned int idx)
{
	return scountovf & BIT(pmu_sse_counters[idx].csr - CSR_CYCLE);
}

/* The event is KVM's own. scountovf reads as zero or traps, and no overflow is swallowed. */
static DEFINE_STATIC_KEY_FALSE(pmu_sse_in_guest);

/* Has a running counter overflowed without the handler being called? */
static bool pmu_sse_overflow_swallowed(struct cpu_hw_events *cpuc)
{
	unsigned long overflowed;
	unsigned int idx;

	if (static_branch_unlikely(&pmu_sse_in_guest))
		return false;

	overflowed = csr_read(CSR_SCOUNTOVF);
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

	if (err || cpumask_test_cpu(smp_processor_id(), &pmu_sse_failed))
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
		if (pmu_sse_running(cpuc))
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

/* Where no overflow can come, let perf see that the event is not running. */
static int pmu_sse_add(struct perf_event *event, int flags)
{
	if (riscv_pmu_needs_overflow(event) && !sse_event_is_live(pmu_sse_event))
		return -EIO;

	return riscv_pmu_add(event, flags);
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
	riscv_pmu_del(event, flags);
}

/* Give firmware a counter to stop that really runs. None does when this is called. */
static void pmu_sse_start_and_stop(struct cpu_hw_events *cpuc)
{
	unsigned long used = cpuc->used_hw_ctrs[0];
	struct sbiret ret;

	if (used) {
		sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_START, __ffs(used), 1, 0, 0, 0, 0);
		pmu_sse_fw_stop(BIT(__ffs(used)), 0);
		return;
	}

	riscv_pmu_deleg_release();
	ret = sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_CFG_MATCH, 0, pmu_sse_hw_mask,
			SBI_PMU_CFG_FLAG_AUTO_START, SBI_PMU_HW_CPU_CYCLES, 0, 0);
	if (!ret.error)
		pmu_sse_fw_stop(BIT(ret.value), SBI_PMU_STOP_FLAG_RESET);
}

static void pmu_sse_end_mask(struct pmu_sse_cpu *state)
{
	bool masked = READ_ONCE(state->masked);

	WRITE_ONCE(state->masked, false);
	WRITE_ONCE(state->fruitless, 0);
	sse_local_unmask(masked);
}

/*
 * A storm can be harmless: the interrupt may arrive just after the last counter
 * has stopped. Try all that is known to clear it. If the storm then comes back
 * while no counter runs, do without overflows on this CPU.
 */
static void pmu_sse_recover(struct irq_work *work)
{
	struct pmu_sse_cpu *state = container_of(work, struct pmu_sse_cpu, recover);
	struct cpu_hw_events *cpuc = this_cpu_ptr(pmu_sse_pmu->hw_events);
	unsigned int cpu = smp_processor_id();
	int err;

	if (!READ_ONCE(state->masked) || cpumask_test_cpu(cpu, &pmu_sse_failed))
		return;

	pmu_sse_mark_busy(state, 1);
	pmu_sse_pause(cpuc);
	pmu_sse_start_and_stop(cpuc);
	err = sse_event_reset_local(pmu_sse_event);
	if (err)
		pmu_sse_report("register the event afresh", err);
	pmu_sse_end_mask(state);
	udelay(5);

	if (READ_ONCE(state->masked) || !sse_event_is_live(pmu_sse_event)) {
		cpumask_set_cpu(cpu, &pmu_sse_failed);
		pr_err("CPU%u: firmware does not clear an overflow; sampling and the NMI watchdog are off\n",
		       cpu);
		if (!sse_event_disable_local(pmu_sse_event))
			pmu_sse_end_mask(state);
	}

	WRITE_ONCE(state->deferred, false);
	pmu_sse_resume(cpuc);
	pmu_sse_enable(&pmu_sse_pmu->pmu);
}

/* An event cannot be disabled while it runs. */
static noinline void pmu_sse_end_storm(struct pmu_sse_cpu *state)
{
	if (sse_local_mask())
		WRITE_ONCE(state->masked, true);
	irq_work_queue(&state->recover);
}

noinline void riscv_pmu_sse_sample_guest(struct perf_event *event,
					 struct perf_sample_data *data, struct pt_regs *regs)
{
	struct pt_regs copy = *regs;

	/* The guest has been entered since the count, or firmware ignores the filter. */
	if (event->attr.exclude_guest) {
		perf_event_account_interrupt(event);
		return;
	}

	/* perf would take the guest's user mode for the current task's. */
	if (event->attr.sample_type & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
		copy.status |= SR_SPP;

	perf_event_overflow(event, data, &copy);
}

/*
 * The OF bit alone does not mean that a sample is due: firmware leaves it set
 * on a counter that it starts while another's overflow is pending.
 */
static __always_inline void pmu_sse_sample(struct pmu_sse_cpu *state, struct perf_event *event,
					   struct pt_regs *regs)
{
	struct perf_sample_data data __uninitialized;

	perf_sample_data_init(&data, 0, event->hw.last_period);
	if (!riscv_pmu_event_set_period(event))
		return;

	/* From here on, perf throttles an event that comes too often. */
	state->fruitless = 0;

	/* A sample with zeroes for a6 and a7 is better than none. */
	if (riscv_pmu_sse_needs_regs(event))
		sse_event_fetch_regs(pmu_sse_event, regs);

	if (unlikely(sse_guest_regs()))
		riscv_pmu_sse_sample_guest(event, &data, regs);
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

	if (unlikely(++state->fruitless > PMU_SSE_STORM))
		pmu_sse_end_storm(state);

	if (state->busy) {
		pmu_sse_stop_each(READ_ONCE(cpuc->used_hw_ctrs[0]));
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
	/* Without the OF bits, the counts alone tell which samples are due. */
	overflowed = static_branch_unlikely(&pmu_sse_in_guest) ? ~0UL : csr_read(CSR_SCOUNTOVF);
	riscv_pmu_sse_watchdog_excuse();

	for (unsigned long used = cpuc->used_hw_ctrs[0]; used; used &= used - 1) {
		unsigned int idx = __ffs(used);
		struct perf_event *event = cpuc->events[idx];

		if (event->hw.state == PMU_SSE_PAUSED && is_sampling_event(event) &&
		    pmu_sse_overflowed(overflowed, idx))
			pmu_sse_sample(state, event, regs);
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

/* Is the overflow interrupt this CPU's own? If not, its bit in sie is read-only. */
static bool pmu_sse_irq_is_delegated(void)
{
	csr_set(CSR_IE, BIT(IRQ_PMU_OVF));

	return csr_read_clear(CSR_IE, BIT(IRQ_PMU_OVF)) & BIT(IRQ_PMU_OVF);
}

/* OpenSBI 1.7 hands the interrupt back after a non-retentive state. */
static bool pmu_sse_cpu_waking(void)
{
	if (pmu_sse_irq_is_delegated() && sse_event_is_live(pmu_sse_event)) {
		int err = sse_event_reset_local(pmu_sse_event);

		if (err)
			pmu_sse_report("resume sampling", err);
	}

	return sse_event_is_live(pmu_sse_event);
}

/*
 * Let a counter overflow that the handler does not know of, and so leaves
 * running the first time. If the event comes again, the handler stops all
 * counters through firmware.
 */
static void pmu_sse_probe_clearing(struct riscv_pmu *pmu)
{
	struct pmu_sse_cpu *state;
	int idx;

	if (!riscv_pmu_deleg_active())
		return;

	guard(irqsave)();
	state = this_cpu_ptr(&pmu_sse_cpu);
	if (this_cpu_ptr(pmu->hw_events)->n_events)
		return;

	idx = riscv_pmu_deleg_match_any();
	if (idx < 0)
		return;

	WRITE_ONCE(state->fruitless, 0);
	pmu_sse_fw_clears = true;
	riscv_pmu_deleg_load(idx, RISCV_PMU_DELEG_PROBE_VALUE);
	for (int us = 0; us < RISCV_PMU_DELEG_PROBE_US && !READ_ONCE(state->fruitless); us++)
		udelay(1);
	udelay(5);

	pmu_sse_fw_clears = READ_ONCE(state->fruitless) == 1;
	pmu_sse_fw_stop(BIT(idx), SBI_PMU_STOP_FLAG_RESET);
	WRITE_ONCE(state->fruitless, 0);
	pr_info("counter delegation: a sample %s\n",
		pmu_sse_fw_clears ? "needs no PMU call" : "keeps the stop call");
}

static bool pmu_sse_has_failed(int cpu)
{
	return cpu < 0 ? !cpumask_empty(&pmu_sse_failed) : cpumask_test_cpu(cpu, &pmu_sse_failed);
}

static int pmu_sse_release(struct riscv_pmu *pmu)
{
	int cpu, err = sse_event_unregister(pmu_sse_event);

	if (err)
		return err;

	for_each_possible_cpu(cpu)
		irq_work_sync(&per_cpu(pmu_sse_cpu, cpu).recover);
	pmu_sse_event = NULL;

	return 0;
}

/* No snapshot area: the handler would overwrite it. */
static const struct riscv_pmu_route pmu_sse_route = {
	.name		= "SSE",
	.disable	= pmu_sse_disable,
	.enable		= pmu_sse_enable,
	.add		= pmu_sse_add,
	.del		= pmu_sse_del,
	.start		= pmu_sse_start,
	.stop		= pmu_sse_stop,
	.read		= pmu_sse_read,
	.probe		= pmu_sse_probe_clearing,
	.cpu_waking	= pmu_sse_cpu_waking,
	.has_failed	= pmu_sse_has_failed,
	.release	= pmu_sse_release,
};

static void pmu_sse_check_delegation(void *kept)
{
	if (!pmu_sse_irq_is_delegated())
		WRITE_ONCE(*(bool *)kept, true);
}

/* After a failure, the interrupt will do unless firmware has kept it on some CPU. */
static int pmu_sse_fall_back(int err)
{
	bool kept = err == -EBUSY;

	if (err == -EOPNOTSUPP)
		return err;

	on_each_cpu(pmu_sse_check_delegation, &kept, true);
	if (kept)
		return err;

	pr_warn("firmware refused the SSE event with error %d\n", err);

	return -EOPNOTSUPP;
}

/**
 * riscv_pmu_sse_setup() - take a PMU's overflows through SSE
 * @pmu: the PMU, complete but not yet registered with perf
 * @counters: what firmware says about each counter
 *
 * Sets the PMU's route if firmware can call the handler, even after an error.
 *
 * Return: 0, or %-EOPNOTSUPP if the caller should use the interrupt. After any
 * other error it must not: firmware has taken the interrupt on some harts.
 */
int riscv_pmu_sse_setup(struct riscv_pmu *pmu, const union sbi_pmu_ctr_info *counters)
{
	struct sse_event *event;
	unsigned int idx;
	int cpu, err;

	if (!riscv_pmu_sse_allowed || !riscv_isa_extension_available(NULL, SSCOFPMF))
		return -EOPNOTSUPP;

	event = sse_event_register(SBI_SSE_EVENT_LOCAL_PMU_OVERFLOW, SSE_PRIORITY_PMU,
				   pmu_sse_handler, pmu);
	if (event == ERR_PTR(-EOPNOTSUPP) && sse_provider_is_kvm()) {
		static_branch_enable(&pmu_sse_in_guest);
		event = sse_event_register(SBI_SSE_EVENT_KVM_PMU_OVERFLOW, SSE_PRIORITY_PMU,
					   pmu_sse_handler, pmu);
	}
	if (IS_ERR(event))
		return pmu_sse_fall_back(PTR_ERR(event));

	sse_event_set_lazy_regs(event);
	pmu_sse_pmu = pmu;
	pmu_sse_event = event;
	pmu_sse_counters = counters;
	for_each_set_bit(idx, pmu->cmask, RISCV_MAX_COUNTERS) {
		if (counters[idx].type == SBI_PMU_CTR_TYPE_HW)
			pmu_sse_hw_mask |= BIT(idx);
	}
	for_each_possible_cpu(cpu)
		per_cpu(pmu_sse_cpu, cpu).recover = IRQ_WORK_INIT_HARD(pmu_sse_recover);

	err = sse_event_enable(event);
	if (err && !pmu_sse_release(pmu))
		return pmu_sse_fall_back(err);

	pmu->route = &pmu_sse_route;

	return err ? -EIO : 0;
}

bool riscv_pmu_sse_active(void)
{
	return pmu_sse_event;
}

/* For a handler that has preempted this file's code: are the events in flux? */
bool riscv_pmu_sse_is_busy(void)
{
	return __this_cpu_read(pmu_sse_cpu.busy);
}
