// SPDX-License-Identifier: GPL-2.0
/*
 * A missing fence shows only on a TLB that keeps its entries. So also watch the
 * tlb_flush tracepoint and the MMU notifier.
 */
#include <kunit/test.h>
#include <linux/hugetlb.h>
#include <linux/kprobes.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/mmu_notifier.h>
#include <linux/set_memory.h>
#include <linux/syscalls.h>
#include <asm/sbi.h>
#include <asm/tlb.h>

#include <trace/events/tlb.h>

#define R	PROT_READ
#define RW	(PROT_READ | PROT_WRITE)
#define RX	(PROT_READ | PROT_EXEC)
#define RWX	(PROT_READ | PROT_WRITE | PROT_EXEC)

struct mapping {
	const char *name;
	unsigned long size;
	bool hugetlb;
};

static const struct mapping mappings[] = {
	{ "page", PAGE_SIZE },
	{ "THP", PMD_SIZE },
	{ "hugetlb NAPOT", SZ_64K, true },
	{ "hugetlb PMD", PMD_SIZE, true },
	{ "hugetlb PUD", PUD_SIZE, true },
};

KUNIT_ARRAY_PARAM_DESC(mapping, mappings, name);

/* What the test's task has caused since forget(). */
static struct {
	unsigned long local_pages, remote_pages;
	unsigned int remote, full, notified;
} seen;

static bool has_svvptc(void)
{
	return riscv_has_extension_unlikely(RISCV_ISA_EXT_SVVPTC);
}

static void forget(void)
{
	memset(&seen, 0, sizeof(seen));
}

static void on_flush(void *task, int reason, unsigned long pages)
{
	if (current != task ||
	    (reason != TLB_LOCAL_MM_SHOOTDOWN && reason != TLB_REMOTE_SEND_IPI))
		return;

	seen.remote += reason == TLB_REMOTE_SEND_IPI;
	if (pages == TLB_FLUSH_ALL)
		seen.full++;
	else if (reason == TLB_REMOTE_SEND_IPI)
		seen.remote_pages += pages;
	else
		seen.local_pages += pages;
}

static void on_notify(struct mmu_notifier *notifier, struct mm_struct *mm,
		      unsigned long start, unsigned long end)
{
	seen.notified++;
}

static const struct mmu_notifier_ops notifier_ops = {
	.arch_invalidate_secondary_tlbs = on_notify,
};

static void stop_tracing(void *task)
{
	unregister_trace_tlb_flush(on_flush, task);
	tracepoint_synchronize_unregister();
}

static void stop_listening(void *data)
{
	struct mmu_notifier *notifier = data;

	mmu_notifier_unregister(notifier, notifier->mm);
}

static int tlb_test_init(struct kunit *test)
{
	struct mmu_notifier *notifier = kunit_kzalloc(test, sizeof(*notifier), GFP_KERNEL);

	if (num_online_cpus() < 2)
		kunit_skip(test, "needs two CPUs");
	if (debug_pagealloc_enabled())
		kunit_skip(test, "debug_pagealloc flushes for every page");

	KUNIT_ASSERT_NOT_NULL(test, notifier);
	KUNIT_ASSERT_EQ(test, kunit_attach_mm(), 0);

	notifier->ops = &notifier_ops;
	KUNIT_ASSERT_EQ(test, mmu_notifier_register(notifier, current->mm), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, stop_listening, notifier), 0);

	KUNIT_ASSERT_EQ(test, register_trace_tlb_flush(on_flush, current), 0);

	return kunit_add_action_or_reset(test, stop_tracing, current);
}

/* Like forget(), and a flush of the mm will have to go to other CPUs. */
static void start_counting(void)
{
	cpumask_or(mm_cpumask(current->mm), mm_cpumask(current->mm), cpu_online_mask);
	forget();
}

static void fault(struct kunit *test, unsigned long addr, unsigned int flags)
{
	int ret;

	mmap_read_lock(current->mm);
	start_counting();
	ret = fixup_user_fault(current->mm, addr, flags, NULL);
	mmap_read_unlock(current->mm);

	KUNIT_ASSERT_EQ(test, ret, 0);
}

static void protect(struct kunit *test, unsigned long addr, unsigned long size, int prot)
{
	struct vm_area_struct *vma, *prev;
	struct mm_struct *mm = current->mm;
	struct vma_iterator vmi;
	struct mmu_gather tlb;
	int ret;

	mmap_write_lock(mm);
	vma_iter_init(&vmi, mm, addr);
	vma = vma_find(&vmi, addr + size);
	prev = vma_prev(&vmi);
	if (addr > vma->vm_start)
		prev = vma;
	vma_iter_set(&vmi, addr);
	vma_find(&vmi, addr + size);

	start_counting();
	tlb_gather_mmu(&tlb, mm);
	ret = mprotect_fixup(&vmi, &tlb, vma, &prev, addr, addr + size,
			     (vma->vm_flags & ~VM_ACCESS_FLAGS) | calc_vm_prot_bits(prot, 0));
	tlb_finish_mmu(&tlb);
	mmap_write_unlock(mm);

	KUNIT_ASSERT_EQ(test, ret, 0);
}

