# SPDX-License-Identifier: GPL-2.0
"""What a test or a benchmark works with: a kernel, a machine, and ways to run things there."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..host import Failure, settings, tail
from ..machine import guest
from ..machine.arches import Variant
from ..machine.build import Kernel
from ..machine.options import Machine
from ..stack.apply import recorded
from ..stack.tree import Tree
from .results import Result, expect, ktap
from .table import BOOTS

# With ICOUNT, an idle guest's clock jumps to its next timer, which is a test's time limit.
NEVER_IDLE = 'nice -n 19 sh -c "while :; do :; done" &\n'


@dataclass(frozen=True)
class Bench:
    name: str
    tree: Tree
    variant: Variant
    machine: Machine

    @staticmethod
    def chosen(name: str = "run") -> Bench:
        """As the user's variables describe it."""
        machine, tree = Machine.chosen(), Tree(Path.cwd())
        series = tree.catalog.select(settings.text("SERIES"))
        linux = settings.path("LINUX", folder=True)
        if linux and (applied := recorded(tree, linux)) and not settings.text("SERIES"):
            series = list(applied)
        return Bench(name, tree, Variant.chosen(series, linux), machine)

    @property
    def out(self) -> Path:
        (self.tree.project / "out").mkdir(exist_ok=True)
        return self.tree.project / "out"

    def kernel(self) -> Kernel:
        return Kernel(self.tree, self.variant).build()

    def built(self, **variant: Any) -> Bench:
        """This bench with another kernel. Other series than the user's tree has come from ours."""
        if variant.get("series", self.variant.series) != self.variant.series:
            variant["source"] = None
        return replace(self, variant=replace(self.variant, **variant))

    def stock(self) -> Bench:
        return self.built(series=())

    def only(self, series: str) -> Bench:
        return self.built(series=tuple(self.tree.catalog.select(series)))

    def on(self, append: str = "", options: Iterable[str] = (), **machine: Any) -> Bench:
        """This bench with more arguments for the kernel and for QEMU, or another machine."""
        machine["append"] = f"{self.machine.append} {append}".strip()
        machine["options"] = (*self.machine.options, *options)
        return replace(self, machine=replace(self.machine, **machine))

    def with_features(self, features: str) -> Bench:
        """This bench with more options for its CPU."""
        return self.on(features=",".join(filter(None, (self.machine.features, features))))

    @contextlib.contextmanager
    def sharing(self, *files: Path) -> Iterator[tuple[Bench, Path]]:
        """This bench with a new folder at /share, and that folder, with copies of `files`."""
        with tempfile.TemporaryDirectory(dir=self.out) as name:
            for file in files:
                shutil.copy(file, name)
            yield self.on(share=Path(name)), Path(name)

    def boot(self, command: str | None, append: str = "", **options: Any) -> guest.Outcome:
        machine = self.on(append).machine
        return guest.boot(self.kernel(), machine, command, name=self.name, **options)

    def run(self, script: str) -> guest.Outcome:
        """Boot for a script in which no command may fail."""
        outcome = self.boot(f"set -e\n{script}")
        if outcome.status:
            raise Failure(f"a program failed on {self.kernel().name}:\n{tail(outcome.output)}")
        return outcome

    def figures(self, script: str) -> dict[str, float]:
        """Run a script that prints lines of the form 'figure: <name> <number>'."""
        return self.run(script).figures

    def in_boots(self, script: str) -> dict[str, list[float]]:
        """Each figure from BOOTS boots, for Row.of_boots(). The script must not wait for files."""
        # Deferred work of the boot, and the layout of a process, would count too.
        steady = self.on("norandmaps")
        boots = [steady.figures(f"sleep 10\n{script}") for _ in range(BOOTS)]
        return {name: [figures[name] for figures in boots] for name in boots[0]}

    def ktap(self, text: str, may_skip: Iterable[str] = ()) -> list[Result]:
        return ktap(self.tree.path, text.splitlines(), may_skip)

    def kunit_console(self, suites: str) -> str:
        command = "true" if self.kernel().has_programs else None
        return self.boot(command, f"kunit.enable=1 kunit.filter_glob={suites}").console

    def kunit(self, suites: str, may_skip: Iterable[str] = ()) -> list[Result]:
        return self.ktap(self.kunit_console(suites), may_skip)

    def program(self, command: str, append: str = "", may_skip: Iterable[str] = ()) -> list[Result]:
        """The KTAP that a command prints, and its exit status."""
        outcome = self.boot(command, append)
        return [*self.ktap(outcome.output, may_skip), expect("exit status", outcome.status == 0)]

    def selftest(
        self, name: str, append: str = "", may_skip: Iterable[str] = ()
    ) -> tuple[guest.Outcome, list[Result]]:
        """One of the architecture's selftests, through run_kselftest.sh."""
        busy, arch = NEVER_IDLE * self.machine.icount, self.variant.arch
        outcome = self.boot(f"{busy}/kselftests/run_kselftest.sh -t {arch}:{name}", append)
        lines = outcome.output.splitlines()
        results = self.ktap("\n".join(line[2:] for line in lines if line[:2] == "# "), may_skip)
        ended = expect("exit status", f"ok 1 selftests: {arch}: {name}" in lines)
        return outcome, results if ended.verdict == "passed" else [*results, ended]

    def selftest_case(self, program: str, case: str, append: str = "") -> list[Result]:
        command = f"{NEVER_IDLE}/kselftests/{self.variant.arch}/{program} -t {case} 2>&1"
        return self.ktap(self.boot(command, append).output)

    def with_device_tree(self, folder: Path, additions: str) -> Bench:
        """This bench on QEMU's own device tree, with more source appended."""
        kernel = self.kernel()
        guest.dump_device_tree(kernel, self.machine, folder / "virt.dtb")
        box = kernel.box.plus({"share": folder})
        script = '"$1" -q -O dts virt.dtb >dts && cat dts - | "$1" -q -O dtb -o virt.dtb -'
        box.shell(script, f"{box['build']}/scripts/dtc/dtc", cwd="share", stdin=additions)
        return self.on(dtb=folder / "virt.dtb")
