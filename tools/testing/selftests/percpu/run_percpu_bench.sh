#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Print the nanoseconds that each this_cpu operation takes. Needs root and debugfs.

rmmod percpu_bench 2>/dev/null
insmod "$(dirname "$0")/percpu_bench.ko" || exit
cat /sys/kernel/debug/percpu_bench
status=$?
rmmod percpu_bench
exit $status
