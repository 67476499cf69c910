/* SPDX-License-Identifier: GPL-2.0 */
/* For QEMU plugins: reading an RV64 hart's registers. */
#include <qemu-plugin.h>

static uint64_t read_register(struct qemu_plugin_register *handle)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint64_t value;

	qemu_plugin_read_register(handle, bytes);
	memcpy(&value, bytes->data, sizeof(value));

	return GUINT64_FROM_LE(value);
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
