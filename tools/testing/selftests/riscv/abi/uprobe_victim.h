/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Run a few instructions in a 32-bit or 64-bit process of their own, with or
 * without a uprobe. ptrace sets and reads all of its registers. The code lies in
 * a sea of zeroes, which are illegal instructions, so every run ends in a signal.
 */
#ifndef UPROBE_VICTIM_H
#define UPROBE_VICTIM_H

#include <errno.h>
#include <linux/elf.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* The code starts just before a page does, with room for any jal. The data is one page. */
#define TEXT_ADDRESS	0x10000000
#define CODE_OFFSET	(0x101000 - 8)
#define CODE_ADDRESS	(TEXT_ADDRESS + CODE_OFFSET)
#define TEXT_SIZE	0x202000
#define DATA_ADDRESS	0x20000000

#define NO_PROBE	(-1)
/* Added to the number of the instruction that starts a function. */
#define ON_RETURN	0x100
#define HANG_SECONDS	5

struct victim {
	pid_t pid;
	int xlen, file, probe;
};

/* x[0] is the pc. The signal is 0 if the run did not end, and the process is then gone. */
struct state {
	uint64_t x[32];
	int signal;
};

/* A uprobe that counts its hits in process @pid. */
static inline int uprobe_open(const char *path, uint64_t offset, pid_t pid, bool on_return)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .uprobe_path = (uintptr_t)path, .probe_offset = offset,
		.config = on_return,
	};
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
	int found = type ? fscanf(type, "%u", &attr.type) : 0;

	if (type)
		fclose(type);
	errno = ENODEV;

	return found == 1 ? syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0) : -1;
}

static inline uint64_t counter_read(int counter)
{
	uint64_t count;

	return read(counter, &count, sizeof(count)) == sizeof(count) ? count : -1ULL;
}

#define ELF_HEADERS(name, class, ehdr, phdr)					\
	struct { ehdr file; phdr text, data; } name = {				\
		{ { ELFMAG0, 'E', 'L', 'F', class, ELFDATA2LSB, EV_CURRENT },	\
		  ET_EXEC, EM_RISCV, EV_CURRENT, CODE_ADDRESS, .e_phoff = sizeof(ehdr),	\
		  .e_phentsize = sizeof(phdr), .e_phnum = 2 },			\
		{ .p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_vaddr = TEXT_ADDRESS,	\
		  .p_filesz = TEXT_SIZE, .p_memsz = TEXT_SIZE },		\
		{ .p_type = PT_LOAD, .p_flags = PF_R | PF_W, .p_vaddr = DATA_ADDRESS,	\
		  .p_memsz = 4096 },						\
	}

static inline void victim_end(struct victim *victim)
{
	if (victim->pid > 0 && !kill(victim->pid, SIGKILL))
		waitpid(victim->pid, NULL, 0);
	close(victim->probe);
	close(victim->file);
}

/*
 * Returns a process that has stopped at the end of its exec, or 0. The exec of a
 * 32-bit task fails with SIGSEGV if its stack is randomized by an offset of zero,
 * because STACK_TOP is a page above TASK_SIZE. That is one in 2048, so try again.
 */
static inline pid_t victim_exec(const char *path)
{
	for (int tries = 0; tries < 4; tries++) {
		pid_t pid = fork();
		int status;

		if (!pid) {
			ptrace(PTRACE_TRACEME, 0, 0, 0);
			execl(path, "victim", NULL);
			_exit(1);
		}
		if (pid < 0 || waitpid(pid, &status, 0) < 0 || !WIFSTOPPED(status))
			return 0;
		if (WSTOPSIG(status) == SIGTRAP)
			return pid;

		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
	}

	return 0;
}

/*
 * Start a process whose code is @insns, each of two or four bytes, with a probe on
 * number @probed. Returns 0, -ENOEXEC if there are no such processes, or why
 * the probe is refused. Call victim_end() whatever this returns.
 */
static inline int victim_start(struct victim *victim, int xlen, const uint32_t *insns, int count,
			       int probed)
{
	off_t offset = CODE_OFFSET, probe_offset = 0;
	char path[64];

	ELF_HEADERS(elf32, ELFCLASS32, struct elf32_hdr, struct elf32_phdr);
	ELF_HEADERS(elf64, ELFCLASS64, struct elf64_hdr, struct elf64_phdr);

	*victim = (struct victim){ .xlen = xlen, .file = memfd_create("victim", 0), .probe = -1 };
	snprintf(path, sizeof(path), "/proc/self/fd/%d", victim->file);
	if (ftruncate(victim->file, TEXT_SIZE) ||
	    (xlen == 32 ? write(victim->file, &elf32, sizeof(elf32)) :
			  write(victim->file, &elf64, sizeof(elf64))) < 0)
		return -EIO;

	for (int i = 0; i < count; i++) {
		if (i == (probed & ~ON_RETURN))
			probe_offset = offset;
		offset += pwrite(victim->file, &insns[i], (insns[i] & 3) == 3 ? 4 : 2, offset);
	}

	victim->pid = victim_exec(path);
	if (!victim->pid)
		return -ENOEXEC;
	ptrace(PTRACE_SETOPTIONS, victim->pid, 0, PTRACE_O_EXITKILL);

	if (probed == NO_PROBE)
		return 0;

	victim->probe = uprobe_open(path, probe_offset, victim->pid, probed & ON_RETURN);

	return victim->probe < 0 ? -errno : 0;
}

static inline void victim_wake(int signal)
{
}

/* Run from the first instruction, with the registers of @state, and put the outcome there. */
static inline void victim_run(struct victim *victim, struct state *state)
{
	struct sigaction wake = { .sa_handler = victim_wake };
	uint32_t narrow[32];
	struct iovec regs = { victim->xlen == 32 ? (void *)narrow : state->x, 4 * victim->xlen };
	int status = 0;

	state->x[0] = CODE_ADDRESS;
	for (int i = 0; i < 32; i++)
		narrow[i] = state->x[i];
	ptrace(PTRACE_SETREGSET, victim->pid, NT_PRSTATUS, &regs);
	ptrace(PTRACE_CONT, victim->pid, 0, 0);

	sigaction(SIGALRM, &wake, NULL);
	alarm(HANG_SECONDS);
	if (waitpid(victim->pid, &status, 0) < 0) {
		kill(victim->pid, SIGKILL);
		waitpid(victim->pid, &status, 0);
		victim->pid = 0;
	}
	alarm(0);

	state->signal = ptrace(PTRACE_GETREGSET, victim->pid, NT_PRSTATUS, &regs) ? 0 :
			WSTOPSIG(status);
	for (int i = 0; i < 32 && victim->xlen == 32; i++)
		state->x[i] = narrow[i];
}

/* The kernel maps its slots when it first has to step an instruction. */
static inline bool victim_stepped(struct victim *victim)
{
	bool found = false;
	char line[256];
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", victim->pid);
	maps = fopen(line, "r");
	while (maps && fgets(line, sizeof(line), maps))
		found |= !!strstr(line, "[uprobes]");
	if (maps)
		fclose(maps);

	return found;
}

#endif /* UPROBE_VICTIM_H */
