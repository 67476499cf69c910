// SPDX-License-Identifier: GPL-2.0
/*
 * User callchains that are known in advance, wherever the sample falls: in each shape
 * of function, in a signal handler, in the vDSO and under uprobes. Only the cases with
 * uprobes need root, and none needs a PMU.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

#include "chain_victim.h"
#include "harness.h"
#include "record.h"
#include "tracing.h"

#define PERIOD_NS	100003
#define SAMPLES		4000
/* For prctl(), whose header may be older. */
#define PMLEN_16	(16UL << 24)
/* Stands for the vDSO's signal trampoline. */
#define F_SIGRETURN	F_COUNT
#define F_NONE		(-1)

static const int callers[F_COUNT + 1] = {
	[F_START]		= F_NONE,
	[F_OUTER]		= F_START,
	[F_AFTER_CALL]		= F_OUTER,
	[F_LEAF]		= F_AFTER_CALL,
	[F_OLD_LEAF]		= F_OUTER,
	[F_LATE_RA]		= F_OUTER,
	[F_WRAPPED]		= F_OUTER,
	[F_WRAPPED_CALLEE]	= F_WRAPPED,
	[F_SCRATCH]		= F_OUTER,
	[F_TAIL]		= F_OUTER,
	[F_TAIL_TARGET]		= F_OUTER,
	[F_NO_FP]		= F_OUTER,
	[F_SWITCH]		= F_OUTER,
	[F_KILL]		= F_OUTER,
	[F_SIGRETURN]		= F_KILL,
	[F_HANDLER]		= F_SIGRETURN,
	[F_IN_HANDLER]		= F_HANDLER,
};

static struct perf_event_attr attr;
static unsigned long seen[F_COUNT + 1], wrong;

static struct perf_event_attr clock_attr(void)
{
	struct perf_event_attr clock = sampler_attr(PERF_COUNT_SW_CPU_CLOCK, PERIOD_NS);

	clock.type = PERF_TYPE_SOFTWARE;
	clock.sample_type |= PERF_SAMPLE_CALLCHAIN;
	clock.exclude_kernel = 1;

	return clock;
}

static void report(const struct record *record)
{
	if (wrong++ >= 5)
		return;

	printf("# wrong chain:");
	for (uint64_t i = 1; i < record->depth; i++)
		printf(" %llx", (unsigned long long)record->chain[i]);
	printf("\n");
}

static int function_at(uint64_t address)
{
	uint64_t number = (address - VICTIM_TEXT) / VICTIM_STRIDE;

	return number < F_COUNT ? number : F_SIGRETURN;
}

static int check_victim(const uint64_t *fields)
{
	struct record record;
	uint64_t at = 1;
	int function;

	/* The first entry is PERF_CONTEXT_USER. */
	if (!record_parse(&attr, fields, &record) || record.depth < 2) {
		report(&record);
		return 0;
	}

	function = function_at(record.chain[at]);
	seen[function]++;
	while (at < record.depth && function_at(record.chain[at]) == function) {
		function = callers[function];
		at++;
	}
	if (function != F_NONE || at != record.depth)
		report(&record);

	return 1;
}

FIXTURE(victim) {
	char path[PATH_MAX];
	pid_t pid;
};

FIXTURE_VARIANT(victim) {
	int xlen;
};

FIXTURE_VARIANT_ADD(victim, rv64) { 64 };
FIXTURE_VARIANT_ADD(victim, rv32) { 32 };

/* Leaves it stopped at the end of its exec. */
FIXTURE_SETUP(victim)
{
	char own[PATH_MAX - 32] = "";
	int status;

	ASSERT_GT(readlink("/proc/self/exe", own, sizeof(own) - 1), 0);
	snprintf(self->path, sizeof(self->path), "%s/chain_victim%d", dirname(own), variant->xlen);

	self->pid = fork();
	ASSERT_GE(self->pid, 0);
	if (!self->pid) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execl(self->path, self->path, NULL);
		_exit(errno);
	}

	ASSERT_EQ(self->pid, waitpid(self->pid, &status, 0));
	if (WIFEXITED(status) && WEXITSTATUS(status) == ENOEXEC)
		SKIP(return, "no such tasks");
	ASSERT_TRUE(WIFSTOPPED(status));
}

FIXTURE_TEARDOWN(victim)
{
	kill(self->pid, SIGKILL);
	waitpid(self->pid, NULL, 0);
}

/* Let the victim run until @sampler has had @count samples. */
static void run_victim(struct __test_metadata *_metadata, struct sampler *sampler,
		       unsigned long count)
{
	sampler->match = check_victim;
	open_or_skip(_metadata, sampler, &attr);
	ptrace(PTRACE_DETACH, sampler->pid, 0, 0);
	for (int i = 0; i < 10000 && sampler->samples < count; i++) {
		usleep(1000);
		sampler_drain(sampler);
	}
	sampler_close(sampler);

	EXPECT_GE(sampler->samples, count);
}

TEST_F_TIMEOUT(victim, every_shape, 300)
{
	struct sampler clock = { .pid = self->pid, .bytes = 1 << 18 };

	attr = clock_attr();
	run_victim(_metadata, &clock, SAMPLES);

	EXPECT_EQ(0, wrong);
	/* An emulator may take interrupts only between basic blocks, but each has one. */
	for (int function = F_OUTER; function < F_COUNT; function++) {
		EXPECT_TRUE(seen[function] || function == F_KILL)
			TH_LOG("no sample in function %d", function);
	}
}

