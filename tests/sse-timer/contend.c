// SPDX-License-Identifier: GPL-2.0
/*
 * CPU 1 spends half its time in hold_lock(), with a lock held and interrupts off,
 * and half in lock_free(). With contend=1, CPU 0 keeps asking for the same lock.
 */
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/spinlock.h>

#define LOOPS	10000

static DEFINE_RAW_SPINLOCK(lock);
static bool contend;
module_param(contend, bool, 0);

/* The comment keeps the compiler from merging the two functions. */
#define SPIN(comment) do {							\
	unsigned long loops = LOOPS;						\
										\
	asm volatile("1: addi %0, %0, -1; bnez %0, 1b #" comment : "+r" (loops));	\
} while (0)

static noinline void hold_lock(void)
{
	SPIN("held");
}

static noinline void lock_free(void)
{
	SPIN("free");
}

static int run(void *holds)
{
	for (;;) {
		scoped_guard(raw_spinlock_irqsave, &lock) {
			if (holds)
				hold_lock();
		}
		if (holds)
			lock_free();
		cond_resched();
	}

	return 0;
}

static int __init contend_init(void)
{
	if (contend && IS_ERR(kthread_run_on_cpu(run, NULL, 0, "waiter/%u")))
		return -ENOMEM;

	return PTR_ERR_OR_ZERO(kthread_run_on_cpu(run, &lock, 1, "holder/%u"));
}
module_init(contend_init);

MODULE_DESCRIPTION("A lock that the sender of samples waits for");
MODULE_LICENSE("GPL");
