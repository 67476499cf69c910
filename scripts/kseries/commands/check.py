# SPDX-License-Identifier: GPL-2.0
"""Check all that needs no guest: the round trip, checkpatch, sparse and the linters."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from ..harness import mutation, suite
from ..host import Failure, cache, debian, read_log, read_source, roots, say
from ..host.git import Git
from ..machine.arches import Variant
from ..machine.build import Kernel
from ..stack import export, mail
from ..stack.backports import Backport
from ..stack.tree import Tree

CHECKPATCH = "scripts/checkpatch.pl --strict --no-signoff --terse"
# linux/ has none of the history that a Fixes: tag names.
CHECKPATCH += " --ignore FILE_PATH_CHANGES,UNKNOWN_COMMIT_ID"
NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?%?"
LAYERS = ("commands", "harness", "machine", "stack", "host")
NEEDS_NO_SPDX = re.compile(
    r"COPYING|.*\.(md|svg|patch|kunitconfig)|.*/cover\.txt|tools/.*/(config|settings|\.gitignore)"
)


def lint(tree: Tree, *argv: str, cwd: str = "project", **mounts: Path) -> None:
    """Run a linter. {name} in an argument is where it finds that mount."""
    box = roots.tools("linters", project=tree.project, linux=tree.path, **mounts)
    box.shell('"$@" >&2', *(word.format_map(box) for word in argv), cwd=cwd, what="it reports")


def project_files(tree: Tree) -> list[str]:
    listing = Git(tree.project)("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [name for name in listing.split("\0") if (tree.project / name).is_file()]


def new_files(tree: Tree, *suffixes: str) -> list[str]:
    """The kernel code that the series add. The selftests are programs."""
    paths = [path for patch in tree.store.patches() for path in patch.creates]
    return [path for path in paths if path.endswith(suffixes) and not path.startswith("tools/")]


def round_trip(tree: Tree) -> None:
    again = export.stored_form(tree).files
    stored = tree.store.files
    differing = [
        path for path in stored.keys() | again.keys() if stored.get(path) != again.get(path)
    ]
    if differing:
        raise Failure(f"'make export' would change: {' '.join(sorted(differing))}")
    folders = ("patches/", *{path.split("/")[0] + "/" for path in stored})
    strays = [n for n in project_files(tree) if n.startswith(folders) and n not in stored]
    if strays != ["patches/base"]:
        raise Failure(f"no series names: {' '.join(n for n in strays if n != 'patches/base')}")


def trailers(tree: Tree) -> None:
    for patch in tree.store.patches():
        if "\nAssisted-by: " not in patch.body or "Signed-off-by:" in patch.body:
            raise Failure(f"{patch.origin} needs an Assisted-by line, and no Signed-off-by")


def backports(tree: Tree) -> None:
    """Each belongs to a patch, and the hunks that it replaces have not changed."""
    patches = {patch.slug: patch for patch in tree.store.patches()}
    for path in sorted(tree.project.glob("backports/**/*.patch")):
        if path.stem not in patches or not re.fullmatch(r"\d+\.\d+", path.parent.name):
            raise Failure(f"{path} is not named backports/<release>/<a patch's name>")
        Backport(path).diffs(patches[path.stem])


def maintainers(tree: Tree) -> None:
    diff = tree.git("diff", "base", "HEAD", "--", "MAINTAINERS")
    added = re.findall(r"^\+(?!\+\+)(.+)", diff, re.MULTILINE)
    entries = read_source(tree.project / "MAINTAINERS").split("\n\n", 2)[-1]
    if added != [line for line in entries.splitlines() if line]:
        raise Failure("MAINTAINERS must list what the series add:\n" + "\n".join(added))


def figures(tree: Tree) -> None:
    """In a cover letter, a figure is a percentage, a number with a comma, or one in a table."""
    known = set(re.findall(NUMBER, read_source(tree.project / "docs/figures.md")))
    stale = []
    for series in tree.store.series.values():
        for line in series.cover.body.splitlines():
            in_table = re.search(r"\S  +[-+]?\d", line)
            numbers = [n for n in re.findall(NUMBER, line) if in_table or re.search("[,%]", n)]
            stale += [f"{series.cover.origin}: {n}" for n in numbers if n not in known]
    if stale:
        raise Failure("docs/figures.md does not have these figures:\n" + "\n".join(stale))


def mutations(tree: Tree) -> None:
    """Each still finds its code, which only a slow test would otherwise tell."""
    modules = [module for _, module in suite.modules(tree, "mutations")]
    mutation.sources(tree.path, {k: v for one in modules for k, v in one.MUTATIONS.items()})


def licences(tree: Tree) -> None:
    names = [name for name in project_files(tree) if not NEEDS_NO_SPDX.fullmatch(name)]
    tag = "SPDX-License-Identifier: GPL-2.0"
    if missing := [name for name in names if tag not in read_source(tree.project / name)[:200]]:
        raise Failure(f"no SPDX line in: {' '.join(missing)}")


def check_mail(tree: Tree, folder: Path, program: str = CHECKPATCH) -> None:
    command = f"printf '%s\\0' {{mbox}}/*/*.patch | xargs -0 -n 8 -P $(nproc) {program}"
    lint(tree, "sh", "-c", command, cwd="linux", mbox=folder)


def checkpatch(tree: Tree) -> None:
    with tempfile.TemporaryDirectory(dir=tree.project / "out") as name:
        mail.write_mbox(tree, tree.catalog.names, Path(name))
        check_mail(tree, Path(name))
    own = [
        name
        for name in project_files(tree)
        if re.fullmatch(r"(scripts|tests|platform)/.*\.[ch]", name)
    ]
    # These are not kernel code, and use glib's and the C library's types.
    options = ("--ignore", "CAMELCASE,PREFER_KERNEL_TYPES", "--file")
    lint(tree, *CHECKPATCH.split(), *options, *(f"{{project}}/{n}" for n in own), cwd="linux")


def kernel_doc(tree: Tree) -> None:
    program = ("python3", "-B", "tools/docs/kernel-doc", "-none", "-Wall", "-Werror")
    lint(tree, *program, *new_files(tree, ".c", ".h"), cwd="linux")


def sparse(tree: Tree) -> None:
    """On the debug kernel's configuration, which has the most code in it."""
    kernel = Kernel(tree, Variant(tuple(tree.catalog.names), profile="debug"))
    sources = new_files(tree, ".c")
    checker = roots.sparse()
    with cache.locked(kernel.folder):
        kernel.prepare()
        kernel.configure()
        kernel.box = kernel.box.plus({"sparse": checker})
        objects = [source.removesuffix(".c") + ".o" for source in sources]
        kernel.run_make("Running sparse", "C=2", f"CHECK={kernel.box['sparse']}", *objects)
        log = read_log(kernel.folder / "build.log")
    if unchecked := [source for source in sources if not re.search(f"CHECK .*{source}", log)]:
        raise Failure(f"sparse did not run on {' '.join(unchecked)}:\n{log}")
    ours = new_files(tree, ".c", ".h")
    problems = [line for line in log.splitlines() if re.search(": (warning|error):", line)]
    if problems := [line for line in problems if any(f"{path}:" in line for path in ours)]:
        raise Failure("sparse complains:\n" + "\n".join(problems))


