/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _RISCV_PMU_DELEG_H
#define _RISCV_PMU_DELEG_H

#include <linux/bits.h>
#include <linux/errno.h>
#include <linux/jump_label.h>
#include <linux/percpu.h>
#include <linux/types.h>

#include <asm/csr.h>
#include <asm/sbi.h>

/* A probe's counter overflows at once, but an emulator may take its time to notice. */
#define RISCV_PMU_DELEG_PROBE_VALUE	(-100ULL)
#define RISCV_PMU_DELEG_PROBE_US	500000

struct riscv_pmu;
union sbi_pmu_ctr_info;

/*
 * Those functions that return a bool and change counters return false, having
 * done nothing, if the caller has to ask firmware. All need interrupts off.
 */
#ifdef CONFIG_RISCV_PMU_DELEG

DECLARE_STATIC_KEY_FALSE(riscv_pmu_deleg_key);
/* The delegated counters that hold their event's selector */
DECLARE_PER_CPU(unsigned long, riscv_pmu_deleg_ready);

void riscv_pmu_deleg_setup(struct riscv_pmu *pmu, const union sbi_pmu_ctr_info *counters);
void riscv_pmu_deleg_cpu_starting(void);
void riscv_pmu_deleg_forget(void);
void riscv_pmu_deleg_configured(unsigned int idx);
void riscv_pmu_deleg_load(unsigned int idx, u64 value);
int riscv_pmu_deleg_match_any(void);
void riscv_pmu_deleg_release(void);

static __always_inline bool riscv_pmu_deleg_active(void)
{
	return static_branch_unlikely(&riscv_pmu_deleg_key);
}

static __always_inline bool riscv_pmu_deleg_covers(u64 counters)
{
	return riscv_pmu_deleg_active() && !(counters & ~__this_cpu_read(riscv_pmu_deleg_ready));
}

#else

static inline void riscv_pmu_deleg_setup(struct riscv_pmu *pmu,
					 const union sbi_pmu_ctr_info *counters) { }
static inline void riscv_pmu_deleg_cpu_starting(void) { }
static inline void riscv_pmu_deleg_forget(void) { }
static inline void riscv_pmu_deleg_configured(unsigned int idx) { }
static inline void riscv_pmu_deleg_load(unsigned int idx, u64 value) { }
static inline int riscv_pmu_deleg_match_any(void) { return -ENOENT; }
static inline void riscv_pmu_deleg_release(void) { }
static inline bool riscv_pmu_deleg_active(void) { return false; }
static inline bool riscv_pmu_deleg_covers(u64 counters) { return false; }

#endif /* CONFIG_RISCV_PMU_DELEG */

/* Only if riscv_pmu_deleg_active() */
bool __riscv_pmu_deleg_park(unsigned int idx);
struct sbiret riscv_pmu_deleg_match(unsigned long counters, unsigned long flags,
				    unsigned long event_idx, u64 data);

/* Stop a counter, in place of releasing it. */
static __always_inline bool riscv_pmu_deleg_park(unsigned int idx)
{
	return riscv_pmu_deleg_active() && __riscv_pmu_deleg_park(idx);
}

static __always_inline bool riscv_pmu_deleg_stop(u64 counters)
{
	if (!riscv_pmu_deleg_covers(counters))
		return false;

	csr_set(CSR_SCOUNTINHIBIT, counters);

	return true;
}

/* Let the counters go on from where they stopped. */
static __always_inline bool riscv_pmu_deleg_resume(u64 counters)
{
	if (!riscv_pmu_deleg_covers(counters))
		return false;

	csr_clear(CSR_SCOUNTINHIBIT, counters);

	return true;
}

static __always_inline bool riscv_pmu_deleg_start(unsigned int idx, u64 value)
{
	if (!riscv_pmu_deleg_covers(BIT_ULL(idx)))
		return false;

	riscv_pmu_deleg_load(idx, value);

	return true;
}

#endif /* _RISCV_PMU_DELEG_H */
