# SPDX-License-Identifier: GPL-2.0
"""Which kernels there are, and what differs between the values of ARCH."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..host import cache, settings


@dataclass(frozen=True)
class Arch:
    # The kernel's own ARCH, and the prefix of the compiler's name.
    kernel: str
    triplet: str
    # Debian's name for it, if Debian has programs for it.
    debian: str
    toolchain: str
    qemu: str
    machine: str
    cpu: str
    console: str


ARCHES = {
    "riscv": Arch(
        kernel="riscv",
        triplet="riscv64-linux-gnu",
        debian="riscv64",
        toolchain="toolchain",
        qemu="riscv64",
        machine="virt",
        cpu="rv64,sscofpmf=on,zabha=on,zacas=on,svvptc=on",
        console="ttyS0",
    ),
    "riscv32": Arch(
        kernel="riscv",
        triplet="riscv64-linux-gnu",
        debian="",
        toolchain="toolchain",
        qemu="riscv32",
        machine="virt",
        cpu="rv32",
        console="ttyS0",
    ),
    "arm64": Arch(
        kernel="arm64",
        triplet="aarch64-linux-gnu",
        debian="arm64",
        toolchain="toolchain-arm64",
        qemu="aarch64",
        machine="virt,gic-version=3,mte=on",
        cpu="max,pauth-impdef=on",
        console="ttyAMA0",
    ),
}
# These add to the default profile what distributions turn on.
DISTRO_PROFILES = ("distro", "distro-rt")
PROFILES = ("default", "debug", "small", "up", *DISTRO_PROFILES)


@dataclass(frozen=True)
class Variant:
    """Which kernel to build."""

    series: tuple[str, ...]
    arch: str = "riscv"
    profile: str = "default"
    llvm: bool = False
    gdb: bool = False
    # With UEFI and ACPI, which the debug profile has anyway.
    efi: bool = False
    # The user's own tree, which is built as it is. `series` then says what it holds.
    source: Path | None = None

    @property
    def own(self) -> str:
        """What keeps the builds of the user's trees apart, in a folder's name."""
        return f"-own-{cache.digest(self.source.resolve())[:6]}" if self.source else ""

    @staticmethod
    def chosen(series: Iterable[str], source: Path | None = None) -> Variant:
        arch, profile = settings.choice("ARCH", *ARCHES), settings.choice("PROFILE", *PROFILES)
        flags = settings.flag("LLVM"), settings.flag("GDB"), settings.text("BOOT") == "uefi"
        return Variant(tuple(series), arch, profile, *flags, source)
