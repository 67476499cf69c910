/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _RISCV_LIB_CALL_WITH_FRAME_H
#define _RISCV_LIB_CALL_WITH_FRAME_H

#include <asm/asm.h>
#include <asm/asm-offsets.h>

/*
 * Call a routine that leaves t6 alone. The frame record is only for the unwinder: ra
 * is never loaded from it, as there is no shadow call stack to check it against.
 */
	.macro call_with_frame routine
	mv	t6, ra
#ifdef CONFIG_FRAME_POINTER
	addi	sp, sp, -STACKFRAME_SIZE_ON_STACK
	REG_S	ra, (STACKFRAME_SIZE_ON_STACK + STACKFRAME_RA)(sp)
	REG_S	s0, (STACKFRAME_SIZE_ON_STACK + STACKFRAME_FP)(sp)
	addi	s0, sp, STACKFRAME_SIZE_ON_STACK
#endif
	call	\routine
	mv	ra, t6
#ifdef CONFIG_FRAME_POINTER
	REG_L	s0, (STACKFRAME_SIZE_ON_STACK + STACKFRAME_FP)(sp)
	addi	sp, sp, STACKFRAME_SIZE_ON_STACK
#endif
	.endm

#endif /* _RISCV_LIB_CALL_WITH_FRAME_H */
