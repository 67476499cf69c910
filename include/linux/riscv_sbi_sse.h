/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Client API for RISC-V SBI Supervisor Software Events.
 * See Documentation/arch/riscv/sse.rst.
 */
#ifndef _LINUX_RISCV_SBI_SSE_H
#define _LINUX_RISCV_SBI_SSE_H

#include <linux/err.h>
#include <linux/errno.h>
#include <linux/types.h>

struct pt_regs;
struct sse_event;

/**
 * enum sse_priority - which event preempts which
 * @SSE_PRIORITY_DOUBLE_TRAP: first, as any other event's entry code can be the victim
 * @SSE_PRIORITY_NMI: the cross-CPU NMI, which has to reach a handler that is stuck
 * @SSE_PRIORITY_RAS_HIGH: an urgent hardware error
 * @SSE_PRIORITY_PMU: a counter overflow. A hardware error should preempt it
 * @SSE_PRIORITY_RAS_LOW: a hardware error that firmware says can wait
 * @SSE_PRIORITY_DEFAULT: for a client that has no reason to preempt another
 *
 * An event preempts the handlers of events with a higher value. Each client in
 * the kernel that needs a place of its own has it here. Any other value works too.
 */
enum sse_priority {
	SSE_PRIORITY_DOUBLE_TRAP	= 0,
	SSE_PRIORITY_NMI		= 0x100,
	SSE_PRIORITY_RAS_HIGH		= 0x400,
	SSE_PRIORITY_PMU		= 0x1000,
	SSE_PRIORITY_RAS_LOW		= 0x4000,
	SSE_PRIORITY_DEFAULT		= 0x10000,
};

/**
 * typedef sse_event_handler_fn - handle one event, in NMI context
 * @id: the event
 * @arg: what was passed to sse_event_register()
 * @regs: the interrupted registers. Changes take effect when the handler returns.
 *
 * Return: 0, or a negative errno, which is logged.
 */
typedef int (sse_event_handler_fn)(u32 id, void *arg, struct pt_regs *regs);

/**
 * typedef sse_event_shutdown_fn - leave this CPU fit for whatever runs after the kernel
 * @arg: what was passed to sse_event_register()
 */
typedef void (sse_event_shutdown_fn)(void *arg);

/**
 * struct sse_sharer - one of the clients that share the local software event
 * @handler: called for every event, also for those that another client has signalled
 * @arg: passed to @handler
 */
struct sse_sharer {
	sse_event_handler_fn *handler;
	void *arg;
	/* private: */
	struct list_head node;
};

#ifdef CONFIG_RISCV_SBI_SSE

#include <asm/sbi.h>
#include <asm/sse_kvm.h>

bool sse_local_mask(void);
void sse_local_unmask(bool masked);
struct pt_regs *sse_guest_regs(void);

struct sse_event *sse_event_register(u32 id, u32 priority,
				     sse_event_handler_fn *handler, void *arg);
int sse_event_unregister(struct sse_event *event);
int sse_event_enable(struct sse_event *event);
int sse_event_disable(struct sse_event *event);
int sse_event_enable_local(struct sse_event *event);
int sse_event_disable_local(struct sse_event *event);
int sse_event_reset_local(struct sse_event *event);
int sse_event_set_target_cpu(struct sse_event *event, unsigned int cpu);
int sse_event_inject(struct sse_event *event, unsigned int cpu);
bool sse_event_is_live(struct sse_event *event);
int sse_event_set_lendable(struct sse_event *event);
struct sse_event *sse_event_share(struct sse_sharer *sharer);
int sse_event_unshare(struct sse_sharer *sharer);
void sse_event_set_shutdown(struct sse_event *event, sse_event_shutdown_fn *hook);
void sse_event_set_lazy_regs(struct sse_event *event);
int sse_event_fetch_regs(struct sse_event *event, struct pt_regs *regs);
int sse_event_fetch_attr(struct sse_event *event, struct pt_regs *regs, unsigned int attr,
			 unsigned long *value);

#else

static inline bool sse_local_mask(void) { return false; }
static inline void sse_local_unmask(bool masked) { }
static inline struct pt_regs *sse_guest_regs(void) { return NULL; }

static inline struct sse_event *sse_event_register(u32 id, u32 priority,
						   sse_event_handler_fn *handler, void *arg)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static inline int sse_event_unregister(struct sse_event *event) { return -EOPNOTSUPP; }
static inline int sse_event_enable(struct sse_event *event) { return -EOPNOTSUPP; }
static inline int sse_event_disable(struct sse_event *event) { return -EOPNOTSUPP; }
static inline int sse_event_enable_local(struct sse_event *event) { return -EOPNOTSUPP; }
static inline int sse_event_disable_local(struct sse_event *event) { return -EOPNOTSUPP; }
static inline int sse_event_reset_local(struct sse_event *event) { return -EOPNOTSUPP; }

static inline int sse_event_set_target_cpu(struct sse_event *event, unsigned int cpu)
{
	return -EOPNOTSUPP;
}

static inline int sse_event_inject(struct sse_event *event, unsigned int cpu)
{
	return -EOPNOTSUPP;
}

static inline bool sse_event_is_live(struct sse_event *event) { return false; }
static inline int sse_event_set_lendable(struct sse_event *event) { return -EOPNOTSUPP; }
static inline void sse_event_set_shutdown(struct sse_event *event, sse_event_shutdown_fn *hook) { }
static inline void sse_event_set_lazy_regs(struct sse_event *event) { }

static inline struct sse_event *sse_event_share(struct sse_sharer *sharer)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static inline int sse_event_unshare(struct sse_sharer *sharer) { return -EOPNOTSUPP; }

static inline int sse_event_fetch_regs(struct sse_event *event, struct pt_regs *regs)
{
	return -EOPNOTSUPP;
}

static inline int sse_event_fetch_attr(struct sse_event *event, struct pt_regs *regs,
				       unsigned int attr, unsigned long *value)
{
	return -EOPNOTSUPP;
}

#endif /* CONFIG_RISCV_SBI_SSE */
#endif /* _LINUX_RISCV_SBI_SSE_H */
