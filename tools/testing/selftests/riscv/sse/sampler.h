/* SPDX-License-Identifier: GPL-2.0 */
/* A perf event on the calling thread or CPU 0, and a tally of what its ring buffer held. */
#ifndef SSE_SELFTEST_SAMPLER_H
#define SSE_SELFTEST_SAMPLER_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SAMPLER_BYTES	(4 << 20)

struct sampler {
	int fd;
	bool cpu_wide;
	size_t bytes;		/* of ring buffer; SAMPLER_BYTES if 0 */
	struct perf_event_mmap_page *page;
	/* If set, says whether a sample, given as its fields, counts as a match. */
	int (*match)(const uint64_t *fields);
	unsigned long samples, matches, lost, throttles;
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

static inline int sampler_open(struct sampler *sampler, struct perf_event_attr *attr)
{
	sampler->bytes = sampler->bytes ?: SAMPLER_BYTES;
	sampler->fd = sampler->cpu_wide ? syscall(SYS_perf_event_open, attr, -1, 0, -1, 0) :
					  syscall(SYS_perf_event_open, attr, 0, -1, -1, 0);
	if (sampler->fd < 0)
		return -1;

	sampler->page = mmap(NULL, getpagesize() + sampler->bytes, PROT_READ | PROT_WRITE,
			     MAP_SHARED, sampler->fd, 0);

	return sampler->page == MAP_FAILED ? -1 : 0;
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
		for (int i = 0; i < header.size / 8; i++)
			record[i] = ring[(tail + 8 * i) % sampler->bytes / 8];
		sampler_tally(sampler, header.type, record + 1);
		tail += header.size;
	}
	__atomic_store_n(&sampler->page->data_tail, tail, __ATOMIC_RELEASE);

	return sampler->samples - before;
}

#endif /* SSE_SELFTEST_SAMPLER_H */
