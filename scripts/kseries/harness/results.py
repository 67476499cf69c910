# SPDX-License-Identifier: GPL-2.0
"""What a test reports, and how that is read from KTAP and written out."""

import importlib
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from ..host import tail

NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Result:
    name: str
    verdict: Literal["passed", "failed", "skipped"]
    detail: str = ""

    def line(self, test: str) -> str:
        head = f"{self.verdict.upper():8}{test}: {self.name}"
        if "\n" in self.detail:
            return f"{head}\n{tail(self.detail, 40)}"
        return f"{head} ({self.detail})" if self.detail else head


def expect(name: str, holds: object, detail: str = "") -> Result:
    return Result(name, "passed" if holds else "failed", detail)


def number(pattern: str, text: str) -> int:
    """What the pattern's group matches, or 0."""
    match = re.search(pattern, text, re.MULTILINE)
    return int(match[1]) if match else 0


def ktap(linux: Path, lines: Iterable[str], may_skip: Iterable[str]) -> list[Result]:
    """Read KTAP with kunit.py's parser. Only the cases in `may_skip` may be skipped."""
    sys.path.append(str(linux / "tools" / "testing" / "kunit"))
    parser = importlib.import_module("kunit_parser")
    printer = importlib.import_module("kunit_printer").null_printer

    def leaves(test: Any) -> Iterator[Result]:
        status, broken = test.status.name, test.counts.errors
        excused = status == "SKIPPED" and {test.name, test.name.split(".")[-1]} & set(may_skip)
        # A case with parameters is skipped once for each of them.
        if excused and not broken and test.counts.skipped == test.counts.total():
            yield Result(test.name, "skipped")
            return
        for subtest in test.subtests:
            yield from leaves(subtest)
        if test.subtests and status in ("SUCCESS", "SKIPPED", "FAILURE") and not broken:
            return
        log = "\n".join(line for line in test.log if re.match(r"\s*(#|Expected )", line))
        detail = "" if status == "SUCCESS" else f"{status}\n{log}"
        yield expect(test.name, status == "SUCCESS" and not broken, detail)

    return list(leaves(parser.parse_run_tests(lines, printer)))


def junit(runs: Iterable[tuple[str, float, list[Result]]]) -> str:
    """A suite for each test, from its name, its seconds and its results."""
    root = ElementTree.Element("testsuites")
    for test, seconds, results in runs:
        verdicts = [result.verdict for result in results]
        suite = ElementTree.SubElement(root, "testsuite", name=test, time=f"{seconds:.1f}")
        suite.set("tests", str(len(results)))
        suite.set("failures", str(verdicts.count("failed")))
        suite.set("skipped", str(verdicts.count("skipped")))
        for result in results:
            case = ElementTree.SubElement(suite, "testcase", classname=test, name=result.name)
            tag = {"passed": "system-out", "failed": "failure"}.get(result.verdict, "skipped")
            ElementTree.SubElement(case, tag).text = result.detail
    ElementTree.indent(root)
    return NOT_XML.sub("?", ElementTree.tostring(root, "unicode")) + "\n"
