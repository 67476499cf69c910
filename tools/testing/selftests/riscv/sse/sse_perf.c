// SPDX-License-Identifier: GPL-2.0
/*
 * perf sampling, by whichever route the kernel delivers counter overflows.
 * Periods are in events, so nothing here depends on the machine's speed.
 */
#include <linux/bpf.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/wait.h>

#include "harness.h"
#include "helper.h"

/* Or the events that stand in for them. */
#define CYCLES		sampled_event(0)
#define INSTRUCTIONS	sampled_event(1)
/* Primes, so that samples do not fall into step with a loop or with each other. */
#define PERIOD		200003
#define OTHER_PERIOD	300007
#define TINY_PERIOD	101
#define MAGIC_A6	0x5e5e06UL
#define MAGIC_A7	0x5e5e07UL
/* perf and pt_regs number the registers as the ISA does. */
#define NR_SP		2
#define NR_A6		16
#define NR_A7		17

/* Two instructions a loop, with known values in a6 and a7. */
static void spin(unsigned long loops)
{
	register unsigned long a6 asm("a6") = MAGIC_A6;
	register unsigned long a7 asm("a7") = MAGIC_A7;

	asm volatile("1: addi %0, %0, -1; bnez %0, 1b" : "+r" (loops) : "r" (a6), "r" (a7));
}

/* Spin until the sampler has @count more samples, or clearly never will. */
static bool keeps_sampling(struct sampler *sampler, unsigned long count)
{
	unsigned long seen = 0;

	sampler_drain(sampler);
	for (unsigned long i = 0; i < 100 * count && seen < count; i++) {
		spin(PERIOD);
		seen += sampler_drain(sampler);
	}

	return seen >= count;
}

static struct sse_helper_spin work = { .loops = 500000 };
static unsigned long in_irqs_on_code;

static int in_irqs_off_code(const uint64_t *fields)
{
	in_irqs_on_code += fields[0] - work.irqs_on < SSE_HELPER_SPIN_SIZE;

	return fields[0] - work.irqs_off < SSE_HELPER_SPIN_SIZE;
}

TEST(interrupts_off_share)
{
	struct perf_event_attr attr = sampler_attr(CYCLES, PERIOD);
	struct sampler cycles = { .match = in_irqs_off_code };
	int helper = helper_open();
	double share;

	if (helper < 0)
		SKIP(return, NO_HELPER);

	open_or_skip(_metadata, &cycles, &attr);
	for (int i = 0; i < 20000 && cycles.samples < 4000; i++) {
		ASSERT_EQ(0, ioctl(helper, SSE_HELPER_SPIN, &work));
		sampler_drain(&cycles);
	}
	ASSERT_GE(cycles.samples, 4000);
	EXPECT_EQ(0, cycles.lost);

	/* Leave out the tick and the system call, which debug options make costly. */
	share = 100.0 * cycles.matches / (cycles.matches + in_irqs_on_code);
	TH_LOG("interrupts off: %.1f%% of the workload's samples, %.1f%% of all %lu",
	       share, 100.0 * cycles.matches / cycles.samples, cycles.samples);
	EXPECT_TRUE(delivered_by_sse() ? share >= 47 && share <= 53 : share < 5);
}

TEST(two_events)
{
	struct perf_event_attr first = sampler_attr(CYCLES, PERIOD);
	struct perf_event_attr second = sampler_attr(INSTRUCTIONS, OTHER_PERIOD);
	struct sampler cycles = {}, instructions = {};

	open_or_skip(_metadata, &cycles, &first);
	open_or_skip(_metadata, &instructions, &second);
	for (int round = 0; round < 5; round++) {
		ASSERT_TRUE(keeps_sampling(&cycles, 100));
		ASSERT_TRUE(keeps_sampling(&instructions, 100));
	}
}

