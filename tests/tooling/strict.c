// SPDX-License-Identifier: GPL-2.0
/*
 * Firmware that tries each behaviour of the strict QEMU, and prints a line of
 * a name and a number for it. It stays in M-mode, and uses mstatus.MPRV to go
 * through a page table. With EXACT it needs icount, and else two harts.
 */
#include <stdbool.h>
#include <stdint.h>

#define BIT(n)			(1UL << (n))
#define SCALAR(type, address)	((type *)(address))
#define LOAD(pointer)		__atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define STORE(pointer, value)	__atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#define UART			SCALAR(uint8_t, 0x10000000)
#define POWER			SCALAR(uint32_t, 0x100000)
#define MTIME			SCALAR(uint64_t, 0x200bff8)
#define RAM			0x80000000UL
#define NS_PER_TICK		100

#define csr_write(csr, value)	({ asm volatile("csrw " #csr ", %0" : : "r" (value) : "memory"); })
#define csr_read(csr)		({ uint64_t v; asm volatile("csrr %0, " #csr : "=r" (v)); v; })

#define PAGE		4096UL
#define VALID		0x01
#define READ_ONLY	0xc3
#define WRITABLE	0xc7
#define GLOBAL		0x20
#define NAPOT		(BIT(63) | BIT(13))
#define SV39		(8UL << 60)
#define AS_SUPERVISOR	(BIT(17) | BIT(11))
#define FAULT		(-1L)
#define OVERFLOWED	BIT(63)
#define LCOFIP		BIT(13)
/* Not in user mode, so that the selector has more bits than its event. */
#define CYCLES		(1 | BIT(60))

#define NOP		0x00000013
#define SKIP_NOTHING	0x0040006f
#define LOAD_A0(n)	(0x00000513 | (n) << 20)
#define RET		0x00008067

static _Alignas(PAGE) uint64_t root[512];
static _Alignas(PAGE) uint64_t middle[512];
static _Alignas(PAGE) uint64_t table[2][512];
/* Each page begins with its number. */
static _Alignas(16 * PAGE) long pages[32][512];
static _Alignas(PAGE) uint32_t code[1024];
static uint32_t request;
uint64_t stacks[2][512];

asm(".pushsection .text.start, \"ax\"\n"
	".globl _start\n"
	"_start:	csrr a0, mhartid\n"
	"	addi t0, a0, 1\n"
	"	slli t0, t0, 12\n"
	"	la sp, stacks\n"
	"	add sp, sp, t0\n"
	"	j start\n"
	".popsection");

static void report(const char *name, uint64_t value)
{
	while (*name)
		STORE(UART, *name++);
	STORE(UART, '=');
	for (int shift = 60; shift >= 0; shift -= 4)
		STORE(UART, "0123456789abcdef"[value >> shift & 15]);
	STORE(UART, '\n');
}

static void spin(long instructions)
{
	for (long i = 0; i < instructions / 2; i++)
		asm volatile("");
}

#define ACCESS(insn, address) ({							\
	long value = FAULT;								\
											\
	asm volatile("	la t0, 1f; csrw mtvec, t0; csrs mstatus, %2\n" insn "\n"	\
		     "	.balign 4; 1: li t0, 0x21800; csrc mstatus, t0"			\
		     : "+r" (value) : "r" (address), "r" (AS_SUPERVISOR) : "t0", "memory"); \
	value;										\
})

static long read(int page)
{
	return ACCESS("ld %0, 0(%1)", page * PAGE);
}

static bool can_write(int page)
{
	return ACCESS("sd zero, 8(%1); li %0, 0", page * PAGE) != FAULT;
}

static uint64_t entry(void *to, uint64_t bits)
{
	return (uint64_t)to >> 2 | bits;
}

static void map(int page, int to, uint64_t bits)
{
	table[0][page] = entry(pages[to], bits);
}

static void use_asid(uint64_t asid)
{
	csr_write(satp, SV39 | asid << 44 | (uint64_t)root / PAGE);
}

static void fence_all(void)
{
	asm volatile("sfence.vma" : : : "memory");
}

