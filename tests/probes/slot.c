// SPDX-License-Identifier: GPL-2.0
/*
 * Change a uprobe's slot on one CPU, and hit the same probe on the other. The
 * kernel then finds the right bytes in the slot, and does not flush again.
 */
#define _GNU_SOURCE
#include <err.h>
#include <sched.h>

int main(void)
{
	for (int step = 0; step < 40; step++) {
		int value = 5;
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(step % 2, &set);
		if (sched_setaffinity(0, sizeof(set), &set))
			err(1, "sched_setaffinity");

		/* Neither instruction is simulated. */
		if (step & 2)
			asm volatile(".globl subtract; subtract: subw %0, %0, %1"
				     : "+r" (value) : "r" (2));
		else
			asm volatile(".globl add; add: addw %0, %0, %1" : "+r" (value) : "r" (2));

		if (value != (step & 2 ? 3 : 7))
			errx(1, "step %d has the wrong result", step);
	}

	return 0;
}
