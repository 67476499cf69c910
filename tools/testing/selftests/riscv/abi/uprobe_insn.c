// SPDX-License-Identifier: GPL-2.0
/*
 * A uprobe must not change what an instruction does. Run each form with and
 * without one, on random operands, and compare all registers and the signal that
 * ends the run. SEED in the environment picks other operands.
 */
#define _GNU_SOURCE

#include <asm/hwprobe.h>
#include <stdlib.h>

#include "kselftest.h"
#include "uprobe_victim.h"

#define ENCODINGS	10
#define RUNS		8

#define RD		0x00000f80
#define CI_IMM		0x0000107c

enum { SIMULATED, SLOT };

/*
 * An encoding is @match, plus random bits from @random. It has at least one bit
 * of each @nonzero mask. @how says how it is probed in a 64-bit and a 32-bit task.
 */
static const struct form {
	const char *name;
	uint32_t match, random, nonzero[2];
	int how[2];
} forms[] = {
	{ "nop", 0x00000013, 0, {}, { SIMULATED, SIMULATED } },
	{ "c.nop", 0x0001, 0, {}, { SIMULATED, SIMULATED } },
	{ "add", 0x00000033, 0x01ff8f80, {}, { SLOT, SLOT } },
	{ "c.add", 0x9002, 0x0ffc, { RD, 0x007c }, { SLOT, SLOT } },
	/* No jump may be to itself, or into its own second half. */
	{ "jal", 0x0000006f, 0xffffff80, { 0x7f800000 }, { SIMULATED, SIMULATED } },
	{ "c.j", 0xa001, 0x1ffc, { 0x0fc4 }, { SIMULATED, SIMULATED } },
	{ "c.beqz, c.bnez", 0xc001, 0x3ffc, { 0x0c64 }, { SIMULATED, SIMULATED } },
	{ "beq, bne", 0x00000063, 0xffff9f80, { 0x7e000c00 }, { SIMULATED, SIMULATED } },
	{ "reserved branch", 0x00002063, 0xffff9f80, {}, { SLOT, SLOT } },
	{ "blt to bgeu", 0x00004063, 0xffffbf80, { 0x7e000c00 }, { SIMULATED, SIMULATED } },
	{ "auipc", 0x00000017, 0xffffff80, {}, { SIMULATED, SIMULATED } },
	{ "jalr", 0x00000067, 0xffff8f80, {}, { SIMULATED, SIMULATED } },
	{ "c.jr, c.jalr", 0x8002, 0x1f80, { RD }, { SIMULATED, SIMULATED } },
	{ "c.addiw or c.jal", 0x2001, 0x1ffc, { RD }, { SIMULATED, SIMULATED } },
	{ "addi", 0x00000013, 0xffff8f80, { RD }, { SIMULATED, SIMULATED } },
	{ "addiw", 0x0000001b, 0xffff8f80, { RD }, { SIMULATED, SLOT } },
	{ "lui", 0x00000037, 0xffffff80, { RD }, { SIMULATED, SIMULATED } },
	{ "andi", 0x00007013, 0xffff8f80, { RD }, { SIMULATED, SIMULATED } },
	{ "ori", 0x00006013, 0xffff8f80, { RD }, { SIMULATED, SIMULATED } },
	{ "xori", 0x00004013, 0xffff8f80, { RD }, { SIMULATED, SIMULATED } },
	{ "c.addi", 0x0001, 0x1ffc, { RD, CI_IMM }, { SIMULATED, SIMULATED } },
	{ "c.addi16sp", 0x6101, CI_IMM, { CI_IMM }, { SIMULATED, SIMULATED } },
	{ "c.addi4spn", 0x0000, 0x1ffc, { 0x1fe0 }, { SIMULATED, SIMULATED } },
	{ "c.li", 0x4001, 0x1ffc, { RD }, { SIMULATED, SIMULATED } },
	{ "c.lui", 0x6001, 0x1ffc, { RD, CI_IMM }, { SIMULATED, SIMULATED } },
	{ "c.mv", 0x8002, 0x0ffc, { RD, 0x007c }, { SIMULATED, SIMULATED } },
	{ "hint addi", 0x00000013, 0xffff8000, { 0xffff8000 }, { SLOT, SLOT } },
	{ "hint ori or prefetch", 0x00006013, 0xffff8000, {}, { SLOT, SLOT } },
	{ "hint lui", 0x00000037, 0xfffff000, {}, { SLOT, SLOT } },
	{ "hint c.nop", 0x0001, CI_IMM, { CI_IMM }, { SLOT, SLOT } },
	{ "hint c.addi", 0x0001, RD, { RD }, { SLOT, SLOT } },
	{ "hint c.li", 0x4001, CI_IMM, {}, { SLOT, SLOT } },
	{ "hint c.lui", 0x6001, CI_IMM, { CI_IMM }, { SLOT, SLOT } },
	{ "hint c.mv", 0x8002, 0x007c, { 0x007c }, { SLOT, SLOT } },
	{ "c.mop or reserved c.lui", 0x6001, RD, {}, { SLOT, SLOT } },
	{ "reserved c.addi16sp", 0x6101, 0, {}, { SLOT, SLOT } },
	{ "reserved c.addi4spn", 0x0000, 0x001c, {}, { SLOT, SLOT } },
	{ "reserved c.addiw or c.jal", 0x2001, CI_IMM, { 0x0070 }, { SLOT, SIMULATED } },
};

