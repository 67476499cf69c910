// SPDX-License-Identifier: GPL-2.0-only
/*
 * The state machine of a Supervisor Software Event.
 *
 * Firmware keeps a state machine for each global event, and one per hart for
 * each local event. A slot mirrors one of them: it records the state that the
 * client wants and the state that firmware is in. Every operation changes the
 * first and has sse_slot_move() bring the second along. A CPU that goes away
 * moves its slots to UNUSED, and moves them back when it returns.
 */

#define pr_fmt(fmt) "sse: " fmt

#include <linux/bitfield.h>
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/smp.h>

#include "riscv_sbi_sse.h"

/* How long to wait for a global event's handler to finish on another hart. */
#define SSE_RUNNING_WAIT_US	100000

static int sse_fw_call(int fid, struct sse_slot *slot)
{
	return sbi_sse_call(fid, slot->event->id, 0, 0, 0);
}

static int sse_fw_register(struct sse_slot *slot)
{
	return sbi_sse_write_attr(slot, SBI_SSE_ATTR_PRIORITY, slot->event->priority) ?:
	       sbi_sse_call(SBI_EXT_SSE_REGISTER, slot->event->id, (unsigned long)sse_entry,
			    (unsigned long)&slot->ctx, 0);
}

/* The hart must be awake to be named, which it is if it makes the call itself. */
static int sse_fw_enable(struct sse_slot *slot)
{
	int err = 0;

	if (sse_is_global(slot->event))
		err = sbi_sse_write_attr(slot, SBI_SSE_ATTR_PREFERRED_HART,
					 cpuid_to_hartid_map(slot->cpu));

	return err ?: sse_fw_call(SBI_EXT_SSE_ENABLE, slot);
}

/* Firmware refuses while the handler runs, which a global one may do on any hart. */
static int sse_fw_disable(struct sse_slot *slot)
{
	unsigned int wait = sse_is_global(slot->event) ? SSE_RUNNING_WAIT_US : 0;
	int err;

	while ((err = sse_fw_call(SBI_EXT_SSE_DISABLE, slot)) == -EBUSY && wait--)
		udelay(1);

	return err;
}

/* Return the event's state in firmware, or a negative errno. */
int sse_read_state(struct sse_slot *slot)
{
	return sbi_sse_read_attrs(slot) ?:
	       FIELD_GET(SBI_SSE_STATUS_STATE, slot->attrs[SBI_SSE_ATTR_STATUS]);
}

static int sse_slot_step_to(struct sse_slot *slot, enum sbi_sse_state goal)
{
	while (slot->state != goal) {
		enum sbi_sse_state next = SBI_SSE_STATE_REGISTERED;
		int err;

		if (slot->state == SBI_SSE_STATE_UNUSED) {
			err = sse_fw_register(slot);
		} else if (slot->state == SBI_SSE_STATE_ENABLED) {
			err = sse_fw_disable(slot);
		} else {
			next = goal;
			err = goal == SBI_SSE_STATE_ENABLED ? sse_fw_enable(slot) :
			      sse_fw_call(SBI_EXT_SSE_UNREGISTER, slot);
		}
		if (err)
			return err;

		WRITE_ONCE(slot->state, next);
	}

	return 0;
}

/* Step firmware to @goal. On failure, slot->state says how far it got. */
int sse_slot_move(struct sse_slot *slot, enum sbi_sse_state goal)
{
	lockdep_assert_irqs_disabled();

	/* Stopping the hart has done whatever firmware saw fit. Ask, and start afresh. */
	if (slot->stale) {
		int ret = sse_read_state(slot);

		if (ret < 0)
			return ret;

		WRITE_ONCE(slot->state, min(ret, SBI_SSE_STATE_ENABLED));
		ret = sse_slot_step_to(slot, SBI_SSE_STATE_UNUSED);
		if (ret)
			return ret;

		slot->stale = false;
	}

	return sse_slot_step_to(slot, goal);
}

/* Make @goal the slot's wanted state, if firmware can be brought there. */
int sse_slot_set(struct sse_slot *slot, enum sbi_sse_state goal)
{
	int err;

	if (READ_ONCE(slot->changing))
		return -EBUSY;

	WRITE_ONCE(slot->changing, true);
	barrier();

	err = sse_slot_move(slot, goal);
	if (!err)
		slot->wanted = goal;

	barrier();
	WRITE_ONCE(slot->changing, false);

	return err;
}

struct sse_request {
	struct sse_slot *slot;
	enum sbi_sse_state goal;
	int err;
};

static void sse_request_fn(void *data)
{
	struct sse_request *req = data;

	req->err = sse_slot_set(req->slot, req->goal);
}

/* sse_slot_set() on the slot's CPU, or for when that CPU is back. */
int sse_slot_request(struct sse_slot *slot, enum sbi_sse_state goal)
{
	struct sse_request req = { .slot = slot, .goal = goal };

	lockdep_assert_cpus_held();
	lockdep_assert_held(&sse_lock);

	if (cpu_online(slot->cpu))
		return smp_call_function_single(slot->cpu, sse_request_fn, &req, true) ?: req.err;

	/* The CPU failed to drop the registration, and nobody else can. */
	if (goal == SBI_SSE_STATE_UNUSED && slot->state != SBI_SSE_STATE_UNUSED)
		return -EBUSY;

	slot->wanted = goal;

	return 0;
}

/* Put the slot back after a failure. If that fails too, hotplug will try again. */
void sse_slot_undo(struct sse_slot *slot)
{
	if (!sse_slot_request(slot, slot->undo))
		return;

	slot->wanted = slot->undo;
	pr_err("event %#x: cannot undo a failed change on CPU%u\n", slot->event->id, slot->cpu);
}

/* Move every slot to @goal, or none. */
int sse_event_set(struct sse_event *event, enum sbi_sse_state goal)
{
	unsigned int i, j;
	int err = 0;

	for_each_cpu(i, sse_indexes(event)) {
		event->slots[i]->undo = READ_ONCE(event->slots[i]->wanted);
		err = sse_slot_request(event->slots[i], goal);
		if (err)
			break;
	}
	if (!err)
		return 0;

	for_each_cpu(j, sse_indexes(event)) {
		if (j <= i)
			sse_slot_undo(event->slots[j]);
	}

	return err;
}
