/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A program with every shape of function that the user unwinder has to know. It runs
 * until it is killed. Built for 32 and for 64 bits, without a C library.
 */
#include "chain_victim.h"

#if __riscv_xlen == 64
#define LOAD		ld
#define STORE		sd
#define WORD		8
#else
#define LOAD		lw
#define STORE		sw
#define WORD		4
#endif

#define SYS_kill	129
#define SYS_sigaction	134
#define SYS_getpid	172
#define SIGUSR1		10

	.option norelax

.macro function number, name
	.org \number * VICTIM_STRIDE
\name:
.endm

.macro enter
	addi	sp, sp, -32
	STORE	ra, 32 - WORD(sp)
	STORE	s0, 32 - 2 * WORD(sp)
	addi	s0, sp, 32
.endm

.macro leave
	LOAD	ra, 32 - WORD(sp)
	LOAD	s0, 32 - 2 * WORD(sp)
	addi	sp, sp, 32
.endm

.macro work
	li	a4, 2
1:	addi	a4, a4, -1
	bnez	a4, 1b
.endm

	.text
	.globl _start
function F_START, _start
	li	s0, 0
	addi	sp, sp, -32
	lla	a0, handler
	STORE	a0, 0(sp)
	.irp n, 1, 2, 3
	STORE	zero, \n * WORD(sp)
	.endr
	li	a0, SIGUSR1
	mv	a1, sp
	li	a2, 0
	li	a3, 8
	li	a7, SYS_sigaction
	ecall
1:	jal	outer
	j	1b

/* A signal takes as long as a hundred rounds. */
function F_OUTER, outer
	enter
	li	s1, 100
1:	jal	after_call
	jal	old_leaf
	jal	late_ra
	andi	a0, s1, 1
	jal	wrapped
	jal	scratch
	jal	tail
	jal	no_fp
	jal	switch
	addi	s1, s1, -1
	bnez	s1, 1b
	jal	kill
	leave
	ret

/* After the call, ra points into the function itself. */
function F_AFTER_CALL, after_call
	enter
	call	leaf
	work
	leave
	ret

function F_LEAF, leaf
	work
	ret

/* Older GCC saves only s0, in the place of ra. */
function F_OLD_LEAF, old_leaf
	addi	sp, sp, -16
	STORE	s0, 16 - WORD(sp)
	addi	s0, sp, 16
	work
	LOAD	s0, 16 - WORD(sp)
	addi	sp, sp, 16
	ret

/* As a scheduler may order it. The slot for ra holds a leftover for a while. */
function F_LATE_RA, late_ra
	addi	sp, sp, -32
	STORE	s0, 32 - 2 * WORD(sp)
	addi	s0, sp, 32
	work
	STORE	ra, 32 - WORD(sp)
	li	ra, 0
	LOAD	s0, 32 - 2 * WORD(sp)
	LOAD	ra, 32 - WORD(sp)
	addi	sp, sp, 32
	ret

function F_WRAPPED, wrapped
	work
	bnez	a0, 2f
	ret
2:	enter
	lla	a5, wrapped_callee
	jalr	a5
	leave
	work
	ret

/* ra holds a return address, but someone else's. */
function F_SCRATCH, scratch
	enter
	lla	ra, after_call + 16
	work
	leave
	ret

function F_TAIL, tail
	enter
	work
	leave
	tail	tail_target

function F_TAIL_TARGET, tail_target
	work
	enter
	leave
	j	1f
1:	ret

/* Built without frame pointers, so s0 is a register like any other. */
function F_NO_FP, no_fp
	addi	sp, sp, -48
	STORE	s0, 8(sp)
	li	s0, 0x5e5
	work
	LOAD	s0, 8(sp)
	addi	sp, sp, 48
	ret

/* The code cannot be followed through a computed jump. */
function F_SWITCH, switch
	lla	a5, 2f
	work
	jr	a5
2:	ret

function F_KILL, kill
	li	a7, SYS_getpid
	ecall
	li	a1, SIGUSR1
	li	a7, SYS_kill
	ecall
	ret

function F_HANDLER, handler
	enter
	li	a3, 20
2:	jal	in_handler
	addi	a3, a3, -1
	bnez	a3, 2b
	leave
	ret

function F_IN_HANDLER, in_handler
	work
	ret

function F_WRAPPED_CALLEE, wrapped_callee
	enter
	work
	leave
	ret
