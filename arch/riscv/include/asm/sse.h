/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the SSE firmware driver needs from the entry code. Clients use
 * <linux/riscv_sbi_sse.h>.
 */
#ifndef _ASM_RISCV_SSE_H
#define _ASM_RISCV_SSE_H

#include <linux/linkage.h>
#include <linux/percpu-defs.h>
#include <linux/types.h>

#include <asm/sbi.h>

struct pt_regs;
struct seq_file;
struct task_struct;

#ifdef CONFIG_RISCV_SBI_SSE

/**
 * struct sse_context - everything that one registration in firmware points at
 * @regs: the interrupted registers, at the top of @stack
 * @task: where the running task is found, or NULL to look it up by hart ID
 * @scratch: holds the interrupted sp until there is a stack to save it on
 * @scs: base of the shadow call stack
 * @stack: base of the stack
 * @handle: called in NMI context for each event
 * @id: the event
 * @fetched: @attrs holds the a6 and a7 that the running event interrupted
 * @attrs: the buffer through which firmware reads and writes attributes
 *
 * An event never preempts itself, so none of this needs to nest. The structure
 * must be in the linear map: firmware is given the physical address of @attrs.
 */
struct sse_context {
	struct pt_regs *regs;
	struct task_struct **task;
	unsigned long scratch;
	void *scs;
	void *stack;
	void (*handle)(struct sse_context *ctx);
	u32 id;
	bool fetched;
	unsigned long attrs[SBI_SSE_ATTR_MAX];
};

DECLARE_PER_CPU(struct task_struct *, sse_entry_task);
extern bool sbi_sse_present;

asmlinkage void sse_entry(void);
asmlinkage void do_sse(struct sse_context *ctx);

int sse_context_init(struct sse_context *ctx, u32 id, int cpu,
		     void (*handle)(struct sse_context *ctx));
void sse_context_destroy(struct sse_context *ctx);
void sse_context_publish(void);
int sse_context_fetch_regs(struct sse_context *ctx);

int sbi_sse_call(int fid, unsigned long arg0, unsigned long arg1,
		 unsigned long arg2, phys_addr_t buffer);
int sbi_sse_read_attrs(struct sse_context *ctx);
int sbi_sse_write_attr(struct sse_context *ctx, enum sbi_sse_attr_id attr,
		       unsigned long value);

void sse_show_interrupts(struct seq_file *p, int prec);

#else

static inline void sse_show_interrupts(struct seq_file *p, int prec) { }

#endif /* CONFIG_RISCV_SBI_SSE */
#endif /* _ASM_RISCV_SSE_H */
