/* SPDX-License-Identifier: GPL-2.0 */
/* A perf event on one thread or one CPU, and a tally of what its ring buffer held. */
#ifndef SSE_SELFTEST_SAMPLER_H
#define SSE_SELFTEST_SAMPLER_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper.h"

#define SAMPLER_BYTES	(4 << 20)

struct sampler {
	int fd;
	pid_t pid;		/* or 0 for the calling thread */
	bool cpu_wide;
	bool bound;		/* the thread, but only on that CPU */
	int cpu;
	size_t bytes;		/* of ring buffer; SAMPLER_BYTES if 0 */
	struct perf_event_mmap_page *page;
	/* If set, says whether a sample, given as its fields, counts as a match. */
	int (*match)(const uint64_t *fields);
	unsigned long samples, matches, lost, throttles;
	/* Records with an impossible header, after which the rest was skipped. */
	unsigned long corrupt;
	/* Samples between a throttle and the unthrottle, less the one that caused it. */
	unsigned long while_throttled;
	int since_throttle;
};

static inline struct perf_event_attr sampler_attr(uint64_t config, uint64_t period)
{
	return (struct perf_event_attr) {
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_HARDWARE,
		.config = config,
		.sample_period = period,
		.sample_type = PERF_SAMPLE_IP,
	};
}

#define NO_EVENT	PERF_COUNT_HW_MAX

/*
 * The first or the second event that this machine can sample, or NO_EVENT.
 * Those are cycles and instructions, unless their counters cannot overflow.
 * If none can, they are those that are sampled by timer.
 */
static inline uint64_t sampled_event(unsigned int which)
{
	static const struct {
		uint64_t config;
		const char *name;
	} events[] = {
		{ PERF_COUNT_HW_CPU_CYCLES, "cycles" },
		{ PERF_COUNT_HW_INSTRUCTIONS, "instructions" },
		{ PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles" },
		{ PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches" },
	};
	static uint64_t chosen[2] = { NO_EVENT, NO_EVENT };
	static unsigned int tried, found;

	for (; found <= which && tried < sizeof(events) / sizeof(*events); tried++) {
		struct perf_event_attr attr = sampler_attr(events[tried].config, 1ULL << 40);
		int fd;

		if (by_timer(events[tried].name))
			continue;

		attr.disabled = 1;
		fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
		if (fd < 0)
			continue;

		close(fd);
		if (found != tried)
			printf("# sampling %s in place of %s\n", events[tried].name,
			       events[found].name);
		chosen[found++] = events[tried].config;
	}

	if (!found && by_timer("cycles"))
		return events[which].config;

	/* With none at all, let the caller's own attempt give the reason. */
	return which || found ? chosen[which] : PERF_COUNT_HW_CPU_CYCLES;
}

static inline int sampler_open(struct sampler *sampler, struct perf_event_attr *attr)
{
	sampler->bytes = sampler->bytes ?: SAMPLER_BYTES;
	sampler->fd = syscall(SYS_perf_event_open, attr, sampler->cpu_wide ? -1 : sampler->pid,
			      sampler->cpu_wide || sampler->bound ? sampler->cpu : -1, -1, 0);
	if (sampler->fd < 0)
		return -1;

	sampler->page = mmap(NULL, getpagesize() + sampler->bytes, PROT_READ | PROT_WRITE,
			     MAP_SHARED, sampler->fd, 0);

	return sampler->page == MAP_FAILED ? -1 : 0;
}

static inline void sampler_close(struct sampler *sampler)
{
	munmap(sampler->page, getpagesize() + sampler->bytes);
	close(sampler->fd);
}

static inline void sampler_tally(struct sampler *sampler, uint32_t type, const uint64_t *fields)
{
	switch (type) {
	case PERF_RECORD_SAMPLE:
		sampler->samples++;
		sampler->matches += sampler->match && sampler->match(fields);
		if (sampler->since_throttle && sampler->since_throttle++ > 1)
			sampler->while_throttled++;
		break;
	case PERF_RECORD_LOST:
		sampler->lost += fields[1];
		break;
	case PERF_RECORD_THROTTLE:
		sampler->throttles++;
		sampler->since_throttle = 1;
		break;
	case PERF_RECORD_UNTHROTTLE:
		sampler->since_throttle = 0;
		break;
	}
}

/* Tally the new records, and return how many of them are samples. */
static inline unsigned long sampler_drain(struct sampler *sampler)
{
	const uint64_t *ring = (void *)sampler->page + sampler->page->data_offset;
	uint64_t head = __atomic_load_n(&sampler->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = sampler->page->data_tail;
	unsigned long before = sampler->samples;

	while (tail < head) {
		static uint64_t record[(UINT16_MAX + 1) / 8];
		struct perf_event_header header;

		memcpy(&header, &ring[tail % sampler->bytes / 8], sizeof(header));
		if (!header.type || header.type >= PERF_RECORD_MAX ||
		    !header.size || header.size % 8 || header.size > head - tail) {
			sampler->corrupt++;
			tail = head;
			break;
		}
		for (int i = 0; i < header.size / 8; i++)
			record[i] = ring[(tail + 8 * i) % sampler->bytes / 8];
		sampler_tally(sampler, header.type, record + 1);
		tail += header.size;
	}
	__atomic_store_n(&sampler->page->data_tail, tail, __ATOMIC_RELEASE);

	return sampler->samples - before;
}

static inline bool sampled_by_timer(void)
{
	return sampled_event(0) == PERF_COUNT_HW_CPU_CYCLES && by_timer("cycles");
}

#endif /* SSE_SELFTEST_SAMPLER_H */
