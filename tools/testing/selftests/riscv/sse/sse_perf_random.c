// SPDX-License-Identifier: GPL-2.0
/*
 * A random mix of perf operations, kprobes, tracers, BPF and CPU hotplug, while
 * every CPU is sampled. Each record is parsed, and in the end every CPU must
 * still give samples. The seed fixes the operations, though not their timing.
 *
 * Usage: sse_perf_random [-s SEED] [-n STEPS] [-H]
 *
 *   -H   also take CPUs offline
 */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "helper.h"
#include "kselftest.h"
#include "program.h"
#include "record.h"
#include "tracing.h"

#define MAX_CPUS	8
#define SLOTS		8
#define MAX_ERRORS	10
#define INSTANCE	TRACEFS "instances/sse_perf_random/"
#define HANDLER_EVENT	"riscv_sse/sse_handler_entry"
#define CALL_MARK	0x5e5e000000000000ULL

#define ANY_OF(array)	below(ARRAY_SIZE(array))

static struct event {
	struct sampler sampler;
	struct perf_event_attr attr;
	bool open, is_call;
} per_cpu[MAX_CPUS], slots[SLOTS], *draining;

static int cpus[MAX_CPUS], nr_cpus, offline = -1, stack_map, function, trampoline = -1, trace_pipe;
static unsigned long records, trace_lines, errors;
static unsigned int step;
static bool hotplug;

/* Code that a sample runs, and code that the load runs. */
static const char * const functions[] = {
	"perf_event_overflow", "__perf_prepare_sample", "perf_output_begin", "perf_output_sample",
	"perf_output_copy", "perf_callchain_kernel", "riscv_pmu_event_set_period",
	"perf_event_update_userpage", "riscv_pmu_event_update", "vfs_read", "try_to_wake_up",
	PROBED_CALL,
};

static unsigned int below(unsigned int limit)
{
	return random() % limit;
}

static void expect(bool holds, const char *error)
{
	if (!holds && errors++ < MAX_ERRORS)
		ksft_print_msg("step %u: %s\n", step, error);
}

static void describe(const struct perf_event_attr *attr, const struct record *record)
{
	ksft_print_msg("event %u:%#llx, sample_type %#llx, ip %#llx\n",
		       attr->type, attr->config, attr->sample_type, (__u64)record->ip);
	for (int i = 0; i < record->depth && i < 4; i++)
		ksft_print_msg("  chain %#llx\n", (__u64)record->chain[i]);
}

static int check_sample(const uint64_t *fields)
{
	struct record record;
	bool parsed = record_parse(&draining->attr, fields, &record);

	records++;
	if (errors < MAX_ERRORS && !(parsed && record_owns_chain(&record)))
		describe(&draining->attr, &record);
	expect(parsed, "a sample's fields do not add up to its size");
	expect(!parsed || record_owns_chain(&record), "a sample has another's callchain");
	if (draining->attr.type != PERF_TYPE_HARDWARE)
		expect(record.mode == PERF_RECORD_MISC_KERNEL, "a probe's sample has another mode");
	if (parsed && draining->is_call && record.raw)
		expect(call_event_value(record.raw) >> 32 == CALL_MARK >> 32,
		       "a kprobe's sample has the wrong value");

	return 0;
}

static unsigned long drain(struct event *event)
{
	unsigned long samples;

	if (!event->open)
		return 0;

	draining = event;
	samples = sampler_drain(&event->sampler);
	expect(!event->sampler.corrupt, "a record has an impossible header");
	event->sampler.corrupt = 0;

	return samples;
}

static void event_close(struct event *event)
{
	if (!event->open)
		return;

	ioctl(event->sampler.fd, PERF_EVENT_IOC_DISABLE, 0);
	drain(event);
	sampler_close(&event->sampler);
	event->open = false;
}

