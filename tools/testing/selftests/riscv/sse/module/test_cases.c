// SPDX-License-Identifier: GPL-2.0
/* One behaviour of an event at a time. */

#include <linux/bitfield.h>
#include <linux/cpu.h>
#include <linux/io.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "sse_test.h"

#define PRIORITY	0x5e5e
#define MAGIC		0x5e5e0000UL

/* Aim a global event at @cpu, and run @function there, in a task. */
static void on_cpu(unsigned int cpu, struct client *client, long (*function)(void *client))
{
	struct client *global = client->id & SBI_SSE_EVENT_GLOBAL ? client : client->other;

	if (global)
		CHECK(!sse_event_set_target_cpu(global->event, cpu));

	work_on_cpu(cpu, function, client);
}

static void on_every_cpu(struct client *client, long (*function)(void *client))
{
	unsigned int cpu;

	for_each_online_cpu(cpu)
		on_cpu(cpu, client, function);
}

static long inject_everywhere(void *data)
{
	struct client *client = data;
	unsigned int cpu, here;

	guard(irqsave)();
	here = smp_processor_id();
	CHECK(client_reaches(client, here));

	/* The next CPU, which is not expecting it */
	cpu = cpumask_next_wrap(here, cpu_online_mask);
	if (!(client->id & SBI_SSE_EVENT_GLOBAL))
		CHECK(client_reaches(client, cpu) && client->cpu == cpu);

	return 0;
}

void case_every_cpu(u32 id)
{
	struct client *client = client_get(id, PRIORITY);

	if (!client)
		return;

	on_every_cpu(client, inject_everywhere);

	/* From any CPU. Firmware may run a global event elsewhere than on its target. */
	CHECK(client_reaches(client, cpumask_first(cpu_online_mask)));

	CHECK(!sse_event_disable(client->event));
	CHECK(sse_event_inject(client->event, cpumask_first(cpu_online_mask)) == -EINVAL);
}

/* Firmware is given its physical address, so it cannot be in the module. */
static unsigned long *attrs;

static long attr_call(int fid, u32 id, unsigned long base, unsigned long count)
{
	return sbi_ecall(SBI_EXT_SSE, fid, id, base, count, virt_to_phys(attrs), 0, 0).error;
}

/* Read them all, and return the state, or a negative SBI error. */
static long read_state(u32 id)
{
	return attr_call(SBI_EXT_SSE_READ_ATTRS, id, 0, SBI_SSE_ATTR_MAX) ?:
	       (long)FIELD_GET(SBI_SSE_STATUS_STATE, attrs[SBI_SSE_ATTR_STATUS]);
}

/* Write back the value that was read, in the slots of both buffer layouts. */
static long rewrite(u32 id, enum sbi_sse_attr_id attr)
{
	read_state(id);
	attrs[0] = attrs[attr];

	return attr_call(SBI_EXT_SSE_WRITE_ATTRS, id, attr, 1);
}

static void check_running(struct client *client, struct pt_regs *regs)
{
	CHECK(read_state(client->id) == SBI_SSE_STATE_RUNNING);
	CHECK(!(attrs[SBI_SSE_ATTR_STATUS] & SBI_SSE_STATUS_PENDING));
	CHECK(attrs[SBI_SSE_ATTR_INTERRUPTED_A6] == regs->a6);
	CHECK(attrs[SBI_SSE_ATTR_INTERRUPTED_A7] == regs->a7);
	CHECK(!rewrite(client->id, SBI_SSE_ATTR_INTERRUPTED_FLAGS));
	CHECK(rewrite(client->id, SBI_SSE_ATTR_PRIORITY) == SBI_ERR_INVALID_STATE);
	CHECK(!user_mode(regs) && regs_irqs_disabled(regs));
}

static long check_attributes(void *data)
{
	struct client *client = data;
	u32 id = client->id;

	guard(irqsave)();
	CHECK(read_state(id) == SBI_SSE_STATE_ENABLED);
	CHECK(attrs[SBI_SSE_ATTR_PRIORITY] == PRIORITY);
	CHECK(!(attrs[SBI_SSE_ATTR_CONFIG] & SBI_SSE_CONFIG_ONESHOT));
	CHECK(attrs[SBI_SSE_ATTR_PREFERRED_HART] == cpuid_to_hartid_map(smp_processor_id()));
	CHECK(attrs[SBI_SSE_ATTR_ENTRY_PC] && attrs[SBI_SSE_ATTR_ENTRY_ARG]);

	CHECK(rewrite(id, SBI_SSE_ATTR_ENTRY_PC) == SBI_ERR_DENIED);
	CHECK(rewrite(id, SBI_SSE_ATTR_PRIORITY) == SBI_ERR_INVALID_STATE);
	CHECK(rewrite(id, SBI_SSE_ATTR_INTERRUPTED_A6) == SBI_ERR_INVALID_STATE);
	CHECK(attr_call(SBI_EXT_SSE_READ_ATTRS, id, 0, 0) == SBI_ERR_INVALID_PARAM);
	CHECK(attr_call(SBI_EXT_SSE_READ_ATTRS, id, SBI_SSE_ATTR_MAX, 1) == SBI_ERR_BAD_RANGE);

	client->action = check_running;
	CHECK(client_reaches(client, smp_processor_id()));
	client->action = NULL;
	CHECK(read_state(id) == SBI_SSE_STATE_ENABLED);

	return 0;
}

