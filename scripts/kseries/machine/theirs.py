# SPDX-License-Identifier: GPL-2.0
"""What the user brings from a board: its configuration, and its list of modules."""

import re
from pathlib import Path

from ..host import Failure, capture, read_log, read_source, say, settings
from .configs import parse_config

EMBEDDED = ("INITRAMFS_SOURCE", "EXTRA_FIRMWARE")
# Kconfig has worked these out for itself, also where it no longer has them.
DERIVED = ("ARCH_ENABLE_", "ARCH_HAS_", "AS_", "CC_", "GCC_", "HAVE_", "LD_", "TOOLCHAIN_")
# Each of the two passes on what is not in its own format.
UNPACK = 'set -o pipefail; gzip -dcf <"$1" | xz -dcf'
ENTRY = re.compile(r"^[ \t]*(?:menu)?config (\w+).*\n((?:[ \t#].*\n|\n)*)", re.MULTILINE)
PROMPT = re.compile(r"""^\s+(bool|tristate|prompt)\s+["']""", re.MULTILINE)


def value(config: dict[str, str], name: str) -> str:
    return config.get(name, "").partition("=")[2].strip('"')


def read_config(path: Path) -> dict[str, str]:
    """A .config, which may be compressed: with gzip as in /proc, or with xz as Debian's are."""
    text = capture(["bash", "-c", UNPACK, "-", path], what=f"CONFIG={path} is a damaged archive")
    config = parse_config(text.removeprefix("\ufeff").replace("\r\n", "\n"))
    if not config:
        raise Failure(f"CONFIG={path} is not a kernel configuration: it has no CONFIG_ line")
    if embedded := [name for name in EMBEDDED if value(config, name)]:
        raise Failure(
            f"CONFIG={path} builds in files that the build cannot reach (CONFIG_{embedded[0]}). "
            "Empty that option, or use 'make apply' and build in your own tree."
        )
    return config


def arch_of(config: dict[str, str], path: Path) -> str:
    """A defconfig does not say, so ARCH decides there."""
    chosen = settings.text("ARCH")
    named = [arch for arch in ("x86", "arm", "arm64", "riscv") if value(config, arch.upper())]
    arch = "riscv32" if value(config, "ARCH_RV32I") else named[0] if named else chosen or "riscv"
    if arch not in ("riscv", "arm64"):
        raise Failure(f"CONFIG={path} is for {arch}; packages are for RV64 and arm64")
    if chosen not in ("", arch):
        raise Failure(f"CONFIG={path} is for {arch}, but ARCH={chosen}")
    return arch


def read_modules(path: Path) -> str:
    """The output of lsmod, or /proc/modules, in the form that localmodconfig reads."""
    names = re.findall(r"^(\w+) +\d+ ", read_source(path), re.MULTILINE)
    if not names:
        raise Failure(f"LSMOD={path} names no module; on the board, run: lsmod >file")
    return "".join(f"{name}\n" for name in names)


def report_losses(source: Path, wanted: dict[str, str], got: dict[str, str], whose: str) -> None:
    """Say which options that were on are not on now, and whether that is a loss."""
    entries: dict[str, str] = {}
    for path in source.rglob("Kconfig*"):
        for name, body in ENTRY.findall(read_log(path)) if path.is_file() else ():
            entries[name] = entries.get(name, "") + body
    off = [name for name in wanted if value(wanted, name) in ("y", "m") and not value(got, name)]
    moved = [name for name in off if re.search(r"(?m)^\s+transitional$", entries.get(name, ""))]
    for words, names in (
        ("have a new name, which has taken over their value", moved),
        (
            "do not exist in this kernel: they were renamed or removed, or came from a patch",
            [name for name in off if name not in entries and not name.startswith(DERIVED)],
        ),
        # Kconfig works those without a prompt out for itself.
        (
            "are lost, as this kernel or toolchain cannot have them",
            [name for name in off if PROMPT.search(entries.get(name, ""))],
        ),
    ):
        if names:
            say(f"Note: these of {whose} options {words}: {' '.join(names)}")
