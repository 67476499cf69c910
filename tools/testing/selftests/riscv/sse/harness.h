/* SPDX-License-Identifier: GPL-2.0 */
/* Skipping a test of the kselftest harness where the machine cannot run it. */
#ifndef SSE_SELFTEST_HARNESS_H
#define SSE_SELFTEST_HARNESS_H

#include <errno.h>
#include <stdlib.h>

#include "helper.h"
#include "kselftest_harness.h"
#include "sampler.h"

static inline void need_sse(struct __test_metadata *_metadata)
{
	if (!delivered_by_sse())
		SKIP(exit(KSFT_SKIP), "overflows do not come through SSE");
}

/* For a test that needs a sample after an exact number of events, or inside a handler. */
static inline void need_overflow(struct __test_metadata *_metadata)
{
	need_sse(_metadata);
	if (sampled_by_timer())
		SKIP(exit(KSFT_SKIP), "needs a counter that can overflow");
}

static inline void open_or_skip(struct __test_metadata *_metadata, struct sampler *sampler,
				struct perf_event_attr *attr)
{
	int err = sampler_open(sampler, attr) ? errno : 0;

	if (attr->type == PERF_TYPE_HARDWARE && attr->config == NO_EVENT)
		SKIP(exit(KSFT_SKIP), "needs two events that can be sampled");
	if (err == EOPNOTSUPP || err == ENOENT || err == EACCES)
		SKIP(exit(KSFT_SKIP), "cannot sample: %s", strerror(err));
	ASSERT_EQ(0, err);
}

#endif /* SSE_SELFTEST_HARNESS_H */
