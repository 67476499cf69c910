// SPDX-License-Identifier: GPL-2.0-only
/*
 * KUnit tests for SSE entry and the client API, against the real firmware.
 */

#include <kunit/test.h>
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/iopoll.h>
#include <linux/kprobes.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/smp.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include <asm/cpufeature-macros.h>
#include <asm/csr.h>

#define LOCAL		SBI_SSE_EVENT_LOCAL_SOFTWARE
#define GLOBAL		SBI_SSE_EVENT_GLOBAL_SOFTWARE
#define WAIT_US		(10 * USEC_PER_SEC)
#define MAGIC		0x5e5e0000UL
#define HTINST_LOAD	0x2003	/* lw, as a trap would record it */

/* A client of one event, and what its handler saw last. */
struct client {
	struct sse_event *event;
	void (*action)(struct client *client, struct pt_regs *regs);
	struct client *other;
	void *unmapped;
	atomic_t count;
	u32 id;
	unsigned int cpu;
	struct task_struct *task;
	struct pt_regs regs;
	unsigned long sp;
	bool in_nmi;
	long result;
};

static int client_handler(u32 id, void *arg, struct pt_regs *regs)
{
	struct client *client = arg;

	client->id = id;
	client->cpu = smp_processor_id();
	client->task = current;
	client->regs = *regs;
	client->sp = current_stack_pointer;
	client->in_nmi = in_nmi() && irqs_disabled();
	if (client->action)
		client->action(client, regs);
	atomic_inc_return_release(&client->count);

	return 0;
}

static void client_release(void *data)
{
	struct client *client = data;

	WARN_ON(sse_event_unregister(client->event));
}

static struct client *client_new(struct kunit *test, u32 id, u32 priority)
{
	struct client *client = kunit_kzalloc(test, sizeof(*client), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, client);
	client->event = sse_event_register(id, priority, client_handler, client);
	if (client->event == ERR_PTR(-EOPNOTSUPP))
		kunit_skip(test, "the firmware lacks the event");
	if (client->event == ERR_PTR(-EEXIST))
		kunit_skip(test, "another client has the event");
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, client->event);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, client_release, client), 0);
	KUNIT_ASSERT_EQ(test, sse_event_enable(client->event), 0);

	return client;
}

static void expect_delivery(struct kunit *test, struct client *client, unsigned int cpu)
{
	int now, before = atomic_read(&client->count);

	KUNIT_ASSERT_EQ(test, sse_event_inject(client->event, cpu), 0);
	read_poll_timeout(atomic_read_acquire, now, now != before, 100, WAIT_US, false,
			  &client->count);
	KUNIT_ASSERT_EQ(test, now, before + 1);
	/* A global event's target is only a hint. */
	if (client->id == LOCAL)
		KUNIT_EXPECT_EQ(test, client->cpu, cpu);
	KUNIT_EXPECT_TRUE(test, client->in_nmi);
}

/* Keep a CPU spinning with interrupts off until the event has been there. */
struct victim {
	struct client *client;
	struct task_struct *task;
	bool reached;
};

static void victim_spin(void *data)
{
	struct victim *victim = data;
	struct client *client = victim->client;
	int now, before = atomic_read(&client->count);

	victim->task = current;
	if (!sse_event_inject(client->event, smp_processor_id()))
		victim->reached = !read_poll_timeout_atomic(atomic_read, now, now != before, 1,
							    WAIT_US, false, &client->count);
}

static void expect_delivery_irqs_off(struct kunit *test, struct client *client, unsigned int cpu)
{
	struct victim victim = { .client = client };

	KUNIT_ASSERT_EQ(test, smp_call_function_single(cpu, victim_spin, &victim, true), 0);
	KUNIT_ASSERT_TRUE(test, victim.reached);
	KUNIT_EXPECT_EQ(test, client->cpu, cpu);
	KUNIT_EXPECT_PTR_EQ(test, client->task, victim.task);
	KUNIT_EXPECT_FALSE(test, user_mode(&client->regs));
	KUNIT_EXPECT_TRUE(test, regs_irqs_disabled(&client->regs));
}

