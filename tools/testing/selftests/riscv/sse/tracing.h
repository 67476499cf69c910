/* SPDX-License-Identifier: GPL-2.0 */
/* Kprobes and trace events, through tracefs and through perf. */
#ifndef SSE_SELFTEST_TRACING_H
#define SSE_SELFTEST_TRACING_H

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

#include "helper.h"
#include "kselftest.h"
#include "sampler.h"

#define TRACEFS		"/sys/kernel/tracing/"
#define KPROBES_ENABLED	"/sys/kernel/debug/kprobes/enabled"
#define NO_KPROBES	"needs root, debugfs, tracefs and CONFIG_KPROBE_EVENTS"
/* Nothing else calls this much, and it takes no argument, so a1 can carry a value. */
#define PROBED_CALL	"__riscv_sys_getppid"

static inline __printf(2, 3) bool write_text(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_APPEND), length;
	char text[256];
	va_list args;
	bool done;

	va_start(args, format);
	length = vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	done = write(fd, text, length) == length;
	close(fd);

	return done;
}

static inline bool have_kprobes(void)
{
	return !access(TRACEFS "kprobe_events", W_OK) && read_number(KPROBES_ENABLED) == 1;
}

static inline void call_probed(unsigned long value)
{
	syscall(SYS_getppid, 0, value);
}

/* Define the event sse/call, on PROBED_CALL, with the value as its last field. */
static inline bool call_event_add(void)
{
	write_text(TRACEFS "kprobe_events", "-:sse/call\n");

	return write_text(TRACEFS "kprobe_events",
			  "p:sse/call " PROBED_CALL " value=+%zu(%%a0):x64\n", 11 * sizeof(long));
}

static inline void call_event_remove(void)
{
	write_text(TRACEFS "kprobe_events", "-:sse/call\n");
}

/* The common fields and the probe's address come first. */
static inline uint64_t call_event_value(const void *raw)
{
	uint64_t value;

	memcpy(&value, raw + 8 + sizeof(long), sizeof(value));

	return value;
}

/* Every hit of a trace event, such as "sse/call", with its callchain and raw data. */
static inline struct perf_event_attr trace_event_attr(const char *name)
{
	struct perf_event_attr attr;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), TRACEFS "events/%s/id", name);
	attr = sampler_attr(read_number(path), 1);
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;

	return attr;
}

/* The same for a kprobe that lasts as long as the event. */
static inline struct perf_event_attr kprobe_attr(const char *function, uint64_t offset,
						 bool on_return)
{
	struct perf_event_attr attr = sampler_attr(on_return, 1);

	attr.type = read_number("/sys/bus/event_source/devices/kprobe/type");
	attr.kprobe_func = (uintptr_t)function;
	attr.probe_offset = offset;
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;

	return attr;
}

#endif /* SSE_SELFTEST_TRACING_H */
