/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef GHES_SSE_H
#define GHES_SSE_H

#include <linux/errno.h>
#include <linux/types.h>

#include <asm/fixmap.h>

struct ghes;

/* Take the records of these sources, in NMI context, through this mapping. */
typedef int (ghes_spool_fn)(struct list_head *sources, enum fixed_addresses fixmap_idx);

#ifdef CONFIG_ACPI_APEI_SSE
int ghes_sse_add(struct ghes *ghes, ghes_spool_fn *spool);
void ghes_sse_remove(struct ghes *ghes);
#else
static inline int ghes_sse_add(struct ghes *ghes, ghes_spool_fn *spool) { return -EINVAL; }
static inline void ghes_sse_remove(struct ghes *ghes) { }
#endif

#endif /* GHES_SSE_H */
