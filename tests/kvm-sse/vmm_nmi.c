// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into QEMU, which has no command for it yet: raise the NMI on each
 * vCPU, when it next enters KVM_RUN after the file below has grown.
 */
#define _GNU_SOURCE
#include <err.h>
#include <linux/kvm.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int fd, unsigned long request, ...)
{
	static __thread off_t seen;
	unsigned long one = 1;
	struct kvm_one_reg pending = {
		.id = KVM_REG_RISCV | KVM_REG_SIZE_U64 | KVM_REG_RISCV_SBI_STATE |
		      KVM_REG_RISCV_SBI_SSE | KVM_REG_RISCV_SBI_SSE_REG(nmi.pending),
		.addr = (unsigned long)&one,
	};
	struct stat file;
	va_list more;
	void *argument;

	va_start(more, request);
	argument = va_arg(more, void *);
	va_end(more);

	if (request == KVM_RUN && !stat("/run/nmi", &file) && file.st_size > seen) {
		seen = file.st_size;
		if (syscall(SYS_ioctl, fd, KVM_SET_ONE_REG, &pending))
			err(1, "cannot raise the NMI");
	}

	return syscall(SYS_ioctl, fd, request, argument);
}
