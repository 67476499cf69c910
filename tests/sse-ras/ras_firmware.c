// SPDX-License-Identifier: GPL-2.0
/*
 * Stands in for firmware with a source of errors. It writes CPER records into
 * the memory that ras.py's HEST names, and injects the events. Each write to the
 * parameter "run" is one command: <verb> <source> <event> <cpu> <argument>.
 */
#include <linux/acpi.h>
#include <linux/cper.h>
#include <linux/cpu_pm.h>
#include <linux/delay.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/riscv_sbi_sse.h>
#include <linux/tracepoint.h>

#include <acpi/ghes.h>

#define REGION		0xa0000000
#define SOURCES		16
#define HINT_OPEN	"slti zero, zero, 0x5e0"
#define HINT_CLOSE	"slti zero, zero, 0x5e1"
#define FAR		BIT_ULL(40)

/* One page for each source */
struct source {
	u64 address;
	u64 acknowledged;
	struct acpi_hest_generic_status status;
	struct acpi_hest_generic_data section;
	union {
		struct cper_sec_mem_err memory;
		struct {
			u32 source, serial;
		} ours;
	};
} __packed __aligned(PAGE_SIZE);

static const guid_t our_section =
	GUID_INIT(0x5e5e0001, 0x5e5e, 0x5e5e, 0x5e, 0x5e, 0x5e, 0x5e, 0x5e, 0x5e, 0x5e, 0x5e);

static struct source *sources;
/* Records of our own type: the last serial written, and how many came back whole. */
static u32 written[SOURCES];
static atomic_t received[SOURCES];

static void fill(unsigned int number, u32 severity, const guid_t *type, size_t length)
{
	struct source *source = &sources[number];

	source->address = REGION + number * PAGE_SIZE + offsetof(struct source, status);
	source->acknowledged = 0;
	source->status = (struct acpi_hest_generic_status) {
		.data_length = sizeof(source->section) + length,
		.error_severity = severity,
	};
	source->section = (struct acpi_hest_generic_data) {
		.error_severity = severity,
		.revision = 0x201,
		.error_data_length = length,
	};
	export_guid(source->section.section_type, type);
}

static void publish(unsigned int number)
{
	/* The status comes last, and the event after it. */
	wmb();
	sources[number].status.block_status = ACPI_HEST_UNCORRECTABLE;
	/* As above */
	mb();
}

static void write_memory_error(unsigned int number, u32 severity, u64 address)
{
	fill(number, severity, &CPER_SEC_PLATFORM_MEM, sizeof(sources->memory));
	sources[number].memory = (struct cper_sec_mem_err) {
		.validation_bits = CPER_MEM_VALID_PA,
		.physical_addr = address,
	};
}

static void write_ours(unsigned int number)
{
	fill(number, CPER_SEV_CORRECTED, &our_section, sizeof(sources->ours));
	sources[number].ours.source = number;
	sources[number].ours.serial = ++written[number];
}

static bool is_taken(unsigned int number)
{
	return !READ_ONCE(sources[number].status.block_status);
}

static long inject(u32 event, unsigned int cpu)
{
	return sbi_ecall(SBI_EXT_SSE, SBI_EXT_SSE_INJECT, event, cpuid_to_hartid_map(cpu),
			 0, 0, 0, 0).error;
}

static int on_record(struct notifier_block *block, unsigned long severity, void *section)
{
	typeof(sources->ours) *ours = acpi_hest_get_payload(section);

	if (ours->source < SOURCES && ours->serial <= written[ours->source])
		atomic_inc(&received[ours->source]);

	return NOTIFY_OK;
}

static struct notifier_block record_notifier = { .notifier_call = on_record };

static bool wedged;

static noinline void wedge(void *unused)
{
	WRITE_ONCE(wedged, true);
	for (;;)
		cpu_relax();
}

/* As firmware whose errors never stop: a new record and event at the end of each handler. */
static struct {
	unsigned int source, cpu;
	u32 event;
	bool malformed;
	u64 until;
	unsigned long events;
} storm;

static void storm_once(void)
{
	if (is_taken(storm.source)) {
		write_ours(storm.source);
		sources[storm.source].section.error_data_length += storm.malformed;
		publish(storm.source);
	}
	inject(storm.event, storm.cpu);
}

