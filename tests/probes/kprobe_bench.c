// SPDX-License-Identifier: GPL-2.0
/* Loading this logs the nanoseconds that a hit of a kprobe on a nop takes. */

#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/timekeeping.h>

#define HITS	20000

static notrace noinline void kprobe_bench_site(void)
{
	asm volatile("kprobe_bench_nop: nop");
}

static struct kprobe probe = { .symbol_name = "kprobe_bench_nop" };

static int __init kprobe_bench_init(void)
{
	int err = register_kprobe(&probe);
	u64 best = U64_MAX;

	if (err)
		return err;

	for (int round = 0; round < 10; round++) {
		u64 start = ktime_get_ns();

		for (int i = 0; i < HITS; i++)
			kprobe_bench_site();
		best = min(best, ktime_get_ns() - start);
	}
	unregister_kprobe(&probe);
	pr_info("figure: kprobe ns %llu\n", best / HITS);

	return 0;
}
module_init(kprobe_bench_init);

MODULE_DESCRIPTION("Times a kprobe hit");
MODULE_LICENSE("GPL");
