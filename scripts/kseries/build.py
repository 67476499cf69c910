# SPDX-License-Identifier: GPL-2.0
"""Configure and build one kernel, with the modules and selftests that its guest gets."""

from __future__ import annotations

import copy
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from . import cache, roots
from .arches import ARCHES
from .host import Argv, Failure, capture, read_source, say, step, write_if_changed
from .settings import Variant, choice
from .tree import Tree

SETTING = re.compile(r"^(?:CONFIG_(\w+)=.*|# CONFIG_(\w+) is not set)$", re.MULTILINE)


def parse_config(text: str) -> dict[str, str]:
    """Each symbol's line. A later line replaces an earlier one."""
    return {match[1] or match[2]: match[0] for match in SETTING.finditer(text)}


def config_text(lines: dict[str, str]) -> str:
    return "".join(line + "\n" for line in lines.values())


def read_fragments(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Those of the files <name>.config that exist."""
    paths = [folder / f"{name}.config" for name in names]
    return parse_config("\n".join(read_source(path) for path in paths if path.exists()))


class Kernel:
    def __init__(
        self, tree: Tree, variant: Variant, folder: Path | None = None, source: Path | None = None
    ) -> None:
        self.tree = tree
        self.arch = ARCHES[variant.arch]
        self.variant = variant
        self.full = list(variant.series) == tree.catalog.names
        series = "all" if self.full else "+".join(variant.series) or "none"
        self.name = f"{variant.arch}-{variant.profile}-{series}-{'llvm' if variant.llvm else 'gcc'}"
        out = tree.project / "out"
        self.folder = folder or out / "build" / self.name
        self.source = source or (tree.path if self.full else out / "trees" / series)
        self.image = self.folder / "arch" / self.arch.kernel / "boot/Image"
        self.payload = self.folder / "payload"
        self.has_programs = bool(self.arch.debian)
        self.quiet = False
        self.local_config = tree.project / "local.config"
        self.box = roots.tools(
            "toolchain-llvm" if variant.llvm else self.arch.toolchain,
            linux=self.source,
            full=tree.path,
            build=self.folder,
            ccache=cache.root() / "ccache",
        )

    @property
    def headers(self) -> str:
        """Where `make headers` puts them, as the selftests' builds see it."""
        return f"{self.box['build']}/usr/include"

    @property
    def khdr_includes(self) -> str:
        """The argument to make that gives a selftest those headers."""
        return f"KHDR_INCLUDES=-isystem {self.headers}"

    def make(self, *args: str) -> Argv:
        box = self.box
        ccache = "ccache " if box.root is not None or shutil.which("ccache") else ""
        compiler = "clang" if self.variant.llvm else f"{self.arch.triplet}-gcc"
        toolchain = "LLVM=1" if self.variant.llvm else f"CROSS_COMPILE={self.arch.triplet}-"
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        # The selftests (-C) put their own target flags in CC.
        cc = [] if "-C" in args else [f"CC={ccache}{compiler}"]
        return box.command(
            ["make", jobs, f"ARCH={self.arch.kernel}", toolchain, *cc, *args],
            cwd=box["linux"],
            KBUILD_OUTPUT=box["build"],
            CCACHE_DIR=box["ccache"],
            CCACHE_COMPILERCHECK="content",
            **({} if choice("USE_CCACHE", "1", "0") == "1" else {"CCACHE_DISABLE": "1"}),
            # Nothing that differs between two builds of the same source.
            KBUILD_BUILD_USER="builder",
            KBUILD_BUILD_HOST="sandbox",
            KBUILD_BUILD_VERSION="1",
            KBUILD_BUILD_TIMESTAMP="2026-01-01",
            LOCALVERSION="",
        )

    def run_make(self, title: str, *args: str) -> None:
        log = self.folder / "build.log"
        step(f"{title} ({self.name})", self.make(*args), log, quiet=self.quiet)

    def fragments(self) -> dict[str, str]:
        """The files in configs/ that apply, in the order that docs/commands.md gives."""
        variant = self.variant
        riscv = self.arch.kernel == "riscv"
        arches = ["any-riscv", variant.arch] if riscv else [variant.arch]
        parts = [variant.profile, *(["llvm"] if variant.llvm else [])]
        names = ["base", *(["programs"] if self.has_programs else []), *arches]
        names += [] if riscv else ["small"]
        names += [name for part in parts for name in (part, *(f"{a}-{part}" for a in arches))]
        prefixes = ["", f"{variant.arch}-", f"{variant.profile}-"] if riscv else ["arm64-"]
        names += [prefix + series for prefix in prefixes for series in variant.series]
        return read_fragments(self.tree.project / "configs", names)

    def local(self) -> dict[str, str]:
        return parse_config(read_source(self.local_config)) if self.local_config.exists() else {}

    def make_folders(self) -> None:
        for folder in (self.folder, cache.root() / "ccache"):
            folder.mkdir(parents=True, exist_ok=True)

    def prepare(self) -> str:
        """Get the source ready, and return a value that changes when a build is needed."""
        if self.variant.arch == "arm64" and (self.variant.llvm or self.variant.profile == "up"):
            raise Failure("LLVM=1 and PROFILE=up are for RISC-V only")
        self.make_folders()
        self.tree.update()
        states = [self.tree.state("" if self.full else "tools")]
        if not self.full:
            states.append(self.tree.checkout(list(self.variant.series), self.source))
        if self.tree.has_work():
            used = "included in" if self.full else "left out of"
            say(f"Note: linux/ holds unexported work, which is {used} this kernel.")
        return cache.digest(states, self.fragments(), self.local(), self.box.root, self.arch)

    def configure(self) -> None:
        self.configure_as(self.fragments() | self.local(), strict=not self.local())

    def configure_as(self, wanted: dict[str, str], strict: bool) -> None:
        """allnoconfig plus `wanted`. If `strict`, every option in it must take."""
        write_if_changed(self.folder / "wanted.config", config_text(wanted))
        self.run_make(
            "Configuring", f"KCONFIG_ALLCONFIG={self.box['build']}/wanted.config", "allnoconfig"
        )
        got = parse_config((self.folder / ".config").read_text())
        missed = [line for name, line in wanted.items() if line[0] != "#" and got.get(name) != line]
        if missed and strict:
            raise Failure(f"configs/ asks for {' '.join(missed)}, which {self.name} cannot have")

    def install(self) -> None:
        cache.remove(self.payload)
        self.payload.mkdir()
        payload = f"{self.box['build']}/payload"
        self.run_make("Installing modules", f"INSTALL_MOD_PATH={payload}", "modules_install")
        self.install_selftests(f"{payload}/kselftests")

    def install_selftests(self, target: str, *more: str) -> None:
        self.run_make("Installing headers", "headers")
        # Always the full tree's selftests, so that they can also run on the stock kernel.
        self.run_make(
            "Building selftests",
            *("-C", f"{self.box['full']}/tools/testing/selftests", "install", "FORCE_TARGETS=1"),
            *(*self.arch.selftests, f"KDIR={self.box['build']}", f"INSTALL_PATH={target}"),
            *(self.khdr_includes, *more),
        )

    def compile(self) -> None:
        self.run_make("Building the kernel", "Image", "modules")
        if self.has_programs:
            self.install()

    def build(self) -> Kernel:
        stamp = self.folder / "stamp"
        with cache.locked(self.folder):
            state = self.prepare()
            if not stamp.exists() or stamp.read_text() != state:
                stamp.unlink(missing_ok=True)
                self.configure()
                self.compile()
                stamp.write_text(state)
        return self

    def plus(self, **folders: Path) -> Kernel:
        """The same kernel, with more folders in its sandbox."""
        other = copy.copy(self)
        other.box = self.box.plus(folders)
        return other

    def tool(self, name: str, *args: str, **folders: Path) -> str:
        """Run gcc, objdump or the like in the build folder. {x} is where it finds folder x."""
        box = self.box.plus(folders)
        argv = [f"{self.arch.triplet}-{name}", *(arg.format_map(box) for arg in args)]
        return capture(box.command(argv, cwd=box["build"]))

    def build_module(self, source: Path) -> None:
        """Build a module of one file, in that file's folder."""
        (source.parent / "Kbuild").write_text(f"obj-m := {source.stem}.o\n")
        other = self.plus(module=source.parent)
        other.run_make(f"Building {source.stem}.ko", f"M={other.box['module']}", "modules")

    def menuconfig(self) -> None:
        """Run the kernel's menuconfig, and keep what was changed in local.config."""
        with cache.locked(self.folder):
            self.prepare()
            self.configure()
            before = parse_config((self.folder / ".config").read_text())
            if subprocess.run(self.make("menuconfig"), check=False).returncode:
                raise Failure("the kernel's menuconfig failed")
            after = parse_config((self.folder / ".config").read_text())
        if changed := {name: line for name, line in after.items() if before.get(name) != line}:
            write_if_changed(self.local_config, config_text(self.local() | changed))
            say("Saved in local.config, which applies to every build until you delete it.")
