#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Turn unpacked packages into an installed Debian system. This runs in a chroot of the disk.
set -e
export DEBIAN_FRONTEND=noninteractive
arguments="root=LABEL=root rw console=ttyS0 earlycon panic=-1"

echo board >/etc/hostname
cat >/etc/fstab <<EOF
LABEL=root / ext4 defaults 0 0
LABEL=ESP /boot/efi vfat umask=0077 0 0
EOF
mkdir -p /boot/efi /etc/kernel /etc/u-boot-menu/conf.d
mkfs.vfat -F 32 -n ESP /dev/vda1
echo "$arguments" >/etc/kernel/cmdline
cat >/etc/u-boot-menu/conf.d/board.conf <<EOF
U_BOOT_ROOT="${arguments%% *}"
U_BOOT_PARAMETERS="${arguments#* }"
U_BOOT_TIMEOUT=1
EOF
# Debian's default takes in every storage driver, which is slow under emulation.
printf '%s\n' MODULES=list COMPRESSLEVEL=1 >/etc/initramfs-tools/conf.d/board
printf '%s\n' virtio_mmio virtio_blk ext4 >/usr/share/initramfs-tools/modules.d/board

ln -s mawk /usr/bin/awk
dpkg --force-depends --install /debs/base-passwd_*.deb /debs/base-files_*.deb
dpkg --force-depends --force-unsafe-io --unpack /debs/*.deb
dpkg --force-confnew --configure --pending
rm -r /debs

# In place of someone who logs in.
cat >/etc/systemd/system/job.service <<'EOF'
[Unit]
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff
[Service]
User=root
WorkingDirectory=/root
ExecStartPre=mount -m -t 9p -o trans=virtio,msize=512000 job /job
ExecStartPre=mount -m -t 9p -o trans=virtio,msize=512000 share /share
ExecStart=sh -c 'sh /job/command >>/job/stdout 2>&1; echo $? >/job/status'
[Install]
WantedBy=multi-user.target
EOF
systemctl enable job.service
