// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counters that firmware has delegated with Smcdeleg and Ssccfg.
 *
 * Firmware matches an event to a counter and writes its selector. From then on
 * the counter can be driven through SBI or through CSRs, in any mix.
 *
 * A counter whose event is scheduled out is "parked": it is stopped, but not
 * released, so that the same request gets it back without firmware. All parked
 * counters are released before firmware is asked for another, which thus
 * chooses as freely as it would without this.
 */

#define pr_fmt(fmt) "riscv-pmu-sbi: " fmt

#include <linux/bitops.h>
#include <linux/cleanup.h>
#include <linux/cpufeature.h>
#include <linux/delay.h>
#include <linux/init.h>
#include <linux/kstrtox.h>
#include <linux/perf/riscv_pmu.h>
#include <linux/syscore_ops.h>

#include <asm/asm-extable.h>
#include <asm/sbi.h>

#include "riscv_pmu_deleg.h"

#define PMU_DELEG_FIRST		(CSR_HPMCOUNTER3 - CSR_CYCLE)
#define PMU_DELEG_END		(CSR_HPMCOUNTER31 - CSR_CYCLE + 1)

/* What firmware was asked to match */
struct pmu_deleg_request {
	unsigned long counters;
	unsigned long flags;
	unsigned long event_idx;
	u64 data;
};

/**
 * struct pmu_deleg_cpu - one hart's counters
 * @delegated: those that it can write
 * @matched: those that have not been through a low-power state since their match
 * @parked: those of @matched that no event uses
 * @requests: for each of @matched
 */
struct pmu_deleg_cpu {
	unsigned long delegated;
	unsigned long matched;
	unsigned long parked;
	struct pmu_deleg_request requests[PMU_DELEG_END];
};

DEFINE_STATIC_KEY_FALSE(riscv_pmu_deleg_key);
DEFINE_PER_CPU(unsigned long, riscv_pmu_deleg_ready);
static DEFINE_PER_CPU(struct pmu_deleg_cpu, pmu_deleg_cpu);

/* The programmable counters that SBI numbers as the CSRs do */
static unsigned long pmu_deleg_candidates __read_mostly;
static bool pmu_deleg_allowed __ro_after_init = true;

static int __init pmu_deleg_param(char *value)
{
	return !kstrtobool(value, &pmu_deleg_allowed);
}
__setup("riscv_pmu_deleg=", pmu_deleg_param);

static long pmu_deleg_fw_start(unsigned int idx)
{
	return sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_START, idx, 1, 0, 0, 0, 0).error;
}

static long pmu_deleg_fw_stop(unsigned int idx, unsigned long flags)
{
	return sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_STOP, idx, 1, flags, 0, 0, 0).error;
}

/*
 * Start a counter from @value, able to overflow.
 *
 * An NMI can arrive between another user's write of siselect and its access
 * to sireg, so this restores siselect.
 */
void riscv_pmu_deleg_load(unsigned int idx, u64 value)
{
	unsigned long select = csr_swap(CSR_SISELECT, SISELECT_SSCCFG_BASE + idx);

	/* Not csr_clear(), which QEMU 11.1 refuses on these registers. */
	csr_write(CSR_SIREG2, csr_read(CSR_SIREG2) & ~HPMEVENT_OF);
	csr_write(CSR_SIREG, value);
	csr_write(CSR_SISELECT, select);
	csr_clear(CSR_SCOUNTINHIBIT, BIT(idx));
}

/* Firmware has matched or started this counter, and so has written its selector. */
void riscv_pmu_deleg_configured(unsigned int idx)
{
	if (riscv_pmu_deleg_active())
		__this_cpu_or(riscv_pmu_deleg_ready,
			      BIT(idx) & __this_cpu_read(pmu_deleg_cpu.delegated));
}

