/* SPDX-License-Identifier: GPL-2.0 */
/* Skipping a test of the kselftest harness where the machine cannot run it. */
#ifndef SSE_SELFTEST_HARNESS_H
#define SSE_SELFTEST_HARNESS_H

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

#include "kselftest_harness.h"
#include "sampler.h"

/* The PMU's interrupt is listed only if it is used. */
static inline bool delivered_by_sse(void)
{
	FILE *file = fopen("/proc/interrupts", "r");
	bool sse = false, interrupt = false;
	char word[64];

	while (file && fscanf(file, "%63s", word) == 1) {
		sse |= !strcmp(word, "SSE:");
		interrupt |= !strcmp(word, "riscv-pmu");
	}
	if (file)
		fclose(file);

	return sse && !interrupt;
}

static inline void need_sse(struct __test_metadata *_metadata)
{
	if (!delivered_by_sse())
		SKIP(exit(KSFT_SKIP), "overflows do not come through SSE");
}

static inline void open_or_skip(struct __test_metadata *_metadata, struct sampler *sampler,
				struct perf_event_attr *attr)
{
	int err = sampler_open(sampler, attr) ? errno : 0;

	if (err == EOPNOTSUPP || err == ENOENT || err == EACCES)
		SKIP(exit(KSFT_SKIP), "cannot sample: %s", strerror(err));
	ASSERT_EQ(0, err);
}

#endif /* SSE_SELFTEST_HARNESS_H */
