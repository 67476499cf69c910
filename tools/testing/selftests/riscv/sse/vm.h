/* SPDX-License-Identifier: GPL-2.0 */
/* A KVM guest with one page of memory at address 0, where it starts in VS-mode. */
#ifndef SSE_SELFTEST_VM_H
#define SSE_SELFTEST_VM_H

#include <fcntl.h>
#include <linux/kvm.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define NO_KVM		"cannot create a KVM guest"
/* Not memory, so a store there returns from KVM_RUN. */
#define VM_DEVICE	0x5e5e0000

/* Define the guest's code, from the label name to the label name_end. */
#define VM_CODE(name, code)						\
	extern const char name[], name##_end[];				\
	asm(".pushsection .rodata\n.option push\n.option norelax\n"	\
	    ".balign 4\n" #name ":\n" code "\n" #name "_end:\n"		\
	    ".option pop\n.popsection")

struct vm {
	int vcpu;
	void *memory;
	struct kvm_run *run;
};

static inline bool vm_create(struct vm *vm, const char *code, const char *end)
{
	struct kvm_userspace_memory_region region = { .memory_size = 4096 };
	int kvm = open("/dev/kvm", O_RDWR), fd = ioctl(kvm, KVM_CREATE_VM, 0);

	vm->memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (fd < 0 || vm->memory == MAP_FAILED)
		return false;

	memcpy(vm->memory, code, end - code);
	__builtin___clear_cache(vm->memory, vm->memory + 4096);
	region.userspace_addr = (unsigned long)vm->memory;
	vm->vcpu = ioctl(fd, KVM_CREATE_VCPU, 0);
	vm->run = mmap(NULL, sizeof(*vm->run), PROT_READ | PROT_WRITE, MAP_SHARED, vm->vcpu, 0);

	return vm->run != MAP_FAILED && !ioctl(fd, KVM_SET_USER_MEMORY_REGION, &region);
}

/* Run the guest. True if it stopped at a store to VM_DEVICE. */
static inline bool vm_run(struct vm *vm)
{
	return !ioctl(vm->vcpu, KVM_RUN, 0) && vm->run->exit_reason == KVM_EXIT_MMIO &&
	       vm->run->mmio.is_write && vm->run->mmio.phys_addr == VM_DEVICE;
}

#endif /* SSE_SELFTEST_VM_H */
