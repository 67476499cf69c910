/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A 64-bit or 32-bit tracee that makes one syscall and then raises SIGILL. The
 * tracer chooses the syscall by setting registers. The program is written out
 * here, so that no 32-bit compiler is needed.
 */
#ifndef TRACEE_H
#define TRACEE_H

#include <fcntl.h>
#include <linux/elf.h>
#include <linux/ptrace.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "kselftest_harness.h"

#define BASE		0x100000
#define STORE		(BASE + 0x100)
#define SVC		(STORE + 4)
#define HANDLER		(SVC + 12)
#define THUMB_HANDLER	(HANDLER + 4 + 1)
#define DATA		(BASE + 0x200)

/* The two ends of an empty pipe */
#define READ_FD		100
#define WRITE_FD	101

enum call { NONE, UMASK, CLOSE, READ, WRITE, SLEEP, RESTART, SIGACTION, SIGRETURN, PRCTL, MMAP };

static const struct {
	const char *name;
	int native, compat;
} calls[] = {
	[NONE]		= { "none", -1, -1 },
	[UMASK]		= { "umask", __NR_umask, 60 },
	[CLOSE]		= { "close", __NR_close, 6 },
	[READ]		= { "read", __NR_read, 3 },
	[WRITE]		= { "write", __NR_write, 4 },
	[SLEEP]		= { "nanosleep", __NR_nanosleep, 162 },
	[RESTART]	= { "restart_syscall", __NR_restart_syscall, 0 },
	[SIGACTION]	= { "rt_sigaction", __NR_rt_sigaction, 174 },
	[SIGRETURN]	= { "rt_sigreturn", __NR_rt_sigreturn, 173 },
	[PRCTL]		= { "prctl", __NR_prctl, 172 },
	[MMAP]		= { "mmap", __NR_mmap, 192 },
};

FIXTURE(tracee) {
	pid_t pid;
	bool compat;
	int pipe[2];
	char stop[100];
};

FIXTURE_VARIANT(tracee) {
	bool compat;
};

FIXTURE_VARIANT_ADD(tracee, native) { false };
FIXTURE_VARIANT_ADD(tracee, compat) { true };

static void trace(FIXTURE_DATA(tracee) * self, int request, long addr, const void *data)
{
	if (syscall(__NR_ptrace, request, self->pid, addr, data) < 0)
		ksft_exit_fail_perror("ptrace");
}

static int number(FIXTURE_DATA(tracee) * self, enum call call)
{
	return self->compat ? calls[call].compat : calls[call].native;
}

/* Registers by their number. These differ between the two kinds of task. */
#define PC		(self->compat ? 15 : 32)
#define MARKER		(self->compat ? 12 : 7)
#define NUMBER		(self->compat ? 7 : 8)

static long access_reg(FIXTURE_DATA(tracee) * self, int n, const long *value)
{
	union {
		long native[34];
		int compat[18];
	} regs;
	struct iovec iov = { &regs, sizeof(regs) };

	trace(self, PTRACE_GETREGSET, NT_PRSTATUS, &iov);
	if (!value)
		return self->compat ? regs.compat[n] : regs.native[n];

	if (self->compat)
		regs.compat[n] = *value;
	else
		regs.native[n] = *value;
	trace(self, PTRACE_SETREGSET, NT_PRSTATUS, &iov);

	return *value;
}

static long get_reg(FIXTURE_DATA(tracee) * self, int n)
{
	return access_reg(self, n, NULL);
}

static void set_reg(FIXTURE_DATA(tracee) * self, int n, long value)
{
	access_reg(self, n, &value);
}

static const char *current_call(FIXTURE_DATA(tracee) * self)
{
	int nr;
	struct iovec iov = { &nr, sizeof(nr) };

	trace(self, PTRACE_GETREGSET, NT_ARM_SYSTEM_CALL, &iov);
	for (int i = 0; i < ARRAY_SIZE(calls); i++) {
		if (number(self, i) == nr)
			return calls[i].name;
	}

	return "other";
}

/*
 * Resume, and describe the next stop: its kind, the syscall, x0, the register
 * that marks syscall stops (x7 or r12), and the pc relative to the svc. A
 * signal has its si_code in brackets.
 */
static const char *resume(FIXTURE_DATA(tracee) * self, int request, long signal)
{
	struct ptrace_syscall_info syscall_info;
	char kind[20], pc[24] = "elsewhere";
	siginfo_t info;
	int status;

	trace(self, request, 0, (void *)signal);
	if (waitpid(self->pid, &status, 0) != self->pid || !WIFSTOPPED(status)) {
		self->pid = 0;
		return "gone";
	}

	trace(self, PTRACE_GET_SYSCALL_INFO, sizeof(syscall_info), &syscall_info);
	trace(self, PTRACE_GETSIGINFO, 0, &info);
	if (syscall_info.op == PTRACE_SYSCALL_INFO_ENTRY)
		strcpy(kind, "enter");
	else if (syscall_info.op == PTRACE_SYSCALL_INFO_EXIT)
		strcpy(kind, "exit");
	else if (syscall_info.op == PTRACE_SYSCALL_INFO_SECCOMP)
		strcpy(kind, "seccomp");
	else
		sprintf(kind, "SIG%s(%d)", sigabbrev_np(info.si_signo), info.si_code);

	if (labs(get_reg(self, PC) - SVC) < 100)
		sprintf(pc, "%+ld", get_reg(self, PC) - SVC);

	sprintf(self->stop, "%s %s x0=%ld x7=%ld pc=%s", kind, current_call(self),
		get_reg(self, 0), get_reg(self, MARKER), pc);

	return self->stop;
}

