// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the perf hard-lockup detector needs from RISC-V. A counter overflow is an
 * NMI only if it comes through SSE.
 */

#include <linux/init.h>
#include <linux/nmi.h>
#include <linux/suspend.h>
#include <linux/units.h>

#include "riscv_pmu_sse.h"

/*
 * There is no portable way to learn the clock rate, so assume 1 GHz. A slower
 * CPU notices a lockup later. On a faster one HARDLOCKUP_CHECK_TIMESTAMP ignores
 * the overflows that come early, up to nine in a row.
 */
u64 hw_nmi_get_sample_period(int watchdog_thresh)
{
	return (u64)watchdog_thresh * HZ_PER_GHZ;
}

bool __init arch_perf_nmi_is_available(void)
{
	return riscv_pmu_sse_active();
}

/*
 * Called for each overflow. The detector's timer stands still in suspend-to-idle,
 * and the cycle counter need not.
 */
void riscv_pmu_sse_watchdog_excuse(void)
{
	if (idle_should_enter_s2idle())
		arch_touch_nmi_watchdog();
}

/* The detector first asks long before the PMU is probed. */
static int __init riscv_pmu_watchdog_init(void)
{
	lockup_detector_retry_init();

	return 0;
}
late_initcall(riscv_pmu_watchdog_init);
