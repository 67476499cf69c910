/* SPDX-License-Identifier: GPL-2.0 */
/* For QEMU plugins: which SBI call an ecall instruction is about to make. */
#include "registers.h"

#define ECALL		0x00000073
#define MAX_HARTS	512

struct sbi_call {
	uint32_t extension, function;
};

/* Call this from a callback that was registered with QEMU_PLUGIN_CB_R_REGS. */
static struct sbi_call read_sbi_call(unsigned int hart)
{
	static struct qemu_plugin_register *a6[MAX_HARTS], *a7[MAX_HARTS];

	if (!a7[hart]) {
		a6[hart] = find_register("a6");
		a7[hart] = find_register("a7");
	}

	return (struct sbi_call){ read_register(a7[hart]), read_register(a6[hart]) };
}