/* On @cpu, or on this thread for -1. */
static bool event_open(struct event *event, struct perf_event_attr attr, int cpu)
{
	event_close(event);
	*event = (struct event) {
		.sampler = { .cpu_wide = cpu >= 0, .cpu = cpu, .bytes = 1 << 17,
			     .match = check_sample },
		.attr = attr,
	};
	event->open = !sampler_open(&event->sampler, &event->attr);

	return event->open;
}

static struct perf_event_attr with_random_fields(struct perf_event_attr attr)
{
	attr.sample_type |= random() & RECORD_FIELDS;
	attr.sample_regs_user = random() | 1;
	attr.sample_regs_intr = random() | 1;
	attr.sample_stack_user = 8 + 8 * below(64);

	return attr;
}

static bool sample_cpu(int i)
{
	struct perf_event_attr attr = sampler_attr(sampled_event(0), 0);

	attr.freq = 1;
	attr.sample_freq = 200;
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN;

	return event_open(&per_cpu[i], with_random_fields(attr), cpus[i]);
}

static bool open_slot(struct event *event, struct perf_event_attr attr)
{
	int cpu = below(2 * nr_cpus);

	return event_open(event, with_random_fields(attr), cpu < nr_cpus ? cpus[cpu] : -1);
}

/* Each operation returns whether it took effect. */
static bool open_counter(void)
{
	struct perf_event_attr attr = sampler_attr(sampled_event(1), 1000ULL << below(16));

	attr.pinned = !below(4);
	/* Such a sample has no address if it skids into the kernel. */
	attr.exclude_kernel = !below(8);
	attr.exclude_callchain_kernel = attr.exclude_kernel;
	if (!below(4))
		attr.sample_period = 0;

	return open_slot(&slots[ANY_OF(slots)], attr);
}

/* Half of the offsets are inside an instruction, and are refused. */
static bool open_kprobe(void)
{
	const char *name = functions[ANY_OF(functions)];
	unsigned int offset = below(2) ? 2 * below(24) : 0;
	struct perf_event_attr attr = kprobe_attr(name, offset, !offset && below(2));

	return open_slot(&slots[ANY_OF(slots)], attr);
}

static bool open_trace_event(void)
{
	static const char * const names[] = { "sse/call", HANDLER_EVENT, "sched/sched_switch" };
	unsigned int choice = ANY_OF(names);
	struct event *event = &slots[ANY_OF(slots)];
	struct perf_event_attr attr = with_random_fields(trace_event_attr(names[choice]));

	/* Other programs call getppid() too, and without the mark. */
	if (!(choice ? open_slot(event, attr) : event_open(event, attr, -1)))
		return false;

	event->is_call = !choice;

	return true;
}

static bool control_event(void)
{
	static const unsigned long requests[] = {
		PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE,
		PERF_EVENT_IOC_RESET, PERF_EVENT_IOC_REFRESH, PERF_EVENT_IOC_PERIOD,
	};
	unsigned long request = requests[ANY_OF(requests)];
	uint64_t period = 1000ULL << below(16), count;
	struct event *event = &slots[ANY_OF(slots)];

	if (!event->open)
		return false;

	if (read(event->sampler.fd, &count, sizeof(count)) == sizeof(count))
		expect(count < 1ULL << 48, "a count has wrapped");
	if (request == PERF_EVENT_IOC_PERIOD)
		return !ioctl(event->sampler.fd, request, &period);

	return !ioctl(event->sampler.fd, request, request == PERF_EVENT_IOC_REFRESH ? 20 : 0);
}

static bool close_event(void)
{
	struct event *event = &slots[ANY_OF(slots)];
	bool was_open = event->open;

	event_close(event);

	return was_open;
}

static bool toggle_kprobes(void)
{
	return write_text(KPROBES_ENABLED, "0") && write_text(KPROBES_ENABLED, "1");
}

static bool change_trace_events(void)
{
	static const char * const files[] = {
		INSTANCE "events/sse/call/enable", INSTANCE "events/" HANDLER_EVENT "/enable",
		INSTANCE "options/stacktrace",
	};
	const char *file = files[ANY_OF(files)];

	return write_text(file, "%u", !!below(3));
}

