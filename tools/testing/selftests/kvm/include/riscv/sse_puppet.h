/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A guest for tests of Supervisor Software Events. It has no MMU and no program.
 * The test sets its registers, and points it at an instruction. Breakpoints fill
 * the rest of its code, so it stops wherever KVM sends it next.
 */
#ifndef SELFTEST_KVM_SSE_PUPPET_H
#define SELFTEST_KVM_SSE_PUPPET_H

#include "kvm_util.h"
#include "processor.h"
#include "sbi.h"

#define SBI_EXT_SSE		0x535345
#define SBI_ERR_INVALID_STATE	-10
#define SBI_ERR_BAD_RANGE	-11

enum {
	READ_ATTRS,
	WRITE_ATTRS,
	REGISTER,
	UNREGISTER,
	ENABLE,
	DISABLE,
	COMPLETE,
	INJECT,
	UNMASK,
	MASK,
	NR_FUNCTIONS,
};

enum {
	STATUS,
	PRIORITY,
	CONFIG,
	PREFERRED_HART,
	ENTRY_PC,
	ENTRY_ARG,
	OLD_SEPC,
	OLD_FLAGS,
	OLD_A6,
	OLD_A7,
	NR_ATTRS,
};

enum { UNUSED, REGISTERED, ENABLED, RUNNING };

#define STATUS_PENDING		BIT(2)
#define STATUS_INJECTABLE	BIT(3)

/* In the order of the registers. */
enum { LOCAL_HIGH, NMI, GLOBAL_HIGH, OVERFLOW, LOCAL_LOW, GLOBAL_LOW, LOCAL, GLOBAL, NR_EVENTS };
static const u32 event_ids[NR_EVENTS] = {
	0x0, 0x4000, 0x8000, 0x14000, 0x100000, 0x108000, 0xffff0000, 0xffff8000,
};

#define NR_SSE_REGS		(sizeof(struct kvm_riscv_sbi_sse) / sizeof(long))
#define EVENT_WORDS		(sizeof(struct kvm_riscv_sbi_sse_event) / sizeof(long))
#define SSE_REG(n)		__kvm_reg_id(KVM_REG_RISCV_SBI_STATE, KVM_REG_RISCV_SBI_SSE, n, \
					     KVM_REG_SIZE_ULONG)
#define UNMASKED_REG		SSE_REG(KVM_REG_RISCV_SBI_SSE_REG(unmasked))
#define EVENT_REG(event, name)	SSE_REG(KVM_REG_RISCV_SBI_SSE_REG(local_high_ras.name) + \
					(event) * EVENT_WORDS)
#define GPR(name)		RISCV_CORE_REG(regs.name)
#define CSR(name)		RISCV_GENERAL_CSR_REG(name)

/* One page each. */
#define CODE			0x10000UL
#define DATA			0x11000UL
#define READ_ONLY		0x12000UL
#define NO_MEMORY		0x13000UL

enum {
	AT_ECALL = CODE,
	AT_WFI = CODE + 0x10,
	AT_SPIN = CODE + 0x20,
	AT_LOAD = CODE + 0x30,
	AT_SEED = CODE + 0x40,
	AT_STOP = CODE + 0x100,
};

#define NR_HARTS		3
static const u32 hart_ids[NR_HARTS] = { 0, 1, 5 };

struct puppet {
	struct kvm_vm *vm;
	struct kvm_vcpu *vcpus[NR_HARTS];
	unsigned long *data;
};

static inline bool is_global(int event)
{
	return event_ids[event] & BIT(15);
}

static inline void puppet_write_code(u32 *code)
{
	for (int i = 0; i < 1024; i++)
		code[i] = 0x90029002;			/* c.ebreak, twice */
	code[(AT_ECALL - CODE) / 4] = 0x00000073;	/* ecall */
	code[(AT_WFI - CODE) / 4] = 0x10500073;		/* wfi */
	code[(AT_SPIN - CODE) / 4] = 0x00b5a023;	/* sw a1, 0(a1) */
	code[(AT_SPIN - CODE) / 4 + 1] = 0x0000006f;	/* j . */
	code[(AT_LOAD - CODE) / 4] = 0x0005a803;	/* lw a6, 0(a1) */
	code[(AT_SEED - CODE) / 4] = 0x01501873;	/* csrrw a6, seed, zero */
	__builtin___clear_cache((char *)code, (char *)&code[1024]);
}

