// SPDX-License-Identifier: GPL-2.0-only
/*
 * The SSE driver over a fake firmware that follows the specification's state
 * machine for two platform events, and can fail any call. Calls about other
 * events go to the real firmware, so their clients are not disturbed.
 */

#include <kunit/test.h>
#include <linux/cpu.h>
#include <linux/cpu_pm.h>
#include <linux/delay.h>
#include <linux/io.h>
#include <linux/kprobes.h>
#include <linux/perf_event.h>

#include "../riscv_sbi_sse.h"

#define LOCAL		(SBI_SSE_EVENT_LOCAL_SOFTWARE | SBI_SSE_EVENT_PLATFORM | 0x5e)
#define GLOBAL		(LOCAL | SBI_SSE_EVENT_GLOBAL)
#define PRIORITY	0x5e5e
#define MAGIC_A6	0x5e5e06

struct fake_event {
	unsigned long attrs[SBI_SSE_ATTR_MAX];
	enum sbi_sse_state state;
	bool pending;
};

static DEFINE_PER_CPU(struct fake_event, fake_local);

static struct fake {
	struct fake_event global;
	bool active;
	bool opensbi_layout;
	/* Calls are counted from 1. Those in this range fail. */
	unsigned int calls, fail_from, fail_to;
	/* The global event's handler runs for this many more attempts to disable it. */
	unsigned int running_for;
	/* This function fails on this CPU, whatever the event. */
	int fail_fid, fail_cpu;
	int contexts, freed_in_use, handled;
	unsigned long handler_a6;
} fake;

static struct fake_event *fake_event(u32 id, unsigned int cpu)
{
	return id == GLOBAL ? &fake.global : per_cpu_ptr(&fake_local, cpu);
}

static unsigned long *fake_slot(phys_addr_t buffer, unsigned long base, unsigned long i)
{
	return (unsigned long *)phys_to_virt(buffer) + (fake.opensbi_layout ? 0 : base) + i;
}

static long fake_step(struct fake_event *event, enum sbi_sse_state from, enum sbi_sse_state to)
{
	if (event->state != from)
		return SBI_ERR_INVALID_STATE;

	event->state = to;

	return SBI_SUCCESS;
}

static void fake_deliver(struct fake_event *event)
{
	struct sse_context *ctx = (void *)event->attrs[SBI_SSE_ATTR_ENTRY_ARG];

	if (!event->pending || fake_step(event, SBI_SSE_STATE_ENABLED, SBI_SSE_STATE_RUNNING))
		return;

	event->pending = false;
	event->attrs[SBI_SSE_ATTR_INTERRUPTED_A6] = MAGIC_A6;
	ctx->handle(ctx);
	event->state = SBI_SSE_STATE_ENABLED;
}

static long fake_function(int fid, struct fake_event *event, unsigned long arg1,
			  unsigned long arg2, phys_addr_t buffer)
{
	long error;

	switch (fid) {
	case SBI_EXT_SSE_READ_ATTRS:
		event->attrs[SBI_SSE_ATTR_STATUS] = event->state | ~SBI_SSE_STATUS_STATE;
		for (unsigned long i = 0; i < arg2; i++)
			*fake_slot(buffer, arg1, i) = event->attrs[arg1 + i];
		return SBI_SUCCESS;
	case SBI_EXT_SSE_WRITE_ATTRS:
		if (event->state >= SBI_SSE_STATE_ENABLED)
			return SBI_ERR_INVALID_STATE;
		for (unsigned long i = 0; i < arg2; i++)
			event->attrs[arg1 + i] = *fake_slot(buffer, arg1, i);
		return SBI_SUCCESS;
	case SBI_EXT_SSE_REGISTER:
		error = fake_step(event, SBI_SSE_STATE_UNUSED, SBI_SSE_STATE_REGISTERED);
		if (!error)
			event->attrs[SBI_SSE_ATTR_ENTRY_ARG] = arg2;
		return error;
	case SBI_EXT_SSE_UNREGISTER:
		return fake_step(event, SBI_SSE_STATE_REGISTERED, SBI_SSE_STATE_UNUSED);
	case SBI_EXT_SSE_ENABLE:
		error = fake_step(event, SBI_SSE_STATE_REGISTERED, SBI_SSE_STATE_ENABLED);
		fake_deliver(event);
		return error;
	case SBI_EXT_SSE_DISABLE:
		if (event->state == SBI_SSE_STATE_RUNNING && !fake.running_for--)
			event->state = SBI_SSE_STATE_ENABLED;
		return fake_step(event, SBI_SSE_STATE_ENABLED, SBI_SSE_STATE_REGISTERED);
	default:
		return SBI_ERR_NOT_SUPPORTED;
	}
}

