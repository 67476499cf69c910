#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Test SSE on this machine's firmware, and print KTAP.
# Usage: run_sse_test.sh [stress=0|1|2]     2 also takes CPUs offline

module=$(dirname "$0")/modules/sse_test.ko
report=/sys/kernel/debug/sse_test

skip() {
	printf 'KTAP version 1\n1..0 # SKIP %s\n' "$1"
	exit 4
}

case $* in
'' | stress=[012]) ;;
*)
	echo "usage: $0 [stress=0|1|2]" >&2
	exit 2
	;;
esac

[ "$(id -u)" = 0 ] || skip "needs root"
[ -e "$module" ] || skip "sse_test.ko was not built: it needs KDIR and CONFIG_RISCV_SBI_SSE"
[ -e /sys/kernel/debug/sse_events ] || skip "no SSE in the firmware, or debugfs is not mounted"

# An interrupted run leaves the module loaded.
rmmod sse_test 2>/dev/null
insmod "$module" "${1:-stress=0}" || skip "the kernel refuses sse_test.ko: see dmesg"
results=$(cat $report) || exit 1
rmmod sse_test

echo "$results"
echo "$results" | grep -q '^not ok' && exit 1
echo "$results" | grep '^ok' | grep -qv '# SKIP' || exit 4
