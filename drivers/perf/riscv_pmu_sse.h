/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _RISCV_PMU_SSE_H
#define _RISCV_PMU_SSE_H

#include <linux/errno.h>
#include <linux/types.h>

struct riscv_pmu;
union sbi_pmu_ctr_info;

#ifdef CONFIG_RISCV_PMU_SBI_SSE

int riscv_pmu_sse_setup(struct riscv_pmu *pmu, const union sbi_pmu_ctr_info *counters);
bool riscv_pmu_sse_active(void);

#else

static inline int riscv_pmu_sse_setup(struct riscv_pmu *pmu,
				      const union sbi_pmu_ctr_info *counters)
{
	return -EOPNOTSUPP;
}

#endif /* CONFIG_RISCV_PMU_SBI_SSE */

#if defined(CONFIG_RISCV_PMU_SSE_WATCHDOG) && defined(CONFIG_HARDLOCKUP_DETECTOR_PERF)
void riscv_pmu_sse_watchdog_excuse(void);
#else
static inline void riscv_pmu_sse_watchdog_excuse(void) { }
#endif

#endif /* _RISCV_PMU_SSE_H */
