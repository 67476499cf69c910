// SPDX-License-Identifier: GPL-2.0
/* Loading this wedges the CPU, with interrupts off. */
#include <linux/module.h>

static noinline void __noreturn wedged_here(void)
{
	for (;;)
		cpu_relax();
}

static int wedge_init(void)
{
	pr_info("wedging\n");
	local_irq_disable();
	wedged_here();
}
module_init(wedge_init);

MODULE_DESCRIPTION("Wedge a CPU");
MODULE_LICENSE("GPL");