static const char *unavailable[2];

static uint64_t random64(void)
{
	return (uint64_t)mrand48() << 32 ^ (uint32_t)mrand48();
}

/* Half of them near a boundary where a carry or a sign matters. */
static uint64_t random_value(void)
{
	static const uint64_t edges[] = { 0, 1ULL << 31, 1ULL << 32, 1ULL << 63 };

	return lrand48() & 1 ? random64() : edges[lrand48() % 4] + lrand48() % 5 - 2;
}

/* Both extremes come first. */
static uint32_t encode(const struct form *form, int number)
{
	uint32_t bits = number == 0 ? ~0U : number == 1 ? 0 : random64();
	uint32_t insn = form->match | (bits & form->random);

	for (int i = 0; i < 2; i++) {
		if (!(insn & form->nonzero[i]))
			insn |= form->nonzero[i] & -form->nonzero[i];
	}

	return insn;
}

static bool same(uint32_t insn, const struct state *native, const struct state *probed)
{
	if (native->signal != probed->signal || !native->signal) {
		ksft_print_msg("%#x: signal %d, not %d\n", insn, probed->signal, native->signal);
		return false;
	}

	for (int i = 0; i < 32; i++) {
		if (native->x[i] != probed->x[i]) {
			ksft_print_msg("%#x: register %d is %#lx, not %#lx\n", insn, i,
				       probed->x[i], native->x[i]);
			return false;
		}
	}

	return true;
}

static bool agrees(int xlen, uint32_t insn, int how)
{
	struct victim native, probed;
	int err = victim_start(&native, xlen, &insn, 1, NO_PROBE);
	bool ok = !victim_start(&probed, xlen, &insn, 1, 0) && !err;

	for (int run = 0; ok && run < RUNS; run++) {
		struct state without, with;

		for (int i = 0; i < 32; i++)
			without.x[i] = random_value();
		with = without;
		victim_run(&native, &without);
		victim_run(&probed, &with);
		ok = same(insn, &without, &with);
	}

	if (ok && (counter_read(probed.probe) != RUNS || victim_stepped(&probed) != how)) {
		ksft_print_msg("%#x: %lu hits, %s\n", insn, counter_read(probed.probe),
			       victim_stepped(&probed) ? "stepped" : "simulated");
		ok = false;
	}
	victim_end(&native);
	victim_end(&probed);

	return ok;
}

