/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The user half of the sweep's paths through tracers. Those that make a record
 * compare it with the one from the first run, which no event disturbs.
 */
#ifndef SSE_SELFTEST_SWEEP_TRACERS_H
#define SSE_SELFTEST_SWEEP_TRACERS_H

#include <sys/stat.h>

#include "helper.h"
#include "program.h"
#include "record.h"
#include "tracing.h"

#define INSTANCE	TRACEFS "instances/sse_sweep/"
#define HANDLER_EVENT	"riscv_sse/sse_handler_entry"

static void expect(bool holds, const char *error);

static struct perf_event_attr call_attr, handler_attr;
static struct sampler calls, handlers;
static int stack_map, program = -1, function = -1, tracepoint = -1, trampoline = -1;
static int trace_pipe = -1, visitor = -1;
static unsigned long call_value;
static char first[4096];
static size_t first_size;
/* It may not when it interrupts the kprobe's own record, so once is enough. */
static bool handler_wrote;

static void expect_as_first(const void *data, size_t size, const char *error)
{
	if (!first_size && size <= sizeof(first)) {
		memcpy(first, data, size);
		first_size = size;
	}
	expect(size && size == first_size && !memcmp(first, data, size), error);
}

static void path_call(void)
{
	call_probed(++call_value);
}

static int check_call(const uint64_t *fields)
{
	struct record record;
	bool parsed = record_parse(&call_attr, fields, &record);

	expect(parsed, "the kprobe's record overran its size");
	if (parsed) {
		expect_as_first(record.chain, 8 * record.depth, "the kprobe's callchain changed");
		expect(call_event_value(record.raw) == call_value, "the kprobe's raw data changed");
	}

	return 0;
}

static int check_handler(const uint64_t *fields)
{
	struct record record;

	expect(record_parse(&handler_attr, fields, &record), "the handler's record is damaged");

	return 0;
}

/* The handler writes a record of the same kind, through the same buffers. */
static bool start_record(void)
{
	if (!call_event_add())
		return false;

	call_attr = trace_event_attr("sse/call");
	call_attr.exclude_callchain_user = 1;
	handler_attr = trace_event_attr(HANDLER_EVENT);
	calls = (struct sampler) { .match = check_call };
	handlers = (struct sampler) { .match = check_handler };

	return !sampler_open(&calls, &call_attr) && !sampler_open(&handlers, &handler_attr);
}

static void check_record(void)
{
	expect(sampler_drain(&calls) == 1 && !calls.corrupt, "the kprobe did not make one record");
	handler_wrote |= sampler_drain(&handlers);
	expect(!handlers.corrupt, "the handler's record is damaged");
}

static bool start_stack_map(void)
{
	if (!start_record())
		return false;

	calls.match = NULL;
	stack_map = stack_map_create();
	program = program_load_stack_saver(BPF_PROG_TYPE_KPROBE, stack_map);

	return !ioctl(calls.fd, PERF_EVENT_IOC_SET_BPF, program);
}

static void check_stack_map(void)
{
	uint64_t stack[STACK_DEPTH] = {};

	check_record();
	expect(stack_map_take(stack_map, stack), "the BPF program stored no stack");
	expect_as_first(stack, sizeof(stack), "the BPF program's stack changed");
}

static bool start_trace(void)
{
	rmdir(INSTANCE);
	if (!call_event_add() || mkdir(INSTANCE, 0700))
		return false;

	trace_pipe = open(INSTANCE "trace_pipe", O_RDONLY | O_NONBLOCK);

	return write_text(INSTANCE "set_event_pid", "%d", getpid()) &&
	       write_text(INSTANCE "options/context-info", "0") &&
	       write_text(INSTANCE "events/sse/call/trigger", "stacktrace") &&
	       write_text(INSTANCE "events/sse/call/enable", "1") &&
	       write_text(INSTANCE "events/" HANDLER_EVENT "/enable", "1");
}

/* The handler's entry is one line, and may come anywhere between the kprobe's two. */
static void check_trace(void)
{
	char text[8192], rest[sizeof(text)] = "", value[32];
	ssize_t length, size = 0;
	int entries = 0;

	while ((length = read(trace_pipe, text + size, sizeof(text) - 1 - size)) > 0)
		size += length;
	text[size] = 0;
	snprintf(value, sizeof(value), ") value=%#lx", call_value);

	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
		if (strstr(line, "call: (" PROBED_CALL "+0x0/") && strstr(line, value))
			entries++;
		else if (strstr(line, "sse_handler_entry: event=0x"))
			handler_wrote = true;
		else
			strcat(rest, line);
	}

	expect(entries == 1, "the tracer's entry is missing or damaged");
	expect_as_first(rest, strlen(rest), "the tracer's stack changed");
}

static bool have_bpf_kprobes(void)
{
	return have_kprobes() && have_bpf();
}

static bool have_bpf_jit(void)
{
	return have_bpf() && read_number("/proc/sys/net/core/bpf_jit_enable") > 0;
}

static bool start_trampoline(void)
{
	function = program_load_function();
	tracepoint = program_attach(function, "sse_handler_entry");

	return tracepoint >= 0 && !close(program_add_trampoline(function));
}

static void add_trampoline(void)
{
	trampoline = program_add_trampoline(function);
	expect(trampoline >= 0, "cannot add the trampoline");
}

/* This is the harmful direction: without its auipc, the jalr goes anywhere. */
static void remove_trampoline(void)
{
	close(trampoline);
}

static bool start_visitor(void)
{
	char path[PATH_MAX];

	module_path(path, "sse_visitor");
	visitor = open(path, O_RDONLY);

	return visitor >= 0;
}

static void load_visitor(void)
{
	expect(!syscall(SYS_finit_module, visitor, "", 0), "cannot load the module");
}

static void unload_visitor(void)
{
	syscall(SYS_delete_module, "sse_visitor", 0);
}

/* After any of these paths, or its failure to start. */
static void stop_tracers(void)
{
	int *fds[] = { &program, &function, &tracepoint, &trace_pipe, &visitor };

	for (int i = 0; i < sizeof(fds) / sizeof(*fds); i++) {
		close(*fds[i]);
		*fds[i] = -1;
	}
	if (calls.page)
		sampler_close(&calls);
	if (handlers.page)
		sampler_close(&handlers);
	calls.page = NULL;
	handlers.page = NULL;

	rmdir(INSTANCE);
	call_event_remove();
	first_size = 0;
	handler_wrote = false;
}

#endif /* SSE_SELFTEST_SWEEP_TRACERS_H */
