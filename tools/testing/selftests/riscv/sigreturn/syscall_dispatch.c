// SPDX-License-Identifier: GPL-2.0
/* The parts of Syscall User Dispatch that are RISC-V's own. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"

static char selector;
static int signals;

/* Returns with syscalls still blocked, unless the syscall keeps coming back. */
static void on_sigsys(int signal)
{
	if (++signals > 1)
		selector = SYSCALL_DISPATCH_FILTER_ALLOW;
}

static long blocked_getpid(long argument)
{
	register long a0 asm("a0") = argument;
	register long a7 asm("a7") = __NR_getpid;

	signals = 0;
	selector = SYSCALL_DISPATCH_FILTER_BLOCK;
	asm volatile("ecall" : "+r" (a0) : "r" (a7) : "memory");
	selector = SYSCALL_DISPATCH_FILTER_ALLOW;

	return a0;
}

FIXTURE(dispatch) {};

FIXTURE_SETUP(dispatch)
{
	const struct sigaction action = { .sa_handler = on_sigsys };

	ASSERT_EQ(sigaction(SIGSYS, &action, NULL), 0);
	if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector))
		SKIP(return, "needs CONFIG_SYSCALL_USER_DISPATCH");
}

FIXTURE_TEARDOWN(dispatch)
{
}

TEST_F(dispatch, sigreturn_is_exempt)
{
	EXPECT_EQ(blocked_getpid(7), 7);
	EXPECT_EQ(signals, 1);
}

TEST_F(dispatch, argument_like_a_restart)
{
	for (long a0 = -512; a0 >= -516; a0--) {
		EXPECT_EQ(blocked_getpid(a0), a0);
		EXPECT_EQ(signals, 1);
	}
}

TEST_HARNESS_MAIN
