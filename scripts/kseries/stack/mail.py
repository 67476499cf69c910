# SPDX-License-Identifier: GPL-2.0
"""The series as mail."""

import re
import tempfile
from collections.abc import Sequence
from email.header import Header
from email.utils import formataddr, formatdate, make_msgid, parseaddr
from pathlib import Path

from ..host import Failure, cache, encode, roots, uninterrupted
from ..host.git import Git
from .store import Patch
from .tree import Tree, identity

FROM_LINE = f"From {'0' * 40} Mon Sep 17 00:00:00 2001"


def mail(patch: Patch, number: int, total: int, headers: str, body: str) -> str:
    subject = f"[PATCH {number:0{len(str(total))}}/{total}] {patch.subject}"
    if not subject.isascii():
        subject = Header(subject, "utf-8").encode()
    return (
        f"{FROM_LINE}\nFrom: {formataddr(parseaddr(patch.author))}\nDate: {formatdate()}\n"
        f"Subject: {subject}\n{headers}MIME-Version: 1.0\n"
        f"Content-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n\n{body}\n"
    )


def quoted(text: str) -> str:
    """A mail as part of a mailbox, where "From " at the start of a line begins the next."""
    return re.sub(r"\n(>*From )", r"\n>\1", text)


def addressing(tree: Tree, diff: str) -> str:
    """To the maintainers of what `diff` touches, with a copy to its reviewers and lists."""
    tree.update()
    box = roots.tools("linters", linux=tree.path)
    program = "scripts/get_maintainer.pl --nogit --nogit-fallback --nofixes --norolestats"
    headers = ""
    for header, roles in (("To", "--nor --nol"), ("Cc", "--nom")):
        found = box.shell(f"{program} {roles}", cwd="linux", stdin=diff, what=f"{program} failed")
        people = [formataddr(parseaddr(line)) for line in found.splitlines()]
        if not people:
            raise Failure(f"get_maintainer.pl names nobody for {header}")
        headers += f"{header}: " + ",\n ".join(people) + "\n"
    return headers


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


def write_mbox(
    tree: Tree, names: Sequence[str], target: Path, signoff: bool = False, recipients: bool = False
) -> None:
    """Fill `target`/<series>/, and write the same thread to `target`/<series>.mbox.

    The cover letter is no *.patch, as git am stops at one.
    """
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
        diff = "".join(patch.diff for patch in series.patches)
        cover = f"{series.cover.body}\n{summary}\n{diffstat(diff)}"
        people = addressing(tree, diff) if recipients else ""
        domain = parseaddr(series.cover.author)[1].partition("@")[2]
        thread = make_msgid(domain=domain)
        headers = f"Message-ID: {thread}\n{people}"
        mails = {"0000-cover-letter.txt": mail(series.cover, 0, total, headers, cover)}
        for number, patch in enumerate(series.patches, 1):
            headers = f"Message-ID: {make_msgid(domain=domain)}\n"
            headers += f"In-Reply-To: {thread}\nReferences: {thread}\n{people}"
            body = f"{patch.body}{trailer}---\n{diffstat(patch.diff)}\n{patch.diff}"
            mails[f"{number:04}-{patch.slug}.patch"] = mail(patch, number, total, headers, body)
        folder = target / name
        with uninterrupted():
            cache.remove(folder)
            folder.mkdir(parents=True)
            for file, text in mails.items():
                (folder / file).write_bytes(encode(text))
            (target / f"{name}.mbox").write_bytes(encode("".join(map(quoted, mails.values()))))
