// SPDX-License-Identifier: GPL-2.0
/*
 * With Svadu, a hart sets the dirty bit without taking any lock. Write to
 * pages that MADV_FREE has cleaned while the kernel rewrites their entries.
 * A page that smaps then still counts as LazyFree has lost its dirty bit.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "kselftest_harness.h"
#include "two_cpus.h"

#define PAGE		4096
#define HUGE_PAGE	(512 * PAGE)
#define SECONDS		10

FIXTURE(race) {
	char *mapping, *area;
	size_t stride;
	pthread_t writer;
	int cpus[2];
	/* How long the writer waits before it starts. Zero when it is done. */
	atomic_long delay;
	/* How far it has come. A write-protected page stops it until fork() ends. */
	atomic_long at;
};

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);

	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static long smaps_kb(const char *field)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	char line[128];
	long kb = -1;

	while (file && fgets(line, sizeof(line), file)) {
		if (!strncmp(line, field, strlen(field)))
			kb = atol(line + strlen(field));
	}
	if (file)
		fclose(file);

	return kb;
}

/* Backwards, so as to meet a walk of the page table. */
static void *writer(void *data)
{
	FIXTURE_DATA(race) * self = data;

	move_to(self->cpus[1]);
	while (self->delay >= 0) {
		long delay = self->delay, end = now() + delay;

		if (delay <= 0)
			continue;

		while (now() < end)
			;
		for (long at = HUGE_PAGE - self->stride; at >= 0; at -= self->stride) {
			self->area[at] = 1;
			self->at = at;
		}
		atomic_compare_exchange_strong(&self->delay, &delay, 0);
	}

	return NULL;
}

FIXTURE_SETUP(race)
{
	if (!two_cpus(self->cpus))
		SKIP(return, "needs two CPUs");

	self->mapping = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(self->mapping, MAP_FAILED);
	self->area = self->mapping + -(uintptr_t)self->mapping % HUGE_PAGE;

	ASSERT_EQ(move_to(self->cpus[0]), 0);
	ASSERT_EQ(pthread_create(&self->writer, NULL, writer, self), 0);
}

FIXTURE_TEARDOWN(race)
{
	self->delay = -1;
	pthread_join(self->writer, NULL);
	munmap(self->mapping, 2 * HUGE_PAGE);
}

/* fork() write-protects the entries. */
TEST_F(race, write_protect)
{
	long end = now() + SECONDS * 1000000000L, delay = 1;

	self->stride = PAGE;
	madvise(self->area, HUGE_PAGE, MADV_NOHUGEPAGE);

	for (int round = 0; now() < end; round++) {
		long at;
		pid_t child;

		ASSERT_EQ(madvise(self->area, HUGE_PAGE, MADV_POPULATE_WRITE), 0);
		ASSERT_EQ(madvise(self->area, HUGE_PAGE, MADV_FREE), 0);
		if (!round)
			ASSERT_GT(smaps_kb("LazyFree:"), 0);

		self->at = HUGE_PAGE;
		self->delay = delay;
		child = fork();
		if (!child)
			_exit(0);
		at = self->at;
		ASSERT_EQ(waitpid(child, NULL, 0), child);
		while (self->delay)
			;

		/* Aim for the two to meet in the middle. */
		if (at < HUGE_PAGE / 2)
			delay += delay / 16 + 1000;
		else
			delay -= delay / 16;

		ASSERT_EQ(smaps_kb("LazyFree:"), 0)
			TH_LOG("a write was lost in round %d", round);
	}
}

/* A read through /proc/self/mem marks a huge entry as accessed. */
TEST_F(race, access_flags)
{
	long end = now() + SECONDS * 1000000000L;
	int mem = open("/proc/self/mem", O_RDONLY);
	char byte;

	ASSERT_GE(mem, 0);
	self->stride = HUGE_PAGE;
	madvise(self->area, HUGE_PAGE, MADV_HUGEPAGE);
	self->area[0] = 1;
	if (smaps_kb("AnonHugePages:") <= 0)
		SKIP(return, "needs a transparent huge page");

	for (int round = 0; now() < end; round++) {
		ASSERT_EQ(madvise(self->area, HUGE_PAGE, MADV_FREE), 0);
		if (!round)
			ASSERT_GT(smaps_kb("LazyFree:"), 0);

		self->delay = 1 + random() % 50000;
		while (self->delay)
			ASSERT_EQ(pread(mem, &byte, 1, (uintptr_t)self->area), 1);

		ASSERT_EQ(smaps_kb("LazyFree:"), 0)
			TH_LOG("a write was lost in round %d", round);
	}
}

TEST_HARNESS_MAIN
