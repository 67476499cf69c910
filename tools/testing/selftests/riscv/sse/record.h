/* SPDX-License-Identifier: GPL-2.0 */
/* Take a sample apart, and check that its fields fill exactly the size in its header. */
#ifndef SSE_SELFTEST_RECORD_H
#define SSE_SELFTEST_RECORD_H

#include "sampler.h"

/* The fields that are understood. Those up to the period take one word each. */
#define RECORD_WORDS	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | \
			 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)
#define RECORD_FIELDS	(RECORD_WORDS | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | \
			 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR)

struct record {
	unsigned int mode;	/* PERF_RECORD_MISC_KERNEL and so on */
	uint64_t ip;
	uint64_t depth;
	const uint64_t *chain;
	uint32_t raw_size;
	const void *raw;
};

/* Returns whether the sample is well formed. It must have PERF_SAMPLE_IP. */
static inline bool record_parse(const struct perf_event_attr *attr, const uint64_t *fields,
				struct record *record)
{
	uint64_t at = __builtin_popcountll(attr->sample_type & RECORD_WORDS), words;
	struct perf_event_header header;

	memcpy(&header, fields - 1, sizeof(header));
	words = header.size / 8 - 1;
	*record = (struct record) { header.misc & PERF_RECORD_MISC_CPUMODE_MASK, fields[0] };

	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
		if (at >= words || fields[at] >= words)
			return false;
		record->depth = fields[at];
		record->chain = &fields[at + 1];
		at += 1 + record->depth;
	}
	if (attr->sample_type & PERF_SAMPLE_RAW) {
		if (at >= words)
			return false;
		record->raw_size = (uint32_t)fields[at];
		record->raw = (const char *)&fields[at] + 4;
		at += (4ULL + record->raw_size + 7) / 8;
	}
	if (attr->sample_type & PERF_SAMPLE_REGS_USER) {
		if (at >= words || fields[at] > PERF_SAMPLE_REGS_ABI_64)
			return false;
		at += 1 + (fields[at] ? __builtin_popcountll(attr->sample_regs_user) : 0);
	}
	if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
		if (at >= words || fields[at] > attr->sample_stack_user)
			return false;
		at += 1 + (fields[at] ? fields[at] / 8 + 1 : 0);
	}
	if (attr->sample_type & PERF_SAMPLE_REGS_INTR) {
		if (at >= words || fields[at] > PERF_SAMPLE_REGS_ABI_64)
			return false;
		at += 1 + (fields[at] ? __builtin_popcountll(attr->sample_regs_intr) : 0);
	}

	return at == words;
}

/* Is the callchain this sample's own? One from the kernel starts at the sampled address. */
static inline bool record_owns_chain(const struct record *record)
{
	return record->depth < 2 || record->chain[0] != PERF_CONTEXT_KERNEL ||
	       record->chain[1] == record->ip;
}

#endif /* SSE_SELFTEST_RECORD_H */
