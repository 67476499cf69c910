# SPDX-License-Identifier: GPL-2.0
"""OpenSBI from Debian's source, with our fixes, or patched to behave as other firmware may."""

import os
import shutil
from pathlib import Path

from ..host import PROJECT, Failure, cache, debian, read_source, roots, say, settings, step
from ..host.git import Git
from ..stack import opensbi

IMAGE = "fw_dynamic.bin"
OLD = ("status-bits", "fixed-fallback")
UNHELPFUL = ("first-error", "disable-keeps-overflow")
# These start from our series for OpenSBI.
WITH_SERIES = ("patched", "ras-events")
# The files in platform/opensbi/ that make each named firmware.
FIRMWARES: dict[str, tuple[str, ...]] = {
    "patched": (),
    "ras-events": ("ras-events",),
    "strict": (
        *(*UNHELPFUL, "any-counter", "no-filters", "attribute-slots", "correct-spv"),
        *("no-injection", "forget-on-suspend", "any-hart"),
    ),
    "1.7": (*OLD, "redelegate"),
    "1.8": OLD,
    "first-error": ("first-error",),
    "no-inhibit": ("no-inhibit",),
    "own-state": ("own-state",),
    "late-overflow": (*UNHELPFUL, "late-overflow"),
    "stuck-overflow": ("disable-keeps-overflow", "stop-keeps-overflow"),
}


def chosen() -> Path | str | None:
    """A file, or else a name in FIRMWARES. None stands for Debian's binary."""
    value = settings.text("FIRMWARE")
    if Path(value).expanduser().is_file():
        return settings.path("FIRMWARE", folder=False)
    if value in ("", "debian", *FIRMWARES):
        return value if value in FIRMWARES else None
    advice = settings.suggest(value, FIRMWARES, f"the names are debian, {', '.join(FIRMWARES)}")
    raise Failure(f"FIRMWARE={value}: there is no such file or name; {advice}")


def download(target: Path) -> None:
    apt = debian.archive("opensbi-source", ["forky"], "deb-src")
    for version in apt.versions("opensbi"):
        try:
            tarball = apt.tarball(f"the source of OpenSBI {version}", "opensbi", version)
        except Failure:
            say("The mirror does not have it.")
            continue
        debian.untar(tarball, target)
        cache.remove(apt.home)
        return
    raise Failure(f"cannot download OpenSBI's source. {debian.RETRY}")


def source() -> Path:
    return cache.produce(cache.root() / "opensbi-source", download)


def build(name: str, arch: str) -> Path:
    patches = [PROJECT / f"platform/opensbi/{patch}.patch" for patch in FIRMWARES[name]]
    if name in WITH_SERIES:
        patches[:0] = [PROJECT / patch.origin for patch in opensbi.series().patches]
    original = source()

    def fill(target: Path) -> None:
        copy = shutil.copytree(original, target / "source", symlinks=True)
        box = roots.tools("toolchain", source=copy)
        Git(copy).patch(patches)
        options = ["PLATFORM=generic", "CROSS_COMPILE=riscv64-linux-gnu-"]
        options += [f"PLATFORM_RISCV_XLEN={32 if arch == 'riscv32' else 64}"]
        make = ["make", f"-j{len(os.sched_getaffinity(0))}", *options]
        title = f"Building the firmware {name} (once)"
        step(title, box.command(make, cwd=box["source"]), cache.log(f"opensbi-{name}"))
        (copy / "build/platform/generic/firmware" / IMAGE).rename(target / IMAGE)
        cache.remove(copy)

    built = cache.root() / f"opensbi-{name}-{arch}-{cache.digest(*map(read_source, patches))}"
    return cache.produce(built, fill) / IMAGE


def image(choice: Path | str | None, arch: str) -> Path:
    """The user's file, one of FIRMWARES, or Debian's binary."""
    if isinstance(choice, str):
        return build(choice, arch)
    return choice or roots.opensbi(arch)
