// SPDX-License-Identifier: GPL-2.0-only
/*
 * Find the caller of a function that was interrupted at any instruction.
 *
 * s0 points at the function's own frame record only from the end of its prologue
 * to the start of its epilogue, and ra may be the return address, the leftover of
 * a call, or scratch. The registers do not say which, but the code does. So read
 * on from the pc, up to the first instruction that settles it:
 *
 *   addi s0, sp, N        the prologue is still to come, and ra is live
 *   ret, a tail call      there is no frame, or none any more
 *   a call                there is a frame
 *   a load from a record  there is a frame, and this is its epilogue
 *
 * All paths from one instruction agree on this, so no branch needs evaluating.
 */

#include <linux/bitops.h>
#include <linux/kernel.h>
#include <linux/kprobes.h>
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include <asm/insn.h>

#include "unwind.h"

/* The most instructions to decode for one frame, and if it is all but sure to have a record. */
#define SCAN_LONG	256
#define SCAN_SHORT	24

#define OPCODE_LOAD	0x03
#define OPCODE_OP_IMM	0x13
#define OPCODE_STORE	0x23
#define OPCODE_OP	0x33
#define INSN_MRET	0x30200073
#define INSN_UNIMP	0xc0001073

/* A compressed instruction's quadrant and funct3. */
#define RVC_KIND_MASK	(RVC_INSN_FUNCT3_MASK | RVC_INSN_OPCODE_MASK)
#define RVC_ADDI4SPN	0x0000
#define RVC_ADDI	0x0001
#define RVC_ADDI16SP	0x6001
#define RVC_JR_MV_ADD	0x8002

enum { X_ZERO, X_RA, X_SP, X_T0 = 5, X_S0 = 8 };

enum op_kind {
	OP_OTHER,
	OP_ADDI,	/* reg = base + imm */
	OP_WRITE,	/* reg = something else */
	OP_LOAD,	/* reg = the word at base + imm */
	OP_STORE,	/* the word at base + imm = reg */
	OP_AUIPC,
	OP_BRANCH,
	OP_JAL,
	OP_JALR,
	OP_TRAP,	/* does not go on to the next instruction */
};

struct op {
	enum op_kind kind;
	unsigned int reg, base;
	s32 imm;
};

static __always_inline struct op decode_short(u32 insn, bool rv32)
{
	unsigned int rd = RV_EXTRACT_RD_REG(insn), rs2 = RVC_RS2(insn);
	bool bit12 = insn & BIT(12);

	switch (insn & RVC_KIND_MASK) {
	case RVC_ADDI4SPN:
		return (struct op){ insn ? OP_ADDI : OP_TRAP, RVC_RS2S(insn), X_SP,
				    RV_X(insn, 6, 1) << 2 | RV_X(insn, 5, 1) << 3 |
				    RV_X(insn, 11, 2) << 4 | RV_X(insn, 7, 4) << 6 };
	case RVC_ADDI:
		return (struct op){ OP_ADDI, rd, rd, rs2 - 32 * bit12 };
	case RVC_ADDI16SP:
		if (rd != X_SP)
			break;
		return (struct op){ OP_ADDI, X_SP, X_SP,
				    (RV_X(insn, 6, 1) << 4 | RV_X(insn, 2, 1) << 5 |
				     RV_X(insn, 5, 1) << 6 | RV_X(insn, 3, 2) << 7) - 512 * bit12 };
	case RVC_MATCH_C_JAL:
		if (!rv32)
			break;
		return (struct op){ OP_JAL, X_RA, 0, RVC_EXTRACT_JTYPE_IMM(insn) };
	case RVC_MATCH_C_J:
		return (struct op){ OP_JAL, X_ZERO, 0, RVC_EXTRACT_JTYPE_IMM(insn) };
	case RVC_MATCH_C_BEQZ:
	case RVC_MATCH_C_BNEZ:
		return (struct op){ OP_BRANCH, 0, 0, RVC_EXTRACT_BTYPE_IMM(insn) };
	case RVC_JR_MV_ADD:
		if (rs2)
			return (struct op){ bit12 ? OP_WRITE : OP_ADDI, rd, rs2 };
		return (struct op){ rd ? OP_JALR : OP_TRAP, bit12 ? X_RA : X_ZERO, rd };
	case INSN_MATCH_C_LWSP:
		return (struct op){ rv32 ? OP_LOAD : OP_OTHER, rd, X_SP, RVC_LWSP_IMM(insn) };
	case INSN_MATCH_C_LDSP:
		return (struct op){ rv32 ? OP_OTHER : OP_LOAD, rd, X_SP, RVC_LDSP_IMM(insn) };
	case INSN_MATCH_C_SWSP:
		return (struct op){ rv32 ? OP_STORE : OP_OTHER, rs2, X_SP, RVC_SWSP_IMM(insn) };
	case INSN_MATCH_C_SDSP:
		return (struct op){ rv32 ? OP_OTHER : OP_STORE, rs2, X_SP, RVC_SDSP_IMM(insn) };
	}

	return (struct op){ OP_OTHER };
}

