#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs in the guest for $seconds, and prints one line for each use of perf.
set -eu
load='hackbench -g 2 -l 40'
rate=/proc/sys/kernel/perf_event_max_sample_rate

# perf runs at real-time priority, or hackbench would keep it from its buffers.
record() {
	name=$1
	shift
	# The kernel lowers the limit whenever the host is slow to run a handler.
	echo 100000 >$rate
	# shellcheck disable=SC2086
	perf record -q -a -r 1 -m 16M -B -o data "$@" -- busybox chrt -o 0 $load >/dev/null
	perf report -i data --stats | awk -v label="round $round $name" '
		/stats:/ && seen++ { exit }
		$1 == "SAMPLE" { samples = $3 }
		$1 == "LOST" { lost = $3 }
		END { printf "%s: %d samples, %d lost\n", label, samples, lost }'
	rm data
}

top() {
	echo 100000 >$rate
	# It ends on "q", and prints a header with the last second's figures.
	{
		$load >/dev/null
		until [ "$(grep -c PerfTop screen)" -ge 3 ]; do sleep 1; done
		printf 'q\n'
	} | perf top --stdio -r 1 -m 4M -d 1 -F 999 >screen
	awk -v label="round $round top" '
		/PerfTop/ {
			sub(/.*PerfTop: */, ""); samples += $1
			sub(/.*lost: [0-9]*\//, ""); lost = $1
		}
		END { printf "%s: %d samples, %d lost\n", label, samples, lost }' screen
}

end=$(($(date +%s) + ${seconds:-0}))
round=0
while [ $round = 0 ] || [ "$(date +%s)" -lt $end ]; do
	round=$((round + 1))
	record dwarf-512 -g --call-graph dwarf,512 -F 999
	record dwarf-8192 --call-graph dwarf,8192 -F 999
	top
	record max-rate -g -F max
done
