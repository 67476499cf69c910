# SPDX-License-Identifier: GPL-2.0
"""The make variables, checked before any work starts."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .arches import ARCHES
from .host import Failure

OLD = ("status-bits", "fixed-fallback")
UNHELPFUL = ("first-error", "disable-keeps-overflow")
# The files in platform/opensbi/ that make each named firmware.
FIRMWARES = {
    "strict": (
        *(*UNHELPFUL, "any-counter", "no-filters", "attribute-slots", "correct-spv"),
        *("no-injection", "forget-on-suspend", "any-hart"),
    ),
    "1.7": (*OLD, "redelegate"),
    "1.8": OLD,
    "first-error": ("first-error",),
    "no-inhibit": ("no-inhibit",),
    "late-overflow": (*UNHELPFUL, "late-overflow"),
    "stuck-overflow": ("disable-keeps-overflow", "stop-keeps-overflow"),
}
DTB_MAGIC = bytes.fromhex("d00dfeed")

VARIABLES = {
    "SERIES": "all, none or a list; the default is what 'make menuconfig' chose, or all",
    "ARCH": "riscv (default), riscv32 or arm64",
    "PROFILE": "default, debug, small (builds faster) or up (uniprocessor)",
    "LLVM": "1 builds with Clang and LLD, and a shadow call stack",
    "CMD": "what 'make run' runs under sh, taken literally",
    "SHARE": "a folder that the guest sees at /share",
    "SMP": "number of CPUs (default 2, or 1 with ICOUNT=1)",
    "CPU": "QEMU's -cpu",
    "QEMU": "repaired builds a QEMU in which events can interrupt KVM guests (RV64)",
    "APPEND": "more kernel arguments",
    "FIRMWARE": f"debian (default), an OpenSBI fw_dynamic.bin, or {', '.join(FIRMWARES)}",
    "DTB": "a compiled device tree, in place of QEMU's own",
    "TIMEOUT": "seconds that a guest may run",
    "ICOUNT": "1 is deterministic: one instruction per guest nanosecond",
    "TEST": "the one test to run",
    "BENCH": "the one benchmark to run",
    "STAGE": "the one part of 'make check-series' to run: patches, ends or together",
    "MINUTES": "how long 'make soak' runs (default 30)",
    "LINUX": "the tree for 'make apply'",
    "CONFIG": "your kernel configuration, for 'make deb' and 'make board-kit'",
    "SIGNOFF": "1 adds your Signed-off-by in 'make mbox'",
    "RECIPIENTS": "1 adds To and Cc from get_maintainer.pl in 'make mbox'",
    "TARBALL": "a copy of the base kernel's tarball, to save the download",
    "TOOLCHAIN": "host uses the compilers and QEMU on your PATH",
    "MIRROR": "a Debian mirror's URL",
    "USE_CCACHE": "0 compiles without ccache, which only slows a first build down",
    "XDG_CACHE_HOME": "where the folder for downloads and ccache goes",
}


def suggest(word: str, choices: Iterable[str], otherwise: str) -> str:
    close = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f"did you mean {close[0]}?" if close else otherwise


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in VARIABLES:
            advice = suggest(name.upper(), VARIABLES, "'make help' lists them")
            raise Failure(f"there is no variable {name}; {advice}")


def text(name: str) -> str:
    return os.environ.get(name, "")


def choice(name: str, default: str, *others: str) -> str:
    value = text(name) or default
    if value not in (default, *others):
        raise Failure(f"{name}={value}: use one of {', '.join((default, *others))}")
    return value


def flag(name: str) -> bool:
    return choice(name, "0", "1") == "1"


def number(name: str) -> int:
    """A positive number, or 0 if the variable is not set."""
    value = text(name)
    if value and not (value.isdecimal() and int(value)):
        raise Failure(f"{name}={value}: use a whole number from 1 up")
    return int(value or 0)


def path(name: str, folder: bool) -> Path | None:
    if not text(name):
        return None
    value = Path(text(name)).expanduser().absolute()
    if not (value.is_dir() if folder else value.is_file()):
        raise Failure(f"{name}={text(name)}: there is no such {'folder' if folder else 'file'}")
    return value


def firmware() -> Path | str | None:
    """A file, or else a name in FIRMWARES. None stands for Debian's binary."""
    value = text("FIRMWARE")
    if Path(value).expanduser().is_file():
        return path("FIRMWARE", folder=False)
    if value in ("", "debian", *FIRMWARES):
        return value if value in FIRMWARES else None
    advice = suggest(value, FIRMWARES, f"the names are debian, {', '.join(FIRMWARES)}")
    raise Failure(f"FIRMWARE={value}: there is no such file or name; {advice}")


def device_tree() -> Path | None:
    value = path("DTB", folder=False)
    if value and not value.read_bytes().startswith(DTB_MAGIC):
        raise Failure(f"DTB={text('DTB')}: this is no compiled device tree; 'dtc -O dtb' makes one")
    return value


@dataclass(frozen=True)
class Variant:
    """Which kernel to build."""

    series: tuple[str, ...]
    arch: str = "riscv"
    profile: str = "default"
    llvm: bool = False

    @staticmethod
    def chosen(series: Iterable[str]) -> Variant:
        profile = choice("PROFILE", "default", "debug", "small", "up")
        return Variant(tuple(series), choice("ARCH", *ARCHES), profile, flag("LLVM"))


@dataclass(frozen=True)
class Machine:
    """How to boot it. Zero and empty stand for the defaults."""

    smp: int = 0
    cpu: str = ""
    append: str = ""
    firmware: Path | str | None = None
    dtb: Path | None = None
    timeout: int = 0
    icount: bool = False
    share: Path | None = None
    repaired_qemu: bool = False
    # The name of a file in scripts/plugins/, and its arguments. It needs the repaired QEMU.
    plugin: tuple[str, ...] = ()
    # More arguments for QEMU, in which {share} stands for that folder.
    options: tuple[str, ...] = ()

    @staticmethod
    def chosen() -> Machine:
        return Machine(
            smp=number("SMP"),
            cpu=text("CPU"),
            append=text("APPEND"),
            firmware=firmware(),
            dtb=device_tree(),
            timeout=number("TIMEOUT"),
            icount=flag("ICOUNT"),
            share=path("SHARE", folder=True),
            repaired_qemu=choice("QEMU", "debian", "repaired") == "repaired",
        )
