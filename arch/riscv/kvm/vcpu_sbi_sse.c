// SPDX-License-Identifier: GPL-2.0-only
/* The calls of the SBI SSE extension. The functions here return SBI error codes. */

#include <linux/kvm_host.h>
#include <linux/moduleparam.h>
#include <linux/nospec.h>
#include <linux/wordpart.h>
#include <asm/kvm_vcpu_sbi.h>
#include <asm/sbi.h>
#include <asm/sse_kvm.h>

static bool sse_by_default __read_mostly;
module_param_named(sse, sse_by_default, bool, 0444);
MODULE_PARM_DESC(sse, "Offer the SBI SSE extension unless the VMM turns it off");

/* Does the specification give this ID a meaning, or leave it to the platform? */
static bool kvm_sbi_sse_id_is_valid(u32 id)
{
	u32 range = id & GENMASK(31, 16);

	if (id == SBI_SSE_EVENT_LOCAL_DOUBLE_TRAP || id == SBI_SSE_EVENT_LOCAL_PMU_OVERFLOW)
		return true;

	return (id & SBI_SSE_EVENT_PLATFORM) &&
	       (range == SBI_SSE_EVENT_LOCAL_HIGH_PRIO_RAS ||
		range == SBI_SSE_EVENT_LOCAL_PMU_OVERFLOW ||
		range == SBI_SSE_EVENT_LOCAL_LOW_PRIO_RAS ||
		range == SBI_SSE_EVENT_LOCAL_SOFTWARE);
}

/* Return an enum kvm_sse_index, or an error. */
static int kvm_sbi_sse_find(struct kvm_vcpu *vcpu, u32 id)
{
	int index = kvm_riscv_sse_index(id);

	if (index < 0)
		return kvm_sbi_sse_id_is_valid(id) ? SBI_ERR_NOT_SUPPORTED : SBI_ERR_INVALID_PARAM;
	if (id == SBI_SSE_EVENT_KVM_PMU_OVERFLOW && !kvm_vcpu_sbi_find_ext(vcpu, SBI_EXT_PMU))
		return SBI_ERR_NOT_SUPPORTED;

	return index;
}

static struct kvm_vcpu *kvm_sbi_sse_hart(struct kvm *kvm, unsigned long hart)
{
	return hart < KVM_MAX_VCPU_IDS ? kvm_get_vcpu_by_id(kvm, hart) : NULL;
}

static enum sbi_sse_state kvm_sbi_sse_state(struct kvm_sse_event *event)
{
	lockdep_assert_held(&event->lock);

	if (event->regs.running_hart != KVM_RISCV_SSE_NO_HART)
		return SBI_SSE_STATE_RUNNING;

	return event->regs.state;
}

/* A range of attributes, and the guest's buffer that starts with the first of them. */
struct kvm_sbi_sse_range {
	u32 base, count;
	gpa_t buffer;
};

static int kvm_sbi_sse_get_range(struct kvm_cpu_context *cp, struct kvm_sbi_sse_range *range)
{
	u32 base = cp->a1, count = cp->a2;

	if (!count)
		return SBI_ERR_INVALID_PARAM;
	if (base >= SBI_SSE_ATTR_MAX || count > SBI_SSE_ATTR_MAX - base)
		return SBI_ERR_BAD_RANGE;
	if (!IS_ALIGNED(cp->a3, sizeof(long)) || (cp->a4 && IS_ENABLED(CONFIG_64BIT)))
		return SBI_ERR_INVALID_ADDRESS;

	range->base = array_index_nospec(base, SBI_SSE_ATTR_MAX);
	range->count = array_index_nospec(count, SBI_SSE_ATTR_MAX - range->base + 1);
	range->buffer = cp->a3 | (gpa_t)cp->a4 << 32;

	return SBI_SUCCESS;
}

static int kvm_sbi_sse_read_attrs(struct kvm_vcpu *vcpu, struct kvm_sse_event *event)
{
	unsigned long attrs[SBI_SSE_ATTR_MAX];
	struct kvm_sbi_sse_range range;
	int ret;

	ret = kvm_sbi_sse_get_range(&vcpu->arch.guest_context, &range);
	if (ret)
		return ret;

	scoped_guard(raw_spinlock, &event->lock) {
		memcpy(attrs, event->words, sizeof(attrs));
		attrs[SBI_SSE_ATTR_STATUS] = kvm_sbi_sse_state(event) | SBI_SSE_STATUS_INJECTABLE;
		if (READ_ONCE(event->regs.pending))
			attrs[SBI_SSE_ATTR_STATUS] |= SBI_SSE_STATUS_PENDING;
	}

	/* The attribute always names a hart, even if the guest has preferred none. */
	if (attrs[SBI_SSE_ATTR_PREFERRED_HART] == KVM_RISCV_SSE_NO_HART)
		attrs[SBI_SSE_ATTR_PREFERRED_HART] =
			(event->vcpu ?: kvm_get_vcpu(vcpu->kvm, 0))->vcpu_id;

	if (kvm_vcpu_write_guest(vcpu, range.buffer, &attrs[range.base],
				 range.count * sizeof(*attrs)))
		return SBI_ERR_INVALID_ADDRESS;

	return SBI_SUCCESS;
}

