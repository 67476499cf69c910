/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _RISCV_PMU_SSE_H
#define _RISCV_PMU_SSE_H

#include <linux/cleanup.h>
#include <linux/errno.h>
#include <linux/perf_event.h>
#include <linux/types.h>

struct riscv_pmu;
union sbi_pmu_ctr_info;

#ifdef CONFIG_RISCV_PMU_SBI_SSE

int riscv_pmu_sse_setup(struct riscv_pmu *pmu, const union sbi_pmu_ctr_info *counters);
bool riscv_pmu_sse_active(void);
bool riscv_pmu_sse_is_busy(void);
void riscv_pmu_sse_sample_guest(struct perf_event *event, struct perf_sample_data *data,
				struct pt_regs *regs);

extern bool riscv_pmu_sse_allowed;

static inline bool riscv_pmu_sse_needs_regs(struct perf_event *event)
{
	u64 wanted = event->attr.sample_regs_intr | event->attr.sample_regs_user;

	return wanted & (BIT(PERF_REG_RISCV_A6) | BIT(PERF_REG_RISCV_A7)) || READ_ONCE(event->prog);
}

#else

static inline bool riscv_pmu_sse_active(void) { return false; }

static inline int riscv_pmu_sse_setup(struct riscv_pmu *pmu,
				      const union sbi_pmu_ctr_info *counters)
{
	return -EOPNOTSUPP;
}

#endif /* CONFIG_RISCV_PMU_SBI_SSE */

#ifdef CONFIG_RISCV_PMU_SSE_TIMER

bool riscv_pmu_timer_setup(struct riscv_pmu *pmu, unsigned long fixed_events);
bool riscv_pmu_timer_is_available(struct perf_event *event);
void riscv_pmu_timer_hold(void);
void riscv_pmu_timer_release(void);

#else

static inline bool riscv_pmu_timer_setup(struct riscv_pmu *pmu, unsigned long fixed_events)
{
	return false;
}

static inline bool riscv_pmu_timer_is_available(struct perf_event *event) { return false; }
static inline void riscv_pmu_timer_hold(void) { }
static inline void riscv_pmu_timer_release(void) { }

#endif /* CONFIG_RISCV_PMU_SSE_TIMER */

DEFINE_LOCK_GUARD_0(riscv_pmu_timer, riscv_pmu_timer_hold(), riscv_pmu_timer_release())

#if defined(CONFIG_RISCV_PMU_SSE_WATCHDOG) && defined(CONFIG_HARDLOCKUP_DETECTOR_PERF)
void riscv_pmu_sse_watchdog_excuse(void);
#else
static inline void riscv_pmu_sse_watchdog_excuse(void) { }
#endif

#endif /* _RISCV_PMU_SSE_H */