static __always_inline struct op decode(u32 insn, bool rv32)
{
	unsigned int rd = RV_EXTRACT_RD_REG(insn), rs1 = RV_EXTRACT_RS1_REG(insn);
	bool is_word = GET_FUNCT3(insn) == (rv32 ? 2 : 3);

	if (INSN_IS_16BIT(insn))
		return decode_short(insn, rv32);

	switch (insn & RV_INSN_OPCODE_MASK) {
	case OPCODE_OP_IMM:
		return (struct op){ GET_FUNCT3(insn) ? OP_WRITE : OP_ADDI, rd, rs1, IMM_I(insn) };
	case OPCODE_OP:
		return (struct op){ OP_WRITE, rd };
	case OPCODE_LOAD:
		return (struct op){ is_word ? OP_LOAD : OP_OTHER, rd, rs1, IMM_I(insn) };
	case OPCODE_STORE:
		return (struct op){ is_word ? OP_STORE : OP_OTHER, RV_EXTRACT_RS2_REG(insn), rs1,
				    IMM_S(insn) };
	case RVG_OPCODE_AUIPC:
		return (struct op){ OP_AUIPC, rd, 0, RV_EXTRACT_UTYPE_IMM(insn) };
	case RVG_OPCODE_BRANCH:
		return (struct op){ OP_BRANCH, 0, 0, RV_EXTRACT_BTYPE_IMM(insn) };
	case RVG_OPCODE_JAL:
		return (struct op){ OP_JAL, rd, 0, RV_EXTRACT_JTYPE_IMM(insn) };
	case RVG_OPCODE_JALR:
		return (struct op){ OP_JALR, rd, rs1, IMM_I(insn) };
	case RVG_OPCODE_SYSTEM:
		if (riscv_insn_is_ebreak(insn) || riscv_insn_is_sret(insn) || insn == INSN_MRET ||
		    insn == INSN_UNIMP)
			return (struct op){ OP_TRAP };
	}

	return (struct op){ OP_OTHER };
}

/*
 * Returns zero, which is an illegal instruction, if there is nothing to read.
 * For user code, this has to be inside a section of user access.
 */
static __always_inline u32 read_half(bool user, unsigned long addr)
{
	u16 half;

	/* This spares the accessors their handling of misalignment. */
	addr &= ~1UL;
	if (!user)
		__get_kernel_nofault(&half, addr, u16, fault);
	else if (__access_ok((void __user *)addr, sizeof(half)))
		unsafe_get_user(half, (u16 __user *)addr, fault);
	else
		return 0;

	return half;
fault:
	return 0;
}

/* The instruction that a breakpoint stands for. */
static noinline u32 under_kprobe(unsigned long addr, u32 insn)
{
#ifdef CONFIG_KPROBES
	struct kprobe *probe;

	guard(preempt_notrace)();
	probe = get_kprobe((void *)addr);
	if (probe)
		return probe->opcode;
#endif
	return insn;
}

/* The whole instruction at @addr, given its first half. */
static __always_inline u32 complete_insn(struct unwind_scan *scan, bool user, unsigned long addr,
					 u32 insn)
{
	if (!INSN_IS_16BIT(insn))
		insn |= read_half(user, addr + 2) << 16;

	if (likely(insn != RVC_MATCH_C_EBREAK && insn != RVG_MATCH_EBREAK))
		return insn;
	if (!user)
		return under_kprobe(addr, insn);

	return addr == scan->probed_pc ? scan->probed_insn : insn;
}

