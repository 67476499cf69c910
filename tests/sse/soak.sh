#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs in the guest for $seconds, and prints one line for each use of perf.
set -eu
load='hackbench -g 2 -l 40'

# The kernel lowers the rate to keep handlers within $1 percent of the time, or not at all for 0.
limit_rate() {
	echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent
	echo 100000 >/proc/sys/kernel/perf_event_max_sample_rate
	echo "$1" >/proc/sys/kernel/perf_cpu_time_max_percent
}

# perf runs at real-time priority, or hackbench would keep it from its buffers.
record() {
	name=$1
	shift
	# shellcheck disable=SC2086
	perf record -q -a -r 1 -m 16M -B -o data "$@" -- $load >/dev/null
	perf report -i data --stats | awk -v label="round $round $name" '
		/stats:/ && seen++ { exit }
		$1 == "SAMPLE" { samples = $3 }
		$1 == "LOST" { lost = $3 }
		END { printf "%s: %d samples, %d lost\n", label, samples, lost }'
	rm data
}

# Wait until perf top has drawn $1 screens, or has died.
screens() {
	until [ "$(grep -c PerfTop screen)" -ge "$1" ]; do
		kill -0 $!
		sleep 1
	done
}

# perf 6.12 has crashed here when hackbench started while several threads were reading /proc.
top() {
	: >screen
	perf top --stdio --num-thread-synthesize 1 -r 1 -m 4M -d 1 -F 999 <keys >screen &
	exec 3>keys
	screens 1
	$load >/dev/null
	screens $(($(grep -c PerfTop screen) + 1))
	echo q >&3
	wait $!
	exec 3>&-
	awk -v label="round $round top" '
		/PerfTop/ {
			sub(/.*PerfTop: */, ""); samples += $1
			sub(/.*lost: [0-9]*\//, ""); lost = $1
		}
		END { printf "%s: %d samples, %d lost\n", label, samples, lost }' screen
}

# The round is the seed, so a failure can be run again.
mix() {
	/kselftests/riscv/sse_perf_random -H -s $round -n 200 >mix.log || {
		cat mix.log
		exit 1
	}
	sed -n "s/^# seed .*: \([0-9]*\) records.*/round $round random: \1 samples/p" mix.log
}

[ ! -e /proc/sys/net/core/bpf_jit_enable ] || echo 1 >/proc/sys/net/core/bpf_jit_enable
mkfifo keys
end=$(($(date +%s) + ${seconds:-0}))
round=0
while [ $round = 0 ] || [ "$(date +%s)" -lt $end ]; do
	round=$((round + 1))
	# One handler that the host was slow to run would cut the rate to a quarter.
	limit_rate 0
	record dwarf-512 -g --call-graph dwarf,512 -F 999
	record dwarf-8192 --call-graph dwarf,8192 -F "${large_stack_rate:-999}"
	top
	limit_rate 25
	record max-rate -g -F max
	limit_rate 25
	mix
done
