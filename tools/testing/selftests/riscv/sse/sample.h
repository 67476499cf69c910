/* SPDX-License-Identifier: GPL-2.0 */
/* A sample with a callchain, all the user registers and a piece of the user stack. */
#ifndef SSE_SELFTEST_SAMPLE_H
#define SSE_SELFTEST_SAMPLE_H

#include "sampler.h"

struct sample {
	unsigned int mode;		/* PERF_RECORD_MISC_KERNEL and so on */
	uint64_t ip;
	pid_t pid;
	uint64_t depth;
	const uint64_t *chain;
	const uint64_t *regs;		/* the pc, then x1 to x31; or NULL */
	uint64_t stack_size;		/* what could be copied */
	const uint64_t *stack;
};

static inline struct perf_event_attr sample_attr(uint64_t period, uint32_t stack_size)
{
	struct perf_event_attr attr = sampler_attr(sampled_event(0), period);

	attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			    PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = UINT32_MAX;
	attr.sample_stack_user = stack_size;

	return attr;
}

static inline struct sample sample_parse(const uint64_t *fields)
{
	struct perf_event_header header;
	struct sample sample = {};

	memcpy(&header, fields - 1, sizeof(header));
	sample.mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	sample.ip = *fields++;
	sample.pid = (uint32_t)*fields++;
	sample.depth = *fields++;
	sample.chain = fields;
	fields += sample.depth;

	if (*fields++ != PERF_SAMPLE_REGS_ABI_NONE) {
		sample.regs = fields;
		fields += 32;
	}
	if (*fields) {
		sample.stack = fields + 1;
		sample.stack_size = sample.stack[*fields / 8];
	}

	return sample;
}

#endif /* SSE_SELFTEST_SAMPLE_H */
