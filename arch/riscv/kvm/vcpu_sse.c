// SPDX-License-Identifier: GPL-2.0-only
/*
 * Supervisor Software Events for a guest: which VCPU takes which event, and
 * the way into its handler and back.
 *
 * Whatever may have made an event deliverable to a VCPU makes KVM_REQ_SSE
 * afterwards. So a VCPU may look at the events without their locks: if it sees
 * an old value, it will look again.
 */

#include <linux/kvm_host.h>
#include <asm/csr.h>
#include <asm/kvm_nacl.h>
#include <asm/sse_kvm.h>

static const u32 kvm_sse_ids[KVM_SSE_NR_EVENTS] = {
	[KVM_SSE_LOCAL_HIGH_RAS]	= SBI_SSE_EVENT_LOCAL_HIGH_PRIO_RAS,
	[KVM_SSE_NMI]			= SBI_SSE_EVENT_KVM_NMI,
	[KVM_SSE_GLOBAL_HIGH_RAS]	= SBI_SSE_EVENT_GLOBAL_HIGH_PRIO_RAS,
	[KVM_SSE_PMU_OVERFLOW]		= SBI_SSE_EVENT_KVM_PMU_OVERFLOW,
	[KVM_SSE_LOCAL_LOW_RAS]		= SBI_SSE_EVENT_LOCAL_LOW_PRIO_RAS,
	[KVM_SSE_GLOBAL_LOW_RAS]	= SBI_SSE_EVENT_GLOBAL_LOW_PRIO_RAS,
	[KVM_SSE_LOCAL_SOFTWARE]	= SBI_SSE_EVENT_LOCAL_SOFTWARE,
	[KVM_SSE_GLOBAL_SOFTWARE]	= SBI_SSE_EVENT_GLOBAL_SOFTWARE,
};

static_assert(KVM_SSE_WORD(interrupted_a7) == SBI_SSE_ATTR_INTERRUPTED_A7);

/* Return the event's enum kvm_sse_index, or -ENOENT. */
int kvm_riscv_sse_index(u32 id)
{
	for (int i = 0; i < KVM_SSE_NR_EVENTS; i++) {
		if (kvm_sse_ids[i] == id)
			return i;
	}

	return -ENOENT;
}

/* The limits that hold for the guest and the VMM alike. */
bool kvm_riscv_sse_attr_is_valid(unsigned int attr, unsigned long value)
{
	switch (attr) {
	case SBI_SSE_ATTR_PRIORITY:
		return value == (u32)value;
	case SBI_SSE_ATTR_CONFIG:
		return !(value & ~SBI_SSE_CONFIG_ONESHOT);
	case SBI_SSE_ATTR_ENTRY_PC:
		return IS_ALIGNED(value, 2);
	case SBI_SSE_ATTR_INTERRUPTED_FLAGS:
		return value < SBI_SSE_INTERRUPTED_SDT << 1;
	default:
		return true;
	}
}

/* The only VCPU that may take the event, or NULL if any may. */
static struct kvm_vcpu *kvm_sse_target(struct kvm_sse_event *event)
{
	unsigned long hart = READ_ONCE(event->regs.preferred_hart);
	struct kvm_vcpu *vcpu;

	if (event->vcpu || hart == KVM_RISCV_SSE_NO_HART)
		return event->vcpu;

	vcpu = kvm_get_vcpu_by_id(event->kvm, hart);

	return vcpu && !kvm_riscv_vcpu_stopped(vcpu) ? vcpu : NULL;
}

static bool kvm_sse_is_waiting(struct kvm_sse_event *event)
{
	return READ_ONCE(event->regs.pending) &&
	       READ_ONCE(event->regs.state) == SBI_SSE_STATE_ENABLED &&
	       READ_ONCE(event->regs.running_hart) == KVM_RISCV_SSE_NO_HART;
}

/* Call this after a change that may have made the event deliverable. */
void kvm_riscv_sse_notify(struct kvm_sse_event *event)
{
	struct kvm_vcpu *vcpu;

	/* Pairs with itself: of two changes at once, one caller sees both. */
	smp_mb();
	if (!kvm_sse_is_waiting(event))
		return;

	vcpu = kvm_sse_target(event);
	if (vcpu)
		kvm_make_request_and_kick(KVM_REQ_SSE, vcpu);
	else
		kvm_make_all_cpus_request(event->kvm, KVM_REQ_SSE);
}

/* A VCPU has stopped, so the others may take the global events that prefer it. */
void kvm_riscv_sse_reroute(struct kvm *kvm)
{
	for (int i = 0; i < KVM_SSE_NR_GLOBAL; i++)
		kvm_riscv_sse_notify(&kvm->arch.sse_events[i]);
}

/* For a local event, this may be called from an interrupt, but not from an NMI. */
void kvm_riscv_sse_raise(struct kvm_sse_event *event)
{
	/* Even if the event is pending, its handler must see the sender's stores. */
	if (!xchg(&event->regs.pending, 1))
		kvm_riscv_sse_notify(event);
}

