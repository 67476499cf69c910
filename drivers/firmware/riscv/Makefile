# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_RISCV_SBI_SSE)		+= riscv_sbi_sse_kvm.o
obj-$(CONFIG_RISCV_SBI_SSE)		+= riscv_sbi_sse.o riscv_sbi_sse_call.o
obj-$(CONFIG_RISCV_SBI_SSE)		+= riscv_sbi_sse_control.o riscv_sbi_sse_cpu.o
obj-$(CONFIG_RISCV_SBI_SSE)		+= riscv_sbi_sse_handler.o riscv_sbi_sse_slot.o
obj-$(CONFIG_RISCV_SBI_SSE)		+= riscv_sbi_sse_debugfs.o riscv_sbi_sse_shared.o
obj-$(CONFIG_RISCV_SBI_SSE_NMI)		+= riscv_sbi_sse_nmi.o
obj-$(CONFIG_RISCV_SBI_SSE_DOUBLE_TRAP)	+= riscv_sbi_sse_double_trap.o

obj-y					+= tests/
