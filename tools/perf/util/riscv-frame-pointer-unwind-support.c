// SPDX-License-Identifier: GPL-2.0
#include "riscv-frame-pointer-unwind-support.h"

#include <elf.h>

#include "addr_location.h"
#include "callchain.h"
#include "event.h"
#include "map.h"
#include "perf_regs.h"
#include "record.h"
#include "sample.h"
#include "symbol.h"
#include "thread.h"

#include "../../arch/riscv/include/uapi/asm/perf_regs.h"

void add_leaf_frame_caller_opts_riscv(struct record_opts *opts)
{
	opts->sample_user_regs |= 1ULL << PERF_REG_RISCV_RA;
}

/*
 * Once a function has made a call, ra points into that function. So if ra is in the
 * middle of another one, it still is the return address.
 */
static bool ra_is_live(struct thread *thread, u64 pc, u64 ra)
{
	struct addr_location at_pc, at_ra;
	bool live = false;

	addr_location__init(&at_pc);
	addr_location__init(&at_ra);
	thread__find_symbol(thread, PERF_RECORD_MISC_USER, pc, &at_pc);

	if (thread__find_symbol(thread, PERF_RECORD_MISC_USER, ra, &at_ra) &&
	    symbol__type(at_ra.sym) == STT_FUNC && at_ra.addr != at_ra.sym->start && at_pc.map) {
		/* A stripped function can only be told from those of other files. */
		live = at_pc.sym ? at_pc.sym != at_ra.sym :
				   map__dso(at_pc.map) != map__dso(at_ra.map);
	}

	addr_location__exit(&at_ra);
	addr_location__exit(&at_pc);

	return live;
}

/* Returns the caller that the kernel has left out after the first user address, or 0. */
u64 get_leaf_frame_caller_riscv(struct perf_sample *sample, struct thread *thread, int usr_idx)
{
	const struct ip_callchain *chain = sample->callchain;
	struct regs_dump *regs = sample->user_regs;
	u64 ra;

	if (callchain_param.record_mode != CALLCHAIN_FP || !regs || !regs->regs ||
	    perf_reg_value(&ra, regs, PERF_REG_RISCV_RA))
		return 0;

	if ((u64)usr_idx + 2 < chain->nr && chain->ips[usr_idx + 2] == ra)
		return 0;

	return ra_is_live(thread, chain->ips[usr_idx + 1], ra) ? ra : 0;
}
