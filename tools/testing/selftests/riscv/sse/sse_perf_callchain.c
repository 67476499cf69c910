// SPDX-License-Identifier: GPL-2.0
/*
 * Callchains: through user frames, and from each kind of kernel stack back to
 * the system call, with and without the function-graph tracer.
 */
#include <sys/stat.h>

#include "harness.h"
#include "helper.h"
#include "sample.h"
#include "symbols.h"

#define PERIOD		200003
#define SAMPLES		100
#define TRACING		"/sys/kernel/tracing/instances/sse_selftest/"
#define TRACED		"*sys_ioctl *faccessat *ipi_* sse_*"

FIXTURE(kernel) {};

/* The callers to expect, innermost first. Others may come between them. */
FIXTURE_VARIANT(kernel) {
	enum sse_helper_stack stack;
	bool graph;
	const char *callers[16];
};

#define TASK_CALLERS	"__riscv_sys_ioctl", "do_trap_ecall_u", "handle_exception"
#define IRQ_CALLERS	"handle_IPI", "call_on_irq_stack", "do_irq", "handle_exception", \
			TASK_CALLERS
#define EVENT_CALLERS	"sse_dispatch", "do_sse", "sse_entry", "sse_event_inject", IRQ_CALLERS

FIXTURE_VARIANT_ADD(kernel, task) { SSE_HELPER_TASK, false, { TASK_CALLERS } };
FIXTURE_VARIANT_ADD(kernel, irq) { SSE_HELPER_IRQ, false, { IRQ_CALLERS } };
FIXTURE_VARIANT_ADD(kernel, event) { SSE_HELPER_EVENT, false, { EVENT_CALLERS } };
FIXTURE_VARIANT_ADD(kernel, task_graph) { SSE_HELPER_TASK, true, { TASK_CALLERS } };
FIXTURE_VARIANT_ADD(kernel, irq_graph) { SSE_HELPER_IRQ, true, { IRQ_CALLERS } };
FIXTURE_VARIANT_ADD(kernel, event_graph) { SSE_HELPER_EVENT, true, { EVENT_CALLERS } };

static bool write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_TRUNC);
	ssize_t done = 0;

	/* A filter takes one word at a time. */
	while (*text && (done = write(fd, text, strlen(text))) > 0)
		text += done;

	return !close(fd) && done >= 0;
}

static bool start_tracing(void)
{
	mkdir(TRACING, 0700);

	return write_file(TRACING "set_ftrace_filter", TRACED) &&
	       write_file(TRACING "current_tracer", "function_graph");
}

FIXTURE_SETUP(kernel)
{
	if (!read_symbols())
		SKIP(return, "needs the addresses in /proc/kallsyms");

	if (variant->graph && !start_tracing())
		SKIP(rmdir(TRACING); return, "needs root and the function-graph tracer");
}

FIXTURE_TEARDOWN_PARENT(kernel)
{
	rmdir(TRACING);
}

static struct sse_helper_spin work = { .loops = 1000000 };
static const char *const *wanted;
static const char *missing;

static int check_kernel_chain(const uint64_t *fields)
{
	struct sample sample = sample_parse(fields);
	unsigned int found = 0;

	if (sample.ip - work.irqs_off >= SSE_HELPER_SPIN_SIZE &&
	    sample.ip - work.irqs_on >= SSE_HELPER_SPIN_SIZE)
		return 0;

	for (uint64_t i = 0; i < sample.depth && wanted[found]; i++)
		found += is_in(sample.chain[i], wanted[found]);
	missing = wanted[found] ?: missing;

	return 1;
}

