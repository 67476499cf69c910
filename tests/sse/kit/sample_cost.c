// SPDX-License-Identifier: GPL-2.0
/* Time a loop with and without sampling, and print the difference for one IP sample. */
#include <err.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PERIOD		100000
#define RING_PAGES	256
#define SAMPLE_SIZE	16

static double spin(long loops)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	/* Hints that the QEMU plugin "privileged" watches for. */
	asm volatile("slti zero, zero, 0x5e0");
	while (loops--)
		asm volatile("");
	asm volatile("slti zero, zero, 0x5e1");
	clock_gettime(CLOCK_MONOTONIC, &end);

	return (end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec;
}

/* Cycles, or else the first of the others that can be sampled. */
static int open_event(struct perf_event_attr *attr)
{
	static const struct {
		unsigned int config;
		const char *name;
	} events[] = {
		{ PERF_COUNT_HW_CPU_CYCLES, "cycles" },
		{ PERF_COUNT_HW_INSTRUCTIONS, "instructions" },
		{ PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles" },
		{ PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches" },
	};
	int cause = 0;

	for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++) {
		int event;

		attr->config = events[i].config;
		event = syscall(SYS_perf_event_open, attr, 0, -1, -1, 0);
		if (event >= 0 && i)
			printf("sampling %s in place of cycles\n", events[i].name);
		if (event >= 0)
			return event;
		cause = cause ?: errno;
	}

	errno = cause;
	err(1, "cannot sample cycles, or any event in their place");
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .disabled = 1,
		.sample_period = argc > 2 ? atol(argv[2]) : PERIOD, .sample_type = PERF_SAMPLE_IP,
	};
	long loops = argc > 1 ? atol(argv[1]) : 100000000;
	int event = open_event(&attr);
	struct perf_event_mmap_page *ring;
	double without, with;
	long samples = 0;

	ring = mmap(NULL, (1 + RING_PAGES) * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED,
		    event, 0);
	if (ring == MAP_FAILED)
		err(1, "mmap");

	without = spin(loops);
	ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
	with = spin(loops);
	ioctl(event, PERF_EVENT_IOC_DISABLE, 0);

	if (ring->data_head + 2 * SAMPLE_SIZE > ring->data_size)
		errx(1, "the ring is full: use fewer loops, or a longer period");
	for (size_t at = 0; at < ring->data_head; ) {
		struct perf_event_header *record = (void *)ring + ring->data_offset + at;

		samples += record->type == PERF_RECORD_SAMPLE;
		at += record->size;
	}
	if (!samples)
		errx(1, "no sample came");
	printf("figure: samples %ld\nfigure: sample ns %.0f\n", samples,
	       (with - without) / samples);

	return 0;
}
