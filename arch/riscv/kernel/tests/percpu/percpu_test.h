/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _RISCV_PERCPU_TEST_H
#define _RISCV_PERCPU_TEST_H

#include <kunit/test.h>
#include <linux/percpu.h>

enum op_kind {
	OP_READ, OP_WRITE, OP_ADD, OP_AND, OP_OR, OP_ADD_RETURN, OP_XCHG, OP_CMPXCHG,
	OP_TRY_CMPXCHG,
};

/* A variable, somewhere in the first half, and its neighbours. */
struct cell {
	u8 bytes[16];
} __aligned(16);

#define CELL_FILL	0xa5

/* One operation on one type. A compare-and-exchange replaces @a with @b. */
struct op {
	const char *name;
	u64 (*run)(void __percpu *var, u64 a, u64 b);
	enum op_kind kind;
	unsigned int size;
	bool is_signed;
};

const void *op_params(struct kunit *test, const void *prev, char *desc);
u64 op_model(const struct op *op, void *var, u64 a, u64 b);
struct cell __percpu *cells_new(struct kunit *test);

void totals_bump(void);
void totals_run(struct kunit *test, void (*disturb)(unsigned int cpu), void (*quiesce)(void));

#endif /* _RISCV_PERCPU_TEST_H */
