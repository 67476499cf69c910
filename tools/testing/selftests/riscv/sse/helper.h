/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SSE_SELFTEST_HELPER_H
#define SSE_SELFTEST_HELPER_H

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "module/sse_helper.h"

#define LOCAL_SOFTWARE	0xffff0000U
#define GLOBAL_SOFTWARE	0xffff8000U

/* Declare a label that is defined in inline assembly. */
#define ASM_LABEL(name)	extern const char name[]

#define NO_HELPER "needs root, and the test modules built for this kernel"

/* The test modules lie beside this program. */
static inline void module_path(char path[PATH_MAX], const char *name)
{
	char self[PATH_MAX] = "";

	path[0] = 0;
	if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0)
		snprintf(path, PATH_MAX, "%s/modules/%s.ko", dirname(self), name);
}

/* Open a test module's device, loading the module if need be. */
static inline int module_open(const char *name)
{
	char path[PATH_MAX], device[64];
	int module;

	snprintf(device, sizeof(device), "/dev/%s", name);
	if (access(device, F_OK)) {
		module_path(path, name);
		module = open(path, O_RDONLY);
		syscall(SYS_finit_module, module, "", 0);
		close(module);
	}

	return open(device, O_RDWR);
}

static inline int helper_open(void)
{
	return module_open("sse_helper");
}

/* The PMU's interrupt is listed only if it is used. */
static inline bool delivered_by_sse(void)
{
	FILE *file = fopen("/proc/interrupts", "r");
	bool sse = false, interrupt = false;
	char word[64];

	while (file && fscanf(file, "%63s", word) == 1) {
		sse |= !strcmp(word, "SSE:");
		interrupt |= !strcmp(word, "riscv-pmu");
	}
	if (file)
		fclose(file);

	return sse && !interrupt;
}

static inline long read_number(const char *path)
{
	FILE *file = fopen(path, "r");
	long number;

	if (!file)
		return -1;
	if (fscanf(file, "%ld", &number) != 1)
		number = -1;
	fclose(file);

	return number;
}

#define CPU_HAS_SSCOFPMF	"grep -q _sscofpmf /proc/cpuinfo"

/* Does another CPU's timer sample this event? Without Sscofpmf, that goes for all. */
static inline bool by_timer(const char *event)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/bus/event_source/devices/cpu/caps/%s_by_timer", event);
	if (!access(path, F_OK))
		return read_number(path) == 1;

	return strcmp(event, "cycles") && by_timer("cycles") && system(CPU_HAS_SSCOFPMF);
}

static inline int pin_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);

	return sched_setaffinity(0, sizeof(set), &set);
}

#endif /* SSE_SELFTEST_HELPER_H */
