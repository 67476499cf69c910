# SPDX-License-Identifier: GPL-2.0
"""One source tree that moves from patch to patch, and the builds that are made from it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...host import Failure, cache, read_log, tail
from ...machine import guest
from ...machine.arches import Variant
from ...machine.build import Kernel
from ...machine.options import Machine
from ...stack.store import Patch
from ...stack.tree import Tree, assemble

NOT_KERNEL = ("tools", "Documentation", "MAINTAINERS")
# From the compilers, the assembler, the linkers, Kconfig, modpost, sparse and kernel-doc.
WARNING = re.compile(r"^(?:\S+:(?: \S+:)? )?(?:warning|error): .*", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Step:
    """It is not run again once it has passed with the same `inputs`."""

    title: str
    inputs: object
    run: Callable[[], None]


@dataclass(frozen=True)
class Stack:
    """One series, on the base and the `series` before it."""

    name: str
    series: tuple[str, ...]
    patches: list[Patch]
    # The commit that it starts from, then one for each patch.
    commits: list[str]
    paths: list[str]

    @property
    def arch(self) -> str:
        return "arm64" if any(path.startswith("arch/arm64/") for path in self.paths) else "riscv"


def warnings(log: str) -> set[str]:
    """Without line numbers, which any patch moves."""
    return {re.sub(r":\d+|^\.\./linux/|/mnt/linux/", "", line) for line in WARNING.findall(log)}


def refuse(problems: set[str]) -> None:
    if problems:
        raise Failure("\n".join(sorted(problems)))


class Workshop:
    def __init__(self, tree: Tree, machine: Machine, home: Path) -> None:
        self.tree = tree
        self.machine = machine
        self.home = home
        self.source = self.home / "source"
        self.current = ""

    def tip(self, series: list[str]) -> str:
        return assemble(self.tree.git, self.tree.store, series)

    def stack(self, series: list[str]) -> Stack:
        """The last of `series`, on top of the others."""
        name, tip = series[-1], self.tip(series)
        patches = self.tree.store.series[name].patches
        commits = self.tree.git("rev-list", "--reverse", f"-{len(patches) + 1}", tip).split()
        return Stack(name, tuple(series), patches, commits, self.changed(commits[0], tip))

    def changed(self, before: str, after: str) -> list[str]:
        return self.tree.git("diff", "--name-only", "--diff-filter=AM", before, after).splitlines()

    def tree_id(self, commit: str) -> str:
        return self.tree.git.id(f"{commit}^{{tree}}")

    def kernel_id(self, commit: str) -> str:
        """Like tree_id(), but of only those folders that go into a kernel."""
        entries = self.tree.git("ls-tree", commit).splitlines()
        return cache.digest([entry for entry in entries if entry.split()[3] not in NOT_KERNEL])

    def checkout(self, commit: str) -> None:
        if commit != self.current:
            self.tree.extract(commit, self.source)
            self.current = commit

    def kernel(self, name: str, variant: Variant) -> Kernel:
        """Its build folder is shared by all series, and by all steps that give this name."""
        folder = self.home / f"{name}-{variant.arch}-{'llvm' if variant.llvm else 'gcc'}"
        kernel = Kernel(self.tree, variant, folder=folder, source=self.source)
        kernel.name, kernel.quiet = folder.name, True
        kernel.make_folders()
        return kernel

    def make(self, kernel: Kernel, *args: str) -> set[str]:
        """Returns the warnings."""
        kernel.run_make("Building", *args)
        return warnings(read_log(kernel.folder / "build.log"))

    def build_cleanly(self, kernel: Kernel, configure: Callable[[], object], *targets: str) -> None:
        """Any warning fails this, and fails it again: make would not repeat one by itself."""
        log = kernel.folder / "build.log"
        if warnings(read_log(log)):
            for built in kernel.folder.rglob("*.o"):
                built.unlink()
        configure()
        refuse(warnings(read_log(log)))
        refuse(self.make(kernel, *targets))

    def boot(self, kernel: Kernel) -> None:
        """Run init.c, after the KUnit suites that the kernel has."""
        share = kernel.folder / "share"
        share.mkdir(exist_ok=True)
        kernel.build_program(Path(__file__).with_name("init.c"), share, "-static")
        machine = Machine(
            append=f"kunit_shutdown= {self.machine.append}",
            firmware=self.machine.firmware if kernel.arch.kernel == "riscv" else None,
            timeout=self.machine.timeout,
            share=share,
            options=kernel.initramfs(share, "init"),
        )
        kernel.has_programs = False
        console = guest.boot(kernel, machine, None, name="check-series").console
        refuse(set(re.findall(r"\bnot ok \d.*", console)))
        if "init: passed" not in console:
            raise Failure(f"init did not pass:\n{tail(console)}")
