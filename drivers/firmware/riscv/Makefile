# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_RISCV_SBI_SSE)		+= riscv_sbi_sse.o
obj-$(CONFIG_RISCV_SBI_SSE_KUNIT_TEST)	+= riscv_sbi_sse_test.o
