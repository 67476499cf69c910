// SPDX-License-Identifier: GPL-2.0-only
/*
 * A cross-CPU NMI, on the local software event.
 *
 * An IPI does not reach a CPU that is stuck with interrupts off, which is the
 * one whose backtrace or registers are wanted. This event does.
 *
 * The event carries no data, and firmware merges injections. So each CPU has a
 * word of request bits. A sender sets its bit and then injects, and the handler
 * takes all the bits. One that is set after that comes with a new event.
 */

#define pr_fmt(fmt) "sse: " fmt

#include <linux/atomic.h>
#include <linux/bitops.h>
#include <linux/init.h>
#include <linux/iopoll.h>
#include <linux/kprobes.h>
#include <linux/percpu.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/time64.h>

#include <asm/sse_nmi.h>

/* How long firmware's queue to a hart may stay full. */
#define SSE_NMI_RETRY_US	USEC_PER_SEC

static struct sse_event *sse_nmi_event __ro_after_init;
static DEFINE_PER_CPU(unsigned long, sse_nmi_requests);

static int sse_nmi_handler(u32 id, void *arg, struct pt_regs *regs)
{
	unsigned long requests = xchg(this_cpu_ptr(&sse_nmi_requests), 0);
	unsigned int request;

	if (requests && sse_event_fetch_regs(READ_ONCE(sse_nmi_event), regs))
		pr_err_once("the NMI cannot read a6 and a7\n");

	for_each_set_bit(request, &requests, RISCV_NMI_MAX)
		riscv_nmi_handle(request, regs);

	return 0;
}
NOKPROBE_SYMBOL(sse_nmi_handler);

/**
 * riscv_nmi_send() - have a CPU call riscv_nmi_handle() in NMI context
 * @cpu: an online CPU
 * @request: what it is to do. Equal requests are merged while one is pending.
 *
 * Success does not prove delivery: @cpu may have masked events, or be in a
 * handler that this one cannot preempt. After a failure the request may still
 * come with a later event, so it must do no harm then.
 *
 * Context: Any context.
 * Return: 0, %-EOPNOTSUPP if there is no NMI, or as sse_event_inject().
 */
int riscv_nmi_send(unsigned int cpu, enum riscv_nmi_request request)
{
	struct sse_event *event = READ_ONCE(sse_nmi_event);
	int err;

	if (!event)
		return -EOPNOTSUPP;

	/* The caller's stores, before a handler that is already running takes the bit. */
	smp_mb__before_atomic();
	set_bit(request, per_cpu_ptr(&sse_nmi_requests, cpu));

	read_poll_timeout_atomic(sse_event_inject, err, err != -EIO, 10, SSE_NMI_RETRY_US, false,
				 event, cpu);

	return err;
}

/* Has @cpu yet to take the request? */
bool riscv_nmi_pending(unsigned int cpu, enum riscv_nmi_request request)
{
	return test_bit(request, per_cpu_ptr(&sse_nmi_requests, cpu));
}

static int __init sse_nmi_init(void)
{
	static struct sse_sharer sharer = { .handler = sse_nmi_handler };
	struct sse_event *event = sse_event_share(&sharer);
	int err = PTR_ERR_OR_ZERO(event);

	if (err == -EOPNOTSUPP)
		return 0;

	if (err) {
		pr_err("no cross-CPU NMI: %d\n", err);
		return err;
	}

	smp_store_release(&sse_nmi_event, event);	/* For senders on other CPUs. */
	pr_info("cross-CPU NMI enabled\n");

	return 0;
}
subsys_initcall(sse_nmi_init);
