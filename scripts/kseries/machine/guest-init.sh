#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The guest's init: run /mnt/job/command or a shell, record the status, power off.
export PATH=/usr/bin:/usr/sbin:/run/bin HOME=/tmp LC_ALL=C.UTF-8
job=/mnt/job
options=trans=virtio,msize=512000

# Exiting makes the kernel panic, which the host reports with this log.
set -e
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs tmp /tmp
mount -t tmpfs run /run
mkdir /run/bin /mnt/kernel /dev/shm /dev/pts
mount -t tmpfs shm /dev/shm
mount -t devpts devpts /dev/pts
mount -t 9p -o "$options,ro,cache=loose" kernel /mnt/kernel
if [ -e $job/has-share ]; then
	mount -t 9p -o "$options,cache=mmap" share /share
fi
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
busybox --install -s /run/bin
echo guest >/proc/sys/kernel/hostname
set +e
mount -t debugfs debugfs /sys/kernel/debug
mount -t tracefs tracefs /sys/kernel/tracing
if grep -q cgroup2 /proc/filesystems; then
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	# The perf_event controller is implicit, but only from the first write here on.
	echo +pids >/sys/fs/cgroup/cgroup.subtree_control
fi
if [ -d /proc/sys/net/ipv4 ]; then
	echo 127.0.0.1 localhost guest >/run/hosts
	busybox ip link set lo up
fi
cd /tmp || exit

terminal=/dev/$(cat /sys/class/tty/console/active)
if [ "${role-}" = host ]; then
	# The guest of KVM runs this script too, and records the status.
	mkdir /run/root
	mount --bind / /run/root
	stty -onlcr <"$terminal"
	sh $job/vmm <>"$terminal" >&0 2>&0
	busybox poweroff -f
elif [ -e $job/command ]; then
	# A pipe, so that ">/dev/stderr" truncates nothing. Standard output cannot
	# be one: perf record would write its data there instead of to perf.data.
	mkfifo /run/stderr
	cat /run/stderr >>$job/stderr &
	err=$!
	setsid sh -c "$(cat $job/command)" </dev/null >>$job/stdout 2>/run/stderr
	status=$?
	# Whatever the command left running would hold the pipe open.
	for process in /proc/[0-9]*; do
		case ${process#/proc/} in
		1 | "$err") ;;
		*) kill -9 "${process#/proc/}" 2>/dev/null ;;
		esac
	done
	wait "$err"
else
	echo "Selftests are in /kselftests. Leave the shell to power off."
	setsid -w -c bash <>"$terminal" >&0 2>&0
	status=$?
fi

if [ -b /dev/vda ]; then
	umount --all --read-only --types ext2,ext3,ext4
fi
echo "$status" >$job/status
busybox poweroff -f
