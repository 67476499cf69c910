// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that follows the SSE mask and unmask calls of each hart. When the
 * machine stops, it prints "hart N masked" or "hart N unmasked" on standard error
 * for each hart that has ever unmasked.
 */
#include <qemu-plugin.h>
#include <stdio.h>

#define ECALL		0x00000073
#define EXT_SSE		0x535345
#define HART_UNMASK	8
#define HART_MASK	9
#define MAX_HARTS	512

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

static struct hart {
	struct qemu_plugin_register *a6, *a7;
	const char *state;
	bool found;
} harts[MAX_HARTS];

static void find_registers(struct hart *hart)
{
	g_autoptr(GArray) all = qemu_plugin_get_registers();

	for (unsigned int i = 0; i < all->len; i++) {
		qemu_plugin_reg_descriptor *one = (qemu_plugin_reg_descriptor *)all->data + i;

		if (!strcmp(one->name, "a6"))
			hart->a6 = one->handle;
		else if (!strcmp(one->name, "a7"))
			hart->a7 = one->handle;
	}
	hart->found = true;
}

static uint32_t read_register(struct qemu_plugin_register *handle)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint32_t value;

	qemu_plugin_read_register(handle, bytes);
	memcpy(&value, bytes->data, sizeof(value));

	return GUINT32_FROM_LE(value);
}

static void on_ecall(unsigned int index, void *data)
{
	struct hart *hart = &harts[index];

	if (!hart->found)
		find_registers(hart);
	if (read_register(hart->a7) != EXT_SSE)
		return;

	if (read_register(hart->a6) == HART_UNMASK)
		hart->state = "unmasked";
	else if (read_register(hart->a6) == HART_MASK && hart->state)
		hart->state = "masked";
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
		if (harts[i].state)
			fprintf(stderr, "hart %d %s\n", i, harts[i].state);
	}
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);
	qemu_plugin_register_atexit_cb(id, report, NULL);

	return 0;
}
