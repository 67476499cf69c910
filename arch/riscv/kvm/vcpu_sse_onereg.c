// SPDX-License-Identifier: GPL-2.0-only
/* The state of Supervisor Software Events, as the VMM reads and writes it. */

#include <linux/kvm_host.h>
#include <linux/nospec.h>

#define KVM_SSE_NR_REGS		(sizeof(struct kvm_riscv_sbi_sse) / sizeof(unsigned long))
#define KVM_SSE_FIRST_EVENT	KVM_REG_RISCV_SBI_SSE_REG(local_high_ras)

static_assert(sizeof(struct kvm_riscv_sbi_sse) ==
	      (KVM_SSE_FIRST_EVENT + KVM_SSE_NR_EVENTS * KVM_SSE_EVENT_WORDS) * sizeof(long));

unsigned long kvm_riscv_vcpu_sse_num_regs(struct kvm_vcpu *vcpu)
{
	return KVM_SSE_NR_REGS;
}

static struct kvm_sse_event *kvm_sse_reg_event(struct kvm_vcpu *vcpu, unsigned long reg_num,
					       unsigned int *word)
{
	reg_num = array_index_nospec(reg_num - KVM_SSE_FIRST_EVENT,
				     KVM_SSE_NR_REGS - KVM_SSE_FIRST_EVENT);
	*word = reg_num % KVM_SSE_EVENT_WORDS;

	return kvm_riscv_vcpu_sse_event(vcpu, reg_num / KVM_SSE_EVENT_WORDS);
}

int kvm_riscv_vcpu_sse_get_reg(struct kvm_vcpu *vcpu, unsigned long reg_num,
			       unsigned long reg_size, void *reg_val)
{
	unsigned long *value = reg_val;
	struct kvm_sse_event *event;
	unsigned int word;

	if (reg_size != sizeof(*value))
		return -EINVAL;
	if (reg_num >= KVM_SSE_NR_REGS)
		return -ENOENT;

	if (reg_num == KVM_REG_RISCV_SBI_SSE_REG(unmasked)) {
		*value = READ_ONCE(vcpu->arch.sse.unmasked);
		return 0;
	}

	event = kvm_sse_reg_event(vcpu, reg_num, &word);
	guard(raw_spinlock)(&event->lock);
	*value = READ_ONCE(event->words[word]);

	return 0;
}

/* A hart need not exist: the VMM may create it later. */
static bool kvm_sse_reg_is_valid(struct kvm_sse_event *event, unsigned int word,
				 unsigned long value)
{
	switch (word) {
	case KVM_SSE_WORD(state):
		return value <= SBI_SSE_STATE_ENABLED;
	case KVM_SSE_WORD(pending):
		return value <= 1;
	case KVM_SSE_WORD(preferred_hart):
		return value == KVM_RISCV_SSE_NO_HART || (!event->vcpu && value < KVM_MAX_VCPU_IDS);
	case KVM_SSE_WORD(running_hart):
		return value == KVM_RISCV_SSE_NO_HART ||
		       (event->vcpu ? value == event->vcpu->vcpu_id : value < KVM_MAX_VCPU_IDS);
	default:
		return kvm_riscv_sse_attr_is_valid(word, value);
	}
}

int kvm_riscv_vcpu_sse_set_reg(struct kvm_vcpu *vcpu, unsigned long reg_num,
			       unsigned long reg_size, const void *reg_val)
{
	const unsigned long *value = reg_val;
	struct kvm_sse_event *event;
	unsigned int word;

	if (reg_size != sizeof(*value))
		return -EINVAL;
	if (reg_num >= KVM_SSE_NR_REGS)
		return -ENOENT;

	if (reg_num == KVM_REG_RISCV_SBI_SSE_REG(unmasked)) {
		if (*value > 1)
			return -EINVAL;

		WRITE_ONCE(vcpu->arch.sse.unmasked, *value);
	} else {
		event = kvm_sse_reg_event(vcpu, reg_num, &word);
		if (!kvm_sse_reg_is_valid(event, word, *value))
			return -EINVAL;

		/* As in kvm_riscv_sse_raise(): the VMM may have written an error record. */
		scoped_guard(raw_spinlock, &event->lock)
			xchg(&event->words[word], *value);
		kvm_riscv_sse_notify(event);
	}

	kvm_make_request(KVM_REQ_SSE, vcpu);

	return 0;
}
