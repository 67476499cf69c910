/* SPDX-License-Identifier: GPL-2.0 */
/* For programs that write a function on one CPU, and call it on another. */
#include <err.h>
#include <sched.h>

#define LOAD_A0(n)	(0x00000513 | (n) << 20)
#define RET		0x00008067

static inline void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "sched_setaffinity");
}
