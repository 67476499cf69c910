# SPDX-License-Identifier: GPL-2.0
"""Run each tests/<series>/*.litmus in herd7, under RVWMO.

A file's condition is the bad outcome. Its comment has a line for each barrier:
    Barrier "<its text in the program>" in <file of the kernel>: <the code that it stands for>
"""

import re

from kseries.harness.results import expect
from kseries.harness.suite import test
from kseries.host import PROJECT, read_source, roots

BARRIER = re.compile(r'^ \* Barrier "(.*)" in (\S+): (.*)', re.MULTILINE)


def observed(folder, program):
    """Never, Sometimes or Always."""
    (folder / "test.litmus").write_text(program)
    command = "herd7 -set-libdir /usr/share/herdtools7/herd test.litmus"
    output = roots.herd(work=folder).shell(command, cwd="work")
    verdict = re.search(r"^Observation \S+ (\w+)", output, re.MULTILINE)
    return verdict[1] if verdict else output


def check(bench, path):
    text = read_source(path)
    program = re.sub(r"(?s)\(\*\n.*?\n \*\)\n", "", text)
    bench.tree.update()
    with bench.sharing() as (_, folder):
        verdict = observed(folder, program)
        yield expect(
            f"{path.stem}: forbidden", verdict == "Never" and BARRIER.search(text), verdict
        )
        for barrier, file, code in BARRIER.findall(text):
            verdict = observed(folder, program.replace(barrier, ""))
            yield expect(f"{path.stem}: allowed without {barrier}", verdict == "Sometimes", verdict)
            source = " ".join(read_source(bench.tree.path / file).split())
            yield expect(f"{path.stem}: {file} has it", code in source, code)


def declare(folder):
    @test(f"litmus-{folder.name}", needs=folder.name, note=folder.name)
    def litmus(bench):
        """RVWMO forbids each bad outcome, and allows it once any of its barriers is removed."""
        for path in sorted(folder.glob("*.litmus")):
            yield from check(bench, path)


for series in sorted({path.parent for path in PROJECT.glob("tests/*/*.litmus")}, reverse=True):
    declare(series)
