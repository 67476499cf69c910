#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs the VMM that the arguments name, and does to it what the guest asks for in /share.
wait_for() {
	until [ -e "/share/$1" ]; do sleep 1; done
}

mkfifo /run/monitor.in /run/monitor.out
cat /run/monitor.out >/dev/null &
(wait_for reset && echo system_reset >/run/monitor.in) &
# Stopping the guest gets its vCPUs out of KVM_RUN.
while wait_for nmi; do
	rm /share/nmi
	echo >>/run/nmi
	printf 'stop\ncont\n' >/run/monitor.in
done &
if [ -e /share/vmm_nmi ]; then
	export LD_PRELOAD=/share/vmm_nmi
else
	set -- "$@" -action reboot=reset
fi
exec "$@" -monitor pipe:/run/monitor
