/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the SSE firmware driver and the architecture need from the entry code.
 * Clients use <linux/riscv_sbi_sse.h>.
 */
#ifndef _ASM_RISCV_SSE_H
#define _ASM_RISCV_SSE_H

#include <linux/linkage.h>
#include <linux/percpu-defs.h>
#include <linux/types.h>

struct pt_regs;
struct seq_file;
struct task_struct;

/**
 * struct sse_cpu - what an event cannot learn from the registers
 * @task: the running task
 * @running: the innermost event that is being handled
 */
struct sse_cpu {
	struct task_struct *task;
	struct sse_context *running;
};

/* What an event interrupted. Its registers mean nothing while this is unknown. */
enum sse_origin {
	SSE_FROM_UNKNOWN,
	SSE_FROM_HOST,
	SSE_FROM_GUEST,
};

/**
 * struct sse_context - everything that one registration in firmware points at
 * @regs: the interrupted registers, at the top of @stack
 * @cpu: the state of the CPU that takes the event, or NULL to look it up by hart ID
 * @outer: the event that the running one has preempted
 * @scratch: holds the interrupted sp until there is a stack to save it on
 * @scs: base of the shadow call stack
 * @stack: base of the stack
 * @handle: called in NMI context for each event
 * @spv_is_stale: asked if hstatus.SPV is set: did the event interrupt the host after all?
 * @read_trap: gets the sepc and SPP that the running event has displaced
 * @origin: what the running event interrupted
 * @kernel_sp: thread_info's, as the running event found it
 * @user_sp: likewise
 *
 * An event never preempts itself, so none of this needs to nest. The entry code
 * cannot take a fault, so the structure must be in the linear map.
 */
struct sse_context {
	struct pt_regs *regs;
	struct sse_cpu *cpu;
	struct sse_context *outer;
	unsigned long scratch;
	void *scs;
	void *stack;
	void (*handle)(struct sse_context *ctx);
	bool (*spv_is_stale)(struct sse_context *ctx);
	bool (*read_trap)(struct sse_context *ctx, unsigned long *sepc, bool *from_kernel);
	enum sse_origin origin;
	long kernel_sp, user_sp;
};

#ifdef CONFIG_RISCV_SBI_SSE

DECLARE_PER_CPU(struct sse_cpu, sse_cpu);
extern char sse_entry_end[];

asmlinkage void sse_entry(void);
asmlinkage void sse_abandon_running(void);
asmlinkage void do_sse(struct sse_context *ctx);

int sse_context_init(struct sse_context *ctx, int cpu);
void sse_context_destroy(struct sse_context *ctx);
void sse_context_publish(void);

void sse_show_interrupts(struct seq_file *p, int prec);
void sse_stop_cpu(void);
void sse_stop_all_cpus(void);
void sse_release_cpu(bool last);
struct sse_context *sse_running(void);
struct pt_regs *sse_user_regs(struct pt_regs *regs);

static __always_inline bool in_sse_entry(unsigned long pc)
{
	return pc >= (unsigned long)sse_entry && pc < (unsigned long)sse_entry_end;
}

#else

static inline void sse_show_interrupts(struct seq_file *p, int prec) { }
static inline void sse_stop_cpu(void) { }
static inline void sse_stop_all_cpus(void) { }
static inline void sse_release_cpu(bool last) { }
static inline struct sse_context *sse_running(void) { return NULL; }
static inline struct pt_regs *sse_user_regs(struct pt_regs *regs) { return regs; }
static inline bool in_sse_entry(unsigned long pc) { return false; }

#endif /* CONFIG_RISCV_SBI_SSE */

/* False if an event saved @regs, and it may have interrupted a guest. */
static __always_inline bool sse_regs_are_host(const struct pt_regs *regs)
{
	for (struct sse_context *ctx = sse_running(); ctx; ctx = ctx->outer) {
		if (ctx->regs == regs)
			return ctx->origin == SSE_FROM_HOST;
	}

	return true;
}

#endif /* _ASM_RISCV_SSE_H */
