/* SPDX-License-Identifier: GPL-2.0 */
/* Small BPF programs and their maps, without libbpf. */
#ifndef SSE_SELFTEST_PROGRAM_H
#define SSE_SELFTEST_PROGRAM_H

#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NO_BPF		"needs root and CONFIG_BPF_EVENTS"
#define STACK_DEPTH	32
/* In the BTF of program_load_function() */
#define FUNCTION_ID	3

#define INSN_SET(reg, value)	{ BPF_ALU64 | BPF_MOV | BPF_K, reg, .imm = (value) }
#define INSN_EXIT		{ BPF_JMP | BPF_EXIT }

static inline bool have_bpf(void)
{
	return !access("/proc/sys/kernel/unprivileged_bpf_disabled", W_OK);
}

static inline int bpf_call(enum bpf_cmd command, union bpf_attr *attr)
{
	return syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* @attr has the type, and whatever else that type needs. */
static inline int program_load(union bpf_attr *attr, const struct bpf_insn *code, size_t size)
{
	attr->insn_cnt = size / sizeof(*code);
	attr->insns = (uintptr_t)code;
	attr->license = (uintptr_t)"GPL";

	return bpf_call(BPF_PROG_LOAD, attr);
}

static inline int stack_map_create(void)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = BPF_MAP_TYPE_STACK_TRACE;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = STACK_DEPTH * sizeof(uint64_t);
	attr.max_entries = 16;

	return bpf_call(BPF_MAP_CREATE, &attr);
}

/* Remove one stack from the map. Returns false if there is none. */
static inline bool stack_map_take(int map, uint64_t stack[STACK_DEPTH])
{
	union bpf_attr attr;
	uint32_t id;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = map;
	attr.next_key = (uintptr_t)&id;
	if (bpf_call(BPF_MAP_GET_NEXT_KEY, &attr))
		return false;

	attr.key = (uintptr_t)&id;
	attr.value = (uintptr_t)stack;
	if (bpf_call(BPF_MAP_LOOKUP_ELEM, &attr))
		return false;

	attr.value = 0;

	return !bpf_call(BPF_MAP_DELETE_ELEM, &attr);
}

/* A program that puts the kernel's stack in @map, and lets the sample through. */
static inline int program_load_stack_saver(enum bpf_prog_type type, int map)
{
	const struct bpf_insn code[] = {
		{ BPF_LD | BPF_DW | BPF_IMM, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = map }, {},
		INSN_SET(BPF_REG_3, BPF_F_REUSE_STACKID),
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_stackid },
		INSN_SET(BPF_REG_0, 1),
		INSN_EXIT,
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = type;

	return program_load(&attr, code, sizeof(code));
}

static inline uint64_t program_misses(int program)
{
	struct bpf_prog_info info = {};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.info.bpf_fd = program;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;

	return bpf_call(BPF_OBJ_GET_INFO_BY_FD, &attr) ? 0 : info.recursion_misses;
}

/* An empty program for a raw tracepoint. Its BTF, "int f(void)", lets another attach to it. */
static inline int program_load_function(void)
{
	static const struct bpf_insn code[] = { INSN_SET(BPF_REG_0, 0), INSN_EXIT };
	static const struct bpf_func_info function = { .type_id = FUNCTION_ID };
	static const struct {
		struct btf_header header;
		uint32_t types[10];
		char names[8];
	} btf = {
		{ BTF_MAGIC, BTF_VERSION, 0, sizeof(btf.header), 0, sizeof(btf.types),
		  sizeof(btf.types), sizeof(btf.names) },
		{ 1, BTF_KIND_INT << 24, 4, BTF_INT_SIGNED << 24 | 32,
		  0, BTF_KIND_FUNC_PROTO << 24, 1,
		  5, BTF_KIND_FUNC << 24, 2 },
		"\0int\0f",
	};
	union bpf_attr attr;
	int types, program;

	memset(&attr, 0, sizeof(attr));
	attr.btf = (uintptr_t)&btf;
	attr.btf_size = sizeof(btf);
	types = bpf_call(BPF_BTF_LOAD, &attr);

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.prog_btf_fd = types;
	attr.func_info = (uintptr_t)&function;
	attr.func_info_rec_size = sizeof(function);
	attr.func_info_cnt = 1;
	program = program_load(&attr, code, sizeof(code));
	close(types);

	return program;
}

/* Returns a link, which detaches the program when it is closed. */
static inline int program_attach(int program, const char *tracepoint)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.raw_tracepoint.name = (uintptr_t)tracepoint;
	attr.raw_tracepoint.prog_fd = program;

	return bpf_call(BPF_RAW_TRACEPOINT_OPEN, &attr);
}

/* Have the kernel patch a call to a trampoline into @function. Returns a link. */
static inline int program_add_trampoline(int function)
{
	static const struct bpf_insn code[] = { INSN_SET(BPF_REG_0, 0), INSN_EXIT };
	union bpf_attr attr;
	int program, link;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_TRACING;
	attr.expected_attach_type = BPF_TRACE_FENTRY;
	attr.attach_prog_fd = function;
	attr.attach_btf_id = FUNCTION_ID;
	program = program_load(&attr, code, sizeof(code));
	link = program_attach(program, NULL);
	close(program);

	return link;
}

#endif /* SSE_SELFTEST_PROGRAM_H */