static noinline struct op op_before(struct unwind_scan *scan, unsigned long end, unsigned int len)
{
	u32 insn = 0;

	if (!scan->user) {
		insn = complete_insn(scan, false, end - len, read_half(false, end - len));
	} else if (user_read_access_begin((void __user *)end - len, len)) {
		insn = complete_insn(scan, true, end - len, read_half(true, end - len));
		user_read_access_end();
	}

	return INSN_LEN(insn) == len ? decode(insn, scan->word == 4) : (struct op){ OP_OTHER };
}

/* Can @addr be a return address? If the call is a direct one, that sets @callee. */
static bool follows_call(struct unwind_scan *scan, unsigned long addr, unsigned long *callee)
{
	/* A scratch value could be the address of a device. */
	if (!scan->user && !__kernel_text_address(addr))
		return false;

	for (unsigned int len = 4; len && !(addr & 1); len -= 2) {
		struct op call = op_before(scan, addr, len), upper;

		if ((call.kind != OP_JAL && call.kind != OP_JALR) || call.reg != X_RA)
			continue;

		upper = op_before(scan, addr - len, 4);
		if (call.kind == OP_JAL)
			*callee = addr - len + call.imm;
		else if (upper.kind == OP_AUIPC && upper.reg == call.base)
			*callee = addr - len - 4 + upper.imm + call.imm;

		return true;
	}

	return false;
}

#define FOLLOWED	(BIT(X_RA) | BIT(X_SP) | BIT(X_T0) | BIT(X_S0))

/*
 * Most instructions cannot matter, and their first half shows it. This is the inner
 * loop of every scan. Until a branch may be taken, branches are among them.
 */
static __always_inline bool may_matter(u32 half, bool branches, bool rv32)
{
	u32 rd = BIT(RV_EXTRACT_RD_REG(half)), opcode = half & RV_INSN_OPCODE_MASK;

	if (!INSN_IS_16BIT(half)) {
		if (opcode == RVG_OPCODE_BRANCH)
			return branches;
		return opcode > RVG_OPCODE_BRANCH || opcode == OPCODE_STORE || rd & FOLLOWED;
	}

	switch (half & RVC_INSN_OPCODE_MASK) {
	case RVC_OPCODE_C0:
		/* c.addi4spn s0, or no instruction */
		return !(half & (RVC_INSN_FUNCT3_MASK | 0x1c));
	case RVC_OPCODE_C1:
		if (half >= RVC_MATCH_C_BEQZ)
			return branches;
		return half >= RVC_MATCH_C_J || rd == BIT(X_SP) || rv32;
	default:
		/* A store has its register in the other field, and a jump has zero there. */
		if (half >= INSN_MATCH_C_SWSP)
			return BIT(RVC_RS2(half)) & FOLLOWED;
		return rd & FOLLOWED || !RVC_RS2(half);
	}
}

/* The registers that a path is followed for. */
enum { SLOT_RA, SLOT_S0, SLOT_T0, NR_SLOTS };

static __always_inline int slot_of(unsigned int reg)
{
	return reg == X_RA ? SLOT_RA : reg == X_S0 ? SLOT_S0 : reg == X_T0 ? SLOT_T0 : NR_SLOTS;
}

/**
 * struct trail - what the instructions from the pc onwards have done
 * @sp: the stack pointer, or zero if it is not known
 * @stored: where each register was first stored. Memory does not have that yet
 * @loaded: where each was loaded from, or zero if it has the value that it had at the pc
 * @choices: the state of the generator that picks a side of each branch
 * @branched: whether other choices would give another path
 */
struct trail {
	unsigned long sp;
	unsigned long stored[NR_SLOTS], loaded[NR_SLOTS];
	u32 choices;
	bool branched;
};

enum path_end {
	END_RECORD,	/* the frame record is complete */
	END_RETURN,	/* the path's ra, s0 and sp are the caller's */
	END_RETURN_T0,	/* the same, but it returns through t0 */
	END_CALL,	/* a call */
	END_LOST,
	END_UNKNOWN,
};

/*
 * At first, a path takes no branch at all. Any fixed rule would go round some loop
 * for ever, so after a jump backwards, or a dead end, the choice is random.
 */
static __always_inline bool takes_branch(struct trail *path)
{
	if (!path->choices)
		return false;

	path->branched = true;
	path->choices = path->choices * 1664525 + 1013904223;

	return path->choices >> 31;
}

