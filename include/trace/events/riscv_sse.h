/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM riscv_sse

#if !defined(_TRACE_RISCV_SSE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RISCV_SSE_H

#include <linux/ptrace.h>
#include <linux/tracepoint.h>

TRACE_EVENT(sse_handler_entry,
	    TP_PROTO(u32 id, struct pt_regs *regs),
	    TP_ARGS(id, regs),
	    TP_STRUCT__entry(__field(u32, id)
			     __field(unsigned long, pc)),
	    TP_fast_assign(__entry->id = id;
			   __entry->pc = instruction_pointer(regs);),
	    TP_printk("event=%#x pc=%pS", __entry->id, (void *)__entry->pc)
);

TRACE_EVENT(sse_handler_exit,
	    TP_PROTO(u32 id, int ret),
	    TP_ARGS(id, ret),
	    TP_STRUCT__entry(__field(u32, id)
			     __field(int, ret)),
	    TP_fast_assign(__entry->id = id;
			   __entry->ret = ret;),
	    TP_printk("event=%#x ret=%d", __entry->id, __entry->ret)
);

#endif /* _TRACE_RISCV_SSE_H */

#include <trace/define_trace.h>
