// SPDX-License-Identifier: GPL-2.0
/* Count a fixed loop's instructions in user mode: alone, beside a sampled event, and sampled. */
#include <err.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOOPS	50000000
#define PERIOD	100000

static int open_event(uint64_t config, uint64_t period)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .config = config, .sample_period = period,
		.exclude_kernel = 1,
	};
	int event = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	if (event < 0)
		err(1, "perf_event_open");

	return event;
}

static void count(const char *name, uint64_t period)
{
	int event = open_event(PERF_COUNT_HW_INSTRUCTIONS, period);
	unsigned long loops = LOOPS;
	uint64_t total;

	asm volatile("1: addi %0, %0, -1\n bnez %0, 1b" : "+r" (loops));
	if (read(event, &total, sizeof(total)) != sizeof(total) || total < LOOPS)
		errx(1, "%s: too few instructions", name);
	close(event);
	printf("figure: %s %lu\n", name, total);
}

int main(void)
{
	count("alone", 0);
	count("sampled", PERIOD);
	open_event(PERF_COUNT_HW_CPU_CYCLES, PERIOD);
	count("beside a sampled event", 0);

	return 0;
}
