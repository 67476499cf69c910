// SPDX-License-Identifier: GPL-2.0
/* The sweep's paths through tracers. Each changes or hooks code that the handler runs too. */

#include <linux/ftrace.h>
#include <linux/kprobes.h>
#include <linux/module.h>

#include "sse_sweep.h"

#define INSTANCES	2

DEFINE_STATIC_KEY_FALSE(sweep_key);
EXPORT_SYMBOL_GPL(sweep_key);
sweep_visit_fn *sweep_visitor;
EXPORT_SYMBOL_GPL(sweep_visitor);

/* Returns @depth, from that many nested calls. */
static noinline long sweep_traced(long depth)
{
	static long (*self)(long depth) = sweep_traced;
	long below = depth ? READ_ONCE(self)(depth - 1) + 1 : 0;

	barrier();

	return below;
}

static long (*traced)(long depth) = sweep_traced;
static enum sse_sweep_path selected;

void sweep_tracers_in_handler(void)
{
	sweep_visit_fn *visit = READ_ONCE(sweep_visitor);

	sweep_expect(sweep_misaligned() == 0x5e5, "a half-written instruction ran");
	sweep_expect(!visit || visit(), "a module's jump label was not patched");
	if (static_branch_unlikely(&sweep_key))
		sweep_expect(selected == SSE_SWEEP_PATCH_KEY || selected == SSE_SWEEP_MODULE,
			     "a jump label is still on");

	/* Often enough to go round the kretprobe's pool. */
	for (int i = 0; i <= INSTANCES; i++)
		sweep_expect(READ_ONCE(traced)(0) == 0, "a traced function went wrong");
}

static int note_depth(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	*(long *)instance->data = regs->a0;

	return 0;
}

static unsigned int returns;

static int check_depth(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	sweep_expect(*(long *)instance->data == regs_return_value(regs),
		     "two calls share a kretprobe instance");
	returns++;

	return 0;
}

static void path_kretprobe(void)
{
	sweep_arm();
	READ_ONCE(traced)(0);
	sweep_disarm();

	returns = 0;
	READ_ONCE(traced)(INSTANCES - 1);
	sweep_expect(returns == INSTANCES, "a kretprobe instance was lost");
}

static struct kprobe probe;

static void path_patch_kprobe(void)
{
	int err;

	sweep_arm();
	err = enable_kprobe(&probe) ?: disable_kprobe(&probe);
	sweep_disarm();
	sweep_expect(!err, "cannot toggle the kprobe");
}

static void path_patch_key(void)
{
	sweep_arm();
	static_branch_enable(&sweep_key);
	static_branch_disable(&sweep_key);
	sweep_disarm();
}

#ifdef CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS

static notrace void ignore_call(unsigned long ip, unsigned long parent, struct ftrace_ops *ops,
				struct ftrace_regs *regs)
{
}

static void path_patch_ftrace(bool direct)
{
	static struct ftrace_ops all_ops[2] = { { .func = ignore_call } };
	unsigned long target = (unsigned long)sweep_direct;
	struct ftrace_ops *ops = &all_ops[direct];
	int err = ftrace_set_filter_ip(ops, (unsigned long)sweep_traced, 0, 1);

	if (direct)
		err = err ?: register_ftrace_direct(ops, target) ?:
		      unregister_ftrace_direct(ops, target, false);
	else
		err = err ?: register_ftrace_function(ops) ?: unregister_ftrace_function(ops);
	ftrace_free_filter(ops);
	sweep_expect(!err, "cannot trace the function");
}

#else

static void path_patch_ftrace(bool direct) { }

#endif

/* These paths are too long to sweep from their start, so they take one call of a function. */
static const char * const windows[SSE_SWEEP_PATHS] = {
	[SSE_SWEEP_BPF_POKE]		= "bpf_arch_text_poke",
	[SSE_SWEEP_MODULE]		= "do_init_module",
	[SSE_SWEEP_PATCH_FTRACE]	= "ftrace_make_call",
	[SSE_SWEEP_PATCH_DIRECT]	= "ftrace_make_nop",
};

static struct task_struct *window_owner;

static int open_window(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	if (current != window_owner)
		return 1;

	window_owner = NULL;
	sweep_arm();

	return 0;
}

static int close_window(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	sweep_disarm();

	return 0;
}

static struct kretprobe hook;

static int add_probes(enum sse_sweep_path path)
{
	hook = (struct kretprobe) {};
	probe = (struct kprobe) {};

	if (path == SSE_SWEEP_PATCH_KPROBE) {
		probe.addr = (kprobe_opcode_t *)sweep_misaligned_insn;
		probe.flags = KPROBE_FLAG_DISABLED;
		return register_kprobe(&probe);
	}

	if (path == SSE_SWEEP_KRETPROBE) {
		hook.kp.addr = (kprobe_opcode_t *)sweep_traced;
		hook.entry_handler = note_depth;
		hook.handler = check_depth;
		hook.data_size = sizeof(long);
		hook.maxactive = INSTANCES;
	} else if (windows[path]) {
		hook.kp.symbol_name = windows[path];
		hook.entry_handler = open_window;
		hook.handler = close_window;
	}

	return hook.handler ? register_kretprobe(&hook) : 0;
}

/* Put in the probes that @path needs, in place of the last path's. */
int sweep_tracers_select(enum sse_sweep_path path)
{
	int err;

	if (path == selected)
		return 0;
	if (path >= SSE_SWEEP_PATCH_FTRACE && !IS_ENABLED(CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS))
		return -EOPNOTSUPP;

	if (selected == SSE_SWEEP_PATCH_KPROBE)
		unregister_kprobe(&probe);
	else if (selected == SSE_SWEEP_KRETPROBE || windows[selected])
		unregister_kretprobe(&hook);
	static_branch_disable(&sweep_key);

	err = add_probes(path);
	selected = err ? SSE_SWEEP_USER : path;
	if (selected == SSE_SWEEP_MODULE)
		static_branch_enable(&sweep_key);

	return err;
}

void sweep_tracers_run(enum sse_sweep_path path)
{
	window_owner = current;

	if (path == SSE_SWEEP_KRETPROBE)
		path_kretprobe();
	else if (path == SSE_SWEEP_PATCH_KPROBE)
		path_patch_kprobe();
	else if (path == SSE_SWEEP_PATCH_KEY)
		path_patch_key();
	else if (path >= SSE_SWEEP_PATCH_FTRACE)
		path_patch_ftrace(path == SSE_SWEEP_PATCH_DIRECT);
}