static bool has_compressed(void)
{
	struct riscv_hwprobe pair = { .key = RISCV_HWPROBE_KEY_IMA_EXT_0 };

	return !syscall(__NR_riscv_hwprobe, &pair, 1, 0, NULL, 0) &&
	       pair.value & RISCV_HWPROBE_IMA_C;
}

static void test_form(const struct form *form, int xlen)
{
	bool ok = true;

	if (unavailable[xlen == 32]) {
		ksft_test_result_skip("rv%d %s: %s\n", xlen, form->name, unavailable[xlen == 32]);
		return;
	}

	if ((form->match & 3) != 3 && !has_compressed()) {
		ksft_test_result_skip("rv%d %s: no compressed instructions\n", xlen, form->name);
		return;
	}

	for (int i = 0; ok && i < (form->random ? ENCODINGS : 1); i++)
		ok = agrees(xlen, encode(form, i), form->how[xlen == 32]);

	ksft_test_result(ok, "rv%d %s\n", xlen, form->name);
}

/* An increment of the word at a0. Probes are accepted only around the sequence. */
static void test_lr_sc(void)
{
	static const uint32_t code[] = {
		0x0001,		/*    c.nop               */
		0x100525af,	/* 1: lr.w   a1, (a0)     */
		0x0585,		/*    c.addi a1, 1        */
		0x18b5262f,	/*    sc.w   a2, a1, (a0) */
		0xfa7d,		/*    c.bnez a2, 1b       */
	};
	bool ok = true;

	if (unavailable[0]) {
		ksft_test_result_skip("lr/sc: %s\n", unavailable[0]);
		return;
	}

	for (int i = 0; i < ARRAY_SIZE(code); i++) {
		struct state state = { .x[10] = DATA_ADDRESS };
		struct victim victim;
		int err = victim_start(&victim, 64, code, ARRAY_SIZE(code), i);

		if (!err)
			victim_run(&victim, &state);
		if (i >= 1 && i <= 3 ? err != -EINVAL :
				       state.signal != SIGILL || state.x[11] != 1) {
			ksft_print_msg("probe %d: error %d, signal %d\n", i, err, state.signal);
			ok = false;
		}
		victim_end(&victim);
	}

	ksft_test_result(ok, "lr/sc\n");
}

/* Each calls the function at number 3 with a0 = 2, and then meets an illegal instruction. */
#define LI_A0_2		0x00200513
#define CALL		0x008000ef
#define UNIMP		0xc0001073
#define RET		0x00008067

static const struct {
	const char *name;
	uint32_t code[13];
	unsigned int returns;
} functions[] = {
	{ "return", { LI_A0_2, CALL, UNIMP, RET }, 1 },
	{ "return after a tail call", {
		LI_A0_2, CALL, UNIMP,
		0xfff50513,	/* 1: addi a0, a0, -1 */
		0xfe051ee3,	/*    bnez a0, 1b     */
		RET,
	}, 2 },
	{ "return past an abandoned call", {
		LI_A0_2, CALL, UNIMP,
		0xfff50513,	/* 1: addi a0, a0, -1  */
		0x00050a63,	/*    beqz a0, 2f      */
		0x00008493,	/*    mv   s1, ra      */
		0xff010113,	/*    addi sp, sp, -16 */
		0xff1ff0ef,	/*    jal  1b          */
		0xc0001073,	/*    unimp            */
		0x01010113,	/* 2: addi sp, sp, 16  */
		0x00048093,	/*    mv   ra, s1      */
		0x00000493,	/*    li   s1, 0       */
		RET,
	}, 1 },
};

