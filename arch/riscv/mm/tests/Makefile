# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_RISCV_TLB_KUNIT) += tlb_kunit.o
