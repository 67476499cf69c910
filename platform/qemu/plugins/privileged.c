// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts a single hart's traps and CSR accesses, in every mode,
 * between the two hints in the selftests' sse_sweep.h. For each pair of hints it
 * prints both on standard error.
 */
#include <qemu-plugin.h>
#include <stdio.h>

#define HINT_OPEN	0x5e002013	/* slti zero, zero, 0x5e0 */
#define HINT_CLOSE	0x5e102013	/* slti zero, zero, 0x5e1 */
#define OPCODE_MASK	0x7f
#define OPCODE_SYSTEM	0x73
/* Both are clear in the other system instructions. */
#define FUNCT3_CSR	0x3000

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

static unsigned long traps, csrs;

static void on_open(unsigned int hart, void *data)
{
	traps = 0;
	csrs = 0;
}

static void on_close(unsigned int hart, void *data)
{
	fprintf(stderr, "traps=%lu csrs=%lu\n", traps, csrs);
}

static void on_csr(unsigned int hart, void *data)
{
	csrs++;
}

static void on_trap(unsigned int hart, enum qemu_plugin_discon_type type, uint64_t from,
		    uint64_t to, void *data)
{
	traps++;
}

static void translate(struct qemu_plugin_tb *block, void *data)
{
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		qemu_plugin_vcpu_udata_cb_t callback;
		uint32_t code = 0;

		qemu_plugin_insn_data(insn, &code, sizeof(code));
		code = GUINT32_FROM_LE(code);
		if (code == HINT_OPEN)
			callback = on_open;
		else if (code == HINT_CLOSE)
			callback = on_close;
		else if ((code & OPCODE_MASK) == OPCODE_SYSTEM && code & FUNCT3_CSR)
			callback = on_csr;
		else
			continue;
		qemu_plugin_register_vcpu_insn_exec_cb(insn, callback, QEMU_PLUGIN_CB_NO_REGS,
						       NULL);
	}
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);
	qemu_plugin_register_vcpu_discon_cb(id, QEMU_PLUGIN_DISCON_ALL, on_trap, NULL);

	return 0;
}
