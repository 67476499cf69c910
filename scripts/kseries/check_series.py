# SPDX-License-Identifier: GPL-2.0
"""Run the slow checks of matrix/, and remember in the cache which have passed."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Iterator

from . import cache
from .host import Failure, tail
from .matrix import ends, patches, together
from .matrix.workshop import Step, Workshop
from .settings import Machine
from .tree import Tree

STAGES = ("patches", "ends", "together")


def plan(shop: Workshop, names: list[str], stages: Iterable[str]) -> Iterator[tuple[str, Step]]:
    for name in names:
        stack = shop.stack(name)
        if "patches" in stages:
            yield from patches.steps(shop, stack)
        if "ends" in stages:
            yield from ends.steps(shop, stack)
    if "together" in stages and names == shop.tree.catalog.names:
        yield from together.steps(shop)


def run_steps(steps: Iterable[tuple[str, Step]]) -> int:
    passed = cache.root() / "passed"
    passed.mkdir(parents=True, exist_ok=True)
    totals: Counter[str] = Counter()
    for where, step in steps:
        record = passed / cache.digest(step.title, step.inputs)
        verdict, note, start = "cached", "", time.monotonic()
        if not record.exists():
            try:
                step.run()
                record.touch()
                verdict, note = "ok", f" ({time.monotonic() - start:.0f} s)"
            except Failure as error:
                verdict, note = "FAILED", "\n" + tail(str(error), 40)
        totals[verdict] += 1
        print(f"{verdict:8}{where}: {step.title}{note}", flush=True)
    print(f"{totals['ok']} passed, {totals['cached']} passed earlier, {totals['FAILED']} failed")
    return 1 if totals["FAILED"] else 0


def run(tree: Tree, names: list[str], machine: Machine, stage: str) -> int:
    if not names:
        raise Failure("no series is selected, so there is nothing to check")
    if stage == "together" and names != tree.catalog.names:
        raise Failure("STAGE=together needs SERIES=all")
    tree.update()
    tree.refuse_work()
    shop = Workshop(tree, machine, tree.project / "out" / "series")
    with cache.locked(shop.home):
        shop.home.mkdir(exist_ok=True)
        return run_steps(plan(shop, names, STAGES if stage == "all" else [stage]))
