/* SPDX-License-Identifier: GPL-2.0 */
/* Which kernel function an address is in. */
#ifndef SSE_SELFTEST_SYMBOLS_H
#define SSE_SELFTEST_SYMBOLS_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SYMBOLS	1000000

static struct symbol {
	unsigned long address;
	char *name;
} symbols[MAX_SYMBOLS];
static unsigned long nr_symbols;

static inline int by_address(const void *a, const void *b)
{
	const struct symbol *first = a, *second = b;

	return (first->address > second->address) - (first->address < second->address);
}

static inline bool read_symbols(void)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	struct symbol *next = symbols;

	/* Leave out local labels, among them the "skip_" ones within handle_exception(). */
	while (file && next < symbols + MAX_SYMBOLS &&
	       fscanf(file, "%lx %*c %ms%*[^\n]", &next->address, &next->name) == 2)
		next += next->address && !strchr("$.", next->name[0]) &&
			!strstr(next->name, "skip_s");
	nr_symbols = next - symbols;
	qsort(symbols, nr_symbols, sizeof(*symbols), by_address);

	return nr_symbols;
}

/* Is @address in the function @name, which may share its start with other symbols? */
static inline bool is_in(unsigned long address, const char *name)
{
	unsigned long low = 0, high = nr_symbols;

	while (high - low > 1) {
		unsigned long middle = (low + high) / 2;

		*(symbols[middle].address <= address ? &low : &high) = middle;
	}

	for (long i = low; i >= 0 && symbols[i].address == symbols[low].address; i--) {
		if (!strcmp(symbols[i].name, name))
			return true;
	}

	return false;
}

#endif /* SSE_SELFTEST_SYMBOLS_H */