/* The text follows the first page of the file. */
static struct perf_event_attr uprobe_attr(const char *path, int function, bool on_return)
{
	struct perf_event_attr probe = sampler_attr(on_return, 1);

	probe.type = read_number("/sys/bus/event_source/devices/uprobe/type");
	probe.uprobe_path = (uintptr_t)path;
	probe.probe_offset = 0x1000 + function * VICTIM_STRIDE;
	probe.sample_type |= PERF_SAMPLE_CALLCHAIN;

	return probe;
}

/* At the entry of each function and after its return, while three others are hooked. */
TEST_F_TIMEOUT(victim, uprobes, 300)
{
	static const int hooked[] = { F_OUTER, F_AFTER_CALL, F_WRAPPED };
	struct sampler hooks[ARRAY_SIZE(hooked)];

	for (int i = 0; i < ARRAY_SIZE(hooked); i++) {
		attr = uprobe_attr(self->path, hooked[i], true);
		hooks[i] = (struct sampler){ .pid = self->pid, .bytes = getpagesize() };
		if (sampler_open(&hooks[i], &attr))
			SKIP(return, "needs root and CONFIG_UPROBE_EVENTS");
	}

	for (int i = 2 * F_AFTER_CALL; i < 2 * F_COUNT; i++) {
		struct sampler probe = { .pid = self->pid };

		/* A handler returns to the trampoline, which tells nothing new. */
		if (i == 2 * F_HANDLER + 1)
			continue;

		attr = uprobe_attr(self->path, i / 2, i % 2);
		run_victim(_metadata, &probe, 3);
		EXPECT_EQ(0, wrong) TH_LOG("%s of function %d", i % 2 ? "return" : "entry", i / 2);
		wrong = 0;
	}
}

static uintptr_t outer_call;

static void ask_time(int (*gettime)(clockid_t, struct timespec *))
{
	struct timespec now;

	outer_call = (uintptr_t)__builtin_return_address(0);
	for (int i = 0; i < 1000; i++)
		gettime(CLOCK_MONOTONIC, &now);
	asm volatile("" : : : "memory");
}

static bool in_vdso(uint64_t address)
{
	return address - getauxval(AT_SYSINFO_EHDR) < 2 * getpagesize();
}

static int check_vdso(const uint64_t *fields)
{
	struct record record;
	uint64_t at = 1;

	if (!record_parse(&attr, fields, &record) || !in_vdso(record.ip))
		return 0;

	while (at < record.depth && in_vdso(record.chain[at]))
		at++;
	if (at + 1 >= record.depth || record.chain[at] - (uintptr_t)ask_time > 256 ||
	    record.chain[at + 1] != outer_call)
		report(&record);

	return 1;
}

TEST(vdso_function)
{
	void *library = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
	void *gettime = library ? dlsym(library, "__vdso_clock_gettime") : NULL;
	struct sampler clock = { .match = check_vdso, .bytes = 1 << 18 };

	if (!gettime)
		SKIP(return, "no vDSO");

	attr = clock_attr();
	open_or_skip(_metadata, &clock, &attr);
	for (int i = 0; i < 100000 && clock.matches < SAMPLES / 10; i++) {
		ask_time(gettime);
		sampler_drain(&clock);
	}

	EXPECT_GE(clock.matches, SAMPLES / 10);
	EXPECT_EQ(0, wrong);
}

ASM_LABEL(tagged_loop);

static int check_tagged(const uint64_t *fields)
{
	struct record record;

	if (!record_parse(&attr, fields, &record) || record.ip - (uintptr_t)tagged_loop >= 8)
		return 0;
	if (record.depth != 3 || record.chain[2] != PERIOD_NS)
		report(&record);

	return 1;
}

/* With this tag, the frame pointer looks like an address of the kernel's. */
TEST(tagged_frame_pointer)
{
	static const unsigned long frame[2] = { 0, PERIOD_NS };
	struct sampler clock = { .match = check_tagged, .bytes = 1 << 18 };
	unsigned long tagged = (uintptr_t)(frame + 2) | 0xff60UL << 48;

	if (prctl(PR_SET_TAGGED_ADDR_CTRL, PMLEN_16 | PR_TAGGED_ADDR_ENABLE, 0, 0, 0))
		SKIP(return, "no pointer masking");

	attr = clock_attr();
	open_or_skip(_metadata, &clock, &attr);
	for (int i = 0; i < 10000 && clock.matches < 10; i++) {
		/* The call tells the unwinder that there is a frame. */
		asm volatile("mv t1, s0; mv s0, %0; li ra, 0; li t2, 100000\n"
			     "tagged_loop: addi t2, t2, -1; bnez t2, tagged_loop\n"
			     "nop; nop; jal 1f\n"
			     "1: mv s0, t1" : : "r" (tagged) : "ra", "t1", "t2");
		sampler_drain(&clock);
	}

	EXPECT_GE(clock.matches, 10);
	EXPECT_EQ(0, wrong);
}

TEST_HARNESS_MAIN