static void sse_test_local_on_every_cpu(struct kunit *test)
{
	struct client *client = client_new(test, LOCAL, 0);
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		expect_delivery(test, client, cpu);
		expect_delivery_irqs_off(test, client, cpu);
	}
	KUNIT_EXPECT_EQ(test, client->id, LOCAL);
}

static void sse_test_global_on_every_cpu(struct kunit *test)
{
	struct client *client = client_new(test, GLOBAL, 0);
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		KUNIT_ASSERT_EQ(test, sse_event_set_target_cpu(client->event, cpu), 0);
		expect_delivery(test, client, cpu);
		expect_delivery_irqs_off(test, client, cpu);
	}
	KUNIT_EXPECT_EQ(test, client->id, GLOBAL);
}

static void inject_other(struct client *client, struct pt_regs *regs)
{
	client->result = sse_event_inject(client->other->event, smp_processor_id()) ?:
			 atomic_read(&client->other->count);
}

/* How often has @second run by the time that @first's handler has injected it? */
static long nest(struct kunit *test, struct client *first, struct client *second)
{
	unsigned int cpu = cpumask_first(cpu_online_mask);

	atomic_set(&second->count, 0);
	second->action = NULL;
	first->action = inject_other;
	first->other = second;
	expect_delivery_irqs_off(test, first, cpu);
	KUNIT_EXPECT_EQ(test, atomic_read(&second->count), 1);
	KUNIT_EXPECT_PTR_EQ(test, second->task, first->task);

	return first->result;
}

static void expect_nesting(struct kunit *test, struct client *high, struct client *low)
{
	KUNIT_EXPECT_EQ(test, nest(test, low, high), 1);
	/* It interrupted the other's handler, and ran on a stack of its own. */
	KUNIT_EXPECT_EQ(test, high->regs.sp / THREAD_SIZE, low->sp / THREAD_SIZE);
	KUNIT_EXPECT_NE(test, high->sp / THREAD_SIZE, low->sp / THREAD_SIZE);

	KUNIT_EXPECT_EQ(test, nest(test, high, low), 0);
}

static void sse_test_global_preempts_local(struct kunit *test)
{
	expect_nesting(test, client_new(test, GLOBAL, 1), client_new(test, LOCAL, 2));
}

static void sse_test_local_preempts_global(struct kunit *test)
{
	expect_nesting(test, client_new(test, LOCAL, 1), client_new(test, GLOBAL, 2));
}

/*
 * Inject the local event on this CPU with a bare ecall, so that it lands on the
 * next instruction. With @hostile, sp, gp and tp hold junk at that point.
 */
struct landing {
	unsigned long pc, t3, s2, a6, a7, sp, gp, tp;
};

static noinline notrace void land(struct landing *out, bool hostile)
{
	unsigned long hart = cpuid_to_hartid_map(raw_smp_processor_id());
	unsigned long junk = hostile ? MAGIC : 0;
	unsigned long pc, sp, gp, tp;

	register unsigned long a0 asm("a0") = LOCAL;
	register unsigned long a1 asm("a1") = hart;
	register unsigned long a6 asm("a6") = SBI_EXT_SSE_INJECT;
	register unsigned long a7 asm("a7") = SBI_EXT_SSE;
	register unsigned long t3 asm("t3") = MAGIC + 28;
	register unsigned long s2 asm("s2") = MAGIC + 18;

	asm volatile("	lla	%[pc], 1f\n"
		     "	xor	sp, sp, %[junk]\n"
		     "	xor	gp, gp, %[junk]\n"
		     "	xor	tp, tp, %[junk]\n"
		     "	ecall\n"
		     "1:	mv	%[sp], sp\n"
		     "	mv	%[gp], gp\n"
		     "	mv	%[tp], tp\n"
		     "	xor	sp, sp, %[junk]\n"
		     "	xor	gp, gp, %[junk]\n"
		     "	xor	tp, tp, %[junk]\n"
		     : [pc] "=&r" (pc), [sp] "=&r" (sp), [gp] "=&r" (gp), [tp] "=&r" (tp),
		       "+&r" (a0), "+&r" (a1), "+&r" (a6), "+&r" (a7), "+&r" (t3), "+&r" (s2)
		     : [junk] "r" (junk)
		     : "memory");

	*out = (struct landing){ pc, t3, s2, a6, a7, sp, gp, tp };
}

