// SPDX-License-Identifier: GPL-2.0
/* Time a KVM guest's exits, and its events. Under ICOUNT, a nanosecond is an instruction. */
#include <err.h>
#include <stddef.h>
#include <stdio.h>
#include <time.h>

#include "vm.h"

#define ROUNDS		20
#define LOOPS		100
#define REG(type, n)	(KVM_REG_RISCV | KVM_REG_SIZE_U64 | (type) | (n))
#define CORE(name)	REG(KVM_REG_RISCV_CORE, KVM_REG_RISCV_CORE_REG(regs.name))

/* Make the call s2 of the extension s3, s1 times or once, and exit. A handler starts at 4. */
VM_CODE(guest,
	"	.option	norvc\n"
	"	j	0f\n"
	"	li	a6, 6\n"
	"	li	a7, 0x535345\n"
	"	ecall\n"
	"0:	li	t0, 0x5e5e0000\n"
	"1:	mv	a6, s2\n"
	"	mv	a7, s3\n"
	"	li	a0, 0xffff0000\n"
	"	mv	a1, s4\n"
	"	ecall\n"
	"	or	s5, s5, a0\n"
	"	addi	s1, s1, -1\n"
	"	bgtz	s1, 1b\n"
	"	sw	s5, 0(t0)\n"
	"	j	1b");

static struct vm vm;

static bool set(unsigned long id, unsigned long value)
{
	struct kvm_one_reg reg = { .id = id, .addr = (unsigned long)&value };

	return !ioctl(vm.vcpu, KVM_SET_ONE_REG, &reg);
}

static long run(long extension, long function, long second, long loops, long exits)
{
	struct timespec start, end;

	set(CORE(s1), loops);
	set(CORE(s2), function);
	set(CORE(s3), extension);
	set(CORE(s4), second);
	clock_gettime(CLOCK_MONOTONIC, &start);
	while (exits--) {
		if (!vm_run(&vm) || *(int *)vm.run->mmio.data)
			errx(1, "the guest's call %ld of %#lx has failed", function, extension);
	}
	clock_gettime(CLOCK_MONOTONIC, &end);

	return (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
}

/* The least of several rounds is one without a tick. */
static long least(long extension, long function, long loops, long exits)
{
	long best = run(extension, function, 0, loops, exits);

	for (int i = 1; i < ROUNDS; i++) {
		long time = run(extension, function, 0, loops, exits);

		best = time < best ? time : best;
	}

	return best;
}

static void report(const char *name, long extension, long function)
{
	printf("figure: %s %.1f\n", name,
	       (least(extension, function, LOOPS + 1, 1) - least(extension, function, 1, 1)) /
	       (double)LOOPS);
}

/* With an argument, the extension is on, and an event is enabled. */
int main(int argc, char **argv)
{
	if (!vm_create(&vm, guest, guest_end))
		err(1, NO_KVM);

	if (argc > 1) {
		if (!set(REG(KVM_REG_RISCV_SBI_EXT, KVM_RISCV_SBI_EXT_SSE), 1))
			err(1, "cannot turn SSE on");
		run(0x535345, 2, 4, 1, 1);
		run(0x535345, 4, 0, 1, 1);
		run(0x535345, 8, 0, 1, 1);
		report("event", 0x535345, 7);
	}
	report("call", 0x10, 0);
	printf("figure: trip %.1f\n", least(0x10, 0, 1, LOOPS) / (double)LOOPS);

	return 0;
}
