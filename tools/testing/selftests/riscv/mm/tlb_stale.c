// SPDX-License-Identifier: GPL-2.0
/*
 * Let one CPU cache a mapping, change it on another, and see what the first
 * one does then. Only a TLB that keeps its entries can make this fail.
 */
#include <linux/mman.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "kselftest_harness.h"
#include "two_cpus.h"

#define PAGE		4096L
#define HUGE_PAGE	(512 * PAGE)
#define HUGETLB(shift)	(MAP_HUGETLB | (shift) << MAP_HUGE_SHIFT)
#define SECONDS		10

FIXTURE(stale) {
	int cpus[2];
	char *area;
};

FIXTURE_VARIANT(stale) {
	long size;
	int flags;
};

FIXTURE_VARIANT_ADD(stale, page) { PAGE };
FIXTURE_VARIANT_ADD(stale, thp) { HUGE_PAGE };
FIXTURE_VARIANT_ADD(stale, napot) { 16 * PAGE, HUGETLB(16) };
FIXTURE_VARIANT_ADD(stale, hugetlb) { HUGE_PAGE, HUGETLB(21) };

static sigjmp_buf refusal;

static void refuse(int signal)
{
	siglongjmp(refusal, 1);
}

static bool can_write(char *byte)
{
	if (sigsetjmp(refusal, 1))
		return false;
	__atomic_store_n(byte, 1, __ATOMIC_RELAXED);

	return true;
}

static void read_all(char *area, long size)
{
	for (long at = 0; at < size; at += PAGE)
		__atomic_load_n(area + at, __ATOMIC_RELAXED);
}

static long writable_pages(char *area, long size)
{
	long pages = 0;

	/* Backwards, as a flush that is too short has the first page right. */
	for (long at = size - PAGE; at >= 0; at -= PAGE)
		pages += can_write(area + at);

	return pages;
}

FIXTURE_SETUP(stale)
{
	bool thp = variant->size > PAGE && !variant->flags;
	char *area;

	if (!two_cpus(self->cpus))
		SKIP(return, "needs two CPUs");

	area = mmap(NULL, (1 + thp) * variant->size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | variant->flags, -1, 0);
	if (area == MAP_FAILED)
		SKIP(return, "no free page of this size");

	self->area = area + -(unsigned long)area % variant->size;
	self->area[0] = 1;
	if (thp && madvise(self->area, variant->size, MADV_COLLAPSE))
		SKIP(return, "no transparent huge page");

	signal(SIGSEGV, refuse);
}

FIXTURE_TEARDOWN(stale)
{
}

/* A CPU that does not fence when it faults on its old copy faults for ever. */
TEST_F_TIMEOUT(stale, write_after_reuse, SECONDS)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	ASSERT_EQ(waitpid(child, NULL, 0), child);

	ASSERT_EQ(move_to(self->cpus[1]), 0);
	read_all(self->area, variant->size);
	ASSERT_EQ(move_to(self->cpus[0]), 0);
	ASSERT_TRUE(can_write(self->area));
	ASSERT_EQ(move_to(self->cpus[1]), 0);
	EXPECT_EQ(writable_pages(self->area, variant->size), variant->size / PAGE);
}

TEST_F_TIMEOUT(stale, read_after_copy, SECONDS)
{
	char *last = self->area + variant->size - 1;
	int ends[2];
	char byte;

	/* The child keeps the old page until this process ends. */
	ASSERT_EQ(pipe(ends), 0);
	if (!fork())
		_exit(close(ends[1]) || read(ends[0], &byte, 1));

	ASSERT_EQ(move_to(self->cpus[1]), 0);
	read_all(self->area, variant->size);
	ASSERT_EQ(move_to(self->cpus[0]), 0);
	ASSERT_TRUE(can_write(last));
	ASSERT_EQ(move_to(self->cpus[1]), 0);
	EXPECT_EQ(*last, 1);
}

TEST_F_TIMEOUT(stale, write_after_mprotect, SECONDS)
{
	ASSERT_EQ(move_to(self->cpus[1]), 0);
	ASSERT_EQ(writable_pages(self->area, variant->size), variant->size / PAGE);
	ASSERT_EQ(move_to(self->cpus[0]), 0);
	ASSERT_EQ(mprotect(self->area, variant->size, PROT_READ), 0);
	ASSERT_EQ(move_to(self->cpus[1]), 0);
	EXPECT_EQ(writable_pages(self->area, variant->size), 0);
}

static long faults_to_read(char *area, long size)
{
	struct rusage before, after;

	getrusage(RUSAGE_SELF, &before);
	read_all(area, size);
	getrusage(RUSAGE_SELF, &after);

	return after.ru_minflt - before.ru_minflt;
}

/* The entry that was invalid at the first fault must not cause a second. */
TEST(first_napot_read)
{
	char *area = mmap(NULL, 16 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | HUGETLB(16),
			  -1, 0);

	if (area == MAP_FAILED)
		SKIP(return, "no free page of this size");

	/* Take the faults on this program's own pages first. */
	faults_to_read(area, 0);
	EXPECT_EQ(faults_to_read(area, 16 * PAGE), 1);
}

TEST_HARNESS_MAIN