static bool is_thp(unsigned long addr)
{
	return pmd_leaf(pmdp_get(pmd_off(current->mm, addr)));
}

/* Map and dirty one page of the given kind. It goes away with the test's mm. */
static unsigned long map(struct kunit *test, const struct mapping *kind)
{
	unsigned long flags = MAP_PRIVATE | MAP_ANONYMOUS;
	bool thp = !kind->hugetlb && kind->size == PMD_SIZE;
	unsigned long addr;

	if (kind->hugetlb)
		flags |= MAP_HUGETLB | ilog2(kind->size) << MAP_HUGE_SHIFT;

	addr = ksys_mmap_pgoff(0, thp ? 2 * PMD_SIZE : kind->size, RWX, flags, -1, 0);
	if (kind->hugetlb && IS_ERR_VALUE(addr))
		kunit_skip(test, "no free page of this size");
	KUNIT_ASSERT_FALSE(test, IS_ERR_VALUE(addr));

	addr = ALIGN(addr, kind->size);
	if (thp)
		do_madvise(current->mm, addr, PMD_SIZE, MADV_HUGEPAGE);

	fault(test, addr, FAULT_FLAG_WRITE);
	if (thp && !is_thp(addr))
		kunit_skip(test, "no transparent huge page");

	return addr;
}

static void unmap(struct kunit *test, unsigned long addr, const struct mapping *kind)
{
	start_counting();
	KUNIT_EXPECT_EQ(test, vm_munmap(addr, kind->size), 0);
	KUNIT_EXPECT_GT(test, seen.remote, 0);
}

static void expect_local_fence(struct kunit *test, const struct mapping *kind)
{
	KUNIT_EXPECT_EQ(test, seen.remote, 0);
	KUNIT_EXPECT_GT(test, seen.notified, 0);
	if (!seen.full)
		KUNIT_EXPECT_GE(test, seen.local_pages, kind->size == SZ_64K ? 16 : 1);
}

static void tlb_test_first_touch(struct kunit *test)
{
	const struct mapping *kind = test->param_value;
	unsigned long addr = map(test, kind);

	KUNIT_EXPECT_EQ(test, seen.remote, 0);
	/* hugetlb maps a private page read-only, and then upgrades it. */
	if (has_svvptc() && !kind->hugetlb)
		KUNIT_EXPECT_EQ(test, seen.local_pages + seen.full, 0);

	unmap(test, addr, kind);
}

/* The fault of a hart whose TLB is behind the page table. */
static void tlb_test_spurious_fault(struct kunit *test)
{
	static const unsigned int flags[] = {
		0, FAULT_FLAG_INSTRUCTION, FAULT_FLAG_WRITE, FAULT_FLAG_WRITE | FAULT_FLAG_TRIED,
	};
	const struct mapping *kind = test->param_value;
	unsigned long addr = map(test, kind);

	for (int i = 0; i < ARRAY_SIZE(flags); i++) {
		fault(test, addr + kind->size - 1, flags[i]);
		expect_local_fence(test, kind);
	}

	unmap(test, addr, kind);
}

static void write_protect(struct kunit *test, unsigned long addr, const struct mapping *kind)
{
	struct mm_struct *mm = current->mm;

	/* mprotect() would make a page that is not hugetlb writable again by itself. */
	if (kind->hugetlb) {
		protect(test, addr, kind->size, R);
		protect(test, addr, kind->size, RW);
	} else if (kind->size == PMD_SIZE) {
		ptep_set_wrprotect(mm, addr, (pte_t *)pmd_off(mm, addr));
	} else {
		ptep_set_wrprotect(mm, addr, pte_offset_kernel(pmd_off(mm, addr), addr));
	}
}

static void tlb_test_write_upgrade(struct kunit *test)
{
	const struct mapping *kind = test->param_value;
	unsigned long addr = map(test, kind);
	u8 byte = 1;

	write_protect(test, addr, kind);
	flush_tlb_mm(current->mm);

	KUNIT_ASSERT_NE(test, copy_to_user_nofault((void __user *)addr, &byte, 1), 0);
	fault(test, addr, FAULT_FLAG_WRITE);
	expect_local_fence(test, kind);
	addr += kind->size - 1;
	KUNIT_EXPECT_EQ(test, copy_to_user_nofault((void __user *)addr, &byte, 1), 0);

	unmap(test, ALIGN_DOWN(addr, kind->size), kind);
}

static void __user *target;
static bool written;

