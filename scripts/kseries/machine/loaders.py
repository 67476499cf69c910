# SPDX-License-Identifier: GPL-2.0
"""The boot loaders that can stand between OpenSBI and the kernel."""

import shutil
from pathlib import Path

from ..host import debian, roots

NAMES = ("direct", "uboot", "uefi")
DISK = "boot.img"
# With no 'append' line, U-Boot passes on the command line that QEMU put in the device tree.
EXTLINUX = "default linux\nlabel linux\n  linux /Image\n"
PARTITION = """set -e
    size=$(($(du -sm --apparent-size "$1" | cut -f1) * 5 / 4 + 16))
    truncate -s $((size + 1))M "$2"
    echo 'start=1MiB, bootable' | sfdisk -q "$2"
    mke2fs -q -t ext4 -d "$1" -E offset=1048576 "$2" ${size}M"""


def make_disk(files: Path, image: Path) -> None:
    """A disk with one bootable partition that holds the folder `files`."""
    box = roots.tools("disk", files=files, target=image.parent)
    box.shell(PARTITION, box["files"], image.name, cwd="target", what="cannot make a disk image")


def prepare(loader: str, image: Path | None, job: Path) -> Path:
    """Put what `loader` needs into the guest's folder `job`. Returns the loader's own image.

    Without an `image`, the loader looks for a kernel on the machine's disk.
    """
    if loader == "uboot":
        if image:
            (job / "boot/extlinux").mkdir(parents=True)
            (job / "boot/extlinux/extlinux.conf").write_text(EXTLINUX)
            shutil.copy(image, job / "boot/Image")
            make_disk(job / "boot", job / DISK)
        folder = debian.package("u-boot-qemu", "forky") / "usr/lib/u-boot"
        return folder / "qemu-riscv64_smode/u-boot.bin"
    folder = debian.package("qemu-efi-riscv64", "forky") / "usr/share/qemu-efi-riscv64"
    shutil.copy(folder / "RISCV_VIRT_VARS.fd", job / "variables.fd")
    return folder / "RISCV_VIRT_CODE.fd"


def arguments(loader: str, program: str, image: str | None, job: str) -> list[str]:
    """QEMU's, with the paths as it sees them. They go last, so that DISK stays /dev/vda."""
    code, job = program.replace(",", ",,"), job.replace(",", ",,")
    if loader == "uboot":
        drive = f"if=none,id=boot,format=raw,readonly=on,file={job}/{DISK}"
        disk = ["-drive", drive, "-device", "virtio-blk-device,drive=boot"] if image else []
        return ["-kernel", program, *disk]
    return [
        *(("-kernel", image) if image else ()),
        *("-M", "pflash0=code,pflash1=variables,acpi=on"),
        *("-blockdev", f"node-name=code,driver=file,read-only=on,filename={code}"),
        *("-blockdev", f"node-name=variables,driver=file,filename={job}/variables.fd"),
    ]
