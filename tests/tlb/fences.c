// SPDX-License-Identifier: GPL-2.0
/*
 * The workloads of the tlb benchmark. A mark tells the QEMU plugin where to
 * count what follows. With an argument, this only sets that mark.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/mman.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE		4096L
#define NAPOT		(16 * PAGE)
#define THP		(512 * PAGE)
#define PAGES		2000
#define ROUNDS		200
#define NAPOT_PAGES	32
#define HUGE_64K	(MAP_HUGETLB | 16 << MAP_HUGE_SHIFT)

/* A hint: it has no effect on the machine. */
#define MARK(n)		({ asm volatile("slti x0, x0, %0" : : "i" (0x7e0 + (n)) : "memory"); })
#define ELSEWHERE	31

static char *shared;
static int cpus;

static char *map(long size, int flags)
{
	char *area = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	if (area == MAP_FAILED)
		err(1, "mmap");

	return area;
}

static void touch(char *area, long size, long stride)
{
	for (long at = 0; at < size; at += stride)
		area[at] = 1;
}

static void look(char *area, long size)
{
	for (long at = 0; at < size; at += PAGE)
		__atomic_load_n(area + at, __ATOMIC_RELAXED);
}

static void protect(char *area, long size, int prot)
{
	if (mprotect(area, size, prot))
		err(1, "mprotect");
}

/* Leaves the pages write-protected, and this process as their only user. */
static void fork_and_wait(void)
{
	if (!fork())
		_exit(0);
	if (wait(NULL) < 0)
		err(1, "wait");
}

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "sched_setaffinity");
}

/* As a program with threads would, so that its flushes concern every CPU. */
static void visit_all_cpus(void)
{
	for (int cpu = cpus - 1; cpu >= 0; cpu--)
		move_to(cpu);
}

static void small_pages(void)
{
	char *area = map(PAGES * PAGE, 0);

	MARK(2);
	touch(area, PAGES * PAGE, PAGE);

	MARK(3);
	for (int i = 0; i < ROUNDS; i++) {
		char *one = map(64 * PAGE, 0);

		touch(one, 64 * PAGE, PAGE);
		munmap(one, 64 * PAGE);
	}

	MARK(ELSEWHERE);
	fork_and_wait();
	MARK(4);
	touch(area, PAGES * PAGE, PAGE);

	MARK(ELSEWHERE);
	protect(area, 16 * PAGE, PROT_READ | PROT_WRITE);
	for (int i = 0; i < ROUNDS; i++) {
		MARK(5);
		protect(area, 16 * PAGE, PROT_READ);
		look(area, 16 * PAGE);
		MARK(6);
		protect(area, 16 * PAGE, PROT_READ | PROT_WRITE);
		touch(area, 16 * PAGE, PAGE);
	}
	MARK(ELSEWHERE);
}

static void huge_pages(void)
{
	char *area = map(2 * THP, 0);

	area += -(unsigned long)area % THP;
	area[0] = 1;
	if (madvise(area, THP, MADV_COLLAPSE))
		err(1, "no transparent huge page");

	for (int i = 0; i < ROUNDS; i++) {
		MARK(7);
		protect(area, THP, PROT_READ);
		look(area, PAGE);
		MARK(8);
		protect(area, THP, PROT_READ | PROT_WRITE);
		area[0] = 1;
	}

	MARK(ELSEWHERE);
	area = map(NAPOT_PAGES * NAPOT, HUGE_64K);
	MARK(9);
	touch(area, NAPOT_PAGES * NAPOT, NAPOT);

	MARK(ELSEWHERE);
	fork_and_wait();
	MARK(10);
	touch(area, NAPOT_PAGES * NAPOT, NAPOT);

	MARK(ELSEWHERE);
	munmap(area, NAPOT_PAGES * NAPOT);
	area = map(NAPOT_PAGES * NAPOT, HUGE_64K);
	MARK(15);
	look(area, NAPOT_PAGES * NAPOT);
	MARK(ELSEWHERE);
}

static void unprotect(int signal, siginfo_t *info, void *context)
{
	protect((char *)((long)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE);
}

/* As a garbage collector finds the pages that are written to. */
static void write_barrier(void)
{
	struct sigaction action = { .sa_sigaction = unprotect, .sa_flags = SA_SIGINFO };
	char *area = map(ROUNDS * PAGE, MAP_POPULATE);

	sigaction(SIGSEGV, &action, NULL);
	protect(area, ROUNDS * PAGE, PROT_READ);
	MARK(12);
	touch(area, ROUNDS * PAGE, PAGE);
	MARK(ELSEWHERE);
	signal(SIGSEGV, SIG_DFL);
}

/* A CPU that spins takes a remote fence more cheaply than one that is idle. */
static void meet(int time)
{
	static int arrivals;

	__atomic_add_fetch(&arrivals, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&arrivals, __ATOMIC_ACQUIRE) < time * cpus)
		;
}

/* The worst for a fence that is left out: every CPU has cached each page, and writes to it. */
static void *share_pages(void *cpu)
{
	move_to((long)cpu);

	look(shared, PAGES * PAGE);
	meet(1);
	if (!cpu) {
		MARK(13);
		touch(shared, PAGES * PAGE, PAGE);
	}
	meet(2);
	if (cpu)
		touch(shared, PAGES * PAGE, PAGE);
	meet(3);
	MARK(ELSEWHERE);

	return NULL;
}

static void threads(void)
{
	pthread_t others[cpus];

	shared = map(PAGES * PAGE, MAP_POPULATE);
	fork_and_wait();

	for (long cpu = 1; cpu < cpus; cpu++)
		pthread_create(&others[cpu], NULL, share_pages, (void *)cpu);
	share_pages(0);
	for (long cpu = 1; cpu < cpus; cpu++)
		pthread_join(others[cpu], NULL);
}

/* The same for one thread, which visits every CPU before and after it reuses a page. */
static void migrations(void)
{
	char *area = map(ROUNDS * PAGE, MAP_POPULATE);

	fork_and_wait();
	MARK(14);
	for (int page = 0; page < ROUNDS; page++) {
		for (int step = 0; step < 2 * cpus; step++) {
			move_to(step % cpus);
			if (step < cpus)
				look(area + page * PAGE, PAGE);
			else
				touch(area + page * PAGE, PAGE, PAGE);
		}
	}
	MARK(ELSEWHERE);
}

static void modules(void)
{
	int fd = open("/share/empty_module.ko", O_RDONLY);

	MARK(11);
	for (int i = 0; i < 20; i++) {
		if (syscall(SYS_finit_module, fd, "", 0) ||
		    syscall(SYS_delete_module, "empty_module", 0))
			err(1, "empty_module.ko");
	}
	MARK(ELSEWHERE);
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		if (atoi(argv[1]) == 1)
			MARK(1);
		else
			MARK(ELSEWHERE);
		return 0;
	}

	cpus = sysconf(_SC_NPROCESSORS_ONLN);
	visit_all_cpus();
	small_pages();
	huge_pages();
	modules();
	write_barrier();
	threads();
	migrations();

	return 0;
}
