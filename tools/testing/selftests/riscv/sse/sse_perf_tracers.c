// SPDX-License-Identifier: GPL-2.0
/*
 * Sampling beside kprobes and BPF. Their handlers run at NMI level as an
 * event's does, and arming a kprobe rewrites code that the event's handler runs.
 */
#include "harness.h"
#include "program.h"
#include "record.h"
#include "tracing.h"

#define CALLS		20000
#define TOGGLES		300
#define MAX_CPUS	4
/* A sample enters the first and leaves the second while it has a callchain to write. */
#define IN_SAMPLE	"perf_output_sample"
#define RESERVES	"perf_output_begin_forward"

FIXTURE(probes) {};

FIXTURE_SETUP(probes)
{
	if (!have_kprobes())
		SKIP(return, NO_KPROBES);
}

FIXTURE_TEARDOWN_PARENT(probes)
{
	write_text(KPROBES_ENABLED, "1");
	call_event_remove();
}

/* A ring that is mapped read-only is overwritten, so it never fills up. */
static bool sample_cpu_for_ever(int cpu)
{
	struct perf_event_attr attr = sampler_attr(sampled_event(0), 20011);
	int fd;

	attr.sample_type |= PERF_SAMPLE_TIME;
	fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);

	return mmap(NULL, 17 * getpagesize(), PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED;
}

/* A misaligned instruction is rewritten in two stores. A failure here is an oops. */
TEST_F_TIMEOUT(probes, toggled_under_sampling, 300)
{
	uint64_t count, hits = 0;
	int probes[24], used = 0;

	for (int offset = 2; offset < 256 && used < ARRAY_SIZE(probes); offset += 2) {
		struct perf_event_attr attr = kprobe_attr(IN_SAMPLE, offset, false);

		attr.sample_period = 0;
		probes[used] = syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
		used += probes[used] >= 0;
	}
	ASSERT_GT(used, 0);

	if (!sample_cpu_for_ever(0))
		SKIP(return, "cannot sample: %s", strerror(errno));
	for (int cpu = 1; cpu < MAX_CPUS; cpu++)
		sample_cpu_for_ever(cpu);

	for (int i = 0; i < TOGGLES; i++)
		ASSERT_TRUE(write_text(KPROBES_ENABLED, "0") && write_text(KPROBES_ENABLED, "1"));

	for (int i = 0; i < used; i++) {
		ASSERT_EQ(sizeof(count), read(probes[i], &count, sizeof(count)));
		hits += count;
	}
	EXPECT_GT(hits, 0);
}

static struct perf_event_attr probe_attr, cycles_attr;
static uint64_t next_value, first_depth, first_chain[PERF_MAX_STACK_DEPTH + 8];

/* Every call is made from one place, so every chain is the same. */
static int is_next_call(const uint64_t *fields)
{
	uint64_t value = next_value++;
	struct record record;

	if (!record_parse(&probe_attr, fields, &record) || record.depth < 3 ||
	    record.depth > ARRAY_SIZE(first_chain))
		return 0;

	if (!value) {
		first_depth = record.depth;
		memcpy(first_chain, record.chain, 8 * record.depth);
	}

	return call_event_value(record.raw) == value && record_owns_chain(&record) &&
	       record.depth == first_depth && !memcmp(record.chain, first_chain, 8 * record.depth);
}

static int has_own_chain(const uint64_t *fields)
{
	struct record record;

	return record_parse(&cycles_attr, fields, &record) && record.depth >= 2 &&
	       record.chain[1] == record.ip;
}

static void open_cycles(struct __test_metadata *_metadata, struct sampler *cycles)
{
	cycles_attr = sampler_attr(sampled_event(0), 100003);
	cycles_attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	cycles->match = has_own_chain;
	open_or_skip(_metadata, cycles, &cycles_attr);
}

TEST_F_TIMEOUT(probes, sample_inside_kprobe, 300)
{
	struct sampler cycles = {}, probe = { .match = is_next_call };
	int calls = 0;

	ASSERT_TRUE(call_event_add());
	probe_attr = trace_event_attr("sse/call");
	probe_attr.exclude_callchain_user = 1;
	ASSERT_EQ(0, sampler_open(&probe, &probe_attr));
	open_cycles(_metadata, &cycles);

	/* perf may have lowered its rate limit by now. */
	while (calls < CALLS || (cycles.samples <= 100 && calls < 100 * CALLS)) {
		call_probed(calls++);
		sampler_drain(&probe);
		sampler_drain(&cycles);
	}

	EXPECT_EQ(0, probe.corrupt);
	EXPECT_EQ(calls, probe.samples);
	EXPECT_EQ(calls, probe.matches);
	EXPECT_GT(cycles.samples, 100);
	EXPECT_EQ(cycles.samples, cycles.matches);
}

static int is_from_kernel(const uint64_t *fields)
{
	struct record record;

	return record_parse(&probe_attr, fields, &record) && record.mode == PERF_RECORD_MISC_KERNEL;
}