/* Leaves the extension as KVM has it by default. */
static inline void puppet_create_plain(struct puppet *p)
{
	struct kvm_guest_debug debug = { .control = KVM_GUESTDBG_ENABLE };
	struct kvm_mp_state runnable = { .mp_state = KVM_MP_STATE_RUNNABLE };

	p->vm = vm_create_barebones();
	vm_enable_cap(p->vm, KVM_CAP_RISCV_MP_STATE_RESET, 0);
	vm_userspace_mem_region_add(p->vm, VM_MEM_SRC_ANONYMOUS, CODE, 0, 2, 0);
	vm_userspace_mem_region_add(p->vm, VM_MEM_SRC_ANONYMOUS, READ_ONLY, 1, 1, KVM_MEM_READONLY);
	puppet_write_code(addr_gpa2hva(p->vm, CODE));
	p->data = addr_gpa2hva(p->vm, DATA);

	for (int i = 0; i < NR_HARTS; i++) {
		p->vcpus[i] = __vm_vcpu_add(p->vm, hart_ids[i]);
		vcpu_mp_state_set(p->vcpus[i], &runnable);
		vcpu_guest_debug_set(p->vcpus[i], &debug);
	}
}

static inline void puppet_create(struct puppet *p)
{
	puppet_create_plain(p);
	for (int i = 0; i < NR_HARTS; i++)
		TEST_REQUIRE(!__vcpu_set_reg(p->vcpus[i], RISCV_SBI_EXT_REG(KVM_RISCV_SBI_EXT_SSE),
					     1));
}

static inline void copy_reg(struct kvm_vcpu *to, struct kvm_vcpu *from, u64 id)
{
	vcpu_set_reg(to, id, vcpu_get_reg(from, id));
}

/* Move to a new VM. No order may matter, so this is the reverse of the obvious one. */
static inline void puppet_migrate(struct puppet *p)
{
	struct puppet old = *p;

	puppet_create(p);
	memcpy(p->data, old.data, 4096);
	for (int i = NR_HARTS - 1; i >= 0; i--) {
		for (int n = NR_SSE_REGS - 1; n >= 0; n--)
			copy_reg(p->vcpus[i], old.vcpus[i], SSE_REG(n));
		for (u64 id = GPR(pc); id <= RISCV_CORE_REG(mode); id++)
			copy_reg(p->vcpus[i], old.vcpus[i], id);
		copy_reg(p->vcpus[i], old.vcpus[i], CSR(sstatus));
		copy_reg(p->vcpus[i], old.vcpus[i], CSR(sepc));
	}
	kvm_vm_free(old.vm);
}

static inline void puppet_reset(struct kvm_vcpu *vcpu)
{
	struct kvm_mp_state reset = { .mp_state = KVM_MP_STATE_INIT_RECEIVED };

	vcpu_mp_state_set(vcpu, &reset);
}

/* Run to the next breakpoint, and return its address. */
static inline unsigned long puppet_run(struct kvm_vcpu *vcpu)
{
	vcpu_run(vcpu);
	TEST_ASSERT_KVM_EXIT_REASON(vcpu, KVM_EXIT_DEBUG);

	return vcpu_get_reg(vcpu, GPR(pc));
}

static inline void puppet_point(struct kvm_vcpu *vcpu, unsigned long pc, unsigned long mode)
{
	vcpu_set_reg(vcpu, GPR(pc), pc);
	vcpu_set_reg(vcpu, RISCV_CORE_REG(mode), mode);
}

#endif /* SELFTEST_KVM_SSE_PUPPET_H */