static bool kvm_sse_runs_on(struct kvm_sse_event *event, struct kvm_vcpu *vcpu)
{
	return READ_ONCE(event->regs.running_hart) == vcpu->vcpu_id;
}

static bool kvm_sse_waits_for(struct kvm_sse_event *event, struct kvm_vcpu *vcpu)
{
	return kvm_sse_is_waiting(event) && (kvm_sse_target(event) ?: vcpu) == vcpu;
}

/* The most urgent of the events that run on the VCPU or, if @waiting, wait for it. */
static struct kvm_sse_event *kvm_sse_most_urgent(struct kvm_vcpu *vcpu, bool waiting)
{
	struct kvm_sse_event *best = NULL;

	for (int i = 0; i < KVM_SSE_NR_EVENTS; i++) {
		struct kvm_sse_event *event = kvm_riscv_vcpu_sse_event(vcpu, i);

		if (!kvm_sse_runs_on(event, vcpu) && !(waiting && kvm_sse_waits_for(event, vcpu)))
			continue;
		if (!best || READ_ONCE(event->regs.priority) < READ_ONCE(best->regs.priority))
			best = event;
	}

	return best;
}

/* @to, with its bit @to_bit as @from has @from_bit. */
static unsigned long copy_bit(unsigned long to, unsigned long to_bit,
			      unsigned long from, unsigned long from_bit)
{
	return from & from_bit ? to | to_bit : to & ~to_bit;
}

static void kvm_sse_write_csrs(struct kvm_vcpu *vcpu, unsigned long vsstatus, unsigned long vsepc)
{
	ncsr_write(CSR_VSSTATUS, vsstatus);
	ncsr_write(CSR_VSEPC, vsepc);

	/* That CPU has the old values, so kvm_arch_vcpu_load() must not trust it. */
	if (vcpu->arch.last_exit_cpu != vcpu->cpu)
		vcpu->arch.last_exit_cpu = -1;
}

/* The host's sstatus has the guest's mode in SPP, and its landing pad state in SPELP. */
static void kvm_sse_enter(struct kvm_vcpu *vcpu, struct kvm_riscv_sbi_sse_event *regs)
{
	struct kvm_cpu_context *cp = &vcpu->arch.guest_context;
	unsigned long flags, status = ncsr_read(CSR_VSSTATUS);

	flags = copy_bit(0, SBI_SSE_INTERRUPTED_SPP, status, SR_SPP);
	flags = copy_bit(flags, SBI_SSE_INTERRUPTED_SPIE, status, SR_SPIE);
	flags = copy_bit(flags, SBI_SSE_INTERRUPTED_SPELP, status, SR_SPELP);
	regs->interrupted_flags = flags;
	regs->interrupted_sepc = ncsr_read(CSR_VSEPC);
	regs->interrupted_a6 = cp->a6;
	regs->interrupted_a7 = cp->a7;

	status = copy_bit(status, SR_SPP, cp->sstatus, SR_SPP);
	status = copy_bit(status, SR_SPELP, cp->sstatus, SR_SPELP);
	status = copy_bit(status, SR_SPIE, status, SR_SIE);
	kvm_sse_write_csrs(vcpu, status & ~SR_SIE, cp->sepc);

	cp->sstatus = (cp->sstatus | SR_SPP) & ~SR_SPELP;
	cp->sepc = regs->entry_pc;
	cp->a6 = vcpu->vcpu_id;
	cp->a7 = regs->entry_arg;
}

static void kvm_sse_leave(struct kvm_vcpu *vcpu, struct kvm_riscv_sbi_sse_event *regs)
{
	struct kvm_cpu_context *cp = &vcpu->arch.guest_context;
	unsigned long flags = regs->interrupted_flags, status = ncsr_read(CSR_VSSTATUS);

	cp->sstatus = copy_bit(cp->sstatus, SR_SPP, status, SR_SPP);
	cp->sstatus = copy_bit(cp->sstatus, SR_SPELP, status, SR_SPELP);
	cp->sepc = ncsr_read(CSR_VSEPC);
	cp->a6 = regs->interrupted_a6;
	cp->a7 = regs->interrupted_a7;

	status = copy_bit(status, SR_SIE, status, SR_SPIE);
	status = copy_bit(status, SR_SPIE, flags, SBI_SSE_INTERRUPTED_SPIE);
	status = copy_bit(status, SR_SPP, flags, SBI_SSE_INTERRUPTED_SPP);
	status = copy_bit(status, SR_SPELP, flags, SBI_SSE_INTERRUPTED_SPELP);
	kvm_sse_write_csrs(vcpu, status, regs->interrupted_sepc);
}

/* Serve KVM_REQ_SSE. The VCPU is loaded, and between two instructions. */
void kvm_riscv_vcpu_sse_deliver(struct kvm_vcpu *vcpu)
{
	struct kvm_sse_event *event;

	if (!READ_ONCE(vcpu->arch.sse.unmasked))
		return;

	event = kvm_sse_most_urgent(vcpu, true);
	if (!event || kvm_sse_runs_on(event, vcpu))
		return;

	guard(raw_spinlock)(&event->lock);

	/* Another VCPU has taken or changed it. Retry from the run loop, which can be preempted. */
	if (kvm_sse_most_urgent(vcpu, true) != event) {
		kvm_make_request(KVM_REQ_SSE, vcpu);
		return;
	}

	WRITE_ONCE(event->regs.running_hart, vcpu->vcpu_id);
	xchg(&event->regs.pending, 0);
	kvm_sse_enter(vcpu, &event->regs);
}

