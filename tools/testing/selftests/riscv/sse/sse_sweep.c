// SPDX-License-Identifier: GPL-2.0
/*
 * Run each of the paths that an interrupt cannot reach, with a counter overflow
 * 1, 2, 3... cycles in, until it comes after the end. Where cycles are
 * instructions, as in QEMU with -icount, that visits every instruction.
 * It runs on the first CPU that its affinity allows.
 *
 * Usage: sse_sweep [-v] [-o N] [-r LOW-HIGH]... [path]...
 *
 *   -v   list where the events landed
 *   -o   shift the order of the visits, to reach what a varying path let slip
 *   -r   save time: of the kernel's own text, visit all of these ranges only
 */
#include <errno.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "helper.h"
#include "kselftest.h"
#include "module/sse_sweep.h"
#include "sample.h"
#include "sweep_tracers.h"
#include "vm.h"

/* The path has ended once this many strides in a row have come too late. */
#define MISSES		16
#define STRIDE		32
/* The stride of a path that is too long for anything but a sample of its instructions. */
#define SPARSE		2003
#define MAX_DELAY	500000
#define MAX_RANGES	256
#define TIME_LIMIT	"/proc/sys/kernel/perf_cpu_time_max_percent"
#define KERNEL_TEXT	0xffffffff80000000ULL
#define REG_A0		10
#define REG_A1		11
#define REG_A6		16
#define REG_A7		17
/* Where the guest finds its registers, and where it shows them. */
#define GUEST_IN	0x400
#define GUEST_OUT	(160 * sizeof(long))

SWEEP_FUNCTION(user_syscall, "ecall");
SWEEP_FUNCTION(user_store, "sb a0, (a1)");

#define GUEST_REGS	"2,3,4," SWEEP_REGS

VM_CODE(guest_code,
	"li a0, 0x400\n"
	SWEEP_EACH(GUEST_REGS, SWEEP_LOAD("x\\n", "\\n", "a0"))
	"1:\n"
	SWEEP_EACH(GUEST_REGS, SWEEP_STORE("x\\n", "160 + \\n", "zero"))
	/* One exit that KVM handles, and one that it passes on. */
	"ecall; li a0, 0x400\n"
	SWEEP_EACH("11,10", SWEEP_LOAD("x\\n", "\\n", "a0"))
	"sb zero, (a1); j 1b");

static int device;
static struct sampler aimed = { .cpu_wide = true }, other = { .cpu_wide = true };
static struct vm vm;
static char *page;
static pid_t pids[2];
static uint64_t marker = 1;
static char *shared_error;
static bool verbose;
static struct { unsigned long long low, high; } ranges[MAX_RANGES];
static unsigned int nr_ranges, landings, offset;

static void expect(bool holds, const char *error)
{
	if (!holds && !*shared_error)
		snprintf(shared_error, 4096, "%s", error);
}

static void call_with_registers(long number, long result)
{
	unsigned long given[32], wanted[32];

	sweep_pattern(given);
	given[0] = marker;
	given[REG_A7] = number;
	memcpy(wanted, given, sizeof(given));
	wanted[REG_A0] = result;

	user_syscall(given);
	expect(!memcmp(given, wanted, sizeof(given)), "a system call changed a register");
}

static void path_syscall(void)
{
	call_with_registers(SYS_getpid, pids[0]);
}

static void prepare_fault(void)
{
	madvise(page, 1, MADV_DONTNEED);
}

static void path_user_fault(void)
{
	unsigned long given[32], wanted[32];

	sweep_pattern(given);
	given[REG_A1] = (unsigned long)page;
	memcpy(wanted, given, sizeof(given));

	user_store(given);
	expect(!memcmp(given, wanted, sizeof(given)), "a page fault changed a register");
	expect(*page == (char)wanted[REG_A0], "the store was lost");
}

static void path_switch(void)
{
	call_with_registers(SYS_sched_yield, 0);
}

static void path_kvm(void)
{
	unsigned long *in = vm.memory + GUEST_IN, *out = vm.memory + GUEST_OUT;

	memset(out, 0, 32 * sizeof(*out));
	expect(vm_run(&vm), "the guest did not stop at its device");
	expect(!memcmp(in + 1, out + 1, 31 * sizeof(*out)), "a guest's register changed");
}

