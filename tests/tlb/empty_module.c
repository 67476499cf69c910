// SPDX-License-Identifier: GPL-2.0
/* Sixteen pages of data, for the cost of loading and unloading. */
#include <linux/module.h>

static char data[16 * PAGE_SIZE] __used;

MODULE_DESCRIPTION("Does nothing");
MODULE_LICENSE("GPL");
