// SPDX-License-Identifier: GPL-2.0
/* Sampling of cycles by another CPU's timer, on a machine where they cannot overflow. */
#include <math.h>
#include <sys/wait.h>
#include <time.h>

#include "harness.h"
#include "tracing.h"

#define MAX_RATE	"/proc/sys/kernel/perf_event_max_sample_rate"
#define NOBODY		65534
#define NR_SP		2

/* The samples' weights: all, and those that matched. */
static double weight, matched;
static int (*classify)(const uint64_t *fields);

/* The fields are the pc, the thread, the weight, and whatever else was asked for. */
static int weigh(const uint64_t *fields)
{
	int match = classify && classify(fields);

	weight += fields[2];
	matched += match ? fields[2] : 0;

	return match;
}

static struct perf_event_attr cycles_at(uint64_t frequency)
{
	struct perf_event_attr attr = sampler_attr(PERF_COUNT_HW_CPU_CYCLES, frequency);

	attr.freq = 1;
	attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;

	return attr;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);

	return time.tv_sec + time.tv_nsec / 1e9;
}

/* Spend some time in each mode. */
static void work(void)
{
	for (int i = 0; i < 20000; i++)
		asm volatile("");
	for (int i = 0; i < 50; i++)
		getppid();
}

static void work_for(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		work();
}

/* Work until there are @count more samples, or clearly never will be. */
static bool gives(struct sampler *sampler, unsigned long count)
{
	unsigned long seen = 0;

	sampler_drain(sampler);
	for (double end = now() + 20; seen < count && now() < end; seen += sampler_drain(sampler))
		work();

	return seen >= count;
}

/* What is counted while the buffer is being mapped would be in no sample. */
static void start(struct __test_metadata *_metadata, struct sampler *sampler,
		  struct perf_event_attr *attr)
{
	attr->disabled = 1;
	open_or_skip(_metadata, sampler, attr);
	ASSERT_EQ(0, ioctl(sampler->fd, PERF_EVENT_IOC_ENABLE, 0));
}

struct total {
	uint64_t count, running;
};

static struct total finish(struct sampler *sampler)
{
	struct total total = {};

	ioctl(sampler->fd, PERF_EVENT_IOC_DISABLE, 0);
	sampler_drain(sampler);
	if (read(sampler->fd, &total, sizeof(total)) != sizeof(total))
		perror("read");

	return total;
}

/* The CPUs that have a sampling timer, as a mask. */
static unsigned long senders(void)
{
	FILE *file = fopen("/proc/timer_list", "r");
	unsigned long mask = 0;
	char line[256];
	int cpu = 0;

	while (file && fgets(line, sizeof(line), file)) {
		if (sscanf(line, "cpu: %d", &cpu) != 1 && strstr(line, "pmu_timer_tick"))
			mask |= 1UL << cpu;
	}
	if (file)
		fclose(file);

	return mask;
}

/* A timer is not listed while it runs, so look several times. */
static unsigned long senders_after_a_while(void)
{
	unsigned long mask = 0;

	work_for(0.7);
	for (int i = 0; i < 5; i++)
		mask |= senders();

	return mask;
}

/* A CPU's count in the SSE row of /proc/interrupts. */
static unsigned long events_on(int cpu)
{
	FILE *file = fopen("/proc/interrupts", "r");
	unsigned long count = 0;
	char line[4096];

	while (fgets(line, sizeof(line), file)) {
		char *next = strchr(line, ':');

		if (!next || !strstr(line, "SSE:"))
			continue;
		for (int i = 0; i <= cpu; i++)
			count = strtoul(next + 1, &next, 10);
	}
	fclose(file);

	return count;
}

static bool set_online(int cpu, bool online)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpu);
	/* The hart may not have reached firmware yet. */
	for (int tries = 0; tries < 20; tries++, usleep(100000)) {
		if (write_text(path, "%d", online))
			return true;
	}

	return false;
}

FIXTURE(timer) {
	struct sampler cycles;
	long max_rate;
	int cpus;
};

