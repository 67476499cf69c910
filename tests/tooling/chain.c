// SPDX-License-Identifier: GPL-2.0
/* Spend time at the end of a known call chain, in user mode and in the kernel. */
#include <unistd.h>

#define noinline __attribute__((__noipa__))

static noinline long inner(unsigned long sum)
{
	for (int i = 0; i < 500; i++)
		sum = sum * 31 + i;
	return sum + getppid();
}

/* Each adds to the result, so that no call is a tail call. */
static noinline long middle(long sum)
{
	return inner(sum) + 1;
}

static noinline long outer(long sum)
{
	return middle(sum) + 1;
}

int main(void)
{
	for (int i = 0; i < 200000; i++)
		outer(i);
	return 0;
}