/* Call before asking firmware for a counter. */
void riscv_pmu_deleg_release(void)
{
	struct pmu_deleg_cpu *state = this_cpu_ptr(&pmu_deleg_cpu);

	for (; state->parked; state->parked &= state->parked - 1)
		pmu_deleg_fw_stop(__ffs(state->parked), SBI_PMU_STOP_FLAG_RESET);
}

bool __riscv_pmu_deleg_park(unsigned int idx)
{
	struct pmu_deleg_cpu *state = this_cpu_ptr(&pmu_deleg_cpu);

	if (!(state->matched & BIT(idx)))
		return false;

	csr_set(CSR_SCOUNTINHIBIT, BIT(idx));
	state->parked |= BIT(idx);

	return true;
}

/*
 * SBI's match of one of @counters, which firmware need not see if it is a repeat.
 * With other counters on offer it is not: firmware might leave this one to an
 * event that can use no other.
 */
struct sbiret riscv_pmu_deleg_match(unsigned long counters, unsigned long flags,
				    unsigned long event_idx, u64 data)
{
	struct pmu_deleg_cpu *state = this_cpu_ptr(&pmu_deleg_cpu);
	struct sbiret ret;

	for (unsigned long left = state->parked & counters; left; left &= left - 1) {
		unsigned int idx = __ffs(left);
		const struct pmu_deleg_request *old = &state->requests[idx];

		if (old->counters == counters && old->flags == flags &&
		    old->event_idx == event_idx && old->data == data) {
			state->parked &= ~BIT(idx);
			return (struct sbiret) { .value = idx };
		}
	}

	riscv_pmu_deleg_release();
	ret = sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_CFG_MATCH, 0, counters, flags, event_idx,
			data, 0);
	if (!ret.error && ret.value < PMU_DELEG_END && state->delegated & BIT(ret.value)) {
		state->requests[ret.value] = (struct pmu_deleg_request) {
			counters, flags, event_idx, data
		};
		state->matched |= BIT(ret.value);
	}

	return ret;
}

/* The hart may lose, or has lost, what its counters hold. */
void riscv_pmu_deleg_forget(void)
{
	if (!riscv_pmu_deleg_active())
		return;

	riscv_pmu_deleg_release();
	__this_cpu_write(pmu_deleg_cpu.matched, 0);
	__this_cpu_write(riscv_pmu_deleg_ready, 0);
}

/* Leave no counter in use for the next kernel. The other CPUs go offline. */
static void pmu_deleg_shutdown(void *data)
{
	guard(irqsave)();
	riscv_pmu_deleg_forget();
}

static const struct syscore_ops pmu_deleg_syscore_ops = { .shutdown = pmu_deleg_shutdown };
static struct syscore pmu_deleg_syscore = { .ops = &pmu_deleg_syscore_ops };

/* The counters that are delegated and stopped. The CSRs trap unless firmware allows them. */
static unsigned long pmu_deleg_stopped(void)
{
	unsigned long stopped = 0, select;

	asm volatile("1:	csrr	%1, " __stringify(CSR_SISELECT) "\n"
		     "2:	csrr	%0, " __stringify(CSR_SCOUNTINHIBIT) "\n"
		     "3:\n"
		     _ASM_EXTABLE(1b, 3b)
		     _ASM_EXTABLE(2b, 3b)
		     : "+r" (stopped), "=&r" (select) : : "memory");

	return stopped & pmu_deleg_candidates;
}

/* Also after a sleep, which may have ended under other firmware. No counter may run. */
void riscv_pmu_deleg_cpu_starting(void)
{
	if (!riscv_pmu_deleg_active())
		return;

	__this_cpu_write(pmu_deleg_cpu.delegated, pmu_deleg_stopped());
	riscv_pmu_deleg_forget();
}

