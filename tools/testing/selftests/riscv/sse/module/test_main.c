// SPDX-License-Identifier: GPL-2.0
/*
 * Test SSE on this machine's firmware. The cases run when the module is loaded,
 * and leave their KTAP in /sys/kernel/debug/sse_test. Every wait has a limit.
 */

#include <linux/cpu.h>
#include <linux/debugfs.h>
#include <linux/iopoll.h>
#include <linux/module.h>
#include <linux/seq_buf.h>
#include <linux/slab.h>

#include "sse_test.h"

#define WAIT_US		(5 * USEC_PER_SEC)

static unsigned int stress;
module_param(stress, uint, 0444);
MODULE_PARM_DESC(stress, "0: no stress, 1: some, 2: more, and take CPUs offline");

unsigned int stress_rounds;

static char text[16384];
static struct seq_buf report;
static struct debugfs_blob_wrapper blob = { .data = text };
static struct dentry *file;

static struct client *clients[2];
static bool cpus_held;
static const char *skipped;
static atomic_t failures;
static const char *failed_what;
static int failed_line;

/* Any context. The first failure of a case is the one to report. */
bool test_check(bool holds, const char *what, int line)
{
	if (!holds && atomic_inc_return(&failures) == 1) {
		failed_what = what;
		failed_line = line;
	}

	return holds;
}

void test_skip(const char *reason)
{
	skipped = reason;
}

/* A case picks CPUs as it goes, so nobody else may take one offline meanwhile. */
void test_hold_cpus(bool hold)
{
	if (hold && !cpus_held)
		cpu_hotplug_disable();
	else if (!hold && cpus_held)
		cpu_hotplug_enable();
	cpus_held = hold;
}

static int client_handler(u32 id, void *arg, struct pt_regs *regs)
{
	struct client *client = arg;
	typeof(client->action) action = READ_ONCE(client->action);

	CHECK(id == client->id && in_nmi() && irqs_disabled());
	client->cpu = smp_processor_id();
	if (action)
		action(client, regs);

	atomic_inc_return(&client->total);
	atomic_inc_return(this_cpu_ptr(client->counts));

	return 0;
}

static bool injectable(u32 id)
{
	unsigned long *status __free(kfree) = kzalloc_obj(*status);
	struct sbiret ret;

	if (!status)
		return false;

	ret = sbi_ecall(SBI_EXT_SSE, SBI_EXT_SSE_READ_ATTRS, id, SBI_SSE_ATTR_STATUS, 1,
			virt_to_phys(status), 0, 0);

	return !ret.error && *status & SBI_SSE_STATUS_INJECTABLE;
}

struct client *client_get(u32 id, u32 priority)
{
	struct client *client;

	if (skipped || atomic_read(&failures))
		return NULL;

	client = kzalloc_obj(*client);
	if (!CHECK(client))
		return NULL;

	clients[!!clients[0]] = client;
	client->id = id;
	client->counts = alloc_percpu(atomic_t);
	if (!CHECK(client->counts))
		return NULL;

	client->event = sse_event_register(id, priority, client_handler, client);
	if (client->event == ERR_PTR(-EOPNOTSUPP))
		test_skip("the firmware lacks the event");
	else if (client->event == ERR_PTR(-EEXIST))
		test_skip("another client owns the event");
	else if (CHECK(!IS_ERR(client->event)) && !injectable(id))
		test_skip("the event cannot be injected");

	if (skipped || atomic_read(&failures) || !CHECK(!sse_event_enable(client->event)))
		return NULL;

	/* An event that was left pending has come by now. */
	msleep(20);
	test_hold_cpus(true);

	return client;
}

static void client_put(struct client *client)
{
	if (!client)
		return;

	/* Firmware can still call the handler, so it and its argument have to stay. */
	if (!IS_ERR_OR_NULL(client->event) && !CHECK(!sse_event_unregister(client->event))) {
		__module_get(THIS_MODULE);
		return;
	}

	free_percpu(client->counts);
	kfree(client);
}

/* Any context. Firmware's queue to another hart may be full for a moment. */
bool client_inject(struct client *client, unsigned int cpu)
{
	int err;

	if (atomic_read(&failures))
		return false;

	read_poll_timeout_atomic(sse_event_inject, err, err != -EIO, 10, WAIT_US, false,
				 client->event, cpu);

	return !err;
}