FIXTURE_SETUP(timer)
{
	self->cpus = sysconf(_SC_NPROCESSORS_ONLN);
	self->max_rate = read_number(MAX_RATE);
	if (!by_timer("cycles") || self->cpus < 2)
		SKIP(return, "cycles are not sampled by timer");
	if (geteuid() || self->cpus != sysconf(_SC_NPROCESSORS_CONF))
		SKIP(return, "needs root, and all CPUs online");

	self->cycles.match = weigh;
	ASSERT_EQ(0, pin_to_cpu(1));
}

FIXTURE_TEARDOWN_PARENT(timer)
{
	if (read_number(MAX_RATE) != self->max_rate)
		write_text(MAX_RATE, "%ld", self->max_rate);
	for (int cpu = 0; cpu < self->cpus && sysconf(_SC_NPROCESSORS_ONLN) < self->cpus; cpu++)
		set_online(cpu, true);
}

#define TIMER_TEST(name)	TEST_F_TIMEOUT(timer, name, 300)

static struct sse_helper_spin halves = { .loops = 100000 };
static double irqs_on_weight;

static int in_irqs_off_code(const uint64_t *fields)
{
	if (fields[0] - halves.irqs_on < SSE_HELPER_SPIN_SIZE)
		irqs_on_weight += fields[2];

	return fields[0] - halves.irqs_off < SSE_HELPER_SPIN_SIZE;
}

static double irqs_off_share(struct __test_metadata *_metadata, struct perf_event_attr attr,
			     int helper)
{
	struct sampler sampler = { .match = weigh };

	weight = 0;
	matched = 0;
	irqs_on_weight = 0;
	classify = in_irqs_off_code;
	open_or_skip(_metadata, &sampler, &attr);
	for (double end = now() + 60; sampler.samples < 3000 && now() < end;) {
		ASSERT_EQ(0, ioctl(helper, SSE_HELPER_SPIN, &halves));
		sampler_drain(&sampler);
	}
	sampler_close(&sampler);
	EXPECT_GE(sampler.samples, 3000);

	return 100 * matched / weight;
}

TIMER_TEST(interrupts_off_share)
{
	struct perf_event_attr attr = cycles_at(3000);
	int helper = helper_open();
	double timer, other_half, clock;

	if (helper < 0)
		SKIP(return, NO_HELPER);

	timer = irqs_off_share(_metadata, attr, helper);
	other_half = 100 * irqs_on_weight / weight;
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	clock = irqs_off_share(_metadata, attr, helper);

	TH_LOG("interrupts off: %.1f%% of cycles, %.1f%% of cpu-clock", timer, clock);
	TH_LOG("interrupts on: %.1f%% of cycles", other_half);
	/* The rest is mostly the timers' interrupts, which lockdep makes much longer. */
	EXPECT_TRUE(timer + other_half >= 80);
	EXPECT_TRUE(fabs(100 * timer / (timer + other_half) - 50) <= 5);
	EXPECT_TRUE(clock < 5);
}

/* Here the third field is the time. */
static int in_first_half_of_a_millisecond(const uint64_t *fields)
{
	return fields[2] % 1000000 < 500000;
}

/* Or a workload with the same period would always be found in the same place. */
TIMER_TEST(phase_wanders)
{
	struct perf_event_attr attr = sampler_attr(PERF_COUNT_HW_CPU_CYCLES, 1000);

	attr.freq = 1;
	attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	self->cycles.match = in_first_half_of_a_millisecond;
	open_or_skip(_metadata, &self->cycles, &attr);
	ASSERT_TRUE(gives(&self->cycles, 800));

	EXPECT_TRUE(fabs(1.0 * self->cycles.matches / self->cycles.samples - 0.5) <= 0.15);
}

