// SPDX-License-Identifier: GPL-2.0
/*
 * User stack dumps, as taken for "perf record --call-graph dwarf". The sampled
 * code runs on a stack of known words, which it does not touch.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "harness.h"
#include "helper.h"
#include "sample.h"

#define PERIOD		200003
#define PAGE		4096
#define DUMP_SIZE	(2 * PAGE)
#define SAMPLES		100
#define PROCESSES	32
#define NR_SP		2
/* Not a multiple of what a copy loop moves at once. */
#define SP_OFFSET	(PAGE - 1000)

static uint64_t *stack;
static unsigned long stack_pointer, wanted_size, wrong;

static uint64_t stack_word(pid_t pid, unsigned long index)
{
	return (uint64_t)pid << 32 | index;
}

static void fill_stack(int pages)
{
	pid_t pid = getpid();

	for (unsigned long i = 0; i < pages * PAGE / 8; i++)
		stack[i] = stack_word(pid, i);
}

/* Spend time in user mode, in the kernel, and switching to other processes. */
static void work_on_stack(void)
{
	asm volatile("	mv	t0, sp\n"
		     "	mv	sp, %[sp]\n"
		     "	li	t1, 20\n"
		     "1:	li	t2, 2000\n"
		     "2:	addi	t2, t2, -1\n"
		     "	bnez	t2, 2b\n"
		     "	li	a7, %[nr]\n"
		     "	ecall\n"
		     "	addi	t1, t1, -1\n"
		     "	bnez	t1, 1b\n"
		     "	mv	sp, t0\n"
		     : : [sp] "r" (stack_pointer), [nr] "i" (SYS_sched_yield)
		     : "t0", "t1", "t2", "a0", "a7", "memory");
}

static int check_dump(const uint64_t *fields)
{
	struct sample sample = sample_parse(fields);

	if (!sample.regs || sample.regs[NR_SP] != stack_pointer)
		return 0;

	/* While the kernel switches address spaces, it has to copy nothing. */
	if (!sample.stack_size && sample.mode == PERF_RECORD_MISC_KERNEL)
		return 0;

	wrong += sample.stack_size != wanted_size;
	for (unsigned long i = 0; i < sample.stack_size / 8; i++)
		wrong += sample.stack[i] != stack_word(sample.pid, SP_OFFSET / 8 + i);

	return 1;
}

static void sample_self(struct __test_metadata *_metadata)
{
	struct perf_event_attr attr = sample_attr(PERIOD, DUMP_SIZE);
	struct sampler cycles = { .match = check_dump, .bytes = 1 << 20 };

	open_or_skip(_metadata, &cycles, &attr);
	for (int i = 0; i < 1000 * SAMPLES && cycles.matches < SAMPLES; i++) {
		work_on_stack();
		sampler_drain(&cycles);
	}

	EXPECT_GE(cycles.matches, SAMPLES);
	EXPECT_EQ(0, cycles.lost);
	EXPECT_EQ(0, wrong);
}

FIXTURE(ustack) {};

FIXTURE_SETUP(ustack)
{
	stack = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, stack);
	stack_pointer = (unsigned long)stack + SP_OFFSET;
	wanted_size = DUMP_SIZE;
	fill_stack(3);
}

FIXTURE_TEARDOWN(ustack) {}

TEST_F(ustack, whole)
{
	sample_self(_metadata);
}

/* The page after the hole is resident, and must be left out too. */
static void *second_page(void)
{
	wanted_size = PAGE - SP_OFFSET;

	return (void *)stack + PAGE;
}

TEST_F(ustack, unmapped_page)
{
	ASSERT_EQ(0, munmap(second_page(), PAGE));
	sample_self(_metadata);
}

TEST_F(ustack, prot_none_page)
{
	ASSERT_EQ(0, mprotect(second_page(), PAGE, PROT_NONE));
	sample_self(_metadata);
}

TEST_F(ustack, non_resident_page)
{
	unsigned char resident;

	ASSERT_EQ(0, madvise(second_page(), PAGE, MADV_DONTNEED));
	sample_self(_metadata);

	ASSERT_EQ(0, mincore(second_page(), PAGE, &resident));
	EXPECT_EQ(0, resident & 1);
}

/* Each process has its own words at the same address. */
static pid_t fork_with_own_stack(void)
{
	pid_t parent = getpid(), pid = fork();

	if (!pid) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
			_exit(KSFT_FAIL);
		fill_stack(3);
	}

	return pid;
}

TEST_F_TIMEOUT(ustack, concurrent_samplers, 300)
{
	int status;

	for (int i = 0; i < PROCESSES; i++) {
		pid_t pid = fork_with_own_stack();

		ASSERT_GE(pid, 0);
		if (!pid) {
			sample_self(_metadata);
			_exit(_metadata->exit_code);
		}
	}

	for (int i = 0; i < PROCESSES; i++) {
		ASSERT_GT(wait(&status), 0);
		if (WIFEXITED(status) && WEXITSTATUS(status) == KSFT_SKIP)
			SKIP(return, "cannot sample");
		EXPECT_EQ(0, status);
	}
}

/* Unlike a task's event, a CPU's stays on while satp and current disagree. */
TEST_F_TIMEOUT(ustack, across_context_switches, 300)
{
	struct perf_event_attr attr = sample_attr(20011, 64);
	struct sampler cycles = { .match = check_dump, .cpu_wide = true };

	wanted_size = 64;
	ASSERT_EQ(0, pin_to_cpu(0));
	open_or_skip(_metadata, &cycles, &attr);
	for (int i = 0; i < 3; i++) {
		pid_t pid = fork_with_own_stack();

		ASSERT_GE(pid, 0);
		while (!pid)
			work_on_stack();
	}

	for (int i = 0; i < 1000 * SAMPLES && cycles.matches < 100 * SAMPLES; i++) {
		work_on_stack();
		sampler_drain(&cycles);
	}

	EXPECT_GE(cycles.matches, 100 * SAMPLES);
	EXPECT_EQ(0, wrong);
}

TEST_HARNESS_MAIN
