// SPDX-License-Identifier: GPL-2.0
/* The module that the sweep loads. The loader patches code in it that the handler then runs. */

#include <linux/module.h>
#include <linux/rcupdate.h>

#include "sse_sweep.h"

static bool visit(void)
{
	return static_branch_unlikely(&sweep_key);
}

static int __init sse_visitor_init(void)
{
	WRITE_ONCE(sweep_visitor, visit);

	return 0;
}
module_init(sse_visitor_init);

static void __exit sse_visitor_exit(void)
{
	WRITE_ONCE(sweep_visitor, NULL);
	synchronize_rcu_expedited();
}
module_exit(sse_visitor_exit);

MODULE_DESCRIPTION("Is loaded while SSE events land");
MODULE_LICENSE("GPL");
