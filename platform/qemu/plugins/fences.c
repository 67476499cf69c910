// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts TLB fences on all harts, the firmware's included.
 * The guest executes "slti x0, x0, 0x7f0 + N" to have them counted under mark N.
 * When the machine stops, each mark gets a line on standard error: its fences, how
 * many of those had no address, and the SBI calls for a remote fence.
 */
#include <stdint.h>
#include <stdio.h>

#include "ecall.h"

#define MARKS		16
#define MARK		0x7f002013
#define MARK_MASK	0xff0fffff
#define SFENCE_VMA	0x12000073
#define SINVAL_VMA	0x16000073
#define FENCE_MASK	0xfe007fff
#define RS1		0x000f8000
#define EXT_RFENCE	0x52464e43
#define REMOTE_SFENCE_VMA	1
#define REMOTE_SFENCE_VMA_ASID	2

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

static _Atomic unsigned long mark, fences[MARKS], full[MARKS], remote[MARKS];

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

	if (call.extension == EXT_RFENCE &&
	    (call.function == REMOTE_SFENCE_VMA || call.function == REMOTE_SFENCE_VMA_ASID))
		remote[mark]++;
}

static void watch(struct qemu_plugin_insn *insn, qemu_plugin_vcpu_udata_cb_t callback,
		  uintptr_t data)
{
	qemu_plugin_register_vcpu_insn_exec_cb(insn, callback, QEMU_PLUGIN_CB_R_REGS, (void *)data);
}

static void translate(struct qemu_plugin_tb *block, void *data)
{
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
		fprintf(stderr, "mark %d: %lu %lu %lu\n", i, fences[i], full[i], remote[i]);
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);
	qemu_plugin_register_atexit_cb(id, report, NULL);

	return 0;
}
