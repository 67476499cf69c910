// SPDX-License-Identifier: GPL-2.0
/*
 * Have the command in the argument report a page of ours as bad, given its physical
 * address. Then read all our pages, and say which give SIGBUS. A child, which has
 * its own copy of each, does the same.
 */
#include <err.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE		4096
#define PAGES		8
#define BAD		5
#define PRESENT		0x8000000000000000
#define FRAME_MASK	((1ULL << 55) - 1)

static sigjmp_buf escape;
static siginfo_t got;
static char *area;

static void on_sigbus(int number, siginfo_t *info, void *context)
{
	got = *info;
	siglongjmp(escape, 1);
}

static uint64_t entry_of(int page)
{
	int map = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entry;

	if (pread(map, &entry, 8, ((uintptr_t)area / PAGE + page) * 8) != 8)
		err(1, "pagemap");
	close(map);

	return entry;
}

static void read_all(const char *who)
{
	static int page;

	printf("%s:", who);
	for (page = 0; page < PAGES; page++) {
		if (sigsetjmp(escape, 1))
			printf(" code %d at %#lx shift %d", got.si_code, (char *)got.si_addr - area,
			       got.si_addr_lsb);
		else if (__atomic_load_n(&area[page * PAGE + 8], __ATOMIC_RELAXED) != *who)
			printf(" page %d has changed", page);
	}
	printf(" done\n");
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_sigaction = on_sigbus, .sa_flags = SA_SIGINFO };
	char command[256];
	int go[2];

	area = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc != 2 || area == MAP_FAILED || sigaction(SIGBUS, &action, NULL) || pipe(go))
		err(1, "cannot start");

	if (!fork()) {
		memset(area, 'c', PAGES * PAGE);
		close(go[1]);
		if (!read(go[0], command, 1))
			read_all("child");
		return 0;
	}

	memset(area, 'p', PAGES * PAGE);
	snprintf(command, sizeof(command), "%s %llx", argv[1],
		 (entry_of(BAD) & FRAME_MASK) * PAGE + 64);
	if (system(command))
		errx(1, "%s failed", command);
	for (int tries = 0; tries < 100 && entry_of(BAD) & PRESENT; tries++)
		usleep(100000);

	close(go[1]);
	wait(NULL);
	read_all("parent");

	return 0;
}