static struct landing land_once(struct kunit *test, struct client *client, bool hostile)
{
	int before = atomic_read(&client->count);
	struct landing out;

	scoped_guard(irqsave)
		land(&out, hostile);
	KUNIT_ASSERT_EQ(test, atomic_read(&client->count), before + 1);

	return out;
}

static void sse_test_regs_with_junk_pointers(struct kunit *test)
{
	struct client *client = client_new(test, LOCAL, 0);
	struct landing out = land_once(test, client, true);

	KUNIT_EXPECT_PTR_EQ(test, client->task, current);
	KUNIT_EXPECT_EQ(test, out.tp, (unsigned long)current ^ MAGIC);
	KUNIT_EXPECT_EQ(test, out.t3, MAGIC + 28);
	KUNIT_EXPECT_EQ(test, out.s2, MAGIC + 18);

	KUNIT_EXPECT_EQ(test, client->regs.epc, out.pc);
	KUNIT_EXPECT_EQ(test, client->regs.sp, out.sp);
	KUNIT_EXPECT_EQ(test, client->regs.gp, out.gp);
	KUNIT_EXPECT_EQ(test, client->regs.tp, out.tp);
	KUNIT_EXPECT_EQ(test, client->regs.t3, out.t3);
	KUNIT_EXPECT_EQ(test, client->regs.s2, out.s2);
	KUNIT_EXPECT_EQ(test, client->regs.a6, SBI_EXT_SSE_INJECT);
	KUNIT_EXPECT_EQ(test, client->regs.a7, SBI_EXT_SSE);
}

static void edit_regs(struct client *client, struct pt_regs *regs)
{
	regs->a6 += 6;
	regs->a7 += 7;
}

static void fetch_and_edit_regs(struct client *client, struct pt_regs *regs)
{
	client->result = sse_event_fetch_regs(client->event, regs);
	edit_regs(client, regs);
	/* This must not undo the edit. */
	client->result |= sse_event_fetch_regs(client->event, regs);
}

static void expect_edits(struct kunit *test, struct client *client, bool edited)
{
	struct landing out = land_once(test, client, false);

	KUNIT_EXPECT_EQ(test, out.a6, SBI_EXT_SSE_INJECT + (edited ? 6 : 0));
	KUNIT_EXPECT_EQ(test, out.a7, SBI_EXT_SSE + (edited ? 7 : 0));
}

static void sse_test_a6_a7_edits(struct kunit *test)
{
	struct client *client = client_new(test, LOCAL, 0);

	expect_edits(test, client, false);
	client->action = edit_regs;
	expect_edits(test, client, true);
}

static void sse_test_lazy_regs(struct kunit *test)
{
	struct client *client = client_new(test, LOCAL, 0);

	sse_event_set_lazy_regs(client->event);

	client->action = fetch_and_edit_regs;
	expect_edits(test, client, true);
	KUNIT_EXPECT_EQ(test, client->result, 0);

	client->action = edit_regs;
	expect_edits(test, client, false);
	KUNIT_EXPECT_EQ(test, client->regs.a6, 0);
	KUNIT_EXPECT_EQ(test, client->regs.a7, 0);

	KUNIT_EXPECT_EQ(test, sse_event_fetch_regs(client->event, &client->regs), -EINVAL);
}

/* What a trap handler or KVM may have left unread when an event lands. */
struct trap_state {
	unsigned long sstatus, stvec, sscratch, sepc, scause, stval;
	unsigned long hstatus, htval, htinst;
	unsigned long kernel_sp, user_sp, a0, a1, a2;
};

static notrace void swap_trap_state(struct trap_state *state)
{
	struct thread_info *ti = current_thread_info();

	state->sstatus = csr_swap(CSR_STATUS, state->sstatus);
	state->stvec = csr_swap(CSR_TVEC, state->stvec);
	state->sscratch = csr_swap(CSR_SCRATCH, state->sscratch);
	state->sepc = csr_swap(CSR_EPC, state->sepc);
	state->scause = csr_swap(CSR_CAUSE, state->scause);
	state->stval = csr_swap(CSR_TVAL, state->stval);
	if (riscv_has_extension_unlikely(RISCV_ISA_EXT_H)) {
		state->hstatus = csr_swap(CSR_HSTATUS, state->hstatus);
		state->htval = csr_swap(CSR_HTVAL, state->htval);
		state->htinst = csr_swap(CSR_HTINST, state->htinst);
	}
	swap(state->kernel_sp, ti->kernel_sp);
	swap(state->user_sp, ti->user_sp);
#ifdef CONFIG_64BIT
	swap(state->a0, ti->a0);
	swap(state->a1, ti->a1);
	swap(state->a2, ti->a2);
#endif
}

