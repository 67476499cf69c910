// SPDX-License-Identifier: GPL-2.0-only
/*
 * Move a task to another CPU after each instruction of a this_cpu operation.
 *
 * A kprobe on the instruction raises an IPI, which is taken as soon as the
 * instruction has been stepped. The IPI takes the variable of the first CPU
 * away, leaves poison, and wakes a real-time thread that moves the task.
 */

#include <linux/bug.h>
#include <linux/completion.h>
#include <linux/iopoll.h>
#include <linux/irq_work.h>
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/kthread.h>
#include <linux/sched.h>

#include <asm/csr.h>
#include <asm/irq_regs.h>

#include "percpu_test.h"

#define POISON		0x5c
#define START_FIRST	0x1616161616161616ULL
#define START_SECOND	0x3535353535353535ULL
#define OPERAND		0x6363636363636363ULL

struct trial {
	const struct op *op;
	struct cell __percpu *cells;
	unsigned int lane, first, second, ended_on;
	u64 a, result;
	struct kprobe probe;
	struct irq_work work;
	struct completion paused, done;
	struct cell taken;
	bool hit, was_suspended;
	unsigned long pc;
};

static bool interrupt_pending(void)
{
	return csr_read(CSR_IP) & csr_read(CSR_IE);
}

static int raise_ipi(struct kprobe *probe, struct pt_regs *regs)
{
	struct trial *trial = container_of(probe, struct trial, probe);
	bool pending;

	if (!trial->hit) {
		trial->hit = true;
		trial->was_suspended = !current_thread_info()->percpu_gpr;
		irq_work_queue(&trial->work);
		read_poll_timeout_atomic(interrupt_pending, pending, pending, 1, USEC_PER_SEC,
					 false);
	}

	return 0;
}

static void take_variable(struct irq_work *work)
{
	struct trial *trial = container_of(work, struct trial, work);
	struct cell *cell = per_cpu_ptr(trial->cells, trial->first);

	trial->pc = instruction_pointer(get_irq_regs());
	trial->taken = *cell;
	memset(cell, POISON, sizeof(*cell));
	complete(&trial->paused);
}

static int victim_fn(void *data)
{
	struct trial *trial = data;

	trial->result = trial->op->run(&trial->cells->bytes[trial->lane], trial->a, OPERAND);
	trial->ended_on = raw_smp_processor_id();
	if (!READ_ONCE(trial->hit))
		complete(&trial->paused);
	complete(&trial->done);

	return 0;
}

static struct cell cell_holding(const struct trial *trial, u64 value)
{
	struct cell cell;

	memset(&cell, CELL_FILL, sizeof(cell));
	memcpy(cell.bytes + trial->lane, &value, trial->op->size);

	return cell;
}

/* Is the outcome that of one whole operation on the first CPU, or on the second? */
static bool landed_on(const struct trial *trial, const struct cell start[2], int which)
{
	struct cell model[2] = { start[0], start[1] };
	u64 result = op_model(trial->op, model[which].bytes + trial->lane, trial->a, OPERAND);

	return trial->result == result && !memcmp(&trial->taken, &model[0], sizeof(*model)) &&
	       !memcmp(per_cpu_ptr(trial->cells, trial->second), &model[1], sizeof(*model)) &&
	       !memchr_inv(per_cpu_ptr(trial->cells, trial->first), POISON, sizeof(*model));
}

/*
 * Returns where the access landed, -ENOENT if @insn cannot be probed or is not
 * executed, or -EAGAIN if the task has run on. It may, for some milliseconds in
 * each second, while the deadline server puts it ahead of real-time threads.
 */
static int try_at(struct kunit *test, struct trial *trial, void *insn)
{
	/* A compare-and-exchange should succeed on either CPU. */
	bool compares = trial->op->kind >= OP_CMPXCHG;
	struct cell start[2] = {
		cell_holding(trial, START_FIRST),
		cell_holding(trial, compares ? START_FIRST : START_SECOND),
	};
	struct task_struct *victim;
	int which;

	*per_cpu_ptr(trial->cells, trial->first) = start[0];
	*per_cpu_ptr(trial->cells, trial->second) = start[1];
	trial->a = compares ? START_FIRST : OPERAND;
	trial->hit = false;
	trial->probe = (struct kprobe){ .addr = insn, .pre_handler = raise_ipi };
	trial->work = IRQ_WORK_INIT_HARD(take_variable);
	init_completion(&trial->paused);
	init_completion(&trial->done);

	victim = kthread_create(victim_fn, trial, "percpu_victim");
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, victim);
	if (register_kprobe(&trial->probe)) {
		kthread_stop(victim);
		return -ENOENT;
	}

	get_task_struct(victim);
	kthread_bind(victim, trial->first);
	wake_up_process(victim);
	wait_for_completion(&trial->paused);
	set_cpus_allowed_ptr(victim, cpumask_of(trial->second));
	/* First, because an LR/SC loop cannot succeed with a probe in it. */
	unregister_kprobe(&trial->probe);
	wait_for_completion(&trial->done);
	kthread_stop_put(victim);
	irq_work_sync(&trial->work);

	if (!trial->hit)
		return -ENOENT;
	if (trial->ended_on != trial->second)
		return -EAGAIN;

	which = landed_on(trial, start, 1);
	KUNIT_EXPECT_TRUE_MSG(test, which || landed_on(trial, start, 0), "moved after %pS", insn);
	KUNIT_EXPECT_TRUE(test, trial->was_suspended);

	return which;
}

