// SPDX-License-Identifier: GPL-2.0-only
/* Every this_cpu operation, type and byte lane against plain C, and the cached offset. */

#include <linux/cleanup.h>
#include <linux/cpu.h>
#include <linux/filter.h>
#include <linux/module.h>
#include <linux/smp.h>

#include "percpu_test.h"

/* Folded into try_cmpxchg's result. */
#define SUCCEEDED	BIT_ULL(40)

/* The comment keeps the compiler from merging functions, which kprobes are aimed into. */
#define OP_FN(type, name, ...)							\
static u64 name##_##type(void __percpu *var, u64 a, u64 b)			\
{										\
	type __percpu *p = var;							\
	type ret = a;								\
	u64 flag = 0;								\
										\
	asm volatile("/* " #name #type " */");					\
	__VA_ARGS__;								\
	return (u64)ret ^ flag;							\
}

#define OP(type, name, kind)							\
	{ #name "_" #type, name##_##type, kind, sizeof(type), is_signed_type(type) }

#define OPS(type)								\
	OP_FN(type, read, ret = this_cpu_read(*p))				\
	OP_FN(type, write, this_cpu_write(*p, a))				\
	OP_FN(type, add, this_cpu_add(*p, a))					\
	OP_FN(type, and, this_cpu_and(*p, a))					\
	OP_FN(type, or, this_cpu_or(*p, a))					\
	OP_FN(type, add_return, ret = this_cpu_add_return(*p, a))		\
	OP_FN(type, xchg, ret = this_cpu_xchg(*p, a))				\
	OP_FN(type, cmpxchg, ret = this_cpu_cmpxchg(*p, (type)a, b))		\
	OP_FN(type, try_cmpxchg, flag = this_cpu_try_cmpxchg(*p, &ret, b) * SUCCEEDED)	\
	static const struct op ops_##type[] = {					\
		OP(type, read, OP_READ), OP(type, write, OP_WRITE),		\
		OP(type, add, OP_ADD), OP(type, and, OP_AND), OP(type, or, OP_OR),	\
		OP(type, add_return, OP_ADD_RETURN), OP(type, xchg, OP_XCHG),	\
		OP(type, cmpxchg, OP_CMPXCHG), OP(type, try_cmpxchg, OP_TRY_CMPXCHG),	\
		{}								\
	}

OPS(u8);
OPS(s8);
OPS(u16);
OPS(s16);
OPS(u32);
OPS(s32);
OPS(u64);

#ifdef CONFIG_64BIT
/* Acts as an 8-byte one, since the other half of the cell is known. */
static u64 cmpxchg_u128(void __percpu *var, u64 a, u64 b)
{
	u128 high = (u128)REPEAT_BYTE(CELL_FILL) << 64;

	return this_cpu_cmpxchg128(*(u128 __percpu *)var, high | a, high | b);
}
#endif

static const struct op ops_u128[] = {
#ifdef CONFIG_64BIT
	{ "cmpxchg_u128", cmpxchg_u128, OP_CMPXCHG, 8 },
#endif
	{}
};

const void *op_params(struct kunit *test, const void *prev, char *desc)
{
	static const struct op *const tables[] = {
		ops_u8, ops_s8, ops_u16, ops_s16, ops_u32, ops_s32, ops_u64, ops_u128,
	};

	for (int i = 0; i < ARRAY_SIZE(tables); i++) {
		for (const struct op *op = tables[i]; op->run; op++) {
			if (!prev) {
				strscpy(desc, op->name, KUNIT_PARAM_DESC_SIZE);
				return op;
			}
			if (op == prev)
				prev = NULL;
		}
	}

	return NULL;
}

static u64 extend(const struct op *op, u64 value)
{
	unsigned int top = op->size * BITS_PER_BYTE - 1;

	return op->is_signed ? sign_extend64(value, top) : value & GENMASK_ULL(top, 0);
}

/* Do to @var what op->run() should do, and return what it should return. */
u64 op_model(const struct op *op, void *var, u64 a, u64 b)
{
	u64 old = 0, new, ret;

	memcpy(&old, var, op->size);
	old = extend(op, old);
	a = extend(op, a);

	switch (op->kind) {
	case OP_READ:
		return old;
	case OP_WRITE:
	case OP_XCHG:
		new = a;
		break;
	case OP_ADD:
	case OP_ADD_RETURN:
		new = extend(op, old + a);
		break;
	case OP_AND:
		new = old & a;
		break;
	case OP_OR:
		new = old | a;
		break;
	default:
		new = old == a ? b : old;
	}
	memcpy(var, &new, op->size);

	ret = op->kind < OP_ADD_RETURN ? a : op->kind == OP_ADD_RETURN ? new : old;

	return op->kind == OP_TRY_CMPXCHG && old == a ? ret ^ SUCCEEDED : ret;
}

static void cells_free(void *cells)
{
	free_percpu((__force void __percpu *)cells);
}

struct cell __percpu *cells_new(struct kunit *test)
{
	struct cell __percpu *cells = alloc_percpu(struct cell);
	void *cookie = (__force void *)cells;

	KUNIT_ASSERT_NOT_NULL(test, cookie);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, cells_free, cookie), 0);

	return cells;
}