static void probe_samples(struct __test_metadata *_metadata, const char *function, bool on_return)
{
	struct sampler cycles = {}, probe = { .match = is_from_kernel };

	probe_attr = kprobe_attr(function, 0, on_return);
	ASSERT_EQ(0, sampler_open(&probe, &probe_attr));
	open_cycles(_metadata, &cycles);

	for (int i = 0; i < 100 * CALLS && cycles.samples < 300; i++) {
		call_probed(i);
		sampler_drain(&probe);
		sampler_drain(&cycles);
	}

	EXPECT_EQ(0, cycles.corrupt);
	EXPECT_GE(cycles.samples, 300);
	EXPECT_EQ(cycles.samples, cycles.matches);
	EXPECT_GT(probe.samples, 100);
	EXPECT_EQ(probe.samples, probe.matches);
}

TEST_F(probes, kprobe_inside_sample)
{
	probe_samples(_metadata, IN_SAMPLE, false);
}

TEST_F(probes, kretprobe_inside_sample)
{
	probe_samples(_metadata, RESERVES, true);
}

/* Software events of one kind are served in turn, from the same sample data. */
TEST_F(probes, program_between_software_samples)
{
	struct sampler faults[2] = { { .match = has_own_chain }, { .match = has_own_chain } };
	struct sampler probe = {};
	char *page;
	int program;

	if (!have_bpf())
		SKIP(return, NO_BPF);

	program = program_load_stack_saver(BPF_PROG_TYPE_KPROBE, stack_map_create());
	probe_attr = kprobe_attr(RESERVES, 0, true);
	ASSERT_EQ(0, sampler_open(&probe, &probe_attr));
	ASSERT_EQ(0, ioctl(probe.fd, PERF_EVENT_IOC_SET_BPF, program));

	cycles_attr = sampler_attr(PERF_COUNT_SW_PAGE_FAULTS, 1);
	cycles_attr.type = PERF_TYPE_SOFTWARE;
	cycles_attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	for (int i = 0; i < ARRAY_SIZE(faults); i++)
		ASSERT_EQ(0, sampler_open(&faults[i], &cycles_attr));

	for (int i = 0; i < 20; i++) {
		page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		ASSERT_NE(MAP_FAILED, page);
		*page = 1;
	}

	for (int i = 0; i < ARRAY_SIZE(faults); i++) {
		EXPECT_GE(sampler_drain(&faults[i]), 20);
		EXPECT_EQ(0, faults[i].corrupt);
		EXPECT_EQ(faults[i].samples, faults[i].matches);
	}
}

/* A sample's program cannot run inside the kprobe's. */
TEST_F(probes, skipped_program_is_counted)
{
	struct sampler cycles = {}, probe = {};
	int map, outer, inner;

	need_sse(_metadata);
	if (!have_bpf())
		SKIP(return, NO_BPF);

	map = stack_map_create();
	outer = program_load_stack_saver(BPF_PROG_TYPE_KPROBE, map);
	inner = program_load_stack_saver(BPF_PROG_TYPE_PERF_EVENT, map);
	probe_attr = kprobe_attr(PROBED_CALL, 0, false);
	ASSERT_EQ(0, sampler_open(&probe, &probe_attr));
	ASSERT_EQ(0, ioctl(probe.fd, PERF_EVENT_IOC_SET_BPF, outer));
	open_cycles(_metadata, &cycles);
	ASSERT_EQ(0, ioctl(cycles.fd, PERF_EVENT_IOC_SET_BPF, inner));

	for (int i = 0; i < CALLS / 4; i++) {
		call_probed(i);
		sampler_drain(&probe);
	}

	EXPECT_GT(sampler_drain(&cycles), 0);
	EXPECT_GT(program_misses(inner), 0);
}

static void dump_stack_at(struct __test_metadata *_metadata, unsigned long address)
{
	struct sampler cycles = { .match = has_own_chain };

	cycles_attr = sampler_attr(sampled_event(0), 100003);
	cycles_attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER |
				   PERF_SAMPLE_REGS_INTR;
	cycles_attr.sample_stack_user = 64;
	cycles_attr.sample_regs_intr = 1;
	open_or_skip(_metadata, &cycles, &cycles_attr);

	for (int i = 0; i < 100 && cycles.samples <= 10; i++) {
		unsigned long sp, loops = 10000000;

		asm volatile("mv %0, sp; mv sp, %2; 1: addi %1, %1, -1; bnez %1, 1b; mv sp, %0"
			     : "=&r" (sp), "+&r" (loops) : "r" (address));
		sampler_drain(&cycles);
	}

	EXPECT_GT(cycles.samples, 10);
	EXPECT_EQ(0, cycles.corrupt);
	EXPECT_EQ(cycles.samples, cycles.matches);
	sampler_close(&cycles);
}

/* A probe can give perf a stack pointer with nothing to dump, and so can a program. */
TEST(empty_stack_dump)
{
	dump_stack_at(_metadata, 0);
}

/* User space ends at one of these, with Sv39, Sv48 or Sv57. */
TEST(stack_dump_at_the_end)
{
	for (int bits = 38; bits <= 56; bits += 9)
		dump_stack_at(_metadata, (1ULL << bits) - 11);
}

TEST_HARNESS_MAIN
