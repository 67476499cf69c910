// SPDX-License-Identifier: GPL-2.0
/* Unwind from every mix of some real pcs with hostile values of sp, s0 and ra. */
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <linux/stacktrace.h>
#include <linux/vmalloc.h>

#include <asm/csr.h>

/* More than any real chain has, so a walk that fills it has gone round in a circle. */
#define ROOM	200

static unsigned long entries[ROOM];

static unsigned long walk;
module_param(walk, ulong, 0);
MODULE_PARM_DESC(walk, "The address of stack_trace_save_regs(), which is not exported");

static bool ends(unsigned long pc, unsigned long sp, unsigned long s0, unsigned long ra)
{
	typeof(stack_trace_save_regs) *save = (void *)walk;
	struct pt_regs regs = { .epc = pc, .sp = sp, .s0 = s0, .ra = ra, .t0 = ra };

	return save(&regs, entries, ROOM, 0) < ROOM;
}

static int __init hostile_init(void)
{
	unsigned long *top = task_stack_page(current) + THREAD_SIZE, kept[2] = { top[-2], top[-1] };
	unsigned long vector = csr_read(CSR_TVEC), here = _RET_IP_;
	void *page = vmalloc(PAGE_SIZE);
	unsigned long loop[2] __aligned(16) = { (unsigned long)(loop + 2), here };
	const unsigned long pcs[] = {
		here, vector, vector + 64, (unsigned long)memset, (unsigned long)memset + 2,
		(unsigned long)vfree, (unsigned long)ends, (unsigned long)memmove + 1,
	};
	const unsigned long values[] = {
		0, 1, 16, -16, here, vector + 64, TASK_SIZE / 2,
		(unsigned long)page + PAGE_SIZE + 16, (unsigned long)top - THREAD_SIZE,
		(unsigned long)(loop + 2), (unsigned long)loop,
		(unsigned long)top, (unsigned long)(top - 2), (unsigned long)(top + 2),
	};
	const int n = ARRAY_SIZE(values);
	bool ok = true;

	/* A record at the top that returns to the entry code, whose pt_regs would lie beyond. */
	top[-2] = 0;
	top[-1] = vector + 64;
	for (int pc = 0; pc < ARRAY_SIZE(pcs); pc++) {
		for (int i = 0; i < n * n * n; i++)
			ok &= ends(pcs[pc], values[i % n], values[i / n % n], values[i / n / n]);
	}
	top[-2] = kept[0];
	top[-1] = kept[1];
	vfree(page);

	return ok ? 0 : -ELOOP;
}
module_init(hostile_init);

MODULE_DESCRIPTION("Unwinds from hostile registers");
MODULE_LICENSE("GPL");
