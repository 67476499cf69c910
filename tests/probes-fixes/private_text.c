// SPDX-License-Identifier: GPL-2.0
/*
 * Code in private pages, as a JIT has it. The kernel flushes those for one
 * process, so try the two ways in which they get into another.
 */
#define _GNU_SOURCE
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "text.h"

#define ROUNDS		4
#define PAGE		4096
#define PAGES		256
#define FEW		(PAGES / 8)
#define SIZE		(PAGES * PAGE)
#define FILLER		(256 << 20)
#define RX		(PROT_READ | PROT_EXEC)
#define KSM		"/sys/kernel/mm/ksm/"
/* The firmware's event for a fence.i that it has sent to another hart */
#define FENCE_I_SENT	0x8000000000000008

static char *map(size_t size, int sharing)
{
	char *area = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);

	if (area == MAP_FAILED)
		err(1, "mmap");
	madvise(area, size, MADV_NOHUGEPAGE);

	return area;
}

static void seal(char *area)
{
	if (mprotect(area, SIZE, RX))
		err(1, "mprotect");
}

/* The pages come in equal pairs, for KSM. */
static char *fill(char *area, int round)
{
	for (int page = 0; page < PAGES; page++) {
		uint32_t code[] = { LOAD_A0(round * PAGES + page / 2), RET };

		memcpy(area + page * PAGE, code, sizeof(code));
	}

	return area;
}

static void execute(char *area, int round)
{
	seal(area);
	for (int page = 0; page < PAGES; page++)
		if (((int (*)(void))(area + page * PAGE))() != round * PAGES + page / 2)
			errx(1, "round %d has the wrong result", round);
}

/* QEMU checks only pages that have held code, so make these the next to be allocated. */
static void recycle(void)
{
	char *area = fill(map(SIZE, MAP_PRIVATE), 0);

	execute(area, 0);
	munmap(area, SIZE);
}

static void reap(void)
{
	int status;

	if (wait(&status) < 0 || status)
		errx(1, "a child has failed");
}

static int start_counting(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_RAW,
		.config = FENCE_I_SENT,
	};

	return syscall(__NR_perf_event_open, &attr, 0, -1, -1, 0);
}

static long long stop_counting(int counter)
{
	long long count;

	if (read(counter, &count, sizeof(count)) != sizeof(count))
		err(1, "the firmware's counter");
	close(counter);

	return count;
}

static long long fences_for(int sharing)
{
	char *area = fill(map(SIZE, sharing), 1);
	int counter = start_counting();

	seal(area);

	return stop_counting(counter);
}

/* The shared pages show that the counter counts. */
static int count(void)
{
	long long private = fences_for(MAP_PRIVATE), shared = fences_for(MAP_SHARED);

	printf("%lld remote fences for %d private pages, %lld for shared ones\n",
	       private, PAGES, shared);

	return private > FEW || shared < PAGES;
}

static int forking;

/* Each page fault and write after this has to be above the filler, or would wait for the fork. */
static void wait_for_fork(void)
{
	/* Fault the C library's code in now. */
	syscall(__NR_getpid);
	while (!__atomic_load_n(&forking, __ATOMIC_ACQUIRE))
		usleep(2000);
	usleep(4000);
}

static void *write_code(void *area)
{
	wait_for_fork();
	fill(area, 1);
	syscall(__NR_riscv_flush_icache, area, area + SIZE, 0);

	return NULL;
}

/*
 * fork() copies from the lowest address up, and the filler keeps it busy. That
 * has to outlast the writer's sleep on a fast host too, so each round doubles it.
 */
static void start_writer(void *(*writer)(void *), char *area, int round)
{
	struct sched_param urgent = { .sched_priority = 1 };
	size_t size = (size_t)FILLER << (round - 1);
	pthread_t thread;
	char *filler;

	if (mprotect(area, SIZE, PROT_WRITE | RX) || pthread_create(&thread, NULL, writer, area) ||
	    pthread_setschedparam(thread, SCHED_FIFO, &urgent))
		errx(1, "cannot set the thread up");

	filler = fill(map(size, MAP_PRIVATE | MAP_NORESERVE), 0);
	if (madvise(filler, size, MADV_POPULATE_READ))
		err(1, "MADV_POPULATE_READ");
}

/* The child has the code only if the writer was done before the fork came to its pages. */
static int fork_and_execute(char *area, int cpu)
{
	__atomic_store_n(&forking, 1, __ATOMIC_RELEASE);
	if (fork()) {
		reap();
	} else if (*(uint32_t *)(area + SIZE - PAGE) == LOAD_A0(PAGES + (PAGES - 1) / 2)) {
		move_to(cpu);
		execute(area, 1);
		puts("the child has the code");
	}

	return 0;
}