/* The register that @insn stores to thread_info.percpu_gpr, or -1. */
static int recorded_gpr(const u16 *insn)
{
	const u32 sb_zero = 0x00020023 | offsetof(struct thread_info, percpu_gpr) << 7;
	u32 code = insn[0] | (u32)insn[1] << 16;

	static_assert(offsetof(struct thread_info, percpu_gpr) < 32);

	return (code & ~GENMASK(24, 20)) == sb_zero ? code >> 20 : -1;
}

static unsigned long function_size(void *function)
{
	char name[KSYM_SYMBOL_LEN], *rest = name;
	unsigned long size;

	/* name+0x0/0x2c [module] */
	sprint_symbol(name, (unsigned long)function);
	strsep(&rest, "/");

	return rest && !kstrtoul(strsep(&rest, " "), 16, &size) ? size : 0;
}

static void percpu_test_migration(struct kunit *test)
{
	const struct op *op = test->param_value;
	struct trial trial = { .op = op, .lane = 8 - op->size };
	void *end = (void *)op->run + function_size(op->run);
	unsigned int landed[2] = {};
	bool in_section = false;

	if (!IS_ENABLED(CONFIG_KPROBES) || !IS_ENABLED(CONFIG_PREEMPTION) || num_online_cpus() < 2)
		kunit_skip(test, "needs kprobes, preemption and two CPUs");

	trial.cells = cells_new(test);
	trial.first = cpumask_first(cpu_online_mask);
	trial.second = cpumask_last(cpu_online_mask);
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(trial.first)), 0);
	sched_set_fifo(current);

	for (void *insn = op->run; insn < end; insn += GET_INSN_LENGTH(*(u16 *)insn)) {
		unsigned long next = (unsigned long)insn + GET_INSN_LENGTH(*(u16 *)insn);
		int which, tries = 200, misses = 0;

		if (recorded_gpr(insn) >= 0)
			in_section = recorded_gpr(insn);

		/*
		 * The IPI may arrive in a softirq or in the scheduler instead of at
		 * @next. After a taken branch it always misses, so give up soon.
		 */
		do
			which = try_at(test, &trial, insn);
		while (which == -EAGAIN ? --tries :
		       which >= 0 && in_section && trial.pc != next && ++misses < 4);
		KUNIT_EXPECT_NE_MSG(test, which, -EAGAIN, "never moved after %pS", insn);

		/* Count the moves that really came right after an instruction of a section. */
		if (which >= 0 && in_section && trial.pc == next)
			landed[which]++;
	}

	kunit_info(test, "%s: moved in the section %u times before the access, %u after\n",
		   op->name, landed[1], landed[0]);
	/* Without Zacas, that one has no section. */
	if (strstr(op->name, "128") && !__pcpu_has(ZACAS))
		return;

	/* After the record, the load of the offset and the addition; and after the access. */
	KUNIT_EXPECT_GE(test, landed[1], 3);
	KUNIT_EXPECT_GE(test, landed[0], 1);
}

/* Each probe stops the machine twice. The other types have the same sections as these. */
static const void *migration_params(struct kunit *test, const void *prev, char *desc)
{
	const struct op *op = prev;

	do
		op = op_params(test, op, desc);
	while (op && (op->is_signed || (op->size != 1 && op->size != sizeof(long))));

	return op;
}

static struct kunit_case migration_cases[] = {
	KUNIT_CASE_PARAM_ATTR(percpu_test_migration, migration_params,
			      { .speed = KUNIT_SPEED_SLOW }),
	{}
};

static struct kunit_suite migration_suite = {
	.name = "riscv_percpu_migration",
	.test_cases = migration_cases,
};

kunit_test_suite(migration_suite);
