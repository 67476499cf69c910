/* SPDX-License-Identifier: GPL-2.0 */
/* For QEMU plugins: which SBI call an ecall instruction is about to make. */
#include <qemu-plugin.h>

#define ECALL		0x00000073
#define MAX_HARTS	512

struct sbi_call {
	uint32_t extension, function;
};

static uint32_t read_register(struct qemu_plugin_register *handle)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint32_t value;

	qemu_plugin_read_register(handle, bytes);
	memcpy(&value, bytes->data, sizeof(value));

	return GUINT32_FROM_LE(value);
}

static struct qemu_plugin_register *find_register(const char *name)
{
	g_autoptr(GArray) all = qemu_plugin_get_registers();

	for (unsigned int i = 0; i < all->len; i++) {
		qemu_plugin_reg_descriptor *one = (qemu_plugin_reg_descriptor *)all->data + i;

		if (!strcmp(one->name, name))
			return one->handle;
	}
	abort();
}

/* Call this from a callback that was registered with QEMU_PLUGIN_CB_R_REGS. */
static struct sbi_call read_sbi_call(unsigned int hart)
{
	static struct qemu_plugin_register *a6[MAX_HARTS], *a7[MAX_HARTS];

	if (!a7[hart]) {
		a6[hart] = find_register("a6");
		a7[hart] = find_register("a7");
	}

	return (struct sbi_call){ read_register(a7[hart]), read_register(a6[hart]) };
}
