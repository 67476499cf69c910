#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Run a command in a toolchain root. The caller provides a new mount namespace.
# Usage: sandbox.sh ROOT [FOLDER MOUNT_POINT]... -- WORKING_FOLDER COMMAND...
set -eu
PATH=$PATH:/usr/sbin:/sbin

root=$1
shift
mount --rbind /dev "$root/dev"
mount --rbind /proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"
mount -t tmpfs tmpfs "$root/mnt"
while [ "$1" != -- ]; do
	if [ -d "$1" ]; then
		mkdir "$root$2"
	else
		touch "$root$2"
	fi
	mount --rbind "$1" "$root$2"
	shift 2
done
shift
exec chroot "$root" /usr/bin/env -C "$@"
