/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SSE_SELFTEST_HELPER_H
#define SSE_SELFTEST_HELPER_H

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "module/sse_helper.h"

#define NO_HELPER "needs root, and sse_helper.ko built for this kernel"

/* Open the helper, loading the module that lies beside this program if need be. */
static inline int helper_open(void)
{
	char self[PATH_MAX] = "", path[PATH_MAX];
	int module;

	if (access("/dev/sse_helper", F_OK) &&
	    readlink("/proc/self/exe", self, sizeof(self) - 1) > 0) {
		snprintf(path, sizeof(path), "%s/sse_helper.ko", dirname(self));
		module = open(path, O_RDONLY);
		syscall(SYS_finit_module, module, "", 0);
		close(module);
	}

	return open("/dev/sse_helper", O_RDWR);
}

static inline int pin_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);

	return sched_setaffinity(0, sizeof(set), &set);
}

#endif /* SSE_SELFTEST_HELPER_H */