static void fence_page(int page)
{
	asm volatile("sfence.vma %0" : : "r" (page * PAGE) : "memory");
}

static void fence_asid(long asid)
{
	asm volatile("sfence.vma zero, %0" : : "r" (asid) : "memory");
}

/* Nothing is mapped or cached, and the ASID is 1. */
static void start_over(void)
{
	for (int page = 0; page < 32; page++) {
		table[0][page] = 0;
		pages[page][0] = page;
	}
	root[0] = entry(middle, VALID);
	middle[0] = entry(table[0], VALID);
	use_asid(1);
	fence_all();
}

/* Page 0 was 1 when it was cached, and is now 2. */
static void go_stale(uint64_t bits)
{
	start_over();
	map(0, 1, bits);
	read(0);
	map(0, 2, bits);
}

/* Whether page 0 is still stale, and a fence for it ends that. */
static bool stale_until_fenced(void)
{
	bool stale = read(0) == 1;

	fence_page(0);
	return stale && read(0) == 2;
}

static void valid_entries(void)
{
	bool seen;

	go_stale(READ_ONLY);
	use_asid(2);
	seen = read(0) == 2;
	use_asid(1);
	report("tagged by ASID, and kept over satp writes", seen && stale_until_fenced());

	go_stale(READ_ONLY);
	fence_page(1);
	report("kept over a fence for another page", stale_until_fenced());

	go_stale(READ_ONLY);
	fence_asid(2);
	seen = read(0) == 1;
	fence_asid(1);
	report("kept over a fence for another ASID", seen && read(0) == 2);

	go_stale(READ_ONLY | GLOBAL);
	fence_asid(1);
	use_asid(2);
	report("global and kept over a fence for its ASID", stale_until_fenced());

	go_stale(READ_ONLY);
	table[1][0] = entry(pages[3], READ_ONLY);
	middle[0] = entry(table[1], VALID);
	fence_page(0);
	seen = read(0) == 2;
	fence_all();
	report("non-leaf and kept over a fence for its page", seen && read(0) == 3);

	start_over();
	middle[0] = entry((void *)RAM, READ_ONLY);
	read(0);
	map(0, 1, READ_ONLY);
	middle[0] = entry(table[0], VALID);
	fence_page(0);
	seen = read(0) == *SCALAR(long, RAM);
	fence_all();
	report("split and kept over a fence for its page", seen && read(0) == 1);

	start_over();
	for (int page = 0; page < 16; page++)
		map(page, 0, READ_ONLY | NAPOT);
	read(9);
	for (int page = 0; page < 16; page++)
		map(page, 16, READ_ONLY | NAPOT);
	fence_page(0);
	report("NAPOT and kept over a fence for another part", read(0) == 16 && read(9) == 9);

	start_over();
	map(0, 1, READ_ONLY);
	read(0);
	map(0, 1, WRITABLE);
	seen = !can_write(0) && !can_write(0);
	fence_page(0);
	report("fault from cached permissions", seen && can_write(0));

	start_over();
	map(0, 1, READ_ONLY);
	map(7, 1, READ_ONLY);
	map(8, 1, READ_ONLY);
	read(0);
	map(7, 2, READ_ONLY);
	map(8, 2, READ_ONLY);
	report("neighbour cached", read(7) == 1 && read(8) == 2);
}

static void invalid_entries(void)
{
	bool soon, late;

	start_over();
	read(0);
	map(0, 1, READ_ONLY);
	spin(40000);
	soon = read(0) == FAULT;
	spin(20000);
	late = read(0) == FAULT;
	fence_page(0);
	report("invalid entry cached", soon && late && read(0) == 1);
	report("invalid entry cached for 50 us", soon && !late);
}

static void asid_width(void)
{
	use_asid(0xffff);
	report("largest ASID", csr_read(satp) >> 44 & 0xffff);
}

static void start_counter(uint64_t value)
{
	csr_write(mcountinhibit, 8);
	csr_write(mhpmevent3, CYCLES);
	csr_write(mip, 0);
	csr_write(mhpmcounter3, value);
	csr_write(mcountinhibit, 0);
}