/* Have one of these counters count something that happens all the time. */
static int pmu_deleg_match_any(unsigned long counters)
{
	for (int id = SBI_PMU_HW_CPU_CYCLES; counters && id <= SBI_PMU_HW_INSTRUCTIONS; id++) {
		struct sbiret ret = sbi_ecall(SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_CFG_MATCH, 0,
					      counters, 0, id, 0, 0);

		if (ret.error)
			continue;
		if (ret.value < PMU_DELEG_END && counters & BIT(ret.value))
			return ret.value;
		pmu_deleg_fw_stop(ret.value, SBI_PMU_STOP_FLAG_RESET);
	}

	return -ENOENT;
}

/* For a probe, which releases the counter through firmware. No event may be in use. */
int riscv_pmu_deleg_match_any(void)
{
	return pmu_deleg_match_any(__this_cpu_read(pmu_deleg_cpu.delegated));
}

/* Returns what is wrong, if anything. */
static const char *pmu_deleg_try_counter(unsigned int idx)
{
	csr_clear(CSR_IP, BIT(IRQ_PMU_OVF));
	riscv_pmu_deleg_load(idx, RISCV_PMU_DELEG_PROBE_VALUE);
	for (int us = 0; !(csr_read(CSR_IP) & BIT(IRQ_PMU_OVF)); us++) {
		if (us == RISCV_PMU_DELEG_PROBE_US)
			return "a counter that the kernel has started does not interrupt";
		udelay(1);
	}
	csr_clear(CSR_IP, BIT(IRQ_PMU_OVF));

	if (pmu_deleg_fw_stop(idx, 0) || !(pmu_deleg_stopped() & BIT(idx)))
		return "firmware does not stop a counter that the kernel has started";

	pmu_deleg_fw_start(idx);
	csr_set(CSR_SCOUNTINHIBIT, BIT(idx));
	if (pmu_deleg_fw_start(idx) || pmu_deleg_stopped() & BIT(idx))
		return "firmware does not start a counter that the kernel has stopped";

	return NULL;
}

static const char *pmu_deleg_probe(unsigned long *delegated)
{
	const char *fault;
	unsigned int each;
	int idx;

	guard(irqsave)();

	/* An earlier kernel may have left them in use. */
	for_each_set_bit(each, &pmu_deleg_candidates, PMU_DELEG_END)
		pmu_deleg_fw_stop(each, SBI_PMU_STOP_FLAG_RESET);

	*delegated = pmu_deleg_stopped();
	if (!*delegated)
		return "firmware has not delegated any";

	idx = pmu_deleg_match_any(*delegated);
	if (idx < 0)
		return "no programmable counter counts cycles or instructions";

	fault = pmu_deleg_try_counter(idx);
	pmu_deleg_fw_stop(idx, SBI_PMU_STOP_FLAG_RESET);
	csr_set(CSR_SCOUNTINHIBIT, BIT(idx));

	return fault;
}

/**
 * riscv_pmu_deleg_setup() - use the delegation, if there is one and it works
 * @pmu: the PMU, not yet registered with perf
 * @counters: what firmware says about each counter
 */
void riscv_pmu_deleg_setup(struct riscv_pmu *pmu, const union sbi_pmu_ctr_info *counters)
{
	unsigned int idx = PMU_DELEG_FIRST;
	unsigned long delegated;
	const char *fault;

	if (!pmu_deleg_allowed || !riscv_isa_extension_available(NULL, SSCCFG) ||
	    !riscv_isa_extension_available(NULL, SSCOFPMF))
		return;

	for_each_set_bit_from(idx, pmu->cmask, PMU_DELEG_END) {
		if (counters[idx].type == SBI_PMU_CTR_TYPE_HW &&
		    counters[idx].csr == CSR_CYCLE + idx)
			pmu_deleg_candidates |= BIT(idx);
	}

	fault = pmu_deleg_probe(&delegated);
	if (fault) {
		pr_info("counter delegation: off, %s\n", fault);
		return;
	}

	register_syscore(&pmu_deleg_syscore);
	static_branch_enable(&riscv_pmu_deleg_key);
	pr_info("counter delegation: %lu counters\n", hweight_long(delegated));
}
