// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reading user memory from an NMI, which can arrive while the hart is using an
 * address space other than current->mm.
 */

#include <linux/minmax.h>
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/perf_event.h>
#include <linux/uaccess.h>

#include <asm/csr.h>
#include <asm/tlb.h>

DEFINE_PER_CPU(bool, mm_switching);

/*
 * satp is another's during a context switch and an EFI call. Even the right
 * satp proves nothing within switch_mm(): before the write, the hart may have
 * been dropped from the old mm's remote fences, and after it the TLB may hold
 * the old mm's translations until it is flushed.
 */
bool nmi_uaccess_okay(void)
{
	struct mm_struct *mm = current->mm;

	return mm && !this_cpu_read(mm_switching) &&
	       (csr_read(CSR_SATP) & SATP_PPN) == virt_to_pfn(mm->pgd);
}

#ifdef CONFIG_PERF_EVENTS
/**
 * copy_from_user_nmi() - copy from user space in any context
 * @to: kernel buffer
 * @from: user address
 * @n: number of bytes
 *
 * Copies everything up to the first page that cannot be read without a fault.
 *
 * Return: the number of bytes that were not copied.
 */
unsigned long copy_from_user_nmi(void *to, const void __user *from, unsigned long n)
{
	if (!access_ok(from, n) || !nmi_uaccess_okay())
		return n;

	guard(pagefault)();

	/* By pages, as the copy loop drops what it has loaded when it faults. */
	while (n) {
		unsigned long size = min(n, PAGE_SIZE - offset_in_page(from));

		if (raw_copy_from_user(to, from, size))
			break;

		to += size;
		from += size;
		n -= size;
	}

	return n;
}
#endif
