/* SPDX-License-Identifier: GPL-2.0 */
/* Requests to /dev/sse_helper, the kernel half of the SSE selftests. */
#ifndef SSE_HELPER_H
#define SSE_HELPER_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* A user thread that wants an event holds these in a6 and a7... */
#define SSE_HELPER_A6		0x5e5e06
#define SSE_HELPER_A7		0x5e5e07
/* ...and the handler answers with its CPU in a6, and this in a7. */
#define SSE_HELPER_ANSWER	0x5e5e70

enum sse_helper_stack {
	SSE_HELPER_TASK,
	SSE_HELPER_IRQ,		/* in an interrupt */
	SSE_HELPER_EVENT,	/* in the registered event, which interrupts an interrupt */
};

struct sse_helper_spin {
	__u64 loops;		/* in: with interrupts off, and as many with them on */
	__u64 stack;		/* in: where to spin */
	__u64 irqs_off;		/* out: the addresses of the two loops */
	__u64 irqs_on;
};

struct sse_helper_inject {
	__u32 cpu;
	__u32 tid;		/* the thread that is expected to be running there */
};

/* Neither loop is longer than this. */
#define SSE_HELPER_SPIN_SIZE	16

#define SSE_HELPER_SPIN		_IOWR('S', 0xe0, struct sse_helper_spin)
/* Register and enable an event until the file is closed. Takes its ID by value. */
#define SSE_HELPER_REGISTER	_IO('S', 0xe1)
/* Fails with EXDEV once firmware has run a global event elsewhere than on its target. */
#define SSE_HELPER_INJECT	_IOW('S', 0xe2, struct sse_helper_inject)

#ifdef __KERNEL__
void sse_spin_irqs_off(unsigned long loops);
void sse_spin_irqs_on(unsigned long loops);
#endif

#endif /* SSE_HELPER_H */