static __always_inline enum path_end follow(struct unwind_scan *scan, struct trail *path,
					    const struct unwind_regs *regs, enum unwind_code code,
					    unsigned int *budget)
{
	const bool user = scan->user, rv32 = scan->word == 4, framed = code == UNWIND_FUNCTION;
	const unsigned long ra_slot = regs->fp - scan->word, fp_slot = ra_slot - scan->word;
	unsigned long pc, next = regs->pc, addr;
	bool popped = false;
	int slot;

	while (*budget) {
		struct op op;
		u32 insn;

		--*budget;
		pc = next;
		insn = read_half(user, pc);
		next += INSN_LEN(insn);
		if (likely(!may_matter(insn, path->choices, rv32)))
			continue;

		insn = complete_insn(scan, user, pc, insn);
		next = pc + INSN_LEN(insn);
		op = decode(insn, rv32);

		switch (op.kind) {
		case OP_OTHER:
		case OP_AUIPC:
			break;
		case OP_ADDI:
			if (op.reg == X_S0 && op.base == X_SP && framed) {
				path->sp += path->sp ? op.imm : 0;
				return END_RETURN;
			}
			if (op.reg != X_SP)
				break;
			if (op.base == X_S0)
				return END_RECORD;
			path->sp = op.base == X_SP && path->sp ? path->sp + op.imm : 0;
			popped = op.imm > 0;
			break;
		case OP_WRITE:
			if (op.reg == X_SP)
				path->sp = 0;
			break;
		case OP_STORE:
			slot = slot_of(op.reg);
			if (slot == NR_SLOTS || op.base != X_SP || !path->sp || path->stored[slot])
				break;
			path->stored[slot] = path->sp + op.imm;

			/* The scheduler has put this after the instruction that sets s0. */
			if (path->stored[SLOT_RA] == ra_slot) {
				path->loaded[SLOT_S0] = fp_slot;
				path->sp = regs->fp;
				return END_RETURN;
			}
			break;
		case OP_LOAD:
			if (op.reg == X_SP)
				return END_LOST;
			slot = slot_of(op.reg);
			if (slot == NR_SLOTS || op.base != X_SP || (slot == SLOT_T0 && framed))
				break;
			addr = path->sp + op.imm;
			if (!path->sp || addr == (slot == SLOT_RA ? ra_slot : fp_slot))
				return END_RECORD;
			path->loaded[slot] = addr == path->stored[slot] ? 0 : addr;
			break;
		case OP_BRANCH:
			if (takes_branch(path))
				next = pc + op.imm;
			break;
		case OP_JAL:
		case OP_JALR:
			if (op.reg == X_RA && framed)
				return END_CALL;
			/* What is called through t0 leaves ra alone. */
			if (op.reg == X_RA || op.reg == X_T0)
				break;

			if (op.kind == OP_JAL && !popped) {
				next = pc + op.imm;
				if (op.imm <= 0 && !path->choices)
					path->choices = pc;
				break;
			}
			if (op.base == X_T0 || code == UNWIND_ENTRY_HOOK)
				return END_RETURN_T0;
			/* A PLT entry links through t1. What is no tail call may be a switch. */
			if (op.base == X_RA || popped || op.reg ||
			    (read_half(user, pc - 4) & 0xfff) == (op.base << 7 | RVG_OPCODE_AUIPC))
				return END_RETURN;
			return END_UNKNOWN;
		case OP_TRAP:
			return END_UNKNOWN;
		}
	}

	return END_UNKNOWN;
}

/* Clang 22 crashes if it inlines explore() for RV32. */
#ifdef CONFIG_CC_IS_CLANG
#define noinline_for_clang	noinline
#else
#define noinline_for_clang
#endif

/* Try paths until one of them settles it, or @limit instructions have been decoded. */
static noinline_for_clang enum path_end explore(struct unwind_scan *scan, struct trail *path,
						const struct unwind_regs *regs,
						enum unwind_code code, unsigned int limit)
{
	unsigned int left = min(limit, scan->budget);
	enum path_end end;
	u32 choices = 0;

	if (scan->user && !user_read_access_begin((void __user *)regs->pc, 2))
		return END_UNKNOWN;

	scan->budget -= left;
	do {
		*path = (struct trail){ .sp = regs->sp, .choices = choices, .branched = !choices };
		end = follow(scan, path, regs, code, &left);
		choices = path->choices + 1;
	} while (end == END_UNKNOWN && path->branched && left);
	scan->budget += left;

	if (scan->user)
		user_read_access_end();

	return end;
}

