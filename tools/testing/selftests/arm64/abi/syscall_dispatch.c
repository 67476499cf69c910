// SPDX-License-Identifier: GPL-2.0
/* The parts of Syscall User Dispatch that are arm64's own. */
#include "tracee.h"

#define RESTORER	0x04000000

/* From here on, every syscall is dispatched. */
static void dispatch(struct __test_metadata *_metadata, FIXTURE_DATA(tracee) * self,
		     long handler, long flags)
{
	ASSERT_EQ(handle(self, SIGSYS, handler, flags), 0);
	ASSERT_EQ(run(self, PRCTL, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0), 0);
}

/* The tracer sees only the signal, and the handler gets back through the trampoline. */
static void expect_round_trip(struct __test_metadata *_metadata, FIXTURE_DATA(tracee) * self,
			      long x0)
{
	char expected[100];

	aim(self, UMASK, x0, 0, 0, 0);
	sprintf(expected, "SIGSYS(2) none x0=%ld x7=77 pc=+4", x0);
	EXPECT_STOP(PTRACE_SYSCALL, expected);

	sprintf(expected, "SIGILL(1) none x0=%ld x7=77 pc=+8", x0);
	EXPECT_STREQ(expected, resume(self, PTRACE_CONT, SIGSYS));
}

TEST_F(tracee, sigreturn)
{
	dispatch(_metadata, self, HANDLER, 0);
	expect_round_trip(_metadata, self, 7);
}

TEST_F(tracee, rt_sigreturn)
{
	dispatch(_metadata, self, HANDLER, SA_SIGINFO);
	expect_round_trip(_metadata, self, 7);
}

TEST_F(tracee, thumb_sigreturn)
{
	if (!self->compat)
		SKIP(return, "Thumb is 32-bit");

	dispatch(_metadata, self, THUMB_HANDLER, 0);
	expect_round_trip(_metadata, self, 7);
}

TEST_F(tracee, thumb_rt_sigreturn)
{
	if (!self->compat)
		SKIP(return, "Thumb is 32-bit");

	dispatch(_metadata, self, THUMB_HANDLER, SA_SIGINFO);
	expect_round_trip(_metadata, self, 7);
}

TEST_F(tracee, own_trampoline_is_not_exempt)
{
	dispatch(_metadata, self, HANDLER, SA_SIGINFO | RESTORER);
	aim(self, SIGRETURN, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_CONT, "SIGSYS(2) none x0=7 x7=77 pc=+4");
	EXPECT_STREQ("SIGSYS(2) none x0=31 x7=77 pc=+4", resume(self, PTRACE_CONT, SIGSYS));
}

TEST_F(tracee, argument_like_a_restart)
{
	dispatch(_metadata, self, HANDLER, SA_SIGINFO);
	for (long x0 = -512; x0 >= -516; x0--)
		expect_round_trip(_metadata, self, x0);
}

TEST_F(tracee, minus_one_keeps_its_argument)
{
	dispatch(_metadata, self, HANDLER, SA_SIGINFO);
	aim(self, NONE, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_CONT, "SIGSYS(2) none x0=7 x7=77 pc=+4");
}

TEST_F(tracee, svc_with_an_immediate)
{
	unsigned long text;
	siginfo_t info;

	dispatch(_metadata, self, HANDLER, SA_SIGINFO);
	trace(self, PTRACE_PEEKTEXT, SVC, &text);
	trace(self, PTRACE_POKETEXT, SVC, (void *)(text | 0x1234 << (self->compat ? 0 : 5)));

	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_CONT, "SIGSYS(2) none x0=7 x7=77 pc=+4");
	trace(self, PTRACE_GETSIGINFO, 0, &info);
	EXPECT_EQ(number(self, UMASK), info.si_syscall);
	EXPECT_EQ(SVC + 4, (long)info.si_call_addr);
}

int main(int argc, char **argv)
{
	if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0))
		ksft_exit_skip("needs CONFIG_SYSCALL_USER_DISPATCH\n");

	return test_harness_run(argc, argv);
}
