# SPDX-License-Identifier: GPL-2.0
"""What must hold for the series together: defconfig, and the tests on Clang's kernels."""

import functools
from collections.abc import Iterator

from ...harness import runner, suite
from ...harness.bench import Bench
from ...machine.arches import Variant
from .workshop import Step, Workshop, refuse


def steps(shop: Workshop) -> Iterator[tuple[str, Step]]:
    tree = shop.tree
    variant = Variant(tuple(tree.catalog.names))
    commit = shop.tip(tree.catalog.names)

    def defconfig() -> None:
        shop.checkout(commit)
        kernel = shop.kernel("defconfig", variant)
        kernel.quiet = False
        shop.build_cleanly(kernel, lambda: shop.make(kernel, "defconfig"), "Image", "modules")
        shop.boot(kernel)

    clang = Bench("clang", tree, variant, shop.machine).built(llvm=True)

    def passes(test: suite.Test) -> None:
        results = runner.results_of(test, clang)
        refuse({f"{one.name}: {one.detail}" for one in results if one.verdict == "failed"})

    patterns = ("configs/**/*.config", "local.config", "tests/*/*.*")
    files = sorted(path for pattern in patterns for path in tree.project.glob(pattern))
    setting = (shop.machine, [path.read_bytes() for path in files])
    yield "all", Step("defconfig", (shop.kernel_id(commit), shop.machine), defconfig)
    for test in suite.select(clang, [], full=False):
        run = functools.partial(passes, test)
        yield "all", Step(f"{test.name} with Clang", (shop.tree_id(commit), setting), run)
