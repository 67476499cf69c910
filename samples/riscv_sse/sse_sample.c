// SPDX-License-Identifier: GPL-2.0-only
/*
 * A client of RISC-V Supervisor Software Events. Loading the module signals one
 * event, and the log then says what that event interrupted.
 *
 * It takes the global software event, which any SSE firmware can raise on request.
 * See Documentation/arch/riscv/sse.rst.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/ptrace.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/smp.h>

struct sample {
	struct sse_event *event;
	struct irq_work work;
	unsigned long pc;
};

static struct sample sample;

/* Runs in NMI context, so it notes what it needs and leaves the rest for later. */
static int sample_handler(u32 id, void *arg, struct pt_regs *regs)
{
	bool in_kernel = !user_mode(regs) && !sse_guest_regs();
	struct sample *s = arg;

	/* The pc of a program or of a guest is none of the log's business. */
	WRITE_ONCE(s->pc, in_kernel ? instruction_pointer(regs) : 0);
	irq_work_queue(&s->work);

	return 0;
}

/* Runs once the CPU takes interrupts again, and may take locks. */
static void sample_work(struct irq_work *work)
{
	struct sample *s = container_of(work, struct sample, work);
	unsigned long pc = READ_ONCE(s->pc);

	if (pc)
		pr_info("CPU%u took the event at %pS\n", smp_processor_id(), (void *)pc);
	else
		pr_info("CPU%u took the event in a program or a guest\n", smp_processor_id());
}

/*
 * The place to undo what the next kernel must not inherit. It may run twice, on
 * all CPUs at once, and in NMI context, so it takes no lock.
 */
static void sample_shutdown(void *arg)
{
	pr_info("CPU%u takes no more events\n", smp_processor_id());
}

static void sample_release(void)
{
	/* Until this succeeds, firmware can still call the handler. */
	while (sse_event_unregister(sample.event)) {
		pr_warn_once("waiting for firmware to let go of the event\n");
		ssleep(1);
	}
	irq_work_sync(&sample.work);
}

static int __init sample_init(void)
{
	int err;

	init_irq_work(&sample.work, sample_work);

	sample.event = sse_event_register(SBI_SSE_EVENT_GLOBAL_SOFTWARE, SSE_PRIORITY_DEFAULT,
					  sample_handler, &sample);
	if (IS_ERR(sample.event))
		return PTR_ERR(sample.event);

	sse_event_set_shutdown(sample.event, sample_shutdown);

	err = sse_event_enable(sample.event) ?: sse_event_inject(sample.event, 0);
	if (err)
		sample_release();

	return err;
}
module_init(sample_init);

static void __exit sample_exit(void)
{
	sample_release();
}
module_exit(sample_exit);

MODULE_DESCRIPTION("Sample client of RISC-V Supervisor Software Events");
MODULE_LICENSE("GPL");