TEST_F_TIMEOUT(kernel, reaches_the_system_call, 300)
{
	struct perf_event_attr attr = sample_attr(PERIOD, 0);
	struct sampler cycles = { .match = check_kernel_chain };
	int helper = helper_open();

	if (helper < 0)
		SKIP(return, NO_HELPER);
	if (variant->stack != SSE_HELPER_TASK)
		need_sse(_metadata);
	if (variant->stack == SSE_HELPER_EVENT)
		need_overflow(_metadata);
	if (variant->stack == SSE_HELPER_EVENT &&
	    ioctl(helper, SSE_HELPER_REGISTER, LOCAL_SOFTWARE))
		SKIP(return, "cannot register the local software event");

	wanted = variant->callers;
	work.stack = variant->stack;
	open_or_skip(_metadata, &cycles, &attr);
	for (int i = 0; i < 100 * SAMPLES && cycles.matches < SAMPLES; i++) {
		ASSERT_EQ(0, ioctl(helper, SSE_HELPER_SPIN, &work));
		sampler_drain(&cycles);
	}

	EXPECT_GE(cycles.matches, SAMPLES);
	EXPECT_STREQ("", missing ?: "");
}

FIXTURE(tracer) {};

FIXTURE_SETUP(tracer)
{
	if (!read_symbols() || !start_tracing())
		SKIP(rmdir(TRACING); return, "needs root and the function-graph tracer");
}

FIXTURE_TEARDOWN_PARENT(tracer)
{
	rmdir(TRACING);
}

static unsigned long complete;

static int in_return_hook(const uint64_t *fields)
{
	struct sample sample = sample_parse(fields);
	bool hooked = false, entered = false;

	for (uint64_t i = 0; i < sample.depth; i++) {
		hooked |= is_in(sample.chain[i], "return_to_handler");
		entered |= hooked && is_in(sample.chain[i], "handle_exception");
	}
	complete += entered;

	return hooked;
}

/* Much of a traced kernel's time goes into recording that a function has returned. */
TEST_F_TIMEOUT(tracer, chain_from_return_hook, 300)
{
	struct perf_event_attr attr = sample_attr(PERIOD, 0);
	struct sampler cycles = { .match = in_return_hook };

	need_sse(_metadata);
	open_or_skip(_metadata, &cycles, &attr);
	for (int i = 0; i < 100000 && cycles.matches < SAMPLES; i++) {
		access("/", F_OK);
		sampler_drain(&cycles);
	}

	EXPECT_GE(cycles.matches, SAMPLES);
	EXPECT_GT(complete, cycles.matches * 3 / 4);
}

#define DEPTH	5

static unsigned long returns[DEPTH];
ASM_LABEL(user_loop);
ASM_LABEL(user_loop_end);

static void innermost(void)
{
	unsigned long loops = 1000000;

	returns[0] = (unsigned long)__builtin_return_address(0);
	asm volatile("user_loop: addi %0, %0, -1; bnez %0, user_loop; user_loop_end:"
		     : "+r" (loops) : : "memory");
}

static void descend(int level)
{
	returns[level] = (unsigned long)__builtin_return_address(0);
	if (level > 1)
		descend(level - 1);
	else
		innermost();
	asm volatile("" : : : "memory");
}

static unsigned long broken;

static int check_user_chain(const uint64_t *fields)
{
	struct sample sample = sample_parse(fields);

	if (sample.ip < (unsigned long)user_loop || sample.ip >= (unsigned long)user_loop_end)
		return 0;

	/* The context marker and the sampled address come first. */
	broken += sample.depth < 2 + DEPTH;
	for (int i = 0; i < DEPTH && 2 + i < sample.depth; i++)
		broken += sample.chain[2 + i] != returns[i];

	return 1;
}

TEST(user_frames)
{
	struct perf_event_attr attr = sample_attr(PERIOD, 0);
	struct sampler cycles = { .match = check_user_chain };

	open_or_skip(_metadata, &cycles, &attr);
	for (int i = 0; i < 100 * SAMPLES && cycles.matches < SAMPLES; i++) {
		descend(DEPTH - 1);
		sampler_drain(&cycles);
	}

	EXPECT_GE(cycles.matches, SAMPLES);
	EXPECT_EQ(0, broken);
}

TEST_HARNESS_MAIN
