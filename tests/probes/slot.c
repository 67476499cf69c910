// SPDX-License-Identifier: GPL-2.0
/*
 * Change a uprobe's slot on one CPU, and hit the same probe on the other. The
 * kernel then finds the right bytes in the slot, and does not flush again.
 */
#define _GNU_SOURCE
#include <err.h>
#include <sched.h>

/* Neither instruction is simulated. */
asm(".globl add, subtract\n"
	".type add, @function; add: addw a0, a0, a1; ret\n"
	".type subtract, @function; subtract: subw a0, a0, a1; ret");

int add(int a, int b);
int subtract(int a, int b);

int main(void)
{
	for (int step = 0; step < 40; step++) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(step % 2, &set);
		if (sched_setaffinity(0, sizeof(set), &set))
			err(1, "sched_setaffinity");

		if (step & 2 ? subtract(5, 2) != 3 : add(5, 2) != 7)
			errx(1, "step %d has the wrong result", step);
	}

	return 0;
}
