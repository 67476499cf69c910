# SPDX-License-Identifier: GPL-2.0
"""A kernel from the user's own configuration, and Debian packages of it."""

import gzip
import zlib
from dataclasses import replace
from pathlib import Path

from ..host import Failure, cache, decode, roots, say, settings, uninterrupted, write_if_changed
from ..stack.tree import Tree
from .arches import Variant
from .build import Kernel
from .configs import config_text, parse_config

# Keeps the package from replacing the kernel that the configuration came from.
SUFFIX = "-sse"
# A distribution's keys are not published with its configuration.
KEYS = ("SYSTEM_TRUSTED_KEYS", "SYSTEM_REVOCATION_KEYS", "MODULE_SIG_KEY")
EMBEDDED = ("INITRAMFS_SOURCE", "EXTRA_FIRMWARE")
# Kconfig works these out for itself.
DERIVED = ("ARCH_HAS_", "AS_", "CC_", "GCC_", "HAVE_", "LD_", "PAHOLE_", "RUSTC_", "TOOLCHAIN_")


def value(config: dict[str, str], name: str) -> str:
    return config.get(name, "").partition("=")[2].strip('"')


def read_config(path: Path) -> dict[str, str]:
    """A .config, which may be compressed as /proc/config.gz is."""
    data = path.read_bytes()
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise Failure(f"CONFIG={path} is a damaged gzip file: {error}") from error
    config = parse_config(decode(data).removeprefix("\ufeff").replace("\r\n", "\n"))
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


class BoardKernel(Kernel):
    def __init__(self, tree: Tree, variant: Variant, path: Path) -> None:
        self.given = read_config(path)
        variant = replace(variant, arch=arch_of(self.given, path), profile="board")
        if variant.llvm:
            raise Failure("CONFIG builds with GCC only: leave LLVM out")
        # The packages land beside the build folder, so it gets a parent of its own.
        self.home = tree.project / "out" / "board" / variant.arch
        super().__init__(tree, variant, folder=self.home / "build")
        self.box = roots.tools(f"packager-{variant.arch}", home=self.home, **self.box.mounts)

    def local(self) -> dict[str, str]:
        local = value(self.given, "LOCALVERSION").removesuffix(SUFFIX)
        suffix = SUFFIX if self.variant.series else "-stock"
        return {name: line for name, line in self.given.items() if name not in KEYS} | parse_config(
            f'CONFIG_LOCALVERSION="{local}{suffix}"\n# CONFIG_LOCALVERSION_AUTO is not set'
        )

    def configure(self) -> None:
        built_in = {name: line for name, line in self.local().items() if line.endswith("=y")}
        wanted = self.local() | self.fragments() | built_in
        write_if_changed(self.folder / ".config", config_text(wanted))
        self.run_make("Configuring", "olddefconfig")
        got = self.config()
        if keys := [name for name in KEYS if value(self.given, name) not in ("", value(got, name))]:
            say(f"Note: these name keys that are not here, and were reset: {' '.join(keys)}")
        for whose, config in (("our", self.fragments()), ("your", self.local())):
            on = [name for name in config if value(config, name) in ("y", "m")]
            if lost := [n for n in on if not value(got, n) and not n.startswith(DERIVED)]:
                say(f"Note: this kernel cannot have these of {whose} options: {' '.join(lost)}")

    def compile(self) -> None:
        self.run_make("Building the kernel", "all")

    def packages(self) -> list[Path]:
        """Build them, and put them in out/deb/."""
        target = self.tree.project / "out" / "deb"
        self.build()
        with cache.locked(self.folder):
            for old in self.home.glob("linux-*"):
                old.unlink()
            self.run_make(
                "Packaging",
                *(f"O={self.box['home']}/build", "bindeb-pkg", "KDEB_CHANGELOG_DIST=unstable"),
                f"KDEB_PKGVERSION={self.tree.base.version}-1",
                # That package needs the target's libraries, to cross-build the kernel's tools.
                "DPKG_FLAGS=--no-check-builddeps -Ppkg.linux-upstream.nokernelheaders",
            )
            target.mkdir(exist_ok=True)
            with uninterrupted():
                made = sorted(self.home.glob("linux-image-*.deb"))
                return [package.replace(target / package.name) for package in made]
