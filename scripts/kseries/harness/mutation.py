# SPDX-License-Identifier: GPL-2.0
"""Show that the tests can fail: take one safeguard out of the kernel at a time.

MUTATIONS in tests/<series>/mutations.py gives for each name: the file, the code, its rewrite, the
test that has to notice, and a pattern for what that has to say.

One kernel holds every mutation, and the boot parameter mutation=N turns on the Nth. The changed
files go into a copy of the build folder, where kbuild looks before it looks in linux/.
"""

import functools
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..host import Failure, cache, capture, read_log
from ..machine.build import Kernel
from ..machine.options import Machine
from . import suite
from .bench import Bench
from .results import Result, expect
from .suite import Run

Mutations = dict[str, tuple[str, str, str, Run, str]]

# A mutation may wreck the guest before any check gets to speak. It then names how the guest
# ends, and its test is first run with nothing removed. A watchdog may report a hang first.
HANG = "the guest (did not finish|kernel reported: .*(soft lockup|detected stalls))"
# How to rewrite a statement, a condition that must hold, and one that must not.
DROP, TRUE, FALSE = "if (!ON) {}", "(ON || ({}))", "(!ON && ({}))"
SWITCH = "kernel/params.c"


@functools.cache
def case(program: str, name: str) -> Run:
    return lambda bench: bench.selftest_case(program, name)


@functools.cache
def named(name: str) -> Run:
    """A declared test, on its own machine."""

    def run(bench: Bench) -> Iterator[Result]:
        test = suite.all_tests(bench.tree)[name]
        mutant = Machine(append=bench.machine.append, timeout=bench.machine.timeout or 600)
        yield from test.run(replace(bench, machine=replace(mutant, **test.machine)))

    return run


def oops(message: str, function: str = "") -> str:
    return f"the guest kernel reported: .*{message}.*{function}"


def sources(linux: Path, mutations: Mutations) -> dict[str, str]:
    texts = {SWITCH: (linux / SWITCH).read_text()}
    texts[SWITCH] += "int mutation;\ncore_param(mutation, mutation, int, 0);\n"
    for number, (name, (where, code, rewrite, *_)) in enumerate(mutations.items(), 1):
        # kbuild would find the original header first, so "a.h in b.c" puts it into its user.
        header, _, file = where.rpartition(" in ")
        text = texts.get(file) or (linux / file).read_text()
        if header:
            text = text.replace("#include", f"{(linux / header).read_text()}#include", 1)
        if text.count(code) != 1:
            raise Failure(f"{where} does not have the code for '{name}' exactly once")
        new = rewrite.replace("ON", "(mutation == NUMBER)").replace("NUMBER", str(number))
        texts[file] = text.replace(code, new.format(code))
    return texts


def copy_headers(source: Path, target: Path) -> None:
    """A file's own headers lie beside it, and theirs beside them."""
    for local in re.findall(r'^#include "(.*)"', source.read_text(), re.MULTILINE):
        if not (copy := target.parent / local).exists():
            copy.write_bytes((source.parent / local).read_bytes())
            copy_headers(source.parent / local, copy)


def build_mutant(original: Kernel, mutations: Mutations) -> Kernel:
    texts = sources(original.source, mutations)
    kernel = original.plus(build=original.folder.with_name("mutant"))
    kernel.folder = kernel.box.mounts["build"]
    kernel.image = kernel.folder / original.image.relative_to(original.folder)

    cache.remove(kernel.folder)
    capture(["cp", "-a", original.folder, kernel.folder])
    for file, text in texts.items():
        header = "extern int mutation;\n" * file.endswith(".c")
        (kernel.folder / file).write_text(header + text)
        copy_headers(original.source / file, kernel.folder / file)
    kernel.run_make("Building the mutant kernel", "Image")
    return kernel


def complaints(bench: Bench, test: Run, number: int, timeout: int) -> str:
    """All that `test` finds wrong under one mutation."""
    machine = replace(bench.machine, append=f"mutation={number}", timeout=timeout)
    try:
        results = list(test(replace(bench, machine=machine)))
    except Failure as error:
        console = read_log(bench.out / "logs" / f"{bench.name}.log")
        places = re.findall(r"\bepc : ([\w.]+)", console)
        return " in ".join([str(error).splitlines()[0], *places[:1]])
    # Reaching every instruction is another test's business.
    failed = [r for r in results if r.verdict != "passed" and not r.name.endswith(" coverage")]
    return "\n".join(f"{r.name}: {r.detail}" for r in failed)


def run(bench: Bench) -> Iterator[Result]:
    """The mutations of the chosen series, on the kernel that has all series."""
    mutations: Mutations = {}
    for series, module in suite.modules(bench.tree, "mutations"):
        mutations |= module.MUTATIONS if series in bench.variant.series else {}
    bench = bench.built(series=tuple(bench.tree.catalog.names))
    original = bench.kernel()
    with cache.locked(original.folder.with_name("mutant")):
        kernel = build_mutant(original, mutations)

        class Mutant(Bench):
            def kernel(self) -> Kernel:
                return kernel

        bench = Mutant(**vars(bench))
        # A hang counts only against the time that the same test takes with nothing removed.
        limits: dict[Run, int] = {}
        for number, (name, (*_, test, wanted)) in enumerate(mutations.items(), 1):
            if "the guest" in wanted and test not in limits:
                start = time.monotonic()
                control = complaints(bench, test, 0, 0)
                limits[test] = round(3 * (time.monotonic() - start))
                yield expect(f"control for {name}", not control, control)

            found = complaints(bench, test, number, limits.get(test, 0))
            line = re.search(rf"^.*({wanted}).*$", found, re.MULTILINE)
            yield expect(name, line, line[0].strip("# ") if line else found or "nothing noticed")
        cache.remove(kernel.folder)
