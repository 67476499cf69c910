// SPDX-License-Identifier: GPL-2.0
/*
 * A supervisor that looks for each fault that our OpenSBI series fixes, and prints a
 * line of a name and 1 if the firmware has that right, or else 0. A name that begins
 * with "still" is for what the series must not break. It needs two harts, icount,
 * and the H, Sscofpmf and Zicfilp extensions.
 */
#include <stdbool.h>
#include <stdint.h>

#include "opensbi-entry.h"

#define BIT(n)			(1UL << (n))
#define LOAD(pointer)		__atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define STORE(pointer, value)	__atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#define csr_write(csr, value)	({ asm volatile("csrw " #csr ", %0" : : "r" (value) : "memory"); })
#define csr_read(csr)		({ uint64_t v; asm volatile("csrr %0, " #csr : "=r" (v)); v; })

#define UART		((uint8_t *)0x10000000)
#define FIRMWARE	0x80000000UL
#define SPV		BIT(7)
#define SPELP		BIT(23)
#define STATE_AND_PENDING 7
#define CYCLES		1
#define ALL_COUNTERS	0x7fff8
#define LANDING_PAD	1
#define ONE_SHOT	1

enum { HSM = 0x48534d, SRST = 0x53525354, PMU = 0x504d55, SSE = 0x535345, FWFT = 0x46574654 };
enum { HART_START, HART_STOP, HART_STATUS, HART_SUSPEND };
enum { STOPPED = 1, SUSPENDED = 4 };
enum { MATCH = 2, START, STOP };
enum { READ, WRITE, REGISTER, UNREGISTER, ENABLE, DISABLE, COMPLETE, INJECT, UNMASK, MASK };
enum { STATUS, CONFIG = 2, PREFERRED_HART };
enum { OVERFLOW = 0x10000, LOCAL = 0xffff0000, GLOBAL = 0xffff8000 };

struct result {
	long error, value;
};

/* The first stack is the events'. */
uint64_t stacks[3][512];
static long counter, events, seen, second_hart;
static bool was_unused, was_masked;
bool trapped;

static struct result sbi(long extension, long function, long arg0, long arg1, long arg2, long arg3)
{
	register long a0 asm("a0") = arg0, a1 asm("a1") = arg1, a2 asm("a2") = arg2;
	register long a3 asm("a3") = arg3, a4 asm("a4") = 0;
	register long a6 asm("a6") = function, a7 asm("a7") = extension;

	asm volatile("ecall" : "+r" (a0), "+r" (a1)
		     : "r" (a2), "r" (a3), "r" (a4), "r" (a6), "r" (a7) : "memory");

	return (struct result){ a0, a1 };
}

static long sse(long function, long event, long argument)
{
	return sbi(SSE, function, event, argument, 0, 0).error;
}

static void report(const char *name, bool right)
{
	while (*name)
		STORE(UART, *name++);
	STORE(UART, '=');
	STORE(UART, '0' + right);
	STORE(UART, '\n');
}

static void take(long event, void (*handler)(void))
{
	events = 0;
	seen = 0;
	sbi(SSE, REGISTER, event, (long)event_entry, (long)handler, 0);
	sse(ENABLE, event, 0);
}

static void drop(long event)
{
	sse(DISABLE, event, 0);
	sse(UNREGISTER, event, 0);
}

static void count(void)
{
	STORE(&events, events + 1);
}

static void note_spv(void)
{
	count();
	seen = csr_read(0x600) & SPV;
	csr_write(0x600, 0);
}

static void stale_spv(long hart)
{
	take(LOCAL, note_spv);
	csr_write(0x600, SPV);
	sse(INJECT, LOCAL, hart);
	csr_write(0x600, 0);
	drop(LOCAL);
	report("SPV is clear for an event in the host", events == 1 && !seen);
}

static void start_counter(long period)
{
	sbi(PMU, START, counter, 1, 1, -period);
}

static void stop_counter(void)
{
	sbi(PMU, STOP, counter, 1, 0, 0);
}

static void overflow_once(void)
{
	start_counter(1000);
	for (int i = 0; i < 10000; i++)
		asm volatile("");
}

static void stop_at_the_third(void)
{
	count();
	if (events == 3)
		stop_counter();
}

