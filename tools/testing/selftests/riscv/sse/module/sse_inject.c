// SPDX-License-Identifier: GPL-2.0
/*
 * Keep both software events coming, on every CPU, for as long as the module is
 * loaded. Suspend, kexec or hotplug can then be tried under fire, and
 * /sys/kernel/debug/sse_events shows whether delivery has come back.
 */

#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/riscv_sbi_sse.h>

static bool crash;
module_param(crash, bool, 0600);
MODULE_PARM_DESC(crash, "Panic in a local event, nested in a global one, to test kdump");

static struct sse_event *local, *global;
static struct task_struct *injector;
static int doomed_cpu = -1;

static int local_handler(u32 id, void *arg, struct pt_regs *regs)
{
	if (READ_ONCE(doomed_cpu) == smp_processor_id())
		panic("sse_inject: crash in a handler, as requested");

	return 0;
}

static int global_handler(u32 id, void *arg, struct pt_regs *regs)
{
	/*
	 * Not under a lock that another CPU could wait for with interrupts off.
	 * This module has borrowed the NMI that would stop such a CPU.
	 */
	if (READ_ONCE(crash) && !regs_irqs_disabled(regs))
		WRITE_ONCE(doomed_cpu, smp_processor_id());
	sse_event_inject(local, smp_processor_id());

	return 0;
}

/* Not freezable, so it runs until the last moment of a suspend. */
static int inject(void *unused)
{
	unsigned int cpu;

	while (!kthread_should_stop()) {
		for_each_online_cpu(cpu)
			sse_event_inject(local, cpu);
		sse_event_inject(global, 0);
		usleep_range(2000, 4000);
	}

	return 0;
}

static void drop_event(struct sse_event *event)
{
	/* Firmware can call the handler until this succeeds. */
	while (!IS_ERR_OR_NULL(event) && sse_event_unregister(event))
		msleep(1000);
}

static void sse_inject_exit(void)
{
	if (!IS_ERR_OR_NULL(injector))
		kthread_stop(injector);
	drop_event(global);
	drop_event(local);
}
module_exit(sse_inject_exit);

static int __init sse_inject_init(void)
{
	int err;

	local = sse_event_register(SBI_SSE_EVENT_LOCAL_SOFTWARE, 0x100000, local_handler, NULL);
	global = sse_event_register(SBI_SSE_EVENT_GLOBAL_SOFTWARE, 0x200000, global_handler, NULL);
	err = PTR_ERR_OR_ZERO(local) ?: PTR_ERR_OR_ZERO(global) ?:
	      sse_event_enable(local) ?: sse_event_enable(global);
	if (!err) {
		injector = kthread_run(inject, NULL, "sse_inject");
		err = PTR_ERR_OR_ZERO(injector);
	}
	if (err)
		sse_inject_exit();

	return err;
}
module_init(sse_inject_init);

MODULE_DESCRIPTION("Injects SSE events continuously");
MODULE_LICENSE("GPL");
