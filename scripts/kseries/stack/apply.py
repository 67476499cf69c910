# SPDX-License-Identifier: GPL-2.0
"""Apply the series to a tree of the user's."""

import contextlib
import functools
import tempfile
from pathlib import Path

from ..host import Failure, read_source, say, uninterrupted
from ..host.git import Git
from .store import File, Patch
from .tree import Tree


def apply_one(scratch: Git, patch: Patch, backport: Path, what: str) -> bool:
    """False if it took less context than it has, as patch(1) allows too.

    `backport`, if it exists, prepares an older stable kernel for the patch.
    """
    apply = functools.partial(scratch, "apply", "--whitespace=nowarn", what=what)
    for before in ["", *([read_source(backport)] if backport.exists() else [])]:
        with contextlib.suppress(Failure):
            apply(stdin=before + patch.diff)
            return True
    apply("-C1", stdin=patch.diff)
    return False


def apply_to(tree: Tree, names: list[str], linux: Path) -> None:
    """Patch the files in `linux`, or none of them. Commits are left to the user."""
    if not (linux / "Kbuild").is_file() or not (linux / "MAINTAINERS").is_file():
        raise Failure(f"LINUX={linux} is not the top of a kernel source tree")
    patches = tree.store.patches(names)
    if not patches:
        raise Failure("no series is selected, so there is nothing to apply")

    with tempfile.TemporaryDirectory() as name:
        scratch = Git(Path(name))
        listing = scratch("apply", "--numstat", stdin="".join(patch.diff for patch in patches))
        paths = {line.split("\t")[2] for line in listing.splitlines()}
        for path in paths:
            if (linux / path).is_file():
                if b"\r\n" in (linux / path).read_bytes():
                    raise Failure(f"{linux / path} has CRLF line ends; the kernel needs LF")
                File.read(linux / path).write(scratch.path / path)
        loose = []
        for patch in patches:
            what = (
                f"{patch.origin} does not apply to {linux}, which was not changed "
                f"(the series are made for Linux {tree.base.version})"
            )
            backport = tree.project / "backports" / f"{patch.slug}.patch"
            if not apply_one(scratch, patch, backport, what):
                loose.append(patch)
        copy_back(scratch.path, linux, sorted(paths))
    for patch in loose:
        say(f"Note: the lines around {patch.origin} differ in your tree. Check where it landed.")
    say(f"Applied {len(patches)} patches to {linux}.")


def copy_back(source: Path, linux: Path, paths: list[str]) -> None:
    """Make `paths` in `linux` as they are in `source`. A failed write undoes the others."""

    def read(path: Path) -> File | None:
        return File.read(path) if path.is_file() else None

    def put(file: File | None, path: Path) -> None:
        if file:
            file.write(path)
        else:
            path.unlink(missing_ok=True)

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