static const struct trail {
	const char *name;
	enum sse_sweep_path id;
	void (*run)(void);
	void (*prepare)(void);
	void (*check)(void);
	bool (*start)(void);
	bool (*available)(void);
	/* For a long path: the stride, between whose ends only the ranges of -r are visited. */
	unsigned int stride;
} paths[] = {
	{ "syscall", SSE_SWEEP_USER, path_syscall },
	{ "user-fault", SSE_SWEEP_USER, path_user_fault, prepare_fault },
	{ "kernel-fault", SSE_SWEEP_FAULT },
	{ "kprobe", SSE_SWEEP_KPROBE },
	{ "interrupt", SSE_SWEEP_INTERRUPT },
	{ "switch", SSE_SWEEP_SWITCH, path_switch },
	{ "use-mm", SSE_SWEEP_USE_MM },
	{ "copy", SSE_SWEEP_COPY },
	{ "kvm", SSE_SWEEP_KVM, path_kvm },
	{ "pmu", SSE_SWEEP_PMU },
	{ "nested", SSE_SWEEP_NESTED },
	{ "efi", SSE_SWEEP_EFI, .stride = 64 },
	{ "kprobe-record", SSE_SWEEP_USER, path_call, .check = check_record,
	  .start = start_record, .available = have_kprobes, .stride = 64 },
	{ "bpf-stack", SSE_SWEEP_USER, path_call, .check = check_stack_map,
	  .start = start_stack_map, .available = have_bpf_kprobes, .stride = 64 },
	{ "trace-entry", SSE_SWEEP_USER, path_call, .check = check_trace,
	  .start = start_trace, .available = have_kprobes, .stride = 64 },
	{ "kretprobe", SSE_SWEEP_KRETPROBE },
	{ "patch-kprobe", SSE_SWEEP_PATCH_KPROBE, .stride = 64 },
	{ "patch-key", SSE_SWEEP_PATCH_KEY, .stride = 64 },
	{ "patch-ftrace", SSE_SWEEP_PATCH_FTRACE, .stride = 64 },
	{ "patch-direct", SSE_SWEEP_PATCH_DIRECT, .stride = 64 },
	{ "patch-bpf", SSE_SWEEP_BPF_POKE, remove_trampoline, add_trampoline,
	  .start = start_trampoline, .available = have_bpf_jit, .stride = 64 },
	{ "module", SSE_SWEEP_MODULE, load_visitor, .check = unload_visitor,
	  .start = start_visitor, .stride = SPARSE },
};

/* User registers may be missing from a sample, but never half saved or another's. */
static int check_sample(const uint64_t *fields)
{
	struct sample sample = sample_parse(fields);
	unsigned long wanted[32];

	expect((sample.mode == PERF_RECORD_MISC_GUEST_KERNEL) == (sample.ip < GUEST_IN),
	       "a sample confuses the host and the guest");
	if (!sample.regs)
		return 0;

	sweep_pattern(wanted);
	if (sample.regs[0] != (unsigned long)user_syscall_end &&
	    sample.regs[0] != (unsigned long)user_store_body)
		return 0;

	for (int i = 3; i < 32; i++) {
		expect(sample.regs[i] == wanted[i] || i == REG_A0 || i == REG_A1 || i == REG_A7,
		       "a sample has the wrong user registers");
	}
	if (sample.regs[0] == (unsigned long)user_syscall_end && sample.stack_size) {
		expect(*(unsigned long *)sample.stack == (sample.pid == pids[0] ? 1 : 2),
		       "a sample has another process's stack");
	}

	return 0;
}

