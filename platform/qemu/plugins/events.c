// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts what SSE events do, from the trap into firmware that
 * delivers one to the return from its completion. The argument is entry=ADDRESS, in
 * hex. When the machine stops, it prints the totals on standard error. An atomic
 * operation is shared if events on another hart have made one on the same cache line.
 */
#include <stdio.h>

#include "ecall.h"

#define FIRMWARE	0x80000000
#define FIRMWARE_SIZE	0x200000
#define EXT_SSE		0x535345
#define COMPLETE	6
#define OPCODE_MASK	0x7f
#define OPCODE_ATOMIC	0x2f
#define FUNCT5_LR	2
#define LINE_SIZE	64

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

struct hart {
	bool in_event, completing;
	uint64_t events, calls, instructions;
	/* Atomic operations in events, by cache line. */
	GHashTable *lines;
	/* What has been done since it was last known whether this is an event. */
	uint64_t unsure_instructions;
	GPtrArray *unsure_lines;
};

static struct hart harts[MAX_HARTS];
static int nr_harts;
static uint64_t entry;

static void on_firmware(unsigned int number, void *length)
{
	harts[number].unsure_instructions += (uintptr_t)length;
}

static void on_other(unsigned int number, void *length)
{
	struct hart *hart = &harts[number];

	if (hart->in_event) {
		hart->instructions += hart->unsure_instructions;
		for (unsigned int i = 0; i < hart->unsure_lines->len; i++) {
			void *line = hart->unsure_lines->pdata[i];

			g_hash_table_insert(hart->lines, line,
					    g_hash_table_lookup(hart->lines, line) + 1);
		}
		hart->in_event = !hart->completing;
		hart->completing = false;
	}
	hart->unsure_instructions = hart->in_event ? (uintptr_t)length : 0;
	if (hart->unsure_lines->len)
		g_ptr_array_set_size(hart->unsure_lines, 0);
}

static void on_entry(unsigned int number, void *length)
{
	harts[number].events++;
	harts[number].in_event = true;
	harts[number].completing = false;
	on_other(number, length);
}

static void on_ecall(unsigned int number, void *data)
{
	struct hart *hart = &harts[number];

	if (hart->in_event) {
		struct sbi_call call = read_sbi_call(number);

		hart->calls++;
		hart->completing = call.extension == EXT_SSE && call.function == COMPLETE;
	}
}

static void on_atomic(unsigned int number, qemu_plugin_meminfo_t info, uint64_t address,
		      void *data)
{
	g_ptr_array_add(harts[number].unsure_lines, (void *)(uintptr_t)(address / LINE_SIZE));
}

static void translate(struct qemu_plugin_tb *block, void *data)
{
	uint64_t start = qemu_plugin_tb_vaddr(block);
	size_t length = qemu_plugin_tb_n_insns(block);
	qemu_plugin_vcpu_udata_cb_t callback = start == entry ? on_entry : on_other;

	if (start - FIRMWARE < FIRMWARE_SIZE)
		callback = on_firmware;
	qemu_plugin_register_vcpu_tb_exec_cb(block, callback, QEMU_PLUGIN_CB_NO_REGS,
					     (void *)length);

	for (size_t i = 0; i < length; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		uint32_t code = 0;

		qemu_plugin_insn_data(insn, &code, sizeof(code));
		code = GUINT32_FROM_LE(code);
		if (code == ECALL)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, on_ecall,
							       QEMU_PLUGIN_CB_R_REGS, NULL);
		else if ((code & OPCODE_MASK) == OPCODE_ATOMIC && code >> 27 != FUNCT5_LR)
			qemu_plugin_register_vcpu_mem_cb(insn, on_atomic, QEMU_PLUGIN_CB_NO_REGS,
							 QEMU_PLUGIN_MEM_W, NULL);
	}
}

static bool is_shared(void *line)
{
	int users = 0;

	for (int i = 0; i < nr_harts; i++)
		users += g_hash_table_contains(harts[i].lines, line);

	return users > 1;
}

static void report(void *data)
{
	unsigned long busy = 0, events = 0, calls = 0, instructions = 0, atomics = 0, shared = 0;

	for (struct hart *hart = harts; hart < harts + nr_harts; hart++) {
		GHashTableIter iter;
		void *line, *count;

		busy += hart->events > 0;
		events += hart->events;
		calls += hart->calls;
		instructions += hart->instructions;
		g_hash_table_iter_init(&iter, hart->lines);
		while (g_hash_table_iter_next(&iter, &line, &count)) {
			atomics += (uintptr_t)count;
			shared += is_shared(line) ? (uintptr_t)count : 0;
		}
	}
	fprintf(stderr, "harts=%lu events=%lu calls=%lu instructions=%lu atomics=%lu shared=%lu\n",
		busy, events, calls, instructions, atomics, shared);
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	if (argc != 1 || sscanf(argv[0], "entry=%" SCNx64, &entry) != 1) {
		fputs("the argument must be entry=ADDRESS\n", stderr);
		return -1;
	}

	for (nr_harts = 0; nr_harts < info->system.max_vcpus; nr_harts++) {
		harts[nr_harts].lines = g_hash_table_new(NULL, NULL);
		harts[nr_harts].unsure_lines = g_ptr_array_new();
	}
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);
	qemu_plugin_register_atexit_cb(id, report, NULL);

	return 0;
}
