// SPDX-License-Identifier: GPL-2.0
/*
 * The stops and registers that a tracer sees around a syscall. Unless noted,
 * all of this is ABI, including where it differs from other architectures.
 *
 * umask() serves as the syscall. It returns 18 at first, and then its previous
 * argument, which shows whether and how it ran.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/ioctl.h>

#include "tracee.h"

#define EXPECT_UMASK(mask) EXPECT_EQ(mask, run(self, UMASK, 18, 0, 0, 0))

static void set_call(FIXTURE_DATA(tracee) * self, enum call call)
{
	int nr = number(self, call);
	struct iovec iov = { &nr, sizeof(nr) };

	trace(self, PTRACE_SETREGSET, NT_ARM_SYSTEM_CALL, &iov);
}

/* For a 32-bit task, the tracer has to write orig_r0. */
static void set_argument(FIXTURE_DATA(tracee) * self, long value)
{
	set_reg(self, self->compat ? 17 : 0, value);
}

TEST_F(tracee, marker)
{
	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter umask x0=7 x7=0 pc=+4");
	set_reg(self, MARKER, 55);
	EXPECT_STOP(PTRACE_SYSCALL, "exit umask x0=18 x7=1 pc=+4");
	set_reg(self, MARKER, 66);
	EXPECT_STOP(PTRACE_SYSCALL, "SIGILL(1) none x0=18 x7=77 pc=+8");
	EXPECT_UMASK(7);
}

TEST_F(tracee, step)
{
	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SINGLESTEP, "SIGTRAP(0) none x0=18 x7=77 pc=+4");
	/* That was the kernel's report. The CPU makes its own. */
	EXPECT_STOP(PTRACE_SINGLESTEP, "SIGTRAP(2) none x0=18 x7=77 pc=+4");
	EXPECT_STOP(PTRACE_SINGLESTEP, "SIGTRAP(2) none x0=18 x7=77 pc=+8");

	/* Nothing of the stepping is left over. */
	aim(self, UMASK, 6, 0, 0, 0);
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=7 x7=77 pc=+8");
}

TEST_F(tracee, step_from_entry)
{
	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter umask x0=7 x7=0 pc=+4");
	EXPECT_STOP(PTRACE_SINGLESTEP, "SIGTRAP(0) none x0=18 x7=77 pc=+4");
}

TEST_F(tracee, sysemu)
{
	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSEMU, "enter umask x0=7 x7=0 pc=+4");
	EXPECT_STOP(PTRACE_SYSEMU, "SIGILL(1) none x0=7 x7=77 pc=+8");

	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSEMU, "enter umask x0=7 x7=0 pc=+4");
	EXPECT_STOP(PTRACE_SYSCALL, "exit umask x0=7 x7=1 pc=+4");
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=7 x7=77 pc=+8");
	EXPECT_UMASK(18);
}

TEST_F(tracee, sysemu_singlestep)
{
	const char *stop;

	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSEMU_SINGLESTEP, "enter umask x0=7 x7=0 pc=+4");
	stop = resume(self, PTRACE_SYSEMU_SINGLESTEP, 0);
	/* Only arm64 also reports at syscall exit, and that may yet be dropped. */
	if (!strcmp(stop, "SIGTRAP(0) none x0=7 x7=77 pc=+4"))
		stop = resume(self, PTRACE_SYSEMU_SINGLESTEP, 0);
	EXPECT_STREQ("SIGTRAP(2) none x0=7 x7=77 pc=+4", stop);
	EXPECT_STOP(PTRACE_SYSEMU_SINGLESTEP, "SIGTRAP(2) none x0=7 x7=77 pc=+8");
	EXPECT_UMASK(18);
}

TEST_F(tracee, change_number)
{
	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter umask x0=7 x7=0 pc=+4");
	set_call(self, CLOSE);
	set_argument(self, 999);
	EXPECT_STOP(PTRACE_SYSCALL, "exit close x0=-9 x7=1 pc=+4");
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=-9 x7=77 pc=+8");
	EXPECT_UMASK(18);
}

TEST_F(tracee, change_x0)
{
	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter umask x0=7 x7=0 pc=+4");
	set_argument(self, 5);
	EXPECT_STOP(PTRACE_SYSCALL, "exit umask x0=18 x7=1 pc=+4");
	set_reg(self, 0, 42);
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=42 x7=77 pc=+8");
	EXPECT_UMASK(5);
}

