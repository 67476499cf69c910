// SPDX-License-Identifier: GPL-2.0
/*
 * Time a round trip through two pipes between two processes, and print when the
 * loop began and ended. The argument "counted" gives the first a counter of cycles.
 * "uneven" adds random pauses, so that samples cannot fall into step with the loop.
 * A second argument is the number of trips.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TRIPS	100000
/* In turns of an empty loop: about as long as a trip. */
#define PAUSE	6000

/* Hints that the QEMU plugin "profile" watches for. */
#define OPEN	"slti zero, zero, 0x5e0"
#define CLOSE	"slti zero, zero, 0x5e1"

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);

	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .config = PERF_COUNT_HW_CPU_CYCLES };
	bool counted = argc > 1 && !strcmp(argv[1], "counted");
	bool uneven = argc > 1 && !strcmp(argv[1], "uneven");
	int trips = argc > 2 ? atoi(argv[2]) : TRIPS;
	int there[2], back[2];
	double start, end;
	char byte = 0;

	if (trips < 1)
		errx(2, "%s is no number of trips", argv[2]);
	if (pipe(there) || pipe(back))
		err(1, "pipe");

	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		return 0;
	}
	close(back[1]);
	if (counted && syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
		err(1, "cannot count cycles");

	start = now();
	asm volatile(OPEN);
	for (int i = 0; i < trips; i++) {
		for (long turns = uneven ? random() % PAUSE : 0; turns; turns--)
			asm volatile("");
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			errx(1, "the other process is gone");
	}
	asm volatile(CLOSE);
	end = now();
	printf("figure: start %.6f\nfigure: end %.6f\nfigure: trip ns %.0f\n", start, end,
	       (end - start) * 1e9 / trips);

	return 0;
}
