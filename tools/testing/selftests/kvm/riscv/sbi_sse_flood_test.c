// SPDX-License-Identifier: GPL-2.0
/*
 * Random SSE calls from vCPUs that all run at once, and then an endless flood.
 *
 * The two software events stay enabled, and each injection has to be followed
 * by a run of their handler. The other events are fair game.
 *
 * Usage: sbi_sse_flood_test [seed [calls]]
 */
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "sse_puppet.h"
#include "ucall_common.h"

#define NR_VCPUS	3
#define add(p, n)	__atomic_add_fetch(p, n, __ATOMIC_SEQ_CST)
#define load(p)		__atomic_load_n(p, __ATOMIC_SEQ_CST)
#define store(p, n)	__atomic_store_n(p, n, __ATOMIC_SEQ_CST)

static struct shared {
	unsigned int seed, calls, arrived, handled, in_handler[NR_EVENTS];
	/* For each vCPU's software event, and last for the global one. */
	unsigned int sent[NR_VCPUS + 1], seen[NR_VCPUS + 1];
	bool flooding;
	struct kvm_random_state rng[NR_VCPUS];
	gpa_t buffer_gpa;
	unsigned long *buffer;
} guest;

static void sse_handler(unsigned long me, unsigned long event);

#define EACH_REGISTER(op)							\
	"	.set	.Loffset, 0\n"						\
	"	.irp	reg, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5\n"	\
	"	" op "	\\reg, .Loffset(sp)\n"					\
	"	.set	.Loffset, .Loffset + 8\n"				\
	"	.endr\n"

/* The guest never leaves S-mode, so a handler can use the stack that it finds. */
static noinline unsigned long entry_point(void)
{
	unsigned long address;

	asm volatile("	lla	%0, 1f\n"
		     "	j	2f\n"
		     "1:	addi	sp, sp, -112\n"
		     EACH_REGISTER("sd")
		     "	mv	a0, a6\n"
		     "	mv	a1, a7\n"
		     "	call	%1\n"
		     EACH_REGISTER("ld")
		     "	addi	sp, sp, 112\n"
		     "	li	a6, %2\n"
		     "	li	a7, %3\n"
		     "	ecall\n"
		     "2:"
		     : "=r" (address) : "i" (sse_handler), "i" (COMPLETE), "i" (SBI_EXT_SSE));

	return address;
}

static long sse(int fid, int event, unsigned long a1, unsigned long a2, unsigned long a3)
{
	return sbi_ecall(SBI_EXT_SSE, fid, event_ids[event], a1, a2, a3, 0, 0).error;
}

static unsigned int below(unsigned int me, unsigned int n)
{
	return kvm_random_u32(&guest.rng[me]) / 256 % n;
}

static void send_to(unsigned int target)
{
	add(&guest.sent[target], 1);
	GUEST_ASSERT_EQ(sse(INJECT, target == NR_VCPUS ? GLOBAL : LOCAL, target, 0, 0), 0);
}

static void random_call(unsigned int me)
{
	unsigned int fid = below(me, NR_FUNCTIONS + 4), event = below(me, LOCAL);
	unsigned int slot = below(me, 16);

	switch (fid) {
	case READ_ATTRS:
	case WRITE_ATTRS:
		/* All vCPUs use the same buffer, and so change it under each other's calls. */
		WRITE_ONCE(guest.buffer[slot], below(me, NR_VCPUS + 1));
		sse(fid, event, below(me, ENTRY_PC), 1 + below(me, 3),
		    guest.buffer_gpa + slot * sizeof(long));
		break;
	case REGISTER:
		sse(fid, event, entry_point(), event, 0);
		break;
	case COMPLETE:
		sse(ENABLE, event, 0, 0, 0);
		break;
	case NR_FUNCTIONS:
		sse(UNMASK, event, 0, 0, 0);
		break;
	case NR_FUNCTIONS + 1 ... NR_FUNCTIONS + 3:
		send_to(below(me, NR_VCPUS + 1));
		break;
	default:
		sse(fid, event, below(me, NR_VCPUS + 1), 0, 0);
	}
}

static void sse_handler(unsigned long me, unsigned long event)
{
	unsigned int slot = event == GLOBAL ? NR_VCPUS : me;

	GUEST_ASSERT_EQ(me, guest_get_vcpuid());
	if (is_global(event))
		GUEST_ASSERT_EQ(add(&guest.in_handler[event], 1), 1);
	if (event >= LOCAL)
		store(&guest.seen[slot], load(&guest.sent[slot]));
	add(&guest.handled, 1);

	for (int i = 0; i <= NR_VCPUS && load(&guest.flooding); i++)
		send_to(i);
	if (!load(&guest.arrived) && below(me, 2))
		random_call(me);
	else if (is_global(event))
		sse(READ_ATTRS, event, STATUS, 1, guest.buffer_gpa);

	if (is_global(event))
		add(&guest.in_handler[event], -1);
}

