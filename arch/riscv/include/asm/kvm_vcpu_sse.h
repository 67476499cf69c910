/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __KVM_VCPU_RISCV_SSE_H
#define __KVM_VCPU_RISCV_SSE_H

#include <linux/kvm.h>
#include <linux/spinlock_types.h>
#include <asm/sbi.h>

struct kvm;
struct kvm_vcpu;

/* In the order of their IDs, which decides between equal priorities. */
enum kvm_sse_index {
	KVM_SSE_LOCAL_HIGH_RAS,
	KVM_SSE_NMI,
	KVM_SSE_GLOBAL_HIGH_RAS,
	KVM_SSE_PMU_OVERFLOW,
	KVM_SSE_LOCAL_LOW_RAS,
	KVM_SSE_GLOBAL_LOW_RAS,
	KVM_SSE_LOCAL_SOFTWARE,
	KVM_SSE_GLOBAL_SOFTWARE,
	KVM_SSE_NR_EVENTS,
};

#define KVM_SSE_NR_GLOBAL	3
#define KVM_SSE_NR_LOCAL	(KVM_SSE_NR_EVENTS - KVM_SSE_NR_GLOBAL)

#define KVM_SSE_EVENT_WORDS	(sizeof(struct kvm_riscv_sbi_sse_event) / sizeof(unsigned long))
#define KVM_SSE_WORD(name)	(offsetof(struct kvm_riscv_sbi_sse_event, name) / sizeof(long))

/**
 * struct kvm_sse_event - a global event, or one VCPU's local event
 * @lock: for changes to @regs. An interrupt may set "pending", and does not take it.
 * @kvm: the VM
 * @vcpu: whose it is, or NULL if it is global
 * @regs: its state. That stays ENABLED while "running_hart" handles it.
 * @words: the same, by register number. The first are the attributes, by their IDs.
 */
struct kvm_sse_event {
	raw_spinlock_t lock;
	struct kvm *kvm;
	struct kvm_vcpu *vcpu;
	union {
		struct kvm_riscv_sbi_sse_event regs;
		unsigned long words[KVM_SSE_EVENT_WORDS];
	};
};

struct kvm_vcpu_sse {
	bool unmasked;
	struct kvm_sse_event local[KVM_SSE_NR_LOCAL];
	/* These and the VM's global ones, by enum kvm_sse_index. */
	struct kvm_sse_event *events[KVM_SSE_NR_EVENTS];
};

#define kvm_riscv_vcpu_sse_event(vcpu, index)	((vcpu)->arch.sse.events[index])

int kvm_riscv_sse_index(u32 id);
bool kvm_riscv_sse_attr_is_valid(unsigned int attr, unsigned long value);
void kvm_riscv_sse_notify(struct kvm_sse_event *event);
void kvm_riscv_sse_reroute(struct kvm *kvm);
void kvm_riscv_sse_raise(struct kvm_sse_event *event);
void kvm_riscv_vcpu_sse_deliver(struct kvm_vcpu *vcpu);
bool kvm_riscv_vcpu_sse_complete(struct kvm_vcpu *vcpu);

void kvm_riscv_vcpu_sse_reset(struct kvm_vcpu *vcpu);
void kvm_riscv_sse_reset_globals(struct kvm *kvm);
void kvm_riscv_sse_reset_system(struct kvm *kvm);
void kvm_riscv_vcpu_sse_init(struct kvm_vcpu *vcpu);
void kvm_riscv_sse_init_vm(struct kvm *kvm);

unsigned long kvm_riscv_vcpu_sse_num_regs(struct kvm_vcpu *vcpu);
int kvm_riscv_vcpu_sse_get_reg(struct kvm_vcpu *vcpu, unsigned long reg_num,
			       unsigned long reg_size, void *reg_val);
int kvm_riscv_vcpu_sse_set_reg(struct kvm_vcpu *vcpu, unsigned long reg_num,
			       unsigned long reg_size, const void *reg_val);

#endif /* __KVM_VCPU_RISCV_SSE_H */