static bool is_return_address(struct unwind_scan *scan, unsigned long addr, unsigned long *callee)
{
	return scan->is_hook(addr) || follows_call(scan, addr, callee);
}

/* Hardly a function is this long. */
static bool is_far(struct unwind_regs *regs)
{
	return abs_diff(regs->pc, regs->ra) > SZ_64K;
}

static bool is_between(unsigned long addr, unsigned long a, unsigned long b)
{
	return addr > min(a, b) && addr <= max(a, b);
}

/*
 * An ra that is left over from a call lies in the same function as the pc. So believe
 * only one that is known not to: a function starts between the two, or they are far
 * apart. @owner is the start of the function that the record at fp belongs to, or zero.
 */
static bool ra_seems_live(struct unwind_scan *scan, struct unwind_regs *regs, unsigned long owner)
{
	unsigned long callee = 0, unused;

	if (!is_return_address(scan, regs->ra, &callee))
		return false;

	/* A return probe's handler sees the pc after the call, and ra still hooked. */
	if (scan->is_hook(regs->ra))
		return !follows_call(scan, regs->pc, &unused);

	return callee == regs->pc || is_between(callee, regs->pc, regs->ra) ||
	       is_between(owner, regs->pc, regs->ra) || is_far(regs);
}

/*
 * Is this the first call of a function that was built without frame pointers? It is if ra
 * has yet to be saved, or leads far away but not to where the record does. Either could
 * also be a scratch value.
 */
static bool calls_unframed(struct unwind_scan *scan, struct unwind_regs *regs, struct trail *path,
			   unsigned long saved)
{
	unsigned long unused;

	return (path->stored[SLOT_RA] || (scan->user && saved != regs->ra && is_far(regs))) &&
	       is_return_address(scan, regs->ra, &unused);
}

/* The code has not said. @saved is the word below fp, or zero. */
static enum unwind_step guess(struct unwind_scan *scan, struct unwind_regs *regs,
			      unsigned long saved)
{
	unsigned long owner = 0;

	if (saved == regs->ra)
		return UNWIND_RECORD;

	if (saved && !is_return_address(scan, saved, &owner) && saved - regs->fp < SZ_8M) {
		/* In a leaf function, older GCC saves only s0, and where ra would go. */
		regs->sp = regs->fp;
		regs->fp = saved;
	} else if (!ra_seems_live(scan, regs, owner)) {
		return UNWIND_RECORD;
	}

	regs->pc = regs->ra;

	return UNWIND_CALLER;
}

/**
 * unwind_find_caller() - unwind a frame that need not be complete
 * @scan: the address space
 * @regs: the registers at the pc. In a hook that has made a call, ra and t0 are not needed
 * @code: what the pc is in
 *
 * Context: Any context, with page faults disabled. For user code, the current
 *	    task's address space has to be usable.
 * Return: what has become of @regs.
 */
enum unwind_step unwind_find_caller(struct unwind_scan *scan, struct unwind_regs *regs,
				    enum unwind_code code)
{
	unsigned long value[NR_SLOTS] = { regs->ra, regs->fp, regs->t0 }, saved = 0;
	enum path_end end;
	struct trail path;
	bool recorded;

	/* If the record has ra, it is this function's, except in recursion or under hooks. */
	recorded = scan->read_stack(scan, regs->fp - scan->word, &saved) && saved == regs->ra &&
		   code == UNWIND_FUNCTION && !scan->is_hook(saved);

	end = explore(scan, &path, regs, code, recorded ? SCAN_SHORT : SCAN_LONG);
	if (end == END_UNKNOWN)
		return guess(scan, regs, saved);
	if (end == END_LOST)
		return UNWIND_LOST;
	if (end == END_RECORD || (end == END_CALL && !calls_unframed(scan, regs, &path, saved)))
		return UNWIND_RECORD;

	for (int i = 0; i < NR_SLOTS; i++) {
		if (path.loaded[i] && !scan->read_stack(scan, path.loaded[i], &value[i]))
			return UNWIND_RECORD;
	}

	regs->pc = value[end == END_RETURN_T0 ? SLOT_T0 : SLOT_RA];
	regs->sp = path.sp ?: regs->sp;
	regs->fp = value[SLOT_S0];
	regs->ra = value[SLOT_RA];

	return end == END_RETURN_T0 ? UNWIND_RESUMED : UNWIND_CALLER;
}
