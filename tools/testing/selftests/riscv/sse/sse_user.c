// SPDX-License-Identifier: GPL-2.0
/*
 * Events that land in user mode: the handler finds the thread and its
 * registers, its edits to a6 and a7 arrive, and nothing else changes.
 */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "helper.h"
#include "kselftest_harness.h"

#define JUNK		0x5e5e000UL
#define MAX_INJECTIONS	10000

struct victim {
	int cpu;
	atomic_int tid;
	atomic_int done;
	unsigned long a6;
	unsigned long damage;
};

/* Wait for the answer, with junk in the registers that the kernel lives by. */
static void *victim_thread(void *arg)
{
	struct victim *victim = arg;
	unsigned long sp, gp, tp, damage;

	if (pin_to_cpu(victim->cpu))
		abort();
	victim->tid = gettid();

	register unsigned long a6 asm("a6") = SSE_HELPER_A6;
	register unsigned long a7 asm("a7") = SSE_HELPER_A7;

	asm volatile("	mv	%[sp], sp\n"
		     "	mv	%[gp], gp\n"
		     "	mv	%[tp], tp\n"
		     "	mv	sp, %[junk]\n"
		     "	mv	gp, %[junk]\n"
		     "	mv	tp, %[junk]\n"
		     "1:	bne	a7, %[answer], 1b\n"
		     "	xor	sp, sp, %[junk]\n"
		     "	xor	gp, gp, %[junk]\n"
		     "	xor	tp, tp, %[junk]\n"
		     "	or	%[damage], sp, gp\n"
		     "	or	%[damage], %[damage], tp\n"
		     "	mv	sp, %[sp]\n"
		     "	mv	gp, %[gp]\n"
		     "	mv	tp, %[tp]\n"
		     : [sp] "=&r" (sp), [gp] "=&r" (gp), [tp] "=&r" (tp),
		       [damage] "=&r" (damage), "+&r" (a6), "+&r" (a7)
		     : [junk] "r" (JUNK), [answer] "r" ((unsigned long)SSE_HELPER_ANSWER));

	victim->a6 = a6;
	victim->damage = damage;
	victim->done = 1;

	return NULL;
}

FIXTURE(event) {
	int helper;
	cpu_set_t cpus;
};

FIXTURE_VARIANT(event) {
	unsigned long id;
};

FIXTURE_VARIANT_ADD(event, local) { .id = LOCAL_SOFTWARE };
FIXTURE_VARIANT_ADD(event, global) { .id = GLOBAL_SOFTWARE };

FIXTURE_SETUP(event)
{
	int err;

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(self->cpus), &self->cpus));
	if (CPU_COUNT(&self->cpus) < 2)
		SKIP(return, "needs a second CPU to inject from");

	self->helper = helper_open();
	if (self->helper < 0)
		SKIP(return, NO_HELPER);

	err = ioctl(self->helper, SSE_HELPER_REGISTER, variant->id) ? errno : 0;
	if (err == EOPNOTSUPP || err == EEXIST)
		SKIP(return, "the event is missing, or has another client");
	ASSERT_EQ(0, err);
}

FIXTURE_TEARDOWN(event)
{
	close(self->helper);
}

TEST_F_TIMEOUT(event, reaches_user_mode_on_every_cpu, 300)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		struct victim victim = { .cpu = cpu };
		cpu_set_t others = self->cpus;
		pthread_t thread;

		if (!CPU_ISSET(cpu, &self->cpus))
			continue;

		CPU_CLR(cpu, &others);
		ASSERT_EQ(0, sched_setaffinity(0, sizeof(others), &others));
		ASSERT_EQ(0, pthread_create(&thread, NULL, victim_thread, &victim));

		/* An event may find the thread in the kernel, or not running yet. */
		for (int tries = 0; !victim.done; tries++) {
			struct sse_helper_inject request = { cpu, victim.tid };

			ASSERT_LT(tries, MAX_INJECTIONS);
			if (ioctl(self->helper, SSE_HELPER_INJECT, &request)) {
				if (errno == EXDEV)
					SKIP(return, "firmware chooses the CPU itself");
				ASSERT_EQ(EIO, errno);
			}
			usleep(1000);
		}

		ASSERT_EQ(0, pthread_join(thread, NULL));
		EXPECT_EQ(cpu, victim.a6);
		EXPECT_EQ(0, victim.damage);
	}
}

TEST_HARNESS_MAIN