long sse_fake_ecall(int fid, unsigned long arg0, unsigned long arg1, unsigned long arg2,
		    phys_addr_t buffer)
{
	if (likely(!READ_ONCE(fake.active)))
		return sse_ecall(fid, arg0, arg1, arg2, buffer);
	if (fid == fake.fail_fid && raw_smp_processor_id() == fake.fail_cpu)
		return SBI_ERR_FAILURE;
	if (arg0 != LOCAL && arg0 != GLOBAL)
		return sse_ecall(fid, arg0, arg1, arg2, buffer);

	fake.calls++;
	if (fake.calls >= fake.fail_from && fake.calls <= fake.fail_to)
		return SBI_ERR_FAILURE;

	return fake_function(fid, fake_event(arg0, smp_processor_id()), arg1, arg2, buffer);
}

/* A kprobe on sse_context_init() or, if not @alive, on sse_context_destroy(). */
static int fake_watch(struct pt_regs *regs, bool alive)
{
	struct sse_context *ctx = (void *)regs->a0;
	u32 id = container_of(ctx, struct sse_slot, ctx)->event->id;
	unsigned int cpu;

	if (!fake.active || (id != LOCAL && id != GLOBAL))
		return 0;

	fake.contexts += alive ? 1 : -1;
	for_each_possible_cpu(cpu) {
		struct fake_event *event = fake_event(id, cpu);

		fake.freed_in_use += !alive && event->state != SBI_SSE_STATE_UNUSED &&
				     event->attrs[SBI_SSE_ATTR_ENTRY_ARG] == (unsigned long)ctx;
	}

	return 0;
}

static int fake_watch_init(struct kprobe *probe, struct pt_regs *regs)
{
	return fake_watch(regs, true);
}

static int fake_watch_destroy(struct kprobe *probe, struct pt_regs *regs)
{
	return fake_watch(regs, false);
}

/* Like OpenSBI, forget the events that are enabled on a hart when it stops. */
static int fake_hart_stop(unsigned int cpu)
{
	fake_step(fake_event(LOCAL, cpu), SBI_SSE_STATE_ENABLED, SBI_SSE_STATE_UNUSED);
	if (fake.global.attrs[SBI_SSE_ATTR_PREFERRED_HART] == cpuid_to_hartid_map(cpu))
		fake_step(&fake.global, SBI_SSE_STATE_ENABLED, SBI_SSE_STATE_UNUSED);

	return 0;
}

static int handler(u32 id, void *arg, struct pt_regs *regs)
{
	fake.handled++;
	fake.handler_a6 = regs->a6;

	return 0;
}

static struct sse_event *add(u32 id)
{
	return sse_event_register(id, PRIORITY, handler, NULL);
}

static struct sse_event *add_enabled(struct kunit *test, u32 id)
{
	struct sse_event *event = add(id);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, event);
	KUNIT_ASSERT_EQ(test, sse_event_enable(event), 0);

	return event;
}

/* Firmware must be as the driver has it, and in @state if that is not negative. */
static void expect_state(struct kunit *test, struct sse_event *event, int state)
{
	unsigned int i;

	for_each_cpu(i, sse_indexes(event)) {
		struct sse_slot *slot = event->slots[i];
		struct fake_event *real = fake_event(event->id, slot->cpu);

		if (state >= 0 && cpu_online(slot->cpu))
			KUNIT_EXPECT_EQ(test, real->state, state);
		if (slot->stale)
			continue;

		KUNIT_EXPECT_EQ(test, real->state, slot->state);
		if (real->state != SBI_SSE_STATE_UNUSED)
			KUNIT_EXPECT_EQ(test, real->attrs[SBI_SSE_ATTR_PRIORITY], PRIORITY);
		if (real->state == SBI_SSE_STATE_ENABLED && sse_is_global(event))
			KUNIT_EXPECT_EQ(test, real->attrs[SBI_SSE_ATTR_PREFERRED_HART],
					cpuid_to_hartid_map(slot->cpu));
	}
}