static void take_fault(struct client *client, struct pt_regs *regs)
{
	unsigned long value;

	/* A kernel address takes the longest way through handle_exception(). */
	client->result = copy_from_kernel_nofault(&value, client->unmapped, sizeof(value));
	if (csr_read(CSR_STATUS) & (SR_SUM | SR_FS_VS))
		client->result = -EACCES;
}

static void expect_trap_state_kept(struct kunit *test, unsigned long hstatus_bits)
{
	struct client *client = client_new(test, LOCAL, 0);
	struct trap_state before = {
		.stvec = MAGIC, .sscratch = MAGIC + 4, .sepc = MAGIC + 8,
		.scause = EXC_BREAKPOINT, .stval = MAGIC + 12, .htval = MAGIC + 16,
		.htinst = HTINST_LOAD,
		.kernel_sp = 1, .user_sp = 2, .a0 = 3, .a1 = 4, .a2 = 5,
	};
	struct trap_state after;
	void *page = vmalloc(PAGE_SIZE);
	struct landing out;

	KUNIT_ASSERT_NOT_NULL(test, page);
	client->unmapped = page + PAGE_SIZE;
	client->action = take_fault;

	scoped_guard(irqsave) {
		before.sstatus = csr_read(CSR_STATUS) | SR_SUM | SR_SPIE | SR_FS_INITIAL;
		if (riscv_has_extension_unlikely(RISCV_ISA_EXT_H))
			before.hstatus = csr_read(CSR_HSTATUS) | hstatus_bits;

		/* The first two swaps leave the values as the hardware keeps them. */
		swap_trap_state(&before);
		swap_trap_state(&before);
		after = before;
		swap_trap_state(&after);
		land(&out, true);
		swap_trap_state(&after);
	}
	vfree(page);

	KUNIT_ASSERT_EQ(test, atomic_read(&client->count), 1);
	KUNIT_EXPECT_EQ(test, client->result, -EFAULT);
	if (before.htinst != HTINST_LOAD) {
		kunit_info(test, "htinst is not writable here, and is not compared\n");
		after.htinst = before.htinst;
	}
	KUNIT_EXPECT_MEMEQ(test, &after, &before, sizeof(before));
}

static void sse_test_nested_fault(struct kunit *test)
{
	expect_trap_state_kept(test, 0);
}

/* KVM runs host code with SPV set. Resuming that as a guest would be fatal. */
static void sse_test_host_with_spv_set(struct kunit *test)
{
	if (!riscv_has_extension_unlikely(RISCV_ISA_EXT_H))
		kunit_skip(test, "needs the hypervisor extension");

	expect_trap_state_kept(test, HSTATUS_SPV | HSTATUS_SPVP);
}

static void sse_test_no_kprobes_on_entry(struct kunit *test)
{
	static const char * const names[] = { "sse_entry", "do_sse" };

	if (!IS_ENABLED(CONFIG_KPROBES))
		kunit_skip(test, "needs CONFIG_KPROBES");

	for (int i = 0; i < ARRAY_SIZE(names); i++) {
		struct kprobe probe = { .symbol_name = names[i] };
		int err = register_kprobe(&probe);

		KUNIT_EXPECT_EQ_MSG(test, err, -EINVAL, "%s", names[i]);
		if (!err)
			unregister_kprobe(&probe);
	}
}

static void disable_here(void *data)
{
	struct client *client = data;

	client->result = sse_event_disable_local(client->event);
}

static void enable_here(void *data)
{
	struct client *client = data;

	client->result = sse_event_enable_local(client->event);
}

static void disable_self(struct client *client, struct pt_regs *regs)
{
	disable_here(client);
}

