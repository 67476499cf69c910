// SPDX-License-Identifier: GPL-2.0
/*
 * Random SSE calls from vCPUs that take turns, against a model of the
 * specification and of the choices in Documentation/virt/kvm/riscv-sse.rst.
 *
 * Usage: sbi_sse_random_test [seed [steps]]
 */
#include <time.h>

#include "sse_puppet.h"

#define NO_HART		KVM_RISCV_SSE_NO_HART
#define STATUS_BITS	(SR_SIE | SR_SPIE | SR_SPP)
#define FLAG_SPP	BIT(0)
#define FLAG_SPIE	BIT(1)
#define FLAG_SPELP	BIT(4)
#define PAGE_WORDS	(4096 / sizeof(long))

struct event {
	unsigned long attrs[NR_ATTRS];	/* Of STATUS, only the state. */
	bool pending;
};

struct hart {
	unsigned long id, pc, mode, a[8], sepc, sstatus;
	bool unmasked;
	struct event local[NR_EVENTS];
	int running[NR_EVENTS], depth;
};

static struct hart harts[NR_HARTS];
static struct event globals[NR_EVENTS];
static unsigned long memory[PAGE_WORDS];
static bool has_pmu;

static struct puppet vm;
static struct kvm_random_state rng;
static unsigned int seed, step, deliveries, deepest, migrations, results_seen;

static unsigned long below(unsigned int n)
{
	return kvm_random_u32(&rng) / 256 % n;
}

#define one_of(...) ({					\
	const unsigned long __all[] = { __VA_ARGS__ };	\
	__all[below(ARRAY_SIZE(__all))];		\
})

static struct event *event_of(struct hart *hart, int n)
{
	return is_global(n) ? &globals[n] : &hart->local[n];
}

static struct hart *find_hart(unsigned long id)
{
	for (int i = 0; i < NR_HARTS; i++) {
		if (harts[i].id == id)
			return &harts[i];
	}

	return NULL;
}

static bool runs(struct hart *hart, int n)
{
	for (int i = 0; i < hart->depth; i++) {
		if (hart->running[i] == n)
			return true;
	}

	return false;
}

static u64 rank(struct hart *hart, int n)
{
	return (u64)event_of(hart, n)->attrs[PRIORITY] << 32 | event_ids[n];
}

static bool model_deliver(struct hart *hart)
{
	int top = hart->depth ? hart->running[hart->depth - 1] : -1, best = top;
	struct event *event;

	for (int n = 0; n < NR_EVENTS && hart->unmasked; n++) {
		unsigned long *attrs = event_of(hart, n)->attrs;

		if (event_of(hart, n)->pending && attrs[STATUS] == ENABLED &&
		    (attrs[PREFERRED_HART] == NO_HART || attrs[PREFERRED_HART] == hart->id) &&
		    (best < 0 || rank(hart, n) < rank(hart, best)))
			best = n;
	}
	if (best == top)
		return false;

	event = event_of(hart, best);
	event->pending = false;
	event->attrs[STATUS] = RUNNING;
	event->attrs[OLD_FLAGS] = (hart->sstatus & SR_SPP ? FLAG_SPP : 0) |
				  (hart->sstatus & SR_SPIE ? FLAG_SPIE : 0);
	event->attrs[OLD_SEPC] = hart->sepc;
	event->attrs[OLD_A6] = hart->a[6];
	event->attrs[OLD_A7] = hart->a[7];

	hart->a[6] = hart->id;
	hart->a[7] = event->attrs[ENTRY_ARG];
	hart->sepc = hart->pc;
	hart->sstatus = (hart->mode == KVM_RISCV_MODE_S ? SR_SPP : 0) |
			(hart->sstatus & SR_SIE ? SR_SPIE : 0);
	hart->mode = KVM_RISCV_MODE_S;
	hart->pc = event->attrs[ENTRY_PC];
	hart->running[hart->depth++] = best;

	deliveries++;
	if (hart->depth > deepest)
		deepest = hart->depth;

	return true;
}

static struct event *model_pop(struct hart *hart)
{
	struct event *event = event_of(hart, hart->running[--hart->depth]);

	event->attrs[STATUS] = event->attrs[CONFIG] ? REGISTERED : ENABLED;

	return event;
}

static void model_complete(struct hart *hart)
{
	unsigned long *attrs = model_pop(hart)->attrs;

	hart->pc = hart->sepc;
	hart->mode = hart->sstatus & SR_SPP ? KVM_RISCV_MODE_S : KVM_RISCV_MODE_U;
	hart->sstatus = (hart->sstatus & SR_SPIE ? SR_SIE : 0) |
			(attrs[OLD_FLAGS] & FLAG_SPIE ? SR_SPIE : 0) |
			(attrs[OLD_FLAGS] & FLAG_SPP ? SR_SPP : 0);
	hart->a[6] = attrs[OLD_A6];
	hart->a[7] = attrs[OLD_A7];
	hart->sepc = attrs[OLD_SEPC];
}

