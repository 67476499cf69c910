// SPDX-License-Identifier: GPL-2.0
/*
 * Reading /sys/kernel/debug/percpu_bench times each this_cpu operation, with
 * the loading of its address. The best of many short rounds counts, less that
 * of an empty function. Builds against any kernel.
 */

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/seq_file.h>
#include <linux/timekeeping.h>

#define CALLS	10000
#define ROUNDS	20

static DEFINE_PER_CPU(unsigned long, word);
static DEFINE_PER_CPU(u8, byte);

#define FUNCTION(name, ...)							\
static notrace unsigned long bench_##name(unsigned long val)			\
{										\
	__VA_ARGS__;								\
	return val;								\
}

FUNCTION(empty, barrier())
FUNCTION(read, val = this_cpu_read(word))
FUNCTION(write, this_cpu_write(word, val))
FUNCTION(add, this_cpu_add(word, 3))
FUNCTION(and, this_cpu_and(word, 3))
FUNCTION(or, this_cpu_or(word, 3))
FUNCTION(add_return, val = this_cpu_add_return(word, 3))
FUNCTION(xchg, val = this_cpu_xchg(word, val))
FUNCTION(cmpxchg, val = this_cpu_cmpxchg(word, val, val))
FUNCTION(add_byte, this_cpu_add(byte, 3))
FUNCTION(cmpxchg_byte, val = this_cpu_cmpxchg(byte, val, val))

#define ROW(name)	{ #name, bench_##name }
static const struct {
	const char *name;
	unsigned long (*run)(unsigned long val);
} benches[] = {
	ROW(empty), ROW(read), ROW(write), ROW(add), ROW(and), ROW(or), ROW(add_return),
	ROW(xchg), ROW(cmpxchg), ROW(add_byte), ROW(cmpxchg_byte),
};

static noinline long best_round(unsigned long (*run)(unsigned long val))
{
	long best = LONG_MAX;

	OPTIMIZER_HIDE_VAR(run);
	for (int round = 0; round < ROUNDS; round++) {
		u64 start = ktime_get_ns();
		unsigned long val = 0;

		for (int i = 0; i < CALLS; i++)
			val = run(val);
		best = min_t(long, best, ktime_get_ns() - start);
		cond_resched();
	}

	return best;
}

static int percpu_bench_show(struct seq_file *m, void *unused)
{
	long empty = best_round(benches[0].run);

	for (int i = 1; i < ARRAY_SIZE(benches); i++) {
		long tenths = DIV_ROUND_CLOSEST(max(best_round(benches[i].run) - empty, 0),
						CALLS / 10);

		seq_printf(m, "%-12s %4ld.%ld ns\n", benches[i].name, tenths / 10, tenths % 10);
	}

	return 0;
}
DEFINE_SHOW_ATTRIBUTE(percpu_bench);

static struct dentry *file;

static int __init percpu_bench_init(void)
{
	file = debugfs_create_file("percpu_bench", 0400, NULL, NULL, &percpu_bench_fops);

	return PTR_ERR_OR_ZERO(file);
}
module_init(percpu_bench_init);

static void __exit percpu_bench_exit(void)
{
	debugfs_remove(file);
}
module_exit(percpu_bench_exit);

MODULE_DESCRIPTION("Times this_cpu operations");
MODULE_LICENSE("GPL");
