# SPDX-License-Identifier: GPL-2.0
"""Build and boot every patch, and more. It takes hours, and resumes. [STAGE=name]"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator

from ...harness.bench import Bench
from ...host import Failure, cache, settings, tail
from . import ends, patches, together
from .workshop import Step, Workshop

STAGES = ("patches", "ends", "stack", "together")


def plan(shop: Workshop, names: list[str], stages: Iterable[str]) -> Iterator[tuple[str, Step]]:
    for name in names:
        stack = shop.stack(shop.tree.catalog.with_dependencies([name]))
        if "patches" in stages:
            yield from patches.steps(shop, stack)
        if "ends" in stages:
            yield from ends.steps(shop, stack)
    for count, name in enumerate(names if "stack" in stages else [], 1):
        # Where the series before it are just its dependencies, that is the stage "patches".
        if names[:count] != shop.tree.catalog.with_dependencies([name]):
            yield from patches.steps_in_stack(shop, shop.stack(names[:count]))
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


def main() -> int:
    stage, user = settings.choice("STAGE", "all", *STAGES), Bench.chosen()
    tree, names = user.tree, list(user.variant.series)
    if not names:
        raise Failure("no series is selected, so there is nothing to check")
    if stage == "together" and names != tree.catalog.names:
        raise Failure("STAGE=together needs SERIES=all")
    tree.update()
    tree.refuse_work()
    shop = Workshop(tree, user.machine, user.out / "series")
    with cache.locked(shop.home):
        shop.home.mkdir(exist_ok=True)
        return run_steps(plan(shop, names, STAGES if stage == "all" else [stage]))
