#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# What lifecycle.py's guests can call. Results go to the console, which outlives 9p.
cpus=/sys/devices/system/cpu
events=/sys/kernel/debug/sse_events

say() {
	echo "result: $*" >/dev/kmsg
}

by_timer() {
	[ -e /sys/bus/event_source/devices/cpu/caps/cycles_by_timer ]
}

# The module would borrow the event through which the timer samples.
inject() {
	by_timer || insmod /kselftests/riscv/modules/sse_inject.ko
}

# Keep injected events and samples coming on every CPU.
open_fire() {
	inject
	by_timer && id=0xffff0000 || id=0x00010000
	perf record -q -a -g -F 199 -o /dev/null &
	recorder=$!
	until awk -v id="$id" '$1 == id { n += $7 } END { exit n < 20 }' $events; do
		sleep 1
	done
}

# QEMU has one cycle counter per hart, which the next perf needs.
stop_recording() {
	kill "$recorder"
	wait "$recorder"
}

# Say how many samples a new perf takes, and how many events each CPU takes meanwhile.
delivery() {
	cat $events >before 2>/dev/null
	# shellcheck disable=SC2016
	perf record -a -B -N -F 499 -o data -- sh -c '
		for cpu in $(seq 0 $(($(nproc) - 1))); do
			taskset -c $cpu timeout 1 sh -c "while :; do :; done" &
		done
		wait' 2>&1 | cat
	say "$1 samples $(perf report -i data --stats | awk '$1 == "SAMPLE" { print $3; exit }')"
	for id in 0x00010000 0xffff0000 0xffff8000; do
		say "$1 $id$(awk -v id=$id '$1 == id {
			key = $2 == "local" ? $3 : "global"
			if (FILENAME == "before") old[key] = $7; else printf " %d", $7 - old[key]
		}' before $events 2>/dev/null)"
	done
}

offline() {
	echo 0 >$cpus/cpu"$1"/online
}

# The hart may not have reached firmware yet.
online() {
	until echo 1 >$cpus/cpu"$1"/online; do sleep 0.1; done 2>/dev/null
}

# Load kernel $1 with flags $2. Its guest runs the same command, with $stage set.
load_kernel() {
	# Alone, because QEMU's harts take minutes over the remote fences.
	for cpu in 1 2 3; do offline $cpu; done
	perl -e 'open(my $image, "<", $ARGV[0]) or die; my $line = "stage=2 $ARGV[2]";
		syscall(294, fileno($image), -1, length($line) + 1, $line, $ARGV[1] + 4) == 0
			or die "kexec_file_load: $!"' "$1" "$2" "$(sed 's/crashkernel=[^ ]*//' /proc/cmdline)" ||
		return
	for cpu in 1 2 3; do online $cpu; done
}

run_kernel() {
	perl -e 'syscall(142, 0xfee1dead, 672274793, 0x45584543, 0); die "reboot: $!"'
}

# In a crash kernel: the function that each CPU was in, from /proc/vmcore's NT_PRSTATUS notes.
dumped_functions() {
	perl -e 'open(my $core, "<", "/proc/vmcore") or die; read($core, my $data, 65536);
		my ($at, $size) = unpack("x72 Q x16 Q", $data);
		open(my $file, "<", "/proc/kallsyms") or die; my @symbols = sort <$file>;
		for (my $end = $at + $size; $at < $end;) {
			my ($name, $length, $type) = unpack("x$at L3", $data);
			$at += 12 + ($name + 3 & ~3);
			my $pc = sprintf("%016x ~", unpack("x$at x112 Q", $data));
			print "dumped ", (split " ", (grep { $_ lt $pc } @symbols)[-1])[2], "\n" if $type == 1;
			$at += $length + 3 & ~3;
		}'
}

# Until the detector has spoken, and has had time for a backtrace.
await_lockup() {
	for _ in $(seq 30); do
		dmesg | grep -q 'hard LOCKUP on cpu 3' && break
		sleep 1
	done
	sleep 3
}

# 9p does not come back from a sleep. Run the command $1 on copies in memory, and power off.
without_9p() {
	mkdir -p /tmp/root/proc /tmp/root/sys /tmp/root/dev /tmp/root/tmp /tmp/root/bin
	for program in /usr/bin/perf /usr/bin/busybox /usr/bin/mawk /usr/bin/taskset; do
		# shellcheck disable=SC2046
		cp -L --parents $program $(ldd $program | grep -o '/[^ ]*') /tmp/root
	done
	cp -L --parents /kselftests/riscv/modules/sse_inject.ko /share/lifecycle.sh /tmp/root
	for folder in proc sys dev; do
		mount --rbind /$folder /tmp/root/$folder
	done
	# perf looks at the open files of every process, and would hang on those that are on 9p.
	for process in /proc/[0-9]*; do
		if [ "$process" != /proc/$$ ] && readlink "$process"/fd/* | grep -q ^/mnt/; then
			mount -t tmpfs hidden "/tmp/root$process"
		fi
	done
	chroot /tmp/root busybox --install -s /bin
	PATH=/usr/bin:/bin:/usr/sbin exec chroot /tmp/root sh -c \
		"cd /tmp; . /share/lifecycle.sh; $1; poweroff -f" </dev/null >/dev/console 2>&1
}
