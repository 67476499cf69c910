// SPDX-License-Identifier: GPL-2.0-only
/* In a KVM guest, answer the NMI that the operator sends through the VMM. */

#define pr_fmt(fmt) "sse: " fmt

#include <linux/init.h>
#include <linux/moduleparam.h>
#include <linux/panic.h>
#include <linux/printk.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/sched/debug.h>

static bool sse_kvm_panic;
module_param_named(panic, sse_kvm_panic, bool, 0644);
MODULE_PARM_DESC(panic, "Panic on an NMI from the VMM");

/* One that is pending at first was for an earlier kernel, and must not end a crash kernel. */
static bool sse_kvm_armed;

static int sse_kvm_nmi_handler(u32 id, void *arg, struct pt_regs *regs)
{
	unsigned long flags;

	printk_cpu_sync_get_irqsave(flags);
	pr_emerg("NMI from the VMM on CPU%d\n", smp_processor_id());
	show_regs(regs);
	printk_cpu_sync_put_irqrestore(flags);

	if (READ_ONCE(sse_kvm_panic) && READ_ONCE(sse_kvm_armed))
		nmi_panic(regs, "NMI from the VMM");

	return 0;
}

static int __init sse_kvm_nmi_init(void)
{
	struct sse_event *event;
	int err;

	if (!sse_provider_is_kvm())
		return 0;

	/* With its lower ID, it preempts the cross-CPU NMI too. */
	event = sse_event_register(SBI_SSE_EVENT_KVM_NMI, SSE_PRIORITY_NMI,
				   sse_kvm_nmi_handler, NULL);
	if (event == ERR_PTR(-EOPNOTSUPP))
		return 0;

	err = PTR_ERR_OR_ZERO(event) ?: sse_event_enable(event);
	if (err)
		pr_err("no NMI from the VMM: %d\n", err);
	WRITE_ONCE(sse_kvm_armed, true);

	return err;
}
subsys_initcall(sse_kvm_nmi_init);