static void on_handler_exit(void *data, u32 id, int err)
{
	if (id == storm.event && ktime_get_mono_fast_ns() < READ_ONCE(storm.until)) {
		storm.events++;
		storm_once();
	}
}

static void hook(struct tracepoint *point, void *unused)
{
	if (!strcmp(point->name, "sse_handler_exit"))
		tracepoint_probe_register(point, on_handler_exit, NULL);
}

/* Reports how often this task, on the storm's CPU, got to run. */
static void run_storm(void)
{
	unsigned int turns = 0;

	storm.events = 0;
	WRITE_ONCE(storm.until, ktime_get_mono_fast_ns() + 4 * NSEC_PER_SEC);
	for (; ktime_get_mono_fast_ns() < storm.until; turns++) {
		inject(storm.event, storm.cpu);
		msleep(20);
	}
	pr_info("result: storm %lu %u\n", storm.events, turns);
}

/* An overflow stops the low-priority handler at one instruction, and the other comes on top. */
static struct {
	unsigned int source;
	u32 event;
	unsigned long pc;
	bool armed, at_once;
} nest;

static void on_overflow(struct perf_event *counter, struct perf_sample_data *data,
			struct pt_regs *regs)
{
	if (!xchg(&nest.armed, false))
		return;

	nest.pc = regs->epc;
	write_ours(nest.source);
	publish(nest.source);
	inject(nest.event, smp_processor_id());
	nest.at_once = is_taken(nest.source);
}

static void overflow_after(struct perf_event *counter, u64 cycles)
{
	counter->pmu->stop(counter, PERF_EF_UPDATE);
	local64_set(&counter->hw.period_left, cycles);
	WRITE_ONCE(nest.armed, cycles != FAR);
	counter->pmu->start(counter, PERF_EF_RELOAD);
}

/* Returns whether the overflow came before the low-priority report was over. */
static bool nest_once(struct perf_event *counter, unsigned int source, u32 event, u64 cycles)
{
	guard(irqsave)();
	nest.pc = 0;
	write_ours(source);
	publish(source);
	if (cycles == FAR)
		asm volatile(HINT_OPEN);
	overflow_after(counter, cycles);
	inject(event, smp_processor_id());
	WRITE_ONCE(nest.armed, false);
	asm volatile(HINT_CLOSE);
	overflow_after(counter, FAR);

	return nest.pc;
}

#define MAX_LANDINGS	32768
static unsigned long landings[MAX_LANDINGS];
static unsigned int nr_landings;

static int run_nest(unsigned int source, u32 event)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .config = PERF_COUNT_HW_CPU_CYCLES, .sample_period = FAR,
		.pinned = 1,
	};
	struct perf_event *counter = perf_event_create_kernel_counter(&attr, 0, NULL, on_overflow,
								      NULL);
	unsigned int late = 0, kept = 0;

	if (IS_ERR(counter))
		return PTR_ERR(counter);

	/* The first event in a second takes a turn that the sweep would hardly meet. */
	nest_once(counter, source, event, FAR - 1);
	usleep_range(200, 300);
	nest_once(counter, source, event, FAR);
	for (nr_landings = 0; nr_landings < MAX_LANDINGS; nr_landings++) {
		/* Let the records be processed, and perf's count of interrupts be reset. */
		usleep_range(200, 300);
		if (!nest_once(counter, source, event, nr_landings + 1))
			break;
		landings[nr_landings] = nest.pc;
		late += !nest.at_once;
		kept += !is_taken(source) || !sources[source].acknowledged;
	}
	perf_event_release_kernel(counter);
	pr_info("result: nested %u %u %u\n", nr_landings, late, kept);

	return 0;
}

static ssize_t landings_read(struct file *file, struct kobject *kobj,
			     const struct bin_attribute *attr, char *to, loff_t at, size_t size)
{
	return memory_read_from_buffer(to, size, &at, landings, nr_landings * sizeof(*landings));
}

static const BIN_ATTR_RO(landings, 0);

