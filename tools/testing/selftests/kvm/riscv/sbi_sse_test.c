// SPDX-License-Identifier: GPL-2.0
/*
 * Supervisor Software Events, where they meet the rest of KVM. The results of
 * the calls themselves are sbi_sse_random_test's business.
 */
#include <pthread.h>

#include "kselftest_harness.h"
#include "sse_puppet.h"

#define SBI_EXT_HSM		0x48534d
#define SBI_EXT_SRST		0x53525354
#define SBI_EXT_SUSP		0x53555350
#define SSE_STANDARD_OVERFLOW	0x10000
#define FLAG_SPELP		BIT(4)
#define STATUS_SPELP		BIT(23)
#define STATUS_BITS		(SR_SIE | SR_SPIE | SR_SPP)

enum { HSM_START, HSM_STOP, HSM_STATUS, HSM_SUSPEND };
enum { HSM_STOPPED = 1, HSM_SUSPENDED = 4 };

#define AFTER_CALL		(AT_ECALL + 4)
#define HANDLER(event)		(AT_STOP + 0x100 + 2 * (event))
#define ARG(event)		(0xa000UL + (event))

/* Each case runs in a process of its own. */
static struct puppet vm;
#define boot			(vm.vcpus[0])
#define other			(vm.vcpus[2])

static void __prepare(struct kvm_vcpu *vcpu, long ext, long fid, const unsigned long *args)
{
	for (int i = 0; i < 6; i++)
		vcpu_set_reg(vcpu, GPR(a0) + i, args[i]);
	vcpu_set_reg(vcpu, GPR(a6), fid);
	vcpu_set_reg(vcpu, GPR(a7), ext);
	puppet_point(vcpu, AT_ECALL, KVM_RISCV_MODE_S);
}

#define ARGS(...)			((unsigned long [6]) { __VA_ARGS__ })
#define prepare(vcpu, ext, fid, ...)	__prepare(vcpu, ext, fid, ARGS(__VA_ARGS__))

/* Make a call that has to return, and return its error. */
static long __call(struct kvm_vcpu *vcpu, long ext, long fid, const unsigned long *args)
{
	__prepare(vcpu, ext, fid, args);
	TEST_ASSERT_EQ(puppet_run(vcpu), AFTER_CALL);

	return vcpu_get_reg(vcpu, GPR(a0));
}

#define call(vcpu, ext, fid, ...)	__call(vcpu, ext, fid, ARGS(__VA_ARGS__))
#define sse(vcpu, ...)			TEST_ASSERT_EQ(call(vcpu, SBI_EXT_SSE, __VA_ARGS__), 0)

static void set_attr(struct kvm_vcpu *vcpu, int event, int attr, unsigned long value)
{
	*vm.data = value;
	sse(vcpu, WRITE_ATTRS, event_ids[event], attr, 1, DATA);
}

static unsigned long status(struct kvm_vcpu *vcpu, int event)
{
	sse(vcpu, READ_ATTRS, event_ids[event], STATUS, 1, DATA);

	return *vm.data & ~STATUS_INJECTABLE;
}

static void subscribe(struct kvm_vcpu *vcpu, int event)
{
	sse(vcpu, REGISTER, event_ids[event], HANDLER(event), ARG(event));
	sse(vcpu, ENABLE, event_ids[event]);
}

static void start(void)
{
	puppet_create(&vm);
	for (int i = 0; i < NR_HARTS; i++) {
		vcpu_set_reg(vm.vcpus[i], RISCV_SBI_EXT_REG(KVM_RISCV_SBI_EXT_SUSP), 1);
		sse(vm.vcpus[i], UNMASK);
	}
}

static void raise_event(struct kvm_vcpu *vcpu, int event)
{
	vcpu_set_reg(vcpu, EVENT_REG(event, pending), 1);
}

