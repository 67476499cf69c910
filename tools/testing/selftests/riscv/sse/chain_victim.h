/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The layout of chain_victim.S. Each function has a place of its own, and only one
 * caller, so the address of a sample tells what its chain has to be.
 */
#ifndef SSE_SELFTEST_CHAIN_VICTIM_H
#define SSE_SELFTEST_CHAIN_VICTIM_H

#define VICTIM_TEXT	0x10000000
#define VICTIM_STRIDE	0x400

#define F_START		0
#define F_OUTER		1
#define F_AFTER_CALL	2
#define F_LEAF		3
#define F_OLD_LEAF	4
#define F_LATE_RA	5
#define F_WRAPPED	6
#define F_SCRATCH	7
#define F_TAIL		8
#define F_TAIL_TARGET	9
#define F_NO_FP		10
#define F_SWITCH	11
#define F_KILL		12
#define F_HANDLER	13
#define F_IN_HANDLER	14
#define F_WRAPPED_CALLEE 15
#define F_COUNT		16

#endif /* SSE_SELFTEST_CHAIN_VICTIM_H */
