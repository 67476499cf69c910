// SPDX-License-Identifier: GPL-2.0
/* An init that shows that fork, faults, signals and exec work, and powers off. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define EXEC_STATUS	42

static char *page;

static void allow_writes(int signal)
{
	mprotect(page, 1, PROT_READ | PROT_WRITE);
}

int main(int argc, char **argv)
{
	int status = 0;

	if (getpid() != 1)
		return EXEC_STATUS;

	page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	signal(SIGSEGV, allow_writes);
	*page = 1;
	if (!fork()) {
		*page = 2;
		execl("/init", "init", NULL);
		return 1;
	}
	wait(&status);
	puts(WEXITSTATUS(status) == EXEC_STATUS && *page == 1 ? "init: passed" : "init: failed");
	fflush(stdout);
	tcdrain(STDOUT_FILENO);

	return reboot(RB_POWER_OFF);
}
