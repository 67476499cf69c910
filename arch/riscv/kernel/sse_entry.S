/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Entry point for SBI Supervisor Software Events.
 */

#include <linux/linkage.h>

#include <asm/asm.h>
#include <asm/asm-offsets.h>
#include <asm/alternative-macros.h>
#include <asm/csr.h>
#include <asm/hwcap.h>

	.section .noinstr.text, "ax"

/*
 * Set \dst to the address of sse_cpu on the CPU with hart ID \hartid.
 * Events reach only harts that this kernel has unmasked, so the search ends.
 */
.macro find_sse_cpu dst, hartid, tmp1, tmp2
#ifdef CONFIG_SMP
	la	\tmp1, __cpuid_to_hartid_map
	la	\tmp2, __per_cpu_offset
.Lnext_cpu\@:
	REG_L	\dst, 0(\tmp1)
	addi	\tmp1, \tmp1, SZREG
	addi	\tmp2, \tmp2, SZREG
	bne	\dst, \hartid, .Lnext_cpu\@
	REG_L	\tmp2, -SZREG(\tmp2)
	la	\dst, sse_cpu
	add	\dst, \dst, \tmp2
#else
	la	\dst, sse_cpu
#endif
.endm

/*
 * Firmware jumps here from any instruction, in any mode, with:
 *
 *   a6                this hart's ID
 *   a7                the event's struct sse_context
 *   sepc, SPP, SPIE   where and how the interrupted code was running
 *   SIE               clear
 *
 * Firmware holds the old values of these, and puts them back on completion.
 * Every other register is the interrupted code's. That may be user space, a
 * guest, or the middle of handle_exception(), __switch_to() or this function,
 * so sp, tp, gp, sscratch and stvec are all unusable.
 *
 * Until do_sse() has replaced the last two, and again once it has restored
 * them, nothing may trap. An event of higher priority can arrive anywhere: it
 * has its own context and leaves every register as it found it.
 */
SYM_CODE_START(sse_entry)
	REG_S	sp, SSE_CONTEXT_SCRATCH(a7)
	REG_L	sp, SSE_CONTEXT_REGS(a7)
	REG_S	ra, PT_RA(sp)
	REG_S	gp, PT_GP(sp)
	REG_S	tp, PT_TP(sp)
	REG_S	t0, PT_T0(sp)
	save_from_x6_to_x31
	REG_L	t0, SSE_CONTEXT_SCRATCH(a7)
	REG_S	t0, PT_SP(sp)

	/* First, because the linker turns "la" into gp-relative arithmetic. */
	load_global_pointer
#ifdef CONFIG_SHADOW_CALL_STACK
	REG_L	gp, SSE_CONTEXT_SCS(a7)
#endif

	/* Firmware may run a global event on a hart other than its target. */
	REG_L	s1, SSE_CONTEXT_CPU(a7)
	bnez	s1, 1f
	find_sse_cpu s1, a6, t1, t2
1:	REG_L	tp, SSE_CPU_TASK(s1)

	REG_L	s2, SSE_CPU_RUNNING(s1)
	REG_S	s2, SSE_CONTEXT_OUTER(a7)
	REG_S	a7, SSE_CPU_RUNNING(s1)

	percpu_section_save s3, s4

	/* s0 may be hostile. An unwinder finds it in the pt_regs at sp. */
	li	s0, 0
	mv	a0, a7
	call	do_sse

	percpu_section_restore s3, s4, t0
	REG_S	s2, SSE_CPU_RUNNING(s1)

	/* Drop the load reservation, for the reasons in ret_from_exception. */
	REG_L	t0, PT_EPC(sp)
	REG_SC	x0, t0, PT_EPC(sp)

	REG_L	ra, PT_RA(sp)
	REG_L	gp, PT_GP(sp)
	REG_L	tp, PT_TP(sp)
	REG_L	t0, PT_T0(sp)
	restore_from_x6_to_x31
	REG_L	sp, PT_SP(sp)

	li	a7, SBI_EXT_SSE
	li	a6, SBI_EXT_SSE_COMPLETE
	ecall

SYM_INNER_LABEL(sse_entry_end, SYM_L_GLOBAL)
	/* The call returns only if firmware has lost track of the event. */
	unimp
SYM_CODE_END(sse_entry)

/*
 * Complete the innermost running event, if there is one, and return to the
 * caller instead of to what the event interrupted. Interrupts must be off.
 */
SYM_FUNC_START(sse_abandon_running)
	csrr	t0, CSR_STATUS
	la	t1, 1f
	csrw	CSR_EPC, t1
	li	t1, SR_SPP
	csrs	CSR_STATUS, t1
	li	t1, SR_SPIE
	csrc	CSR_STATUS, t1
	li	t1, HSTATUS_SPV
	ALTERNATIVE("nop", __stringify(csrc CSR_HSTATUS, t1), 0, RISCV_ISA_EXT_H, 1)

	li	a7, SBI_EXT_SSE
	li	a6, SBI_EXT_SSE_COMPLETE
	ecall

	/* Firmware has brought back the interrupted flags. */
1:	csrw	CSR_STATUS, t0
	ALTERNATIVE("nop", __stringify(csrc CSR_HSTATUS, t1), 0, RISCV_ISA_EXT_H, 1)
	ret
SYM_FUNC_END(sse_abandon_running)