static void test_return_probe(int which, int xlen)
{
	const uint32_t *code = functions[which].code;
	const int count = ARRAY_SIZE(functions[which].code);
	struct victim native, probed;
	struct state without, with;
	bool ok;

	if (unavailable[xlen == 32]) {
		ksft_test_result_skip("rv%d %s: %s\n", xlen, functions[which].name,
				      unavailable[xlen == 32]);
		return;
	}

	for (int i = 0; i < 32; i++)
		without.x[i] = i == 2 ? DATA_ADDRESS + 2048 : random_value();
	with = without;

	ok = !victim_start(&native, xlen, code, count, NO_PROBE);
	ok &= !victim_start(&probed, xlen, code, count, 3 + ON_RETURN);
	if (ok) {
		victim_run(&native, &without);
		victim_run(&probed, &with);
		ok = same(RET, &without, &with) &&
		     counter_read(probed.probe) == functions[which].returns;
	}
	victim_end(&native);
	victim_end(&probed);

	ksft_test_result(ok, "rv%d %s\n", xlen, functions[which].name);
}

/* Turn landing pads on, and jump to @target with label 5. Returns false without them. */
static bool jump_to(uint32_t target, int probed, struct state *state)
{
	const uint32_t code[] = {
		0x00000073,	/* ecall  */
		0x00078067,	/* jr a5  */
		target,
		0x00100493,	/* li s1, 1 */
		0, 0,
		0x00000013,	/* nop, never reached */
	};
	struct victim victim;

	/* prctl(PR_SET_CFI, PR_CFI_BRANCH_LANDING_PADS, PR_CFI_ENABLE) */
	*state = (struct state){
		.x[7] = 5 << 12, .x[10] = 81, .x[12] = 1, .x[15] = CODE_ADDRESS + 8,
		.x[17] = SYS_prctl,
	};
	if (!victim_start(&victim, 64, code, ARRAY_SIZE(code), probed))
		victim_run(&victim, state);
	victim_end(&victim);

	return !state->x[10];
}

static void test_landing_pad(const char *name, uint32_t target, int signal)
{
	struct state native, probed;
	bool ok;

	if (unavailable[0] || !jump_to(target, NO_PROBE, &native)) {
		ksft_test_result_code(KSFT_SKIP, name, "no landing pads");
		return;
	}

	/* A probe on the jump, on its target, and elsewhere. */
	ok = native.signal == signal;
	for (int site = 1; site <= 3; site++) {
		jump_to(target, site == 3 ? 6 : site, &probed);
		ok &= same(target, &native, &probed);
	}
	ksft_test_result(ok, "%s\n", name);
}

static const char *why_not(int xlen)
{
	const uint32_t nop = 0x00000013;
	struct victim victim;
	int err = victim_start(&victim, xlen, &nop, 1, 0);

	victim_end(&victim);

	if (err == -EACCES || err == -EPERM || err == -ENODEV)
		return "needs root and UPROBE_EVENTS";

	return err == -ENOEXEC ? "no such tasks" : NULL;
}

int main(void)
{
	long seed = getenv("SEED") ? atol(getenv("SEED")) : 1;

	ksft_print_header();
	ksft_set_plan(2 * (ARRAY_SIZE(forms) + ARRAY_SIZE(functions)) + 5);
	ksft_print_msg("SEED=%ld\n", seed);
	srand48(seed);
	unavailable[0] = why_not(64);
	unavailable[1] = why_not(32);

	for (int i = 0; i < ARRAY_SIZE(forms); i++) {
		test_form(&forms[i], 64);
		test_form(&forms[i], 32);
	}
	for (int i = 0; i < ARRAY_SIZE(functions); i++) {
		test_return_probe(i, 64);
		test_return_probe(i, 32);
	}
	test_lr_sc();
	test_landing_pad("jump to a pad", 0x00000017, SIGILL);
	test_landing_pad("jump to the right label", 0x00005017, SIGILL);
	test_landing_pad("jump to a wrong label", 0x00006017, SIGSEGV);
	test_landing_pad("jump to no pad", 0x00000013, SIGSEGV);

	ksft_finished();
}
