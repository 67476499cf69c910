/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RISCV_FRAME_POINTER_UNWIND_SUPPORT_H
#define __PERF_RISCV_FRAME_POINTER_UNWIND_SUPPORT_H

#include <linux/types.h>

struct perf_sample;
struct record_opts;
struct thread;

void add_leaf_frame_caller_opts_riscv(struct record_opts *opts);
u64 get_leaf_frame_caller_riscv(struct perf_sample *sample, struct thread *thread, int usr_idx);

#endif /* __PERF_RISCV_FRAME_POINTER_UNWIND_SUPPORT_H */
