// SPDX-License-Identifier: GPL-2.0
/* Loading this makes every CPU panic at once, with interrupts off. */

#include <linux/module.h>
#include <linux/smp.h>

static void panic_together(void *unused)
{
	static atomic_t arrived;

	atomic_inc(&arrived);
	while (atomic_read(&arrived) < num_online_cpus())
		cpu_relax();

	panic("all at once");
}

static int __init panics_init(void)
{
	on_each_cpu(panic_together, NULL, true);

	return 0;
}
module_init(panics_init);

MODULE_DESCRIPTION("Panics on every CPU");
MODULE_LICENSE("GPL");