static void check_entered(struct kvm_vcpu *vcpu, int event, unsigned long from)
{
	TEST_ASSERT_EQ(vcpu_get_reg(vcpu, GPR(pc)), HANDLER(event));
	TEST_ASSERT_EQ(vcpu_get_reg(vcpu, RISCV_CORE_REG(mode)), KVM_RISCV_MODE_S);
	TEST_ASSERT_EQ(vcpu_get_reg(vcpu, GPR(a6)), vcpu->id);
	TEST_ASSERT_EQ(vcpu_get_reg(vcpu, GPR(a7)), ARG(event));
	TEST_ASSERT_EQ(vcpu_get_reg(vcpu, CSR(sepc)), from);
}

static void take(struct kvm_vcpu *vcpu, int event, unsigned long from)
{
	puppet_run(vcpu);
	check_entered(vcpu, event, from);
}

/* As a handler does, which leaves all but a6 and a7 alone. Returns the next pc. */
static unsigned long complete(struct kvm_vcpu *vcpu)
{
	vcpu_set_reg(vcpu, GPR(a6), COMPLETE);
	vcpu_set_reg(vcpu, GPR(a7), SBI_EXT_SSE);
	vcpu_set_reg(vcpu, GPR(pc), AT_ECALL);

	return puppet_run(vcpu);
}

static void *run_thread(void *vcpu)
{
	puppet_run(vcpu);

	return NULL;
}

static pthread_t run_other(void)
{
	pthread_t thread;

	TEST_ASSERT_EQ(pthread_create(&thread, NULL, run_thread, other), 0);

	return thread;
}

static void wait_for_other(unsigned long state)
{
	do {
		TEST_ASSERT_EQ(call(boot, SBI_EXT_HSM, HSM_STATUS, other->id), 0);
	} while (vcpu_get_reg(boot, GPR(a1)) != state);
}

static void check_reset(struct kvm_vcpu *vcpu, int event)
{
	for (u64 id = EVENT_REG(event, state); id <= EVENT_REG(event, running_hart); id++) {
		bool hart = id == EVENT_REG(event, preferred_hart) ||
			    id == EVENT_REG(event, running_hart);

		TEST_ASSERT_EQ(vcpu_get_reg(vcpu, id), hart ? KVM_RISCV_SSE_NO_HART : 0);
	}
	TEST_ASSERT_EQ(vcpu_get_reg(vcpu, UNMASKED_REG), 0);
}

TEST(off_until_asked_for)
{
	u64 extension = RISCV_SBI_EXT_REG(KVM_RISCV_SBI_EXT_SSE);
	unsigned long value;

	puppet_create_plain(&vm);
	TEST_REQUIRE(!__vcpu_get_reg(boot, extension, &value));
	EXPECT_EQ(get_kvm_param_bool("sse"), value);

	for (int on = 0; on < 2; on++) {
		struct kvm_vcpu *vcpu = vm.vcpus[on];

		vcpu_set_reg(vcpu, extension, on);
		EXPECT_EQ(0, call(vcpu, SBI_EXT_BASE, SBI_EXT_BASE_PROBE_EXT, SBI_EXT_SSE));
		EXPECT_EQ(on, vcpu_get_reg(vcpu, GPR(a1)));
		EXPECT_EQ(on ? 0 : SBI_ERR_NOT_SUPPORTED, call(vcpu, SBI_EXT_SSE, UNMASK));
		EXPECT_EQ(on, !__vcpu_get_reg(vcpu, UNMASKED_REG, &value));
	}
}