/* The harness evaluates its arguments once. */
#define EXPECT_STOP(request, text) EXPECT_STREQ(text, resume(self, request, 0))

/* Make the tracee's next instruction this syscall. */
static void aim(FIXTURE_DATA(tracee) * self, enum call call, long x0, long x1, long x2, long x3)
{
	const long args[] = { x0, x1, x2, x3, 0, 0 };

	for (int i = 0; i < ARRAY_SIZE(args); i++)
		set_reg(self, i, args[i]);
	set_reg(self, MARKER, 77);
	set_reg(self, NUMBER, number(self, call));
	set_reg(self, PC, SVC);
}

static long run(FIXTURE_DATA(tracee) * self, enum call call, long x0, long x1, long x2, long x3)
{
	aim(self, call, x0, x1, x2, x3);
	resume(self, PTRACE_CONT, 0);

	return get_reg(self, 0);
}

/* Fill DATA with three of the tracee's longs, and then zeroes. */
static void poke(FIXTURE_DATA(tracee) * self, long a, long b, long c)
{
	const long native[] = { a, b, c, 0 };
	const long compat[] = { a | b << 32, c, 0, 0 };

	for (int i = 0; i < ARRAY_SIZE(native); i++)
		trace(self, PTRACE_POKEDATA, DATA + 8 * i,
		      (void *)(self->compat ? compat : native)[i]);
}

static long handle(FIXTURE_DATA(tracee) * self, int signal, long handler, long flags)
{
	poke(self, handler, flags, SVC);

	return run(self, SIGACTION, signal, DATA, 0, 8);
}

#define FILL_HEADERS(type, machine, flags) do {						\
	struct { struct type##_hdr file; struct type##_phdr load; } *h = (void *)image;	\
											\
	memcpy(h->file.e_ident, ELFMAG, SELFMAG);					\
	h->file.e_ident[EI_CLASS] = sizeof(h->file.e_entry) / 4;			\
	h->file.e_ident[EI_DATA] = ELFDATA2LSB;						\
	h->file.e_type = ET_EXEC;							\
	h->file.e_machine = (machine);							\
	h->file.e_flags = (flags);							\
	h->file.e_entry = SVC + 8;							\
	h->file.e_phoff = sizeof(h->file);						\
	h->file.e_phentsize = sizeof(h->load);						\
	h->file.e_phnum = 1;								\
	h->load.p_type = PT_LOAD;							\
	h->load.p_flags = PF_R | PF_W | PF_X;						\
	h->load.p_vaddr = BASE;								\
	h->load.p_filesz = sizeof(image);						\
	h->load.p_memsz = sizeof(image);						\
} while (0)

static void exec_tracee(bool compat)
{
	/* str xzr, [x9]; svc #0; nop; udf; ret */
	static const __u32 a64[] = { 0xf900013f, 0xd4000001, 0xd503201f, 0, 0xd65f03c0 };
	/* nop; svc #0; nop; udf; bx lr; and bx lr in Thumb */
	static const __u32 a32[] = {
		0xe320f000, 0xef000000, 0xe320f000, 0xe7f000f0, 0xe12fff1e, 0x4770
	};
	char *const argv[] = { "tracee", NULL };
	int fd = memfd_create("tracee", 0);
	long image[128] = { 0 };

	if (compat) {
		FILL_HEADERS(elf32, EM_ARM, 0x05000000);	/* EABI version 5 */
		memcpy((char *)image + STORE - BASE, a32, sizeof(a32));
	} else {
		FILL_HEADERS(elf64, EM_AARCH64, 0);
		memcpy((char *)image + STORE - BASE, a64, sizeof(a64));
	}

	if (write(fd, image, sizeof(image)) == sizeof(image))
		fexecve(fd, argv, argv + 1);
}

FIXTURE_SETUP(tracee)
{
	int status;

	self->compat = variant->compat;
	ASSERT_EQ(pipe(self->pipe), 0);

	self->pid = fork();
	ASSERT_GE(self->pid, 0);
	if (!self->pid) {
		dup2(self->pipe[0], READ_FD);
		dup2(self->pipe[1], WRITE_FD);
		umask(18);
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		syscall(__NR_ptrace, PTRACE_TRACEME, 0, 0, 0);
		exec_tracee(self->compat);
		_exit(errno);
	}

	ASSERT_EQ(waitpid(self->pid, &status, 0), self->pid);
	if (self->compat && WIFEXITED(status) && WEXITSTATUS(status) == ENOEXEC)
		SKIP(return, "no 32-bit tasks here");
	ASSERT_TRUE(WIFSTOPPED(status));

	trace(self, PTRACE_SETOPTIONS, 0,
	      (void *)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL));
}

FIXTURE_TEARDOWN(tracee)
{
	if (self->pid && !kill(self->pid, SIGKILL))
		waitpid(self->pid, NULL, 0);
}

#endif
