# SPDX-License-Identifier: GPL-2.0
"""A kernel from the user's own configuration, and Debian packages of it."""

from dataclasses import replace
from pathlib import Path

from ..host import Failure, cache, roots, say, uninterrupted, write_if_changed
from ..stack.tree import Tree
from .arches import Variant
from .build import Kernel
from .configs import config_text, parse_config
from .theirs import arch_of, read_config, read_modules, report_losses, value

# Keeps the package from replacing the kernel that the configuration came from.
SUFFIX = "-sse"
# A distribution's keys are not published with its configuration.
KEYS = ("SYSTEM_TRUSTED_KEYS", "SYSTEM_REVOCATION_KEYS", "MODULE_SIG_KEY")


class BoardKernel(Kernel):
    def __init__(self, tree: Tree, variant: Variant, path: Path, lsmod: Path | None = None) -> None:
        self.given = read_config(path)
        self.modules = read_modules(lsmod) if lsmod else ""
        variant = replace(variant, arch=arch_of(self.given, path), profile="board")
        if variant.llvm:
            raise Failure("CONFIG builds with GCC only: leave LLVM out")
        # The packages land beside the build folder, so it gets a parent of its own.
        self.home = tree.project / "out" / "board" / f"{variant.arch}{variant.own}"
        super().__init__(tree, variant, folder=self.home / "build")
        self.box = roots.tools(f"packager-{variant.arch}", home=self.home, **self.box.mounts)

    def local(self) -> dict[str, str]:
        local = value(self.given, "LOCALVERSION").removesuffix(SUFFIX)
        suffix = SUFFIX if self.variant.series else "-stock"
        return {name: line for name, line in self.given.items() if name not in KEYS} | parse_config(
            f'CONFIG_LOCALVERSION="{local}{suffix}"\n# CONFIG_LOCALVERSION_AUTO is not set'
        )

    def prepare(self) -> str:
        return cache.digest(super().prepare(), self.modules)

    def add_ours(self, config: dict[str, str]) -> None:
        built_in = {name: line for name, line in config.items() if line.endswith("=y")}
        write_if_changed(self.folder / ".config", config_text(config | self.fragments() | built_in))
        self.run_make("Configuring", "olddefconfig")

    def configure(self) -> None:
        self.add_ours(self.local())
        got = self.config()
        if keys := [name for name in KEYS if value(self.given, name) not in ("", value(got, name))]:
            say(f"Note: these name keys that are not here, and were reset: {' '.join(keys)}")
        report_losses(self.source, self.fragments(), got, "our")
        report_losses(self.source, self.local(), got, "your")
        if not self.variant.source:
            say(
                "Note: this kernel has none of your distribution's own patches, such as its "
                "restriction of perf to root, or its lockdown under Secure Boot."
            )
        if self.modules:
            write_if_changed(self.folder / "lsmod", self.modules)
            self.run_make("Dropping modules", f"LSMOD={self.box['build']}/lsmod", "localmodconfig")
            self.add_ours(self.config())

    def compile(self) -> None:
        self.run_make("Building the kernel", "all")

    def packages(self) -> list[Path]:
        """Build them, and put them in out/deb/."""
        target = self.tree.project / "out" / "deb"
        self.build()
        with cache.locked(self.folder):
            for old in self.home.glob("linux-*"):
                old.unlink()
            release = (self.folder / "include/config/kernel.release").read_text()
            self.run_make(
                "Packaging",
                *(f"O={self.box['home']}/build", "bindeb-pkg", "KDEB_CHANGELOG_DIST=unstable"),
                f"KDEB_PKGVERSION={release.partition('-')[0]}-1",
                # As Debian's own are. U-Boot unpacks a kernel only if the board has set that up.
                f"KBUILD_IMAGE={self.image.relative_to(self.folder)}",
                # Nothing takes the package of debug information, which is slow to compress.
                "DPKG_FLAGS=--no-check-builddeps -Ppkg.linux-upstream.nokerneldbg",
            )
            target.mkdir(exist_ok=True)
            with uninterrupted():
                made = [
                    package
                    for kind in ("image", "headers")
                    for package in sorted(self.home.glob(f"linux-{kind}-*.deb"))
                ]
                return [package.replace(target / package.name) for package in made]