/* With firmware well again, the event must work, and then go without a trace. */
static void expect_recovery(struct kunit *test, struct sse_event *event)
{
	u32 id = event->id;
	unsigned int cpu;

	KUNIT_EXPECT_EQ(test, sse_event_enable(event), 0);
	expect_state(test, event, SBI_SSE_STATE_ENABLED);
	KUNIT_ASSERT_EQ(test, sse_event_unregister(event), 0);

	for_each_possible_cpu(cpu)
		KUNIT_EXPECT_EQ(test, fake_event(id, cpu)->state, SBI_SSE_STATE_UNUSED);
	KUNIT_EXPECT_EQ(test, fake.contexts, 0);
	KUNIT_EXPECT_EQ(test, fake.freed_in_use, 0);
}

struct scenario {
	const char *name;
	u32 id;
	bool opensbi_layout;
	bool for_good;		/* every call after the first failure fails too */
};

static const struct scenario scenarios[] = {
	{ "local, one failure", LOCAL, false, false },
	{ "local, failing for good", LOCAL, true, true },
	{ "global, one failure", GLOBAL, true, false },
	{ "global, failing for good", GLOBAL, false, true },
};

KUNIT_ARRAY_PARAM_DESC(scenario, scenarios, name);

static void fail_call(struct kunit *test, unsigned int number)
{
	const struct scenario *scenario = test->param_value;

	fake.opensbi_layout = scenario->opensbi_layout;
	fake.calls = 0;
	fake.fail_from = number;
	fake.fail_to = scenario->for_good ? UINT_MAX : number;
}

/* Stop failing, and return whether any call did. */
static bool mend(void)
{
	fake.fail_to = 0;

	return fake.calls >= fake.fail_from;
}

static void sse_fault_register(struct kunit *test)
{
	const struct scenario *scenario = test->param_value;
	unsigned int number = 0;
	bool failed;

	do {
		struct sse_event *event;

		fail_call(test, ++number);
		event = add(scenario->id);
		failed = mend();

		KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(event), failed ? -EIO : 0);
		if (failed && !scenario->for_good)
			KUNIT_EXPECT_EQ(test, fake.contexts, 0);
		if (failed)
			event = add(scenario->id);
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, event);
		expect_recovery(test, event);
	} while (failed);

	KUNIT_EXPECT_GT(test, number, 2);
}

/* Fail each call that @change makes to an event that is in @state. */
static void fail_each_call(struct kunit *test, int (*change)(struct sse_event *event),
			   enum sbi_sse_state state)
{
	const struct scenario *scenario = test->param_value;
	unsigned int number = 0;
	bool failed;

	do {
		struct sse_event *event = add_enabled(test, scenario->id);
		int err;

		if (state == SBI_SSE_STATE_REGISTERED)
			KUNIT_ASSERT_EQ(test, sse_event_disable(event), 0);

		fail_call(test, ++number);
		err = change(event);
		failed = mend();

		KUNIT_ASSERT_EQ(test, err, failed ? -EIO : 0);
		if (failed)
			expect_state(test, event, scenario->for_good ? -1 : state);
		else if (change == sse_event_unregister)
			event = add_enabled(test, scenario->id);
		expect_recovery(test, event);
	} while (failed);

	KUNIT_EXPECT_GT(test, number, 1);
}

static void sse_fault_enable(struct kunit *test)
{
	fail_each_call(test, sse_event_enable, SBI_SSE_STATE_REGISTERED);
}

static void sse_fault_disable(struct kunit *test)
{
	fail_each_call(test, sse_event_disable, SBI_SSE_STATE_ENABLED);
}

static void sse_fault_unregister(struct kunit *test)
{
	fail_each_call(test, sse_event_unregister, SBI_SSE_STATE_ENABLED);
}

/* The one operation that each kind of event has to itself. */
static int retarget_or_disable_here(struct sse_event *event)
{
	if (sse_is_global(event))
		return sse_event_set_target_cpu(event, cpumask_last(cpu_online_mask));

	guard(preempt)();

	return sse_event_disable_local(event);
}

