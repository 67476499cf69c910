# SPDX-License-Identifier: GPL-2.0
"""Declaring tests, and finding them in tests/<series>/."""

import fnmatch
import functools
import importlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

from ..host import Failure, settings
from ..machine.firmware import FIRMWARES
from ..stack.tree import Tree
from .bench import Bench
from .results import Result

Run = Callable[[Bench], Iterable[Result]]

# The one folder in tests/ that is no series.
TOOLING = "tooling"
RV64: dict[str, Any] = {"arch": "riscv"}
DEBUG = RV64 | {"profile": "debug"}
ARM64 = {"arch": "arm64", "llvm": False}
FOUR = {"smp": 4}
EXACT = {"smp": 1, "icount": True}
AIA = FOUR | {"options": ("-M", "aia=aplic-imsic")}
# Between them, these two strict machines are with and without both Svvptc and ASIDs.
STRICT_MACHINES: dict[str, dict[str, Any]] = {
    "strict-qemu": {"strict": (), "features": "svvptc=off"},
    "no-asids": {"strict": ("asid-bits=0",), "features": "svvptc=on"},
}
EACH_QEMU = " ".join(STRICT_MACHINES)
# Through EDK2, with each of the two interrupt controllers.
ACPI_MACHINES: dict[str, dict[str, Any]] = {
    "acpi": {"loader": "uefi"},
    "acpi-aia": {"loader": "uefi", "options": AIA["options"]},
}
EACH_ACPI = " ".join(ACPI_MACHINES)
# Without this series, a second hart starts on instructions that the strict QEMU reports.
FENCES_AT_START = "probes-fixes"
# What each suffix of a repeated test changes in the kernel, and in the machine.
REPEATS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "debug": (DEBUG, {}),
    "llvm": (RV64 | {"llvm": True}, {}),
    "up": (RV64 | {"profile": "up"}, {"smp": 1}),
    "rv32": ({"arch": "riscv32"}, {}),
    "stock": ({"series": ()}, {}),
    **{name: ({}, {"firmware": name}) for name in FIRMWARES},
    **{name: ({}, machine) for name, machine in STRICT_MACHINES.items()},
    **{name: (DEBUG, machine) for name, machine in ACPI_MACHINES.items()},
    "strictest": ({}, STRICT_MACHINES["strict-qemu"] | {"firmware": "strict"}),
}


@dataclass(frozen=True)
class Test:
    """`variant` and `machine` hold what the test fixes. The user's variables fill the rest."""

    name: str
    run: Run
    variant: dict[str, Any]
    machine: dict[str, Any]
    full: bool
    # The series that a selection must hold for this test to be part of it.
    needs: frozenset[str]
    shows: str

    def bench(self, user: Bench) -> Bench:
        machine = replace(user.machine, **self.machine)
        return replace(user.built(**self.variant), name=self.name, machine=machine)


declared: list[Test] = []


def test(
    name: str,
    variant: Mapping[str, Any] = {},
    machine: Mapping[str, Any] = {},
    *,
    full: bool = False,
    also: str = "",
    quick: str = "",
    needs: str = "",
    note: str = "",
) -> Callable[[Run], Run]:
    """Declare a test. The first line of its docstring says what it shows, and `note` adds to that.

    Each word of `also` is one of REPEATS, and declares <name>-<word> for 'make test-full',
    or for 'make test' too if it is among the words of `quick`.
    `needs` names other series than the folder's own, or is "all".
    """

    def declare(run: Run) -> Run:
        if not run.__doc__:
            raise Failure(f"the test {name} needs a docstring that says what it shows")
        series = frozenset([run.__module__.split(".")[1], *needs.split()]) - {TOOLING}
        # Decorators run from the bottom up.
        for place, word in enumerate(["", *also.split()]):
            kernel, board = REPEATS[word] if word else ({}, {})
            kind = (
                "firmware"
                if word in FIRMWARES
                else "machine"
                if board.keys() - {"smp"}
                else "kernel"
            )
            notes = ", ".join(filter(None, (note, word and f"{word} {kind}")))
            shows = run.__doc__.splitlines()[0] + f" ({notes})" * bool(notes)
            fixed = {**variant, **kernel}, {**machine, **board}
            title = f"{name}-{word}" if word else name
            slow = word not in quick.split() if word else full
            more = {FENCES_AT_START} if "strict" in board else set()
            declared.insert(place, Test(title, run, *fixed, slow, series | more, shows))
        return run

    return declare


def modules(tree: Tree, pattern: str = "*") -> list[tuple[str, ModuleType]]:
    """Each tests/<series>/<pattern>.py with its series, in the order of the stack."""
    folders = [TOOLING, *tree.catalog.names]
    if strays := {path.parent.name for path in tree.project.glob("tests/*/*.py")} - set(folders):
        raise Failure(f"tests/{min(strays)}/ is named after no series in Kconfig")
    return [
        (folder, importlib.import_module(f"tests.{folder}.{path.stem}"))
        for folder in folders
        for path in sorted(tree.project.glob(f"tests/{folder}/{pattern}.py"))
    ]


@functools.cache
def all_tests(tree: Tree) -> dict[str, Test]:
    """By series, file and line."""
    order = [module.__name__ for _, module in modules(tree)]
    tests: dict[str, Test] = {}
    for one in sorted(
        declared,
        key=lambda one: (order.index(one.run.__module__), one.run.__code__.co_firstlineno),
    ):
        if tests.setdefault(one.name, one) is not one:
            raise Failure(f"two tests are named {one.name}")
        if unknown := one.needs - {"all", *tree.catalog.names}:
            raise Failure(f"the test {one.name} needs {min(unknown)}, which is no series")
    return tests


def select(user: Bench, patterns: list[str], full: bool) -> list[Test]:
    """The tests that the words of TEST stand for. Without any, those of the chosen series.

    A name or glob picks among the chosen series' tests, or among all if it matches none of those.
    """
    tests = all_tests(user.tree)
    series = set(user.variant.series)
    series |= {"all"} if series == set(user.tree.catalog.names) else set()
    chosen = [name for name, one in tests.items() if one.needs <= series]
    if not patterns:
        return [tests[name] for name in chosen if full or not tests[name].full]
    names = []
    for pattern in patterns:
        matches = fnmatch.filter(chosen, pattern) or fnmatch.filter(tests, pattern)
        if not matches:
            advice = settings.suggest(pattern, tests, "'make list-tests' lists them")
            raise Failure(f"TEST={pattern}: there is no such test; {advice}")
        names += matches
    return [tests[name] for name in dict.fromkeys(names)]
