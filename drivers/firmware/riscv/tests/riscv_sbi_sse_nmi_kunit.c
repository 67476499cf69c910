// SPDX-License-Identifier: GPL-2.0-only
/*
 * KUnit tests for the cross-CPU NMI, against the real firmware. A backtrace or
 * round-up request that nobody is waiting for does nothing.
 */

#include <kunit/test.h>
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/iopoll.h>
#include <linux/kprobes.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/stop_machine.h>

#include <asm/sse_nmi.h>

#define LOCAL		SBI_SSE_EVENT_LOCAL_SOFTWARE
#define WAIT_US		(10 * USEC_PER_SEC)

static bool taken(unsigned int cpu, enum riscv_nmi_request request)
{
	bool pending;

	return !read_poll_timeout_atomic(riscv_nmi_pending, pending, !pending, 1, WAIT_US, false,
					 cpu, request);
}

static bool reaches(unsigned int cpu)
{
	return !riscv_nmi_send(cpu, RISCV_NMI_BACKTRACE) && taken(cpu, RISCV_NMI_BACKTRACE);
}

/* Every other CPU sends bursts to the first. All have interrupts off. */
static int send_bursts(void *data)
{
	unsigned int cpu = smp_processor_id(), target = cpumask_first(cpu_online_mask);
	enum riscv_nmi_request request = cpu & 1 ? RISCV_NMI_BACKTRACE : RISCV_NMI_KGDB_ROUNDUP;
	unsigned int burst = (unsigned long)data;

	for (int i = 1; i <= 200 && cpu != target; i++) {
		int err = riscv_nmi_send(target, request);

		if (err)
			return err;
		if (i % burst == 0 && !taken(target, request))
			return -ETIMEDOUT;
	}

	return 0;
}

static void sse_nmi_test_several_senders(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, stop_machine(send_bursts, (void *)1, cpu_online_mask), 0);
}

static void sse_nmi_test_full_queue(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, stop_machine(send_bursts, (void *)100, cpu_online_mask), 0);
}

static unsigned int answered, unanswered;

/* The last CPU dawdles in stop_machine(), and then wants to hear from the first. */
static int straggle(struct kprobe *probe, struct pt_regs *regs)
{
	if (smp_processor_id() != cpumask_last(cpu_online_mask) || !regs_irqs_disabled(regs) ||
	    unanswered)
		return 0;

	mdelay(50);
	if (reaches(cpumask_first(cpu_online_mask)))
		answered++;
	else
		unanswered++;

	return 0;
}

static void sse_nmi_test_straggler_in_patch_text(struct kunit *test)
{
	struct kprobe probe = { .symbol_name = "stop_machine_yield", .pre_handler = straggle };

	if (!IS_ENABLED(CONFIG_KPROBES))
		kunit_skip(test, "needs CONFIG_KPROBES");

	answered = 0;
	unanswered = 0;
	KUNIT_ASSERT_EQ(test, register_kprobe(&probe), 0);
	unregister_kprobe(&probe);
	KUNIT_EXPECT_GT(test, answered, 0);
	KUNIT_EXPECT_EQ(test, unanswered, 0);
}

static int count_event(u32 id, void *count, struct pt_regs *regs)
{
	atomic_inc(count);

	return 0;
}

static void sse_nmi_test_loan(struct kunit *test)
{
	unsigned int cpu = cpumask_last(cpu_online_mask);
	struct sse_event *event;
	static atomic_t count;
	int before, now;

	event = sse_event_register(LOCAL, 0, count_event, &count);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, event);
	KUNIT_EXPECT_EQ(test, sse_event_enable(event), 0);

	before = atomic_read(&count);
	KUNIT_EXPECT_EQ(test, sse_event_inject(event, cpu), 0);
	read_poll_timeout(atomic_read, now, now != before, 100, WAIT_US, false, &count);
	KUNIT_EXPECT_NE(test, now, before);

	KUNIT_EXPECT_EQ(test, riscv_nmi_send(cpu, RISCV_NMI_BACKTRACE), -EINVAL);
	KUNIT_EXPECT_EQ(test, sse_event_set_lendable(event), -EINVAL);
	KUNIT_EXPECT_PTR_EQ(test, sse_event_register(LOCAL, 0, count_event, &count),
			    ERR_PTR(-EEXIST));

	KUNIT_ASSERT_EQ(test, sse_event_unregister(event), 0);
	for_each_online_cpu(cpu)
		KUNIT_EXPECT_TRUE(test, reaches(cpu));
}

