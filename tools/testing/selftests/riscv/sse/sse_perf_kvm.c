// SPDX-License-Identifier: GPL-2.0
/*
 * Sampling a thread that runs a KVM guest. The guest never exits from its loop,
 * so only an event that interrupts it there can know the address.
 */
#include <time.h>

#include "harness.h"
#include "helper.h"
#include "sample.h"
#include "vm.h"

#define PERIOD		50021
#define SAMPLES		300
#define NR_S0		8
#define HOSTILE		(-0x5e5e000L)
#define USER_FLAG	0x400

#define STRING(x)	#x
#define VALUE(x)	STRING(x)

/* Spin, then keep the host busy with SBI calls if in VS-mode, then return to the test. */
VM_CODE(guest_code,
	"	li	sp, -0x5e5e000\n"
	"	mv	s0, sp\n"
	"	li	s1, " VALUE(VM_DEVICE) "\n"
	"	lb	s2, " VALUE(USER_FLAG) "(zero)\n"
	"	beqz	s2, 1f\n"
	"	lla	t0, 1f\n"
	"	csrw	sepc, t0\n"
	"	li	t0, 0x100\n"
	"	csrc	sstatus, t0\n"
	"	sret\n"
	"1:	li	t0, 100000\n"
	"guest_loop:\n"
	"	addi	t0, t0, -1\n"
	"	bnez	t0, guest_loop\n"
	"guest_loop_end:\n"
	"	bnez	s2, 3f\n"
	"	li	t0, 200\n"
	"2:	li	a7, 0x10\n"
	"	li	a6, 0\n"
	"	ecall\n"
	"	addi	t0, t0, -1\n"
	"	bnez	t0, 2b\n"
	"3:	sb	zero, (s1)\n"
	"	j	1b");
ASM_LABEL(guest_loop);
ASM_LABEL(guest_loop_end);

static unsigned long by_mode[PERF_RECORD_MISC_CPUMODE_MASK + 1], leaks;

static int in_guest_loop(const uint64_t *fields)
{
	struct sample sample = sample_parse(fields);

	by_mode[sample.mode]++;
	leaks += sample.regs && (long)sample.regs[NR_S0] == HOSTILE;

	return sample.ip - (guest_loop - guest_code) < guest_loop_end - guest_loop;
}

static struct sampler cycles = { .match = in_guest_loop };

static void profile(struct __test_metadata *_metadata, bool user_mode, bool exclude_guest)
{
	struct perf_event_attr attr = sample_attr(PERIOD, 64);
	struct vm vm;

	need_sse(_metadata);
	if (!vm_create(&vm, guest_code, guest_code_end))
		SKIP(exit(KSFT_SKIP), NO_KVM);

	((char *)vm.memory)[USER_FLAG] = user_mode;
	attr.exclude_guest = exclude_guest;
	open_or_skip(_metadata, &cycles, &attr);
	for (int i = 0; i < 100 * SAMPLES && cycles.samples < 4 * SAMPLES; i++) {
		ASSERT_TRUE(vm_run(&vm));
		sampler_drain(&cycles);
	}

	ASSERT_GE(cycles.samples, 4 * SAMPLES);
	EXPECT_EQ(0, leaks);
}

TEST(guest_kernel)
{
	profile(_metadata, false, false);

	EXPECT_GT(cycles.matches, SAMPLES / 10);
	EXPECT_GE(by_mode[PERF_RECORD_MISC_GUEST_KERNEL], cycles.matches);
	EXPECT_EQ(0, by_mode[PERF_RECORD_MISC_GUEST_USER]);

	/* Serving the SBI calls is the host's time, although the vCPU is loaded. */
	EXPECT_GT(by_mode[PERF_RECORD_MISC_KERNEL], SAMPLES / 10);
	EXPECT_LT(by_mode[PERF_RECORD_MISC_GUEST_KERNEL] - cycles.matches,
		  by_mode[PERF_RECORD_MISC_KERNEL] / 2);
}

