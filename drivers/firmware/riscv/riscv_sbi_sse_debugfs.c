// SPDX-License-Identifier: GPL-2.0-only
/* /sys/kernel/debug/sse_events: one line for each state machine in firmware. */

#include <linux/cleanup.h>
#include <linux/cpu.h>
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "riscv_sbi_sse.h"

static const char *const sse_state_names[] = {
	[SBI_SSE_STATE_UNUSED]		= "unused",
	[SBI_SSE_STATE_REGISTERED]	= "registered",
	[SBI_SSE_STATE_ENABLED]		= "enabled",
};

static int sse_events_show(struct seq_file *m, void *unused)
{
	struct sse_event *event;
	unsigned int i;

	guard(cpus_read_lock)();
	guard(mutex)(&sse_lock);

	seq_puts(m, "event      kind    cpu state      wanted       priority      count handler\n");
	list_for_each_entry_reverse(event, &sse_events, node) {
		if (event->lent)
			continue;

		for_each_cpu(i, sse_indexes(event)) {
			struct sse_slot *slot = event->slots[i];
			const char *state = sse_state_names[READ_ONCE(slot->state)];

			seq_printf(m, "%#010x %-6s %4u %-10s %-10s %10u %10lu %ps\n", event->id,
				   sse_is_global(event) ? "global" : "local", slot->cpu,
				   slot->stale ? "unknown" : state,
				   sse_state_names[READ_ONCE(slot->wanted)], event->priority,
				   READ_ONCE(slot->count), event->orphan ? NULL : event->handler);
		}
	}

	return 0;
}
DEFINE_SHOW_ATTRIBUTE(sse_events);

static int __init sse_debugfs_init(void)
{
	if (!sse_unusable)
		debugfs_create_file("sse_events", 0400, NULL, NULL, &sse_events_fops);

	return 0;
}
late_initcall(sse_debugfs_init);
