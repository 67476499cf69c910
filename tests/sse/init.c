// SPDX-License-Identifier: GPL-2.0
/* What run_sse_test.sh does, as the init of an RV32 guest, which has no C library. */
#include <asm/unistd.h>

#define AT_FDCWD	-100

static long call(long number, long arg0, long arg1, long arg2, long arg3)
{
	register long a0 asm("a0") = arg0;
	register long a1 asm("a1") = arg1;
	register long a2 asm("a2") = arg2;
	register long a3 asm("a3") = arg3;
	register long a4 asm("a4") = 0;
	register long a7 asm("a7") = number;

	asm volatile("ecall" : "+r" (a0) : "r" (a1), "r" (a2), "r" (a3), "r" (a4), "r" (a7)
		     : "memory");

	return a0;
}

static long open_file(const char *path)
{
	return call(__NR_openat, AT_FDCWD, (long)path, 0, 0);
}

void _start(void)
{
	char text[16384];
	long size;

	call(__NR_finit_module, open_file("/sse_test.ko"), (long)"stress=2", 0, 0);
	call(__NR_mount, (long)"debugfs", (long)"/root", (long)"debugfs", 0);
	size = call(__NR_read, open_file("/root/sse_test"), (long)text, sizeof(text), 0);
	call(__NR_write, 1, (long)text, size, 0);

	/* tcdrain(), then power off */
	call(__NR_ioctl, 1, 0x5409, 1, 0);
	call(__NR_reboot, 0xfee1dead, 672274793, 0x4321fedc, 0);
}