/* Ask firmware, not the driver: it accepts a local injection only if enabled. */
static void land_here(void *data)
{
	struct landing out;

	land(&out, false);
}

static void expect_disabled(struct kunit *test, struct client *client, unsigned int cpu)
{
	int before = atomic_read(&client->count);

	KUNIT_EXPECT_EQ(test, sse_event_inject(client->event, cpu), -EINVAL);
	smp_call_function_single(cpu, land_here, NULL, true);
	KUNIT_EXPECT_EQ(test, atomic_read(&client->count), before);
}

static void sse_test_enable_and_disable(struct kunit *test)
{
	struct client *client = client_new(test, LOCAL, 0);
	unsigned int cpu, last = cpumask_last(cpu_online_mask);

	KUNIT_ASSERT_EQ(test, sse_event_disable(client->event), 0);
	smp_call_function_single(last, enable_here, client, true);
	KUNIT_ASSERT_EQ(test, client->result, 0);
	for_each_online_cpu(cpu) {
		if (cpu != last)
			expect_disabled(test, client, cpu);
	}

	client->action = disable_self;
	expect_delivery(test, client, last);
	KUNIT_EXPECT_EQ(test, client->result, -EBUSY);

	smp_call_function_single(last, disable_here, client, true);
	KUNIT_ASSERT_EQ(test, client->result, 0);
	expect_disabled(test, client, last);
}

static void sse_test_mask(struct kunit *test)
{
	struct client *client = client_new(test, LOCAL, 0);
	int counts[3];

	scoped_guard(irqsave) {
		bool outer = sse_local_mask(), inner = sse_local_mask();

		sse_event_inject(client->event, smp_processor_id());
		counts[0] = atomic_read(&client->count);
		sse_local_unmask(inner);
		counts[1] = atomic_read(&client->count);
		sse_local_unmask(outer);
		counts[2] = atomic_read(&client->count);
	}

	KUNIT_EXPECT_EQ(test, counts[1], counts[0]);
	KUNIT_EXPECT_EQ(test, counts[2], counts[0] + 1);
}

/* Have firmware drop the event behind the driver's back. */
static void lose_and_reset_here(void *data)
{
	struct client *client = data;

	sbi_ecall(SBI_EXT_SSE, SBI_EXT_SSE_DISABLE, LOCAL, 0, 0, 0, 0, 0);
	sbi_ecall(SBI_EXT_SSE, SBI_EXT_SSE_UNREGISTER, LOCAL, 0, 0, 0, 0, 0);
	client->result = sse_event_reset_local(client->event);
}

static void sse_test_reset(struct kunit *test)
{
	struct client *client = client_new(test, LOCAL, 0);
	unsigned int cpu = cpumask_last(cpu_online_mask);

	smp_call_function_single(cpu, lose_and_reset_here, client, true);
	KUNIT_ASSERT_EQ(test, client->result, 0);
	expect_delivery(test, client, cpu);

	smp_call_function_single(cpu, disable_here, client, true);
	smp_call_function_single(cpu, lose_and_reset_here, client, true);
	KUNIT_ASSERT_EQ(test, client->result, 0);
	expect_disabled(test, client, cpu);
}