/* The handler stops every counter, and has to restart those that only count. */
TEST(counting_beside_sampling)
{
	struct perf_event_attr first = sampler_attr(CYCLES, PERIOD);
	struct perf_event_attr second = sampler_attr(PERF_COUNT_HW_INSTRUCTIONS, 0);
	struct sampler cycles = {}, instructions = {};
	const uint64_t loops = 100 * PERIOD;
	uint64_t before, after;

	if (first.config == second.config)
		SKIP(return, "needs another event than instructions to sample");

	open_or_skip(_metadata, &cycles, &first);
	open_or_skip(_metadata, &instructions, &second);
	ASSERT_EQ(sizeof(before), read(instructions.fd, &before, sizeof(before)));
	spin(loops);
	ASSERT_EQ(sizeof(after), read(instructions.fd, &after, sizeof(after)));

	EXPECT_GT(sampler_drain(&cycles), 10);
	EXPECT_GE(after - before, 2 * loops);
	EXPECT_LT(after - before, 3 * loops);
}

/* Set kernel.perf_user_access, and return the old value, or 0. */
static char swap_user_access(char value)
{
	int fd = open("/proc/sys/kernel/perf_user_access", O_RDWR);
	char old;

	if (read(fd, &old, 1) != 1 || pwrite(fd, &value, 1, 0) != 1)
		old = 0;
	close(fd);

	return old;
}

/* Legacy user access asks for the fixed counters, which cannot overflow. */
TEST(fixed_counter)
{
	struct perf_event_attr attr = sampler_attr(CYCLES, PERIOD);
	struct sampler cycles = {};
	char access;
	int err;

	open_or_skip(_metadata, &cycles, &attr);
	sampler_close(&cycles);

	access = swap_user_access('2');
	if (!access)
		SKIP(return, "needs root");
	err = sampler_open(&cycles, &attr);
	swap_user_access(access);
	ASSERT_EQ(0, err);

	EXPECT_TRUE(keeps_sampling(&cycles, 100));
}

/* Firmware's own counters have no overflow either. This one counts timer calls. */
TEST(firmware_counter)
{
	struct perf_event_attr attr = sampler_attr(1ULL << 63 | 5, 0);
	struct sampler counter = {};

	attr.type = PERF_TYPE_RAW;
	open_or_skip(_metadata, &counter, &attr);
	attr.sample_period = 1;
	EXPECT_EQ(-1, sampler_open(&counter, &attr));
	EXPECT_EQ(EOPNOTSUPP, errno);
}

/* The handler finds one counter stopped, which comes before or after the other. */
static void throttle_one(struct __test_metadata *_metadata, bool opened_first)
{
	struct perf_event_attr first = sampler_attr(CYCLES, TINY_PERIOD);
	struct perf_event_attr second = sampler_attr(INSTRUCTIONS, OTHER_PERIOD);
	struct sampler cycles = {}, instructions = {};

	need_overflow(_metadata);
	if (opened_first)
		open_or_skip(_metadata, &cycles, &first);
	open_or_skip(_metadata, &instructions, &second);
	if (!opened_first)
		open_or_skip(_metadata, &cycles, &first);
	for (int i = 0; i < 10000 && cycles.throttles < 10; i++) {
		spin(PERIOD);
		sampler_drain(&cycles);
	}
	ASSERT_GE(cycles.throttles, 10);

	for (int round = 0; round < 5; round++) {
		ASSERT_TRUE(keeps_sampling(&instructions, 20));
		ASSERT_TRUE(keeps_sampling(&cycles, 20));
	}
	EXPECT_EQ(0, cycles.lost);
	EXPECT_EQ(0, cycles.while_throttled);
}

TEST(throttled_event)
{
	throttle_one(_metadata, false);
}

TEST(throttled_event_opened_first)
{
	throttle_one(_metadata, true);
}

