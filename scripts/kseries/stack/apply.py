# SPDX-License-Identifier: GPL-2.0
"""Apply the series to a tree of the user's, and take them out again."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..host import Failure, read_source, say, uninterrupted
from ..host.git import Git
from . import backports
from .store import File, Patch
from .tree import Tree

# In the user's tree: the diff that each series made there. The kernel's .gitignore hides it.
RECORDS = ".applied-series"


def record(name: str) -> str:
    return f"{RECORDS}/{name}.diff"


def recorded(tree: Tree, linux: Path) -> dict[str, str]:
    """The series that 'make apply' has put into `linux`, in order, each with its diff."""
    if not (linux / "Kbuild").is_file() or not (linux / "MAINTAINERS").is_file():
        raise Failure(f"LINUX={linux} is not the top of a kernel source tree")
    paths = {name: linux / record(name) for name in tree.catalog.names}
    return {name: read_source(path) for name, path in paths.items() if path.exists()}


def fits(scratch: Git, diff: str, *options: str) -> bool:
    with contextlib.suppress(Failure):
        scratch("apply", "--whitespace=nowarn", *options, stdin=diff)
        return True
    return False


def whole(tree: Tree, names: list[str]) -> str:
    return "".join(patch.diff for patch in tree.store.patches(names))


def candidates(tree: Tree, patch: Patch, linux: Path) -> dict[str, list[str]]:
    return backports.candidates(tree.project, patch, backports.release_of(linux, tree.base.version))


def not_backported(tree: Tree, names: list[str], linux: Path) -> tuple[list[str], str]:
    """Those of `names` that have not been made to fit the release of `linux`, and that release."""
    theirs = backports.release_of(linux, tree.base.version)
    ready = (
        names if theirs >= backports.release(tree.base.version) else backports.series(tree.project)
    )
    return [name for name in names if name not in ready], backports.title(theirs)


def closest(scratch: Git, diffs: list[str]) -> str:
    """The first that fits exactly. With less context, the patch's own diff comes first."""
    *older, own = diffs
    tries = [(one, "-C3") for one in diffs] + [(one, "-C1") for one in (own, *older)]
    fitting = (one for one, context in tries if not one or fits(scratch, one, "--check", context))
    return next(fitting, own) if older else own


def apply_one(tree: Tree, scratch: Git, patch: Patch, linux: Path, notes: list[str]) -> str:
    """Returns the diff that was applied."""
    diff = "".join(closest(scratch, diffs) for diffs in candidates(tree, patch, linux).values())
    if not diff or fits(scratch, diff):
        return diff
    if fits(scratch, patch.diff, "--reverse", "--check"):
        notes.append(f"your tree has {patch.origin} already, so it was left out.")
        return ""
    # With less context, as patch(1) allows too.
    if fits(scratch, diff, "-C1"):
        notes.append(f"the lines around {patch.origin} differ in your tree. Check where it landed.")
        return diff
    misfits = [
        f"\n    {path} {name}"
        for path, section in backports.by_file(patch.diff).items()
        for name, hunk in backports.hunks(section)
        if not fits(scratch, hunk, "--check")
    ]
    raise Failure(
        f"{patch.origin} does not apply to {linux}, which was not changed (the series are made "
        f"for Linux {tree.base.version}). These hunks do not fit:{''.join(misfits)}"
    )


def apply_series(tree: Tree, scratch: Git, name: str, linux: Path, notes: list[str]) -> str:
    try:
        patches = tree.store.patches([name])
        return "".join(apply_one(tree, scratch, patch, linux, notes) for patch in patches)
    except Failure as error:
        missing, release = not_backported(tree, [name], linux)
        if missing:
            raise Failure(f"the series {name} has no backport to {release}, and {error}") from error
        raise


def take_out(scratch: Git, records: dict[str, str], linux: Path) -> None:
    for name, diff in reversed(records.items()):
        what = (
            f"the series {name} cannot be taken out of {linux}, which was not changed. If you "
            f"have reset that tree yourself, delete its folder {RECORDS}. Its lines have changed"
        )
        # In one go, git would leave a file that the series first creates and then changes.
        for part in reversed(re.split(r"(?m)^(?=diff --git )", diff)[1:]):
            scratch("apply", "--whitespace=nowarn", "--reverse", "-C1", stdin=part, what=what)
        (scratch.path / record(name)).unlink()


