// SPDX-License-Identifier: GPL-2.0
/*
 * Kernel callchains that are known in advance: from a kprobe on each instruction of a
 * function, under return hooks, and from a tracepoint. None needs a PMU.
 */
#include "harness.h"
#include "record.h"
#include "symbols.h"
#include "tracing.h"

#define FUNCTION	"vfs_read"
#define SYSCALL		"__riscv_sys_read"
#define MAX_DEPTH	16

static struct perf_event_attr attr;
static struct chain {
	uint64_t depth, address[MAX_DEPTH];
} last;

static int keep_chain(const uint64_t *fields)
{
	struct record record;

	last = (struct chain){};
	/* The first entry is PERF_CONTEXT_KERNEL. */
	if (record_parse(&attr, fields, &record) && record.depth - 1 <= MAX_DEPTH) {
		last.depth = record.depth - 1;
		memcpy(last.address, record.chain + 1, last.depth * sizeof(*last.address));
	}

	return 1;
}

/* The chain that @event gives in one read(). It is empty if the event does not fire. */
static struct chain chain_of(struct perf_event_attr event)
{
	struct sampler sampler = { .match = keep_chain, .bytes = getpagesize() };
	int zero = open("/dev/zero", O_RDONLY);
	char byte;

	attr = event;
	attr.exclude_callchain_user = 1;
	last = (struct chain){};
	if (!sampler_open(&sampler, &attr)) {
		if (read(zero, &byte, 1) == 1)
			sampler_drain(&sampler);
		sampler_close(&sampler);
	}
	close(zero);

	return last;
}

/* Are the entries of @chain from @first on the callers in @entry? */
static bool has_callers(const struct chain *chain, int first, const struct chain *entry)
{
	return chain->depth - first == entry->depth - 1 &&
	       !memcmp(chain->address + first, entry->address + 1,
		       (entry->depth - 1) * sizeof(*entry->address));
}

FIXTURE(kprobe) {
	struct chain entry;
};

FIXTURE_SETUP(kprobe)
{
	if (!read_symbols() || !have_kprobes())
		SKIP(return, NO_KPROBES);

	self->entry = chain_of(kprobe_attr(FUNCTION, 0, false));
	ASSERT_GE(self->entry.depth, 2);
}

FIXTURE_TEARDOWN(kprobe) {}

TEST_F(kprobe, at_entry)
{
	/* The compiler may have inlined ksys_read() and syscall_handler(). */
	const uint64_t *next = self->entry.address + 1 + is_in(self->entry.address[1], "ksys_read");

	EXPECT_TRUE(is_in(self->entry.address[0], FUNCTION));
	EXPECT_TRUE(is_in(next[0], SYSCALL));
	next += is_in(next[1], "syscall_handler");
	EXPECT_TRUE(is_in(next[1], "do_trap_ecall_u"));
	EXPECT_TRUE(is_in(next[2], "handle_exception"));
	EXPECT_EQ(next + 3, self->entry.address + self->entry.depth);

	/* It has not, if a kprobe on it fires. */
	if (chain_of(kprobe_attr("ksys_read", 0, false)).depth)
		EXPECT_TRUE(is_in(self->entry.address[1], "ksys_read"));
}

/* The last of these are the epilogue's, on a kernel that does not move it. */
TEST_F_TIMEOUT(kprobe, at_every_instruction, 600)
{
	int hits = 0;

	for (int offset = 2; is_in(self->entry.address[0] + offset, FUNCTION); offset += 2) {
		struct chain chain = chain_of(kprobe_attr(FUNCTION, offset, false));

		hits += !!chain.depth;
		EXPECT_TRUE(!chain.depth || has_callers(&chain, 1, &self->entry))
			TH_LOG(FUNCTION "+%#x", offset);
	}

	EXPECT_GT(hits, 20);
}

TEST_F(kprobe, under_return_probes)
{
	static const char *const hooked[] = { FUNCTION, SYSCALL };
	struct sampler hooks[ARRAY_SIZE(hooked)] = {};
	struct chain inside, returned;

	for (int i = 0; i < ARRAY_SIZE(hooked); i++) {
		attr = kprobe_attr(hooked[i], 0, true);
		ASSERT_EQ(0, sampler_open(&hooks[i], &attr));
	}

	inside = chain_of(kprobe_attr("read_zero", 0, false));
	EXPECT_TRUE(is_in(inside.address[1], FUNCTION));
	EXPECT_TRUE(has_callers(&inside, 2, &self->entry));

	returned = chain_of(kprobe_attr(FUNCTION, 0, true));
	EXPECT_TRUE(has_callers(&returned, 0, &self->entry));
}

TEST(tracepoint)
{
	struct chain chain;

	if (!read_symbols() || access(TRACEFS "events/raw_syscalls/sys_exit", F_OK))
		SKIP(return, "needs root and tracefs");

	chain = chain_of(trace_event_attr("raw_syscalls/sys_exit"));
	ASSERT_GE(chain.depth, 2);
	EXPECT_NE(chain.address[0], chain.address[1]);
	EXPECT_TRUE(is_in(chain.address[chain.depth - 2], "do_trap_ecall_u"));
	EXPECT_TRUE(is_in(chain.address[chain.depth - 1], "handle_exception"));
}

TEST(own_stack)
{
	FILE *stack = fopen("/proc/self/stack", "r");
	char name[64];

	if (!stack || fscanf(stack, "%*s %63[^+]", name) != 1)
		SKIP(return, "needs root and CONFIG_STACKTRACE");

	EXPECT_STREQ("proc_pid_stack", name);
}

TEST_HARNESS_MAIN
