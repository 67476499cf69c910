// SPDX-License-Identifier: GPL-2.0
/* The kernel paths that the sweep lands events on. Each checks its own result. */

#include <linux/efi.h>
#include <linux/irq_work.h>
#include <linux/kprobes.h>
#include <linux/kthread.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>

#include "sse_sweep.h"

#define REG_A0		10
#define REG_A1		11
#define REG_A2		12
#define REG_A6		16
#define REG_A7		17
#define REG_T6		31
/* Long enough for the vector unit, where the kernel uses it. */
#define LONG_COPY	1024

SWEEP_FUNCTION(sweep_faults,
	       "5: lb a2, (a2)\n1: lb zero, (a0)\n2: sb zero, (a0)\n3: lb zero, (a1)\n4:\n"
	       _ASM_EXTABLE(5b, 1b)
	       _ASM_EXTABLE(1b, 2b) _ASM_EXTABLE(2b, 3b) _ASM_EXTABLE(3b, 4b));
SWEEP_FUNCTION(sweep_probed, "xori a0, a0, 1");
SWEEP_FUNCTION(sweep_interrupted, "csrsi sstatus, 2; nop; csrci sstatus, 2");
/* The event that this injects finds sp, gp and tp unusable. */
SWEEP_FUNCTION(sweep_inject,
	       "not sp, sp; not gp, gp; not tp, tp; ecall; not sp, sp; not gp, gp; not tp, tp");

static unsigned long given[32], wanted[32];
static unsigned int calls;

static void run_with_registers(void (*function)(unsigned long *x))
{
	sweep_arm();
	function(given);
	sweep_disarm();
	sweep_expect(!memcmp(given, wanted, sizeof(given)), "a register changed");
}

/* The module is also built for kernels that have no per-CPU sections. */
#ifndef __PCPU_BEGIN
#define run_in_section run_with_registers
#else
/* Also claim that t6 holds a per-CPU address, which each entry has to save and restore. */
static void run_in_section(void (*function)(unsigned long *x))
{
	u8 *gpr = &current_thread_info()->percpu_gpr;
	bool kept;

	sweep_arm();
	WRITE_ONCE(*gpr, REG_T6);
	function(given);
	kept = READ_ONCE(*gpr) == REG_T6;
	WRITE_ONCE(*gpr, 0);
	sweep_disarm();
	sweep_expect(kept, "the per-CPU section was lost");
	sweep_expect(!memcmp(given, wanted, sizeof(given)), "a register changed");
}
#endif

static void set_register(int reg, unsigned long before, unsigned long after)
{
	given[reg] = before;
	wanted[reg] = after;
}

/* A page at an address that has just faulted, which the TLB may remember. */
static void *map_after_fault(void)
{
	void *page;
	u8 byte;

	/* vmalloc() gives the address again if it was the only one to be purged. */
	vm_unmap_aliases();
	page = vmalloc(PAGE_SIZE);
	vfree(page);
	vm_unmap_aliases();
	copy_from_kernel_nofault(&byte, page, 1);

	return vzalloc(PAGE_SIZE);
}

static void path_fault(void)
{
	/* A new mapping makes handle_exception() retry the first fault. */
	void *page = map_after_fault();

	sweep_expect(page, "out of memory");
	set_register(REG_A2, (unsigned long)page, 0);
	set_register(REG_A0, (unsigned long)sweep.unmapped, (unsigned long)sweep.unmapped);
	set_register(REG_A1, 0, 0);

	pagefault_disable();
	run_in_section(sweep_faults);
	pagefault_enable();
	vfree(page);
}

static int count_probe(struct kprobe *probe, struct pt_regs *regs)
{
	calls++;

	return 0;
}

static struct kprobe probe = { .pre_handler = count_probe };

static void path_kprobe(void)
{
	set_register(REG_A0, 0, 1);
	run_with_registers(sweep_probed);
	sweep_expect(calls == 1, "the kprobe did not fire once");
}

static void count_work(struct irq_work *work)
{
	calls++;
}

static void take_interrupt(unsigned long *x)
{
	sweep_interrupted(x);
	/* lockdep has seen the interrupt return with them on. */
	trace_hardirqs_off();
}

static void path_interrupt(void)
{
	static struct irq_work work = IRQ_WORK_INIT_HARD(count_work);

	guard(preempt)();
	local_irq_disable();
	irq_work_queue(&work);
	run_with_registers(take_interrupt);
	local_irq_enable();
	sweep_expect(calls == 1, "the interrupt was not handled once");
}

/* Unlike a context switch, this changes current->mm before it changes satp. */
static void use_both_mms(struct work_struct *work)
{
	kthread_use_mm(sweep.mm[0]);
	kthread_unuse_mm(sweep.mm[0]);

	preempt_disable();
	sweep_arm();
	kthread_use_mm(sweep.mm[1]);
	sweep_disarm();
	preempt_enable();
	kthread_unuse_mm(sweep.mm[1]);
}

static void path_use_mm(void)
{
	static DECLARE_WORK(work, use_both_mms);

	schedule_work_on(sweep.cpu, &work);
	flush_work(&work);
}

