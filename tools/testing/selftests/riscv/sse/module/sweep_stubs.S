/* SPDX-License-Identifier: GPL-2.0 */
/* Code for the sweep to patch and to call, which a compiler cannot be asked for. */

#include <linux/linkage.h>

	.text

/* Returns 0x5e5. With the C extension, the instruction that says so is misaligned. */
SYM_FUNC_START(sweep_misaligned)
	nop
SYM_INNER_LABEL(sweep_misaligned_insn, SYM_L_GLOBAL)
	li	a0, 0x5e5
	ret
SYM_FUNC_END(sweep_misaligned)

/* ftrace calls it with the return address in t0. */
SYM_FUNC_START(sweep_direct)
	jr	t0
SYM_FUNC_END(sweep_direct)
