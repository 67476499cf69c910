// SPDX-License-Identifier: GPL-2.0-only
/*
 * The current task's user callchain, from its frame records. Nothing read here can be
 * trusted, and the consumer's limit is what ends a chain that goes round in a circle.
 */

#include <linux/compat.h>
#include <linux/sched.h>
#include <linux/stacktrace.h>
#include <linux/uaccess.h>
#include <linux/unaligned.h>
#include <linux/uprobes.h>

#include <asm/cpufeature-macros.h>
#include <asm/tlb.h>
#include <asm/vdso.h>

#include "unwind.h"

/* A li and an ecall. */
#define SIGRETURN_SIZE	8

/* A copy would cost several times as much. */
static __always_inline bool read_words(unsigned int size, unsigned long addr, unsigned long *words,
				       unsigned int count)
{
	/* The check ignores a tag, and the loads would not. */
	addr = untagged_addr(addr);
	if (addr & (size - 1) || !user_read_access_begin((void __user *)addr, count * size))
		return false;

	for (unsigned int i = 0; i < count; i++) {
		if (IS_ENABLED(CONFIG_COMPAT) && size == sizeof(u32))
			unsafe_get_user(words[i], (u32 __user *)addr + i, fault);
		else
			unsafe_get_user(words[i], (unsigned long __user *)addr + i, fault);
	}
	user_read_access_end();

	return true;
fault:
	user_read_access_end();

	return false;
}

static bool read_stack(struct unwind_scan *scan, unsigned long addr, unsigned long *word)
{
	return read_words(scan->word, addr, word, 1);
}

/* Where a signal handler returns to. */
static unsigned long sigreturn_address(void)
{
#ifdef CONFIG_COMPAT
	if (is_compat_task())
		return (unsigned long)COMPAT_VDSO_SYMBOL(current->mm->context.vdso, rt_sigreturn);
#endif
#ifdef CONFIG_MMU
	return (unsigned long)VDSO_SYMBOL(current->mm->context.vdso, rt_sigreturn);
#else
	return 0;
#endif
}

static bool is_uretprobe(unsigned long addr)
{
#ifdef CONFIG_UPROBES
	return current->utask && addr == uprobe_get_trampoline_vaddr();
#else
	return false;
#endif
}

static bool is_hook(unsigned long addr)
{
	return addr == sigreturn_address() || is_uretprobe(addr);
}

/* An instruction that a uprobe steps out of line counts as being where it came from. */
static unsigned long out_of_slot(unsigned long pc)
{
#ifdef CONFIG_UPROBES
	struct uprobe_task *utask = current->utask;

	if (utask && utask->xol_vaddr && pc - utask->xol_vaddr <= sizeof(u32))
		return utask->vaddr + pc - utask->xol_vaddr;
#endif
	return pc;
}

/* The instruction at the pc, if a uprobe's handlers are running there. */
static u32 under_uprobe(void)
{
#ifdef CONFIG_UPROBES
	if (current->utask && current->utask->auprobe)
		return get_unaligned_le32(current->utask->auprobe->insn);
#endif
	return 0;
}

/* During the system call the pc is behind the trampoline, where another function may start. */
static bool in_sigreturn(const struct unwind_regs *regs, unsigned long start)
{
	return regs->pc - start < SIGRETURN_SIZE ||
	       (regs->pc - start == SIGRETURN_SIZE && regs->ra == start);
}

static bool next_by_signal_frame(struct unwind_scan *scan, struct unwind_regs *regs)
{
	/* The pc, and then x1 to x31. */
	unsigned long saved = regs->sp + rt_sigframe_regs_offset;

	if (IS_ENABLED(CONFIG_COMPAT) && is_compat_task())
		saved = regs->sp + compat_rt_sigframe_regs_offset;

	return read_stack(scan, saved, &regs->pc) &&
	       read_stack(scan, saved + 1 * scan->word, &regs->ra) &&
	       read_stack(scan, saved + 2 * scan->word, &regs->sp) &&
	       read_stack(scan, saved + 5 * scan->word, &regs->t0) &&
	       read_stack(scan, saved + 8 * scan->word, &regs->fp);
}

static bool next_by_record(struct unwind_scan *scan, struct unwind_regs *regs)
{
	unsigned long record[2];

	if (!regs->fp || !read_words(scan->word, regs->fp - 2 * scan->word, record, 2))
		return false;

	regs->sp = regs->fp;
	regs->fp = record[0];
	regs->pc = record[1];

	return true;
}

void walk_user(stack_trace_consume_fn consume_entry, void *cookie, struct unwind_regs *regs)
{
	unsigned int word = is_compat_task() ? sizeof(u32) : sizeof(long);
	struct unwind_scan scan = { read_stack, is_hook, UNWIND_BUDGET, word, true };
	enum unwind_step step = UNWIND_RESUMED;
	unsigned long sigreturn;

	regs->pc = out_of_slot(regs->pc);
	if (!consume_entry(cookie, regs->pc) || !current->mm || !nmi_uaccess_okay())
		return;

	sigreturn = sigreturn_address();
	scan.probed_pc = regs->pc;
	scan.probed_insn = under_uprobe();

	guard(pagefault)();
	do {
		if (in_sigreturn(regs, sigreturn)) {
			if (!next_by_signal_frame(&scan, regs))
				return;
			step = UNWIND_RESUMED;
		} else if (step == UNWIND_RESUMED && !is_uretprobe(regs->pc)) {
			step = unwind_find_caller(&scan, regs, UNWIND_FUNCTION);
		} else {
			step = UNWIND_RECORD;
		}

		/* In longjmp() and the like, s0 is the best that there is. */
		if ((step == UNWIND_RECORD || step == UNWIND_LOST) && !next_by_record(&scan, regs))
			return;
	} while (regs->pc && consume_entry(cookie, regs->pc));
}

void arch_stack_walk_user(stack_trace_consume_fn consume_entry, void *cookie,
			  const struct pt_regs *regs)
{
	struct unwind_regs start = unwind_regs_of(regs);

	walk_user(consume_entry, cookie, &start);
}
