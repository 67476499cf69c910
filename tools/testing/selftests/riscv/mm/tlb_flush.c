// SPDX-License-Identifier: GPL-2.0
/*
 * Count the TLB flushes that common operations cause. Needs root and tracefs,
 * and no debug_pagealloc, whose flushes would count as well.
 */
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "kselftest_harness.h"
#include "two_cpus.h"

#define PAGE	4096
#define PAGES	32
#define SIZE	(PAGES * PAGE)

/* From enum tlb_flush_reason */
#define LOCAL_MM	"reason == 3"
#define REMOTE_SEND	"reason == 4"

struct flushes {
	long local, remote, faults;
};

FIXTURE(tlb) {
	int local, remote;
	bool svvptc;
	char *area;
};

static bool find_line(const char *path, const char *text, char *line, int size)
{
	FILE *file = fopen(path, "r");
	bool found = false;

	while (file && !found && fgets(line, size, file))
		found = strstr(line, text);
	if (file)
		fclose(file);

	return found;
}

static int open_counter(int id, const char *filter)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_TRACEPOINT,
		.config = id,
	};
	int fd = syscall(__NR_perf_event_open, &attr, 0, -1, -1, 0);

	return fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) ? -1 : fd;
}

static long read_counter(int fd)
{
	long long count;

	if (read(fd, &count, sizeof(count)) != sizeof(count))
		abort();

	return count;
}

static struct flushes so_far(FIXTURE_DATA(tlb) * self)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);

	return (struct flushes){ read_counter(self->local), read_counter(self->remote),
				 usage.ru_minflt };
}

/* Write to each page if @prot is 0, or else call mprotect(). */
static struct flushes measure(FIXTURE_DATA(tlb) * self, char *area, int size, int prot)
{
	struct flushes before = so_far(self), after;

	if (prot && mprotect(area, size, prot))
		abort();
	for (int at = 0; !prot && at < size; at += PAGE)
		area[at] = 1;

	after = so_far(self);

	return (struct flushes){ after.local - before.local, after.remote - before.remote,
				 after.faults - before.faults };
}

/* Take the faults on this program's own code and stack, so that they do not count. */
static void warm_up(FIXTURE_DATA(tlb) * self)
{
	char *spare = self->area + SIZE;

	measure(self, spare, PAGE, PROT_READ | PROT_WRITE);
	measure(self, spare, PAGE, 0);
}

FIXTURE_SETUP(tlb)
{
	char line[4096];
	int cpus[2];

	if (!two_cpus(cpus))
		SKIP(return, "needs two CPUs");
	if (!find_line("/sys/kernel/tracing/events/tlb/tlb_flush/id", "", line, sizeof(line)))
		SKIP(return, "cannot read the tlb_flush tracepoint");

	self->local = open_counter(atoi(line), LOCAL_MM);
	self->remote = open_counter(atoi(line), REMOTE_SEND);
	ASSERT_GE(self->local, 0);
	ASSERT_GE(self->remote, 0);

	/* The first such line has what all harts have in common. */
	ASSERT_TRUE(find_line("/proc/cpuinfo", "isa\t", line, sizeof(line)));
	self->svvptc = strstr(line, "_svvptc");

	self->area = mmap(NULL, SIZE + PAGE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(self->area, MAP_FAILED);
	madvise(self->area, SIZE + PAGE, MADV_NOHUGEPAGE);

	/* With ASIDs, flushes go to each CPU that the process has run on. */
	ASSERT_EQ(move_to(cpus[1]), 0);
	ASSERT_EQ(move_to(cpus[0]), 0);
	warm_up(self);
}

FIXTURE_TEARDOWN(tlb)
{
	munmap(self->area, SIZE + PAGE);
	close(self->local);
	close(self->remote);
}

TEST_F(tlb, new_mappings)
{
	struct flushes seen = measure(self, self->area, SIZE, 0);

	EXPECT_EQ(seen.remote, 0);
	/* With Svvptc, only a second fault on the same page may fence. */
	if (self->svvptc) {
		EXPECT_LE(seen.local, seen.faults - PAGES);
		return;
	}
	EXPECT_GE(seen.local, PAGES);
}

TEST_F(tlb, copy_on_write_reuse)
{
	struct flushes seen;
	pid_t child;

	memset(self->area, 1, SIZE);
	child = fork();
	if (!child)
		_exit(0);
	ASSERT_EQ(waitpid(child, NULL, 0), child);
	warm_up(self);

	seen = measure(self, self->area, SIZE, 0);
	EXPECT_EQ(seen.remote, 0);
	EXPECT_GE(seen.local, PAGES);
}

/* Faults would cost more than the flush that an upgrade could do without. */
TEST_F(tlb, mprotect)
{
	struct flushes seen;

	memset(self->area, 1, SIZE);

	seen = measure(self, self->area, SIZE, PROT_READ);
	EXPECT_GT(seen.local + seen.remote, 0);

	for (int at = 0; at < SIZE; at += PAGE)
		ASSERT_EQ(self->area[at], 1);
	measure(self, self->area, SIZE, PROT_READ | PROT_WRITE);
	EXPECT_EQ(measure(self, self->area, SIZE, 0).faults, 0);
}

TEST_HARNESS_MAIN
