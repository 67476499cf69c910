// SPDX-License-Identifier: GPL-2.0
/* Spin where the kernel's chain is the pc alone: s0 is zero, and each jump is computed. */
#include <unistd.h>

asm(".type leaf, @function\n"
	"leaf:	lla t1, 1f\n"
	"1:	jr t1\n"
	".size leaf, . - leaf");

int main(void)
{
	alarm(1);
	asm volatile("li s0, 0\n lla t1, leaf\n jalr t1");

	return 0;
}