/* For both modes, with every setting of SIE, SPIE and SPP. */
TEST(registers_survive)
{
	start();
	subscribe(other, NMI);

	for (int i = 0; i < 16; i++) {
		unsigned long mode = i & 1 ? KVM_RISCV_MODE_S : KVM_RISCV_MODE_U;
		unsigned long bits = (i & 2 ? SR_SIE : 0) | (i & 4 ? SR_SPIE : 0) |
				     (i & 8 ? SR_SPP : 0);

		for (u64 id = GPR(ra); id <= GPR(t6); id++)
			vcpu_set_reg(other, id, ~id);
		vcpu_set_reg(other, CSR(sstatus), bits);
		vcpu_set_reg(other, CSR(sepc), 0x1234);
		puppet_point(other, AT_STOP, mode);

		raise_event(other, NMI);
		take(other, NMI, AT_STOP);
		EXPECT_EQ((i & 1 ? SR_SPP : 0) | (i & 2 ? SR_SPIE : 0),
			  vcpu_get_reg(other, CSR(sstatus)) & STATUS_BITS);

		ASSERT_EQ(AT_STOP, complete(other));
		EXPECT_EQ(mode, vcpu_get_reg(other, RISCV_CORE_REG(mode)));
		EXPECT_EQ(bits, vcpu_get_reg(other, CSR(sstatus)) & STATUS_BITS);
		EXPECT_EQ(0x1234, vcpu_get_reg(other, CSR(sepc)));
		for (u64 id = GPR(ra); id <= GPR(t6); id++)
			EXPECT_EQ(~id, vcpu_get_reg(other, id));
	}
}

/* The second event follows the completion at once, and saves the bit that was restored. */
TEST(spelp_survives)
{
	start();
	subscribe(boot, LOCAL);
	puppet_point(boot, AT_STOP, KVM_RISCV_MODE_S);
	vcpu_set_reg(boot, CSR(sstatus), STATUS_SPELP);
	raise_event(boot, LOCAL);
	take(boot, LOCAL, AT_STOP);
	if (!vcpu_get_reg(boot, EVENT_REG(LOCAL, interrupted_flags)))
		SKIP(return, "the CPU has no landing pads");

	raise_event(boot, LOCAL);
	ASSERT_EQ(HANDLER(LOCAL), complete(boot));
	EXPECT_EQ(FLAG_SPELP, vcpu_get_reg(boot, EVENT_REG(LOCAL, interrupted_flags)));
}

TEST(handler_outside_memory_is_the_guests_fault)
{
	start();
	sse(boot, REGISTER, event_ids[LOCAL], NO_MEMORY);
	sse(boot, ENABLE, event_ids[LOCAL]);
	vcpu_set_reg(boot, CSR(stvec), AT_STOP);
	raise_event(boot, LOCAL);

	EXPECT_EQ(AT_STOP, puppet_run(boot));
	EXPECT_EQ(EXC_INST_ACCESS, vcpu_get_reg(boot, CSR(scause)));
}

TEST(migration_in_nested_handlers)
{
	static const int rising[] = { LOCAL_HIGH, GLOBAL, OVERFLOW, GLOBAL_LOW, LOCAL };
	int depth;

	start();
	set_attr(other, NMI, PRIORITY, 100);
	subscribe(other, NMI);
	for (depth = 0; depth < ARRAY_SIZE(rising); depth++) {
		if (rising[depth] == OVERFLOW && !__vcpu_has_sbi_ext(other, KVM_RISCV_SBI_EXT_PMU))
			SKIP(return, "the guest has no PMU");
		set_attr(other, rising[depth], PRIORITY, 50 - depth);
		subscribe(other, rising[depth]);
	}

	puppet_point(other, AT_STOP, KVM_RISCV_MODE_U);
	for (depth = 0; depth < ARRAY_SIZE(rising); depth++) {
		raise_event(other, rising[depth]);
		puppet_migrate(&vm);
		take(other, rising[depth], depth ? HANDLER(rising[depth - 1]) : AT_STOP);
	}

	raise_event(other, NMI);
	while (--depth) {
		puppet_migrate(&vm);
		complete(other);
		check_entered(other, rising[depth - 1],
			      depth > 1 ? HANDLER(rising[depth - 2]) : AT_STOP);
	}

	complete(other);
	check_entered(other, NMI, AT_STOP);
	EXPECT_EQ(AT_STOP, complete(other));
	EXPECT_EQ(KVM_RISCV_MODE_U, vcpu_get_reg(other, RISCV_CORE_REG(mode)));
}

