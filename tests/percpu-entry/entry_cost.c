// SPDX-License-Identifier: GPL-2.0
/*
 * Time a null system call and an anonymous page fault, each with its share of the
 * timer's ticks. A figure is the median of the rounds.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS	9
#define CALLS	100000
#define PAGES	8192

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);

	return time.tv_sec * 1e9 + time.tv_nsec;
}

static double call(void)
{
	double start = now();

	for (int i = 0; i < CALLS; i++)
		getppid();

	return (now() - start) / CALLS;
}

static double fault(void)
{
	size_t page = getpagesize(), size = PAGES * page;
	char *area = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	double start, end;

	if (area == MAP_FAILED)
		err(1, "mmap");
	/* This fails only on a kernel that has no huge pages to give. */
	madvise(area, size, MADV_NOHUGEPAGE);

	start = now();
	for (size_t at = 0; at < size; at += page)
		area[at] = 1;
	end = now();
	munmap(area, size);

	return (end - start) / PAGES;
}

static int order(const void *a, const void *b)
{
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void report(const char *name, double (*round)(void))
{
	double times[ROUNDS];

	for (int i = 0; i < ROUNDS; i++)
		times[i] = round();
	qsort(times, ROUNDS, sizeof(*times), order);
	printf("figure: %s %.2f\n", name, times[ROUNDS / 2]);
}

int main(void)
{
	report("a null system call", call);
	report("a page fault", fault);

	return 0;
}
