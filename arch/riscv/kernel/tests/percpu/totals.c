// SPDX-License-Identifier: GPL-2.0-only
/* No update is lost, while tasks are moved around and interrupts update the same variables. */

#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/smp.h>

#include "percpu_test.h"

#define WORKERS		4
#define MOVES		500

/* The first three share a word. */
struct totals {
	u8 added, exchanged;
	u16 half;
	u32 word;
	unsigned long compared, swapped;
	/* Interrupts update this one non-atomically, so it needs the right CPU. */
	unsigned long mixed;
};

static DEFINE_PER_CPU(struct totals, totals);
static atomic_long_t bumps, mixed_bumps;

/* Add one to each total but the last. Any context. */
void totals_bump(void)
{
	unsigned long old = this_cpu_read(totals.compared), carry = 1;
	u8 byte = this_cpu_read(totals.exchanged);

	this_cpu_inc(totals.added);
	this_cpu_inc_return(totals.half);
	this_cpu_inc(totals.word);
	while (!this_cpu_try_cmpxchg(totals.exchanged, &byte, byte + 1))
		;
	while (!this_cpu_try_cmpxchg(totals.compared, &old, old + 1))
		;
	while (carry) {
		carry += this_cpu_xchg(totals.swapped, 0);
		carry = this_cpu_xchg(totals.swapped, carry);
	}

	atomic_long_inc(&bumps);
}

static int worker_fn(void *unused)
{
	while (!kthread_should_stop()) {
		totals_bump();
		this_cpu_inc(totals.mixed);
		atomic_long_inc(&mixed_bumps);
		cond_resched();
	}

	return 0;
}

static void interrupt_fn(void *unused)
{
	totals_bump();
	raw_cpu_inc(totals.mixed);
	atomic_long_inc(&mixed_bumps);
}

/* @disturb may set off more calls of totals_bump() on a CPU, until @quiesce returns. */
void totals_run(struct kunit *test, void (*disturb)(unsigned int cpu), void (*quiesce)(void))
{
	struct task_struct *workers[WORKERS];
	struct totals sum = {};
	unsigned long count;
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		per_cpu(totals, cpu) = sum;
	atomic_long_set(&bumps, 0);
	atomic_long_set(&mixed_bumps, 0);

	for (int i = 0; i < WORKERS; i++)
		workers[i] = kthread_run(worker_fn, NULL, "percpu_worker");

	for (int i = 0; i < MOVES; i++) {
		cpu = cpumask_nth((i % WORKERS + i / WORKERS) % num_online_cpus(), cpu_online_mask);
		if (!IS_ERR(workers[i % WORKERS]))
			set_cpus_allowed_ptr(workers[i % WORKERS], cpumask_of(cpu));
		smp_call_function_single(cpu, interrupt_fn, NULL, true);
		if (disturb)
			disturb(cpu);
		usleep_range(50, 100);
	}

	for (int i = 0; i < WORKERS; i++)
		KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(workers[i]) ?: kthread_stop(workers[i]), 0);
	if (quiesce)
		quiesce();

	for_each_possible_cpu(cpu) {
		struct totals *one = per_cpu_ptr(&totals, cpu);

		sum.added += one->added;
		sum.exchanged += one->exchanged;
		sum.half += one->half;
		sum.word += one->word;
		sum.compared += one->compared;
		sum.swapped += one->swapped;
		sum.mixed += one->mixed;
	}

	count = atomic_long_read(&bumps);
	kunit_info(test, "%lu updates\n", count);
	KUNIT_EXPECT_GT(test, count, 2 * MOVES);
	KUNIT_EXPECT_EQ(test, sum.added, (u8)count);
	KUNIT_EXPECT_EQ(test, sum.exchanged, (u8)count);
	KUNIT_EXPECT_EQ(test, sum.half, (u16)count);
	KUNIT_EXPECT_EQ(test, sum.word, (u32)count);
	KUNIT_EXPECT_EQ(test, sum.compared, count);
	KUNIT_EXPECT_EQ(test, sum.swapped, count);
	KUNIT_EXPECT_EQ(test, sum.mixed, atomic_long_read(&mixed_bumps));
}

static void percpu_test_totals(struct kunit *test)
{
	totals_run(test, NULL, NULL);
}

static struct kunit_case totals_cases[] = {
	KUNIT_CASE_SLOW(percpu_test_totals),
	{}
};

static struct kunit_suite totals_suite = {
	.name = "riscv_percpu_totals",
	.test_cases = totals_cases,
};

kunit_test_suite(totals_suite);
