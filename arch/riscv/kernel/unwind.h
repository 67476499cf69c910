/* SPDX-License-Identifier: GPL-2.0-only */
/* What the kernel's unwinder and the one for user stacks share. */
#ifndef _RISCV_KERNEL_UNWIND_H
#define _RISCV_KERNEL_UNWIND_H

#include <linux/stacktrace.h>
#include <linux/types.h>

#include <asm/ptrace.h>

/* How many instructions one walk may decode, in all of its frames together. */
#define UNWIND_BUDGET	512

struct unwind_regs {
	unsigned long pc, sp, fp, ra, t0;
};

static inline struct unwind_regs unwind_regs_of(const struct pt_regs *regs)
{
	return (struct unwind_regs){ regs->epc, regs->sp, regs->s0, regs->ra, regs->t0 };
}

/**
 * struct unwind_scan - how to read the code and the stack that are being unwound
 * @read_stack: reads one word, or returns false
 * @is_hook: tells the return addresses that the kernel has put in, which follow no call
 * @budget: how many more instructions may be decoded
 * @word: the size of a register, in bytes
 * @user: the code is the current task's
 * @probed_pc: where @probed_insn belongs
 * @probed_insn: what a uprobe's breakpoint stands for, or zero
 */
struct unwind_scan {
	bool (*read_stack)(struct unwind_scan *scan, unsigned long addr, unsigned long *word);
	bool (*is_hook)(unsigned long addr);
	unsigned int budget;
	unsigned int word;
	bool user;
	unsigned long probed_pc;
	u32 probed_insn;
};

/**
 * enum unwind_code - what kind of code a pc is in
 * @UNWIND_FUNCTION: it has set up a frame by the time that it makes a call
 * @UNWIND_RETURN_HOOK: it makes calls without a frame, and returns through ra
 * @UNWIND_ENTRY_HOOK: it makes calls without a frame, and returns through t0
 */
enum unwind_code {
	UNWIND_FUNCTION,
	UNWIND_RETURN_HOOK,
	UNWIND_ENTRY_HOOK,
};

/**
 * enum unwind_step - where the caller is
 * @UNWIND_RECORD: in the frame record. The registers are unchanged
 * @UNWIND_CALLER: pc, sp and fp are now the caller's
 * @UNWIND_RESUMED: so is ra, and the caller need not have a frame either
 * @UNWIND_LOST: the code is about to change stacks, and its registers mean nothing
 */
enum unwind_step {
	UNWIND_RECORD,
	UNWIND_CALLER,
	UNWIND_RESUMED,
	UNWIND_LOST,
};

/* The routines that are no UNWIND_FUNCTION. */
void ftrace_caller(void);
void return_to_handler(void);
extern char __ftrace_caller_end[], __return_to_handler_end[], __arch_rethook_trampoline_end[];

/* Where a signal frame has the interrupted registers. */
extern const size_t rt_sigframe_regs_offset, compat_rt_sigframe_regs_offset;

asmlinkage void handle_exception(void);

/* Labels in entry.S. What each names has been done when the pc gets there. */
extern const struct entry_marks {
	unsigned long kernel_sp_saved, sp_saved, gprs_saved, regs_saved, regs_restored;
	unsigned long switch_saved, switch_end;
} entry_marks;

enum unwind_step unwind_find_caller(struct unwind_scan *scan, struct unwind_regs *regs,
				    enum unwind_code code);
void walk_user(stack_trace_consume_fn consume_entry, void *cookie, struct unwind_regs *regs);

/* What the exception that is being entered or left has interrupted. */
enum unwind_origin {
	UNWIND_FROM_UNKNOWN,
	UNWIND_FROM_KERNEL,
	UNWIND_FROM_USER,
};

#ifdef CONFIG_RISCV_SBI_SSE
enum unwind_origin sse_unwind_exception(const struct pt_regs *at, struct unwind_regs *regs);
bool sse_unwind_switch(struct unwind_regs *regs);
#else
static inline enum unwind_origin sse_unwind_exception(const struct pt_regs *at,
						      struct unwind_regs *regs)
{
	return UNWIND_FROM_UNKNOWN;
}

static inline bool sse_unwind_switch(struct unwind_regs *regs) { return false; }
#endif

#endif /* _RISCV_KERNEL_UNWIND_H */
