// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that keeps each task's real call stack on a single RV64 hart, from the
 * calls, returns and traps that it executes. Whenever the kernel has made a callchain
 * for perf, the plugin notes it beside the stack at the sampled instruction.
 *
 * Each argument is NAME=ADDRESS, in hex, for one of the kernel's symbols below. When the
 * machine stops, each distinct pair gets a line on standard error: "chain", how often it
 * came, the true addresses, "=" and the kernel's. A "t" follows an address that trapped.
 *
 * It does not follow the calls of a KVM guest, a call that a probe simulates, or a
 * change of user stacks other than by longjmp() and by signals on the same stack.
 */
#include <qemu-plugin.h>
#include <stdio.h>

#include "registers.h"

#define FIRMWARE	0x80000000
#define FIRMWARE_SIZE	0x200000
#define PAGE_SIZE	4096ULL
#define SRET		0x10200073
#define EBREAK		0x00100073
#define BREAKPOINT	3
#define SWITCH_SIZE	256
/* From here on, an entry of a callchain is a marker. */
#define CONTEXT_MAX	(-4095ULL)

enum { ZERO, RA, SP, T0 = 5, A0 = 10, A1, A2, PC = 32, SEPC, SCAUSE };

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

enum symbol { ENTRY, ENTRY_END, EVENT, EVENT_END, SWITCH, FORK, EXEC, CALLCHAIN, SYMBOLS };

static const char *const names[SYMBOLS] = {
	"handle_exception", "ret_from_exception_end", "sse_entry", "sse_entry_end",
	"__switch_to", "wake_up_new_task", "start_thread", "get_perf_callchain",
};

static uint64_t symbols[SYMBOLS];

struct frame {
	enum { CALL, CALL_T0, TRAP, SIGNAL } kind;
	uint64_t address;
	/* In user mode, sp at the call or the trap. */
	uint64_t sp;
	/* A trap whose first instruction has yet to run, and one that is a breakpoint. */
	bool pending, breakpoint;
	/* For a call of get_perf_callchain(), the first half of the line. */
	GString *truth;
};

struct task {
	GArray *frames;
	/* If it returns to user mode with another sp, that is a new program or thread. */
	bool fresh;
};

static GHashTable *tasks, *lines;
static struct task *current;
/* The slot in which a kprobe last stepped, and where that instruction is from. */
static uint64_t slot, probe;

static uint64_t reg(unsigned int number)
{
	static const char *const name[] = {
		"zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "fp", "s1", "a0", "a1",
		"a2", "a3", "a4", "a5", "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7",
		"s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6", "pc", "sepc", "scause",
	};
	static struct qemu_plugin_register *handles[G_N_ELEMENTS(name)];

	if (!number)
		return 0;
	if (!handles[number])
		handles[number] = find_register(name[number]);

	return read_register(handles[number]);
}

static uint64_t word_at(uint64_t address)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint64_t value = 0;

	if (qemu_plugin_read_memory_vaddr(address, bytes, sizeof(value)))
		memcpy(&value, bytes->data, sizeof(value));

	return GUINT64_FROM_LE(value);
}

static bool is_user(uint64_t address)
{
	return (int64_t)address >= 0;
}

static struct task *new_task(void)
{
	struct task *task = g_new0(struct task, 1);

	task->frames = g_array_new(false, false, sizeof(struct frame));

	return task;
}

static void free_task(void *task)
{
	g_array_unref(((struct task *)task)->frames);
	g_free(task);
}

/* The innermost frame is number 0. Beyond the outermost there is a trap that matches nothing. */
static struct frame *frame(unsigned int number)
{
	static struct frame none;

	none = (struct frame){ TRAP };

	return number < current->frames->len ?
	       &g_array_index(current->frames, struct frame, current->frames->len - 1 - number) :
	       &none;
}

static void push(int kind, uint64_t address, uint64_t sp)
{
	g_array_append_vals(current->frames, &(struct frame){ kind, address, sp }, 1);
}

static void pop(unsigned int count)
{
	g_array_set_size(current->frames, current->frames->len - MIN(count, current->frames->len));
}

static void pop_through(int kind)
{
	unsigned int number = 0;

	while (frame(number)->kind != kind && number < current->frames->len)
		number++;
	pop(number + 1);
}

/* The number of the innermost such frame but the first, or 0. */
static unsigned int find(uint64_t address, int kind)
{
	for (unsigned int number = 1; number < current->frames->len; number++) {
		if (frame(number)->address == address && frame(number)->kind == kind)
			return number;
	}

	return 0;
}

