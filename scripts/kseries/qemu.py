# SPDX-License-Identifier: GPL-2.0
"""Debian's QEMU, rebuilt so that firmware can interrupt a KVM guest.

Firmware leaves a guest by clearing mstatus.MPV, and goes back by setting it.
QEMU ignores both writes, so an event would start in the guest's address space.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from . import cache, debian, roots
from .host import PROJECT, Failure, step

# For each CSR's write function: the name that shows it needs no repair, the
# statement to find, and the statement to put before it.
REPAIRS = {
    "write_mstatus": (
        "MSTATUS_MPV",
        "mstatus = (mstatus & ~mask)",
        "mask |= xl != MXL_RV32 && riscv_has_ext(env, RVH) ? MSTATUS_MPV | MSTATUS_GVA : 0;",
    ),
    "write_htinst": ("env->htinst", "return ", "env->htinst = val;"),
}
OPTIONS = """
    --target-list=riscv64-softmmu --without-default-features --without-default-devices
    --with-devices-riscv64=virt --enable-fdt=system --enable-virtfs --enable-attr
    --enable-plugins --disable-download --disable-debug-info --disable-werror
    --disable-install-blobs
"""
DEVICES = "CONFIG_RISCV_VIRT=y\nCONFIG_VIRTIO_9P=y\nCONFIG_VIRTIO_BLK=y\n"
PROGRAM = "qemu-system-riscv64"


def repair(text: str) -> str:
    for function, (sign, anchor, statement) in REPAIRS.items():
        body = re.search(rf"^static \w+ {function}\(.*?^}}", text, re.MULTILINE | re.DOTALL)
        if body and sign in body[0]:
            continue
        if not body or body[0].count(anchor) != 1:
            raise Failure(f"QEMU's {function}() has changed: update scripts/kseries/qemu.py")
        text = text.replace(body[0], body[0].replace(anchor, f"{statement}\n    {anchor}"))
    return text


def fill(target: Path) -> None:
    source, log = target / "source", cache.log("qemu")
    source.mkdir()
    box = roots.tools("qemu-builder", source=source)
    apt = debian.archive("qemu", debian.host_arch(), ["trixie-backports"], "deb-src")
    apt.get("Downloading QEMU's source", "source", "--download-only", "--tar-only", "qemu")
    tarball = max(apt.archives.glob("qemu_*.orig.tar.*"))
    untar = ["tar", "-xf", str(tarball), "--strip-components=1", "--no-same-owner"]
    step("Unpacking QEMU", untar, log, cwd=source)
    cache.remove(apt.home)

    csrs = next((source / "target/riscv").rglob("csr.c"))
    csrs.write_text(repair(csrs.read_text()))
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
    folder = cache.root() / f"qemu-{cache.digest(REPAIRS, OPTIONS.split(), DEVICES)}"
    return cache.produce(folder, fill) / PROGRAM


def plugin(name: str) -> Path:
    """scripts/plugins/<name>.c, built for the repaired QEMU."""
    source, headers = PROJECT / "scripts" / "plugins", repaired().parent

    def compile_into(target: Path) -> None:
        box = roots.tools("qemu-builder", source=source, headers=headers, target=target)
        gcc = 'gcc -O2 -Wall -Werror -shared -fPIC $(pkgconf --cflags glib-2.0) "$@"'
        options = ["-I", box["headers"], "-o", "plugin.so", f"{box['source']}/{name}.c"]
        argv = box.command(["sh", "-c", gcc, "-", *options], cwd=box["target"])
        step(f"Building the QEMU plugin {name}", argv, cache.log("qemu-plugin"))

    texts = [(source / file).read_bytes() for file in (f"{name}.c", "ecall.h")]
    folder = headers / f"{name}-{cache.digest(texts)}"
    return cache.produce(folder, compile_into) / "plugin.so"