static void model_reset(struct hart *hart)
{
	while (hart->depth)
		model_pop(hart);
	hart->unmasked = false;
	for (int n = 0; n < NR_EVENTS; n++) {
		hart->local[n] = (struct event){ .attrs[PREFERRED_HART] = NO_HART };
		if (hart == harts)
			globals[n] = hart->local[n];
	}

	/* KVM leaves the first vCPU's reset to stand for the whole VM's. */
	for (int i = 1; i < NR_HARTS && hart == harts; i++) {
		int kept = 0;

		for (int at = 0; at < harts[i].depth; at++) {
			if (!is_global(harts[i].running[at]))
				harts[i].running[kept++] = harts[i].running[at];
		}
		harts[i].depth = kept;
	}
}

static long model_write(struct hart *hart, int n, unsigned int attr, unsigned long value)
{
	bool idle = event_of(hart, n)->attrs[STATUS] <= REGISTERED, legal = true;

	switch (attr) {
	case PRIORITY:
		legal = value <= UINT32_MAX;
		break;
	case CONFIG:
		legal = value <= 1;
		break;
	case PREFERRED_HART:
		if (!is_global(n))
			return SBI_ERR_DENIED;
		legal = find_hart(value);
		break;
	case OLD_FLAGS:
		legal = value < 64;
		break;
	case STATUS:
	case ENTRY_PC:
	case ENTRY_ARG:
		return SBI_ERR_DENIED;
	}
	if (attr < OLD_SEPC ? !idle : !runs(hart, n))
		return SBI_ERR_INVALID_STATE;

	return legal ? 0 : SBI_ERR_INVALID_PARAM;
}

static unsigned long model_read(struct hart *hart, int n, unsigned int attr)
{
	struct event *event = event_of(hart, n);

	if (attr == STATUS)
		return event->attrs[attr] | STATUS_INJECTABLE | event->pending * STATUS_PENDING;
	if (attr == PREFERRED_HART && event->attrs[attr] == NO_HART)
		return is_global(n) ? harts[0].id : hart->id;

	return event->attrs[attr];
}

static long model_attrs(struct hart *hart, int n, bool write)
{
	unsigned long address = hart->a[3], end = write ? NO_MEMORY : READ_ONLY;
	u64 base = (u32)hart->a[1], count = (u32)hart->a[2];
	unsigned long values[NR_ATTRS], first = (address - DATA) / sizeof(long);

	if (!count)
		return SBI_ERR_INVALID_PARAM;
	if (base + count > NR_ATTRS)
		return SBI_ERR_BAD_RANGE;
	if (address % sizeof(long) || hart->a[4] || address < DATA || address >= end)
		return SBI_ERR_INVALID_ADDRESS;

	/* What fits is written before KVM finds that the rest does not. */
	for (int i = 0; i < count; i++) {
		if (address + i * sizeof(long) >= end)
			return SBI_ERR_INVALID_ADDRESS;
		if (write)
			values[i] = first + i < PAGE_WORDS ? memory[first + i] : 0;
		else
			memory[first + i] = model_read(hart, n, base + i);
	}

	for (int i = 0; i < count && write; i++) {
		long error = model_write(hart, n, base + i, values[i]);

		if (error)
			return error;
	}
	if (write)
		memcpy(&event_of(hart, n)->attrs[base], values, count * sizeof(long));

	return 0;
}

static long model_move(struct event *event, unsigned long from, unsigned long to)
{
	if (event->attrs[STATUS] != from)
		return SBI_ERR_INVALID_STATE;
	event->attrs[STATUS] = to;

	return 0;
}

/* The event's number, or an error. */
static int model_find(u32 id)
{
	u32 range = id >> 16;

	for (int n = 0; n < NR_EVENTS; n++) {
		if (id == event_ids[n] && (n != OVERFLOW || has_pmu))
			return n;
	}
	if (range != 0 && range != 1 && range != 0x10 && range != 0xffff)
		return SBI_ERR_INVALID_PARAM;

	return id & BIT(14) || id == 1 || id == 0x10000 ? SBI_ERR_NOT_SUPPORTED :
							  SBI_ERR_INVALID_PARAM;
}

