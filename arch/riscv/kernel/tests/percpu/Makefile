# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_RISCV_PERCPU_KUNIT) += riscv_percpu_kunit.o
riscv_percpu_kunit-y := operations.o migration.o totals.o
riscv_percpu_kunit-$(CONFIG_RISCV_SBI_SSE) += sse.o