def merged(tree: Tree, scratch: Git) -> list[str]:
    """The series that are there without a record, as after 'git am'."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Git(shutil.copytree(scratch.path, Path(folder), dirs_exist_ok=True))
        diffs = {name: whole(tree, [name]) for name in reversed(tree.catalog.names)}
        return [name for name, diff in diffs.items() if fits(copy, diff, "--reverse")]


def read(path: Path) -> File | None:
    return File.read(path) if path.is_file() else None


@contextlib.contextmanager
def changing(linux: Path, diffs: str, names: list[str], changed: list[str]) -> Iterator[Git]:
    """A copy of the files that `diffs` touch, which replaces them if the block ends well."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Git(Path(name))
        listing = scratch("apply", "--numstat", stdin=diffs) if diffs else ""
        paths = {line.split("\t")[2] for line in listing.splitlines()} | set(map(record, names))
        for path in paths:
            if file := read(linux / path):
                if b"\r\n" in (linux / path).read_bytes():
                    raise Failure(f"{linux / path} has CRLF line ends; the kernel needs LF")
                file.write(scratch.path / path)
        yield scratch
        changed += sorted(path for path in paths if read(scratch.path / path) != read(linux / path))
        copy_back(scratch.path, linux, changed)


def apply_to(tree: Tree, chosen: list[str], linux: Path) -> None:
    """Patch the files in `linux`, or none of them. Commits are left to the user.

    Series that an earlier run has applied stay, and are brought up to date.
    """
    records = recorded(tree, linux)
    if not tree.store.patches(chosen):
        raise Failure("no series is selected, so there is nothing to apply")
    # This brings the series that join an earlier one to a new one.
    names = tree.catalog.select(" ".join([*chosen, *records]))
    diffs = [whole(tree, tree.catalog.names), *records.values()]
    for patch in tree.store.patches(names):
        diffs += ["".join(older) for *older, _ in candidates(tree, patch, linux).values()]
    notes: list[str] = []
    changed: list[str] = []
    with changing(linux, "".join(diffs), names, changed) as scratch:
        take_out(scratch, records, linux)
        there = merged(tree, scratch)
        notes += [f"your tree has the series {name} already." for name in names if name in there]
        for name in names:
            diff = "" if name in there else apply_series(tree, scratch, name, linux, notes)
            File(diff, executable=False).write(scratch.path / record(name))
    if all(path.startswith(RECORDS) for path in changed):
        say(f"The series are already applied to {linux}.")
        return
    for note in notes:
        say(f"Note: {note}")
    count = len(tree.store.patches([name for name in names if name not in there]))
    say(f"Applied {count} patches to {linux}.")


def unapply(tree: Tree, chosen: list[str], linux: Path) -> None:
    """Take out the `chosen` series and those that need them, all or nothing."""
    records = {
        name: diff
        for name, diff in recorded(tree, linux).items()
        if set(chosen) & set(tree.catalog.with_dependencies([name]))
    }
    if not any(records.values()):
        raise Failure(f"'make apply' has put none of the chosen series into {linux}")
    with changing(linux, "".join(records.values()), list(records), []) as scratch:
        take_out(scratch, records, linux)
    say(f"Took these out of {linux}: {' '.join(name for name in records if records[name])}")


def copy_back(source: Path, linux: Path, paths: list[str]) -> None:
    """Make `paths` in `linux` as they are in `source`. A failed write undoes the others."""

    def put(file: File | None, path: Path) -> None:
        if file:
            file.write(path)
            return
        path.unlink(missing_ok=True)
        # This stops at the first folder that holds something, at the latest at the tree's top.
        with contextlib.suppress(OSError):
            os.removedirs(path.parent)

    done: list[tuple[File | None, Path]] = []
    with uninterrupted():
        try:
            for path in paths:
                before = read(linux / path)
                put(read(source / path), linux / path)
                done.append((before, linux / path))
        except OSError as error:
            for before, there in done:
                put(before, there)
            raise Failure(f"{error}; {linux} was put back as it was") from error