static void kvm_sse_finish(struct kvm_sse_event *event)
{
	lockdep_assert_held(&event->lock);

	if (event->regs.config & SBI_SSE_CONFIG_ONESHOT)
		WRITE_ONCE(event->regs.state, SBI_SSE_STATE_REGISTERED);
	WRITE_ONCE(event->regs.running_hart, KVM_RISCV_SSE_NO_HART);
}

/* Resume what the innermost handler has interrupted. Return false if none runs. */
bool kvm_riscv_vcpu_sse_complete(struct kvm_vcpu *vcpu)
{
	struct kvm_sse_event *event = kvm_sse_most_urgent(vcpu, false);

	if (!event)
		return false;

	scoped_guard(raw_spinlock, &event->lock) {
		/* Another VCPU may have reset the system. */
		if (!kvm_sse_runs_on(event, vcpu))
			return false;

		kvm_sse_leave(vcpu, &event->regs);
		kvm_sse_finish(event);
	}

	/* The event may have been raised again, and those less urgent may be waiting. */
	kvm_riscv_sse_notify(event);
	kvm_make_request(KVM_REQ_SSE, vcpu);

	return true;
}

static void kvm_sse_reset_event(struct kvm_sse_event *event)
{
	guard(raw_spinlock)(&event->lock);

	for (int i = 0; i < KVM_SSE_EVENT_WORDS; i++) {
		bool hart = i == KVM_SSE_WORD(preferred_hart) || i == KVM_SSE_WORD(running_hart);

		WRITE_ONCE(event->words[i], hart ? KVM_RISCV_SSE_NO_HART : 0);
	}
}

/* Mask the VCPU, drop its local events, and pass on the global ones that it held up. */
void kvm_riscv_vcpu_sse_reset(struct kvm_vcpu *vcpu)
{
	WRITE_ONCE(vcpu->arch.sse.unmasked, false);

	for (int i = 0; i < KVM_SSE_NR_LOCAL; i++)
		kvm_sse_reset_event(&vcpu->arch.sse.local[i]);

	/* A VCPU that is only being created does not own its ID yet. */
	if (kvm_get_vcpu_by_id(vcpu->kvm, vcpu->vcpu_id) != vcpu)
		return;

	for (int i = 0; i < KVM_SSE_NR_GLOBAL; i++) {
		struct kvm_sse_event *event = &vcpu->kvm->arch.sse_events[i];

		guard(raw_spinlock)(&event->lock);
		if (kvm_sse_runs_on(event, vcpu))
			kvm_sse_finish(event);
	}
	kvm_riscv_sse_reroute(vcpu->kvm);
}

void kvm_riscv_sse_reset_globals(struct kvm *kvm)
{
	for (int i = 0; i < KVM_SSE_NR_GLOBAL; i++)
		kvm_sse_reset_event(&kvm->arch.sse_events[i]);
}

/* Call this after marking all VCPUs as stopped. */
void kvm_riscv_sse_reset_system(struct kvm *kvm)
{
	struct kvm_vcpu *vcpu;
	unsigned long i;

	/* Either an SSE call that is under way sees that mark, or this undoes the call. */
	smp_mb();

	/* First, so that they are not passed on from each VCPU to all the others. */
	kvm_riscv_sse_reset_globals(kvm);
	kvm_for_each_vcpu(i, vcpu, kvm) {
		kvm_riscv_vcpu_sse_reset(vcpu);
		cond_resched();
	}
}

static void kvm_sse_init_event(struct kvm_sse_event *event, struct kvm *kvm, struct kvm_vcpu *vcpu)
{
	raw_spin_lock_init(&event->lock);
	event->kvm = kvm;
	event->vcpu = vcpu;
	kvm_sse_reset_event(event);
}

void kvm_riscv_vcpu_sse_init(struct kvm_vcpu *vcpu)
{
	struct kvm_sse_event *global = vcpu->kvm->arch.sse_events;
	struct kvm_sse_event *local = vcpu->arch.sse.local;

	for (int i = 0; i < KVM_SSE_NR_LOCAL; i++)
		kvm_sse_init_event(&local[i], vcpu->kvm, vcpu);

	for (int i = 0; i < KVM_SSE_NR_EVENTS; i++) {
		if (kvm_sse_ids[i] & SBI_SSE_EVENT_GLOBAL)
			vcpu->arch.sse.events[i] = global++;
		else
			vcpu->arch.sse.events[i] = local++;
	}
}

void kvm_riscv_sse_init_vm(struct kvm *kvm)
{
	for (int i = 0; i < KVM_SSE_NR_GLOBAL; i++)
		kvm_sse_init_event(&kvm->arch.sse_events[i], kvm, NULL);
}
