// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that follows the SSE mask and unmask calls of each hart. When the
 * machine stops, it prints "hart N masked" or "hart N unmasked" on standard error
 * for each hart that has ever unmasked.
 */
#include <stdio.h>

#include "ecall.h"

#define EXT_SSE		0x535345
#define HART_UNMASK	8
#define HART_MASK	9

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

static const char *states[MAX_HARTS];

static void on_ecall(unsigned int hart, void *data)
{
	struct sbi_call call = read_sbi_call(hart);

	if (call.extension != EXT_SSE)
		return;

	if (call.function == HART_UNMASK)
		states[hart] = "unmasked";
	else if (call.function == HART_MASK && states[hart])
		states[hart] = "masked";
}

static void translate(struct qemu_plugin_tb *block, void *data)
{
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		uint32_t code = 0;

		qemu_plugin_insn_data(insn, &code, sizeof(code));
		if (GUINT32_FROM_LE(code) == ECALL)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, on_ecall,
							       QEMU_PLUGIN_CB_R_REGS, NULL);
	}
}

static void report(void *data)
{
	for (int i = 0; i < MAX_HARTS; i++) {
		if (states[i])
			fprintf(stderr, "hart %d %s\n", i, states[i]);
	}
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);
	qemu_plugin_register_atexit_cb(id, report, NULL);

	return 0;
}
