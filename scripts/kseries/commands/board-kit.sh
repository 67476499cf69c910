#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The board kit's run.sh. It needs only a POSIX shell and what busybox has.
usage="usage: $0 [check | TEST...]
Says whether this machine can sample through SSE. Unless 'check' is given, it then
runs the tests and benchmarks, or only the named tests, and writes report.txt.
'check' also works without the rest of the kit, and names the next step."

export LC_ALL=C
limit=1800
tree=/sys/firmware/devicetree/base
cd "$(dirname "$0")" || exit 2
kit=$PWD
tests=$(cut -d: -f2 kselftests/kselftest-list.txt 2>/dev/null)

fail() {
	echo "$1" >&2
	exit 2
}

field() {
	printf '%-10s %s\n' "$1:" "${2:-unknown}"
}

logged() {
	dmesg | sed -n "s/.*$1.*/\\1/p" | tail -n 1
}

cpu_info() {
	sed -n "s/^$1[[:space:]]*: //p" /proc/cpuinfo | head -n 1
}

sse_events() {
	awk '$1 == "SSE:" { for (i = 2; i <= NF; i++) n += $i } END { print n + 0 }' /proc/interrupts
}

has_sscofpmf() {
	case $(cpu_info isa)_ in
	*_sscofpmf_*) return 0 ;;
	esac
	return 1
}

# T-Head's and Andes' older cores.
has_vendor_interrupt() {
	! has_sscofpmf && cpu_info mvendorid | grep -Eqx '0x5b7|0x31e'
}

has_series() {
	grep -q ' sse_entry$' /proc/kallsyms 2>/dev/null || grep -q SSE: /proc/interrupts
}

# OpenSBI takes the map out of this node, so only the lack of the node shows.
lacks_counter_map() {
	[ -d $tree ] && ! find $tree -name compatible -exec grep -l riscv,pmu {} + | grep -q .
}

describe() {
	field Board "$(tr -d '\0' 2>/dev/null <$tree/model)"
	field CPU "$harts harts, mvendorid $(cpu_info mvendorid), \
marchid $(cpu_info marchid), mimpid $(cpu_info mimpid)"
	field Firmware "SBI ${sbi:-unknown}, $(logged 'SBI \(implementation ID=.*\)')"
	field Kernel "$(uname -r)"
	[ "$tests" ] || return 0
	field Kit "for $(cat release), with $(cat series)"
	[ "$(uname -r)" = "$(cat release)" ] ||
		field Note "the kit's modules are for another kernel, so their tests cannot run"
}

# One line for each thing that SSE sampling needs and this machine lacks.
missing() {
	has_sscofpmf ||
		echo "the CPU lacks Sscofpmf, or the device tree does not list it. Sampling by timer" \
			"does without, but needs SSE, CONFIG_RISCV_PMU_SSE_TIMER and two CPUs online"
	case $sbi in
	[012].*) echo "the firmware has SBI $sbi, and SSE needs 3.0 (OpenSBI 1.7 or later)" ;;
	esac

	if ! has_series; then
		echo "the kernel lacks the sse series, or CONFIG_RISCV_SBI_SSE"
	elif ! grep -q SSE: /proc/interrupts; then
		echo "the firmware does not offer the SSE extension"
	elif grep -Eq 'riscv_pmu_sse=(off|[0nN])' /proc/cmdline; then
		echo "the kernel command line turns it off with riscv_pmu_sse"
	elif [ -e /sys/kernel/debug/sse_events ] && ! grep -q '0x0*10000\b' /sys/kernel/debug/sse_events; then
		echo "the PMU's event is not registered: the kernel lacks CONFIG_RISCV_PMU_SBI_SSE," \
			"or the firmware lacks the event. See 'overflow delivery' in dmesg"
	fi
}

# A kernel without the series cannot ask for SSE, so the firmware's version has to do.
next_step() {
	if [ -z "$sbi" ]; then
		echo "reboot and run this again, as the firmware's version has left the kernel log"
	elif has_vendor_interrupt; then
		echo "none for sampling, which this core does by its vendor's interrupt with any kernel"
	elif [ "$harts" = 1 ] && ! has_sscofpmf; then
		echo "a second CPU. With one, neither an overflow nor the timer can work here"
	elif [ "${sbi%.*}" -lt 3 ] || { has_series && ! grep -q SSE: /proc/interrupts; }; then
		echo "new firmware, which is OpenSBI 1.7 or later"
	elif [ "$harts" = 1 ] && lacks_counter_map; then
		echo "a counter map in the firmware's device tree, which has no riscv,pmu node"
	elif has_series && [ -z "$tests" ]; then
		echo "the whole board kit, whose check takes samples"
	elif has_series; then
		echo "see above. If that names no cause, add cycles to the firmware's counter map"
	elif has_sscofpmf && ! lacks_counter_map; then
		echo "just the kernel. Cycles will overflow if the counter map allows, or else go by timer"
	else
		echo "just the kernel. It will sample cycles by timer"
	fi
}