static void check_frequency(struct __test_metadata *_metadata, struct sampler *cycles, int wanted)
{
	struct perf_event_attr attr = cycles_at(wanted);
	struct total total;
	double rate;

	start(_metadata, cycles, &attr);
	ASSERT_TRUE(gives(cycles, 200 + wanted / 4));
	total = finish(cycles);
	rate = 1e9 * cycles->samples / total.running;

	TH_LOG("%.1f samples a second for %d, with %.2f%% of the count", rate, wanted,
	       100 * weight / total.count);
	EXPECT_TRUE(fabs(rate / wanted - 1) <= 0.05);
	EXPECT_TRUE(fabs(weight / total.count - 1) <= 0.02);
}

TIMER_TEST(frequency_99)
{
	check_frequency(_metadata, &self->cycles, 99);
}

/* CPU 0 has the timer for all the others, so this takes the second. */
TIMER_TEST(frequency_999_on_the_sender)
{
	ASSERT_EQ(0, pin_to_cpu(0));
	check_frequency(_metadata, &self->cycles, 999);
}

TIMER_TEST(frequency_4000_for_a_cpu)
{
	self->cycles.cpu_wide = true;
	self->cycles.cpu = 1;
	check_frequency(_metadata, &self->cycles, 4000);
}

TIMER_TEST(frequency_beside_a_higher_one)
{
	struct perf_event_attr attr = cycles_at(1700);
	struct sampler other = {};

	if (!by_timer("instructions"))
		SKIP(return, "needs two events that are sampled by timer");

	attr.config = PERF_COUNT_HW_INSTRUCTIONS;
	open_or_skip(_metadata, &other, &attr);
	check_frequency(_metadata, &self->cycles, 500);
}

TIMER_TEST(period)
{
	struct perf_event_attr attr = cycles_at(1000003);
	struct total total;
	double periods;

	attr.freq = 0;
	start(_metadata, &self->cycles, &attr);
	ASSERT_TRUE(gives(&self->cycles, 500));
	total = finish(&self->cycles);
	periods = 1.0 * total.count / attr.sample_period;

	TH_LOG("%lu samples in %.0f periods", self->cycles.samples, periods);
	EXPECT_TRUE(fabs(self->cycles.samples / periods - 1) <= 0.02);
	EXPECT_TRUE(fabs(weight / total.count - 1) <= 0.02);
}

/* The fields end with the registers' ABI and sp. */
static int in_kernel(const uint64_t *fields)
{
	return (int64_t)fields[0] <= 0 || (fields[3] && (int64_t)fields[4] < 0);
}

static struct perf_event_attr cycles_with_sp(void)
{
	struct perf_event_attr attr = cycles_at(2000);

	attr.sample_type |= PERF_SAMPLE_REGS_INTR;
	attr.sample_regs_intr = 1 << NR_SP;
	classify = in_kernel;

	return attr;
}

TIMER_TEST(user_mode_without_privilege)
{
	struct perf_event_attr attr = cycles_with_sp();
	struct total total;

	if (read_number("/proc/sys/kernel/perf_event_paranoid") != 2)
		SKIP(return, "needs kernel.perf_event_paranoid=2");

	ASSERT_EQ(0, setuid(NOBODY));
	self->cycles.bytes = 1 << 16;
	ASSERT_EQ(-1, sampler_open(&self->cycles, &attr));
	attr.exclude_kernel = 1;
	/* Its count would tell how many instructions the kernel executes. */
	attr.config = PERF_COUNT_HW_INSTRUCTIONS;
	ASSERT_EQ(by_timer("instructions") ? -1 : 0, sampler_open(&self->cycles, &attr));
	attr.config = PERF_COUNT_HW_CPU_CYCLES;
	ASSERT_EQ(0, sampler_open(&self->cycles, &attr));
	EXPECT_FALSE(!!self->cycles.page->cap_user_rdpmc);
	ASSERT_TRUE(gives(&self->cycles, 300));
	total = finish(&self->cycles);

	EXPECT_EQ(0, self->cycles.matches);
	/* The count has both modes. The kernel's share must not go to the user's samples. */
	EXPECT_TRUE(weight < 0.95 * total.count);
}

