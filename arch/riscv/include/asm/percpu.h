/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _ASM_RISCV_PERCPU_H
#define _ASM_RISCV_PERCPU_H

#include <linux/bits.h>
#include <linux/stddef.h>
#include <linux/thread_info.h>
#include <linux/types.h>

#include <asm/asm.h>
#include <asm/cpufeature-macros.h>
#include <asm/gpr-num.h>

#ifdef CONFIG_SMP

#define __my_cpu_offset		(current_thread_info()->percpu_offset)

/*
 * A per-CPU section computes this CPU's address of a variable in a register and
 * uses it, with interrupts and preemption on. Meanwhile thread_info.percpu_gpr
 * holds the number of that register.
 *
 * If an exception returns into the section on another CPU, it adds the change in
 * the offset to the register. That is right whether it holds the offset alone or
 * the whole address. Before the offset is loaded, and after the access, the
 * register is dead. So a section must make its one access through that
 * register, and leave no result there.
 * An LR/SC loop counts as one access, as an exception makes the SC fail.
 *
 * The arguments are the names of the asm statement's operands. @ptr is that
 * register, an early-clobber output. __PCPU_INPUTS() declares the other three:
 * @pcp is the variable's @address, and @gpr and @off locate thread_info's fields.
 */
#define __PCPU_BEGIN(ptr, pcp, gpr, off)					\
	__DEFINE_ASM_GPR_NUMS							\
	"	li	%[" #ptr "], .L__gpr_num_%[" #ptr "]\n"			\
	"	sb	%[" #ptr "], %[" #gpr "](tp)\n"				\
	"	" REG_L " %[" #ptr "], %[" #off "](tp)\n"			\
	"	add	%[" #ptr "], %[" #ptr "], %[" #pcp "]\n"
#define __PCPU_END(gpr)								\
	"	sb	zero, %[" #gpr "](tp)\n"
#define __PCPU_INPUTS(address, pcp, gpr, off)					\
	[pcp] "r" (address),							\
	[gpr] "i" (offsetof(struct thread_info, percpu_gpr)),			\
	[off] "i" (offsetof(struct thread_info, percpu_offset))

#else

#define __PCPU_BEGIN(ptr, pcp, ...)	"	mv	%[" #ptr "], %[" #pcp "]\n"
#define __PCPU_END(...)			""
#define __PCPU_INPUTS(address, pcp, ...)					\
	[pcp] "r" (address)

#endif /* CONFIG_SMP */

#define __pcpu_ld(insn, address)						\
({										\
	unsigned long __ptr, __val;						\
										\
	asm_inline __volatile__(__PCPU_BEGIN(ptr, pcp, gpr, off)		\
		"	" insn " %[val], 0(%[ptr])\n"				\
		__PCPU_END(gpr)							\
		: [ptr] "=&r" (__ptr), [val] "=r" (__val)			\
		: __PCPU_INPUTS(address, pcp, gpr, off) : "memory");		\
	__val;									\
})

#define __pcpu_st(insn, address, value)						\
do {										\
	unsigned long __ptr;							\
										\
	asm_inline __volatile__(__PCPU_BEGIN(ptr, pcp, gpr, off)		\
		"	" insn " %z[val], 0(%[ptr])\n"				\
		__PCPU_END(gpr)							\
		: [ptr] "=&r" (__ptr)						\
		: __PCPU_INPUTS(address, pcp, gpr, off), [val] "rJ" (value)	\
		: "memory");							\
} while (0)

static __always_inline unsigned long __pcpu_load(unsigned long pcp, int size)
{
	if (size == 1)
		return __pcpu_ld("lbu", pcp);
	if (size == 2)
		return __pcpu_ld("lhu", pcp);
	if (size == 4)
		return __pcpu_ld("lw", pcp);

	return __pcpu_ld(REG_L, pcp);
}

static __always_inline void __pcpu_store(unsigned long pcp, int size, unsigned long val)
{
	if (size == 1)
		__pcpu_st("sb", pcp, val);
	else if (size == 2)
		__pcpu_st("sh", pcp, val);
	else if (size == 4)
		__pcpu_st("sw", pcp, val);
	else
		__pcpu_st(REG_S, pcp, val);
}

/* Between a variable's own type and the functions' unsigned long. */
#define __pcpu_in(type, val)							\
	({ TYPEOF_UNQUAL(type) __pcpu_typed = (val); (__force unsigned long)__pcpu_typed; })
