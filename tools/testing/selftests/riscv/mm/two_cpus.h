/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TWO_CPUS_H
#define TWO_CPUS_H

#include <sched.h>
#include <stdbool.h>

/* Find two CPUs that this task may run on. */
static inline bool two_cpus(int cpus[2])
{
	cpu_set_t set;
	int found = 0;

	if (sched_getaffinity(0, sizeof(set), &set))
		return false;

	for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++) {
		if (CPU_ISSET(cpu, &set))
			cpus[found++] = cpu;
	}

	return found == 2;
}

static inline int move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);

	return sched_setaffinity(0, sizeof(set), &set);
}

#endif