TIMER_TEST(kernel_mode)
{
	struct perf_event_attr attr = cycles_with_sp();

	attr.exclude_user = 1;
	open_or_skip(_metadata, &self->cycles, &attr);
	ASSERT_TRUE(gives(&self->cycles, 300));

	EXPECT_EQ(self->cycles.samples, self->cycles.matches);
}

TIMER_TEST(what_stays_refused)
{
	struct perf_event_attr attr = sampler_attr(1ULL << 63 | 5, 1000);

	/* Firmware's count of timer calls. */
	attr.type = PERF_TYPE_RAW;
	EXPECT_EQ(-1, sampler_open(&self->cycles, &attr));
	EXPECT_EQ(EOPNOTSUPP, errno);

	if (!system(CPU_HAS_SSCOFPMF))
		return;

	attr = sampler_attr(PERF_COUNT_HW_CPU_CYCLES, 0);
	attr.exclude_kernel = 1;
	EXPECT_EQ(-1, sampler_open(&self->cycles, &attr));
	EXPECT_EQ(EINVAL, errno);
}

static pid_t child;

static int in_child(const uint64_t *fields)
{
	return (pid_t)fields[1] == child;
}

TIMER_TEST(inheritance)
{
	struct perf_event_attr attr = cycles_at(2000);
	struct total total;

	/* An inherited event has a ring buffer only if it is for one CPU. */
	attr.inherit = 1;
	self->cycles.bound = true;
	self->cycles.cpu = 1;
	classify = in_child;
	open_or_skip(_metadata, &self->cycles, &attr);
	child = fork();
	if (!child) {
		work_for(0.5);
		_exit(0);
	}
	ASSERT_EQ(child, wait(NULL));
	total = finish(&self->cycles);

	EXPECT_TRUE(matched > 0.9 * weight);
	EXPECT_TRUE(fabs(weight / total.count - 1) <= 0.02);
}

/* The fields end with the number of events, and their counts. */
static int has_counted_on(const uint64_t *fields)
{
	static uint64_t leader, member;
	bool holds = fields[3] == 2 && fields[4] > leader && fields[5] > member;

	leader = fields[4];
	member = fields[5];

	return holds;
}

TIMER_TEST(group_read_by_its_leader)
{
	struct perf_event_attr member = sampler_attr(PERF_COUNT_HW_INSTRUCTIONS, 0);
	struct perf_event_attr attr = cycles_at(2000);

	attr.sample_type |= PERF_SAMPLE_READ;
	attr.read_format = PERF_FORMAT_GROUP;
	attr.disabled = 1;
	classify = has_counted_on;
	open_or_skip(_metadata, &self->cycles, &attr);
	ASSERT_LE(0, syscall(SYS_perf_event_open, &member, 0, -1, self->cycles.fd, 0));
	ASSERT_EQ(0, ioctl(self->cycles.fd, PERF_EVENT_IOC_ENABLE, 0));
	ASSERT_TRUE(gives(&self->cycles, 200));

	EXPECT_EQ(self->cycles.samples, self->cycles.matches);
}

TIMER_TEST(throttling)
{
	struct perf_event_attr attr = cycles_at(1000);

	attr.freq = 0;
	ASSERT_TRUE(write_text(MAX_RATE, "1000"));
	open_or_skip(_metadata, &self->cycles, &attr);
	ASSERT_TRUE(gives(&self->cycles, 300));

	EXPECT_GT(self->cycles.throttles, 10);
	EXPECT_EQ(0, self->cycles.while_throttled);
}

TIMER_TEST(timers_run_only_for_an_enabled_event)
{
	struct perf_event_attr attr = cycles_at(500);

	attr.disabled = 1;
	self->cycles.cpu_wide = true;
	self->cycles.cpu = 1;
	open_or_skip(_metadata, &self->cycles, &attr);
	EXPECT_EQ(0, senders_after_a_while());

	ASSERT_EQ(0, ioctl(self->cycles.fd, PERF_EVENT_IOC_ENABLE, 0));
	EXPECT_TRUE(gives(&self->cycles, 20));
	EXPECT_EQ(1, senders_after_a_while());

	finish(&self->cycles);
	EXPECT_EQ(0, senders_after_a_while());
}