TEST(bad_register_values)
{
	const struct { u64 id, value; } bad[] = {
		{ UNMASKED_REG, 2 },
		{ EVENT_REG(LOCAL, state), RUNNING },
		{ EVENT_REG(LOCAL, priority), BIT_ULL(32) },
		{ EVENT_REG(LOCAL, config), 2 },
		{ EVENT_REG(LOCAL, preferred_hart), 0 },
		{ EVENT_REG(LOCAL, entry_pc), 1 },
		{ EVENT_REG(LOCAL, interrupted_flags), BIT(6) },
		{ EVENT_REG(LOCAL, pending), 2 },
		{ EVENT_REG(LOCAL, running_hart), 1 },
		{ EVENT_REG(GLOBAL, preferred_hart), BIT_ULL(32) },
		{ EVENT_REG(GLOBAL, running_hart), BIT_ULL(32) },
		{ (UNMASKED_REG & ~KVM_REG_SIZE_MASK) | KVM_REG_SIZE_U8, 0 },
	};

	puppet_create(&vm);
	for (int i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_TRUE(__vcpu_set_reg(boot, bad[i].id, bad[i].value) && errno == EINVAL)
			TH_LOG("case %d", i);
	}
	EXPECT_TRUE(__vcpu_set_reg(boot, SSE_REG(NR_SSE_REGS), 0) && errno == ENOENT);
	check_reset(boot, LOCAL);
	check_reset(boot, GLOBAL);
}

TEST(ends_wfi)
{
	start();
	subscribe(other, LOCAL);
	subscribe(other, GLOBAL);
	sse(boot, MASK);

	for (int event = LOCAL; event <= GLOBAL; event++) {
		pthread_t thread;

		puppet_point(other, AT_WFI, KVM_RISCV_MODE_S);
		thread = run_other();
		wait_for_other(HSM_SUSPENDED);
		if (event == LOCAL)
			sse(boot, INJECT, event_ids[event], other->id);
		else
			raise_event(boot, event);
		pthread_join(thread, NULL);
		check_entered(other, event, AT_WFI + 4);
		complete(other);
	}
}

TEST(ends_hart_suspend)
{
	pthread_t thread;

	start();
	subscribe(other, LOCAL);
	prepare(other, SBI_EXT_HSM, HSM_SUSPEND);
	thread = run_other();
	wait_for_other(HSM_SUSPENDED);
	sse(boot, INJECT, event_ids[LOCAL], other->id);
	pthread_join(thread, NULL);
	check_entered(other, LOCAL, AFTER_CALL);
}

TEST(reaches_a_vcpu_that_spins)
{
	pthread_t thread;

	start();
	subscribe(other, LOCAL);
	vcpu_set_reg(other, GPR(a1), DATA + sizeof(long));
	puppet_point(other, AT_SPIN, KVM_RISCV_MODE_S);
	thread = run_other();
	while (!READ_ONCE(vm.data[1]))
		usleep(1000);

	sse(boot, INJECT, event_ids[LOCAL], other->id);
	pthread_join(thread, NULL);
	check_entered(other, LOCAL, AT_SPIN + 4);
}

/* The exit's result has to land in the interrupted code's register, not in the handler's. */
static void raise_during_exit(unsigned int reason, u64 reg)
{
	struct kvm_run *run = boot->run;
	unsigned long pc = vcpu_get_reg(boot, GPR(pc));

	vcpu_run(boot);
	TEST_ASSERT_KVM_EXIT_REASON(boot, reason);
	raise_event(boot, NMI);
	if (reason == KVM_EXIT_MMIO)
		memcpy(run->mmio.data, &(u32){ 42 }, sizeof(u32));
	else if (reason == KVM_EXIT_RISCV_SBI)
		run->riscv_sbi.ret[0] = 42;
	else
		run->riscv_csr.ret_value = 42;

	take(boot, NMI, pc + 4);
	TEST_ASSERT_EQ(complete(boot), pc + 4);
	TEST_ASSERT_EQ(vcpu_get_reg(boot, reg), 42);
}