static void exact_counters(void)
{
	uint64_t overflow;

	start_counter(-1000);
	while (!(csr_read(mhpmevent3) & OVERFLOWED))
		;
	overflow = csr_read(mcycle);
	while (!(csr_read(mip) & LCOFIP))
		;
	report("skid, in hundreds", (csr_read(mcycle) - overflow + 50) / 100);

	csr_write(mhpmevent4, CYCLES);
	csr_write(mhpmcounter4, -1000L);
	spin(2000);
	report("second counter for cycles", !!(csr_read(mhpmevent4) & OVERFLOWED));
	csr_write(mhpmevent4, 0);

	/* As Linux starts an event that only counts. */
	start_counter(-INT64_MAX);
	start_counter(-1000);
	spin(2000);
	report("overflow on time after counting", !!(csr_read(mhpmevent3) & OVERFLOWED));
}

static void free_counters(void)
{
	uint64_t before, from, to, after, cycles;
	bool all = true;

	for (int i = 0; i < 1000; i++) {
		start_counter(-100);
		while ((long)csr_read(mhpmcounter3) < 0)
			;
		csr_write(mcountinhibit, 8);
		all &= !!(csr_read(mhpmevent3) & OVERFLOWED);
	}
	report("overflow kept over a stop", all);

	/* The host may stop this hart anywhere, so read the time on both sides. */
	before = LOAD(MTIME);
	cycles = csr_read(mcycle);
	from = LOAD(MTIME);
	do {
		to = LOAD(MTIME);
	} while (to < from + 1000000);
	cycles = csr_read(mcycle) - cycles;
	after = LOAD(MTIME);
	report("a cycle is a nanosecond", cycles >= (to - from - 1) * NS_PER_TICK &&
	       cycles <= (after - before + 1) * NS_PER_TICK);
}

/* A function of one instruction, which both is cached and has been executed. */
static uint32_t *function(int index, uint32_t insn)
{
	uint32_t *start = code + 16 * index;

	start[0] = insn;
	start[1] = RET;
	asm volatile("fence.i; jalr %0" : : "r" (start) : "ra", "a0", "memory");

	return start;
}

static void call(const char *name, uint32_t *start)
{
	asm volatile("jalr %0" : : "r" (start) : "ra", "a0", "memory");
	report(name, (uint64_t)start);
}

extern char remote_store[];

static void second_hart(void)
{
	while (!LOAD(&request))
		;
	asm volatile("remote_store: sw %1, 0(%0); fence.i"
		     : : "r" (code), "r" (LOAD_A0(2)) : "memory");
	STORE(&request, 0);
	for (;;)
		asm volatile("wfi");
}

static void instructions(void)
{
	uint32_t *start = function(0, LOAD_A0(1));

	STORE(&request, 1);
	while (LOAD(&request))
		;
	call("changed by another hart", start);
	report("the store", (uint64_t)remote_store);

	start = function(1, LOAD_A0(1));
	STORE(start, LOAD_A0(2));
	call("changed by this hart", start);

	start = function(2, LOAD_A0(1));
	STORE(start, LOAD_A0(2));
	asm volatile("fence.i");
	call("changed and fenced", start);

	start = function(3, LOAD_A0(1));
	STORE(start, LOAD_A0(1));
	call("written but not changed", start);

	start = function(4, NOP);
	STORE(start, SKIP_NOTHING);
	call("from a nop to a jump", start);

	start = function(5, NOP);
	STORE((uint16_t *)start, SKIP_NOTHING & 0xffff);
	STORE((uint16_t *)start + 1, SKIP_NOTHING >> 16);
	call("from a nop to a jump, by halves", start);
}

void start(long hart)
{
	if (hart)
		second_hart();

	csr_write(pmpaddr0, -1L);
	csr_write(pmpcfg0, 0x1f);

	if (EXACT) {
		valid_entries();
		invalid_entries();
		asid_width();
		exact_counters();
	} else {
		free_counters();
		instructions();
	}

	STORE(POWER, 0x5555);
	for (;;)
		;
}