# The answer comes from taking samples. The rest only explains a no.
verdict() {
	before=$(sse_events)
	outcome="no sample was taken, as the rest of the kit is not here"
	[ -z "$tests" ] || outcome=$(benchmarks/sample_cost 20000000 2>&1)
	samples=$(echo "$outcome" | sed -n 's/^figure: samples //p')
	if [ -n "$samples" ] && [ $(($(sse_events) - before)) -ge "$samples" ]; then
		echo "SSE sampling: yes"
		echo "$outcome" | sed -n 's/^sampling .*/  - &, which cannot overflow here/p'
		! grep -qs 1 /sys/bus/event_source/devices/cpu/caps/cycles_by_timer ||
			echo "$outcome" | grep -q 'in place of' ||
			echo "  - cycles cannot overflow here, so another CPU's timer samples them"
		return
	fi

	if [ -z "$tests" ] && grep -q SSE: /proc/interrupts; then
		echo "SSE sampling: not tried"
	else
		echo "SSE sampling: no"
	fi
	{
		missing
		if [ -n "$samples" ]; then
			echo "samples come through the ordinary interrupt"
		else
			echo "$outcome"
		fi
	} | sed 's/^/  - /'
	echo "Next step: $(next_step)"
	return 1
}

# In the background, as timeout takes its command out of the reach of Ctrl-C.
limited() {
	timeout $limit "$@" </dev/null &
	trap 'kill $! 2>/dev/null; exit 130' INT TERM HUP
	wait $!
}

run_test() {
	log=$kit/logs/$1.log
	cd "kselftests/$(grep ":$1\$" kselftests/kselftest-list.txt | cut -d: -f1)" || exit 2
	limited "./$1" >"$log" 2>&1
	status=$?
	cd "$kit" || exit 2

	skipped=$(grep -c '^ *ok .*# SKIP' "$log")
	passed=$(($(grep -c '^ *ok ' "$log") - skipped))
	failed=$(grep -c '^ *not ok ' "$log")
	case $status:$failed:$passed in
	0:0:0 | 4:0:*) result=skip ;;
	0:0:*) result=pass ;;
	124:* | 143:*) result="FAIL (stopped after $limit s)" ;;
	*) result=FAIL ;;
	esac
	printf '  %-22s %s: %d ok, %d failed, %d skipped\n' "$1" "$result" $passed "$failed" "$skipped"
	{
		grep '^ *not ok ' "$log"
		sed -n 's/.*# SKIP  */skipped: /p' "$log" | sort -u
		sed -n 's/^# \(sampling .* in place of .*\)/\1/p' "$log" | sort -u
	} | head -n 8 | sed 's/^ */      /'
}

# benchmark TITLE PATTERN COMMAND...: the matching lines, or else the last one.
benchmark() {
	title=$1 pattern=$2
	shift 2
	limited "$@" >logs/benchmark.log 2>&1
	{ grep -E "$pattern" logs/benchmark.log || tail -n 1 logs/benchmark.log; } |
		sed "s/^figure: //; s/^/  $title: /"
}

benchmarks() {
	benchmark "IP sample" 'sample ns|in place of' benchmarks/sample_cost
	benchmark getppid ns benchmarks/null_syscall
	benchmark pipe 'trip ns' taskset 1 benchmarks/pipe_trip
	benchmark "pipe with a counter" 'trip ns' taskset 1 benchmarks/pipe_trip counted
	benchmark this_cpu '^(read|write|add|cmpxchg) ' kselftests/percpu/run_percpu_bench.sh
	benchmark uprobe ' ns ' kselftests/riscv/uprobe_bench 20000
}

report() {
	describe
	verdict
	echo "board-kit: start $$" >/dev/kmsg
	printf '\nTests:\n'
	for name in $chosen; do
		run_test "$name"
	done
	if [ "$chosen" = "$tests" ]; then
		printf '\nBenchmarks:\n'
		benchmarks
	fi

	dmesg >logs/dmesg.log
	printf '\nKernel log:\n'
	# If the mark has been overwritten, all of the log is newer.
	awk -v mark="board-kit: start $$\$" '$0 ~ mark { n = 0 }
		/WARNING: |BUG: |Oops|detected.* stall|blocked for more/ { line[++n] = $0 }
		END { for (i = 1; i <= n && i <= 8; i++) print "  FAIL " line[i]; if (!n) print "  no warning" }
		' logs/dmesg.log
}

if [ "$*" != check ]; then
	[ "$tests" ] || fail "the rest of the kit is not in $kit, so only 'check' works"
	for name; do
		echo "$tests" | grep -Fqx -e "$name" || fail "$usage
The tests are: $(echo "$tests" | tr '\n' ' ')"
	done
fi
[ "$(uname -m)" = riscv64 ] || fail "this kit is for riscv64, not $(uname -m)"
[ "$(id -u)" = 0 ] || fail "run this as root: it loads modules and reads the kernel log"
grep -q ' /sys/kernel/debug ' /proc/mounts || mount -t debugfs debugfs /sys/kernel/debug
grep -q ' /sys/kernel/tracing ' /proc/mounts || mount -t tracefs tracefs /sys/kernel/tracing
harts=$(grep -c ^processor /proc/cpuinfo)
sbi=$(logged 'SBI specification v\([0-9.]*\)')

if [ "$*" = check ]; then
	describe
	verdict
	exit
fi

mkdir -p logs || fail "cannot write in $kit: unpack the kit in a writable folder"
[ ! -e report.txt ] || mv report.txt report.old.txt
chosen=${*:-$tests}
trap 'exit 130' INT TERM HUP
report | tee report.txt
echo
echo "The report is in $kit/report.txt, and each test's output in $kit/logs/."
! grep -q FAIL report.txt