static int kvm_sbi_sse_check_write(struct kvm_vcpu *vcpu, struct kvm_sse_event *event,
				   unsigned int attr, unsigned long value)
{
	if (attr == SBI_SSE_ATTR_STATUS || attr == SBI_SSE_ATTR_ENTRY_PC ||
	    attr == SBI_SSE_ATTR_ENTRY_ARG || (attr == SBI_SSE_ATTR_PREFERRED_HART && event->vcpu))
		return SBI_ERR_DENIED;

	if (attr >= SBI_SSE_ATTR_INTERRUPTED_SEPC) {
		if (event->regs.running_hart != vcpu->vcpu_id)
			return SBI_ERR_INVALID_STATE;
	} else if (kvm_sbi_sse_state(event) >= SBI_SSE_STATE_ENABLED) {
		return SBI_ERR_INVALID_STATE;
	}

	if (attr == SBI_SSE_ATTR_PREFERRED_HART && !kvm_sbi_sse_hart(vcpu->kvm, value))
		return SBI_ERR_INVALID_PARAM;

	return kvm_riscv_sse_attr_is_valid(attr, value) ? SBI_SUCCESS : SBI_ERR_INVALID_PARAM;
}

/* Write all or none. */
static int kvm_sbi_sse_write_attrs(struct kvm_vcpu *vcpu, struct kvm_sse_event *event)
{
	unsigned long values[SBI_SSE_ATTR_MAX];
	struct kvm_sbi_sse_range range;
	int ret;

	ret = kvm_sbi_sse_get_range(&vcpu->arch.guest_context, &range);
	if (ret)
		return ret;

	if (kvm_vcpu_read_guest(vcpu, range.buffer, values, range.count * sizeof(*values)))
		return SBI_ERR_INVALID_ADDRESS;

	guard(raw_spinlock)(&event->lock);

	for (u32 i = 0; i < range.count; i++) {
		ret = kvm_sbi_sse_check_write(vcpu, event, range.base + i, values[i]);
		if (ret)
			return ret;
	}
	for (u32 i = 0; i < range.count; i++)
		WRITE_ONCE(event->words[range.base + i], values[i]);

	return SBI_SUCCESS;
}

static int kvm_sbi_sse_register(struct kvm_sse_event *event, unsigned long pc, unsigned long arg)
{
	if (!kvm_riscv_sse_attr_is_valid(SBI_SSE_ATTR_ENTRY_PC, pc))
		return SBI_ERR_INVALID_PARAM;

	guard(raw_spinlock)(&event->lock);

	if (kvm_sbi_sse_state(event) != SBI_SSE_STATE_UNUSED)
		return SBI_ERR_INVALID_STATE;

	event->regs.entry_pc = pc;
	event->regs.entry_arg = arg;
	WRITE_ONCE(event->regs.state, SBI_SSE_STATE_REGISTERED);

	return SBI_SUCCESS;
}

static int kvm_sbi_sse_move(struct kvm_sse_event *event, enum sbi_sse_state from,
			    enum sbi_sse_state to)
{
	scoped_guard(raw_spinlock, &event->lock) {
		if (kvm_sbi_sse_state(event) != from)
			return SBI_ERR_INVALID_STATE;

		WRITE_ONCE(event->regs.state, to);
	}
	kvm_riscv_sse_notify(event);

	return SBI_SUCCESS;
}

static int kvm_sbi_sse_inject(struct kvm_vcpu *vcpu, int index, unsigned long hart)
{
	if (kvm_riscv_vcpu_sse_event(vcpu, index)->vcpu)
		vcpu = kvm_sbi_sse_hart(vcpu->kvm, hart);
	if (!vcpu)
		return SBI_ERR_INVALID_PARAM;

	kvm_riscv_sse_raise(kvm_riscv_vcpu_sse_event(vcpu, index));

	return SBI_SUCCESS;
}

