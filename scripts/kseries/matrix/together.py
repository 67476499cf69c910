# SPDX-License-Identifier: GPL-2.0
"""What must hold for the series together: defconfig, and the tests on Clang's kernels."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace

from .. import runner
from ..settings import Variant
from ..tree import assemble
from .workshop import Step, Workshop, refuse


def steps(shop: Workshop) -> Iterator[tuple[str, Step]]:
    tree = shop.tree
    variant = Variant(tuple(tree.catalog.names))
    commit = assemble(tree.git, tree.store, tree.catalog.names)

    def defconfig() -> None:
        shop.checkout(commit)
        kernel = shop.kernel("defconfig", variant)
        kernel.quiet = False
        shop.build_cleanly(kernel, lambda: shop.make(kernel, "defconfig"), "Image", "modules")
        shop.boot(kernel)

    def passes(test: runner.Test) -> None:
        results = runner.results_of(
            test, test.bench(tree, replace(variant, llvm=True), shop.machine)
        )
        refuse({f"{one.name}: {one.detail}" for one in results if one.verdict == "failed"})

    patterns = ("configs/*.config", "local.config", "scripts/tests/*.*")
    files = sorted(path for pattern in patterns for path in tree.project.glob(pattern))
    setting = (shop.machine, [path.read_bytes() for path in files])
    yield "all", Step("defconfig", (shop.kernel_id(commit), shop.machine), defconfig)
    for test in runner.all_tests():
        if not test.full:
            run = functools.partial(passes, test)
            yield "all", Step(f"{test.name} with Clang", (shop.tree_id(commit), setting), run)