enum { SHARER_IDLE, SHARER_ASKED, SHARER_RUNNING };

static int dawdle(u32 id, void *state, struct pt_regs *regs)
{
	int now;

	if (atomic_cmpxchg(state, SHARER_ASKED, SHARER_RUNNING) == SHARER_ASKED)
		read_poll_timeout_atomic(atomic_read, now, now != SHARER_RUNNING, 1, WAIT_US, false,
					 state);

	return 0;
}

static void request_during_handler(struct kunit *test, struct sse_event *event, atomic_t *state)
{
	unsigned int cpu;
	int now, err;

	preempt_disable();
	cpu = cpumask_any_but(cpu_online_mask, smp_processor_id());
	atomic_set(state, SHARER_ASKED);
	err = sse_event_inject(event, cpu);
	read_poll_timeout_atomic(atomic_read, now, err || now == SHARER_RUNNING, 1, WAIT_US, false,
				 state);

	riscv_nmi_send(cpu, RISCV_NMI_BACKTRACE);
	mdelay(5);
	now = riscv_nmi_pending(cpu, RISCV_NMI_BACKTRACE) ? now : SHARER_IDLE;
	atomic_set(state, SHARER_IDLE);
	preempt_enable();

	/* A failed expectation may sleep. */
	KUNIT_EXPECT_EQ(test, err, 0);
	KUNIT_EXPECT_EQ(test, now, SHARER_RUNNING);
	KUNIT_EXPECT_TRUE(test, taken(cpu, RISCV_NMI_BACKTRACE));
}

static void sse_nmi_test_sharing(struct kunit *test)
{
	static atomic_t state;
	static struct sse_sharer sharer = { .handler = dawdle, .arg = &state };
	struct sse_event *event = sse_event_share(&sharer);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, event);
	KUNIT_EXPECT_PTR_EQ(test, sse_event_share(&sharer), ERR_PTR(-EEXIST));
	KUNIT_EXPECT_PTR_EQ(test, sse_event_share(NULL), ERR_PTR(-EINVAL));
	KUNIT_EXPECT_EQ(test, sse_event_disable(event), -EBUSY);
	KUNIT_EXPECT_EQ(test, sse_event_unregister(event), -EBUSY);

	request_during_handler(test, event, &state);

	KUNIT_EXPECT_EQ(test, sse_event_unshare(&sharer), 0);
	KUNIT_EXPECT_EQ(test, sse_event_unshare(&sharer), -EINVAL);
	KUNIT_EXPECT_TRUE(test, reaches(cpumask_last(cpu_online_mask)));
}

static int sse_nmi_test_init(struct kunit *test)
{
	if (num_online_cpus() < 2)
		kunit_skip(test, "needs two CPUs");
	if (riscv_nmi_send(cpumask_first(cpu_online_mask), RISCV_NMI_BACKTRACE) == -EOPNOTSUPP)
		kunit_skip(test, "the firmware lacks the event");

	return 0;
}

static struct kunit_case sse_nmi_test_cases[] = {
	KUNIT_CASE_SLOW(sse_nmi_test_several_senders),
	KUNIT_CASE_SLOW(sse_nmi_test_full_queue),
	KUNIT_CASE_SLOW(sse_nmi_test_straggler_in_patch_text),
	KUNIT_CASE(sse_nmi_test_loan),
	KUNIT_CASE(sse_nmi_test_sharing),
	{}
};

static struct kunit_suite sse_nmi_test_suite = {
	.name = "riscv_sbi_sse_nmi",
	.init = sse_nmi_test_init,
	.test_cases = sse_nmi_test_cases,
};

kunit_test_suite(sse_nmi_test_suite);
