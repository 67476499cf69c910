// SPDX-License-Identifier: GPL-2.0
/*
 * uprobe_bench HITS   time a uprobe hit on four kinds of instruction, and count
 *                     the remote fences and IPIs that the firmware sends for it
 * uprobe_bench -      read instructions in hex, and print how many traps a probe
 *                     on each takes: 1, 2, or 0 if it is refused
 */
#define _GNU_SOURCE

#include <stdlib.h>
#include <time.h>

#include "uprobe_victim.h"

#define SBI_EVENT_IPI_SENT	6
#define SBI_EVENT_FENCE_I_SENT	8

/* A function that ends with ret, and is probed at its start. */
static const struct {
	const char *name;
	uint32_t code[3];
} sites[] = {
	{ "ret", { 0x00008067 } },
	{ "nop", { 0x00000013, 0x00008067 } },
	{ "addi", { 0xff010113, 0x01010113, 0x00008067 } },
	{ "load", { 0x00014503, 0x00008067 } },
};

static void die(const char *what)
{
	perror(what);
	exit(1);
}

static int firmware_counter(int code)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .type = PERF_TYPE_RAW, .config = 1ULL << 63 | code,
	};
	int counter = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	if (counter < 0)
		die("cannot count SBI firmware events");

	return counter;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);

	return time.tv_sec * 1e9 + time.tv_nsec;
}

static void time_site(int site, long hits)
{
	int file = memfd_create("site", 0), probe, ipis, fences;
	uint64_t ipis_before, fences_before;
	void (*function)(void);
	char path[64];
	double start;

	if (write(file, sites[site].code, sizeof(sites[site].code)) < 0)
		die("cannot write the code");
	function = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	probe = uprobe_open(path, 0, 0, false);
	if (function == MAP_FAILED || probe < 0)
		die("cannot set the probe (needs root and UPROBE_EVENTS)");

	ipis = firmware_counter(SBI_EVENT_IPI_SENT);
	fences = firmware_counter(SBI_EVENT_FENCE_I_SENT);
	function();

	ipis_before = counter_read(ipis);
	fences_before = counter_read(fences);
	start = now();
	for (long i = 0; i < hits; i++)
		function();
	printf("%s ns %.1f\n", sites[site].name, (now() - start) / hits);
	printf("%s fences %.2f\n", sites[site].name,
	       (double)(counter_read(fences) - fences_before) / hits);
	printf("%s IPIs %.2f\n", sites[site].name,
	       (double)(counter_read(ipis) - ipis_before) / hits);

	if (counter_read(probe) != hits + 1)
		die("the probe missed hits");
	close(ipis);
	close(fences);
	close(probe);
}

static int traps(uint32_t insn)
{
	struct victim victim;
	struct state state;
	int count = 0;

	for (int i = 0; i < 32; i++)
		state.x[i] = DATA_ADDRESS + 2048;

	if (!victim_start(&victim, 64, &insn, 1, 0)) {
		victim_run(&victim, &state);
		count = counter_read(victim.probe) ? 1 + victim_stepped(&victim) : 0;
	}
	victim_end(&victim);

	return count;
}

int main(int argc, char **argv)
{
	uint32_t insn;

	if (argc == 2 && !strcmp(argv[1], "-")) {
		while (scanf("%x", &insn) == 1)
			printf("%x %d\n", insn, traps(insn));
	} else if (argc == 2 && atol(argv[1]) > 0) {
		for (int site = 0; site < sizeof(sites) / sizeof(*sites); site++)
			time_site(site, atol(argv[1]));
	} else {
		fprintf(stderr, "usage: %s HITS | -\n", argv[0]);
		return 2;
	}

	return 0;
}
