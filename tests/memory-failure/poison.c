// SPDX-License-Identifier: GPL-2.0
/* Poison pages of each size with madvise(), and touch them in each way. It needs huge pages. */
#define _GNU_SOURCE
#include <linux/mman.h>
#include <setjmp.h>
#include <stdint.h>

#include "kselftest_harness.h"
#include "riscv/sse/vm.h"

#define SMALL		4096UL
#define NAPOT_SHIFT	16
#define PMD_SHIFT	21
#define AREA		(2UL << PMD_SHIFT)
/* In the second mapping of either huge size, and neither at its start nor at a page's. */
#define BAD		((1UL << PMD_SHIFT) + 3 * SMALL + 24)
#define GUEST_AREA	0x40000000

static sigjmp_buf escape;
static siginfo_t got;

static void on_sigbus(int number, siginfo_t *info, void *context)
{
	got = *info;
	siglongjmp(escape, 1);
}

static bool read_faults(char *at)
{
	if (sigsetjmp(escape, 1))
		return true;

	return __atomic_load_n(at, __ATOMIC_RELAXED) != 'x';
}

static bool write_faults(char *at)
{
	if (sigsetjmp(escape, 1))
		return true;
	__atomic_store_n(at, 'x', __ATOMIC_RELAXED);

	return false;
}

FIXTURE(page)
{
	char *area, *bad;
	/* What is lost with it */
	char *start, *end;
};

FIXTURE_VARIANT(page)
{
	int flags, advice, shift;
};

#define HUGE(shift)	(MAP_HUGETLB | (shift) << MAP_HUGE_SHIFT)

FIXTURE_VARIANT_ADD(page, small) { MAP_PRIVATE, MADV_NOHUGEPAGE, 12 };
FIXTURE_VARIANT_ADD(page, shared) { MAP_SHARED, MADV_NORMAL, 12 };
FIXTURE_VARIANT_ADD(page, transparent) { MAP_PRIVATE, MADV_HUGEPAGE, 12 };
FIXTURE_VARIANT_ADD(page, napot) { MAP_PRIVATE | HUGE(NAPOT_SHIFT), MADV_NORMAL, NAPOT_SHIFT };
FIXTURE_VARIANT_ADD(page, pmd) { MAP_PRIVATE | HUGE(PMD_SHIFT), MADV_NORMAL, PMD_SHIFT };

FIXTURE_SETUP(page)
{
	struct sigaction action = { .sa_sigaction = on_sigbus, .sa_flags = SA_SIGINFO };
	char *aligned = (char *)(1UL << 36);

	self->area = mmap(aligned, AREA, PROT_READ | PROT_WRITE,
			  MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | variant->flags, -1, 0);
	ASSERT_EQ(aligned, self->area);
	ASSERT_EQ(0, madvise(self->area, AREA, variant->advice));
	memset(self->area, 'x', AREA);
	if (variant->advice == MADV_HUGEPAGE)
		ASSERT_EQ(0, madvise(self->area, AREA, MADV_COLLAPSE));

	self->bad = self->area + BAD;
	self->start = self->area + (BAD >> variant->shift << variant->shift);
	self->end = self->start + (1UL << variant->shift);
	ASSERT_EQ(0, sigaction(SIGBUS, &action, NULL));
}

FIXTURE_TEARDOWN(page)
{
}

static int advise(char *at, int advice)
{
	return madvise((void *)((unsigned long)at & -SMALL), SMALL, advice);
}

/* For a dirty page, this call itself ends in a SIGBUS. */
static void poison(struct __test_metadata *_metadata, char *at)
{
	if (!sigsetjmp(escape, 1))
		ASSERT_EQ(0, advise(at, MADV_HWPOISON));
	got = (siginfo_t) {};
}

static uint64_t frame_of(char *at)
{
	uint64_t entry = 0;

	if (pread(open("/proc/self/pagemap", O_RDONLY), &entry, 8, (uintptr_t)at / SMALL * 8) != 8)
		return 0;

	return entry & ((1ULL << 55) - 1);
}

TEST_F(page, touch)
{
	poison(_metadata, self->bad);

	ASSERT_TRUE(read_faults(self->bad));
	EXPECT_EQ(BUS_MCEERR_AR, got.si_code);
	EXPECT_EQ(self->bad, got.si_addr);
	EXPECT_EQ(variant->shift, got.si_addr_lsb);

	ASSERT_TRUE(write_faults(self->end - 1));
	EXPECT_EQ(BUS_MCEERR_AR, got.si_code);
	EXPECT_EQ(self->end - 1, got.si_addr);
	EXPECT_TRUE(read_faults(self->start));

	EXPECT_FALSE(read_faults(self->start - 1));
	if (self->end < self->area + AREA)
		EXPECT_FALSE(read_faults(self->end));
}

TEST_F(page, system_call)
{
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	poison(_metadata, self->bad);
	ASSERT_EQ(0, sigsetjmp(escape, 1));

	EXPECT_EQ(-1, write(ends[1], self->bad, 1));
	EXPECT_EQ(EFAULT, errno);
	ASSERT_EQ(1, write(ends[1], self->area, 1));
	EXPECT_EQ(-1, read(ends[0], self->bad, 1));
	EXPECT_EQ(EFAULT, errno);
}

TEST_F(page, soft_offline)
{
	uint64_t frame = frame_of(self->bad);

	ASSERT_EQ(0, advise(self->bad, MADV_SOFT_OFFLINE));

	for (char *at = self->area; at < self->area + AREA; at += SMALL)
		ASSERT_FALSE(read_faults(at));
	EXPECT_NE(frame, frame_of(self->bad));
}

/* For the smaller sizes, the neighbours keep the page table. */
TEST_F(page, next_mapping)
{
	poison(_metadata, self->bad);
	ASSERT_EQ(self->start, mmap(self->start, self->end - self->start, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));

	for (char *at = self->start; at < self->end; at += SMALL)
		ASSERT_FALSE(write_faults(at));
}

/* Read the bad byte, and report, for ever. */
VM_CODE(guest_code,
	"	li	s0, 0x40000000 + 0x200000 + 3 * 4096 + 24\n"
	"	li	s1, 0x5e5e0000\n"
	"1:	lb	a0, (s0)\n"
	"	sb	a0, (s1)\n"
	"	j	1b");

TEST_F(page, guest)
{
	struct kvm_userspace_memory_region region = {
		.slot = 1, .guest_phys_addr = GUEST_AREA, .memory_size = AREA,
		.userspace_addr = (unsigned long)self->area,
	};
	static struct vm vm;

	if (variant->shift == NAPOT_SHIFT)
		SKIP(return, "KVM cannot map such a page");

	ASSERT_TRUE(vm_create(&vm, guest_code, guest_code_end));
	/* vm_create() opens the VM just before its vCPU. */
	ASSERT_EQ(0, ioctl(vm.vcpu - 1, KVM_SET_USER_MEMORY_REGION, &region));
	ASSERT_TRUE(vm_run(&vm));
	ASSERT_EQ('x', vm.run->mmio.data[0]);

	poison(_metadata, self->bad);
	if (!sigsetjmp(escape, 1))
		vm_run(&vm);
	ASSERT_EQ(BUS_MCEERR_AR, got.si_code);
	EXPECT_EQ(variant->shift, got.si_addr_lsb);
	EXPECT_TRUE((char *)got.si_addr >= self->start && (char *)got.si_addr < self->end);
}

TEST_HARNESS_MAIN