static void sse_test_wrong_use(struct kunit *test)
{
	struct client *local = client_new(test, LOCAL, 0);
	struct client *global = client_new(test, GLOBAL, 0);

	KUNIT_EXPECT_PTR_EQ(test, sse_event_register(LOCAL, 0, client_handler, NULL),
			    ERR_PTR(-EEXIST));
	KUNIT_EXPECT_PTR_EQ(test, sse_event_register(LOCAL, 0, NULL, NULL), ERR_PTR(-EINVAL));
	KUNIT_EXPECT_PTR_EQ(test, sse_event_register(LOCAL + 0x3fff, 0, client_handler, NULL),
			    ERR_PTR(-EINVAL));
	KUNIT_EXPECT_EQ(test, sse_event_set_target_cpu(local->event, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, sse_event_set_target_cpu(global->event, nr_cpu_ids), -EINVAL);
	KUNIT_EXPECT_EQ(test, sse_event_inject(local->event, nr_cpu_ids), -EINVAL);
	KUNIT_EXPECT_EQ(test, sse_event_enable_local(global->event), -EINVAL);
	KUNIT_EXPECT_EQ(test, sse_event_reset_local(global->event), -EINVAL);
	KUNIT_EXPECT_EQ(test, sse_event_enable(NULL), -EINVAL);
	KUNIT_EXPECT_EQ(test, sse_event_unregister(ERR_PTR(-EIO)), -EINVAL);
}

static void bring_back(void *data)
{
	int err;

	/* Firmware refuses to start a hart that has not quite stopped yet. */
	read_poll_timeout(add_cpu, err, err >= 0, 10 * USEC_PER_MSEC, WAIT_US, true,
			  (unsigned long)data);
}

/* With nohz_full=, one CPU has to stay online where the others need not. */
static bool keeps_time(unsigned int cpu)
{
	return !cpu_is_hotpluggable(cpu) && cpu_is_hotpluggable(cpumask_last(cpu_online_mask));
}

static void take_offline(struct kunit *test, unsigned long cpu)
{
	if (!IS_ENABLED(CONFIG_HOTPLUG_CPU) || num_online_cpus() < 2)
		kunit_skip(test, "needs CPU hotplug and two CPUs");

	KUNIT_ASSERT_EQ(test, remove_cpu(cpu), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, bring_back, (void *)cpu), 0);
}

static void bring_online(struct kunit *test, unsigned long cpu)
{
	kunit_release_action(test, bring_back, (void *)cpu);
	KUNIT_ASSERT_TRUE(test, cpu_online(cpu));
}

static void sse_test_hotplug(struct kunit *test)
{
	struct client *local = client_new(test, LOCAL, 0);
	struct client *global = client_new(test, GLOBAL, 0);
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		if (keeps_time(cpu))
			continue;

		KUNIT_ASSERT_EQ(test, sse_event_set_target_cpu(global->event, cpu), 0);
		take_offline(test, cpu);
		KUNIT_EXPECT_EQ(test, sse_event_inject(local->event, cpu), -EINVAL);
		KUNIT_EXPECT_EQ(test, sse_event_set_target_cpu(global->event, cpu), -EINVAL);
		expect_delivery(test, global, cpumask_first(cpu_online_mask));
		bring_online(test, cpu);
		expect_delivery_irqs_off(test, local, cpu);
	}
}

static void sse_test_hotplug_replays_wanted_state(struct kunit *test)
{
	unsigned int cpu = cpumask_last(cpu_online_mask);
	struct client *client;

	take_offline(test, cpu);
	client = client_new(test, LOCAL, 0);
	bring_online(test, cpu);
	expect_delivery(test, client, cpu);

	smp_call_function_single(cpu, disable_here, client, true);
	take_offline(test, cpu);
	bring_online(test, cpu);
	expect_disabled(test, client, cpu);
}

static struct kunit_case sse_test_cases[] = {
	KUNIT_CASE(sse_test_local_on_every_cpu),
	KUNIT_CASE(sse_test_global_on_every_cpu),
	KUNIT_CASE(sse_test_global_preempts_local),
	KUNIT_CASE(sse_test_local_preempts_global),
	KUNIT_CASE(sse_test_regs_with_junk_pointers),
	KUNIT_CASE(sse_test_a6_a7_edits),
	KUNIT_CASE(sse_test_lazy_regs),
	KUNIT_CASE(sse_test_nested_fault),
	KUNIT_CASE(sse_test_host_with_spv_set),
	KUNIT_CASE(sse_test_no_kprobes_on_entry),
	KUNIT_CASE(sse_test_enable_and_disable),
	KUNIT_CASE(sse_test_mask),
	KUNIT_CASE(sse_test_reset),
	KUNIT_CASE(sse_test_wrong_use),
	KUNIT_CASE_SLOW(sse_test_hotplug),
	KUNIT_CASE_SLOW(sse_test_hotplug_replays_wanted_state),
	{}
};

static struct kunit_suite sse_test_suite = {
	.name = "riscv_sbi_sse",
	.test_cases = sse_test_cases,
};

kunit_test_suite(sse_test_suite);

MODULE_DESCRIPTION("KUnit tests for RISC-V SBI Supervisor Software Events");
MODULE_LICENSE("GPL");
