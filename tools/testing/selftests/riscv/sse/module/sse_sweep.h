/* SPDX-License-Identifier: GPL-2.0 */
/* Requests to /dev/sse_sweep, which lands an event on a chosen instruction. */
#ifndef SSE_SWEEP_H
#define SSE_SWEEP_H

#include <linux/ioctl.h>
#include <linux/types.h>

enum sse_sweep_path {
	/* The caller runs these, between SSE_SWEEP_START and SSE_SWEEP_FINISH. */
	SSE_SWEEP_USER,			/* the delay counts from the request */
	SSE_SWEEP_SWITCH,		/* ...from the next context switch */
	SSE_SWEEP_KVM,			/* ...from the next guest entry */
	SSE_SWEEP_BPF_POKE,		/* ...from the next change to a BPF program's text */
	SSE_SWEEP_MODULE,		/* ...from the next initialization of a module */
	/* SSE_SWEEP_START runs these. */
	SSE_SWEEP_FAULT,
	SSE_SWEEP_KPROBE,
	SSE_SWEEP_INTERRUPT,
	SSE_SWEEP_USE_MM,
	SSE_SWEEP_COPY,
	SSE_SWEEP_PMU,
	SSE_SWEEP_NESTED,
	SSE_SWEEP_EFI,
	SSE_SWEEP_KRETPROBE,
	SSE_SWEEP_PATCH_KPROBE,
	SSE_SWEEP_PATCH_KEY,
	SSE_SWEEP_PATCH_FTRACE,
	SSE_SWEEP_PATCH_DIRECT,
	SSE_SWEEP_PATHS
};

/* Both events are pinned to the CPU that opened the device, with this period. */
#define SSE_SWEEP_PERIOD	0x10000000000ULL

struct sse_sweep_setup {
	__s32 aimed_fd;		/* a perf event that counts cycles */
	__s32 other_fd;		/* one for the PMU driver to add, delete, start and stop */
	__s32 partner;		/* a second process... */
	__u32 unused;
	__u64 marker;		/* ...in which this __u64 is 2, where the caller has 1 */
	__u64 page;		/* a resident page, followed by a hole */
};

struct sse_sweep_start {
	__u32 path;
	__u32 delay;		/* in cycles; 0 runs the path without an event */
};

#define SSE_SWEEP_CALLERS	32

struct sse_sweep_result {
	__u64 pc;		/* where the event landed */
	__u64 callers[SSE_SWEEP_CALLERS];
	__u8 landed;
	__u8 disturbed;		/* a timer tick moved the aim */
	__u8 user_readable;	/* the handler was let into user memory */
	__u8 interrupts_on;
	char error[60];		/* what went wrong, if anything */
};

#define SSE_SWEEP_SETUP		_IOW('S', 0xe8, struct sse_sweep_setup)
#define SSE_SWEEP_START		_IOW('S', 0xe9, struct sse_sweep_start)
#define SSE_SWEEP_FINISH	_IOR('S', 0xea, struct sse_sweep_result)

/*
 * A run without an event lies between these two hints, so that an emulator can
 * list the instructions that there are to land on.
 */
#define SSE_SWEEP_HINT_OPEN	"slti zero, zero, 0x5e0"
#define SSE_SWEEP_HINT_CLOSE	"slti zero, zero, 0x5e1"

#if __riscv_xlen == 64
#define SWEEP_LOAD(reg, slot, base)	"ld " reg ", 8 * (" slot ")(" base ")\n"
#define SWEEP_STORE(reg, slot, base)	"sd " reg ", 8 * (" slot ")(" base ")\n"
#else
#define SWEEP_LOAD(reg, slot, base)	"lw " reg ", 4 * (" slot ")(" base ")\n"
#define SWEEP_STORE(reg, slot, base)	"sw " reg ", 4 * (" slot ")(" base ")\n"
#endif

/* Every register but zero, sp, gp and tp, with a0 last. */
#define SWEEP_REGS	"1,5,6,7,8,9,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,10"
#define SWEEP_EACH(list, insn)	".irp n," list "\n" insn ".endr\n"

/* A user thread can also spoil gp and tp. */
#ifdef __KERNEL__
#define SWEEP_SET(insn)		SWEEP_EACH(SWEEP_REGS, insn)
#else
#define SWEEP_SET(insn)		SWEEP_EACH("3,4," SWEEP_REGS, insn)
#endif

/*
 * Define a function that loads the registers from x[], runs @body with x[0] on
 * top of the stack, and stores them back. The labels name_body and name_end
 * enclose @body.
 */
#define SWEEP_FUNCTION(name, body)					\
	void name(unsigned long *x);					\
	extern const char name##_body[], name##_end[];			\
	asm(".pushsection .text\n"					\
	    ".type " #name ", @function\n"				\
	    #name ": addi sp, sp, -512\n"				\
	    SWEEP_SET(SWEEP_STORE("x\\n", "32 + \\n", "sp"))		\
	    SWEEP_LOAD("t0", "0", "a0")					\
	    SWEEP_STORE("t0", "0", "sp")				\
	    SWEEP_SET(SWEEP_LOAD("x\\n", "\\n", "a0"))			\
	    #name "_body: " body "\n"					\
	    #name "_end:\n"						\
	    SWEEP_SET(SWEEP_STORE("x\\n", "\\n", "sp"))			\
	    SWEEP_LOAD("a0", "32 + 10", "sp")				\
	    SWEEP_SET(SWEEP_LOAD("t0", "\\n", "sp")			\
		      SWEEP_STORE("t0", "\\n", "a0"))			\
	    SWEEP_SET(SWEEP_LOAD("x\\n", "32 + \\n", "sp"))		\
	    "addi sp, sp, 512\n"					\
	    "ret\n"							\
	    ".size " #name ", . - " #name "\n"				\
	    ".popsection")

/* No two registers alike, and each an address in the kernel's half that is not mapped. */
static inline void sweep_pattern(unsigned long *x)
{
	for (int i = 0; i < 32; i++)
		x[i] = (unsigned long)(-(1ULL << 37) + 0x5e5e0000 + 0x110 * i);
}

#ifdef __KERNEL__
#include <linux/jump_label.h>
#include <linux/perf_event.h>

/* What the paths need from the part of the module that aims. */
struct sweep {
	struct perf_event *other;
	struct mm_struct *mm[2];
	u8 __user *page;
	void *unmapped;
	unsigned int cpu;
	struct sse_event *victim;
	unsigned int victim_count;
};

extern struct sweep sweep;

void sweep_arm(void);
void sweep_disarm(void);
void sweep_expect(bool holds, const char *error);
bool sweep_can_use(struct perf_event *event);
bool sweep_has_efi(void);
int sweep_paths_init(void);
void sweep_paths_exit(void);
void sweep_run_path(enum sse_sweep_path path);

int sweep_tracers_select(enum sse_sweep_path path);
void sweep_tracers_run(enum sse_sweep_path path);
void sweep_tracers_in_handler(void);

/* For sse_visitor.ko, whose function the handler calls while that module is loaded. */
DECLARE_STATIC_KEY_FALSE(sweep_key);
typedef bool sweep_visit_fn(void);
extern sweep_visit_fn *sweep_visitor;

/* In sweep_stubs.S. */
long sweep_misaligned(void);
extern const char sweep_misaligned_insn[];
void sweep_direct(void);
#endif

#endif /* SSE_SWEEP_H */
