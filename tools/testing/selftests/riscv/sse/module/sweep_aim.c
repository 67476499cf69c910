// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel half of the sweep: make a counter overflow after a given number of
 * cycles, and have the event do as much harm as a handler may.
 *
 * The handler also injects a witness event of lower priority. Firmware delivers
 * that as the first one completes, at the same instruction, so the two must see
 * the same state.
 */

#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/sched/mm.h>
#include <linux/stacktrace.h>
#include <linux/tracepoint.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include <asm/cpufeature-macros.h>

#include "sse_sweep.h"

/* Both yield to counter overflows. */
#define WITNESS_PRIORITY	0x100000
#define VICTIM_PRIORITY		0x200000

struct sweep sweep;

static DEFINE_MUTEX(sweep_lock);
static struct file *event_files[2];
static struct perf_event *aimed;
static struct sse_event *witness;
static u64 __user *marker;

static struct sse_sweep_start run;
static struct sse_sweep_result result;
static unsigned long armed_at;
static bool armed, waiting;

void sweep_expect(bool holds, const char *error)
{
	if (!holds && !result.error[0])
		strscpy(result.error, error);
}

/* Call with interrupts off. */
bool sweep_can_use(struct perf_event *event)
{
	bool here = event->state == PERF_EVENT_STATE_ACTIVE && event->oncpu == smp_processor_id();

	sweep_expect(here, "a counter was taken away");

	return here;
}

static void overflow_after(u64 cycles)
{
	bool arm = cycles != SSE_SWEEP_PERIOD;

	guard(irqsave)();
	if (!sweep_can_use(aimed))
		return;

	aimed->pmu->stop(aimed, PERF_EF_UPDATE);
	/* Keep a sample that is due. The driver takes many overflows without one for a storm. */
	if (!arm && local64_read(&aimed->hw.period_left) <= 0)
		cycles = 1;
	local64_set(&aimed->hw.period_left, cycles);
	WRITE_ONCE(armed, arm);
	aimed->pmu->start(aimed, PERF_EF_RELOAD);
}

static bool has_siselect(void)
{
	return riscv_has_extension_unlikely(RISCV_ISA_EXT_SSCCFG);
}

void sweep_arm(void)
{
	armed_at = jiffies;
	if (run.delay)
		overflow_after(run.delay);
	else
		asm volatile(SSE_SWEEP_HINT_OPEN : : : "memory");

	/* One that the PMU driver never selects, so that its leftovers would show. */
	if (has_siselect())
		csr_write(CSR_SISELECT, SISELECT_SSCCFG_BASE);
}

void sweep_disarm(void)
{
	asm volatile(SSE_SWEEP_HINT_CLOSE : : : "memory");
	WRITE_ONCE(armed, false);
	result.disturbed = time_after(jiffies, armed_at);
	if (!result.landed)
		overflow_after(SSE_SWEEP_PERIOD);
}

static void arm_if_waiting(enum sse_sweep_path path)
{
	if (smp_processor_id() == sweep.cpu && waiting && run.path == path) {
		waiting = false;
		sweep_arm();
	}
}

static void on_switch(void *data, bool preempt, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	arm_if_waiting(SSE_SWEEP_SWITCH);
}

struct kvm_vcpu;

static void on_guest_entry(void *data, struct kvm_vcpu *vcpu)
{
	arm_if_waiting(SSE_SWEEP_KVM);
}

static struct pt_regs seen_regs;
static unsigned long seen[17];

static void check_word(unsigned int slot, unsigned long value, bool again, const char *error)
{
	sweep_expect(!again || seen[slot] == value, error);
	seen[slot] = value;
}

#define CHECK(slot, value)	check_word(slot, (unsigned long)(value), again, #value " changed")

/* Record the interrupted state or, the second time, compare it. */
static void check_state(struct pt_regs *regs, bool again)
{
	struct thread_info *ti = current_thread_info();

	CHECK(0, current);
	CHECK(1, ti->kernel_sp);
	CHECK(2, ti->user_sp);
	CHECK(3, ti->a0);
	CHECK(4, ti->a1);
	CHECK(5, ti->a2);
	CHECK(6, ti->preempt_count);
	CHECK(7, current->thread.bad_cause);
	CHECK(8, current->pagefault_disabled);
	CHECK(9, csr_read(CSR_SCOUNTEREN));
	CHECK(10, regs->status);
	CHECK(11, regs->cause);
	CHECK(12, regs->badaddr);
	if (riscv_has_extension_likely(RISCV_ISA_EXT_H)) {
		CHECK(13, csr_read(CSR_HSTATUS));
		CHECK(14, csr_read(CSR_HTVAL));
		CHECK(15, csr_read(CSR_HTINST));
	}
	if (has_siselect())
		CHECK(16, csr_read(CSR_SISELECT));

	sweep_expect(!again || !memcmp(regs, &seen_regs, sizeof(*regs)), "the registers changed");
	seen_regs = *regs;
}