/* Firmware may match a new event to any counter that is stopped, as a throttled one is. */
TEST(added_beside_throttled_event)
{
	struct perf_event_attr first = sampler_attr(CYCLES, TINY_PERIOD);
	struct perf_event_attr second = sampler_attr(INSTRUCTIONS, OTHER_PERIOD);
	struct sampler cycles = { .cpu_wide = true };

	need_overflow(_metadata);
	ASSERT_EQ(0, pin_to_cpu(0));
	/* Or perf would take the first event off its counter to add the second. */
	first.pinned = 1;
	second.pinned = 1;
	open_or_skip(_metadata, &cycles, &first);
	for (int round = 0; round < 10; round++) {
		struct sampler instructions = { .bytes = 1 << 16 };

		open_or_skip(_metadata, &instructions, &second);
		ASSERT_TRUE(keeps_sampling(&instructions, 5));
		sampler_close(&instructions);
		sampler_drain(&cycles);
	}
	EXPECT_GT(cycles.throttles, 0);
}

/* The event stops itself from within the handler, after its third sample. */
TEST(stopped_event)
{
	struct perf_event_attr first = sampler_attr(CYCLES, TINY_PERIOD);
	struct perf_event_attr second = sampler_attr(INSTRUCTIONS, OTHER_PERIOD);
	struct sampler cycles = {}, instructions = {};

	need_overflow(_metadata);
	first.disabled = 1;
	open_or_skip(_metadata, &instructions, &second);
	open_or_skip(_metadata, &cycles, &first);
	ASSERT_EQ(0, ioctl(cycles.fd, PERF_EVENT_IOC_REFRESH, 3));

	EXPECT_TRUE(keeps_sampling(&instructions, 100));
	EXPECT_EQ(3, sampler_drain(&cycles));
}

/*
 * Stopping one counter makes firmware forget another's overflow, and reading or
 * starting one keeps the handler out. Neither may silence the other counter.
 */
TEST(overflow_while_another_event_changes)
{
	struct perf_event_attr first = sampler_attr(CYCLES, 40009);
	struct perf_event_attr second = sampler_attr(INSTRUCTIONS, 0);
	struct sampler cycles = {}, instructions = {};
	uint64_t count;

	need_overflow(_metadata);
	ASSERT_EQ(0, pin_to_cpu(sched_getcpu()));
	second.sample_period = 1ULL << 40;
	open_or_skip(_metadata, &cycles, &first);
	open_or_skip(_metadata, &instructions, &second);

	for (int i = 0; i < 2000; i++) {
		bool throttled;

		/* This stops and starts the one counter, and leaves the other alone. */
		ASSERT_EQ(0, ioctl(instructions.fd, PERF_EVENT_IOC_PERIOD, &second.sample_period));
		ASSERT_EQ(sizeof(count), read(instructions.fd, &count, sizeof(count)));
		sampler_drain(&cycles);
		/* Throttling may end too late in the loop for a sample. */
		throttled = cycles.since_throttle;
		spin(2 * first.sample_period + i);
		ASSERT_GT(sampler_drain(&cycles) + cycles.since_throttle + throttled, 0);
	}
	EXPECT_TRUE(keeps_sampling(&cycles, 20));
}

/* Every switch deletes and adds both events, under a stream of overflows. */
TEST(context_switches)
{
	struct perf_event_attr first = sampler_attr(CYCLES, 50021);
	struct perf_event_attr second = sampler_attr(INSTRUCTIONS, 70001);
	struct sampler cycles = {}, instructions = {};
	int there[2], back[2];
	uint64_t count;
	char byte = 0;

	ASSERT_EQ(0, pin_to_cpu(sched_getcpu()));
	ASSERT_EQ(0, pipe(there) || pipe(back));
	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		_exit(0);
	}

	open_or_skip(_metadata, &cycles, &first);
	open_or_skip(_metadata, &instructions, &second);
	for (int i = 0; i < 5000; i++)
		ASSERT_EQ(2, write(there[1], &byte, 1) + read(back[0], &byte, 1));
	close(there[1]);
	wait(NULL);

	EXPECT_GT(sampler_drain(&cycles), 0);
	EXPECT_GT(sampler_drain(&instructions), 0);
	EXPECT_TRUE(keeps_sampling(&cycles, 100));
	EXPECT_TRUE(keeps_sampling(&instructions, 100));

	/* An update that races with the handler wraps the count. */
	ASSERT_EQ(sizeof(count), read(instructions.fd, &count, sizeof(count)));
	EXPECT_LT(count, 1ULL << 40);
}