TEST(waits_for_mmio_exit)
{
	start();
	subscribe(boot, NMI);
	vcpu_set_reg(boot, GPR(a1), NO_MEMORY);
	puppet_point(boot, AT_LOAD, KVM_RISCV_MODE_S);
	raise_during_exit(KVM_EXIT_MMIO, GPR(a6));
}

TEST(waits_for_sbi_exit)
{
	start();
	subscribe(boot, NMI);
	prepare(boot, SBI_EXT_EXPERIMENTAL_START, 0);
	raise_during_exit(KVM_EXIT_RISCV_SBI, GPR(a0));
}

TEST(waits_for_csr_exit)
{
	start();
	if (!__vcpu_has_isa_ext(boot, KVM_RISCV_ISA_EXT_ZKR))
		SKIP(return, "the guest has no seed CSR");

	subscribe(boot, NMI);
	puppet_point(boot, AT_SEED, KVM_RISCV_MODE_S);
	raise_during_exit(KVM_EXIT_RISCV_CSR, GPR(a6));
}

/* The hart stops in the handler of a global event that prefers it, and is pending again. */
TEST(hart_stop)
{
	pthread_t thread;

	start();
	subscribe(other, LOCAL);
	set_attr(other, GLOBAL, PREFERRED_HART, other->id);
	subscribe(other, GLOBAL);
	sse(boot, INJECT, event_ids[GLOBAL]);
	take(other, GLOBAL, AFTER_CALL);
	sse(boot, INJECT, event_ids[GLOBAL]);

	prepare(other, SBI_EXT_HSM, HSM_STOP);
	thread = run_other();
	puppet_point(boot, AT_WFI, KVM_RISCV_MODE_S);
	ASSERT_EQ(HANDLER(GLOBAL), puppet_run(boot));
	/* The event may have come before the WFI. */
	vcpu_set_reg(boot, CSR(sepc), AT_STOP);
	complete(boot);

	wait_for_other(HSM_STOPPED);
	sse(boot, INJECT, event_ids[LOCAL], other->id);
	ASSERT_EQ(0, call(boot, SBI_EXT_HSM, HSM_START, other->id, AT_STOP));
	pthread_join(thread, NULL);
	EXPECT_EQ(AT_STOP, vcpu_get_reg(other, GPR(pc)));
	check_reset(other, LOCAL);
	EXPECT_EQ(ENABLED, status(boot, GLOBAL));
}

TEST(preferred_hart_stopped_by_the_vmm)
{
	struct kvm_mp_state stopped = { .mp_state = KVM_MP_STATE_STOPPED };

	start();
	set_attr(boot, GLOBAL, PREFERRED_HART, other->id);
	subscribe(boot, GLOBAL);
	sse(boot, INJECT, event_ids[GLOBAL]);
	vcpu_mp_state_set(other, &stopped);
	take(boot, GLOBAL, AFTER_CALL);
}

TEST(system_suspend)
{
	struct kvm_mp_state stopped = { .mp_state = KVM_MP_STATE_STOPPED };

	start();
	subscribe(boot, LOCAL);
	subscribe(boot, GLOBAL);
	for (int i = 1; i < NR_HARTS; i++)
		vcpu_mp_state_set(vm.vcpus[i], &stopped);

	prepare(boot, SBI_EXT_SUSP, 0, 0, AT_STOP);
	vcpu_run(boot);
	TEST_ASSERT_KVM_EXIT_REASON(boot, KVM_EXIT_RISCV_SBI);
	raise_event(boot, LOCAL);
	raise_event(boot, GLOBAL);

	EXPECT_EQ(AT_STOP, puppet_run(boot));
	check_reset(boot, LOCAL);
	EXPECT_EQ(ENABLED | STATUS_PENDING, status(boot, GLOBAL));
}