static bool change_tracer(void)
{
	static const char * const tracers[] = { "nop", "function", "function_graph" };

	return write_text(INSTANCE "current_tracer", "%s", tracers[ANY_OF(tracers)]);
}

static bool attach_program(void)
{
	unsigned int choice = below(SLOTS + 1);
	struct event *event = choice < SLOTS ? &slots[choice] : &per_cpu[0];
	bool hardware = event->attr.type == PERF_TYPE_HARDWARE, attached;
	int program;

	program = program_load_stack_saver(hardware ? BPF_PROG_TYPE_PERF_EVENT :
					   BPF_PROG_TYPE_KPROBE, stack_map);
	attached = event->open && !ioctl(event->sampler.fd, PERF_EVENT_IOC_SET_BPF, program);
	close(program);

	return attached;
}

static bool toggle_trampoline(void)
{
	bool removed = !close(trampoline);

	trampoline = removed ? -1 : program_add_trampoline(function);

	return removed || trampoline >= 0;
}

static bool set_online(int i, bool online)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpus[i]);

	return write_text(path, "%d", online);
}

static void bring_back(void)
{
	int tries = 100;

	if (offline < 0)
		return;

	/* The hart may not have reached firmware yet. */
	while (!set_online(offline, true) && --tries)
		usleep(100000);
	expect(tries && sample_cpu(offline), "a CPU did not come back");
	offline = -1;
}

static bool cycle_cpu(void)
{
	int victim = below(nr_cpus);

	bring_back();
	if (hotplug && nr_cpus > 1 && set_online(victim, false))
		offline = victim;

	return offline >= 0;
}

static struct operation {
	const char *name;
	bool (*run)(void);
	unsigned int weight, done;
} operations[] = {
	{ "counters", open_counter, 6 },
	{ "kprobes", open_kprobe, 8 },
	{ "trace events", open_trace_event, 4 },
	{ "ioctls", control_event, 12 },
	{ "closes", close_event, 3 },
	{ "kprobe toggles", toggle_kprobes, 3 },
	{ "tracefs switches", change_trace_events, 4 },
	{ "tracers", change_tracer, 1 },
	{ "BPF programs", attach_program, 4 },
	{ "BPF trampolines", toggle_trampoline, 2 },
	{ "hotplugs", cycle_cpu, 1 },
};

static void run_operation(void)
{
	struct operation *operation = operations;
	unsigned int total = 0, choice;

	for (int i = 0; i < ARRAY_SIZE(operations); i++)
		total += operations[i].weight;
	for (choice = below(total); choice >= operation->weight; operation++)
		choice -= operation->weight;

	operation->done += operation->run();
}

/* trace_pipe hands out whole lines. It has these words for an entry that it cannot decode. */
static void check_trace(void)
{
	static char text[8192];
	ssize_t length = read(trace_pipe, text, sizeof(text) - 1);

	if (length <= 0)
		return;

	text[length] = 0;
	expect(!strstr(text, "Unknown type") && !strstr(text, "UNKNOWN EVENT"),
	       "the trace has an entry of no type");
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
		trace_lines++;
		if (strstr(line, "call: ("))
			expect(strstr(line, "(" PROBED_CALL "+0x0/") && strstr(line, " value=0x"),
			       "a kprobe's trace entry is damaged");
		if (strstr(line, "sse_handler_entry:"))
			expect(strstr(line, "event=0x10000") || strstr(line, "event=0xffff"),
			       "a handler's trace entry is damaged");
	}
}

static void check_stacks(void)
{
	uint64_t stack[STACK_DEPTH];

	/* The programs ask for the kernel's stack alone. */
	for (int n = 0; n < 4 && stack_map_take(stack_map, stack); n++) {
		records++;
		for (int i = 0; i < STACK_DEPTH; i++)
			expect(stack[i] != PERF_CONTEXT_USER, "a BPF stack has a sample's chain");
	}
}

