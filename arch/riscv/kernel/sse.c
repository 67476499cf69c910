// SPDX-License-Identifier: GPL-2.0-only
/*
 * SBI Supervisor Software Events: from the entry point to a handler that runs
 * as an NMI, and back.
 */

#include <linux/cacheflush.h>
#include <linux/export.h>
#include <linux/irq-entry-common.h>
#include <linux/kprobes.h>
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/scs.h>
#include <linux/vmalloc.h>

#include <asm/cpufeature-macros.h>
#include <asm/csr.h>
#include <asm/irq_stack.h>
#include <asm/sse.h>
#include <asm/tlbflush.h>

asmlinkage void handle_exception(void);
asmlinkage void ret_from_exception(void);

/* The task is written by __switch_to(), and by the driver before it unmasks a hart. */
DEFINE_PER_CPU(struct sse_cpu, sse_cpu);

/* Sized and aligned like a task's stack, for handle_exception()'s overflow check. */
static void *sse_stack_alloc(int node)
{
#ifdef CONFIG_VMAP_STACK
	return arch_alloc_vmap_stack(THREAD_SIZE, node);
#else
	struct page *page = alloc_pages_node(node, THREADINFO_GFP, THREAD_SIZE_ORDER);

	return page ? page_address(page) : NULL;
#endif
}

static void sse_stack_free(void *stack)
{
	if (IS_ENABLED(CONFIG_VMAP_STACK))
		vfree(stack);
	else
		free_pages((unsigned long)stack, THREAD_SIZE_ORDER);
}

/**
 * sse_context_init() - allocate the stacks that an event runs on
 * @ctx: a context that is zeroed, except for its callbacks
 * @cpu: the CPU that takes the event, or -1 if any may
 *
 * Call sse_context_publish() before giving the context to firmware, and
 * sse_context_destroy() in the end, whatever this returns.
 *
 * Return: 0 or -ENOMEM.
 */
int sse_context_init(struct sse_context *ctx, int cpu)
{
	int node = cpu < 0 ? NUMA_NO_NODE : cpu_to_node(cpu);

	ctx->cpu = cpu < 0 ? NULL : per_cpu_ptr(&sse_cpu, cpu);

	ctx->stack = sse_stack_alloc(node);
	if (!ctx->stack)
		return -ENOMEM;
	ctx->regs = ctx->stack + THREAD_SIZE - ALIGN(sizeof(*ctx->regs), STACK_ALIGN);

	if (scs_is_enabled()) {
		ctx->scs = scs_alloc(node);
		if (!ctx->scs)
			return -ENOMEM;
	}

	return 0;
}

void sse_context_destroy(struct sse_context *ctx)
{
	if (ctx->scs)
		scs_free(ctx->scs);
	sse_stack_free(ctx->stack);
}

/*
 * A new kernel mapping is normally fenced by the first fault on it. The entry
 * code cannot take that fault, so fence every hart now.
 */
void sse_context_publish(void)
{
	flush_tlb_all();
}

/*
 * handle_exception() retries a fault on a kernel address once, if this CPU's
 * bit in new_valid_map_cpus is set. When the event interrupts that check, the
 * interrupted fault and one in the handler must not use up each other's retry.
 */
static void sse_renew_map_check(struct pt_regs *regs)
{
#ifdef CONFIG_64BIT
	if (unlikely((long)regs->badaddr < 0))
		set_bit(smp_processor_id(), new_valid_map_cpus);
#endif
}

/*
 * What an exception in the handler overwrites, beyond pt_regs, and the
 * interrupted code may not have read yet. With this saved, a handler can take
 * any exception that NMI context allows: a fault with a fixup, a fault on a new
 * kernel mapping, a kprobe, a WARN().
 */
struct sse_saved {
	unsigned long stvec, sscratch;
	unsigned long hstatus, htval, htinst;
	unsigned long a0, a1, a2;
	u32 vector_flags;
#ifdef CONFIG_KPROBES
	bool in_kprobe;
	unsigned int kprobe_status;
	unsigned long kprobe_irq_flags;
	struct prev_kprobe prev_kprobe;
#endif
};

/*
 * kprobes disables interrupts while it steps an instruction, and takes another
 * hit or a fault in that state for its own. Make it look as if a probe's handler
 * were running instead: a further probe is then stepped and counted as missed.
 */
static __always_inline void sse_save_kprobe(struct sse_saved *saved)
{
#ifdef CONFIG_KPROBES
	saved->in_kprobe = raw_cpu_read(current_kprobe);
	if (unlikely(saved->in_kprobe)) {
		struct kprobe_ctlblk *kcb = raw_cpu_ptr(&kprobe_ctlblk);

		saved->kprobe_status = kcb->kprobe_status;
		saved->kprobe_irq_flags = kcb->saved_status;
		saved->prev_kprobe = kcb->prev_kprobe;
		kcb->kprobe_status = KPROBE_HIT_ACTIVE;
	}
#endif
}

static __always_inline void sse_restore_kprobe(struct sse_saved *saved)
{
#ifdef CONFIG_KPROBES
	if (unlikely(saved->in_kprobe)) {
		struct kprobe_ctlblk *kcb = raw_cpu_ptr(&kprobe_ctlblk);

		kcb->kprobe_status = saved->kprobe_status;
		kcb->saved_status = saved->kprobe_irq_flags;
		kcb->prev_kprobe = saved->prev_kprobe;
	}
#endif
}

