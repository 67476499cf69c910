# SPDX-License-Identifier: GPL-2.0
"""Run the kernel's own selftests on stock and on ours, and compare them case by case."""

import re

from kseries import debian
from kseries.runner import expect

# How long each program may run.
SECONDS = 300
CASE = re.compile(r"^(ok|not ok) \d+ ?(.*?)\s*(?:# (SKIP|XFAIL|XPASS)\b.*)?$")


def build(kernel, folder, programs):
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
        *("-C", f"{selftests}/{folder}", f"OUTPUT={out}", kernel.khdr_includes),
        f"USERCFLAGS={headers} -I{selftests} -I{selftests}/../../include -I{libcap}/include",
        f"USERLDFLAGS=-L{libcap}/lib/{kernel.arch.triplet}",
        *(f"{out}/{program}" for program in programs),
    )
    return top


def verdicts(bench, commands):
    """For each command, its exit status and the verdict of each case."""
    script = "".join(
        f"echo '=== {name}'; timeout -s KILL {SECONDS} sh -c '{command}' 2>&1; echo status $?\n"
        for name, command in commands
    )
    found = {}
    for part in bench.boot(script).output.split("=== ")[1:]:
        name, *lines = part.splitlines()
        cases = found.setdefault(name, {})
        for match in filter(None, map(CASE.match, lines)):
            title = re.sub(r"0x[0-9a-f]+", "0x", match[2])
            key = (title, sum(other == title for other, _ in cases))
            cases[key] = match[3] or match[1]
        status = re.findall(r"status (\d+)$", part, re.MULTILINE)
        cases["exit status", 0] = {"0": "ok", "4": "SKIP"}.get(status[-1], f"exit {status[-1]}")
    return found


def compare(bench, commands, may_fail=()):
    """Each case has to end as on stock, or pass. Only `may_fail` may fail on both."""
    stock, ours = verdicts(bench.stock(), commands), verdicts(bench, commands)
    for name, _ in commands:
        before, after = stock.get(name, {}), ours.get(name, {})
        status = after.get(("exit status", 0))
        worse = [
            f"{key[0]}: {before.get(key)} on stock, {after.get(key)} on ours"
            for key in before | after
            if after.get(key) not in ("ok", before.get(key))
        ]
        passes = [list(cases.values()).count("ok") for cases in (before, after)]
        detail = f"{passes[1]} of {len(after)} pass, {passes[0]} on stock; {status}"
        holds = not worse and (status == "ok" or name in may_fail)
        yield expect(name, holds, "\n".join([detail, *worse]))