static bool agrees(const struct op *op, struct cell __percpu *cells, unsigned int lane,
		   u64 start, u64 a, u64 b)
{
	struct cell model;

	memset(&model, CELL_FILL, sizeof(model));
	memcpy(model.bytes + lane, &start, op->size);

	guard(preempt)();
	*this_cpu_ptr(cells) = model;

	return op->run(&cells->bytes[lane], a, b) == op_model(op, model.bytes + lane, a, b) &&
	       !memcmp(this_cpu_ptr(cells), &model, sizeof(model));
}

static void percpu_test_model(struct kunit *test)
{
	struct cell __percpu *cells = cells_new(test);
	const struct op *op = test->param_value;
	u64 sign = BIT_ULL(op->size * BITS_PER_BYTE - 1);
	const u64 values[] = { 0, 1, sign - 1, sign, sign + 1, -1ULL, 0x0123456789abcdefULL };

	for (unsigned int lane = 0; lane < 8; lane += op->size) {
		for (int i = 0; i < ARRAY_SIZE(values); i++) {
			for (int j = 0; j < ARRAY_SIZE(values) * ARRAY_SIZE(values); j++) {
				u64 a = values[j % ARRAY_SIZE(values)];
				u64 b = values[j / ARRAY_SIZE(values)];
				bool right = agrees(op, cells, lane, values[i], a, b);

				KUNIT_ASSERT_TRUE_MSG(test, right, "lane %u: %llx, %llx, %llx",
						      lane, values[i], a, b);
			}
		}
	}
}

static DEFINE_PER_CPU(bool, truth);
static DEFINE_PER_CPU(u16, half);
static DEFINE_PER_CPU(void *, pointer);

/* A constant zero is passed in x0, and a value is converted to the variable's type first. */
static void percpu_test_constants(struct kunit *test)
{
	bool right;

	scoped_guard(preempt) {
		this_cpu_write(truth, 0x100);
		this_cpu_write(half, 0);
		this_cpu_write(pointer, NULL);
		right = this_cpu_xchg(truth, 0) && !this_cpu_read(truth) &&
			this_cpu_cmpxchg(half, 0, 7) == 0 && this_cpu_cmpxchg(half, 0, 9) == 7 &&
			this_cpu_cmpxchg(half, 7, 0) == 7 && !this_cpu_read(half) &&
			!this_cpu_cmpxchg(pointer, NULL, test) &&
			this_cpu_cmpxchg(pointer, test, NULL) == test && !this_cpu_read(pointer);
	}
	KUNIT_EXPECT_TRUE(test, right);
}

#ifdef CONFIG_64BIT
static DEFINE_PER_CPU_ALIGNED(u128, wide);

