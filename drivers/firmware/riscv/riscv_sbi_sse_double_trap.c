// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turn a double trap into a register dump and a panic.
 *
 * A trap in handle_exception(), before the registers are saved, enters it again
 * and again. With Ssdbltrp it goes to firmware instead, which sends an event.
 *
 * A kernel that does not clear sstatus.SDT cannot run with the feature on, so
 * every way into another kernel must turn it off.
 */

#define pr_fmt(fmt) "sse: " fmt

#include <linux/cpuhotplug.h>
#include <linux/export.h>
#include <linux/init.h>
#include <linux/panic.h>
#include <linux/printk.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/sched/debug.h>
#include <linux/syscore_ops.h>

#include <asm/sse_nmi.h>
#include <asm/stacktrace.h>

static struct sse_event *double_trap_event __ro_after_init;
static struct cpumask double_trap_cpus;

static int double_trap_handler(u32 id, void *arg, struct pt_regs *regs)
{
	unsigned long flags = SBI_SSE_INTERRUPTED_SDT;
	struct pt_regs first = *regs;

	/* Injected by a test or by an earlier kernel, and left pending. */
	sse_event_fetch_attr(double_trap_event, regs, SBI_SSE_ATTR_INTERRUPTED_FLAGS, &flags);
	if (!(flags & SBI_SSE_INTERRUPTED_SDT))
		return 0;

	console_verbose();
	pr_emerg("Double trap. The cause and badaddr below are the first trap's.\n");
	show_regs(regs);

	if (!sse_event_fetch_attr(double_trap_event, regs, SBI_SSE_ATTR_INTERRUPTED_SEPC,
				  &first.epc)) {
		pr_emerg("The first trap was at %pS\n", (void *)first.epc);
		if (flags & SBI_SSE_INTERRUPTED_SPP)
			dump_backtrace(&first, NULL, KERN_EMERG);
	}

	/* Not nmi_panic(), which may return: the instruction would only trap again. */
	panic("Double trap");
}

static int double_trap_cpu_online(unsigned int cpu)
{
	int err = sbi_fwft_set(SBI_FWFT_DOUBLE_TRAP, 1, 0);

	assign_bit(cpu, cpumask_bits(&double_trap_cpus), !err);
	if (err)
		pr_warn_once("CPU%u: cannot have double traps reported: %d\n", cpu, err);

	return 0;
}

/* For this CPU. Any context. */
static void double_trap_disable(void *unused)
{
	if (cpumask_test_and_clear_cpu(raw_smp_processor_id(), &double_trap_cpus))
		sbi_fwft_set(SBI_FWFT_DOUBLE_TRAP, 0, 0);
}

/* Would a double trap on this CPU be reported? Preemption must be off. */
bool riscv_double_trap_enabled(void)
{
	return cpumask_test_cpu(smp_processor_id(), &double_trap_cpus) &&
	       sse_event_is_live(double_trap_event);
}
EXPORT_SYMBOL_GPL(riscv_double_trap_enabled);

static int double_trap_cpu_offline(unsigned int cpu)
{
	double_trap_disable(NULL);

	return 0;
}

/* The other CPUs are offline. After hibernation, the firmware is a fresh one. */
static int double_trap_suspend(void *unused)
{
	return double_trap_cpu_offline(smp_processor_id());
}

static void double_trap_resume(void *unused)
{
	double_trap_cpu_online(smp_processor_id());
}

static const struct syscore_ops double_trap_syscore_ops = {
	.suspend	= double_trap_suspend,
	.resume		= double_trap_resume,
};

static struct syscore double_trap_syscore = { .ops = &double_trap_syscore_ops };

static int __init double_trap_init(void)
{
	struct sse_event *event;
	int err;

	event = sse_event_register(SBI_SSE_EVENT_LOCAL_DOUBLE_TRAP, SSE_PRIORITY_DOUBLE_TRAP,
				   double_trap_handler, NULL);
	if (event == ERR_PTR(-EOPNOTSUPP))
		return 0;

	err = PTR_ERR_OR_ZERO(event);
	if (err)
		goto fail;

	double_trap_event = event;
	sse_event_set_shutdown(event, double_trap_disable);
	err = sse_event_enable(event) ?:
	      cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "riscv/double-trap:online",
				double_trap_cpu_online, double_trap_cpu_offline);
	if (err < 0) {
		sse_event_unregister(event);
		double_trap_event = NULL;
		goto fail;
	}

	sse_event_set_lendable(event);
	register_syscore(&double_trap_syscore);
	if (!cpumask_empty(&double_trap_cpus))
		pr_info("double trap handler installed\n");

	return 0;

fail:
	pr_err("no double trap handler: %d\n", err);
	return err;
}
subsys_initcall(double_trap_init);