/* Under ACPI, no device of QEMU's wakes the machine. */
static int set_alarm(struct notifier_block *block, unsigned long action, void *unused)
{
	if (action == CPU_PM_ENTER && system_state == SYSTEM_SUSPEND) {
		csr_write(CSR_STIMECMP, get_cycles() + riscv_timebase);
		csr_set(CSR_IE, IE_TIE);
	}

	return NOTIFY_OK;
}

static struct notifier_block alarm_notifier = { .notifier_call = set_alarm };

static int foreign_handler(u32 id, void *arg, struct pt_regs *regs)
{
	return 0;
}

static int run(const char *line, const struct kernel_param *param)
{
	static struct sse_event *foreign;
	unsigned int number, cpu;
	char verb[16];
	u64 argument;
	u32 event;

	if (sscanf(line, "%15s %u %x %u %llx", verb, &number, &event, &cpu, &argument) != 5 ||
	    !sources || number >= SOURCES || cpu >= nr_cpu_ids)
		return -EINVAL;

	if (!strcmp(verb, "corrected")) {
		write_memory_error(number, CPER_SEV_CORRECTED, argument);
	} else if (!strcmp(verb, "recoverable")) {
		write_memory_error(number, CPER_SEV_RECOVERABLE, argument);
	} else if (!strcmp(verb, "fatal")) {
		smp_call_function_single(cpu, wedge, NULL, false);
		while (!READ_ONCE(wedged))
			cpu_relax();
		write_memory_error(number, CPER_SEV_FATAL, argument);
	} else if (!strcmp(verb, "ours") || !strcmp(verb, "quiet")) {
		write_ours(number);
	} else if (!strcmp(verb, "block-length")) {
		write_ours(number);
		sources[number].status.data_length = argument;
	} else if (!strcmp(verb, "section-length")) {
		write_ours(number);
		sources[number].section.error_data_length = argument;
	} else if (!strcmp(verb, "storm")) {
		storm = (typeof(storm)) { number, cpu, event, argument };
		run_storm();
		return 0;
	} else if (!strcmp(verb, "last-storm")) {
		for (int i = 0; i < 1000 && !inject(event, cpu); i++)
			usleep_range(100, 200);
		write_memory_error(number, CPER_SEV_FATAL, argument);
		publish(number);
		return 0;
	} else if (!strcmp(verb, "urgent")) {
		nest.source = number;
		nest.event = event;
		return 0;
	} else if (!strcmp(verb, "nest")) {
		return run_nest(number, event);
	} else if (!strcmp(verb, "take")) {
		foreign = sse_event_register(event, SSE_PRIORITY_DEFAULT, foreign_handler, NULL);
		return PTR_ERR_OR_ZERO(foreign);
	} else if (!strcmp(verb, "give")) {
		return sse_event_unregister(foreign);
	} else {
		return -EINVAL;
	}

	publish(number);
	if (!strcmp(verb, "quiet"))
		return 0;

	if (inject(event, cpu))
		return -EIO;
	for (int ms = 0; ms < 3000 && !is_taken(number); ms += 20)
		msleep(20);

	return 0;
}

/* For each source: is its block free, has it been acknowledged, records written and received. */
static int show(char *buffer, const struct kernel_param *param)
{
	int length = 0;

	for (int i = 0; i < SOURCES; i++)
		length += sysfs_emit_at(buffer, length, "%d %d %llu %u %u\n", i, is_taken(i),
					sources[i].acknowledged, written[i],
					atomic_read(&received[i]));

	return length;
}

static const struct kernel_param_ops run_ops = { .set = run, .get = show };
module_param_cb(run, &run_ops, NULL, 0600);

static int __init ras_firmware_init(void)
{
	sources = memremap(REGION, SOURCES * PAGE_SIZE, MEMREMAP_WB);
	if (!sources)
		return -ENOMEM;

	for_each_kernel_tracepoint(hook, NULL);

	return ghes_register_vendor_record_notifier(&record_notifier) ?:
	       cpu_pm_register_notifier(&alarm_notifier) ?:
	       sysfs_create_bin_file(&THIS_MODULE->mkobj.kobj, &bin_attr_landings);
}
module_init(ras_firmware_init);

MODULE_DESCRIPTION("Reports hardware errors as firmware would");
MODULE_LICENSE("GPL");
