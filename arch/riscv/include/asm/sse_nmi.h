/* SPDX-License-Identifier: GPL-2.0-only */
/* Ways to hear from a CPU that has interrupts off. */
#ifndef _ASM_RISCV_SSE_NMI_H
#define _ASM_RISCV_SSE_NMI_H

#include <linux/errno.h>
#include <linux/types.h>

struct pt_regs;

/* In the order in which they are handled. */
enum riscv_nmi_request {
	RISCV_NMI_BACKTRACE,
	RISCV_NMI_KGDB_ROUNDUP,
	RISCV_NMI_CRASH_STOP,
	RISCV_NMI_STOP,
	RISCV_NMI_MAX
};

#ifdef CONFIG_RISCV_SBI_SSE_NMI

int riscv_nmi_send(unsigned int cpu, enum riscv_nmi_request request);
bool riscv_nmi_pending(unsigned int cpu, enum riscv_nmi_request request);
void riscv_nmi_handle(enum riscv_nmi_request request, struct pt_regs *regs);

#else

static inline int riscv_nmi_send(unsigned int cpu, enum riscv_nmi_request request)
{
	return -EOPNOTSUPP;
}

static inline bool riscv_nmi_pending(unsigned int cpu, enum riscv_nmi_request request)
{
	return false;
}

static inline void riscv_nmi_handle(enum riscv_nmi_request request, struct pt_regs *regs) { }

#endif /* CONFIG_RISCV_SBI_SSE_NMI */

bool riscv_double_trap_enabled(void);

#endif /* _ASM_RISCV_SSE_NMI_H */
