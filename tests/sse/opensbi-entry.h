/* SPDX-License-Identifier: GPL-2.0 */
/* The places at which the firmware enters opensbi.c, and the jump that an event interrupts. */

extern char event_entry[], second_start[], pad[], no_pad[], on_trap[];
void jump_to_pad(void);

asm(".pushsection .text.start, \"ax\"\n"
	".globl _start\n"
	"_start:	la a1, start\n"
	"second_start: la sp, stacks + 8192\n"
	"	slli t0, a0, 12\n"
	"	add sp, sp, t0\n"
	"	jr a1\n"
	/* This is a landing pad. It calls the event's argument through t2, which needs none. */
	"event_entry: auipc zero, 0\n"
	"	csrw sscratch, sp\n"
	"	la sp, stacks + 4096 - 256\n"
	"	.irp r, 1, 5, 6, 7, 10, 11, 12, 13, 14, 15, 28, 29, 30, 31\n"
	"	sd x\\r, \\r * 8(sp)\n"
	"	.endr\n"
	"	mv t2, a7\n"
	"	jalr t2\n"
	"	.irp r, 1, 5, 6, 7, 10, 11, 12, 13, 14, 15, 28, 29, 30, 31\n"
	"	ld x\\r, \\r * 8(sp)\n"
	"	.endr\n"
	"	csrr sp, sscratch\n"
	"	li a7, 0x535345\n"
	"	li a6, 6\n"
	"	ecall\n"
	/* Each of these ends at the ret. */
	"jump_to_pad: la t1, pad\n"
	"	jr t1\n"
	"on_trap:	li t1, 1\n"
	"	sb t1, trapped, t2\n"
	"	j no_pad\n"
	"pad:	auipc zero, 0\n"
	"no_pad:	ret\n"
	".popsection");