bool client_wait(atomic_t *count, int before)
{
	int now;

	/* Interrupts may be off, so one long wait in a case is enough. */
	return !atomic_read(&failures) &&
	       !read_poll_timeout_atomic(atomic_read_acquire, now, now != before, 1, WAIT_US,
					 false, count);
}

/* Inject, and wait for the handler on @cpu, or on any CPU for a global event. */
bool client_reaches(struct client *client, unsigned int cpu)
{
	atomic_t *count = client->id & SBI_SSE_EVENT_GLOBAL ? &client->total :
			  per_cpu_ptr(client->counts, cpu);
	int before = atomic_read(count);

	return client_inject(client, cpu) && client_wait(count, before);
}

static const struct {
	const char *name;
	u32 id;
} events[] = {
	/* The first two are the software events. */
	{ "local_software", LOCAL },
	{ "global_software", GLOBAL },
	{ "local_high_ras", SBI_SSE_EVENT_LOCAL_HIGH_PRIO_RAS },
	{ "global_high_ras", SBI_SSE_EVENT_GLOBAL_HIGH_PRIO_RAS },
	{ "local_low_ras", SBI_SSE_EVENT_LOCAL_LOW_PRIO_RAS },
	{ "global_low_ras", SBI_SSE_EVENT_GLOBAL_LOW_PRIO_RAS },
	{ "double_trap", SBI_SSE_EVENT_LOCAL_DOUBLE_TRAP },
	/* Not the PMU's: unless its handler stops a counter, it is entered for ever. */
};

static const struct {
	const char *name;
	void (*run)(u32 id);
	unsigned int nr_events, stress;
} cases[] = {
	{ "every_cpu", case_every_cpu, ARRAY_SIZE(events) },
	{ "attributes", case_attributes, 2 },
	{ "mask", case_mask, 2 },
	{ "registers", case_registers, 2 },
	{ "priorities", case_priorities, 2 },
	{ "from_interrupts", stress_from_interrupts, 2, 1 },
	{ "from_handlers", stress_from_handlers, 2, 1 },
	{ "all_cpus", stress_all_cpus, 2, 1 },
	{ "hotplug", stress_hotplug, 2, 2 },
};

static void __init run_case(unsigned int number, unsigned int i, unsigned int event)
{
	skipped = NULL;
	atomic_set(&failures, 0);

	cases[i].run(events[event].id);
	test_hold_cpus(false);
	/* One client may outlive the other, if it cannot be unregistered. */
	for (int slot = 0; slot < ARRAY_SIZE(clients) && clients[slot]; slot++)
		WRITE_ONCE(clients[slot]->action, NULL);
	for (int slot = 0; slot < ARRAY_SIZE(clients); slot++)
		client_put(xchg(&clients[slot], NULL));

	if (atomic_read(&failures))
		seq_buf_printf(&report, "# line %d: expected %s\nnot ", failed_line, failed_what);
	seq_buf_printf(&report, "ok %u %s.%s", number, cases[i].name, events[event].name);
	if (skipped)
		seq_buf_printf(&report, " # SKIP %s", skipped);
	seq_buf_putc(&report, '\n');
}

static int __init sse_test_init(void)
{
	unsigned int planned = 0, number = 0;

	if (stress > 2)
		return -EINVAL;

	stress_rounds = stress == 1 ? 200 : 1000;
	for (int i = 0; i < ARRAY_SIZE(cases) && cases[i].stress <= stress; i++)
		planned += cases[i].nr_events;

	seq_buf_init(&report, text, sizeof(text));
	seq_buf_printf(&report, "KTAP version 1\n1..%u\n", planned);
	for (int i = 0; number < planned; i++) {
		for (int event = 0; event < cases[i].nr_events; event++)
			run_case(++number, i, event);
	}

	blob.size = seq_buf_used(&report);
	file = debugfs_create_blob("sse_test", 0400, NULL, &blob);

	return 0;
}
module_init(sse_test_init);

static void __exit sse_test_exit(void)
{
	debugfs_remove(file);
}
module_exit(sse_test_exit);

MODULE_DESCRIPTION("Tests for RISC-V Supervisor Software Events");
MODULE_LICENSE("GPL");
