# SPDX-License-Identifier: GPL-2.0
"""The make commands. Variables arrive in the environment."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable
from pathlib import Path

from . import (
    apply,
    bench,
    cache,
    check,
    check_series,
    demo,
    export,
    guest,
    kit,
    mbox,
    runner,
    settings,
    soak,
)
from .build import Kernel
from .catalog import Catalog
from .host import STOP_SIGNALS, Failure, say
from .package import BoardKernel
from .settings import Machine, Variant
from .tree import Tree


class Commands:
    """Each public method is a command, and its docstring is its line in 'make help'."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._machine = Machine.chosen()

    def _tree(self) -> Tree:
        return Tree(self._project, Catalog(self._project))

    def _selection(self) -> tuple[Tree, Variant]:
        tree = self._tree()
        return tree, Variant.chosen(tree.catalog.select(settings.text("SERIES")))

    def demo(self) -> None:
        """profile a workload with interrupt and with SSE delivery, side by side"""
        demo.demo(*self._selection(), self._machine)

    def test(self) -> int:
        """run the tooling's tests, then KUnit and selftests in guests [TEST=name]"""
        return runner.run(*self._selection(), self._machine, settings.text("TEST"), full=False)

    def test_full(self) -> int:
        """also run the tests that need more kernels: arm64, RV32, uniprocessor, Clang, stock"""
        return runner.run(*self._selection(), self._machine, settings.text("TEST"), full=True)

    def bench(self) -> None:
        """measure the stock kernel against the patched one [BENCH=name]"""
        bench.run(*self._selection(), self._machine, settings.text("BENCH"))

    def soak(self) -> None:
        """sample hackbench on four harts, in perf's heaviest ways [MINUTES=n]"""
        minutes = settings.number("MINUTES") or 30
        print(soak.soak(Kernel(*self._selection()), self._machine, minutes))

    def run(self) -> int:
        """boot to a shell, or run CMD there [CMD=... SHARE=dir]"""
        kernel = Kernel(*self._selection())
        command = settings.text("CMD") or None
        if not kernel.has_programs and (command or self._machine.share):
            raise Failure(
                "ARCH=riscv32 has no programs, so it takes no CMD or SHARE; it runs KUnit"
            )
        outcome = guest.boot(kernel.build(), self._machine, command, echo=True)
        if not kernel.has_programs:
            print(outcome.console, end="")
        return outcome.status

    def check(self) -> None:
        """round trip, checkpatch, kernel-doc, sparse and the linters"""
        check.check(self._tree())

    def check_series(self) -> int:
        """build and boot every patch, and more; takes hours, and resumes [STAGE=name]"""
        stage = settings.choice("STAGE", "all", *check_series.STAGES)
        tree, variant = self._selection()
        return check_series.run(tree, list(variant.series), self._machine, stage)

    def mbox(self) -> None:
        """write the series as mail to out/mbox/ [SIGNOFF=1 RECIPIENTS=1]"""
        tree, variant = self._selection()
        tree.refuse_work()
        target = self._project / "out" / "mbox"
        flags = settings.flag("SIGNOFF"), settings.flag("RECIPIENTS")
        mbox.write_mbox(tree, list(variant.series), target, *flags)
        for name in variant.series:
            print(f"git am out/mbox/{name}/*.patch")

    def apply(self) -> None:
        """apply the series to your own kernel tree, all or nothing [LINUX=dir]"""
        linux = settings.path("LINUX", folder=True)
        if not linux:
            raise Failure("name the kernel tree: make apply LINUX=dir")
        tree, variant = self._selection()
        tree.refuse_work()
        apply.apply_to(tree, list(variant.series), linux)

    def deb(self) -> None:
        """build kernel packages from your configuration plus our options [CONFIG=file]"""
        config = settings.path("CONFIG", folder=False)
        if not config:
            raise Failure("name your kernel's configuration: make deb CONFIG=file")
        for package in BoardKernel(*self._selection(), config).packages():
            print(package.relative_to(self._project))

    def board_kit(self) -> None:
        """pack the tests and benchmarks for the kernel of 'make deb' [CONFIG=file]"""
        config = settings.path("CONFIG", folder=False)
        kernel = BoardKernel(*self._selection(), config) if config else Kernel(*self._selection())
        if not config:
            say("Note: without CONFIG, the kit's modules fit only the kernel of 'make run'.")
        print(kit.pack(kernel).relative_to(self._project))

    def tree(self) -> None:
        """assemble linux/ from the stored series"""
        tree = self._tree()
        tree.update()
        tree.refuse_work()
        say("linux/ matches the stored series.")

    def export(self) -> None:
        """write the commits in linux/ back to the stored series"""
        export.export(self._tree())

    def menuconfig(self) -> None:
        """choose the series that the other commands use"""
        need_terminal()
        Catalog(self._project).menuconfig()

    def linux_menuconfig(self) -> None:
        """change the test kernels' options, saved in local.config"""
        need_terminal()
        Kernel(*self._selection()).menuconfig()

    def clean(self) -> None:
        """remove out/; keep linux/, your configuration and the cache"""
        cache.remove(self._project / "out")

    def help(self) -> None:
        """show this text"""
        print("Commands:")
        for name, method in COMMANDS.items():
            print(f"  make {name:17} {method.__doc__}")
        print("\nVariables:")
        for name, meaning in settings.VARIABLES.items():
            print(f"  {name:22} {meaning}")


COMMANDS: dict[str, Callable[[Commands], int | None]] = {
    name.replace("_", "-"): method for name, method in vars(Commands).items() if name[0] != "_"
}


def need_terminal() -> None:
    if not sys.stdin.isatty():
        raise Failure("the menu needs a terminal")


def main(command: str, *variables: str) -> int:
    """`variables` are the names that were set on make's command line."""
    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.default_int_handler)
    try:
        if command not in COMMANDS:
            advice = settings.suggest(command, COMMANDS, "'make help' lists them")
            raise Failure(f"there is no command {command}; {advice}")
        settings.check_names(variables)
        return COMMANDS[command](Commands(Path.cwd())) or 0
    except (Failure, OSError) as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        say("Interrupted. Nothing is lost: run the command again to go on.")
        return 130
