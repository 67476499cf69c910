// SPDX-License-Identifier: GPL-2.0-only
/* this_cpu operations in SSE handlers, and under them. */

#include <linux/cleanup.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/smp.h>

#include "percpu_test.h"

static struct sse_event *event;
static atomic_t handled;
static u8 gpr_in_handler;

static int bump_handler(u32 id, void *arg, struct pt_regs *regs)
{
	gpr_in_handler = READ_ONCE(current_thread_info()->percpu_gpr);
	totals_bump();
	atomic_inc(&handled);

	return 0;
}

static void inject(unsigned int cpu)
{
	for_each_online_cpu(cpu)
		sse_event_inject(event, cpu);
}

static void disable(void)
{
	sse_event_disable(event);
}

static void percpu_test_totals_under_sse(struct kunit *test)
{
	totals_run(test, inject, disable);
	KUNIT_EXPECT_GT(test, atomic_read(&handled), 0);
}

#ifdef CONFIG_SMP
/* Inject the event from inside a section. Returns the section's record after that. */
static unsigned long section_with_event(unsigned long hartid, unsigned long *address)
{
	register unsigned long a0 asm("a0") = SBI_SSE_EVENT_LOCAL_SOFTWARE;
	register unsigned long a1 asm("a1") = hartid;
	register unsigned long a6 asm("a6") = SBI_EXT_SSE_INJECT;
	register unsigned long a7 asm("a7") = SBI_EXT_SSE;
	unsigned long ptr, record;

	asm volatile(__PCPU_BEGIN(ptr, pcp, gpr, off)
		     "	ecall\n"
		     "	lbu	%[record], %[gpr](tp)\n"
		     __PCPU_END(gpr)
		     : [ptr] "=&r" (ptr), [record] "=&r" (record), "+&r" (a0), "+&r" (a1)
		     : __PCPU_INPUTS(0UL, pcp, gpr, off), "r" (a6), "r" (a7) : "memory");
	*address = ptr;

	return record;
}

static void percpu_test_event_in_section(struct kunit *test)
{
	unsigned long gpr, address, offset;
	int events;

	scoped_guard(preempt) {
		offset = per_cpu_offset(smp_processor_id());
		events = atomic_read(&handled);
		gpr = section_with_event(cpuid_to_hartid_map(smp_processor_id()), &address);
		events = atomic_read(&handled) - events;
	}

	KUNIT_EXPECT_GT(test, events, 0);
	KUNIT_EXPECT_EQ(test, gpr_in_handler, 0);
	KUNIT_EXPECT_NE(test, gpr, 0);
	KUNIT_EXPECT_EQ(test, address, offset);
}
#endif

static void release_event(void *unused)
{
	WARN_ON(sse_event_unregister(event));
}

static int sse_case_init(struct kunit *test)
{
	atomic_set(&handled, 0);
	event = sse_event_register(SBI_SSE_EVENT_LOCAL_SOFTWARE, 0, bump_handler, NULL);
	if (event == ERR_PTR(-EOPNOTSUPP) || event == ERR_PTR(-EEXIST))
		kunit_skip(test, "the firmware lacks the event, or another client has it");

	return PTR_ERR_OR_ZERO(event) ?: kunit_add_action_or_reset(test, release_event, NULL) ?:
	       sse_event_enable(event);
}

static struct kunit_case sse_cases[] = {
	KUNIT_CASE_SLOW(percpu_test_totals_under_sse),
#ifdef CONFIG_SMP
	KUNIT_CASE(percpu_test_event_in_section),
#endif
	{}
};

static struct kunit_suite sse_suite = {
	.name = "riscv_percpu_sse",
	.init = sse_case_init,
	.test_cases = sse_cases,
};

kunit_test_suite(sse_suite);
