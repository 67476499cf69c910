# SPDX-License-Identifier: GPL-2.0-only

# The cross-CPU NMI
obj-$(CONFIG_RISCV_SBI_SSE_NMI_KUNIT_TEST) += riscv_sbi_sse_nmi_kunit.o

# The entry code and the client API. These tests inject events through the
# machine's own firmware.
obj-$(CONFIG_RISCV_SBI_SSE_KUNIT_TEST) += riscv_sbi_sse_kunit.o

# The recovery from failures, over a fake firmware
obj-$(CONFIG_RISCV_SBI_SSE_FAULT_KUNIT_TEST) += riscv_sbi_sse_fault_kunit.o