/* Constants, so that the compiler is tempted to use x0 for half of a pair. */
static void percpu_test_zero_halves(struct kunit *test)
{
	const u128 low = 5, high = (u128)7 << 64;
	u128 old = high;
	bool right;

	scoped_guard(preempt) {
		*this_cpu_ptr(&wide) = 0;
		right = this_cpu_cmpxchg128(wide, 0, high) == 0 &&
			this_cpu_cmpxchg128(wide, 0, low) == high &&
			this_cpu_try_cmpxchg128(wide, &old, low) &&
			!this_cpu_try_cmpxchg128(wide, &old, 0) && old == low &&
			this_cpu_cmpxchg128(wide, low, 0) == low && *this_cpu_ptr(&wide) == 0;
	}
	KUNIT_EXPECT_TRUE(test, right);
}
#endif

static void note_address(void *cells)
{
	void **own = raw_cpu_ptr((__force void * __percpu *)cells);

	*own = own;
}

static void percpu_test_offset(struct kunit *test)
{
	struct cell __percpu *cells = cells_new(test);
	unsigned int cpu;

	guard(cpus_read_lock)();
	on_each_cpu(note_address, (__force void *)cells, true);
	for_each_online_cpu(cpu) {
		void *own = per_cpu_ptr(cells, cpu);

		KUNIT_EXPECT_PTR_EQ(test, *(void **)own, own);
	}
}

#if defined(CONFIG_BPF_JIT) && defined(CONFIG_64BIT)
static DEFINE_PER_CPU(u32, bpf_input);

static int run_bpf(void *prog)
{
	this_cpu_write(bpf_input, 1000);
	guard(migrate)();

	return bpf_prog_run(prog, (__force void *)&bpf_input);
}

/* The JIT reads the offset and the CPU number from thread_info itself. */
static void percpu_test_bpf(struct kunit *test)
{
	const struct bpf_insn insns[] = {
		BPF_MOV64_PERCPU_REG(BPF_REG_6, BPF_REG_1),
		BPF_LDX_MEM(BPF_W, BPF_REG_6, BPF_REG_6, 0),
		BPF_RAW_INSN(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_get_smp_processor_id),
		BPF_ALU64_REG(BPF_ADD, BPF_REG_0, BPF_REG_6),
		BPF_EXIT_INSN(),
	};
	struct bpf_prog *prog = bpf_prog_alloc(bpf_prog_size(ARRAY_SIZE(insns)), 0);
	unsigned int cpu;
	int err;

	KUNIT_ASSERT_NOT_NULL(test, prog);
	prog->len = ARRAY_SIZE(insns);
	prog->jit_requested = true;
	memcpy(prog->insnsi, insns, sizeof(insns));
	prog = bpf_prog_select_runtime(prog, &err);

	KUNIT_EXPECT_TRUE(test, !err && prog->jited);
	for_each_online_cpu(cpu) {
		if (err || !prog->jited)
			break;
		KUNIT_EXPECT_EQ(test, smp_call_on_cpu(cpu, run_bpf, prog, false), 1000 + cpu);
	}
	bpf_prog_free(prog);
}
#endif

static struct kunit_case percpu_test_cases[] = {
	KUNIT_CASE_PARAM(percpu_test_model, op_params),
	KUNIT_CASE(percpu_test_constants),
	KUNIT_CASE(percpu_test_offset),
#ifdef CONFIG_64BIT
	KUNIT_CASE(percpu_test_zero_halves),
#endif
#if defined(CONFIG_BPF_JIT) && defined(CONFIG_64BIT)
	KUNIT_CASE(percpu_test_bpf),
#endif
	{}
};

static struct kunit_suite percpu_test_suite = {
	.name = "riscv_percpu",
	.test_cases = percpu_test_cases,
};

kunit_test_suite(percpu_test_suite);

MODULE_DESCRIPTION("KUnit tests for RISC-V this_cpu operations");
MODULE_LICENSE("GPL");