static void guest_code(unsigned int me)
{
	guest.rng[me] = new_kvm_random_state(guest.seed * NR_VCPUS + me + 1);
	for (int event = LOCAL; event <= (me ? LOCAL : GLOBAL); event++) {
		GUEST_ASSERT_EQ(sse(REGISTER, event, entry_point(), event, 0), 0);
		GUEST_ASSERT_EQ(sse(ENABLE, event, 0, 0, 0), 0);
	}
	GUEST_SYNC(0);

	for (int i = 0; i < guest.calls; i++)
		random_call(me);
	add(&guest.arrived, 1);
	GUEST_SYNC(1);

	/* Nobody sends any more, so whatever is due comes with this call. */
	sse(UNMASK, 0, 0, 0, 0);
	GUEST_SYNC(2);
	GUEST_ASSERT_EQ(load(&guest.seen[me]), load(&guest.sent[me]));
	GUEST_ASSERT_EQ(load(&guest.seen[NR_VCPUS]), load(&guest.sent[NR_VCPUS]));
	GUEST_SYNC(3);

	store(&guest.flooding, true);
	send_to(me);
	GUEST_FAIL("The flood has ended by itself");
}

static pthread_barrier_t barrier;

static void *run_vcpu(void *arg)
{
	struct kvm_vcpu *vcpu = arg;
	struct ucall uc;

	while (!__vcpu_run(vcpu) || (errno == EINTR && !READ_ONCE(vcpu->run->immediate_exit))) {
		if (vcpu->run->exit_reason == KVM_EXIT_INTR)
			continue;
		if (get_ucall(vcpu, &uc) == UCALL_ABORT)
			REPORT_GUEST_ASSERT(uc);
		TEST_ASSERT_EQ(uc.cmd, UCALL_SYNC);
		pthread_barrier_wait(&barrier);
	}
	TEST_ASSERT_EQ(errno, EINTR);

	return NULL;
}

static void ignore(int number)
{
}

/* In KiB. Other programs move it too, so it is only reported. */
static long kernel_memory(void)
{
	FILE *file = fopen("/proc/meminfo", "r");
	char line[128], name[64];
	long total = 0, size;

	TEST_ASSERT(file, "Cannot read /proc/meminfo");
	while (fgets(line, sizeof(line), file) && sscanf(line, "%63[^:]: %ld", name, &size) == 2) {
		if (!strcmp(name, "SUnreclaim") || !strcmp(name, "VmallocUsed"))
			total += size;
	}
	fclose(file);

	return total;
}

/* It has the same hart IDs, and takes any event that strays into it. */
static void create_bystander(struct puppet *p)
{
	puppet_create(p);
	for (int i = 0; i < NR_HARTS; i++) {
		vcpu_set_reg(p->vcpus[i], UNMASKED_REG, 1);
		for (int event = 0; event < NR_EVENTS; event++)
			vcpu_set_reg(p->vcpus[i], EVENT_REG(event, state), ENABLED);
		puppet_point(p->vcpus[i], AT_STOP, KVM_RISCV_MODE_S);
	}
}

static void check_bystander(struct puppet *p)
{
	for (int i = 0; i < NR_HARTS; i++) {
		for (int event = 0; event < NR_EVENTS; event++) {
			TEST_ASSERT_EQ(vcpu_get_reg(p->vcpus[i], EVENT_REG(event, state)), ENABLED);
			TEST_ASSERT_EQ(vcpu_get_reg(p->vcpus[i], EVENT_REG(event, pending)), 0);
		}
		TEST_ASSERT_EQ(puppet_run(p->vcpus[i]), AT_STOP);
	}
}

int main(int argc, char **argv)
{
	struct kvm_vcpu *vcpus[NR_VCPUS];
	pthread_t threads[NR_VCPUS];
	struct puppet bystander;
	struct shared *shared;
	unsigned int handled;
	struct kvm_vm *vm;
	gva_t buffer;
	long memory;

	guest.seed = argc > 1 ? atoi_non_negative("seed", argv[1]) : time(NULL) % 1000000;
	guest.calls = argc > 2 ? atoi_positive("calls", argv[2]) : 20000;
	create_bystander(&bystander);

	vm = vm_create_with_vcpus(NR_VCPUS, guest_code, vcpus);
	buffer = vm_alloc_page(vm);
	guest.buffer = (void *)buffer;
	guest.buffer_gpa = addr_gva2gpa(vm, buffer);
	sync_global_to_guest(vm, guest);
	shared = addr_gva2hva(vm, (gva_t)&guest);

	signal(SIGUSR1, ignore);
	pthread_barrier_init(&barrier, NULL, NR_VCPUS + 1);
	for (int i = 0; i < NR_VCPUS; i++) {
		vcpu_set_reg(vcpus[i], RISCV_SBI_EXT_REG(KVM_RISCV_SBI_EXT_SSE), 1);
		vcpu_args_set(vcpus[i], 1, i);
		TEST_ASSERT_EQ(pthread_create(&threads[i], NULL, run_vcpu, vcpus[i]), 0);
	}
	memory = kernel_memory();
	for (int stage = 0; stage < 3; stage++)
		pthread_barrier_wait(&barrier);
	handled = load(&shared->handled);
	pthread_barrier_wait(&barrier);

	while (load(&shared->handled) - handled < guest.calls / 10)
		usleep(10000);
	memory = kernel_memory() - memory;
	check_bystander(&bystander);
	for (int i = 0; i < NR_VCPUS; i++) {
		WRITE_ONCE(vcpus[i]->run->immediate_exit, 1);
		pthread_kill(threads[i], SIGUSR1);
		pthread_join(threads[i], NULL);
	}

	pr_info("seed %u: %u events before the flood, %ld KiB more kernel memory\n",
		guest.seed, handled, memory);
	kvm_vm_free(vm);
	kvm_vm_free(bystander.vm);

	return 0;
}
