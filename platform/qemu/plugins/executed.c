// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that lists the instructions that a single hart executes between
 * the two hints in the selftests' sse_sweep.h. Each argument is range=LOW-HIGH,
 * in hex, and names addresses to watch. For each pair of hints it prints
 * "executed" and the addresses, on one line of standard error.
 */
#include <qemu-plugin.h>
#include <stdio.h>

#define HINT_OPEN	0x5e002013	/* slti zero, zero, 0x5e0 */
#define HINT_CLOSE	0x5e102013	/* slti zero, zero, 0x5e1 */

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

struct range {
	uint64_t low, high;
};

static struct range *ranges;
static int nr_ranges;
static GHashTable *seen;	/* NULL outside the hints */

static void open_window(unsigned int hart, void *data)
{
	if (!seen)
		seen = g_hash_table_new(NULL, NULL);
}

static void print_address(void *address, void *value, void *data)
{
	fprintf(stderr, " %" PRIxPTR, (uintptr_t)address);
}

static void close_window(unsigned int hart, void *data)
{
	if (!seen)
		return;

	fputs("executed", stderr);
	g_hash_table_foreach(seen, print_address, NULL);
	fputs("\n", stderr);
	g_clear_pointer(&seen, g_hash_table_destroy);
}

static void note_address(unsigned int hart, void *address)
{
	if (seen)
		g_hash_table_add(seen, address);
}

static qemu_plugin_vcpu_udata_cb_t callback_for(uint64_t address, uint32_t code)
{
	if (code == HINT_OPEN || code == HINT_CLOSE)
		return code == HINT_OPEN ? open_window : close_window;

	for (int i = 0; i < nr_ranges; i++) {
		if (address >= ranges[i].low && address < ranges[i].high)
			return note_address;
	}

	return NULL;
}

static void translate(struct qemu_plugin_tb *block, void *data)
{
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		uintptr_t address = qemu_plugin_insn_vaddr(insn);
		qemu_plugin_vcpu_udata_cb_t callback;
		uint32_t code = 0;

		qemu_plugin_insn_data(insn, &code, sizeof(code));
		callback = callback_for(address, GUINT32_FROM_LE(code));
		if (callback)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, callback,
							       QEMU_PLUGIN_CB_NO_REGS,
							       (void *)address);
	}
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	ranges = g_new(struct range, argc);
	for (nr_ranges = 0; nr_ranges < argc; nr_ranges++) {
		struct range *range = &ranges[nr_ranges];

		if (sscanf(argv[nr_ranges], "range=%" SCNx64 "-%" SCNx64,
			   &range->low, &range->high) != 2) {
			fprintf(stderr, "%s is not range=LOW-HIGH\n", argv[nr_ranges]);
			return -1;
		}
	}
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);

	return 0;
}