/* Its arguments are the sample's registers, and whether to unwind the kernel and user mode. */
static void on_callchain(unsigned int hart, void *data)
{
	uint64_t pc = word_at(reg(A0));
	bool kernel = reg(A1), user = reg(A2);
	GString *truth = g_string_new("");
	/* The sample of a tracepoint or a return probe starts at a return address. */
	unsigned int number = find(pc, TRAP) ?: find(pc, CALL);

	for (; number && number < current->frames->len; number++) {
		uint64_t address = frame(number)->address;

		if (address - slot <= 4)
			address += probe - slot;
		if (is_user(address) ? user : kernel)
			g_string_append_printf(truth, " %" PRIx64 "%s", address,
					       frame(number)->kind >= TRAP ? "t" : "");
	}
	frame(0)->truth = truth;
}

static void on_callchain_return(GString *line)
{
	uint64_t entry = reg(A0), count = entry ? word_at(entry) : 0;
	char *text;

	g_string_append(line, " =");
	for (uint64_t i = 1; i <= count; i++) {
		uint64_t address = word_at(entry + 8 * i);

		if (address < CONTEXT_MAX)
			g_string_append_printf(line, " %" PRIx64, address);
	}
	text = g_string_free(line, false);
	g_hash_table_replace(lines, text, g_hash_table_lookup(lines, text) + 1);
}

struct jump {
	uint64_t pc, size;
	int64_t offset;
	unsigned int link, base;
};

static void on_call(unsigned int hart, void *data)
{
	const struct jump *jump = data;
	int kind = jump->link == RA ? CALL : CALL_T0;

	if (jump->link != RA && jump->link != T0)
		return;

	/* QEMU translates a page once for all its mappings. The pc register has the page. */
	if (is_user(jump->pc))
		push(kind, (reg(PC) & -PAGE_SIZE) + jump->pc % PAGE_SIZE + jump->size, reg(SP));
	else
		push(kind, jump->pc + jump->size, 0);
}

/* A return to a hook's trampoline is a tail call of that, as far as the stack goes. */
static void on_indirect(unsigned int hart, void *data)
{
	const struct jump *jump = data;
	uint64_t target = reg(jump->base) + jump->offset;

	if (frame(0)->kind < TRAP && frame(0)->address == target) {
		if (frame(0)->truth)
			on_callchain_return(frame(0)->truth);
		pop(1);
	} else if (frame(0)->kind == CALL_T0 && frame(1)->address == target) {
		/* A BPF trampoline has called the traced function, and returns for it. */
		pop(2);
	} else if (is_user(jump->pc) && jump->base == RA && !jump->link) {
		/* longjmp() */
		for (uint64_t sp = reg(SP); frame(0)->kind != TRAP && frame(0)->sp <= sp; )
			pop(1);
	} else {
		on_call(hart, data);
	}
}

/* An event can come between a trap and its first instruction. */
static void on_trap(unsigned int hart, enum qemu_plugin_discon_type type, uint64_t from,
		    uint64_t to, void *data)
{
	if (to == symbols[ENTRY]) {
		push(TRAP, from, 0);
		frame(0)->pending = true;
	}
}

/* Firmware passes some traps on, and QEMU does not report those. */
static void on_entry(unsigned int hart, void *data)
{
	if (!frame(0)->pending)
		push(TRAP, reg(SEPC), 0);
	*frame(0) = (struct frame){ TRAP, frame(0)->address, reg(SP),
				    .breakpoint = reg(SCAUSE) == BREAKPOINT };
}

static void on_sret(unsigned int hart, void *data)
{
	uint64_t pc = reg(SEPC), sp = reg(SP), code;
	struct frame trap = *frame(0);

	pop_through(TRAP);
	if (!is_user(pc)) {
		code = trap.breakpoint ? word_at(pc) : 0;
		if ((uint32_t)(code >> ((code & 3) == 3 ? 32 : 16)) == EBREAK &&
		    trap.address - slot > 4) {
			slot = pc;
			probe = trap.address;
		}
		return;
	}

	if (sp != trap.sp && current->fresh) {
		pop(current->frames->len);
	} else if (sp < trap.sp) {
		push(SIGNAL, trap.address, trap.sp);
		push(CALL, reg(RA), sp);
	} else if (sp > trap.sp) {
		pop_through(SIGNAL);
	}
	current->fresh = false;
}

static void on_event(unsigned int hart, void *data)
{
	push(TRAP, reg(SEPC), 0);
}

static void on_completion(unsigned int hart, void *data)
{
	pop_through(TRAP);
}

