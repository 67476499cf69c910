# SPDX-License-Identifier: GPL-2.0
"""Run the tests that scripts/tests/ declares, and count the results."""

from __future__ import annotations

import contextlib
import importlib
import sys
import tempfile
import time
import unittest
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from . import guest, settings
from .build import Kernel
from .host import PROJECT, Failure, say, tail
from .settings import Machine, Variant
from .tree import Tree


@dataclass(frozen=True)
class Result:
    name: str
    verdict: Literal["passed", "failed", "skipped"]
    detail: str = ""


def expect(name: str, holds: object, detail: str = "") -> Result:
    return Result(name, "passed" if holds else "failed", detail)


@dataclass(frozen=True)
class Bench:
    """What a test works with: its kernel and machine, as the user's variables amend them."""

    name: str
    tree: Tree
    variant: Variant
    machine: Machine

    def kernel(self) -> Kernel:
        return Kernel(self.tree, self.variant).build()

    def boot(self, command: str | None, append: str = "", **options: Any) -> guest.Outcome:
        return guest.boot(
            self.kernel(), self.on(append).machine, command, name=self.name, **options
        )

    def stock(self) -> Bench:
        return replace(self, variant=replace(self.variant, series=()))

    def on(self, append: str = "", **machine: Any) -> Bench:
        """This bench with more kernel arguments, or another machine."""
        append = f"{self.machine.append} {append}"
        return replace(self, machine=replace(self.machine, append=append, **machine))

    @contextlib.contextmanager
    def sharing(self) -> Iterator[tuple[Bench, Path]]:
        """This bench with an empty folder at /share, and that folder."""
        with tempfile.TemporaryDirectory(dir=self.tree.project / "out") as name:
            yield self.on(share=Path(name)), Path(name)

    def kunit(self, suites: str, may_skip: Iterable[str] = ()) -> list[Result]:
        command = "true" if self.kernel().has_programs else None
        outcome = self.boot(command, f"kunit.enable=1 kunit.filter_glob={suites}")
        return self.ktap(outcome.console.splitlines(), may_skip)

    def ktap(self, lines: Iterable[str], may_skip: Iterable[str] = ()) -> list[Result]:
        """Read KTAP with kunit.py's parser. Only the cases in `may_skip` may be skipped."""
        sys.path.append(str(self.tree.path / "tools" / "testing" / "kunit"))
        parser = importlib.import_module("kunit_parser")
        printer = importlib.import_module("kunit_printer").null_printer

        def leaves(test: Any) -> Iterator[Result]:
            for subtest in test.subtests:
                yield from leaves(subtest)
            status = test.status.name
            log = "\n".join(line for line in test.log if line.lstrip().startswith("#"))
            if (
                test.subtests
                and (status in ("SUCCESS", "SKIPPED", "FAILURE"))
                and not test.counts.errors
            ):
                return
            if status == "SKIPPED" and {test.name, test.name.split(".")[-1]} & set(may_skip):
                yield Result(test.name, "skipped")
            else:
                detail = "" if status == "SUCCESS" else f"{status}\n{log}"
                yield expect(test.name, status == "SUCCESS" and not test.counts.errors, detail)

        return list(leaves(parser.parse_run_tests(lines, printer)))


@dataclass(frozen=True)
class Test:
    """`variant` and `machine` hold what the test fixes. The user's variables fill the rest."""

    name: str
    run: Callable[[Bench], Iterable[Result]]
    variant: dict[str, Any] = field(default_factory=dict)
    machine: dict[str, Any] = field(default_factory=dict)
    full: bool = False

    def bench(self, tree: Tree, variant: Variant, machine: Machine) -> Bench:
        fixed = replace(variant, **self.variant), replace(machine, **self.machine)
        return Bench(self.name, tree, *fixed)


def all_tests() -> list[Test]:
    return list(importlib.import_module("tests.table").TESTS)


def unit_tests(bench: Bench) -> Iterator[Result]:
    """The tooling's own tests, which need no kernel."""
    for module in unittest.TestLoader().discover(str(PROJECT / "scripts" / "tests")):
        for case in flatten(module):
            result = unittest.TestResult()
            case.run(result)
            problems = [text for _, text in result.errors + result.failures + result.skipped]
            yield expect(case.id().split(".")[-1], not problems, "\n".join(problems))


def flatten(tests: unittest.TestCase | unittest.TestSuite) -> Iterator[unittest.TestCase]:
    if isinstance(tests, unittest.TestCase):
        yield tests
    else:
        for test in tests:
            yield from flatten(test)


def results_of(test: Test, bench: Bench) -> Iterator[Result]:
    try:
        results = list(test.run(bench))
    except Failure as error:
        results = [Result("(run)", "failed", str(error))]
    yield from results or [Result("(run)", "failed", "the test checked nothing")]


def run(tree: Tree, variant: Variant, machine: Machine, name: str, full: bool) -> int:
    tests = all_tests()
    names = [test.name for test in tests]
    if name and name not in names:
        raise Failure(
            f"TEST={name}: {settings.suggest(name, names, 'no such test')} "
            f"The tests are: {' '.join(names)}"
        )

    totals: Counter[str] = Counter()
    for test in tests:
        if test.name != name and (name or (test.full and not full)):
            continue
        start = time.monotonic()
        say(f"== {test.name}")
        for result in results_of(test, test.bench(tree, variant, machine)):
            totals[result.verdict] += 1
            line = f"{result.verdict.upper():8}{test.name}: {result.name}"
            if "\n" in result.detail:
                line += "\n" + tail(result.detail, 40)
            elif result.detail:
                line += f" ({result.detail})"
            print(line, flush=True)
        say(f"== {test.name} took {time.monotonic() - start:.0f} s")
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] else 0
