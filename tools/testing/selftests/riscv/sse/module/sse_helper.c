// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel half of the SSE selftests: a workload that spends half its time
 * with interrupts off, and a client that answers user-mode threads. The first
 * also builds for a kernel without SSE, for comparison.
 */

#include <linux/fs.h>
#include <linux/irq_work.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#include "sse_helper.h"

#define MAX_LOOPS	1000000

/* Two copies of one loop, so that the time divides equally whatever the compiler does. */
#define SPIN_FUNCTION(name)						\
	asm(".pushsection .text\n"					\
	    ".balign " __stringify(SSE_HELPER_SPIN_SIZE) "\n"		\
	    ".type " #name ", @function\n"				\
	    #name ": addi a0, a0, -1; bnez a0, " #name "; ret\n"	\
	    ".size " #name ", . - " #name "\n"				\
	    ".balign " __stringify(SSE_HELPER_SPIN_SIZE) "\n"		\
	    ".popsection")

SPIN_FUNCTION(sse_spin_irqs_off);
SPIN_FUNCTION(sse_spin_irqs_on);

static noinline void spin_twice(unsigned long loops)
{
	scoped_guard(irqsave)
		sse_spin_irqs_off(loops);
	sse_spin_irqs_on(loops);
	/* No tail call: a callchain from either loop skips exactly this function. */
	barrier();
}

static DEFINE_MUTEX(helper_lock);

#ifdef CONFIG_RISCV_SBI_SSE

#include <linux/riscv_sbi_sse.h>

/* Yields to counter overflows. */
#define HELPER_PRIORITY	0x100000

static pid_t wanted_tid;
static int wanted_cpu = -1;
static bool strayed;
static unsigned long event_loops;

static int helper_handler(u32 id, void *arg, struct pt_regs *regs)
{
	unsigned long loops = xchg(&event_loops, 0);

	if (loops)
		spin_twice(loops);

	if (READ_ONCE(wanted_cpu) >= 0 && READ_ONCE(wanted_cpu) != smp_processor_id())
		WRITE_ONCE(strayed, true);

	if (user_mode(regs) && current->pid == READ_ONCE(wanted_tid) &&
	    regs->a6 == SSE_HELPER_A6 && regs->a7 == SSE_HELPER_A7) {
		regs->a6 = smp_processor_id();
		regs->a7 = SSE_HELPER_ANSWER;
	}

	return 0;
}

static struct sse_event *helper_event;
static struct file *helper_owner;
static bool helper_global;

static int helper_register(struct file *file, u32 id)
{
	struct sse_event *event;

	guard(mutex)(&helper_lock);
	if (helper_owner)
		return -EEXIST;

	event = sse_event_register(id, HELPER_PRIORITY, helper_handler, NULL);
	if (IS_ERR(event))
		return PTR_ERR(event);

	helper_event = event;
	helper_owner = file;
	wanted_cpu = -1;
	strayed = false;
	helper_global = id & SBI_SSE_EVENT_GLOBAL;

	return sse_event_enable(event);
}

static int helper_inject(struct sse_helper_inject __user *arg)
{
	struct sse_helper_inject request;
	int err = 0;

	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;

	guard(mutex)(&helper_lock);
	WRITE_ONCE(wanted_tid, request.tid);
	if (helper_global) {
		WRITE_ONCE(wanted_cpu, -1);
		err = READ_ONCE(strayed) ? -EXDEV :
		      sse_event_set_target_cpu(helper_event, request.cpu);
		WRITE_ONCE(wanted_cpu, request.cpu);
	}

	return err ?: sse_event_inject(helper_event, request.cpu);
}

static int spin_in_event(unsigned long loops)
{
	WRITE_ONCE(event_loops, loops);

	return sse_event_inject(helper_event, smp_processor_id());
}

static int helper_release(struct inode *inode, struct file *file)
{
	guard(mutex)(&helper_lock);
	if (helper_owner != file)
		return 0;

	/* Firmware can still call the handler, so the module has to stay. */
	if (sse_event_unregister(helper_event))
		__module_get(THIS_MODULE);
	helper_event = NULL;
	helper_owner = NULL;

	return 0;
}

#else

static int helper_register(struct file *file, u32 id) { return -EOPNOTSUPP; }
static int helper_inject(struct sse_helper_inject __user *arg) { return -EOPNOTSUPP; }
static int spin_in_event(unsigned long loops) { return -EOPNOTSUPP; }
static int helper_release(struct inode *inode, struct file *file) { return 0; }

#endif /* CONFIG_RISCV_SBI_SSE */

static struct sse_helper_spin spin_request;
static int spin_error;

static void spin_in_irq(struct irq_work *work)
{
	if (spin_request.stack == SSE_HELPER_EVENT)
		spin_error = spin_in_event(spin_request.loops);
	else
		spin_twice(spin_request.loops);
}

static noinline int helper_spin(struct sse_helper_spin __user *arg)
{
	static struct irq_work work = IRQ_WORK_INIT_HARD(spin_in_irq);

	guard(mutex)(&helper_lock);
	if (copy_from_user(&spin_request, arg, sizeof(spin_request)))
		return -EFAULT;
	if (!spin_request.loops || spin_request.loops > MAX_LOOPS)
		return -EINVAL;

	spin_error = 0;
	if (spin_request.stack == SSE_HELPER_TASK) {
		spin_twice(spin_request.loops);
	} else {
		guard(preempt)();
		irq_work_queue(&work);
		while (irq_work_is_busy(&work))
			cpu_relax();
	}

	return spin_error ?: put_user((unsigned long)sse_spin_irqs_off, &arg->irqs_off) ?:
	       put_user((unsigned long)sse_spin_irqs_on, &arg->irqs_on);
}

static long helper_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	switch (cmd) {
	case SSE_HELPER_SPIN:
		return helper_spin((void __user *)arg);
	case SSE_HELPER_REGISTER:
		return helper_register(file, arg);
	case SSE_HELPER_INJECT:
		return helper_inject((void __user *)arg);
	default:
		return -ENOTTY;
	}
}

static const struct file_operations helper_fops = {
	.owner		= THIS_MODULE,
	.unlocked_ioctl	= helper_ioctl,
	.release	= helper_release,
};

static struct miscdevice helper_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "sse_helper",
	.fops	= &helper_fops,
	.mode	= 0600,
};
module_misc_device(helper_device);

MODULE_DESCRIPTION("Helper for the RISC-V SSE selftests");
MODULE_LICENSE("GPL");