TEST(system_reset)
{
	start();
	subscribe(boot, LOCAL);
	subscribe(boot, GLOBAL);
	prepare(other, SBI_EXT_SRST, 0, 1);
	vcpu_run(other);
	TEST_ASSERT_KVM_EXIT_REASON(other, KVM_EXIT_SYSTEM_EVENT);
	check_reset(boot, LOCAL);
	check_reset(boot, GLOBAL);
}

TEST(reset_by_the_vmm)
{
	start();
	subscribe(other, LOCAL);
	subscribe(other, GLOBAL);
	puppet_reset(other);
	check_reset(other, LOCAL);
	EXPECT_EQ(ENABLED, status(boot, GLOBAL));
	puppet_reset(boot);
	check_reset(boot, GLOBAL);
}

TEST(counter_overflow)
{
	unsigned long counter;

	start();
	EXPECT_EQ(SBI_ERR_NOT_SUPPORTED,
		  call(boot, SBI_EXT_SSE, REGISTER, SSE_STANDARD_OVERFLOW, AT_STOP));
	if (call(boot, SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_CFG_MATCH, 0, 1, 0, SBI_PMU_HW_CPU_CYCLES))
		SKIP(return, "the guest cannot count cycles");

	counter = vcpu_get_reg(boot, GPR(a1));
	subscribe(boot, OVERFLOW);
	for (int round = 0; round < 3; round++) {
		sse(boot, MASK);
		ASSERT_EQ(0, call(boot, SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_START, counter, 1,
				  SBI_PMU_START_FLAG_SET_INIT_VALUE, -1000000));
		vcpu_set_reg(boot, UNMASKED_REG, 1);
		vcpu_set_reg(boot, GPR(a1), DATA);
		puppet_point(boot, AT_SPIN, KVM_RISCV_MODE_U);
		ASSERT_EQ(HANDLER(OVERFLOW), puppet_run(boot));
		EXPECT_FALSE(vcpu_get_reg(boot, CSR(sip)) & BIT(IRQ_PMU_OVF));

		ASSERT_EQ(0, call(boot, SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_STOP, counter, 1));
		vcpu_set_reg(boot, CSR(sepc), AT_STOP);
		ASSERT_EQ(AT_STOP, complete(boot));
	}
}

TEST(interrupt_once_unregistered)
{
	unsigned long counter;

	start();
	if (!__vcpu_has_isa_ext(boot, KVM_RISCV_ISA_EXT_SSCOFPMF) ||
	    call(boot, SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_CFG_MATCH, 0, 1, 0, SBI_PMU_HW_CPU_CYCLES))
		SKIP(return, "the guest has no overflow interrupt");

	counter = vcpu_get_reg(boot, GPR(a1));
	sse(boot, REGISTER, event_ids[OVERFLOW], AT_STOP);
	sse(boot, UNREGISTER, event_ids[OVERFLOW]);
	ASSERT_EQ(0, call(boot, SBI_EXT_PMU, SBI_EXT_PMU_COUNTER_START, counter, 1,
			  SBI_PMU_START_FLAG_SET_INIT_VALUE, -1000000));
	while (!(vcpu_get_reg(boot, CSR(sip)) & BIT(IRQ_PMU_OVF)))
		ASSERT_EQ(UNUSED, status(boot, OVERFLOW));
}

TEST(no_overflow_event_without_a_pmu)
{
	puppet_create(&vm);
	__vcpu_set_reg(boot, RISCV_SBI_EXT_REG(KVM_RISCV_SBI_EXT_PMU), 0);
	EXPECT_EQ(SBI_ERR_NOT_SUPPORTED,
		  call(boot, SBI_EXT_SSE, REGISTER, event_ids[OVERFLOW], AT_STOP));
}

TEST_HARNESS_MAIN
