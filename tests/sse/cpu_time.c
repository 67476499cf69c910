// SPDX-License-Identifier: GPL-2.0
/* Run a command, and print a name and the nanoseconds of CPU time that it took. */
#include <err.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct rusage used;
	int status;

	if (argc < 3)
		errx(2, "usage: cpu_time NAME COMMAND...");

	if (!vfork()) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	if (wait3(&status, 0, &used) < 0 || status)
		errx(1, "%s failed", argv[2]);

	printf("figure: %s %.0f\n", argv[1], 1e9 * (used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
	       1e3 * (used.ru_utime.tv_usec + used.ru_stime.tv_usec));

	return 0;
}