static void sse_fault_retarget_or_disable_here(struct kunit *test)
{
	fail_each_call(test, retarget_or_disable_here, SBI_SSE_STATE_ENABLED);
}

static void cycle(struct kunit *test, struct sse_event *event, unsigned int cpu)
{
	const struct scenario *scenario = test->param_value;
	int tries = 50;

	KUNIT_ASSERT_EQ(test, remove_cpu(cpu), 0);
	/* One failure must not cost a global event its delivery. */
	if (sse_is_global(event) && !scenario->for_good)
		expect_state(test, event, SBI_SSE_STATE_ENABLED);

	/* The hart may not have reached firmware yet. */
	while (add_cpu(cpu) && tries--)
		msleep(100);
	KUNIT_ASSERT_TRUE(test, cpu_online(cpu));
}

static void sse_fault_hotplug(struct kunit *test)
{
	const struct scenario *scenario = test->param_value;
	unsigned int cpu;

	if (!IS_ENABLED(CONFIG_HOTPLUG_CPU) || num_online_cpus() < 2)
		kunit_skip(test, "needs CPU hotplug and two CPUs");

	for_each_online_cpu(cpu) {
		unsigned int number = 0;
		bool failed;

		/* With nohz_full=, one CPU has to stay online where the others need not. */
		if (!cpu_is_hotpluggable(cpu) && cpu_is_hotpluggable(cpumask_last(cpu_online_mask)))
			continue;

		do {
			struct sse_event *event = add_enabled(test, scenario->id);

			if (sse_is_global(event))
				KUNIT_ASSERT_EQ(test, sse_event_set_target_cpu(event, cpu), 0);

			fail_call(test, ++number);
			cycle(test, event, cpu);
			failed = mend();

			expect_state(test, event, failed ? -1 : SBI_SSE_STATE_ENABLED);
			expect_recovery(test, event);
		} while (failed);

		KUNIT_EXPECT_GT(test, number, 2);
	}
}

static void sse_fault_stale_pending_event(struct kunit *test)
{
	const struct scenario *scenario = test->param_value;
	struct sse_event *event;

	fake.opensbi_layout = scenario->opensbi_layout;
	fake_event(scenario->id, cpumask_first(cpu_online_mask))->pending = true;
	event = add_enabled(test, scenario->id);

	KUNIT_EXPECT_EQ(test, fake.handled, 1);
	KUNIT_EXPECT_EQ(test, fake.handler_a6, MAGIC_A6);
	expect_recovery(test, event);
}

static void sse_fault_running_elsewhere(struct kunit *test)
{
	struct sse_event *event = add_enabled(test, GLOBAL);

	fake.global.state = SBI_SSE_STATE_RUNNING;
	fake.running_for = UINT_MAX;
	KUNIT_ASSERT_EQ(test, sse_event_unregister(event), -EBUSY);
	KUNIT_EXPECT_EQ(test, fake.contexts, 1);

	fake.running_for = 100;
	KUNIT_EXPECT_EQ(test, sse_event_unregister(event), 0);
	KUNIT_EXPECT_EQ(test, fake.global.state, SBI_SSE_STATE_UNUSED);
	KUNIT_EXPECT_EQ(test, fake.contexts, 0);
	KUNIT_EXPECT_EQ(test, fake.freed_in_use, 0);
}

static void ignore_overflow(struct perf_event *event, struct perf_sample_data *data,
			    struct pt_regs *regs)
{
}

/* Go through the motions of a low-power state, with one function failing. */
static int idle_with_failure(int fid)
{
	int err;

	fake.fail_cpu = smp_processor_id();
	fake.fail_fid = fid;
	err = cpu_pm_enter();
	if (!err)
		cpu_pm_exit();
	fake.fail_fid = -1;

	return err;
}

