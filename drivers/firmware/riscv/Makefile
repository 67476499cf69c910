# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_RISCV_SBI_SSE)		+= riscv_sbi_sse.o riscv_sbi_sse_cpu.o
obj-$(CONFIG_RISCV_SBI_SSE)		+= riscv_sbi_sse_debugfs.o
obj-$(CONFIG_RISCV_SBI_SSE_NMI)		+= riscv_sbi_sse_nmi.o
obj-$(CONFIG_RISCV_SBI_SSE_NMI_KUNIT_TEST) += riscv_sbi_sse_nmi_test.o
obj-$(CONFIG_RISCV_SBI_SSE_DOUBLE_TRAP)	+= riscv_sbi_sse_double_trap.o

# Tests of the driver
obj-$(CONFIG_RISCV_SBI_SSE_KUNIT_TEST)	+= riscv_sbi_sse_test.o
obj-$(CONFIG_RISCV_SBI_SSE_FAULT_KUNIT_TEST) += riscv_sbi_sse_fault_test.o