TEST(guest_user)
{
	profile(_metadata, true, false);

	EXPECT_GT(cycles.matches, SAMPLES);
	EXPECT_GE(by_mode[PERF_RECORD_MISC_GUEST_USER], cycles.matches);
}

TEST(guest_excluded)
{
	profile(_metadata, false, true);

	EXPECT_EQ(0, cycles.matches);
	EXPECT_EQ(0, by_mode[PERF_RECORD_MISC_GUEST_KERNEL]);
}

/* Have a counter overflow after 10,000 instructions, and run on for a hundred times that. */
VM_CODE(counting_code,
	"	li	a7, 0x504d55\n"
	"	li	a6, 2\n"
	"	li	a0, 0\n"
	"	li	a1, 4\n"
	"	li	a2, 0\n"
	"	li	a3, 2\n"
	"	ecall\n"
	"	mv	a0, a1\n"
	"	li	a6, 3\n"
	"	li	a1, 1\n"
	"	li	a2, 1\n"
	"	li	a3, -10000\n"
	"	ecall\n"
	"	li	t0, 500000\n"
	"1:	addi	t0, t0, -1\n"
	"	bnez	t0, 1b\n"
	"	li	t0, " VALUE(VM_DEVICE) "\n"
	"	sb	zero, (t0)");

static unsigned long sse_events(void)
{
	FILE *file = fopen("/proc/interrupts", "r");
	unsigned long total = 0, count;
	char word[64];

	while (fscanf(file, "%63s", word) == 1 && strcmp(word, "SSE:"))
		;
	while (fscanf(file, "%lu", &count) == 1)
		total += count;
	fclose(file);

	return total;
}

/* KVM restarts the guest's counter from its callback, so perf cannot throttle it. */
TEST(guest_counter_overflows_once)
{
	unsigned long events;
	struct vm vm;

	need_sse(_metadata);
	if (!vm_create(&vm, counting_code, counting_code_end))
		SKIP(return, NO_KVM);

	events = sse_events();
	ASSERT_TRUE(vm_run(&vm));
	events = sse_events() - events;
	if (!events)
		SKIP(return, "the guest's instructions cannot overflow");
	EXPECT_LT(events, 100);
}

#define LONG_LOOPS	50000000

VM_CODE(long_code,
	"	li	s1, " VALUE(VM_DEVICE) "\n"
	"1:	li	t0, " VALUE(LONG_LOOPS) "\n"
	"2:	addi	t0, t0, -1\n"
	"	bnez	t0, 2b\n"
	"	sb	zero, (s1)\n"
	"	j	1b");

/* Firmware may ignore the filter. Overflows in the guest then give no sample, but cost as much. */
TEST(excluded_overflows_are_throttled)
{
	long rate = read_number("/proc/sys/kernel/perf_event_max_sample_rate");
	struct perf_event_attr attr;
	uint64_t count;
	struct vm vm;
	clock_t start;

	need_sse(_metadata);
	if (!vm_create(&vm, long_code, long_code_end))
		SKIP(return, NO_KVM);

	ASSERT_GT(rate, 0);
	attr = sampler_attr(sampled_event(0), 1ULL << 40);
	attr.exclude_guest = 1;
	cycles.match = NULL;
	/* The host's share of a later run is too small to matter. */
	ASSERT_TRUE(vm_run(&vm));
	open_or_skip(_metadata, &cycles, &attr);
	ASSERT_TRUE(vm_run(&vm));
	ASSERT_EQ(sizeof(count), read(cycles.fd, &count, sizeof(count)));
	sampler_close(&cycles);

	/* Each of the guest's loops takes at least a cycle. */
	if (count < LONG_LOOPS)
		SKIP(return, "firmware filters the guest out");

	/* Too fast from 400 MHz up. */
	attr.sample_period = 400000000 / rate + 1;
	open_or_skip(_metadata, &cycles, &attr);
	start = clock();
	ASSERT_TRUE(vm_run(&vm));
	sampler_drain(&cycles);

	/* In every second tick at the least, whatever HZ is. */
	EXPECT_GT(cycles.throttles, (clock() - start) / (CLOCKS_PER_SEC / 50));
}

TEST_HARNESS_MAIN
