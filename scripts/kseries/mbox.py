# SPDX-License-Identifier: GPL-2.0
"""The series as mail, and applied to a tree of the user's."""

from __future__ import annotations

import tempfile
from email.header import Header
from email.utils import formataddr, formatdate, parseaddr
from pathlib import Path

from . import cache
from .git import Git
from .host import Failure, encode, say, uninterrupted
from .store import File, Patch
from .tree import Tree, identity

FROM_LINE = f"From {'0' * 40} Mon Sep 17 00:00:00 2001"


def mail(patch: Patch, number: int, total: int, body: str) -> str:
    subject = f"[PATCH {number:0{len(str(total))}}/{total}] {patch.subject}"
    if not subject.isascii():
        subject = Header(subject, "utf-8").encode()
    return (
        f"{FROM_LINE}\nFrom: {formataddr(parseaddr(patch.author))}\nDate: {formatdate()}\n"
        f"Subject: {subject}\nMIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\n"
        f"Content-Transfer-Encoding: 8bit\n\n{body}\n"
    )


def diffstat(diff: str) -> str:
    """One line per file, however many patches touch it."""
    counts: dict[str, tuple[int, int]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for line in Git(Path(scratch))("apply", "--numstat", stdin=diff).splitlines():
            added, removed, path = line.split("\t")
            before = counts.get(path, (0, 0))
            counts[path] = (before[0] + int(added), before[1] + int(removed))
    width = max(map(len, counts))
    lines = [f" {path:{width}} | +{n[0]} -{n[1]}\n" for path, n in sorted(counts.items())]
    plus, minus = (sum(column) for column in zip(*counts.values(), strict=True))
    return (
        "".join(lines)
        + f" {len(counts)} files changed, {plus} insertions(+), {minus} deletions(-)\n"
    )


def write_mbox(tree: Tree, names: list[str], target: Path, signoff: bool) -> None:
    """Fill `target`/<series>/. The cover letter is no *.patch, as git am stops at one."""
    trailer = ""
    if signoff:
        me = identity(tree.project)
        if not me:
            raise Failure("SIGNOFF=1 needs your name: set user.name and user.email with git config")
        trailer = f"Signed-off-by: {me['user.name']} <{me['user.email']}>\n"

    for name, series in tree.store.series.items():
        if name not in names or not series.patches:
            continue
        total = len(series.patches)
        summary = "".join(f"  {patch.subject}\n" for patch in series.patches)
        stat = diffstat("".join(patch.diff for patch in series.patches))
        cover = f"{series.cover.body}\n{summary}\n{stat}"
        mails = {"0000-cover-letter.txt": mail(series.cover, 0, total, cover)}
        for number, patch in enumerate(series.patches, 1):
            body = f"{patch.body}{trailer}---\n{diffstat(patch.diff)}\n{patch.diff}"
            mails[f"{number:04}-{patch.slug}.patch"] = mail(patch, number, total, body)
        folder = target / name
        with uninterrupted():
            cache.remove(folder)
            folder.mkdir(parents=True)
            for file, text in mails.items():
                (folder / file).write_bytes(encode(text))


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
        for patch in patches:
            what = (
                f"{patch.origin} does not apply to {linux}, which was not changed "
                f"(the series are made for Linux {tree.base.version})"
            )
            scratch("apply", "--whitespace=nowarn", stdin=patch.diff, what=what)
        copy_back(scratch.path, linux, sorted(paths))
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