TEST_F(tracee, skip)
{
	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter umask x0=7 x7=0 pc=+4");
	set_call(self, NONE);
	EXPECT_STOP(PTRACE_SYSCALL, "exit none x0=7 x7=1 pc=+4");
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=7 x7=77 pc=+8");

	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter umask x0=7 x7=0 pc=+4");
	set_call(self, NONE);
	set_reg(self, 0, -EPERM);
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=-1 x7=77 pc=+8");
	EXPECT_UMASK(18);
}

TEST_F(tracee, minus_one)
{
	aim(self, NONE, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=-38 x7=77 pc=+8");

	aim(self, NONE, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter none x0=-38 x7=0 pc=+4");
	EXPECT_STOP(PTRACE_SYSCALL, "exit none x0=-38 x7=1 pc=+4");
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=-38 x7=77 pc=+8");

	aim(self, NONE, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter none x0=-38 x7=0 pc=+4");
	set_reg(self, 0, 42);
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=42 x7=77 pc=+8");
}

/* For umask(), an argument of 1 goes to the tracer, 2 fails, and 3 raises SIGSYS. */
static long filter(FIXTURE_DATA(tracee) * self)
{
	const union {
		struct sock_filter insns[10];
		long words[10];
	} code = {{
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number(self, UMASK), 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 1, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 2, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 3, 3, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
	}};

	for (int i = 0; i < ARRAY_SIZE(code.words); i++)
		trace(self, PTRACE_POKEDATA, DATA + 64 + 8 * i, (void *)code.words[i]);
	poke(self, ARRAY_SIZE(code.insns), DATA + 64, 0);

	return run(self, PRCTL, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, DATA, 0);
}

TEST_F(tracee, seccomp_verdicts)
{
	ASSERT_EQ(filter(self), 0);

	aim(self, UMASK, 2, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter umask x0=2 x7=0 pc=+4");
	EXPECT_STOP(PTRACE_SYSCALL, "exit umask x0=-13 x7=1 pc=+4");
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=-13 x7=77 pc=+8");

	aim(self, UMASK, 3, 0, 0, 0);
	EXPECT_STOP(PTRACE_CONT, "SIGSYS(1) none x0=3 x7=77 pc=+4");

	aim(self, NONE, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=-38 x7=77 pc=+8");
	EXPECT_UMASK(18);
}

TEST_F(tracee, seccomp_tracer)
{
	ASSERT_EQ(filter(self), 0);

	aim(self, UMASK, 1, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter umask x0=1 x7=0 pc=+4");
	EXPECT_STOP(PTRACE_SYSCALL, "seccomp umask x0=1 x7=77 pc=+4");
	set_call(self, NONE);
	set_reg(self, 0, 42);
	EXPECT_STOP(PTRACE_SYSCALL, "exit none x0=42 x7=1 pc=+4");
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=42 x7=77 pc=+8");

	aim(self, UMASK, 1, 0, 0, 0);
	EXPECT_STOP(PTRACE_CONT, "seccomp umask x0=1 x7=77 pc=+4");
	set_call(self, CLOSE);
	set_argument(self, 999);
	EXPECT_STOP(PTRACE_SINGLESTEP, "SIGTRAP(0) none x0=-9 x7=77 pc=+4");

	aim(self, UMASK, 1, 0, 0, 0);
	EXPECT_STOP(PTRACE_CONT, "seccomp umask x0=1 x7=77 pc=+4");
	set_argument(self, 5);
	EXPECT_STOP(PTRACE_CONT, "SIGILL(1) none x0=18 x7=77 pc=+8");
	EXPECT_UMASK(5);
}

TEST_F(tracee, seccomp_sees_the_tracers_x0)
{
	ASSERT_EQ(filter(self), 0);

	aim(self, UMASK, 7, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter umask x0=7 x7=0 pc=+4");
	set_argument(self, 2);
	EXPECT_STOP(PTRACE_SYSCALL, "exit umask x0=-13 x7=1 pc=+4");
}

/* Runs a read() up to the stop for the signal that interrupts it. */
static void interrupt_read(struct __test_metadata *_metadata, FIXTURE_DATA(tracee) * self)
{
	aim(self, READ, READ_FD, DATA, 1, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter read x0=100 x7=0 pc=+4");
	kill(self->pid, SIGUSR1);
	EXPECT_STOP(PTRACE_SYSCALL, "exit read x0=-512 x7=1 pc=+4");
	EXPECT_STOP(PTRACE_SYSCALL, "SIGUSR1(0) none x0=100 x7=77 pc=+0");
}

TEST_F(tracee, restart_without_handler)
{
	interrupt_read(_metadata, self);
	EXPECT_STOP(PTRACE_SYSCALL, "enter read x0=100 x7=0 pc=+4");
}

TEST_F(tracee, restart_after_handler)
{
	ASSERT_EQ(handle(self, SIGUSR1, HANDLER, SA_SIGINFO | SA_RESTART), 0);
	interrupt_read(_metadata, self);
	EXPECT_STREQ("enter rt_sigreturn x0=10 x7=0 pc=elsewhere",
		     resume(self, PTRACE_SYSCALL, SIGUSR1));
	EXPECT_STOP(PTRACE_SYSCALL, "exit none x0=100 x7=1 pc=+0");
	EXPECT_STOP(PTRACE_SYSCALL, "enter read x0=100 x7=0 pc=+4");
}

TEST_F(tracee, no_restart_after_handler)
{
	ASSERT_EQ(handle(self, SIGUSR1, HANDLER, SA_SIGINFO), 0);
	interrupt_read(_metadata, self);
	EXPECT_STREQ("SIGILL(1) none x0=-4 x7=77 pc=+8", resume(self, PTRACE_CONT, SIGUSR1));
}

TEST_F(tracee, restart_block)
{
	poke(self, 1000, 0, 0);
	aim(self, SLEEP, DATA, 0, 0, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter nanosleep x0=1049088 x7=0 pc=+4");
	kill(self->pid, SIGUSR1);
	EXPECT_STOP(PTRACE_SYSCALL, "exit nanosleep x0=-516 x7=1 pc=+4");
	EXPECT_STOP(PTRACE_SYSCALL, "SIGUSR1(0) none x0=1049088 x7=77 pc=+0");
	EXPECT_STOP(PTRACE_SYSCALL, "enter restart_syscall x0=1049088 x7=0 pc=+4");
}

TEST_F(tracee, killed_in_entry_stop)
{
	int status, written;

	aim(self, WRITE, WRITE_FD, DATA, 1, 0);
	EXPECT_STOP(PTRACE_SYSCALL, "enter write x0=101 x7=0 pc=+4");
	trace(self, PTRACE_SETOPTIONS, 0, (void *)PTRACE_O_TRACEEXIT);

	kill(self->pid, SIGKILL);
	ASSERT_EQ(waitpid(self->pid, &status, 0), self->pid);
	ASSERT_EQ(status >> 16, PTRACE_EVENT_EXIT);
	EXPECT_STREQ("none", current_call(self));
	EXPECT_EQ(get_reg(self, 0), WRITE_FD);
	EXPECT_EQ(get_reg(self, MARKER), 77);
	EXPECT_STOP(PTRACE_CONT, "gone");

	ASSERT_EQ(ioctl(self->pipe[0], FIONREAD, &written), 0);
	EXPECT_EQ(written, 0);
}

/* The signal comes first, and no stop is reported for the attempt. */
TEST_F(tracee, asynchronous_tag_fault)
{
	long page;

	if (run(self, PRCTL, PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE | PR_MTE_TCF_ASYNC,
		0, 0))
		SKIP(return, "needs MTE and a 64-bit task");

	page = run(self, MMAP, 0, 1, PROT_READ | PROT_WRITE | PROT_MTE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE);
	ASSERT_GT(page, 0);

	aim(self, UMASK, 7, 0, 0, 0);
	set_reg(self, 9, page | 1L << 56);
	set_reg(self, PC, STORE);
	EXPECT_STOP(PTRACE_SYSCALL, "SIGSEGV(8) none x0=7 x7=77 pc=+0");
	EXPECT_STOP(PTRACE_SYSCALL, "enter umask x0=7 x7=0 pc=+4");
	EXPECT_STOP(PTRACE_SYSCALL, "exit umask x0=18 x7=1 pc=+4");
}

TEST_HARNESS_MAIN
