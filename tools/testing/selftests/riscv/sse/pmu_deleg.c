// SPDX-License-Identifier: GPL-2.0
/* What counter delegation must not change. All of it also holds without delegation. */
#define _GNU_SOURCE
#include "harness.h"
#include "vm.h"

#define LOOPS		10000000
#define STRING(x)	#x
#define VALUE(x)	STRING(x)

static int open_counter(struct __test_metadata *_metadata, struct perf_event_attr *attr)
{
	int fd = syscall(SYS_perf_event_open, attr, 0, -1, -1, 0);

	if (fd < 0)
		SKIP(exit(KSFT_SKIP), "cannot count: %s", strerror(errno));

	return fd;
}

/* Two instructions a loop, in user mode. */
static uint64_t count_loop(struct __test_metadata *_metadata, struct perf_event_attr *attr)
{
	int fd = open_counter(_metadata, attr);
	unsigned long loops = LOOPS;
	uint64_t count;

	asm volatile("1: addi %0, %0, -1\n bnez %0, 1b" : "+r" (loops));
	ASSERT_EQ(sizeof(count), read(fd, &count, sizeof(count)));
	close(fd);

	return count;
}

/* The counter that one event has just left must not bring its filter along. */
TEST(next_event_gets_its_own_filter)
{
	struct perf_event_attr user = sampler_attr(PERF_COUNT_HW_INSTRUCTIONS, 0), kernel = user;

	ASSERT_EQ(0, pin_to_cpu(sched_getcpu()));
	user.exclude_kernel = 1;
	kernel.exclude_user = 1;
	for (int i = 0; i < 3; i++) {
		EXPECT_GE(count_loop(_metadata, &user), 2 * LOOPS);
		EXPECT_LT(count_loop(_metadata, &kernel), LOOPS);
	}
}

/* Nor its event. A loop that stays in one page hardly misses the TLB. */
TEST(next_event_gets_its_own_selector)
{
	struct perf_event_attr instructions = sampler_attr(PERF_COUNT_HW_INSTRUCTIONS, 0);
	struct perf_event_attr misses = instructions;

	ASSERT_EQ(0, pin_to_cpu(sched_getcpu()));
	misses.type = PERF_TYPE_HW_CACHE;
	misses.config = PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
	for (int i = 0; i < 3; i++) {
		EXPECT_GE(count_loop(_metadata, &instructions), 2 * LOOPS);
		EXPECT_LT(count_loop(_metadata, &misses), LOOPS);
	}
}

/* Store what VS-mode reads, and then the cause of the trap that VU-mode takes. */
VM_CODE(scountovf_code,
	"	li	s1, " VALUE(VM_DEVICE) "\n"
	"	lla	t0, 2f\n"
	"	csrw	stvec, t0\n"
	"	li	a0, -1\n"
	"	csrr	a0, 0xda0\n"
	"	sb	a0, (s1)\n"
	"	lla	t0, 1f\n"
	"	csrw	sepc, t0\n"
	"	li	t0, 0x100\n"
	"	csrc	sstatus, t0\n"
	"	sret\n"
	"1:	csrr	a0, 0xda0\n"
	"	ecall\n"
	"	.balign	4\n"
	"2:	csrr	a0, scause\n"
	"	sb	a0, (s1)");

TEST(guest_reads_scountovf)
{
	const int illegal_instruction = 2;
	struct vm vm;

	if (system("grep -q _sscofpmf /proc/cpuinfo"))
		SKIP(return, "needs Sscofpmf");
	if (!vm_create(&vm, scountovf_code, scountovf_code_end))
		SKIP(return, NO_KVM);

	ASSERT_TRUE(vm_run(&vm));
	ASSERT_EQ(0, vm.run->mmio.data[0]);
	ASSERT_TRUE(vm_run(&vm));
	EXPECT_EQ(illegal_instruction, vm.run->mmio.data[0]);
}

TEST_HARNESS_MAIN