TEST(wake_up)
{
	struct perf_event_attr attr = sampler_attr(CYCLES, PERIOD);
	struct sampler cycles = {};
	int status;
	pid_t pid;

	attr.wakeup_events = 1;
	attr.disabled = 1;
	open_or_skip(_metadata, &cycles, &attr);

	pid = fork();
	ASSERT_GE(pid, 0);
	if (!pid) {
		struct pollfd ring = { .fd = cycles.fd, .events = POLLIN };

		_exit(poll(&ring, 1, -1) != 1 || ring.revents != POLLIN);
	}

	ASSERT_EQ(0, ioctl(cycles.fd, PERF_EVENT_IOC_ENABLE));
	while (!waitpid(pid, &status, WNOHANG))
		spin(PERIOD);
	EXPECT_EQ(0, status);
}

static int traps;

static void count_trap(int signal)
{
	__atomic_fetch_add(&traps, 1, __ATOMIC_RELAXED);
}

/* The event returns straight to user mode, which makes no system call here. */
TEST(sigtrap)
{
	struct perf_event_attr attr = sampler_attr(CYCLES, PERIOD);
	struct sampler cycles = {};

	attr.sigtrap = 1;
	attr.remove_on_exec = 1;
	signal(SIGTRAP, count_trap);
	open_or_skip(_metadata, &cycles, &attr);

	for (int i = 0; i < 20000 && __atomic_load_n(&traps, __ATOMIC_RELAXED) < 100; i++)
		spin(PERIOD);
	ASSERT_EQ(0, ioctl(cycles.fd, PERF_EVENT_IOC_DISABLE));

	EXPECT_GE(traps, 100);
	EXPECT_GE(sampler_drain(&cycles), traps);
}

/* After the address: the ABI, then the registers that were asked for. */
static int has_a6_and_a7(const uint64_t *fields)
{
	return fields[2] == MAGIC_A6 && fields[3] == MAGIC_A7;
}

static void expect_a6_and_a7(struct __test_metadata *_metadata, uint64_t sample_type)
{
	struct perf_event_attr attr = sampler_attr(CYCLES, PERIOD);
	struct sampler cycles = { .match = has_a6_and_a7 };

	attr.sample_type |= sample_type;
	attr.sample_regs_intr = 1 << NR_A6 | 1 << NR_A7;
	attr.sample_regs_user = attr.sample_regs_intr;
	open_or_skip(_metadata, &cycles, &attr);

	ASSERT_TRUE(keeps_sampling(&cycles, 200));
	EXPECT_GT(cycles.matches, cycles.samples / 2);
}

TEST(interrupt_registers)
{
	expect_a6_and_a7(_metadata, PERF_SAMPLE_REGS_INTR);
}

TEST(user_registers)
{
	expect_a6_and_a7(_metadata, PERF_SAMPLE_REGS_USER);
}

/* A program that lets a sample through only if it sees the right a7. */
TEST(bpf_registers)
{
	struct bpf_insn program[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, 8 * NR_A7 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1 },
		{ BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_2, .off = 1, .imm = MAGIC_A7 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 0 },
		{ BPF_JMP | BPF_EXIT },
	};
	struct perf_event_attr attr = sampler_attr(CYCLES, PERIOD);
	struct sampler cycles = {};
	union bpf_attr load;
	int fd;

	memset(&load, 0, sizeof(load));
	load.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	load.insn_cnt = ARRAY_SIZE(program);
	load.insns = (uintptr_t)program;
	load.license = (uintptr_t)"GPL";
	if (access("/proc/sys/kernel/unprivileged_bpf_disabled", W_OK))
		SKIP(return, "needs root and CONFIG_BPF_SYSCALL");
	fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	ASSERT_GE(fd, 0);

	open_or_skip(_metadata, &cycles, &attr);
	ASSERT_EQ(0, ioctl(cycles.fd, PERF_EVENT_IOC_SET_BPF, fd));
	EXPECT_TRUE(keeps_sampling(&cycles, 20));
}

