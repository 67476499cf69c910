# SPDX-License-Identifier: GPL-2.0
"""Run tests, and report their results as they come."""

import time
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..host import Failure, say, write_if_changed
from .bench import Bench
from .results import Result, junit
from .suite import Test, all_tests


def results_of(test: Test, user: Bench) -> Iterator[Result]:
    checked = False
    try:
        for result in test.run(test.bench(user)):
            checked = True
            yield result
        if not checked:
            raise Failure("the test checked nothing")
    except Failure as error:
        yield Result("(run)", "failed", str(error))
    except Exception:
        yield Result("(run)", "failed", traceback.format_exc())


def results_of_each(names: Iterable[str], user: Bench) -> Iterator[Result]:
    """For a test that repeats others on a kernel of its own."""
    for name in names:
        for result in results_of(all_tests(user.tree)[name], user):
            yield replace(result, name=f"{name}: {result.name}")


def run(user: Bench, tests: list[Test]) -> int:
    if not tests:
        raise Failure("the chosen series have no tests")
    report = user.out / "junit.xml"
    report.unlink(missing_ok=True)
    runs: list[tuple[str, float, list[Result]]] = []
    for test in tests:
        start, results = time.monotonic(), []
        say(f"== {test.name}")
        for result in results_of(test, user):
            results.append(result)
            print(result.line(test.name), flush=True)
        runs.append((test.name, time.monotonic() - start, results))
        say(f"== {test.name} took {runs[-1][1]:.0f} s")
        write_if_changed(report, junit(runs))
    totals = Counter(result.verdict for *_, results in runs for result in results)
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] else 0