static void with_attrs(u32 id, long (*function)(void *client))
{
	struct client *client = client_get(id, PRIORITY);

	attrs = kcalloc(2 * SBI_SSE_ATTR_MAX, sizeof(*attrs), GFP_KERNEL);
	if (client && CHECK(attrs)) {
		on_every_cpu(client, function);
		CHECK(!sse_event_disable(client->event));
		CHECK(read_state(id) == SBI_SSE_STATE_REGISTERED);
	}
	kfree(attrs);
}

void case_attributes(u32 id)
{
	with_attrs(id, check_attributes);
}

static long hart_call(int fid)
{
	return sbi_ecall(SBI_EXT_SSE, fid, 0, 0, 0, 0, 0, 0).error;
}

static long check_mask(void *data)
{
	struct client *client = data;
	bool local = !(client->id & SBI_SSE_EVENT_GLOBAL);
	int before = atomic_read(&client->total), before_here;

	guard(irqsave)();
	CHECK(!hart_call(SBI_EXT_SSE_HART_MASK));
	CHECK(hart_call(SBI_EXT_SSE_HART_MASK) == SBI_ERR_ALREADY_STOPPED);
	before_here = atomic_read(this_cpu_ptr(client->counts));

	/* A local event waits, and a second is merged with it. A global one may go elsewhere. */
	CHECK(client_inject(client, smp_processor_id()));
	if (local) {
		CHECK(client_inject(client, smp_processor_id()));
		CHECK(read_state(client->id) == SBI_SSE_STATE_ENABLED);
		CHECK(attrs[SBI_SSE_ATTR_STATUS] & SBI_SSE_STATUS_PENDING);
	}
	CHECK(atomic_read(this_cpu_ptr(client->counts)) == before_here);

	CHECK(!hart_call(SBI_EXT_SSE_HART_UNMASK));
	CHECK(client_wait(&client->total, before));
	CHECK(hart_call(SBI_EXT_SSE_HART_UNMASK) == SBI_ERR_ALREADY_STARTED);
	CHECK(atomic_read(&client->total) == before + 1);

	return 0;
}

void case_mask(u32 id)
{
	with_attrs(id, check_mask);
}

static void edit_registers(struct client *client, struct pt_regs *regs)
{
	if (regs->a6 == SBI_EXT_SSE_INJECT && regs->a7 == SBI_EXT_SSE) {
		regs->a6 = MAGIC + 6;
		regs->a7 = MAGIC + 7;
	}
}

static long check_registers(void *data)
{
	unsigned long id = ((struct client *)data)->id, hart, a6, a7, loops = 100000000;

	guard(irqsave)();
	hart = cpuid_to_hartid_map(smp_processor_id());

	/* Inject, and wait with a6 and a7 as they are for the call. */
	asm volatile("	mv	a0, %[id]\n"
		     "	mv	a1, %[hart]\n"
		     "	li	a6, %[fid]\n"
		     "	li	a7, %[ext]\n"
		     "	ecall\n"
		     "	li	a0, %[ext]\n"
		     "1:	addi	%[loops], %[loops], -1\n"
		     "	bne	a7, a0, 2f\n"
		     "	bnez	%[loops], 1b\n"
		     "2:	mv	%[a6], a6\n"
		     "	mv	%[a7], a7\n"
		     : [a6] "=&r" (a6), [a7] "=&r" (a7), [loops] "+&r" (loops)
		     : [id] "r" (id), [hart] "r" (hart), [fid] "i" (SBI_EXT_SSE_INJECT),
		       [ext] "i" (SBI_EXT_SSE)
		     : "a0", "a1", "a6", "a7", "memory");
	CHECK(a6 == MAGIC + 6 && a7 == MAGIC + 7);

	return 0;
}

void case_registers(u32 id)
{
	struct client *client = client_get(id, PRIORITY);

	if (!client)
		return;

	client->action = edit_registers;
	on_every_cpu(client, check_registers);
}

/* Inject the other event, and note whether it ran before this handler ended. */
static void inject_other(struct client *client, struct pt_regs *regs)
{
	int before = atomic_read(&client->other->total);

	CHECK(client_inject(client->other, smp_processor_id()));
	client->preempted = atomic_read(&client->other->total) != before;
}

static bool is_preempted(struct client *outer)
{
	int before = atomic_read(&outer->other->total);

	outer->action = inject_other;
	CHECK(client_reaches(outer, smp_processor_id()));
	CHECK(client_wait(&outer->other->total, before));
	outer->action = NULL;

	return outer->preempted;
}

static long check_priorities(void *urgent)
{
	guard(irqsave)();
	CHECK(!is_preempted(urgent));
	CHECK(is_preempted(((struct client *)urgent)->other));

	return 0;
}

/* The local event wins a tie, by its lower ID. The global one needs a lower value. */
void case_priorities(u32 id)
{
	struct client *urgent = client_get(id, PRIORITY);
	struct client *patient = client_get(id ^ SBI_SSE_EVENT_GLOBAL, PRIORITY + (id == GLOBAL));

	if (!patient)
		return;

	urgent->other = patient;
	patient->other = urgent;
	on_every_cpu(urgent, check_priorities);
}