static void do_harm(void)
{
	unsigned long word, *trace = (unsigned long *)result.callers;

	sweep_expect(copy_from_kernel_nofault(&word, sweep.unmapped, sizeof(word)) &&
		     copy_from_user_nofault(&word, sweep.page + PAGE_SIZE, sizeof(word)),
		     "a hole was readable");
	sweep_tracers_in_handler();
	sweep_expect(stack_trace_save(trace + 1, SSE_SWEEP_CALLERS - 1, 0) > 2, "no backtrace");

	asm volatile(SWEEP_EACH("5,6,7,10,11,12,13,14,15,16,17,28,29,30,31", "li x\\n, -\\n\n")
		     : : : "t0", "t1", "t2", "t3", "t4", "t5", "t6",
			   "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7");
}

/* A tracepoint, because perf is not called while the PMU driver is busy. */
static void on_event(void *data, u32 id, struct pt_regs *regs)
{
	u64 value;

	if (id != SBI_SSE_EVENT_LOCAL_PMU_OVERFLOW || smp_processor_id() != sweep.cpu ||
	    !READ_ONCE(armed))
		return;

	armed = false;
	check_state(regs, false);
	result.landed = true;
	result.pc = regs->epc;
	result.callers[0] = regs->ra;
	result.interrupts_on = !regs_irqs_disabled(regs);
	result.user_readable = !copy_from_user_nofault(&value, marker, sizeof(value));

	for (int i = 0; i < 2; i++) {
		if (result.user_readable && current->mm == sweep.mm[i])
			sweep_expect(value == i + 1, "read another address space");
	}

	do_harm();
	sweep_expect(!sse_event_inject(witness, sweep.cpu), "cannot inject the witness");
}

static bool witnessed;

static int witness_handler(u32 id, void *arg, struct pt_regs *regs)
{
	if (result.landed && !witnessed)
		check_state(regs, true);
	witnessed = true;

	return 0;
}

static int victim_handler(u32 id, void *arg, struct pt_regs *regs)
{
	unsigned long word;

	sweep.victim_count++;

	return copy_from_kernel_nofault(&word, sweep.unmapped, sizeof(word)) ? 0 : -EINVAL;
}

static struct perf_event *get_event(int fd, struct file **file)
{
	struct perf_event *event;

	*file = fget(fd);
	if (!*file || !IS_ANON_FILE(file_inode(*file)) ||
	    strcmp((*file)->f_path.dentry->d_name.name, "[perf_event]"))
		return NULL;

	event = (*file)->private_data;

	/* The sweep calls the driver behind perf's back, so the event must stay put. */
	return event->pmu->type == PERF_TYPE_RAW && event->attr.pinned && event->cpu == sweep.cpu &&
	       !(event->attach_state & PERF_ATTACH_TASK) ? event : NULL;
}

static int sweep_setup(struct sse_sweep_setup __user *arg)
{
	struct sse_sweep_setup setup;
	struct task_struct *partner;

	if (event_files[0] || event_files[1])
		return -EBUSY;
	if (copy_from_user(&setup, arg, sizeof(setup)))
		return -EFAULT;

	aimed = get_event(setup.aimed_fd, &event_files[0]);
	sweep.other = get_event(setup.other_fd, &event_files[1]);
	if (!aimed || !sweep.other)
		return -EINVAL;

	marker = u64_to_user_ptr(setup.marker);
	sweep.page = u64_to_user_ptr(setup.page);
	if (!access_ok(sweep.page, 2 * PAGE_SIZE))
		return -EFAULT;

	guard(rcu)();
	partner = pid_task(find_vpid(setup.partner), PIDTYPE_PID);
	sweep.mm[0] = get_task_mm(current);
	sweep.mm[1] = partner ? get_task_mm(partner) : NULL;

	return sweep.mm[1] ? 0 : -ESRCH;
}

static int sweep_start(struct sse_sweep_start __user *arg)
{
	int err;

	if (copy_from_user(&run, arg, sizeof(run)))
		return -EFAULT;
	if (run.path >= SSE_SWEEP_PATHS)
		return -EINVAL;
	if (run.path == SSE_SWEEP_EFI && !sweep_has_efi())
		return -EOPNOTSUPP;

	err = sweep_tracers_select(run.path);
	if (err)
		return err;

	result = (struct sse_sweep_result) {};
	witnessed = false;

	if (run.path == SSE_SWEEP_USER)
		sweep_arm();
	else if (run.path <= SSE_SWEEP_KVM)
		waiting = true;
	else if (run.path <= SSE_SWEEP_MODULE || run.path >= SSE_SWEEP_KRETPROBE)
		sweep_tracers_run(run.path);
	else
		sweep_run_path(run.path);

	return 0;
}