static int write_during_fork(int round)
{
	char *area = map(SIZE, MAP_PRIVATE);

	/* Only the first fault in a mapping needs the mmap lock. */
	*area = 1;
	if (madvise(area, SIZE, MADV_DONTNEED))
		err(1, "MADV_DONTNEED");
	start_writer(write_code, area, round);

	return fork_and_execute(area, 1);
}

static void set_ksm(const char *path, int value)
{
	FILE *file = fopen(path, "w");

	if (!file || fprintf(file, "%d", value) < 0 || fclose(file))
		err(1, "%s", path);
}

static int merged_pages(void)
{
	FILE *file = fopen("/proc/self/ksm_merging_pages", "r");
	int pages;

	if (!file || fscanf(file, "%d", &pages) != 1)
		err(1, "ksm_merging_pages");
	fclose(file);

	return pages;
}

static char *merge(char *area)
{
	set_ksm(KSM "pages_to_scan", 1000);
	set_ksm(KSM "run", 1);
	if (madvise(area, SIZE, MADV_MERGEABLE))
		err(1, "MADV_MERGEABLE");
	while (merged_pages() < PAGES)
		usleep(20000);

	return area;
}

/* The parent's pairs merge first, so the child is given the parent's pages. */
static int share_through_ksm(int round)
{
	int ready[2], go[2], counter;
	char *area, byte = 0;

	if (pipe(ready) || pipe(go))
		err(1, "pipe");
	if (!fork()) {
		move_to(1);
		close(go[1]);
		if (write(ready[1], &byte, 1) != 1 || read(go[0], &byte, 1) != 1)
			errx(1, "the parent has failed");
		execute(merge(fill(map(SIZE, MAP_PRIVATE), round)), round);
		return 0;
	}

	if (read(ready[0], &byte, 1) != 1)
		err(1, "read");
	recycle();
	area = fill(map(SIZE, MAP_PRIVATE), round);
	execute(area, round);
	merge(area);
	if (write(go[1], &byte, 1) != 1)
		err(1, "write");
	reap();

	counter = start_counting();
	if (!fork())
		_exit(0);
	if (stop_counting(counter) > FEW)
		errx(1, "fork() sends a fence for each merged page");
	reap();

	return 0;
}

static pid_t bystander;

/* Without ASIDs, CPU 0 gets no more remote fences for this mm once it has run another. */
static void *move_and_write_code(void *area)
{
	unsigned long cpu1 = 1 << 1;

	wait_for_fork();
	if (syscall(__NR_sched_setaffinity, syscall(__NR_getpid), sizeof(cpu1), &cpu1) ||
	    syscall(__NR_sched_setaffinity, 0, sizeof(cpu1), &cpu1) ||
	    syscall(__NR_kill, bystander, SIGKILL) ||
	    syscall(__NR_wait4, bystander, NULL, 0, NULL) < 0)
		err(1, "cannot leave CPU 0");
	fill(area, 1);
	syscall(__NR_riscv_flush_icache, area, area + SIZE, 0);

	return NULL;
}

/* The fork flushes for the child on CPU 0 as it copies the merged pages, and then moves away. */
static int write_after_merged_pages(int round)
{
	char *area;

	bystander = fork();
	if (!bystander)
		pause();

	area = fill(map(SIZE, MAP_PRIVATE), 0);
	execute(area, 0);
	start_writer(move_and_write_code, area, round);
	seal(merge(fill(map(SIZE, MAP_PRIVATE), 2)));

	return fork_and_execute(area, 0);
}

static int run(const char *mode, int round)
{
	if (!strcmp(mode, "count"))
		return count();
	if (!strcmp(mode, "fork"))
		return write_during_fork(round);
	if (!strcmp(mode, "merge"))
		return share_through_ksm(round);
	if (!strcmp(mode, "merge-fork"))
		return write_after_merged_pages(round);
	errx(1, "usage: private_text count|fork|merge|merge-fork");
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";
	int rounds = strcmp(mode, "count") ? ROUNDS : 1;

	for (int round = 1; round <= rounds; round++) {
		char *used = fill(map(SIZE, MAP_PRIVATE), 0);

		/* The child inherits no stale mark for CPU 1, and has never run there. */
		move_to(0);
		execute(used, 0);
		move_to(1);
		move_to(0);
		munmap(used, SIZE);
		if (!fork())
			return run(mode, round);
		reap();
	}

	return 0;
}