static __always_inline void sse_save(struct sse_saved *saved, struct sse_context *ctx)
{
	struct thread_info *ti = current_thread_info();
	struct pt_regs *regs = ctx->regs;

	/* As handle_exception() does; SDT would make the first trap a double one. */
	regs->status = csr_read_clear(CSR_STATUS, SR_SUM | SR_FS_VS | SR_ELP | SR_SDT);
	regs->epc = csr_read(CSR_EPC);
	regs->cause = csr_read(CSR_CAUSE);
	regs->badaddr = csr_read(CSR_TVAL);
	regs->orig_a0 = regs->a0;
	regs->a6 = 0;
	regs->a7 = 0;

	saved->stvec = csr_swap(CSR_TVEC, handle_exception);
	saved->sscratch = csr_swap(CSR_SCRATCH, 0);

	saved->hstatus = 0;
	if (riscv_has_extension_likely(RISCV_ISA_EXT_H)) {
		saved->hstatus = csr_read(CSR_HSTATUS);
		saved->htval = csr_read(CSR_HTVAL);
		saved->htinst = csr_read(CSR_HTINST);
	}

	ctx->kernel_sp = ti->kernel_sp;
	ctx->user_sp = ti->user_sp;
#ifdef CONFIG_64BIT
	saved->a0 = ti->a0;
	saved->a1 = ti->a1;
	saved->a2 = ti->a2;
#endif

	/* Keep a nested exception from reloading vector registers that are in use. */
	if (IS_ENABLED(CONFIG_RISCV_ISA_V_PREEMPTIVE)) {
		saved->vector_flags = current->thread.riscv_v_flags;
		current->thread.riscv_v_flags = 0;
	}

	sse_save_kprobe(saved);
	barrier();
}

static __always_inline void sse_restore(struct sse_saved *saved, struct sse_context *ctx)
{
	struct thread_info *ti = current_thread_info();
	struct pt_regs *regs = ctx->regs;

	barrier();
	sse_restore_kprobe(saved);

	if (IS_ENABLED(CONFIG_RISCV_ISA_V_PREEMPTIVE))
		current->thread.riscv_v_flags = saved->vector_flags;

	ti->kernel_sp = ctx->kernel_sp;
	ti->user_sp = ctx->user_sp;
#ifdef CONFIG_64BIT
	ti->a0 = saved->a0;
	ti->a1 = saved->a1;
	ti->a2 = saved->a2;
#endif

	if (riscv_has_extension_likely(RISCV_ISA_EXT_H)) {
		csr_write(CSR_HSTATUS, saved->hstatus);
		csr_write(CSR_HTVAL, saved->htval);
		csr_write(CSR_HTINST, saved->htinst);
	}

	csr_write(CSR_SCRATCH, saved->sscratch);
	csr_write(CSR_TVEC, saved->stvec);

	csr_write(CSR_TVAL, regs->badaddr);
	csr_write(CSR_CAUSE, regs->cause);
	csr_write(CSR_EPC, regs->epc);
	csr_write(CSR_STATUS, regs->status);
}

static void sse_handle(struct sse_context *ctx, struct sse_saved *saved)
{
	struct pt_regs *regs = ctx->regs;

	sse_renew_map_check(regs);

	/* Completion resumes in a guest if hstatus.SPV is set. */
	if (unlikely(saved->hstatus & HSTATUS_SPV) && ctx->spv_is_stale(ctx))
		saved->hstatus &= ~HSTATUS_SPV;

	WRITE_ONCE(ctx->origin, saved->hstatus & HSTATUS_SPV ? SSE_FROM_GUEST : SSE_FROM_HOST);
	ctx->handle(ctx);
	WRITE_ONCE(ctx->origin, SSE_FROM_UNKNOWN);

	sse_renew_map_check(regs);
}

asmlinkage noinstr void do_sse(struct sse_context *ctx)
{
	struct pt_regs *regs = ctx->regs;
	struct sse_saved saved __uninitialized;
	irqentry_state_t state;

	sse_save(&saved, ctx);
	state = irqentry_nmi_enter(regs);

	instrumentation_begin();
	sse_handle(ctx, &saved);
	instrumentation_end();

	irqentry_nmi_exit(regs, state);
	sse_restore(&saved, ctx);
}

/* The event whose handler this is, or NULL. Its ->outer leads to those that it preempted. */
notrace struct sse_context *sse_running(void)
{
	return in_nmi() ? raw_cpu_read(sse_cpu.running) : NULL;
}
EXPORT_SYMBOL_GPL(sse_running);

/**
 * sse_guest_regs() - ask whether the running event has interrupted a KVM guest
 *
 * Context: Any context.
 * Return: the handler's &struct pt_regs if they are a guest's. NULL if they are
 * the host's, and outside a handler.
 */
notrace struct pt_regs *sse_guest_regs(void)
{
	struct sse_context *ctx = sse_running();

	return ctx && ctx->origin == SSE_FROM_GUEST ? ctx->regs : NULL;
}
EXPORT_SYMBOL_GPL(sse_guest_regs);

/**
 * sse_user_regs() - find the current task's user registers
 * @regs: where they would be if no event were running
 *
 * An event that interrupts user mode does not save them in task_pt_regs(), and
 * one that interrupts entry code finds them half saved.
 *
 * Return: the registers, or NULL if they cannot be had.
 */
struct pt_regs *sse_user_regs(struct pt_regs *regs)
{
	for (struct sse_context *ctx = sse_running(); ctx; ctx = ctx->outer) {
		unsigned long pc = ctx->regs->epc;

		if (ctx->origin != SSE_FROM_HOST)
			return ctx->origin == SSE_FROM_GUEST ? regs : NULL;
		if (user_mode(ctx->regs))
			return ctx->regs;
		if (in_sse_entry(pc) || (pc >= (unsigned long)handle_exception &&
					 pc < (unsigned long)ret_from_exception))
			return NULL;
	}

	return regs;
}
