# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_SAMPLE_RISCV_SSE) += sse_sample.o
