// SPDX-License-Identifier: GPL-2.0-only
/*
 * Unwinding from the assembly that only an SSE event can interrupt. There, the
 * registers that lead on are in the CPU, in memory or in firmware, by the pc.
 */

#include <linux/sched.h>

#include <asm/sse.h>
#include <asm/switch_to.h>

#include "unwind.h"

static notrace struct sse_context *event_of(const struct pt_regs *regs)
{
	struct sse_context *ctx = sse_running();

	while (ctx && ctx->regs != regs)
		ctx = ctx->outer;

	return ctx && ctx->origin == SSE_FROM_HOST && !user_mode(regs) ? ctx : NULL;
}

/**
 * sse_unwind_exception() - find what lies behind exception entry or return
 * @at: the registers of a running event, or any others
 * @regs: receives those that the exception interrupted
 *
 * Before they are saved, and at the last instruction, this costs an SBI call.
 *
 * Return: whose they are. Unknown, unless an event saved @at in that code.
 */
notrace enum unwind_origin sse_unwind_exception(const struct pt_regs *at, struct unwind_regs *regs)
{
	const struct entry_marks *marks = &entry_marks;
	struct sse_context *ctx = event_of(at);
	struct pt_regs *saved = (struct pt_regs *)at->sp;
	unsigned long pc = at->epc;
	bool from_kernel;

	if (!ctx || pc < (unsigned long)handle_exception || pc > marks->regs_restored)
		return UNWIND_FROM_UNKNOWN;

	/* The entry code has just stored through this sp. */
	*regs = unwind_regs_of(pc >= marks->gprs_saved && pc < marks->regs_restored ? saved : at);
	if (pc >= marks->regs_saved && pc < marks->regs_restored)
		return user_mode(saved) ? UNWIND_FROM_USER : UNWIND_FROM_KERNEL;

	if (!ctx->read_trap(ctx, &regs->pc, &from_kernel))
		return UNWIND_FROM_UNKNOWN;

	if (pc >= marks->sp_saved && pc < marks->regs_saved)
		regs->sp = ctx->user_sp;
	else if (pc >= marks->kernel_sp_saved && pc < marks->sp_saved && from_kernel)
		regs->sp = ctx->kernel_sp;

	return from_kernel ? UNWIND_FROM_KERNEL : UNWIND_FROM_USER;
}

/*
 * If the pc is in __switch_to(), make @regs those of its caller. Whichever of the
 * two tasks is current by now, it has them in its thread_struct.
 */
notrace bool sse_unwind_switch(struct unwind_regs *regs)
{
	if (regs->pc < (unsigned long)__switch_to || regs->pc >= entry_marks.switch_end)
		return false;

	if (regs->pc >= entry_marks.switch_saved) {
		regs->ra = current->thread.ra;
		regs->sp = current->thread.sp;
		regs->fp = current->thread.s[0];
	}
	regs->pc = regs->ra;

	return true;
}
