/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the parts of the SSE driver. Clients use <linux/riscv_sbi_sse.h>. */
#ifndef _DRIVERS_RISCV_SBI_SSE_H
#define _DRIVERS_RISCV_SBI_SSE_H

#include <linux/cpumask.h>
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/riscv_sbi_sse.h>

#include <asm/sse.h>

/**
 * struct sse_slot - one state machine in firmware
 * @ctx: the stacks that the registration points at
 * @event: the owner
 * @cpu: where the event is delivered
 * @wanted: the state that the client asked for
 * @state: the state in firmware, with RUNNING counted as ENABLED
 * @undo: @wanted as it was before an operation on all CPUs
 * @count: how often the handler has been called
 * @stale: the slot could not be released before a hart stopped, so @state is a guess
 * @changing: a change is under way, which an NMI must not disturb
 * @fetched: @attrs holds the a6 and a7 that the running event interrupted
 * @attrs: the buffer through which firmware reads and writes attributes
 *
 * A slot changes only on @cpu, with interrupts off, or while @cpu is offline.
 */
struct sse_slot {
	struct sse_context ctx;
	struct sse_event *event;
	unsigned int cpu;
	enum sbi_sse_state wanted;
	enum sbi_sse_state state;
	enum sbi_sse_state undo;
	unsigned long count;
	bool stale;
	bool changing;
	bool fetched;
	unsigned long attrs[SBI_SSE_ATTR_MAX];
};

/**
 * struct sse_event - a client's registration
 * @node: in sse_events
 * @id: the event
 * @priority: lower values preempt higher ones
 * @handler: the client's callback
 * @shutdown: its optional hook for a CPU that stops for good
 * @arg: the argument of both
 * @lazy_regs: the handler fetches a6 and a7 itself
 * @orphan: registration failed, and firmware has not let go of every slot
 * @lendable: another client may borrow the ID
 * @lent: one has, so every slot is UNUSED
 * @shared: it belongs to several clients, so none may change its state
 * @nr_slots: one for a global event, else one per CPU number
 * @slots: NULL for CPUs that are not possible
 */
struct sse_event {
	struct list_head node;
	u32 id;
	u32 priority;
	sse_event_handler_fn *handler;
	sse_event_shutdown_fn *shutdown;
	void *arg;
	bool lazy_regs;
	bool orphan;
	bool lendable;
	bool lent;
	bool shared;
	unsigned int nr_slots;
	struct sse_slot *slots[] __counted_by(nr_slots);
};

extern bool sbi_sse_present;
extern struct mutex sse_lock;
extern struct list_head sse_events;
extern int sse_unusable;
DECLARE_PER_CPU(bool, sse_unmasked);

static inline bool sse_is_global(const struct sse_event *event)
{
	return event->id & SBI_SSE_EVENT_GLOBAL;
}

/* The indexes of event->slots that are in use. */
static inline const struct cpumask *sse_indexes(const struct sse_event *event)
{
	return sse_is_global(event) ? cpumask_of(0) : cpu_possible_mask;
}

static inline struct sse_slot *sse_slot_of(struct sse_event *event, unsigned int cpu)
{
	return event->slots[sse_is_global(event) ? 0 : cpu];
}

/* riscv_sbi_sse_call.c */
long sse_ecall(int fid, unsigned long arg0, unsigned long arg1, unsigned long arg2,
	       phys_addr_t buffer);
long sse_fake_ecall(int fid, unsigned long arg0, unsigned long arg1, unsigned long arg2,
		    phys_addr_t buffer);
int sbi_sse_call(int fid, unsigned long arg0, unsigned long arg1,
		 unsigned long arg2, phys_addr_t buffer);
int sbi_sse_read_attrs(struct sse_slot *slot);
int sbi_sse_write_attr(struct sse_slot *slot, enum sbi_sse_attr_id attr,
		       unsigned long value);

/* riscv_sbi_sse_slot.c */
int sse_read_state(struct sse_slot *slot);
int sse_slot_move(struct sse_slot *slot, enum sbi_sse_state goal);
int sse_slot_set(struct sse_slot *slot, enum sbi_sse_state goal);
int sse_slot_request(struct sse_slot *slot, enum sbi_sse_state goal);
void sse_slot_undo(struct sse_slot *slot);
int sse_event_set(struct sse_event *event, enum sbi_sse_state goal);

/* riscv_sbi_sse_handler.c */
void sse_dispatch(struct sse_context *ctx);
bool sse_spv_is_stale(struct sse_context *ctx);
bool sse_read_trap(struct sse_context *ctx, unsigned long *sepc, bool *from_kernel);

#endif /* _DRIVERS_RISCV_SBI_SSE_H */
