# SPDX-License-Identifier: GPL-2.0
"""A guest under KVM, inside the emulated machine. Debian's QEMU for RISC-V is its VMM."""

import shlex
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..host import Failure, encode
from .build import Kernel
from .options import Machine

# The host logs only its warnings, on the console that it shares with the guest. An idle vCPU
# that polls would take an emulated CPU from the VMM.
HOST_ARGUMENTS = "kvm.sse=1 kvm.halt_poll_ns=0 loglevel=5 role=host"
# Of the strict machine, only its counters. The others lose most of a guest's overflows.
TRUE_COUNTERS = ("tlb=off", "icache=off")
# Where guest-init.sh has each folder that the host passes on.
MOUNTS = {"root": "/run/root", "job": "/mnt/job", "kernel": "/mnt/kernel", "share": "/share"}


def host(kernel: Kernel, machine: Machine) -> Machine:
    """The emulated machine. A guest of KVM can have overflow interrupts only with AIA."""
    if kernel.variant.arch != "riscv" or "CONFIG_KVM=y" not in kernel.config().values():
        raise Failure("NESTED=1 needs KVM, which only RV64 has, and not with PROFILE=small")
    if machine.disk:
        raise Failure("NESTED=1 does not pass DISK on to the guest; use SHARE")
    return replace(
        machine,
        append=HOST_ARGUMENTS,
        features=",".join(filter(None, ("smaia=on,ssaia=on", machine.features))),
        memory=machine.memory or "2G",
        packages=tuple(sorted({*machine.packages, "qemu-system-riscv"})),
        strict=TRUE_COUNTERS if machine.strict is None else machine.strict,
    )


def write_vmm(job: Path, image: Path, append: str, shares: Iterable[str], wrapper: str) -> None:
    """Write the script with which the host starts the guest, on its CPUs and half its memory."""
    shutil.copy(image, job / "Image")
    argv = ["qemu-system-riscv64", "-accel", "kvm", "-cpu", "host", "-M", "virt", "-bios", "none"]
    argv += ["-nodefaults", "-display", "none", "-no-reboot", "-kernel", "/mnt/job/Image"]
    argv += ["-append", append, "-chardev", "stdio,signal=off,id=tty", "-serial", "chardev:tty"]
    for name in shares:
        options = f"local,id={name},security_model=none,multidevs=remap,path={MOUNTS[name]}"
        argv += ["-fsdev", options, "-device", f"virtio-9p-device,fsdev={name},mount_tag={name}"]
    size = "$(awk '/^MemTotal/ { print int($2 / 4096) * 2 }' /proc/meminfo)"
    (job / "vmm").write_bytes(encode(f"{wrapper} {shlex.join(argv)} -smp $(nproc) -m {size}\n"))
