# SPDX-License-Identifier: GPL-2.0
"""Configure and build one kernel, with the modules and selftests that its guest gets."""

from __future__ import annotations

import copy
import os
import shutil
import subprocess
import uuid
from collections.abc import Iterable
from pathlib import Path

from ..host import Argv, Failure, cache, capture, read_source, roots, say, step, write_if_changed
from ..host.settings import choice
from ..stack.tree import Tree
from .arches import ARCHES, DISTRO_PROFILES, Variant
from .configs import config_text, fragments, parse_config

THIS_RUN = uuid.uuid4().hex
# For each build folder, the state in which this command last used it.
USED: dict[Path, str] = {}


def selftest_targets(folders: Iterable[str]) -> list[str]:
    """The variables with which the selftests' Makefile builds folders such as riscv/abi."""
    targets: dict[str, list[str]] = {}
    for target, *below in (folder.split("/") for folder in folders):
        targets.setdefault(target, []).extend(below)
    parts = [
        f"{name.upper()}_SUBTARGETS={' '.join(subs)}" for name, subs in targets.items() if subs
    ]
    return [f"TARGETS={' '.join(targets)}", *parts]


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
        self.name += "-gdb" * variant.gdb + "-efi" * (variant.efi and variant.profile != "debug")
        self.name += variant.own
        out = tree.project / "out"
        self.folder = folder or out / "build" / self.name
        ours = tree.path if self.full else out / "trees" / series
        self.source = source or variant.source or ours
        self.image = self.folder / "arch" / self.arch.kernel / "boot/Image"
        self.payload = self.folder / "payload"
        self.has_programs = bool(self.arch.debian)
        self.quiet = False
        self.local_config = tree.project / "local.config"
        self.box = roots.tools(
            "toolchain-llvm" if variant.llvm else self.arch.toolchain,
            linux=self.source,
            full=variant.source or tree.path,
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
        return fragments(self.tree, self.variant)

    def local(self) -> dict[str, str]:
        return parse_config(read_source(self.local_config)) if self.local_config.exists() else {}

    def config(self) -> dict[str, str]:
        """What Kconfig has made of it."""
        return parse_config((self.folder / ".config").read_text())

    def make_folders(self) -> None:
        for folder in (self.folder, cache.root() / "ccache"):
            folder.mkdir(parents=True, exist_ok=True)

    def prepare(self) -> str:
        """Get the source ready, and return a value that changes when a build is needed."""
        if self.variant.arch == "arm64" and (self.variant.llvm or self.variant.profile == "up"):
            raise Failure("LLVM=1 and PROFILE=up are for RISC-V only")
        if self.variant.profile in DISTRO_PROFILES and self.variant.arch != "riscv":
            raise Failure(f"PROFILE={self.variant.profile} is for RV64 only")
        if self.variant.profile == "distro-rt" and not self.variant.llvm:
            raise Failure("PROFILE=distro-rt has kCFI, which needs LLVM=1")
        self.make_folders()
        self.tree.update()
        # Only make can tell what has changed in the user's tree, so each command asks it once.
        states = [THIS_RUN] if self.variant.source else self.update_source()
        return cache.digest(states, self.fragments(), self.local(), self.box.root, self.selftests())

    def update_source(self) -> list[str]:
        states = [self.tree.state("" if self.full else "tools")]
        if not self.full:
            states.append(self.tree.checkout(list(self.variant.series), self.source))
        if self.tree.has_work():
            used = "included in" if self.full else "left out of"
            say(f"Note: linux/ holds unexported work, which is {used} this kernel.")
        return states

    def configure(self) -> None:
        self.configure_as(self.fragments() | self.local(), strict=not self.local())

    def configure_as(self, wanted: dict[str, str], strict: bool) -> None:
        """allnoconfig plus `wanted`. If `strict`, every option in it must take."""
        write_if_changed(self.folder / "wanted.config", config_text(wanted))
        self.run_make(
            "Configuring", f"KCONFIG_ALLCONFIG={self.box['build']}/wanted.config", "allnoconfig"
        )
        got = self.config()
        missed = [line for name, line in wanted.items() if line[0] != "#" and got.get(name) != line]
        if missed and self.variant.source:
            say(f"Note: {self.source} cannot have {' '.join(missed)}. Does it hold the series?")
        elif missed and strict:
            raise Failure(f"configs/ asks for {' '.join(missed)}, which {self.name} cannot have")

    def install(self) -> None:
        cache.remove(self.payload)
        self.payload.mkdir()
        payload = f"{self.box['build']}/payload"
        self.run_make("Installing modules", f"INSTALL_MOD_PATH={payload}", "modules_install")
        self.install_selftests(f"{payload}/kselftests")

    def selftests(self) -> list[str]:
        """The folders that the files tests/<series>/selftests name for this architecture."""
        files = sorted(self.tree.project.glob("tests/*/selftests"))
        lines = [line.split() for file in files for line in read_source(file).splitlines()]
        names = [name for words in lines if words[:1] == [self.variant.arch] for name in words[1:]]
        top = self.box.mounts["full"] / "tools/testing/selftests"
        return [name for name in names if not self.variant.source or (top / name).exists()]

    def install_selftests(self, target: str, *more: str) -> None:
        self.run_make("Installing headers", "headers")
        # The full tree's selftests, so that they can also run on the stock kernel; or the user's.
        self.run_make(
            "Building selftests",
            *("-C", f"{self.box['full']}/tools/testing/selftests", "install", "FORCE_TARGETS=1"),
            *(
                *selftest_targets(self.selftests()),
                f"KDIR={self.box['build']}",
                f"INSTALL_PATH={target}",
            ),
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
            if USED.get(self.folder, state) != state:
                say(
                    f"Note: the source or configuration of {self.name} has changed while this "
                    "command was running. What follows uses a new build, which can make a test "
                    "fail or spoil a comparison."
                )
            USED[self.folder] = state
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

    def build_program(self, source: Path, target: Path, *more: str) -> None:
        """Build a program of one file for the guest, into the folder `target`."""
        options = ("-O2", "-Wall", "-Werror", *more, "-o", f"{{target}}/{source.stem}")
        self.tool("gcc", *options, f"{{source}}/{source.name}", source=source.parent, target=target)

    def build_modules(self, folder: Path) -> None:
        other = self.plus(module=folder)
        other.run_make("Building modules", f"M={other.box['module']}", "modules")

    def build_module(self, source: Path, target: Path) -> None:
        """Build a module of one file, in the folder `target`."""
        shutil.copy(source, target)
        (target / "Kbuild").write_text(f"obj-m := {source.stem}.o\n")
        self.build_modules(target)

    def initramfs(self, folder: Path, *files: str) -> tuple[str, ...]:
        """Pack `files` of a folder that the guest shares. Returns the arguments for QEMU."""
        box = self.box.plus({"share": folder})
        listing = "".join(f"file /{name} {name} 755 0 0\n" for name in files)
        box.shell('"$1"/usr/gen_init_cpio - >initramfs', box["build"], cwd="share", stdin=listing)
        return "-initrd", "{share}/initramfs"

    def menuconfig(self) -> None:
        """Run the kernel's menuconfig, and keep what was changed in local.config."""
        with cache.locked(self.folder):
            self.prepare()
            self.configure()
            before = self.config()
            if subprocess.run(self.make("menuconfig"), check=False).returncode:
                raise Failure("the kernel's menuconfig failed")
            after = self.config()
        if changed := {name: line for name, line in after.items() if before.get(name) != line}:
            write_if_changed(self.local_config, config_text(self.local() | changed))
            say("Saved in local.config, which applies to every build until you delete it.")