#define __pcpu_out(type, val)	((__force TYPEOF_UNQUAL(type))(val))
#define __pcpu_call(fn, pcp, ...)						\
	fn((__force unsigned long)&(pcp), sizeof(pcp), ##__VA_ARGS__)
#define __pcpu_op(fn, pcp, val)	__pcpu_call(fn, pcp, __pcpu_in(typeof(pcp), val))

#define __pcpu_read(pcp)	__pcpu_out(typeof(pcp), __pcpu_call(__pcpu_load, pcp))
#define __pcpu_write(pcp, val)	__pcpu_op(__pcpu_store, pcp, val)

#define this_cpu_read_1			__pcpu_read
#define this_cpu_read_2			__pcpu_read
#define this_cpu_read_4			__pcpu_read
#define this_cpu_write_1		__pcpu_write
#define this_cpu_write_2		__pcpu_write
#define this_cpu_write_4		__pcpu_write
#ifdef CONFIG_64BIT
#define this_cpu_read_8			__pcpu_read
#define this_cpu_write_8		__pcpu_write
#endif

#define __pcpu_has(ext)								\
	(IS_ENABLED(CONFIG_RISCV_ISA_##ext) && IS_ENABLED(CONFIG_TOOLCHAIN_HAS_##ext) &&	\
	 riscv_has_extension_unlikely(RISCV_ISA_EXT_##ext))

/* Assembles @insn with more extensions. @exts is empty where none is needed. */
#define __PCPU_WITH(exts, insn)	".option push\n" exts insn "\n.option pop\n"
#define __PCPU_ZABHA		".option arch, +zabha\n"

#define __pcpu_amo(exts, insn, address, value)					\
({										\
	unsigned long __ptr, __old;						\
										\
	asm_inline __volatile__(__PCPU_BEGIN(ptr, pcp, gpr, off)		\
		__PCPU_WITH(exts, insn " %[old], %z[val], (%[ptr])")		\
		__PCPU_END(gpr)							\
		: [ptr] "=&r" (__ptr), [old] "=r" (__old)			\
		: __PCPU_INPUTS(address, pcp, gpr, off), [val] "rJ" (value)	\
		: "memory");							\
	__old;									\
})

/* Where a small variable lies in its word. No per-CPU offset changes that. */
#define __pcpu_shift(pcp)	(((pcp) & 3) * BITS_PER_BYTE)
#define __pcpu_mask(size)	((size) == 1 ? 0xffUL : 0xffffUL)

/* The instruction that computes a new value, in an LR/SC loop. */
#define __PCPU_OP_add(new, val, old)	"	add	" new ", " old ", " val "\n"
#define __PCPU_OP_and(new, val, old)	"	and	" new ", " old ", " val "\n"
#define __PCPU_OP_or(new, val, old)	"	or	" new ", " old ", " val "\n"
#define __PCPU_OP_swap(new, val, ...)	"	mv	" new ", " val "\n"

/* Returns the old value, of which a small one is zero-extended. */
#define __PCPU_FETCH(name)							\
static __always_inline unsigned long						\
__pcpu_fetch_##name(unsigned long pcp, int size, unsigned long val)		\
{										\
	unsigned long ptr, old, new;						\
										\
	if (size == 8)								\
		return __pcpu_amo("", "amo" #name ".d", pcp, val);		\
	if (size == 4)								\
		return __pcpu_amo("", "amo" #name ".w", pcp, val);		\
	if (size == 2 && __pcpu_has(ZABHA))					\
		return (u16)__pcpu_amo(__PCPU_ZABHA, "amo" #name ".h", pcp, val);	\
	if (size == 1 && __pcpu_has(ZABHA))					\
		return (u8)__pcpu_amo(__PCPU_ZABHA, "amo" #name ".b", pcp, val);	\
										\
	asm_inline __volatile__(__PCPU_BEGIN(ptr, pcp, gpr, off)		\
		"0:	lr.w	%[old], (%[ptr])\n"				\
		__PCPU_OP_##name("%[new]", "%[val]", "%[old]")			\
		"	xor	%[new], %[new], %[old]\n"			\
		"	and	%[new], %[new], %[mask]\n"			\
		"	xor	%[new], %[new], %[old]\n"			\
		"	sc.w	%[new], %[new], (%[ptr])\n"			\
		"	bnez	%[new], 0b\n"					\
		__PCPU_END(gpr)							\
		: [ptr] "=&r" (ptr), [old] "=&r" (old), [new] "=&r" (new)	\
		: __PCPU_INPUTS(pcp & ~3UL, pcp, gpr, off),			\
		  [val] "r" (val << __pcpu_shift(pcp)),				\
		  [mask] "r" (__pcpu_mask(size) << __pcpu_shift(pcp)) : "memory");	\
	return (old >> __pcpu_shift(pcp)) & __pcpu_mask(size);			\
}

__PCPU_FETCH(add)
__PCPU_FETCH(and)
__PCPU_FETCH(or)
__PCPU_FETCH(swap)

static __always_inline unsigned long
__pcpu_add_fetch(unsigned long pcp, int size, unsigned long val)
{
	return __pcpu_fetch_add(pcp, size, val) + val;
}

#define __pcpu_add(pcp, val)	((void)__pcpu_op(__pcpu_fetch_add, pcp, val))
#define __pcpu_and(pcp, val)	((void)__pcpu_op(__pcpu_fetch_and, pcp, val))
#define __pcpu_or(pcp, val)	((void)__pcpu_op(__pcpu_fetch_or, pcp, val))
#define __pcpu_xchg(pcp, val)	__pcpu_out(typeof(pcp), __pcpu_op(__pcpu_fetch_swap, pcp, val))
#define __pcpu_add_return(pcp, val)						\
	__pcpu_out(typeof(pcp), __pcpu_op(__pcpu_add_fetch, pcp, val))

#define this_cpu_add_1			__pcpu_add
#define this_cpu_add_2			__pcpu_add
#define this_cpu_add_4			__pcpu_add
#define this_cpu_and_1			__pcpu_and
#define this_cpu_and_2			__pcpu_and
#define this_cpu_and_4			__pcpu_and
#define this_cpu_or_1			__pcpu_or
#define this_cpu_or_2			__pcpu_or
#define this_cpu_or_4			__pcpu_or
#define this_cpu_add_return_1		__pcpu_add_return
#define this_cpu_add_return_2		__pcpu_add_return
#define this_cpu_add_return_4		__pcpu_add_return
#define this_cpu_xchg_1			__pcpu_xchg
#define this_cpu_xchg_2			__pcpu_xchg
#define this_cpu_xchg_4			__pcpu_xchg
#ifdef CONFIG_64BIT
#define this_cpu_add_8			__pcpu_add
#define this_cpu_and_8			__pcpu_and
#define this_cpu_or_8			__pcpu_or
#define this_cpu_add_return_8		__pcpu_add_return
#define this_cpu_xchg_8			__pcpu_xchg
#endif

#define __PCPU_ZACAS		".option arch, +zacas\n"

#define __pcpu_amocas(exts, insn, address, expected, value)			\
({										\
	unsigned long __ptr, __old = (expected);				\
										\
	asm_inline __volatile__(__PCPU_BEGIN(ptr, pcp, gpr, off)		\
		__PCPU_WITH(exts, insn " %[old], %z[val], (%[ptr])")		\
		__PCPU_END(gpr)							\
		: [ptr] "=&r" (__ptr), [old] "+r" (__old)			\
		: __PCPU_INPUTS(address, pcp, gpr, off), [val] "rJ" (value)	\
		: "memory");							\
	__old;									\
})

#define __pcpu_lr_sc(width, address, expected, value)				\
({										\
	unsigned long __ptr, __old, __failed;					\
										\
	asm_inline __volatile__(__PCPU_BEGIN(ptr, pcp, gpr, off)		\
		"0:	lr." #width " %[old], (%[ptr])\n"			\
		"	bne	%[old], %z[cmp], 1f\n"				\
		"	sc." #width " %[failed], %z[val], (%[ptr])\n"		\
		"	bnez	%[failed], 0b\n"				\
		"1:" __PCPU_END(gpr)						\
		: [ptr] "=&r" (__ptr), [old] "=&r" (__old), [failed] "=&r" (__failed)	\
		: __PCPU_INPUTS(address, pcp, gpr, off),			\
		  [cmp] "rJ" (expected), [val] "rJ" (value) : "memory");	\
	__old;									\
})

/* If the @part of a word is as @expected, invert the bits @change. Returns the old word. */
#define __pcpu_lr_sc_part(address, part, expected, change)			\
({										\
	unsigned long __ptr, __word, __tmp;					\
										\
	asm_inline __volatile__(__PCPU_BEGIN(ptr, pcp, gpr, off)		\
		"0:	lr.w	%[word], (%[ptr])\n"				\
		"	and	%[tmp], %[word], %[mask]\n"			\
		"	bne	%[tmp], %z[old], 1f\n"				\
		"	xor	%[tmp], %[word], %z[flip]\n"			\
		"	sc.w	%[tmp], %[tmp], (%[ptr])\n"			\
		"	bnez	%[tmp], 0b\n"					\
		"1:" __PCPU_END(gpr)						\
		: [ptr] "=&r" (__ptr), [word] "=&r" (__word), [tmp] "=&r" (__tmp)	\
		: __PCPU_INPUTS(address, pcp, gpr, off), [mask] "r" (part),	\
		  [old] "rJ" (expected), [flip] "rJ" (change) : "memory");	\
	__word;									\
})

/* LR.W extends the sign. So does the operand for four bytes; the smaller ones are masked. */
static __always_inline unsigned long
__pcpu_cas(unsigned long pcp, int size, unsigned long old, unsigned long new)
{
	unsigned long word, mask = __pcpu_mask(size), shift = __pcpu_shift(pcp);

	if (size == 8)
		return __pcpu_has(ZACAS) ? __pcpu_amocas(__PCPU_ZACAS, "amocas.d", pcp, old, new) :
					   __pcpu_lr_sc(d, pcp, old, new);
	if (size == 4)
		return __pcpu_has(ZACAS) ? __pcpu_amocas(__PCPU_ZACAS, "amocas.w", pcp, old, new) :
					   __pcpu_lr_sc(w, pcp, (long)(s32)old, new);
	if (size == 2 && __pcpu_has(ZABHA) && __pcpu_has(ZACAS))
		return (u16)__pcpu_amocas(__PCPU_ZACAS __PCPU_ZABHA, "amocas.h", pcp, old, new);
	if (size == 1 && __pcpu_has(ZABHA) && __pcpu_has(ZACAS))
		return (u8)__pcpu_amocas(__PCPU_ZACAS __PCPU_ZABHA, "amocas.b", pcp, old, new);

	word = __pcpu_lr_sc_part(pcp & ~3UL, mask << shift, (old & mask) << shift,
				 ((old ^ new) & mask) << shift);
	return (word >> shift) & mask;
}

/* The generic code builds this_cpu_try_cmpxchg() from this. */
#define __pcpu_cmpxchg(pcp, old, new)						\
	__pcpu_out(typeof(pcp), __pcpu_call(__pcpu_cas, pcp, __pcpu_in(typeof(pcp), old),	\
					    __pcpu_in(typeof(pcp), new)))

#define this_cpu_cmpxchg_1		__pcpu_cmpxchg
#define this_cpu_cmpxchg_2		__pcpu_cmpxchg
#define this_cpu_cmpxchg_4		__pcpu_cmpxchg
#ifdef CONFIG_64BIT
#define this_cpu_cmpxchg_8		__pcpu_cmpxchg
#define this_cpu_cmpxchg64		__pcpu_cmpxchg
#endif

#if defined(CONFIG_64BIT) && defined(CONFIG_RISCV_ISA_ZACAS) && defined(CONFIG_TOOLCHAIN_HAS_ZACAS)
#define __pcpu_amocas_q(address, old_low, old_high, new_low, new_high)		\
do {										\
	unsigned long __ptr;							\
										\
	asm_inline __volatile__(__PCPU_BEGIN(ptr, pcp, gpr, off)		\
		__PCPU_WITH(__PCPU_ZACAS, "amocas.q %[old], %[new], (%[ptr])")	\
		__PCPU_END(gpr)							\
		: [ptr] "=&r" (__ptr), [old] "+r" (old_low), "+r" (old_high)	\
		: __PCPU_INPUTS(address, pcp, gpr, off),			\
		  [new] "r" (new_low), "r" (new_high) : "memory");		\
} while (0)

/* AMOCAS.Q names one register of each pair, so neither half may become x0. */
static __always_inline u128 __pcpu_cas_16(unsigned long pcp, u128 old, u128 new)
{
	register unsigned long new_low asm("t1") = new;
	register unsigned long new_high asm("t2") = new >> 64;
	register unsigned long low asm("t3") = old;
	register unsigned long high asm("t4") = old >> 64;

	__pcpu_amocas_q(pcp, low, high, new_low, new_high);
	return ((u128)high << 64) | low;
}

/* Without Zacas, this is not safe against an NMI. */
#define this_cpu_cmpxchg128(pcp, old, new)					\
({										\
	auto __pcpu_var = &(pcp);						\
	u128 __pcpu_old = (old), __pcpu_new = (new);				\
										\
	__pcpu_has(ZACAS) ?							\
		__pcpu_cas_16((__force unsigned long)__pcpu_var, __pcpu_old, __pcpu_new) :	\
		this_cpu_generic_cmpxchg(*__pcpu_var, __pcpu_old, __pcpu_new);	\
})
#endif

#include <asm-generic/percpu.h>

#endif /* _ASM_RISCV_PERCPU_H */