static void load(int there, int back)
{
	char byte = 0;

	for (int i = 0; i < 20; i++) {
		call_probed(CALL_MARK + i);
		expect(write(there, &byte, 1) == 1 && read(back, &byte, 1) == 1, "a pipe failed");
	}
}

static bool gives_samples(int i)
{
	unsigned long samples = 0;

	if (pin_to_cpu(cpus[i]))
		return false;

	drain(&per_cpu[i]);
	for (int round = 0; round < 20000 && samples < 10; round++) {
		for (int loops = 0; loops < 100000; loops++)
			asm volatile("");
		samples += drain(&per_cpu[i]);
	}

	return samples >= 10;
}

static void clean_up(void)
{
	bring_back();
	for (int i = 0; i < SLOTS; i++)
		event_close(&slots[i]);
	close(trace_pipe);
	rmdir(INSTANCE);
	call_event_remove();
	write_text(KPROBES_ENABLED, "1");
}

static void set_up(void)
{
	cpu_set_t allowed;

	if (!have_kprobes())
		ksft_exit_skip(NO_KPROBES "\n");

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE && nr_cpus < MAX_CPUS; cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		cpus[nr_cpus] = cpu;
		if (!sample_cpu(nr_cpus++))
			ksft_exit_skip("cannot sample: %s\n", strerror(errno));
	}

	/* An interrupted run leaves its instance behind. */
	rmdir(INSTANCE);
	if (!call_event_add() || mkdir(INSTANCE, 0700))
		ksft_exit_fail_perror("tracefs");
	write_text(INSTANCE "buffer_size_kb", "64");
	write_text(INSTANCE "set_ftrace_filter", "perf_*sample* riscv_pmu_* vfs_read " PROBED_CALL);
	trace_pipe = open(INSTANCE "trace_pipe", O_RDONLY | O_NONBLOCK);

	stack_map = stack_map_create();
	function = program_load_function();
	program_attach(function, "sse_handler_entry");
}

static atomic_bool interrupted;

static void interrupt(int signal)
{
	interrupted = true;
}

int main(int argc, char **argv)
{
	unsigned int seed = 1, steps = 200;
	int option, there[2], back[2];
	char byte;

	ksft_print_header();
	while ((option = getopt(argc, argv, "s:n:H")) != -1) {
		char *end = NULL;

		if (option == 'H')
			hotplug = true;
		else if (option != '?')
			*(option == 's' ? &seed : &steps) = strtoul(optarg, &end, 0);
		if (option == '?' || (end && (*end || end == optarg)))
			ksft_exit_fail_msg("usage: %s [-s SEED] [-n STEPS] [-H]\n", argv[0]);
	}

	if (pipe(there) || pipe(back))
		ksft_exit_fail_perror("pipe");
	if (!fork()) {
		signal(SIGINT, SIG_IGN);
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		_exit(0);
	}

	signal(SIGINT, interrupt);
	signal(SIGTERM, interrupt);
	srandom(seed);
	set_up();
	ksft_set_plan(2);

	for (step = 0; step < steps && !interrupted; step++) {
		/* What one step draws may depend on what succeeds. The next must not. */
		srandom(seed * 1000003 + step);
		run_operation();
		load(there[1], back[0]);
		for (int i = 0; i < SLOTS; i++)
			drain(&slots[i]);
		for (int i = 0; i < nr_cpus; i++)
			drain(&per_cpu[i]);
		check_trace();
		check_stacks();
	}
	clean_up();

	ksft_print_msg("seed %u: %lu records, %lu lines of trace\n", seed, records, trace_lines);
	for (int i = 0; i < ARRAY_SIZE(operations); i++)
		ksft_print_msg("%s: %u\n", operations[i].name, operations[i].done);
	ksft_test_result(!errors && records && !interrupted, "records\n");

	errors = 0;
	for (int i = 0; i < nr_cpus; i++)
		expect(gives_samples(i), "a CPU gives no more samples");
	ksft_test_result(!errors, "sampling_goes_on\n");

	ksft_finished();
}