/* The first attempt may fault on an old TLB entry. */
static int write_twice(struct kprobe *probe, struct pt_regs *regs)
{
	u8 byte = 1;

	written = !copy_to_user_nofault(target, &byte, 1) ||
		  !copy_to_user_nofault(target, &byte, 1);

	return 0;
}

static noinline void probed(void)
{
	barrier();
}

static void write_after_upgrade(struct kunit *test, bool in_kprobe)
{
	struct kprobe probe = { .addr = (kprobe_opcode_t *)probed, .pre_handler = write_twice };
	unsigned long addr = map(test, &mappings[0]);
	pte_t *ptep = pte_offset_kernel(pmd_off(current->mm, addr), addr);
	pte_t writable = ptep_get(ptep);
	u8 byte;

	if (in_kprobe && !IS_ENABLED(CONFIG_KPROBES))
		kunit_skip(test, "needs kprobes");
	if (in_kprobe)
		KUNIT_ASSERT_EQ(test, register_kprobe(&probe), 0);

	target = (void __user *)addr;
	written = false;
	write_protect(test, addr, &mappings[0]);
	flush_tlb_mm(current->mm);

	/* Cache the entry, and upgrade it as a fault on another CPU would. */
	preempt_disable();
	copy_from_user_nofault(&byte, target, 1);
	set_pte(ptep, writable);
	if (in_kprobe)
		probed();
	else
		write_twice(NULL, NULL);
	preempt_enable();

	if (in_kprobe)
		unregister_kprobe(&probe);
	KUNIT_EXPECT_TRUE(test, written);
}

static void tlb_test_nofault_write(struct kunit *test)
{
	write_after_upgrade(test, false);
}

static void tlb_test_nofault_write_in_kprobe(struct kunit *test)
{
	write_after_upgrade(test, true);
}

static void tlb_test_mprotect(struct kunit *test)
{
	static const int steps[] = { RW, R, RW, RX, RWX, PROT_EXEC, RX, PROT_NONE, RW };
	const struct mapping *kind = test->param_value;
	unsigned long addr = map(test, kind);

	for (int i = 0; i < ARRAY_SIZE(steps); i++) {
		protect(test, addr, kind->size, steps[i]);
		KUNIT_EXPECT_GT_MSG(test, seen.remote, 0, "step %d", i);
		KUNIT_EXPECT_GT_MSG(test, seen.notified, 0, "step %d", i);
		if (has_svvptc() && !kind->hugetlb)
			KUNIT_EXPECT_EQ_MSG(test, seen.remote, 1, "step %d", i);
	}

	unmap(test, addr, kind);
}

static void tlb_test_dirty_bit_is_kept(struct kunit *test)
{
	unsigned long addr = map(test, &mappings[0]);
	struct mm_struct *mm = current->mm;
	pte_t *ptep = pte_offset_kernel(pmd_off(mm, addr), addr);

	mmap_read_lock(mm);
	ptep_set_access_flags(vma_lookup(mm, addr), addr, ptep, pte_mkclean(ptep_get(ptep)), 0);
	mmap_read_unlock(mm);

	KUNIT_EXPECT_TRUE(test, pte_dirty(ptep_get(ptep)));
}

#ifdef CONFIG_TRANSPARENT_HUGEPAGE
static pud_t raced;
static unsigned int dirtied;

/* As the page-table walker of a hart with Svadu does. */
static int keep_dirtying(void *unused)
{
	while (!kthread_should_stop()) {
		unsigned long old = READ_ONCE(raced.pud);

		if ((old & (_PAGE_WRITE | _PAGE_DIRTY)) == _PAGE_WRITE)
			dirtied += try_cmpxchg(&raced.pud, &old, old | _PAGE_DIRTY);
		cond_resched();
	}

	return 0;
}

static void tlb_test_pud_dirty_bit_is_kept(struct kunit *test)
{
	unsigned long end = jiffies + HZ / 2;
	struct task_struct *walker;
	unsigned int kept = 0;

	dirtied = 0;
	migrate_disable();
	walker = kthread_run_on_cpu(keep_dirtying, NULL,
				    cpumask_any_but(cpu_online_mask, smp_processor_id()),
				    "tlb_test/%u");

	while (!IS_ERR(walker) && time_before(jiffies, end)) {
		WRITE_ONCE(raced.pud, _PAGE_PRESENT | _PAGE_READ | _PAGE_WRITE);
		pudp_set_wrprotect(current->mm, 0, &raced);
		kept += !!(READ_ONCE(raced.pud) & _PAGE_DIRTY);
	}
	migrate_enable();

	KUNIT_ASSERT_FALSE(test, IS_ERR(walker));
	kthread_stop(walker);
	KUNIT_EXPECT_EQ(test, kept, dirtied);
}
#endif

