// SPDX-License-Identifier: GPL-2.0
/* Make system calls that each run a BPF program, and another one from its trampoline. */
#include <err.h>

#include "program.h"

int main(void)
{
	int function = program_load_function();

	if (program_attach(function, "sys_enter") < 0 || program_add_trampoline(function) < 0)
		err(1, "cannot attach the programs");

	for (int i = 0; i < 20000; i++)
		syscall(SYS_getppid);

	return 0;
}
