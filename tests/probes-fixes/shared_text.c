// SPDX-License-Identifier: GPL-2.0
/*
 * Rewrite a file, and then execute it in two processes, each on its own CPU.
 * The second maps a page that the kernel has already flushed for the first.
 */
#define _GNU_SOURCE
#include <err.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "text.h"

#define ROUNDS		20

static void execute(int file, int result)
{
	void *function = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);

	if (function == MAP_FAILED || ((int (*)(void))function)() != result)
		errx(1, "round %d has the wrong result", result);
	munmap(function, 4096);
}

int main(void)
{
	int *turn = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int file = memfd_create("text", 0), cpu, status = 0;

	/* The child writes. Had it ever run on CPU 1, its own flush would reach that too. */
	move_to(0);
	cpu = !!fork();
	move_to(cpu);

	for (int round = 0; round < ROUNDS; round++) {
		uint32_t code[] = { LOAD_A0(round), RET };

		while (__atomic_load_n(turn, __ATOMIC_ACQUIRE) != cpu)
			;
		if (!cpu && pwrite(file, code, sizeof(code), 0) < 0)
			err(1, "pwrite");
		execute(file, round);
		__atomic_store_n(turn, !cpu, __ATOMIC_RELEASE);
	}

	wait(&status);

	return !!status;
}
