// SPDX-License-Identifier: GPL-2.0
/* Events in numbers, and from awkward places. Each one is waited for, so none may be lost. */

#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/kthread.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "sse_test.h"

#define PRIORITY	0x5e5e

/* Any online CPU, and a different one each round. */
static unsigned int pick_cpu(unsigned int round)
{
	return cpumask_nth(round % num_online_cpus(), cpu_online_mask);
}

static void reach(struct client *client, unsigned int cpu)
{
	CHECK(client_reaches(client, cpu));
}

static void inject_from_ipi(void *client)
{
	reach(client, smp_processor_id());
	reach(client, cpumask_next_wrap(smp_processor_id(), cpu_online_mask));
}

static struct irq_request {
	struct irq_work work;
	struct client *client;
} request;

static void inject_from_irq_work(struct irq_work *work)
{
	CHECK(in_hardirq());
	inject_from_ipi(request.client);
}

void stress_from_interrupts(u32 id)
{
	request.client = client_get(id, PRIORITY);
	request.work = IRQ_WORK_INIT_HARD(inject_from_irq_work);

	guard(cpus_read_lock)();
	for (unsigned int round = 0; request.client && round < stress_rounds; round++) {
		irq_work_queue(&request.work);
		irq_work_sync(&request.work);
		smp_call_function_single(pick_cpu(round), inject_from_ipi, request.client, true);
	}
}

static void reach_other(struct client *client, struct pt_regs *regs)
{
	inject_from_ipi(client->other);
}

/* The outer handler waits for the inner one, here and on the next CPU. */
void stress_from_handlers(u32 id)
{
	struct client *outer = client_get(id, PRIORITY);
	struct client *inner = client_get(id ^ SBI_SSE_EVENT_GLOBAL, PRIORITY - 1);

	if (!inner)
		return;

	outer->other = inner;
	outer->action = reach_other;
	for (unsigned int round = 0; round < stress_rounds; round++) {
		struct client *global = id == GLOBAL ? outer : inner;

		if (round % 10 == 0)
			CHECK(!sse_event_set_target_cpu(global->event, pick_cpu(round / 10)));
		reach(outer, pick_cpu(round));
		cond_resched();
	}

	CHECK(atomic_read(&inner->total) >= 2 * stress_rounds);
}

static struct client *crowded;

static void inject_at_all(struct work_struct *work)
{
	for (unsigned int round = 0; round < stress_rounds; round++) {
		reach(crowded, pick_cpu(round));
		cond_resched();
	}
}

void stress_all_cpus(u32 id)
{
	struct work_struct *works __free(kfree) = kzalloc_objs(*works, nr_cpu_ids);
	unsigned int cpu;

	crowded = client_get(id, PRIORITY);
	if (!crowded || !CHECK(works))
		return;

	guard(cpus_read_lock)();
	for_each_online_cpu(cpu) {
		INIT_WORK(&works[cpu], inject_at_all);
		queue_work_on(cpu, system_long_wq, &works[cpu]);
	}
	for_each_online_cpu(cpu)
		flush_work(&works[cpu]);

	CHECK(atomic_read(&crowded->total) >= stress_rounds);
}

/* At every CPU, online or not. */
static int inject_blindly(void *data)
{
	struct client *client = data;
	unsigned int cpu;

	while (!kthread_should_stop()) {
		for_each_possible_cpu(cpu)
			sse_event_inject(client->event, cpu);
		usleep_range(50, 100);
	}

	return 0;
}

static void cycle_cpu(struct client *client, unsigned int cpu)
{
	bool global = client->id & SBI_SSE_EVENT_GLOBAL;
	int tries = 50;

	/* With nohz_full=, one CPU has to stay online where the others need not. */
	if (!cpu_is_hotpluggable(cpu) && cpu_is_hotpluggable(cpumask_last(cpu_online_mask)))
		return;

	if (global)
		CHECK(!sse_event_set_target_cpu(client->event, cpu));
	if (remove_cpu(cpu)) {
		test_skip("a CPU cannot be taken offline");
		return;
	}

	reach(client, cpumask_first(cpu_online_mask));
	CHECK(sse_event_set_target_cpu(client->event, cpu) == -EINVAL);

	/* The hart may not have reached firmware yet. */
	while (add_cpu(cpu) && tries--)
		msleep(100);
	if (CHECK(cpu_online(cpu)))
		reach(client, cpu);
}

void stress_hotplug(u32 id)
{
	struct task_struct *injector;
	struct client *client;

	if (!IS_ENABLED(CONFIG_HOTPLUG_CPU) || num_online_cpus() < 2)
		test_skip("needs CPU hotplug and two CPUs");

	client = client_get(id, PRIORITY);
	if (!client)
		return;

	test_hold_cpus(false);
	injector = kthread_run(inject_blindly, client, "sse_test");
	if (!CHECK(!IS_ERR(injector)))
		return;

	for (unsigned int round = 0; round < 2 * num_possible_cpus(); round++)
		cycle_cpu(client, pick_cpu(round));
	kthread_stop(injector);
}
