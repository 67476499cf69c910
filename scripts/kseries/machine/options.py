# SPDX-License-Identifier: GPL-2.0
"""The machine that a guest gets."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from ..host import Failure, settings
from . import firmware, loaders, qemu

DTB_MAGIC = bytes.fromhex("d00dfeed")
QCOW_MAGIC = b"QFI\xfb"


def device_tree() -> Path | None:
    value = settings.path("DTB", folder=False)
    if value and not value.read_bytes().startswith(DTB_MAGIC):
        raise Failure(f"DTB={value}: this is no compiled device tree; 'dtc -O dtb' makes one")
    return value


def disk() -> Path | None:
    value = settings.path("DISK", folder=False)
    if value:
        with value.open("rb") as image:
            if image.read(len(QCOW_MAGIC)) == QCOW_MAGIC:
                raise Failure(f"DISK={value} must be a raw image: 'qemu-img convert' makes one")
    return value


def memory() -> str:
    value = settings.text("MEM")
    if value and not re.fullmatch(r"[1-9]\d*[MG]?", value, re.IGNORECASE):
        raise Failure(f"MEM={value}: use a size such as 512M or 4G")
    return value


def packages() -> tuple[str, ...]:
    names = settings.words("PACKAGES")
    for name in names:
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", name):
            raise Failure(f"PACKAGES: {name} is not the name of a Debian package")
    return tuple(sorted(set(names)))


def strict(chosen: bool) -> tuple[str, ...] | None:
    changes = settings.words("STRICT")
    if changes and not chosen:
        raise Failure("STRICT changes the machine of QEMU=strict, so set that too")
    for change in changes:
        name, _, value = change.partition("=")
        if name not in qemu.SWITCHES:
            advice = settings.suggest(name, qemu.SWITCHES, f"use {', '.join(qemu.SWITCHES)}")
            raise Failure(f"STRICT: there is no switch {name}; {advice}")
        numeric = qemu.SWITCHES[name] != "on"
        if not re.fullmatch("0|[1-9][0-9]*" if numeric else "on|off", value):
            raise Failure(f"STRICT: {name} takes {'a number' if numeric else 'on or off'}")
    return tuple(changes) if chosen else None


@dataclass(frozen=True)
class Machine:
    """How to boot it. Zero and empty stand for the defaults."""

    smp: int = 0
    cpu: str = ""
    # Goes after the CPU's own options, and so overrides them.
    features: str = ""
    memory: str = ""
    append: str = ""
    packages: tuple[str, ...] = ()
    firmware: Path | str | None = None
    loader: str = "direct"
    dtb: Path | None = None
    # Only 'make run' takes this from DISK, so that no test can write to the user's image.
    disk: Path | None = None
    # The loader starts what is installed on `disk`, which then has to run the command.
    installed: bool = False
    timeout: int = 0
    icount: bool = False
    share: Path | None = None
    repaired_qemu: bool = False
    # Use the strict QEMU, with these changes to its switches.
    strict: tuple[str, ...] | None = None
    # Run under KVM, inside the emulated machine. This is shell code that goes before the VMM.
    nested: str | None = None
    # Stop before the first instruction, and wait for gdb on a socket in the kernel's build folder.
    stopped: bool = False
    # Files in platform/qemu/plugins/, each as "name,argument,...". They need the repaired QEMU.
    plugins: tuple[str, ...] = ()
    # More arguments for QEMU, in which {share} stands for that folder.
    options: tuple[str, ...] = ()
    # The user's, which are taken literally.
    user_options: tuple[str, ...] = ()

    @staticmethod
    def chosen() -> Machine:
        emulator = settings.choice("QEMU", "debian", "repaired", "strict")
        return Machine(
            smp=settings.number("SMP"),
            cpu=settings.text("CPU"),
            memory=memory(),
            packages=packages(),
            user_options=settings.arguments("QEMU_ARGS"),
            append=settings.text("APPEND"),
            firmware=firmware.chosen(),
            loader=settings.choice("BOOT", *loaders.NAMES),
            dtb=device_tree(),
            timeout=settings.number("TIMEOUT"),
            icount=settings.flag("ICOUNT"),
            share=settings.path("SHARE", folder=True),
            repaired_qemu=emulator == "repaired",
            strict=strict(emulator == "strict"),
            nested="" if settings.flag("NESTED") else None,
        )
