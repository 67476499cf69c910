// SPDX-License-Identifier: GPL-2.0
/* A function that every SSE handler on CPU 0 calls, and in which kgdb can put a breakpoint. */
#include <linux/module.h>
#include <linux/pgtable.h>
#include <linux/sched.h>
#include <linux/tracepoint.h>

static unsigned long calls;
module_param(calls, ulong, 0444);

static noinline void debuggee_step(void)
{
	WRITE_ONCE(calls, calls + 1);
}

static void on_event(void *data, u32 id, struct pt_regs *regs)
{
	if (!smp_processor_id())
		debuggee_step();
}

static void hook(struct tracepoint *point, void *unused)
{
	if (!strcmp(point->name, "sse_handler_entry"))
		tracepoint_probe_register(point, on_event, NULL);
}

/* kgdb cannot write to read-only text on RISC-V, and the debug kernel has no other. */
static int __init debuggee_init(void)
{
	unsigned long at = (unsigned long)debuggee_step;
	pud_t *pud = pud_offset(p4d_offset(pgd_offset(current->mm, at), at), at);
	pte_t *pte = pte_offset_kernel(pmd_offset(pud, at), at);

	set_pte(pte, __pte(pte_val(ptep_get(pte)) | _PAGE_WRITE | _PAGE_DIRTY));
	for_each_kernel_tracepoint(hook, NULL);

	return 0;
}
module_init(debuggee_init);

MODULE_DESCRIPTION("A place for a breakpoint in an SSE handler");
MODULE_LICENSE("GPL");