/* The functions whose first argument is an event. */
static int kvm_sbi_sse_event_call(struct kvm_vcpu *vcpu, struct kvm_cpu_context *cp)
{
	int index = kvm_sbi_sse_find(vcpu, lower_32_bits(cp->a0));
	struct kvm_sse_event *event;

	if (index < 0)
		return index;

	index = array_index_nospec(index, KVM_SSE_NR_EVENTS);
	event = kvm_riscv_vcpu_sse_event(vcpu, index);

	switch (cp->a6) {
	case SBI_EXT_SSE_READ_ATTRS:
		return kvm_sbi_sse_read_attrs(vcpu, event);
	case SBI_EXT_SSE_WRITE_ATTRS:
		return kvm_sbi_sse_write_attrs(vcpu, event);
	case SBI_EXT_SSE_REGISTER:
		return kvm_sbi_sse_register(event, cp->a1, cp->a2);
	case SBI_EXT_SSE_UNREGISTER:
		return kvm_sbi_sse_move(event, SBI_SSE_STATE_REGISTERED, SBI_SSE_STATE_UNUSED);
	case SBI_EXT_SSE_ENABLE:
		return kvm_sbi_sse_move(event, SBI_SSE_STATE_REGISTERED, SBI_SSE_STATE_ENABLED);
	case SBI_EXT_SSE_DISABLE:
		return kvm_sbi_sse_move(event, SBI_SSE_STATE_ENABLED, SBI_SSE_STATE_REGISTERED);
	default:
		return kvm_sbi_sse_inject(vcpu, index, cp->a1);
	}
}

static int kvm_sbi_sse_set_unmasked(struct kvm_vcpu *vcpu, bool unmasked)
{
	if (READ_ONCE(vcpu->arch.sse.unmasked) == unmasked)
		return unmasked ? SBI_ERR_ALREADY_STARTED : SBI_ERR_ALREADY_STOPPED;

	WRITE_ONCE(vcpu->arch.sse.unmasked, unmasked);
	if (unmasked)
		kvm_make_request(KVM_REQ_SSE, vcpu);

	return SBI_SUCCESS;
}

static int kvm_sbi_ext_sse_handler(struct kvm_vcpu *vcpu, struct kvm_run *run,
				   struct kvm_vcpu_sbi_return *retdata)
{
	struct kvm_cpu_context *cp = &vcpu->arch.guest_context;

	switch (cp->a6) {
	case SBI_EXT_SSE_READ_ATTRS ... SBI_EXT_SSE_DISABLE:
	case SBI_EXT_SSE_INJECT:
		retdata->err_val = kvm_sbi_sse_event_call(vcpu, cp);
		break;
	case SBI_EXT_SSE_COMPLETE:
		if (kvm_riscv_vcpu_sse_complete(vcpu)) {
			/* This call does not return. Cancel out what the caller will do. */
			retdata->err_val = cp->a0;
			retdata->out_val = cp->a1;
			cp->sepc -= 4;
		}
		break;
	case SBI_EXT_SSE_HART_UNMASK:
		retdata->err_val = kvm_sbi_sse_set_unmasked(vcpu, true);
		break;
	case SBI_EXT_SSE_HART_MASK:
		retdata->err_val = kvm_sbi_sse_set_unmasked(vcpu, false);
		break;
	default:
		retdata->err_val = SBI_ERR_NOT_SUPPORTED;
	}

	/* Pairs with kvm_riscv_sse_reset_system(), which another VCPU may just have called. */
	smp_mb();
	if (unlikely(kvm_riscv_vcpu_stopped(vcpu)))
		kvm_riscv_sse_reset_system(vcpu->kvm);

	return 0;
}

static int kvm_sbi_ext_sse_init(struct kvm_vcpu *vcpu)
{
	if (sse_by_default)
		vcpu->arch.sbi_context.ext_status[KVM_RISCV_SBI_EXT_SSE] =
			KVM_RISCV_SBI_EXT_STATUS_ENABLED;

	return 0;
}

const struct kvm_vcpu_sbi_extension vcpu_sbi_ext_sse = {
	.extid_start = SBI_EXT_SSE,
	.extid_end = SBI_EXT_SSE,
	.default_disabled = true,
	.handler = kvm_sbi_ext_sse_handler,
	.init = kvm_sbi_ext_sse_init,
	.reset = kvm_riscv_vcpu_sse_reset,
	.state_reg_subtype = KVM_REG_RISCV_SBI_SSE,
	.get_state_reg_count = kvm_riscv_vcpu_sse_num_regs,
	.get_state_reg = kvm_riscv_vcpu_sse_get_reg,
	.set_state_reg = kvm_riscv_vcpu_sse_set_reg,
};
