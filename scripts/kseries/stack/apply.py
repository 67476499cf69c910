# SPDX-License-Identifier: GPL-2.0
"""Apply the series to a tree of the user's, and take them out again."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..host import Failure, read_source, say, uninterrupted
from ..host.git import Git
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


def backport(tree: Tree, patch: Patch) -> str:
    """The diff that prepares an older stable kernel for `patch`, if there is one."""
    path = tree.project / "backports" / f"{patch.slug}.patch"
    return read_source(path) if path.exists() else ""


def apply_one(tree: Tree, scratch: Git, patch: Patch, linux: Path, notes: list[str]) -> str:
    """Returns the diff that was applied."""
    for diff in dict.fromkeys((patch.diff, backport(tree, patch) + patch.diff)):
        if fits(scratch, diff):
            return diff
    if fits(scratch, patch.diff, "--reverse", "--check"):
        notes.append(f"your tree has {patch.origin} already, so it was left out.")
        return ""
    what = (
        f"{patch.origin} does not apply to {linux}, which was not changed "
        f"(the series are made for Linux {tree.base.version})"
    )
    # With less context, as patch(1) allows too.
    scratch("apply", "--whitespace=nowarn", "-C1", stdin=patch.diff, what=what)
    notes.append(f"the lines around {patch.origin} differ in your tree. Check where it landed.")
    return patch.diff


def take_out(scratch: Git, records: dict[str, str], linux: Path) -> None:
    for name, diff in reversed(records.items()):
        what = (
            f"the series {name} cannot be taken out of {linux}, which was not changed. If you "
            f"have reset that tree yourself, delete its folder {RECORDS}. Its lines have changed"
        )
        if diff:
            scratch("apply", "--whitespace=nowarn", "--reverse", "-C1", stdin=diff, what=what)
        (scratch.path / record(name)).unlink()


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
    names = tree.catalog.with_dependencies([*chosen, *records])
    patches = tree.store.patches(names)
    whole = "".join(patch.diff for patch in patches)
    more = "".join([*records.values(), *(backport(tree, patch) for patch in patches)])
    notes: list[str] = []
    changed: list[str] = []
    with changing(linux, whole + more, names, changed) as scratch:
        # As after 'git am', which leaves no record.
        if records or not fits(scratch, whole, "--reverse", "--check"):
            take_out(scratch, records, linux)
            for name in names:
                series = tree.store.patches([name])
                diff = "".join(apply_one(tree, scratch, patch, linux, notes) for patch in series)
                File(diff, executable=False).write(scratch.path / record(name))
    if not changed:
        say(f"The series are already applied to {linux}.")
        return
    for note in notes:
        say(f"Note: {note}")
    say(f"Applied {len(patches)} patches to {linux}.")


def unapply(tree: Tree, chosen: list[str], linux: Path) -> None:
    """Take out the `chosen` series and those that need them, all or nothing."""
    records = {
        name: diff
        for name, diff in recorded(tree, linux).items()
        if set(chosen) & set(tree.catalog.with_dependencies([name]))
    }
    if not records:
        raise Failure(f"'make apply' has put none of the chosen series into {linux}")
    with changing(linux, "".join(records.values()), list(records), []) as scratch:
        take_out(scratch, records, linux)
    say(f"Took these out of {linux}: {' '.join(records)}")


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