static void on_switch(unsigned int hart, void *data)
{
	/* Nothing has forked the first task. */
	if (!g_hash_table_contains(tasks, (void *)reg(A0)))
		g_hash_table_insert(tasks, (void *)reg(A0), current);
	current = g_hash_table_lookup(tasks, (void *)reg(A1));
}

static void on_fork(unsigned int hart, void *data)
{
	struct task *child = new_task();

	for (int i = current->frames->len - 1; i >= 0 && is_user(frame(i)->address); i--)
		g_array_append_vals(child->frames, frame(i), 1);
	child->fresh = true;
	g_hash_table_insert(tasks, (void *)reg(A0), child);
}

static void on_exec(unsigned int hart, void *data)
{
	current->fresh = true;
}

/* In __switch_to(), the first "mv tp, a1" or "c.sd a1" makes the next task the current one. */
static bool is_switch(uint32_t code)
{
	return code == 0x822e || (code & 0xe01f) == 0xe00c;
}

static void watch(struct qemu_plugin_insn *insn, qemu_plugin_vcpu_udata_cb_t callback,
		  const struct jump *jump)
{
	qemu_plugin_register_vcpu_insn_exec_cb(insn, callback, QEMU_PLUGIN_CB_R_REGS,
					       jump ? g_memdup2(jump, sizeof(*jump)) : NULL);
}

static void watch_insn(struct qemu_plugin_insn *insn)
{
	static const qemu_plugin_vcpu_udata_cb_t at_symbol[SYMBOLS] = {
		[ENTRY] = on_entry, [EVENT] = on_event, [FORK] = on_fork, [EXEC] = on_exec,
		[CALLCHAIN] = on_callchain,
	};
	uint64_t pc = qemu_plugin_insn_vaddr(insn), size = qemu_plugin_insn_size(insn);
	uint32_t code = 0, rd;

	qemu_plugin_insn_data(insn, &code, sizeof(code));
	code = GUINT32_FROM_LE(code);
	rd = code >> 7 & 31;

	for (int i = 0; i < SYMBOLS; i++) {
		if (pc == symbols[i] && at_symbol[i])
			watch(insn, at_symbol[i], NULL);
	}

	if (pc + size == symbols[EVENT_END])
		watch(insn, on_completion, NULL);
	else if (code == SRET && pc >= symbols[ENTRY] && pc < symbols[ENTRY_END])
		watch(insn, on_sret, NULL);
	else if (pc - symbols[SWITCH] < SWITCH_SIZE && is_switch(code))
		watch(insn, on_switch, NULL);
	else if ((code & 0x7f) == 0x6f && rd)				/* jal */
		watch(insn, on_call, &(struct jump){ pc, size, 0, rd });
	else if ((code & 0x707f) == 0x67)				/* jalr */
		watch(insn, on_indirect,
		      &(struct jump){ pc, size, (int32_t)code >> 20, rd, code >> 15 & 31 });
	else if ((code & 0xe07f) == 0x8002 && rd)			/* c.jr, c.jalr */
		watch(insn, on_indirect, &(struct jump){ pc, size, 0, code >> 12 & 1, rd });
}

static void translate(struct qemu_plugin_tb *block, void *data)
{
	if (qemu_plugin_tb_vaddr(block) - FIRMWARE < FIRMWARE_SIZE)
		return;

	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++)
		watch_insn(qemu_plugin_tb_get_insn(block, i));
}

static void print_line(void *line, void *count, void *data)
{
	fprintf(stderr, "chain %" PRIuPTR "%s\n", (uintptr_t)count, (char *)line);
}

static void report(void *data)
{
	g_hash_table_foreach(lines, print_line, NULL);
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	for (int i = 0; i < argc; i++) {
		g_auto(GStrv) parts = g_strsplit(argv[i], "=", 2);
		int which = 0;

		while (which < SYMBOLS && strcmp(parts[0], names[which]))
			which++;
		if (which == SYMBOLS || !parts[1] || info->system.max_vcpus != 1) {
			fputs("needs one hart, and NAME=ADDRESS for each symbol\n", stderr);
			return -1;
		}
		symbols[which] = g_ascii_strtoull(parts[1], NULL, 16);
	}

	tasks = g_hash_table_new_full(NULL, NULL, NULL, free_task);
	lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	current = new_task();
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);
	qemu_plugin_register_vcpu_discon_cb(id, QEMU_PLUGIN_DISCON_ALL, on_trap, NULL);
	qemu_plugin_register_atexit_cb(id, report, NULL);

	return 0;
}