static long model_call(struct hart *hart)
{
	unsigned long fid = hart->a[6];
	int n = model_find(hart->a[0]);
	struct event *event;

	if (fid >= NR_FUNCTIONS)
		return SBI_ERR_NOT_SUPPORTED;
	if (fid == COMPLETE)
		return 0;
	if (fid == UNMASK || fid == MASK) {
		bool unmask = fid == UNMASK;

		if (hart->unmasked == unmask)
			return unmask ? SBI_ERR_ALREADY_STARTED : SBI_ERR_ALREADY_STOPPED;
		hart->unmasked = unmask;
		return 0;
	}
	if (n < 0)
		return n;

	event = event_of(hart, n);
	switch (fid) {
	case REGISTER:
		if (hart->a[1] % 2)
			return SBI_ERR_INVALID_PARAM;
		if (event->attrs[STATUS] == UNUSED) {
			event->attrs[ENTRY_PC] = hart->a[1];
			event->attrs[ENTRY_ARG] = hart->a[2];
		}
		return model_move(event, UNUSED, REGISTERED);
	case UNREGISTER:
		return model_move(event, REGISTERED, UNUSED);
	case ENABLE:
		return model_move(event, REGISTERED, ENABLED);
	case DISABLE:
		return model_move(event, ENABLED, REGISTERED);
	case INJECT:
		hart = is_global(n) ? hart : find_hart(hart->a[1]);
		if (!hart)
			return SBI_ERR_INVALID_PARAM;
		event_of(hart, n)->pending = true;
		return 0;
	default:
		return model_attrs(hart, n, fid == WRITE_ATTRS);
	}
}

/* Run to the next breakpoint. */
static void model_run(struct hart *hart)
{
	if (model_deliver(hart) || hart->pc != AT_ECALL)
		return;

	if (hart->a[6] == COMPLETE && hart->depth) {
		model_complete(hart);
	} else {
		hart->a[0] = model_call(hart);
		hart->a[1] = 0;
		hart->pc += 4;
		results_seen |= BIT(-hart->a[0]);
	}
	model_deliver(hart);
}

static void check(const char *what, unsigned long got, unsigned long wanted)
{
	TEST_ASSERT(got == wanted, "seed %u, step %u: %s is %#lx, the model has %#lx",
		    seed, step, what, got, wanted);
}

#define check_reg(vcpu, id, wanted)	check(#id, vcpu_get_reg(vcpu, id), wanted)

static void check_events(struct kvm_vcpu *vcpu, struct hart *hart)
{
	check_reg(vcpu, UNMASKED_REG, hart->unmasked);
	for (int n = 0; n < NR_EVENTS; n++) {
		struct event *event = event_of(hart, n);
		unsigned long state = event->attrs[STATUS], runner = NO_HART;

		for (int i = 0; i < NR_HARTS; i++) {
			if (runs(&harts[i], n) && (is_global(n) || &harts[i] == hart))
				runner = harts[i].id;
		}
		check_reg(vcpu, EVENT_REG(n, state), state == RUNNING ? ENABLED : state);
		check_reg(vcpu, EVENT_REG(n, pending), event->pending);
		check_reg(vcpu, EVENT_REG(n, running_hart), runner);
		for (int attr = PRIORITY; attr < NR_ATTRS; attr++)
			check_reg(vcpu, EVENT_REG(n, state) + attr, event->attrs[attr]);
	}
}

static unsigned long any_word(void)
{
	return (unsigned long)below(1 << 24) << 40 | below(1 << 24) << 20 | below(1 << 20);
}

static unsigned long any_breakpoint(void)
{
	return AT_STOP + 2 * below(1000);
}

static unsigned long any_hart(void)
{
	return below(8) ? hart_ids[below(NR_HARTS)] : one_of(2, 1024, BIT_ULL(32), -1, any_word());
}

/* The upper half of a 32-bit argument does not count. */
static unsigned long as_u32(u32 value)
{
	return below(8) ? value : value | any_word() << 32;
}

/* Leaves out what depends on the CPU: the bits that sepc can hold, and SPELP. */
static unsigned long any_value(unsigned int attr)
{
	if (attr == OLD_SEPC)
		return any_breakpoint();
	if (attr == PREFERRED_HART)
		return any_hart();
	if (!below(8))
		return one_of(2, 64, BIT_ULL(32), any_word() | 64);
	if (attr == OLD_FLAGS)
		return below(64) & ~FLAG_SPELP;

	return attr == CONFIG ? !below(4) : one_of(0, 1, 2, 3, UINT32_MAX);
}

static void choose_range(unsigned long *a)
{
	unsigned int base = one_of(PRIORITY, PRIORITY, OLD_SEPC, below(NR_ATTRS), below(NR_ATTRS));
	unsigned int count = one_of(1, 1, 2, 3, 1 + below(NR_ATTRS - base));
	unsigned int first = below(8) ? below(100) : PAGE_WORDS - 1 - below(4);

	for (int i = 0; i < count && first + i < PAGE_WORDS; i++) {
		memory[first + i] = any_value(base + i);
		vm.data[first + i] = memory[first + i];
	}

	a[1] = as_u32(base);
	a[2] = as_u32(count);
	a[3] = DATA + first * sizeof(long);
	a[4] = 0;

	switch (below(20)) {
	case 0:
		a[1] = as_u32(one_of(NR_ATTRS, -1, -count));
		break;
	case 1:
		a[2] = as_u32(one_of(0, NR_ATTRS + 1, -1, BIT(29)));
		break;
	case 2:
		a[3] = one_of(a[3] + 4, 0, READ_ONLY, NO_MEMORY - 8, NO_MEMORY, -8, a[3] | BIT(62));
		break;
	case 3:
		a[4] = one_of(1, -1);
		break;
	}
}

