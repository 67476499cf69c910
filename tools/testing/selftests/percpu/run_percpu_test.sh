#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Run the KUnit suites for this_cpu operations on this machine, and print KTAP.

skip() {
	printf 'KTAP version 1\n1..0 # SKIP %s\n' "$1"
	exit 4
}

[ "$(id -u)" = 0 ] || skip "needs root"
# KUnit may run the suites when the module is loaded. If so, those results count.
rmmod riscv_percpu_kunit 2>/dev/null
modprobe -q riscv_percpu_kunit
set -- /sys/kernel/debug/kunit/riscv_percpu*
[ -d "$1" ] || skip "needs RISCV_PERCPU_KUNIT, KUNIT_DEBUGFS, debugfs and kunit.enable=1"

printf 'KTAP version 1\n1..%d\n' $#
number=0
status=0
for suite; do
	number=$((number + 1))
	if [ ! -e /sys/module/riscv_percpu_kunit/initstate ] ||
		! grep -Eq '^ +(not )?ok ' "$suite/results"; then
		echo >"$suite/run"
	fi
	sed -e '1,2d' -e "s/^\(not \)\{0,1\}ok 1 /\1ok $number /" "$suite/results"
	grep -q '^ok' "$suite/results" || status=1
done
exit $status
