// SPDX-License-Identifier: GPL-2.0
/*
 * Loading this logs the nanoseconds from injecting an event to its completion: with
 * an entry point that only completes it, and through the kernel with an empty handler.
 * It also logs the memory that registering a local event takes for each CPU.
 */

#include <linux/mm.h>
#include <linux/module.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/timekeeping.h>
#include <trace/events/kmem.h>

#include <asm/sbi.h>

#define EVENT	SBI_SSE_EVENT_LOCAL_SOFTWARE
#define TRIPS	5000

static size_t slab_bytes;

/* The address of an entry point that does nothing but complete the event. */
static noinline unsigned long bare_entry(void)
{
	unsigned long entry;

	asm("lla %0, 1f; j 2f; .balign 4; 1: li a7, %1; li a6, %2; ecall; 2:"
	    : "=r" (entry) : "i" (SBI_EXT_SSE), "i" (SBI_EXT_SSE_COMPLETE));

	return entry;
}

static int empty_handler(u32 id, void *arg, struct pt_regs *regs)
{
	return 0;
}

static __always_inline long call(int function, unsigned long arg)
{
	return sbi_ecall(SBI_EXT_SSE, function, EVENT, arg, 0, 0, 0, 0).error;
}

static __always_inline int time_trips(const char *name, struct sse_event *event, bool bare)
{
	unsigned int cpu = get_cpu();
	unsigned long hart = cpuid_to_hartid_map(cpu);
	u64 start = ktime_get_ns();
	long failed = 0;

	for (int i = 0; i < TRIPS; i++)
		failed |= bare ? call(SBI_EXT_SSE_INJECT, hart) : sse_event_inject(event, cpu);
	pr_info("figure: %s %llu\n", name, (ktime_get_ns() - start) / TRIPS);
	put_cpu();

	return failed ? -EIO : 0;
}

static int time_bare(void)
{
	int err = -EIO;

	guard(preempt)();

	if (call(SBI_EXT_SSE_REGISTER, bare_entry()))
		return err;
	if (!call(SBI_EXT_SSE_ENABLE, 0))
		err = time_trips("bare", NULL, true);
	call(SBI_EXT_SSE_DISABLE, 0);
	call(SBI_EXT_SSE_UNREGISTER, 0);

	return err;
}

static void note_kmalloc(void *task, unsigned long site, const void *object, size_t wanted,
			 size_t size, gfp_t flags, int node)
{
	if (task == current)
		slab_bytes += size;
}

/* Slabs are counted by the object instead. */
static long pages_in_use(void)
{
	static unsigned long events[NR_VM_EVENT_ITEMS];
	long pages = 0;

	all_vm_events(events);
	for (int zone = 0; zone < MAX_NR_ZONES; zone++)
		pages += events[PGALLOC_NORMAL - ZONE_NORMAL + zone];

	return pages - events[PGFREE] - global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B);
}

static int __init sse_trip_init(void)
{
	int err = time_bare() ?: register_trace_kmalloc(note_kmalloc, current);
	long pages = -pages_in_use();
	struct sse_event *event;

	if (err)
		return err;

	event = sse_event_register(EVENT, 0, empty_handler, NULL);
	pages += pages_in_use();
	unregister_trace_kmalloc(note_kmalloc, current);
	tracepoint_synchronize_unregister();
	if (IS_ERR(event))
		return PTR_ERR(event);
	pr_info("figure: bytes %lu\n", (pages * PAGE_SIZE + slab_bytes) / num_possible_cpus());

	err = sse_event_enable(event) ?: time_trips("with regs", event, false);
	sse_event_set_lazy_regs(event);
	err = err ?: time_trips("lazy", event, false);

	return sse_event_unregister(event) ?: err;
}
module_init(sse_trip_init);

MODULE_DESCRIPTION("Times an SSE event");
MODULE_LICENSE("GPL");