def ruff(tree: Tree) -> None:
    program = debian.package("ruff", "forky") / "usr/bin/ruff"
    lint(tree, "{ruff}", "check", "--no-cache", "scripts", "tests", ruff=program)
    lint(tree, "{ruff}", "format", "--no-cache", "--diff", "scripts", "tests", ruff=program)


def mypy(tree: Tree) -> None:
    benchmarks = [
        name for name in project_files(tree) if re.fullmatch(r"tests/.*/bench_.*py", name)
    ]
    options = ("--strict", "--python-version=3.10", "--cache-dir=/dev/null")
    lint(tree, "mypy", *options, "scripts/kseries", *benchmarks)


def layers(tree: Tree) -> None:
    """Each package imports only those after it in LAYERS, and none of them a test."""
    for place, layer in enumerate(LAYERS):
        above = "|".join(["tests", *LAYERS[:place]])
        pattern = rf"(?m)^ *(from|import) (kseries)?\.*( import )?({above})\b.*"
        for path in tree.project.glob(f"scripts/kseries/{layer}/**/*.py"):
            if found := re.search(pattern, path.read_text()):
                raise Failure(f"{path} imports against the order of the packages: {found[0]}")


def shellcheck(tree: Tree) -> None:
    lint(tree, "shellcheck", ".ci/run", *(n for n in project_files(tree) if n.endswith(".sh")))


CHECKS: list[Callable[[Tree], None]] = [
    *(round_trip, trailers, backports, maintainers, figures, mutations, licences),
    *(checkpatch, kernel_doc, sparse, ruff, mypy, layers, shellcheck),
]


def main() -> None:
    tree = Tree(Path.cwd())
    tree.update()
    tree.refuse_work()
    failed = []
    for one in CHECKS:
        name = one.__name__.replace("_", "-")
        try:
            one(tree)
            print(f"ok      {name}", flush=True)
        except Failure as error:
            print(f"FAILED  {name}", flush=True)
            say(str(error))
            failed.append(name)
    if failed:
        raise Failure(f"these checks failed: {' '.join(failed)}")