static void tlb_test_threshold(struct kunit *test)
{
	struct vm_area_struct vma = TLB_FLUSH_VMA(current->mm, 0);
	unsigned long over = tlb_flush_all_threshold + 2;

	start_counting();
	update_mmu_cache_range(NULL, &vma, PMD_SIZE, NULL, over);
	KUNIT_EXPECT_EQ(test, seen.local_pages, 0);
	KUNIT_EXPECT_EQ(test, seen.full, !has_svvptc());

	start_counting();
	flush_tlb_mm_range(current->mm, 0, over * PAGE_SIZE, PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, seen.full, 1);

	start_counting();
	flush_tlb_mm_range(current->mm, PMD_SIZE, 2 * PMD_SIZE, PMD_SIZE);
	KUNIT_EXPECT_EQ(test, seen.remote_pages, 1);

	/* The SBI cannot be told to skip from one entry to the next. */
	start_counting();
	flush_tlb_mm_range(current->mm, PMD_SIZE, 3 * PMD_SIZE, PMD_SIZE);
	KUNIT_EXPECT_TRUE(test, seen.full ||
			  (seen.remote_pages == 2 && !riscv_use_sbi_for_rfence()));
}

static bool in_huge_mapping(struct page *page)
{
	unsigned long addr = (unsigned long)page_address(page);
	p4d_t *p4d = p4d_offset(pgd_offset_k(addr), addr);

	return p4d_leaf(p4dp_get(p4d)) || pud_leaf(pudp_get(pud_offset(p4d, addr))) ||
	       pmd_leaf(pmdp_get(pmd_off_k(addr)));
}

static bool readable(struct page *page)
{
	u8 byte;

	return !copy_from_kernel_nofault(&byte, page_address(page), 1);
}

/* This also sees a fault that handle_exception() retries. */
static bool faults(struct page *page)
{
	guard(irqsave)();
	csr_write(CSR_TVAL, 0);

	return !readable(page) || csr_read(CSR_TVAL) == (unsigned long)page_address(page);
}

static void tlb_test_direct_map(struct kunit *test)
{
	struct page *page = alloc_pages(GFP_KERNEL, PMD_SHIFT - PAGE_SHIFT);
	unsigned long addr;
	bool huge;

	KUNIT_ASSERT_NOT_NULL(test, page);
	addr = (unsigned long)page_address(page);
	huge = in_huge_mapping(page);
	kunit_info(test, "the mapping %s split\n", huge ? "has to be" : "is already");

	migrate_disable();
	KUNIT_EXPECT_TRUE(test, readable(page) && kernel_page_present(page));

	forget();
	KUNIT_EXPECT_EQ(test, set_direct_map_invalid_noflush(page), 0);
	KUNIT_EXPECT_EQ(test, seen.remote, huge);
	KUNIT_EXPECT_EQ(test, seen.full, huge);
	flush_tlb_kernel_range(addr, addr + PAGE_SIZE);
	KUNIT_EXPECT_FALSE(test, readable(page));
	KUNIT_EXPECT_FALSE(test, kernel_page_present(page));

	forget();
	KUNIT_EXPECT_EQ(test, set_direct_map_invalid_noflush(page + 1), 0);
	KUNIT_EXPECT_EQ(test, seen.remote, 0);
	flush_tlb_kernel_range(addr + PAGE_SIZE, addr + 2 * PAGE_SIZE);
	KUNIT_EXPECT_FALSE(test, readable(page + 1));

	KUNIT_EXPECT_EQ(test, set_direct_map_valid_noflush(page, 2, true), 0);
	KUNIT_EXPECT_FALSE(test, faults(page + 1));
	migrate_enable();

	__free_pages(page, PMD_SHIFT - PAGE_SHIFT);
}

static struct kunit_case tlb_test_cases[] = {
	KUNIT_CASE_PARAM(tlb_test_first_touch, mapping_gen_params),
	KUNIT_CASE_PARAM(tlb_test_spurious_fault, mapping_gen_params),
	KUNIT_CASE_PARAM(tlb_test_write_upgrade, mapping_gen_params),
	KUNIT_CASE_PARAM(tlb_test_mprotect, mapping_gen_params),
	KUNIT_CASE(tlb_test_nofault_write),
	KUNIT_CASE(tlb_test_nofault_write_in_kprobe),
	KUNIT_CASE(tlb_test_dirty_bit_is_kept),
#ifdef CONFIG_TRANSPARENT_HUGEPAGE
	KUNIT_CASE(tlb_test_pud_dirty_bit_is_kept),
#endif
	KUNIT_CASE(tlb_test_threshold),
	KUNIT_CASE(tlb_test_direct_map),
	{}
};

static struct kunit_suite tlb_test_suite = {
	.name = "riscv_tlb",
	.init = tlb_test_init,
	.test_cases = tlb_test_cases,
};

kunit_test_suite(tlb_test_suite);
