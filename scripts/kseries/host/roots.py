# SPDX-License-Identifier: GPL-2.0
"""Which Debian packages make the toolchains, the guest and the firmware."""

from pathlib import Path

from . import debian, settings
from .sandbox import Sandbox

# What maintainer scripts would have set up.
LINKS = {"usr/bin/awk": "mawk", "usr/bin/which": "which.debianutils"}
GUEST_LINKS = {
    "etc/passwd": "/usr/share/base-passwd/passwd.master",
    "etc/group": "/usr/share/base-passwd/group.master",
    "etc/hosts": "/run/hosts",
    "usr/lib/modules": "/mnt/kernel/lib/modules",
    "kselftests": "/mnt/kernel/kselftests",
}
# b4 and Sphinx do not start without a certificate, even offline.
CERTIFICATE = {
    "etc/ssl/certs/ca-certificates.crt": "/usr/share/ca-certificates/mozilla/ISRG_Root_X1.crt"
}
CC = {"usr/bin/cc": "gcc"}
DPKG = {"var/lib/dpkg/status": "/dev/null", "etc/dpkg/origins/default": "debian"}
TOOL_LINKS = {
    "sphinx": CERTIFICATE,
    "b4": CERTIFICATE | {"etc/passwd": GUEST_LINKS["etc/passwd"]},
    "packager-riscv": CC | DPKG,
    "packager-arm64": CC | DPKG,
}

BUILD = """
    ?essential mawk make gcc libc6-dev bc bison flex perl python3 rsync kmod ccache git
    libelf-dev libssl-dev libncurses-dev pkgconf xz-utils cpio
"""
RISCV = "gcc-riscv64-linux-gnu libc6-dev-riscv64-cross "
ARM = "gcc-aarch64-linux-gnu libc6-dev-arm64-cross "
PACKAGING = "dpkg-dev debhelper dwarves libdw-dev openssl zstd lz4 lzop bzip2 gawk "
QEMU = " ".join(f"qemu-system-{part}/trixie-backports" for part in ("{}", "common", "data"))
TOOLS = {
    "toolchain": BUILD + RISCV + QEMU.format("riscv"),
    "toolchain-llvm": BUILD + RISCV + "clang-22 lld-22 llvm-22",
    "toolchain-arm64": BUILD + ARM + QEMU.format("arm"),
    "qemu-builder": """
        ?essential mawk make gcc libc6-dev meson ninja-build pkgconf libglib2.0-dev libfdt-dev
        libattr1-dev zlib1g-dev python3-venv python3-pip python3-distlib python3-setuptools
        python3-wheel python3-pycotap python3-qemu-qmp/trixie-backports device-tree-compiler
    """,
    # The headers package holds sign-file, which runs on the board.
    "packager-riscv": BUILD + RISCV + PACKAGING + "libssl-dev:riscv64",
    "packager-arm64": BUILD + ARM + PACKAGING + "libssl-dev:arm64",
    "sphinx": "?essential mawk make perl python3-sphinx python3-yaml",
    "b4": "?essential mawk git b4",
    "disk": "?essential mawk e2fsprogs fdisk",
    "gdb": "?essential mawk gdb-multiarch",
    "linters": "?essential mawk perl git mypy shellcheck python3-ply python3-git",
}
GUEST = """
    ?essential mawk mount procps busybox kmod linux-perf binutils rt-tests stress-ng sysbench strace
"""


def tools(name: str, **folders: Path) -> Sandbox:
    if settings.choice("TOOLCHAIN", "debian", "host") == "host":
        return Sandbox(None, folders)
    links = LINKS | TOOL_LINKS.get(name, CC)
    root = debian.root(name, ["trixie", "trixie-backports"], TOOLS[name].split(), links)
    return Sandbox(root, folders)


def guest(arch: str = "riscv64", more: tuple[str, ...] = ()) -> Path:
    """Debian forky, for its perf. A package that has left forky for a while comes from trixie."""
    packages = [*GUEST.split(), *more]
    return debian.root(f"guest-{arch}", ["trixie", "forky"], packages, LINKS | GUEST_LINKS, arch)


def programs(name: str, arch: str, packages: str) -> Path:
    """A root of its own for programs that few guests need. Share it, and chroot into it."""
    return debian.root(f"{name}-{arch}", ["trixie"], ["base-files", *packages.split()], {}, arch)


def perf(**folders: Path) -> Sandbox:
    """Debian forky's perf. Its /symfs has the mounts guest, share and kernel as a guest has."""
    links = {"symfs/usr": "/mnt/guest/usr", "symfs/share": "/mnt/share", "symfs/mnt": "/mnt"}
    packages = ["?essential", "mawk", "mount", "less", "linux-perf", "binutils"]
    packages += ["binutils-riscv64-linux-gnu", "binutils-aarch64-linux-gnu"]
    return Sandbox(debian.root("perf", ["forky"], packages, LINKS | links), folders)


def herd(**folders: Path) -> Sandbox:
    packages = ["?essential", "mawk", "herdtools7"]
    return Sandbox(debian.root("herd", ["forky"], packages, LINKS), folders)


def sparse() -> Path:
    return debian.package("sparse", "forky") / "usr/bin/sparse"


def opensbi(arch: str, suite: str = "forky") -> Path:
    """Debian forky has OpenSBI 1.9 or later; trixie has 1.6, which lacks a usable SSE."""
    triplet = "riscv32-linux-gnu" if arch == "riscv32" else "riscv64-linux-gnu"
    return debian.package("opensbi", suite) / f"usr/lib/{triplet}/opensbi/generic/fw_dynamic.bin"
