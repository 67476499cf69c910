// SPDX-License-Identifier: GPL-2.0
/* Reset a vCPU that holds a counter: by the guest's suspend or, with an argument, as its VMM. */
#include <err.h>
#include <stddef.h>

#include "vm.h"

/* Match a counter to cycles and report the error. Then suspend, to resume at the top. */
VM_CODE(guest,
	"	li	a0, 0\n"
	"	li	a1, 1\n"
	"	li	a2, 0\n"
	"	li	a3, 1\n"
	"	li	a6, 2\n"
	"	li	a7, 0x504d55\n"
	"	ecall\n"
	"	li	t0, 0x5e5e0000\n"
	"	sw	a0, 0(t0)\n"
	"	li	a1, 0\n"
	"	li	a6, 0\n"
	"	li	a7, 0x53555350\n"
	"	ecall");

int main(int argc, char **argv)
{
	struct kvm_enable_cap cap = { .cap = KVM_CAP_RISCV_MP_STATE_RESET };
	struct kvm_mp_state reset = { KVM_MP_STATE_INIT_RECEIVED };
	unsigned long on = 1;
	struct kvm_one_reg suspend = {
		.id = KVM_REG_RISCV | KVM_REG_SIZE_U64 | KVM_REG_RISCV_SBI_EXT |
		      KVM_RISCV_SBI_EXT_SUSP,
		.addr = (unsigned long)&on,
	};
	struct vm vm;

	/* The VM's descriptor is the one that was opened before the vCPU's. */
	if (!vm_create(&vm, guest, guest_end) || ioctl(vm.vcpu - 1, KVM_ENABLE_CAP, &cap) ||
	    ioctl(vm.vcpu, KVM_SET_ONE_REG, &suspend))
		err(1, NO_KVM);

	if (!vm_run(&vm) || *(int *)vm.run->mmio.data)
		errx(1, "the guest has no counter");

	if (argc > 1 && ioctl(vm.vcpu, KVM_SET_MP_STATE, &reset))
		err(1, "cannot reset the vCPU");
	if (argc == 1 && (ioctl(vm.vcpu, KVM_RUN, 0) || !vm_run(&vm)))
		errx(1, "the guest has not resumed");

	return 0;
}