TIMER_TEST(timers_rest_for_a_disabled_leader)
{
	struct perf_event_attr leader = sampler_attr(PERF_COUNT_HW_INSTRUCTIONS, 0);
	struct perf_event_attr attr = cycles_at(500);
	int group;

	leader.disabled = 1;
	group = syscall(SYS_perf_event_open, &leader, 0, -1, -1, 0);
	ASSERT_LE(0, syscall(SYS_perf_event_open, &attr, 0, -1, group, 0));

	EXPECT_EQ(0, senders_after_a_while());
}

TIMER_TEST(sleeping_cpu_is_left_alone)
{
	struct perf_event_attr attr = cycles_at(2000);
	unsigned long before;
	struct total total;

	ASSERT_EQ(0, pin_to_cpu(0));
	self->cycles.cpu_wide = true;
	self->cycles.cpu = 1;
	open_or_skip(_metadata, &self->cycles, &attr);
	before = events_on(1);
	work_for(1);
	EXPECT_LT(events_on(1) - before, 200);

	ASSERT_EQ(0, pin_to_cpu(1));
	work_for(0.3);
	total = finish(&self->cycles);
	TH_LOG("%.2f%% of the count", 100 * weight / total.count);
	EXPECT_TRUE(fabs(weight / total.count - 1) <= 0.02);
}

TIMER_TEST(cpu_without_the_task_is_left_alone)
{
	struct perf_event_attr attr = cycles_at(2000);
	unsigned long before = events_on(0);

	open_or_skip(_metadata, &self->cycles, &attr);
	ASSERT_TRUE(gives(&self->cycles, 200));

	/* One may be left over from an earlier event. */
	EXPECT_GE(before + 1, events_on(0));
}

static int is_heavy(const uint64_t *fields)
{
	return weight && fields[2] > weight;
}

TIMER_TEST(senders_go_offline)
{
	struct perf_event_attr attr = cycles_at(1000);
	struct sampler second = {};

	if (access("/sys/devices/system/cpu/cpu0/online", W_OK))
		SKIP(return, "needs CPU hotplug");
	if (read_number("/sys/devices/system/cpu/nohz_full") > 0)
		SKIP(return, "with nohz_full=, CPU 0 has to stay online");

	open_or_skip(_metadata, &self->cycles, &attr);
	for (int cpu = 0; cpu < self->cpus; cpu++) {
		if (cpu == 1)
			continue;
		ASSERT_TRUE(gives(&self->cycles, 200));
		ASSERT_TRUE(set_online(cpu, false));
	}

	EXPECT_EQ(-1, sampler_open(&second, &attr));
	EXPECT_EQ(EOPNOTSUPP, errno);
	EXPECT_EQ(0, senders_after_a_while());
	if (!fork())
		_exit(0);
	EXPECT_GT(wait(NULL), 0);

	/* No sample may stand for the time without a sender. */
	work_for(1.5);
	classify = is_heavy;
	ASSERT_TRUE(set_online(self->cpus > 2 ? 2 : 0, true));
	EXPECT_TRUE(gives(&self->cycles, 50));
	EXPECT_EQ(0, self->cycles.matches);
}

TIMER_TEST(event_is_borrowed)
{
	struct perf_event_attr attr = cycles_at(1000);
	int helper = helper_open();

	if (helper < 0)
		SKIP(return, NO_HELPER);

	open_or_skip(_metadata, &self->cycles, &attr);
	ASSERT_EQ(0, ioctl(helper, SSE_HELPER_REGISTER, LOCAL_SOFTWARE));
	sampler_drain(&self->cycles);
	work_for(0.1);
	EXPECT_EQ(0, sampler_drain(&self->cycles));

	close(helper);
	EXPECT_TRUE(gives(&self->cycles, 50));
}

TEST_HARNESS_MAIN
