# SPDX-License-Identifier: GPL-2.0
"""Debian's QEMU, rebuilt with our patches, and our plugins for it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..host import PROJECT, cache, debian, read_source, roots, step
from ..host.git import Git

PATCHES = sorted(PROJECT.glob("platform/qemu/*.patch"))
PLUGINS = PROJECT / "platform/qemu/plugins"
OPTIONS = """
    --target-list=riscv64-softmmu --without-default-features --without-default-devices
    --with-devices-riscv64=virt --enable-fdt=system --enable-virtfs --enable-attr
    --enable-plugins --disable-download --disable-debug-info --disable-werror
    --disable-install-blobs
"""
DEVICES = "CONFIG_RISCV_VIRT=y\nCONFIG_VIRTIO_9P=y\nCONFIG_VIRTIO_BLK=y\n"
PROGRAM = "qemu-system-riscv64"
# What QEMU=strict turns on. Each is a CPU property, with x- in front, from a strict-*.patch.
SWITCHES = {
    "tlb": "on",
    "tlb-faults": "on",
    "tlb-splits": "on",
    "tlb-invalid": "on",
    "tlb-neighbours": "8",
    "tlb-svvptc-ns": "50000",
    "asid-bits": "16",
    "icache": "on",
    "pmu-counters": "on",
    "pmu-overflow": "on",
    "pmu-clock": "on",
    "pmu-skid": "0",
    "timeslice": "0",
}


def fill(target: Path) -> None:
    source, log = target / "source", cache.log("qemu")
    apt = debian.archive("qemu", ["trixie-backports"], "deb-src")
    debian.untar(apt.tarball("QEMU's source", "qemu"), source)
    cache.remove(apt.home)
    Git(source).patch(PATCHES)

    box = roots.tools("qemu-builder", source=source)
    # Only QEMU's own tests need this package, and pip does not start without a CA bundle.
    needs = source / "pythondeps.toml"
    needs.write_text(re.sub(r'(?m)^"qemu" = .*', "", needs.read_text()))
    (source / "configs/devices/riscv64-softmmu/virt.mak").write_text(DEVICES)
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    for title, argv in (
        ("Configuring QEMU", ["./configure", *OPTIONS.split()]),
        ("Building QEMU (once)", ["ninja", "-C", "build", jobs, PROGRAM]),
    ):
        step(title, box.command(argv, cwd=box["source"]), log)
    (source / "build" / PROGRAM).rename(target / PROGRAM)
    next((source / "include").rglob("qemu-plugin.h")).rename(target / "qemu-plugin.h")
    cache.remove(source)


def repaired() -> Path:
    inputs = cache.digest(*map(read_source, PATCHES), OPTIONS.split(), DEVICES)
    return cache.produce(cache.root() / f"qemu-{inputs}", fill) / PROGRAM


def strict_options(changes: Iterable[str]) -> list[str]:
    """The arguments that make the repaired QEMU strict, but for `changes` such as "tlb=off"."""
    switches = SWITCHES | dict(change.split("=") for change in changes)
    return [w for name, to in switches.items() for w in ("-global", f"riscv-cpu.x-{name}={to}")]


def plugin(name: str) -> Path:
    headers = repaired().parent

    def compile_into(target: Path) -> None:
        box = roots.tools("qemu-builder", source=PLUGINS, headers=headers, target=target)
        gcc = 'gcc -O2 -Wall -Werror -shared -fPIC $(pkgconf --cflags glib-2.0) "$@" -o plugin.so'
        box.shell(gcc, "-I", box["headers"], f"{box['source']}/{name}.c", cwd="target")

    texts = [file.read_bytes() for file in (PLUGINS / f"{name}.c", *sorted(PLUGINS.glob("*.h")))]
    return cache.produce(headers / f"{name}-{cache.digest(texts)}", compile_into) / "plugin.so"
