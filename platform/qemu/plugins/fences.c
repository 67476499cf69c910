// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts what TLB maintenance costs on all harts, the firmware's
 * share included. It needs icount, under which the harts take turns. The guest executes
 * "slti x0, x0, 0x7e0 + N" to have what follows counted under mark N. When the machine
 * stops, each mark gets a line on standard error: its fences, how many of those had no
 * address, the SBI calls for a remote fence, the page faults, and the instructions outside
 * user mode.
 */
#include <stdint.h>
#include <stdio.h>

#include "ecall.h"

#define MARKS		32
#define MARK		0x7e002013
#define MARK_MASK	0xfe0fffff
#define SFENCE_VMA	0x12000073
#define SINVAL_VMA	0x16000073
#define FENCE_MASK	0xfe007fff
#define RS1		0x000f8000
#define EXT_RFENCE	0x52464e43
#define REMOTE_SFENCE_VMA	1
#define REMOTE_SFENCE_VMA_ASID	2
/* The causes 12, 13 and 15, as bits. */
#define PAGE_FAULTS	0xb000
#define FIRMWARE(pc)	((pc) - 0x80000000 < 0x200000)

struct block {
	unsigned long insns, call, runs;
	bool firmware;
};

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

static unsigned long mark, fences[MARKS], full[MARKS], remote[MARKS], faults[MARKS], insns[MARKS];
/* Calls for a remote fence are numbered from 1. Each hart's is the one that it is making. */
static unsigned long calls, current_call[MAX_HARTS], harts;

static void on_mark(unsigned int hart, void *number)
{
	mark = (uintptr_t)number;
}

static void on_fence(unsigned int hart, void *address)
{
	fences[mark]++;
	full[mark] += !address;
}

static void on_ecall(unsigned int hart, void *data)
{
	struct sbi_call call = read_sbi_call(hart);

	if (call.extension != EXT_RFENCE)
		return;

	current_call[hart] = ++calls;
	remote[mark] += call.function == REMOTE_SFENCE_VMA ||
			call.function == REMOTE_SFENCE_VMA_ASID;
}

/*
 * How long a hart spins for the others is the emulator's doing. So within a call for a
 * remote fence, a block counts at most once for each hart.
 */
static void on_block(unsigned int hart, void *data)
{
	struct block *block = data;

	if (!block->firmware)
		current_call[hart] = 0;

	if (!current_call[hart] || block->call != current_call[hart]) {
		block->call = current_call[hart];
		block->runs = 0;
	}

	if (block->runs++ < harts)
		insns[mark] += block->insns;
}

static void on_exception(unsigned int hart, enum qemu_plugin_discon_type type, uint64_t from,
			 uint64_t to, void *data)
{
	static struct qemu_plugin_register *scause;

	if (FIRMWARE(to))
		return;
	if (!scause)
		scause = find_register("scause");

	faults[mark] += PAGE_FAULTS >> read_register(scause) & 1;
}

static void watch(struct qemu_plugin_insn *insn, qemu_plugin_vcpu_udata_cb_t callback,
		  uintptr_t data)
{
	qemu_plugin_register_vcpu_insn_exec_cb(insn, callback, QEMU_PLUGIN_CB_R_REGS, (void *)data);
}

static void translate(struct qemu_plugin_tb *block, void *data)
{
	struct block *counted = g_new0(struct block, 1);
	uint64_t pc = qemu_plugin_tb_vaddr(block);

	counted->firmware = FIRMWARE(pc);
	if (counted->firmware || (int64_t)pc < 0)
		counted->insns = qemu_plugin_tb_n_insns(block);
	qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, QEMU_PLUGIN_CB_NO_REGS, counted);

	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		uint32_t code = 0;

		qemu_plugin_insn_data(insn, &code, sizeof(code));
		code = GUINT32_FROM_LE(code);
		if (code == ECALL)
			watch(insn, on_ecall, 0);
		else if ((code & FENCE_MASK) == SFENCE_VMA || (code & FENCE_MASK) == SINVAL_VMA)
			watch(insn, on_fence, code & RS1);
		else if ((code & MARK_MASK) == MARK)
			watch(insn, on_mark, (code >> 20) % MARKS);
	}
}

static void report(void *data)
{
	for (int i = 0; i < MARKS; i++)
		fprintf(stderr, "mark %d: %lu %lu %lu %lu %lu\n", i, fences[i], full[i], remote[i],
			faults[i], insns[i]);
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	harts = info->system.smp_vcpus;
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);
	qemu_plugin_register_vcpu_discon_cb(id, QEMU_PLUGIN_DISCON_EXCEPTION, on_exception, NULL);
	qemu_plugin_register_atexit_cb(id, report, NULL);

	return 0;
}