static const struct sse_sweep_result *run_once(const struct trail *path, unsigned int delay)
{
	struct sse_sweep_start start = { path->id, delay };
	static struct sse_sweep_result result;

	if (path->prepare)
		path->prepare();
	expect(!ioctl(device, SSE_SWEEP_START, &start), "cannot start");
	if (path->run)
		path->run();
	expect(!ioctl(device, SSE_SWEEP_FINISH, &result), "cannot finish");

	expect(!result.error[0], result.error);
	if (path->check)
		path->check();
	expect(sampler_drain(&aimed) >= result.landed, "the sample was lost");
	if (*shared_error)
		ksft_print_msg("%s, with an event at %#llx\n", shared_error,
			       (unsigned long long)result.pc);

	return &result;
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void list_landing(const struct trail *path, const struct sse_sweep_result *result)
{
	static void *listed;
	char *line;

	if (asprintf(&line, "landed %s %llx%s%s\n", path->name, (unsigned long long)result->pc,
		     result->user_readable ? " user-readable" : "",
		     result->interrupts_on ? " interrupts-on" : "") < 0)
		ksft_exit_fail_perror("asprintf");

	if (*(char **)tsearch(line, &listed, compare_lines) == line)
		ksft_print_msg("%s", line);
	else
		free(line);
}

static bool is_wanted(uint64_t address)
{
	for (unsigned int i = 0; i < nr_ranges; i++) {
		if (address >= ranges[i].low && address < ranges[i].high)
			return true;
	}

	return !nr_ranges || address < KERNEL_TEXT;
}

/*
 * Land one event. Returns 0 if it came too late. Otherwise, two events give the
 * same value only if both landed in unwanted code below the same wanted calls.
 */
static uint64_t land(const struct trail *path, unsigned int delay)
{
	const struct sse_sweep_result *result;
	unsigned int tries = 0;
	uint64_t place = 1;

	do {
		if (*shared_error)
			return 0;
		result = run_once(path, delay);
	} while (result->disturbed && path->stride != SPARSE && ++tries < 4);

	if (!result->landed)
		return 0;

	landings++;
	if (verbose)
		list_landing(path, result);
	if (is_wanted(result->pc))
		return delay;

	for (int i = 0; i < SSE_SWEEP_CALLERS; i++) {
		if (result->callers[i] && is_wanted(result->callers[i]))
			place = place * 1000003 + result->callers[i];
	}

	return place;
}

/* Visit the delays between two that have been visited, unless nothing wanted can be there. */
static void fill_in(const struct trail *path, unsigned int low, uint64_t low_place,
		    unsigned int high, uint64_t high_place)
{
	unsigned int middle = (low + high) / 2;
	uint64_t place;

	if (middle == low || low_place == high_place || path->stride == SPARSE ||
	    (path->stride && !nr_ranges))
		return;

	place = land(path, middle);
	fill_in(path, low, low_place, middle, place);
	fill_in(path, middle, place, high, high_place);
}

static void sweep(const struct trail *path)
{
	unsigned int stride = path->stride ?: STRIDE, delay = 0, misses = 0;
	uint64_t last = 0;

	landings = 0;
	kill(pids[1], path->id == SSE_SWEEP_SWITCH ? SIGCONT : SIGSTOP);
	sched_yield();
	/* The first run takes page faults that the others do not. */
	*shared_error = '\0';
	run_once(path, UINT_MAX);

	while (misses < MISSES && delay / stride < MAX_DELAY / STRIDE) {
		unsigned int next = delay + (delay ? stride : 1 + offset % stride);
		uint64_t place = land(path, next);

		fill_in(path, delay, last, next, place);
		misses = place ? 0 : misses + 1;
		delay = next;
		last = place;
	}

	if (path->run == path_call)
		expect(handler_wrote, "the handler wrote no record of its own");

	/* For an emulator that watches the hints. */
	for (int tries = 0; tries < 4 && run_once(path, 0)->disturbed; tries++)
		ksft_print_msg("a tick disturbed the run without an event\n");

	ksft_print_msg("%u events\n", landings);
	if (*shared_error)
		ksft_print_msg("%s\n", shared_error);
	ksft_test_result(landings && !*shared_error, "%s\n", path->name);
}

static bool start_guest(void)
{
	struct sse_sweep_start start = { SSE_SWEEP_KVM, MAX_DELAY };
	struct sse_sweep_result result;
	unsigned long *in;

	if (!vm_create(&vm, guest_code, guest_code_end))
		return false;

	in = vm.memory + GUEST_IN;
	sweep_pattern(in);
	in[REG_A1] = VM_DEVICE;
	/* sbi_get_spec_version() */
	in[REG_A7] = 0x10;
	in[REG_A6] = 0;

	/* The module cannot aim at a guest entry if KVM is a module too. */
	return !ioctl(device, SSE_SWEEP_START, &start) && vm_run(&vm) &&
	       !ioctl(device, SSE_SWEEP_FINISH, &result);
}

static bool is_available(const struct trail *path)
{
	struct sse_sweep_start start = { path->id, UINT_MAX };
	struct sse_sweep_result result;

	if (path->id < SSE_SWEEP_PATCH_FTRACE && path->id != SSE_SWEEP_EFI)
		return !path->available || path->available();

	if (ioctl(device, SSE_SWEEP_START, &start))
		return errno != EOPNOTSUPP;
	ioctl(device, SSE_SWEEP_FINISH, &result);

	return true;
}

/* Under SCHED_FIFO on one CPU, the two processes take exact turns. */
static void start_partner(void)
{
	struct sched_param param = { .sched_priority = 1 };
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		ksft_exit_fail_perror("sched_getaffinity");
	while (!CPU_ISSET(aimed.cpu, &allowed))
		aimed.cpu++;
	other.cpu = aimed.cpu;
	if (pin_to_cpu(aimed.cpu) || sched_setscheduler(0, SCHED_FIFO, &param))
		ksft_exit_skip("cannot run as a real-time task on one CPU\n");

	pids[0] = getpid();
	pids[1] = fork();
	if (pids[1] < 0)
		ksft_exit_fail_perror("fork");
	if (pids[1])
		return;

	marker = 2;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (getppid() == pids[0])
		path_switch();
	_exit(0);
}

static char old_time_limit[16];

static void restore_time_limit(void)
{
	int fd = open(TIME_LIMIT, O_WRONLY);

	dprintf(fd, "%s", old_time_limit);
	close(fd);
}

/* The handler is slow on purpose, and perf would lower the sampling rate for good. */
static void lift_time_limit(void)
{
	int fd = open(TIME_LIMIT, O_RDWR);

	if (read(fd, old_time_limit, sizeof(old_time_limit) - 1) <= 0 || pwrite(fd, "0", 1, 0) != 1)
		ksft_exit_skip("cannot write %s\n", TIME_LIMIT);
	close(fd);
	atexit(restore_time_limit);
}

static void set_up(void)
{
	struct perf_event_attr attr = sample_attr(SSE_SWEEP_PERIOD, 64);
	struct sse_sweep_setup setup = { .marker = (unsigned long)&marker };
	const int rw = PROT_READ | PROT_WRITE;

	shared_error = mmap(NULL, 4096, rw, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	page = mmap(NULL, 8192, rw, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (shared_error == MAP_FAILED || page == MAP_FAILED ||
	    mprotect(page + 4096, 4096, PROT_NONE))
		ksft_exit_fail_perror("mmap");

	if (!delivered_by_sse() || sampled_by_timer())
		ksft_exit_skip("overflows do not come through SSE\n");

	start_partner();
	*page = 1;
	device = module_open("sse_sweep");
	if (device < 0)
		ksft_exit_skip("%s, and both software events: %s\n", NO_HELPER, strerror(errno));

	lift_time_limit();
	attr.pinned = 1;
	aimed.match = check_sample;
	if (sampler_open(&aimed, &attr))
		ksft_exit_skip("cannot sample: %s\n", strerror(errno));

	/* The PMU driver's path can do with an event that only counts. */
	attr.config = sampled_event(1);
	if (attr.config == NO_EVENT) {
		attr.config = sampled_event(0) == PERF_COUNT_HW_CPU_CYCLES ?
			      PERF_COUNT_HW_INSTRUCTIONS : PERF_COUNT_HW_CPU_CYCLES;
		attr.sample_period = 0;
	}
	if (sampler_open(&other, &attr))
		ksft_exit_skip("cannot open a second event: %s\n", strerror(errno));

	setup.aimed_fd = aimed.fd;
	setup.other_fd = other.fd;
	setup.partner = pids[1];
	setup.page = (unsigned long)page;
	if (ioctl(device, SSE_SWEEP_SETUP, &setup))
		ksft_exit_fail_perror("SSE_SWEEP_SETUP");
}

static const struct trail *find_path(const char *name)
{
	for (int i = 0; i < ARRAY_SIZE(paths); i++) {
		if (!strcmp(name, paths[i].name))
			return &paths[i];
	}

	ksft_exit_fail_msg("there is no path %s\n", name);
}

int main(int argc, char **argv)
{
	int option, named, count;

	ksft_print_header();
	while ((option = getopt(argc, argv, "vo:r:")) != -1) {
		if (option == 'v')
			verbose = true;
		else if (option == 'o')
			offset = atoi(optarg);
		else if (option == 'r' && nr_ranges < MAX_RANGES &&
			 sscanf(optarg, "%llx-%llx", &ranges[nr_ranges].low,
				&ranges[nr_ranges].high) == 2)
			nr_ranges++;
		else
			ksft_exit_fail_msg("usage: %s [-v] [-o N] [-r LOW-HIGH]... [path]...\n",
					   argv[0]);
	}
	named = argc - optind;
	count = named ?: ARRAY_SIZE(paths);

	set_up();
	ksft_set_plan(count);

	for (int i = 0; i < count; i++) {
		const struct trail *path = named ? find_path(argv[optind + i]) : &paths[i];

		if (path->id == SSE_SWEEP_KVM && !start_guest())
			ksft_test_result_skip("%s: needs KVM built in\n", path->name);
		else if (!is_available(path))
			ksft_test_result_skip("%s: not available on this machine\n", path->name);
		else if (path->start && !path->start())
			ksft_test_result_fail("%s: cannot start: %m\n", path->name);
		else
			sweep(path);

		if (path->start)
			stop_tracers();
	}

	ksft_finished();
}
