# SPDX-License-Identifier: GPL-2.0
"""OpenSBI from Debian's source, patched to behave as other firmware does, or may."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from . import cache, debian, roots
from .host import PROJECT, Failure, capture, read_source, say, step
from .settings import FIRMWARES

IMAGE = "fw_dynamic.bin"


def download(target: Path) -> None:
    """The newest source that the mirror has the files of: its index lists more than that."""
    apt = debian.archive("opensbi-source", debian.host_arch(), ["forky"], "deb-src")
    index = capture(["apt-cache", "-c", apt.home / "apt.conf", "showsrc", "opensbi"])
    versions = re.findall(r"^Version: (\S+)", index, re.MULTILINE)
    for version in sorted(versions, key=lambda v: list(map(int, re.findall(r"\d+", v))))[::-1]:
        try:
            title = f"Downloading the source of OpenSBI {version}"
            apt.get(title, "source", "--download-only", "--tar-only", f"opensbi={version}")
        except Failure:
            say("The mirror does not have it.")
            continue
        tarball = next(apt.archives.glob("opensbi_*.orig.tar.*"))
        capture(["tar", "-xf", tarball, "--strip-components=1", "--no-same-owner"], cwd=target)
        cache.remove(apt.home)
        return
    raise Failure(f"cannot download OpenSBI's source. {debian.RETRY}")


def build(name: str, arch: str) -> Path:
    folder = PROJECT / "platform" / "opensbi"
    patches = {patch: read_source(folder / f"{patch}.patch") for patch in FIRMWARES[name]}
    original = cache.produce(cache.root() / "opensbi-source", download)

    def fill(target: Path) -> None:
        source = shutil.copytree(original, target / "source", symlinks=True)
        box = roots.tools("toolchain", source=source)
        for patch, text in patches.items():
            what = f"platform/opensbi/{patch}.patch does not fit the source in {original}"
            # Without a repository of its own, git would look for one above the cache.
            argv = box.command(["git", "apply"], cwd=box["source"], GIT_DIR=os.devnull)
            capture(argv, stdin=text, what=what)
        options = ["PLATFORM=generic", "CROSS_COMPILE=riscv64-linux-gnu-"]
        options += [f"PLATFORM_RISCV_XLEN={32 if arch == 'riscv32' else 64}"]
        make = ["make", f"-j{len(os.sched_getaffinity(0))}", *options]
        title = f"Building the firmware {name} (once)"
        step(title, box.command(make, cwd=box["source"]), cache.log(f"opensbi-{name}"))
        (source / "build/platform/generic/firmware" / IMAGE).rename(target / IMAGE)
        cache.remove(source)

    built = cache.root() / f"opensbi-{name}-{arch}-{cache.digest(patches)}"
    return cache.produce(built, fill) / IMAGE


def image(choice: Path | str | None, arch: str) -> Path:
    """The user's file, one of FIRMWARES, or Debian's binary."""
    if isinstance(choice, str):
        return build(choice, arch)
    return choice or roots.opensbi(arch)
