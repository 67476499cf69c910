// SPDX-License-Identifier: GPL-2.0-only
/* Finding the SSE extension, and calling its functions. */

#include <linux/init.h>
#include <linux/kernel.h>
#include <linux/mm.h>

#include "riscv_sbi_sse.h"

bool sbi_sse_present __ro_after_init;

static int __init sbi_sse_probe(void)
{
	/* OpenSBI 1.6 reports SBI 2.0, and offers events that it cannot deliver. */
	sbi_sse_present = sbi_spec_version >= sbi_mk_version(3, 0) &&
			  sbi_probe_extension(SBI_EXT_SSE) > 0;

	return 0;
}
early_initcall(sbi_sse_probe);

long sse_ecall(int fid, unsigned long arg0, unsigned long arg1, unsigned long arg2,
	       phys_addr_t buffer)
{
	unsigned long high = IS_ENABLED(CONFIG_32BIT) ? upper_32_bits(buffer) : 0;

	return sbi_ecall(SBI_EXT_SSE, fid, arg0, arg1, arg2, buffer, high, 0).error;
}

/**
 * sbi_sse_call() - call a function of the SSE extension
 * @fid: the function
 * @arg0: its first argument
 * @arg1: its second argument
 * @arg2: its third argument
 * @buffer: the attribute buffer, for the two functions that take one
 *
 * Return: 0 or a negative errno. sbi_err_map_linux_errno() will not do:
 * callers must tell an event that does not exist from firmware that failed.
 */
int sbi_sse_call(int fid, unsigned long arg0, unsigned long arg1,
		 unsigned long arg2, phys_addr_t buffer)
{
	long error;

	/* The fake firmware passes on each call that a test has no use for. */
	if (IS_ENABLED(CONFIG_RISCV_SBI_SSE_FAULT_KUNIT_TEST))
		error = sse_fake_ecall(fid, arg0, arg1, arg2, buffer);
	else
		error = sse_ecall(fid, arg0, arg1, arg2, buffer);

	if (likely(error == SBI_SUCCESS))
		return 0;

	switch (error) {
	case SBI_ERR_ALREADY_STARTED:
	case SBI_ERR_ALREADY_STOPPED:
		return 0;
	case SBI_ERR_NOT_SUPPORTED:
		return -EOPNOTSUPP;
	case SBI_ERR_INVALID_PARAM:
		return -EINVAL;
	case SBI_ERR_INVALID_STATE:
		return -EBUSY;
	default:
		return -EIO;
	}
}

/*
 * The specification puts attribute base + i in slot base + i of the buffer.
 * OpenSBI puts it in slot i. The two agree on a read from base 0, and on a
 * write of one attribute whose value is in both places.
 */
int sbi_sse_read_attrs(struct sse_slot *slot)
{
	return sbi_sse_call(SBI_EXT_SSE_READ_ATTRS, slot->event->id, 0, SBI_SSE_ATTR_MAX,
			    __pa(slot->attrs));
}

int sbi_sse_write_attr(struct sse_slot *slot, enum sbi_sse_attr_id attr,
		       unsigned long value)
{
	slot->attrs[0] = value;
	slot->attrs[attr] = value;

	return sbi_sse_call(SBI_EXT_SSE_WRITE_ATTRS, slot->event->id, attr, 1, __pa(slot->attrs));
}
