// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts the instructions that a single hart executes between two
 * hints. When the machine stops, each translated block that ran gets a line on
 * standard error: "block", its address in hex, and its instructions over all its runs.
 */
#include <qemu-plugin.h>
#include <stdio.h>

#define HINT_OPEN	0x5e002013	/* slti zero, zero, 0x5e0 */
#define HINT_CLOSE	0x5e102013	/* slti zero, zero, 0x5e1 */

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

struct block {
	struct block *next;
	uint64_t address, length, runs;
};

static struct block *blocks;
static bool counting;

static void on_hint(unsigned int hart, void *open)
{
	counting = open;
}

static void on_block(unsigned int hart, void *data)
{
	((struct block *)data)->runs += counting;
}

static void translate(struct qemu_plugin_tb *tb, void *data)
{
	struct block *block = g_new(struct block, 1);

	*block = (struct block){ blocks, qemu_plugin_tb_vaddr(tb), qemu_plugin_tb_n_insns(tb) };
	blocks = block;
	qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, QEMU_PLUGIN_CB_NO_REGS, block);

	for (size_t i = 0; i < block->length; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
		uint32_t code = 0;

		qemu_plugin_insn_data(insn, &code, sizeof(code));
		code = GUINT32_FROM_LE(code);
		if (code == HINT_OPEN || code == HINT_CLOSE)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, on_hint,
							       QEMU_PLUGIN_CB_NO_REGS,
							       code == HINT_OPEN ? block : NULL);
	}
}

static void report(void *data)
{
	for (struct block *block = blocks; block; block = block->next) {
		if (block->runs)
			fprintf(stderr, "block %" PRIx64 " %" PRIu64 "\n", block->address,
				block->runs * block->length);
	}
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);
	qemu_plugin_register_atexit_cb(id, report, NULL);

	return 0;
}
