// SPDX-License-Identifier: GPL-2.0
/*
 * Put a kprobe on a compressed instruction in the last two bytes of a mapping. Only
 * a module's init text can end that way, since the PLT follows the rest.
 */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/uaccess.h>

void last_function(void);

asm(".pushsection .init.text, \"ax\"\n"
	".subsection 1\n"
	".option push\n"
	".option norelax\n"
	".balign 4096\n"
	".skip 4094\n"
	".type last_function, @function\n"
	"last_function: c.jr ra\n"
	".size last_function, 2\n"
	".option pop\n"
	".popsection");

static int hits;

static int count_hit(struct kprobe *probe, struct pt_regs *regs)
{
	hits++;

	return 0;
}

static int __init page_end_init(void)
{
	struct kprobe probe = { .addr = (void *)last_function, .pre_handler = count_hit };
	char byte;
	int err;

	if (!get_kernel_nofault(byte, (char *)last_function + 2))
		return -EEXIST;

	err = register_kprobe(&probe);
	if (err)
		return err;

	last_function();
	unregister_kprobe(&probe);

	return hits == 1 ? 0 : -ENODATA;
}
module_init(page_end_init);

MODULE_DESCRIPTION("Probes an instruction that ends a page");
MODULE_LICENSE("GPL");