static int sweep_finish(struct sse_sweep_result __user *arg)
{
	/* The tracepoint is missing: KVM is a module, perhaps. */
	if (waiting) {
		waiting = false;
		return -EOPNOTSUPP;
	}

	if (run.path <= SSE_SWEEP_KVM)
		sweep_disarm();
	sweep_expect(witnessed == result.landed, "the witness did not come");

	return copy_to_user(arg, &result, sizeof(result)) ? -EFAULT : 0;
}

static long sweep_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	guard(mutex)(&sweep_lock);

	if (cmd == SSE_SWEEP_SETUP)
		return sweep_setup((void __user *)arg);
	if (!sweep.mm[1] || !cpumask_equal(current->cpus_ptr, cpumask_of(sweep.cpu)))
		return -EINVAL;
	if (cmd == SSE_SWEEP_START)
		return sweep_start((void __user *)arg);

	return cmd == SSE_SWEEP_FINISH ? sweep_finish((void __user *)arg) : -ENOTTY;
}

static void hook(struct tracepoint *point, void *install)
{
	void *probe = !strcmp(point->name, "sse_handler_entry") ? (void *)on_event :
		      !strcmp(point->name, "sched_switch") ? (void *)on_switch :
		      !strcmp(point->name, "kvm_entry") ? (void *)on_guest_entry : NULL;

	if (probe && install)
		tracepoint_probe_register(point, probe, NULL);
	else if (probe)
		tracepoint_probe_unregister(point, probe, NULL);
}

static void drop_event(struct sse_event *event)
{
	/* Firmware can still call the handler, so the module has to stay. */
	if (!IS_ERR_OR_NULL(event) && sse_event_unregister(event))
		__module_get(THIS_MODULE);
}

static int sweep_open(struct inode *inode, struct file *file)
{
	struct sse_event *first, *second;
	int err;

	/* An event has one client, so this also keeps a second user out. */
	first = sse_event_register(SBI_SSE_EVENT_LOCAL_SOFTWARE, WITNESS_PRIORITY,
				   witness_handler, NULL);
	if (IS_ERR(first))
		return PTR_ERR(first);

	sweep.cpu = raw_smp_processor_id();
	second = sse_event_register(SBI_SSE_EVENT_GLOBAL_SOFTWARE, VICTIM_PRIORITY,
				    victim_handler, NULL);
	/* Like the overflow, the witness goes without a6 and a7. The paths check those. */
	sse_event_set_lazy_regs(first);
	err = PTR_ERR_OR_ZERO(second) ?: sse_event_set_target_cpu(second, sweep.cpu) ?:
	      sse_event_enable(first) ?: sse_event_enable(second);
	if (err) {
		drop_event(second);
		drop_event(first);
		return err;
	}

	witness = first;
	sweep.victim = second;
	waiting = false;
	for_each_kernel_tracepoint(hook, file);

	return 0;
}

static int sweep_release(struct inode *inode, struct file *file)
{
	for_each_kernel_tracepoint(hook, NULL);
	tracepoint_synchronize_unregister();
	sweep_tracers_select(SSE_SWEEP_USER);
	armed = false;

	for (int i = 0; i < 2; i++) {
		if (event_files[i])
			fput(event_files[i]);
		if (sweep.mm[i])
			mmput(sweep.mm[i]);
		event_files[i] = NULL;
		sweep.mm[i] = NULL;
	}
	drop_event(sweep.victim);
	drop_event(witness);

	return 0;
}

static const struct file_operations sweep_fops = {
	.owner		= THIS_MODULE,
	.open		= sweep_open,
	.unlocked_ioctl	= sweep_ioctl,
	.release	= sweep_release,
};

static struct miscdevice sweep_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "sse_sweep",
	.fops	= &sweep_fops,
	.mode	= 0600,
};

static int __init sweep_init(void)
{
	void *page = vmalloc(PAGE_SIZE);
	int err;

	if (!page)
		return -ENOMEM;

	/* Its guard page */
	sweep.unmapped = page + PAGE_SIZE;
	err = sweep_paths_init() ?: misc_register(&sweep_device);
	if (err) {
		sweep_paths_exit();
		vfree(page);
	}

	return err;
}
module_init(sweep_init);

static void __exit sweep_exit(void)
{
	misc_deregister(&sweep_device);
	sweep_paths_exit();
	vfree(sweep.unmapped - PAGE_SIZE);
}
module_exit(sweep_exit);

MODULE_DESCRIPTION("Lands SSE events on chosen instructions");
MODULE_LICENSE("GPL");