static void choose_call(unsigned long *a)
{
	a[7] = SBI_EXT_SSE;
	a[6] = one_of(READ_ATTRS, WRITE_ATTRS, WRITE_ATTRS, REGISTER, REGISTER, UNREGISTER, ENABLE,
		      ENABLE, ENABLE, DISABLE, COMPLETE, COMPLETE, INJECT, INJECT, INJECT, UNMASK,
		      one_of(MASK, MASK, NR_FUNCTIONS, BIT_ULL(32) | COMPLETE, -1));
	a[0] = as_u32(below(10) ? event_ids[below(NR_EVENTS)] :
		      one_of(1, 0x10000, 0x20000, 0x24000, event_ids[below(NR_EVENTS)] ^
			     BIT(below(32))));

	if (a[6] == READ_ATTRS || a[6] == WRITE_ATTRS)
		choose_range(a);
	else if (a[6] == REGISTER)
		a[1] = any_breakpoint() + !below(10);
	else if (a[6] == INJECT)
		a[1] = any_hart();
}

static void run(struct kvm_vcpu *vcpu, struct hart *hart)
{
	hart->pc = below(10) ? AT_ECALL : any_breakpoint();
	hart->mode = hart->pc == AT_ECALL || below(2) ? KVM_RISCV_MODE_S : KVM_RISCV_MODE_U;
	hart->sstatus = below(1 << 16) & STATUS_BITS;
	hart->sepc = any_breakpoint();
	for (int i = 0; i < 8; i++)
		hart->a[i] = any_word();
	if (hart->pc == AT_ECALL)
		choose_call(hart->a);

	puppet_point(vcpu, hart->pc, hart->mode);
	vcpu_set_reg(vcpu, CSR(sstatus), hart->sstatus);
	vcpu_set_reg(vcpu, CSR(sepc), hart->sepc);
	for (int i = 0; i < 8; i++)
		vcpu_set_reg(vcpu, GPR(a0) + i, hart->a[i]);

	model_run(hart);
	check("pc", puppet_run(vcpu), hart->pc);
	check("sstatus", vcpu_get_reg(vcpu, CSR(sstatus)) & STATUS_BITS, hart->sstatus);
	check_reg(vcpu, RISCV_CORE_REG(mode), hart->mode);
	check_reg(vcpu, CSR(sepc), hart->sepc);
	for (int i = 0; i < 8; i++)
		check_reg(vcpu, GPR(a0) + i, hart->a[i]);
	for (int i = 0; i < PAGE_WORDS; i++)
		check("memory", vm.data[i], memory[i]);
}

int main(int argc, char **argv)
{
	unsigned int steps = argc > 2 ? atoi_positive("steps", argv[2]) : 10000;

	seed = argc > 1 ? atoi_non_negative("seed", argv[1]) : time(NULL) % 1000000;
	rng = new_kvm_random_state(seed + 1);
	puppet_create(&vm);
	has_pmu = __vcpu_has_sbi_ext(vm.vcpus[0], KVM_RISCV_SBI_EXT_PMU);
	for (int i = 0; i < NR_HARTS; i++) {
		harts[i].id = hart_ids[i];
		model_reset(&harts[i]);
	}

	for (step = 0; step < steps; step++) {
		unsigned int i = below(NR_HARTS), n = below(NR_EVENTS), action = below(2000);

		if (action < 1) {
			puppet_reset(vm.vcpus[i]);
			model_reset(&harts[i]);
		} else if (action < 7) {
			puppet_migrate(&vm);
			migrations++;
		} else if (action < 40) {
			check_events(vm.vcpus[i], &harts[i]);
		} else if (action < 100) {
			vcpu_set_reg(vm.vcpus[i], EVENT_REG(n, pending), 1);
			event_of(&harts[i], n)->pending = true;
		} else {
			run(vm.vcpus[i], &harts[i]);
		}
	}
	for (int i = 0; i < NR_HARTS; i++)
		check_events(vm.vcpus[i], &harts[i]);

	pr_info("seed %u: %u events, %u deep, %u migrations, %u kinds of result\n",
		seed, deliveries, deepest, migrations, __builtin_popcount(results_seen));
	kvm_vm_free(vm.vm);

	return 0;
}
