/* SPDX-License-Identifier: GPL-2.0 */
/* Shared by the parts of sse_test.ko. */
#ifndef SSE_TEST_H
#define SSE_TEST_H

#include <linux/atomic.h>
#include <linux/riscv_sbi_sse.h>

#define LOCAL	SBI_SSE_EVENT_LOCAL_SOFTWARE
#define GLOBAL	SBI_SSE_EVENT_GLOBAL_SOFTWARE

/* A registration that is dropped when the case ends, and what its handler saw. */
struct client {
	struct sse_event *event;
	u32 id;
	void (*action)(struct client *client, struct pt_regs *regs);
	struct client *other;
	atomic_t __percpu *counts;
	atomic_t total;
	unsigned int cpu;
	bool preempted;
};

/* Returns NULL once the case has been skipped or has failed. */
struct client *client_get(u32 id, u32 priority);
bool client_inject(struct client *client, unsigned int cpu);
bool client_wait(atomic_t *count, int before);
bool client_reaches(struct client *client, unsigned int cpu);

bool test_check(bool holds, const char *what, int line);
void test_hold_cpus(bool hold);
void test_skip(const char *reason);
#define CHECK(condition)	test_check(condition, #condition, __LINE__)

void case_every_cpu(u32 id);
void case_attributes(u32 id);
void case_mask(u32 id);
void case_registers(u32 id);
void case_priorities(u32 id);

extern unsigned int stress_rounds;
void stress_from_interrupts(u32 id);
void stress_from_handlers(u32 id);
void stress_all_cpus(u32 id);
void stress_hotplug(u32 id);

#endif /* SSE_TEST_H */