/* System calls with the given sp and s0. @a0 ends up in the top word of the kernel stack. */
static void hostile_syscalls(unsigned long sp, unsigned long s0, unsigned long a0)
{
	asm volatile("	mv	t0, sp\n"
		     "	mv	t1, s0\n"
		     "	mv	t2, %[a0]\n"
		     "	li	t3, 1000\n"
		     "	mv	sp, %[sp]\n"
		     "	mv	s0, %[s0]\n"
		     "1:	mv	a0, t2\n"
		     "	li	a7, %[nr]\n"
		     "	ecall\n"
		     "	addi	t3, t3, -1\n"
		     "	bnez	t3, 1b\n"
		     "	mv	sp, t0\n"
		     "	mv	s0, t1\n"
		     : : [sp] "r" (sp), [s0] "r" (s0), [a0] "r" (a0), [nr] "i" (SYS_getppid)
		     : "t0", "t1", "t2", "t3", "a0", "a7", "memory");
}

/* The fields are the pc, the chain's length, and the chain. */
static int has_no_kernel_caller(const uint64_t *fields)
{
	return fields[1] > 2 && fields[2] == PERF_CONTEXT_KERNEL && fields[4] == PERF_CONTEXT_USER;
}

/* Some samples land in the kernel before it has replaced the user's sp and s0. */
static void sample_callchains(struct __test_metadata *_metadata, unsigned long sp,
			      unsigned long s0, unsigned long a0)
{
	struct perf_event_attr attr = sampler_attr(CYCLES, 50021);
	struct sampler cycles = { .match = has_no_kernel_caller };

	attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	open_or_skip(_metadata, &cycles, &attr);
	for (int i = 0; i < 20000 && cycles.samples < 50000; i++) {
		hostile_syscalls(sp, s0, a0);
		sampler_drain(&cycles);
		/* They are rare on a debug kernel, and an interrupt gives none. */
		if (cycles.samples >= 8000 && (!cycles.matches || cycles.matches >= 200))
			break;
	}
	EXPECT_GE(cycles.samples, 8000);
}

TEST(callchain_from_unmapped_stack)
{
	unsigned long unmapped = -(1UL << 37);

	sample_callchains(_metadata, unmapped + 64, unmapped + 128, 0);
}

static unsigned long kernel_sp;

static int note_kernel_sp(const uint64_t *fields)
{
	if (!kernel_sp && (int64_t)fields[2] < 0)
		kernel_sp = fields[2];

	return 0;
}

static unsigned long kernel_symbol(const char *wanted)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	unsigned long address;
	char name[512];

	while (file && fscanf(file, "%lx %*c %511s%*[^\n]", &address, name) == 2) {
		if (!strcmp(name, wanted))
			return address;
	}

	return 0;
}

/* Make the top of the kernel stack look like an exception frame, with its pt_regs above. */
TEST(callchain_from_forged_frame)
{
	struct perf_event_attr attr = sampler_attr(CYCLES, 50021);
	struct sampler cycles = { .match = note_kernel_sp };
	unsigned long top, vector = kernel_symbol("handle_exception");

	if (!vector)
		SKIP(return, "needs the addresses in /proc/kallsyms");

	attr.sample_type |= PERF_SAMPLE_REGS_INTR;
	attr.sample_regs_intr = 1 << NR_SP;
	open_or_skip(_metadata, &cycles, &attr);
	for (int i = 0; i < 5000 && !kernel_sp; i++) {
		hostile_syscalls(0, 0, 0);
		sampler_drain(&cycles);
	}
	ASSERT_NE(0, kernel_sp);
	sampler_close(&cycles);

	/* This system call uses less than a page. The entry code moves the user's sp to s0. */
	top = (kernel_sp + 4095) & -4096UL;
	sample_callchains(_metadata, top, top, vector);
}

TEST_HARNESS_MAIN