static void single_overflow(void)
{
	take(OVERFLOW, stop_at_the_third);
	overflow_once();
	stop_counter();
	drop(OVERFLOW);
	report("an overflow comes once", events == 1);
}

static void count_and_stop(void)
{
	count();
	stop_counter();
}

static void one_shot(void)
{
	static long config = ONE_SHOT;

	sbi(SSE, WRITE, OVERFLOW, CONFIG, 1, (long)&config);
	take(OVERFLOW, count_and_stop);
	overflow_once();
	overflow_once();
	sse(ENABLE, OVERFLOW, 0);
	report("still: an overflow waits for a one-shot event's next enable", events == 2);
	drop(OVERFLOW);
}

/* Have the jump that the event has interrupted miss its landing pad. */
static void miss_the_pad(void)
{
	if (csr_read(sepc) == (uint64_t)pad) {
		count();
		seen |= csr_read(sstatus) & SPELP;
		csr_write(sepc, no_pad);
	}
	stop_counter();
}

static void landing_pad(void)
{
	take(OVERFLOW, miss_the_pad);
	csr_write(stvec, on_trap);
	sbi(FWFT, 0, LANDING_PAD, 1, 0, 0);
	for (long period = 1000; !LOAD(&events) && period < 1100; period++) {
		start_counter(period);
		for (int i = 0; i < 500; i++)
			jump_to_pad();
		stop_counter();
	}
	sbi(FWFT, 0, LANDING_PAD, 0, 0, 0);
	drop(OVERFLOW);
	report("the handler sees that a landing pad was expected", events && seen);
	report("the landing pad is checked after the event", events && LOAD(&trapped));
}

static void arguments(void)
{
	report("an entry point is a virtual address", !sse(REGISTER, LOCAL, FIRMWARE));
	sse(UNREGISTER, LOCAL, 0);

	take(GLOBAL, count);
	report("a global event ignores the hart ID", !sse(INJECT, GLOBAL, -1) && events == 1);
	drop(GLOBAL);
}

static void run_second(void (*function)(void), long until)
{
	sbi(HSM, HART_START, second_hart, (long)second_start, (long)function, 0);
	while (sbi(HSM, HART_STATUS, second_hart, 0, 0, 0).value != until)
		;
}

static void leave_registered(void)
{
	sse(REGISTER, OVERFLOW, (long)event_entry);
	take(LOCAL, count);
	sse(INJECT, LOCAL, second_hart);
	sse(DISABLE, LOCAL, 0);
	sse(UNMASK, 0, 0);
	sbi(HSM, HART_STOP, 0, 0, 0, 0);
}

static void look_at_leftovers(void)
{
	long registered = -1, pending = -1;

	sbi(SSE, READ, OVERFLOW, STATUS, 1, (long)&registered);
	sbi(SSE, READ, LOCAL, STATUS, 1, (long)&pending);
	STORE(&was_unused, !((registered | pending) & STATE_AND_PENDING));
	STORE(&was_masked, !sse(UNMASK, 0, 0));
	take(LOCAL, count);
	for (;;)
		sbi(HSM, HART_SUSPEND, 0, 0, 0, 0);
}

static void two_harts(void)
{
	long failures = 0;

	run_second(leave_registered, STOPPED);
	run_second(look_at_leftovers, SUSPENDED);
	report("a hart starts without events", LOAD(&was_unused));
	report("a hart starts masked", LOAD(&was_masked));
	report("a suspended hart can be preferred",
	       !sbi(SSE, WRITE, GLOBAL, PREFERRED_HART, 1, (long)&second_hart).error);

	/* With icount, the other hart does not run meanwhile. */
	for (int i = 0; i < 10; i++)
		failures += !!sse(INJECT, LOCAL, second_hart);
	while (!LOAD(&events))
		;
	report("a burst of injections succeeds", !failures);
}

void start(long hart)
{
	second_hart = !hart;
	counter = sbi(PMU, MATCH, 0, ALL_COUNTERS, 0, CYCLES).value;
	sse(UNMASK, 0, 0);
	stale_spv(hart);
	single_overflow();
	landing_pad();
	one_shot();
	arguments();
	two_harts();
	sbi(SRST, 0, 0, 0, 0, 0);
}
