/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The platform-specific events that KVM offers to its guests.
 * See Documentation/virt/kvm/riscv-sse.rst.
 */
#ifndef _ASM_RISCV_SSE_KVM_H
#define _ASM_RISCV_SSE_KVM_H

#include <asm/sbi.h>

#define SBI_IMPL_ID_KVM				3

#define SBI_SSE_EVENT_KVM_NMI			0x00004000
#define SBI_SSE_EVENT_KVM_PMU_OVERFLOW		0x00014000

/* Elsewhere, those IDs may stand for anything. */
static inline bool sse_provider_is_kvm(void)
{
	return __sbi_base_ecall(SBI_EXT_BASE_GET_IMP_ID) == SBI_IMPL_ID_KVM;
}

#endif /* _ASM_RISCV_SSE_KVM_H */
