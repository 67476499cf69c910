# SPDX-License-Identifier: GPL-2.0
"""Run the kernel's own tests on stock and on ours, and compare how each of them ends."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..host import debian
from ..machine.build import Kernel
from .bench import Bench
from .results import Result, expect

OK = "ok"
CASE = re.compile(r"^(ok|not ok) \d+ ?(.*?)\s*(?:# (SKIP|XFAIL|XPASS)\b.*)?$")


@dataclass(frozen=True)
class Ending:
    """How one program ended, its own words on that, and the verdict of each of its cases."""

    verdict: str
    words: str = ""
    cases: dict[tuple[str, int], str] = field(default_factory=dict)


Endings = dict[str, Ending]


def build(kernel: Kernel, folder: str, programs: Iterable[str], *more: str) -> Path:
    """Build `programs` of tools/testing/selftests/<folder>. Returns where all such folders are."""
    kernel = kernel.plus(libcap=debian.package("libcap-dev", "trixie", kernel.arch.debian))
    libcap = f"{kernel.box['libcap']}/usr"
    top = kernel.folder / "upstream"
    (top / folder).mkdir(parents=True, exist_ok=True)
    out = f"{kernel.box['build']}/upstream/{folder}"
    selftests = f"{kernel.box['full']}/tools/testing/selftests"
    headers = f"-isystem {kernel.headers}"
    kernel.run_make(
        f"Building the {folder} selftests",
        *("-C", f"{selftests}/{folder}", f"OUTPUT={out}", kernel.khdr_includes, *more),
        f"USERCFLAGS={headers} -I{selftests} -I{selftests}/../../include -I{libcap}/include",
        f"USERLDFLAGS=-L{libcap}/lib/{kernel.arch.triplet}",
        *(f"{out}/{program}" for program in programs),
    )
    return top


def script(commands: Mapping[str, str], prefix: str = "timeout -s KILL 300") -> str:
    """Run each command under `prefix`, in a way that endings() can read."""
    return "".join(
        f"echo '=== {name}'; {prefix} sh -c '{command} 2>&1; echo status $?' || echo status $?\n"
        for name, command in commands.items()
    )


def endings(output: str) -> Endings:
    found = {}
    for part in re.split(r"(?m)^=== ", output)[1:]:
        name, *lines = part.splitlines()
        cases: dict[tuple[str, int], str] = {}
        for match in filter(None, map(CASE.match, lines)):
            title = re.sub(r"0x[0-9a-f]+", "0x", match[2])
            cases[title, sum(other == title for other, _ in cases)] = match[3] or match[1]
        status = re.findall(r"status (\d+)$", part, re.MULTILINE)[-1]
        words = (
            re.findall(r"(?im)^.*(?:skip\b(?!:)|not ok|fail(?!:)).*", part) or lines[-2:-1] or [""]
        )
        found[name] = Ending({"0": OK, "4": "SKIP"}.get(status, f"exit {status}"), words[0], cases)
    return found


def compare(before: Endings, after: Endings, known: Mapping[str, str] | None) -> Iterator[Result]:
    """Each program and each of its cases has to pass, or end as before.

    A program that passes neither time shows nothing, so it counts as skipped. `known` gives
    the reason for each that may do so. With None, any may, and its own words are the reason.
    """
    for name in before | after:
        old, new = (one.get(name, Ending("no result")) for one in (before, after))
        pairs = [(key[0], old.cases.get(key), new.cases.get(key)) for key in old.cases | new.cases]
        worse = [
            f"{case}: {first}, then {second}"
            for case, first, second in [("the program", old.verdict, new.verdict), *pairs]
            if second not in (OK, first)
        ]
        passes = [list(one.cases.values()).count(OK) for one in (old, new)]
        score = f"{passes[1]} of {len(new.cases)} pass, {passes[0]} before" * bool(pairs)
        if worse or new.verdict == OK:
            yield expect(name, not worse, "\n".join(filter(None, [score, *worse])))
        else:
            allowed = known is None or name in known
            reason = (known or {}).get(name, new.words)
            detail = "; ".join(filter(None, [f"{new.verdict} both times", reason, score]))
            yield Result(name, "skipped" if allowed else "failed", detail)


def against_stock(
    bench: Bench,
    commands: str,
    read: Callable[[str], Endings] = endings,
    known: Mapping[str, str] | None = None,
    fewest: int = 1,
) -> Iterator[Result]:
    before, after = (read(one.boot(commands).output) for one in (bench.stock(), bench))
    passes = sum(ending.verdict == OK for ending in after.values())
    yield expect("the suite ran", passes >= fewest, f"{passes} of {len(after)} pass")
    yield from compare(before, after, known)