static void sse_fault_idle(struct kunit *test)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE, .size = sizeof(attr), .sample_period = 1ULL << 40,
	};
	bool refused, live[3], stopped[2];
	struct perf_event *counter;
	struct sse_event *event;

	if (!IS_ENABLED(CONFIG_CPU_PM) || !IS_ENABLED(CONFIG_RISCV_PMU_SBI_SSE))
		kunit_skip(test, "needs CPU_PM and RISCV_PMU_SBI_SSE");

	event = sse_event_register(SBI_SSE_EVENT_LOCAL_PMU_OVERFLOW, 0, handler, NULL);
	if (!IS_ERR(event))
		KUNIT_ASSERT_EQ(test, sse_event_unregister(event), 0);
	if (event != ERR_PTR(-EEXIST))
		kunit_skip(test, "overflows do not come through SSE");

	event = add_enabled(test, LOCAL);
	counter = perf_event_create_kernel_counter(&attr, -1, current, ignore_overflow, NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, counter);

	scoped_guard(irqsave) {
		refused = idle_with_failure(SBI_EXT_SSE_HART_MASK);
		live[0] = sse_event_is_live(event);
		idle_with_failure(SBI_EXT_SSE_HART_UNMASK);
		live[1] = sse_event_is_live(event);
		stopped[0] = counter->hw.state & PERF_HES_STOPPED;
		idle_with_failure(-1);
		live[2] = sse_event_is_live(event);
		stopped[1] = counter->hw.state & PERF_HES_STOPPED;
	}
	perf_event_release_kernel(counter);

	KUNIT_EXPECT_TRUE_MSG(test, refused && live[0], "a hart that cannot be masked stays up");
	KUNIT_EXPECT_TRUE_MSG(test, !live[1] && stopped[0], "no counting without delivery");
	KUNIT_EXPECT_TRUE_MSG(test, live[2] && !stopped[1], "the next wake-up restores both");
	expect_recovery(test, event);
}

static int sse_fault_init(struct kunit *test)
{
	if (sse_unusable)
		kunit_skip(test, "the firmware has no SSE");

	fake = (struct fake) { .fail_fid = -1 };
	WRITE_ONCE(fake.active, true);

	return 0;
}

static int hart_stop_state;
static struct kprobe init_probe, destroy_probe;
static struct kprobe *probes[] = { &init_probe, &destroy_probe };

static int sse_fault_suite_init(struct kunit_suite *suite)
{
	int err;

	init_probe = (struct kprobe) {
		.symbol_name = "sse_context_init", .pre_handler = fake_watch_init,
	};
	destroy_probe = (struct kprobe) {
		.symbol_name = "sse_context_destroy", .pre_handler = fake_watch_destroy,
	};
	err = register_kprobes(probes, ARRAY_SIZE(probes));
	if (err)
		return err;

	/* Being later than the driver's, this state is taken down before it. */
	hart_stop_state = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "riscv/sse:fake",
						    NULL, fake_hart_stop);
	if (hart_stop_state < 0)
		unregister_kprobes(probes, ARRAY_SIZE(probes));

	return min(hart_stop_state, 0);
}

static void sse_fault_suite_exit(struct kunit_suite *suite)
{
	WRITE_ONCE(fake.active, false);
	if (hart_stop_state > 0) {
		cpuhp_remove_state_nocalls(hart_stop_state);
		unregister_kprobes(probes, ARRAY_SIZE(probes));
	}
}

static struct kunit_case sse_fault_cases[] = {
	KUNIT_CASE_PARAM(sse_fault_register, scenario_gen_params),
	KUNIT_CASE_PARAM(sse_fault_enable, scenario_gen_params),
	KUNIT_CASE_PARAM(sse_fault_disable, scenario_gen_params),
	KUNIT_CASE_PARAM(sse_fault_unregister, scenario_gen_params),
	KUNIT_CASE_PARAM(sse_fault_retarget_or_disable_here, scenario_gen_params),
	KUNIT_CASE_PARAM(sse_fault_stale_pending_event, scenario_gen_params),
	KUNIT_CASE_PARAM_ATTR(sse_fault_hotplug, scenario_gen_params,
			      { .speed = KUNIT_SPEED_SLOW }),
	KUNIT_CASE(sse_fault_running_elsewhere),
	KUNIT_CASE(sse_fault_idle),
	{}
};

static struct kunit_suite sse_fault_suite = {
	.name = "riscv_sbi_sse_fault",
	.suite_init = sse_fault_suite_init,
	.suite_exit = sse_fault_suite_exit,
	.init = sse_fault_init,
	.test_cases = sse_fault_cases,
};

kunit_test_suite(sse_fault_suite);