static void path_copy(void)
{
	static u8 out[LONG_COPY] __aligned(8), in[LONG_COPY] __aligned(8);
	u8 __user *user = sweep.page + PAGE_SIZE - LONG_COPY;
	unsigned long left, left_at_hole;

	for (int i = 0; i < LONG_COPY; i++)
		out[i] = in[0] + 1 + i;

	guard(pagefault)();
	sweep_arm();
	left = raw_copy_to_user(user, out, LONG_COPY);
	/* By words, by shifted words, and by bytes until a fault. */
	left += raw_copy_from_user(in, user, 100);
	left += raw_copy_from_user(in + 101, user + 102, 100);
	left_at_hole = raw_copy_from_user(in + 256, user + LONG_COPY - 2, 5);
	sweep_disarm();

	sweep_expect(!left && left_at_hole == 3, "a copy stopped in the wrong place");
	sweep_expect(!memcmp(in, out, 100) && !memcmp(in + 101, out + 102, 100) &&
		     !memcmp(in + 256, out + LONG_COPY - 2, 2), "a copy gave the wrong bytes");
}

/* The calls that perf makes for a context switch, a new period and a read. */
static void path_pmu(void)
{
	struct perf_event *event = sweep.other;
	struct pmu *pmu = event->pmu;
	u64 before;
	int err;

	guard(irqsave)();
	if (!sweep_can_use(event))
		return;

	pmu->read(event);
	before = local64_read(&event->count);

	sweep_arm();
	pmu->pmu_disable(pmu);
	pmu->del(event, 0);
	err = pmu->add(event, PERF_EF_START);
	pmu->pmu_enable(pmu);
	pmu->stop(event, PERF_EF_UPDATE);
	pmu->start(event, PERF_EF_RELOAD);
	pmu->read(event);
	/* Leave time for a sample that was put off. */
	for (int i = 0; i < 50; i++)
		cpu_relax();
	sweep_disarm();

	sweep_expect(!err && !event->hw.state, "the other event is not running");
	sweep_expect(local64_read(&event->count) - before - 1 < SZ_16M,
		     "the other event's count is wrong");
}

static void path_nested(void)
{
	unsigned int before = sweep.victim_count;
	u8 byte;

	set_register(REG_A0, SBI_SSE_EVENT_GLOBAL_SOFTWARE, SBI_SUCCESS);
	set_register(REG_A1, cpuid_to_hartid_map(sweep.cpu), 0);
	set_register(REG_A6, SBI_EXT_SSE_INJECT, SBI_EXT_SSE_INJECT);
	set_register(REG_A7, SBI_EXT_SSE, SBI_EXT_SSE);

	guard(irqsave)();
	/* The last fault's address decides whether the next is retried. Keep that the same. */
	sweep_expect(copy_from_kernel_nofault(&byte, sweep.unmapped, 1), "a hole was readable");
	run_in_section(sweep_inject);
	sweep_expect(READ_ONCE(sweep.victim_count) == before + 1,
		     "the preempted event did not run once");
}

/* The call is made by a worker that is bound to no CPU. */
bool sweep_has_efi(void)
{
	return efi_rt_services_supported(EFI_RT_SUPPORTED_GET_NEXT_VARIABLE_NAME) &&
	       num_online_cpus() == 1;
}

static void path_efi(void)
{
	static struct {
		efi_status_t status;
		unsigned long size;
		efi_guid_t vendor;
		efi_char16_t name[128];
	} first, now;

	if (!IS_ENABLED(CONFIG_EFI))
		return;

	memset(&now, 0, sizeof(now));
	now.size = sizeof(now.name);
	sweep_arm();
	now.status = efi.get_next_variable(&now.size, now.name, &now.vendor);
	sweep_disarm();

	sweep_expect(now.status == EFI_SUCCESS || now.status == EFI_NOT_FOUND, "the call failed");
	if (!first.size)
		memcpy(&first, &now, sizeof(now));
	sweep_expect(!memcmp(&first, &now, sizeof(now)), "firmware gave another answer");
}

void sweep_run_path(enum sse_sweep_path path)
{
	static void (*const paths[])(void) = {
		[SSE_SWEEP_FAULT]	= path_fault,
		[SSE_SWEEP_KPROBE]	= path_kprobe,
		[SSE_SWEEP_INTERRUPT]	= path_interrupt,
		[SSE_SWEEP_USE_MM]	= path_use_mm,
		[SSE_SWEEP_COPY]	= path_copy,
		[SSE_SWEEP_PMU]		= path_pmu,
		[SSE_SWEEP_NESTED]	= path_nested,
		[SSE_SWEEP_EFI]		= path_efi,
	};

	sweep_pattern(given);
	sweep_pattern(wanted);
	calls = 0;
	paths[path]();
}

int sweep_paths_init(void)
{
	probe.addr = (kprobe_opcode_t *)sweep_probed_body;

	return register_kprobe(&probe);
}

void sweep_paths_exit(void)
{
	unregister_kprobe(&probe);
}
