# SPDX-License-Identifier: GPL-2.0
"""The series as mail, which git format-patch writes from commits in a scratch repository."""

import re
import tempfile
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from email.utils import formataddr, formatdate, parseaddr
from pathlib import Path

from ..host import Failure, cache, decode, encode, read_log, roots, uninterrupted
from ..host.git import Git, person
from . import notes, opensbi
from .rebase import Rebased, rebase
from .store import Patch, Series
from .tree import Tree, apply_patch

MIME = "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\n"
MIME += "Content-Transfer-Encoding: 8bit\n"
COVER = "0000-cover-letter.txt"


@dataclass(frozen=True)
class Sender:
    """What the sender has asked for. People are in the form "name <address>"."""

    author: str = ""
    signer: str = ""
    recipients: bool = False
    prefix: str = "PATCH"
    version: int = 1
    # For some of the series: what has changed since the last version.
    changes: dict[str, str] = field(default_factory=dict)
    linux: Path | None = None


def placeholder(tree: Tree) -> str:
    """The author and maintainer who stands in for the sender."""
    found = re.search(r"^M:\t(.+)", read_log(tree.project / "MAINTAINERS"), re.MULTILINE)
    return found[1] if found else ""


def adopted(series: Series, old: str, new: str) -> Series:
    """With `new` as the author and the maintainer wherever `old` is."""

    def adopt(patch: Patch) -> Patch:
        hunks = patch.hunks.replace(f"M:\t{old}\n", f"M:\t{new}\n")
        return replace(patch, author=new if patch.author == old else patch.author, hunks=hunks)

    return Series(adopt(series.cover), list(map(adopt, series.patches)))


def quoted(text: str) -> str:
    """A mail as part of a mailbox, where "From " at the start of a line begins the next."""
    return re.sub(r"\n(>*From )", r"\n>\1", text)


def addressing(tree: Tree, diff: str, linux: Path | None) -> list[str]:
    """To the maintainers of what `diff` touches, with a copy to its reviewers and lists."""
    box = roots.tools("linters", linux=linux or tree.path)
    program = "scripts/get_maintainer.pl --nogit --nogit-fallback --nofixes --norolestats"
    options = []
    for header, roles in (("to", "--nor --nol"), ("cc", "--nom")):
        found = box.shell(f"{program} {roles}", cwd="linux", stdin=diff, what=f"{program} failed")
        people = [line for line in found.splitlines() if line != placeholder(tree)]
        if not people:
            raise Failure(f"get_maintainer.pl names nobody for {header.title()}")
        options += [f"--{header}={formataddr(parseaddr(one))}" for one in people]
    return options


class Writer:
    """Without the kernel's source, the commits are empty, and the stored diffs are put in."""

    def __init__(self, tree: Tree, stack: dict[str, Series], sender: Sender, git: Git) -> None:
        self.tree, self.sender, self.git = tree, sender, git
        self.rebased: Rebased | None = None
        self.advice: list[str] = []
        self.has_source, self.base = False, ""
        stack = self.find_source(stack)
        if not self.base:
            git.borrow()
            self.base = git.commit(git("mktree").strip(), "", "base <base@invalid>", "base")
        old = placeholder(tree)
        self.stack = {name: adopted(one, old, sender.author or old) for name, one in stack.items()}

    def find_source(self, stack: dict[str, Series]) -> dict[str, Series]:
        """Returns the series as they are on that."""
        tree, sender, git = self.tree, self.sender, self.git
        if sender.linux:
            self.rebased = rebase(tree, stack, sender.linux)
            stack = self.rebased.stack
        elif sender.recipients or tree.path.exists():
            tree.update()
        self.has_source = tree.path.exists()
        if self.rebased:
            git.borrow(self.rebased.git)
            self.base = self.rebased.head
        elif self.has_source:
            git.borrow(tree.git)
            self.base = tree.git.id("base")
        return stack

    def release(self) -> str:
        return f"Linux {self.tree.base.version}"

    def recipients(self, series: Series) -> list[str]:
        diff = "".join(patch.diff for patch in series.patches)
        return addressing(self.tree, diff, self.sender.linux)

    def needs(self, name: str) -> list[str]:
        names = self.tree.catalog.with_dependencies([name])[:-1]
        return [other for other in names if self.stack[other].patches]

    def beneath(self, name: str) -> str:
        """The base, with the series that `name` needs."""
        head = self.base
        for other in self.needs(name) if self.has_source else []:
            for patch in self.stack[other].patches:
                content = self.apply(head, patch, name)
                head = self.git.commit(content, head, patch.author, patch.message)
        return head

    def apply(self, head: str, patch: Patch, name: str) -> str:
        before, where = self.git.id(f"{head}^{{tree}}"), f"only what {name} depends on"
        return apply_patch(self.git, before, patch, where) if self.has_source else before

    def letter(self, name: str) -> str:
        """The cover letter's text, with the base and the changes since the last version."""
        base = self.release()
        if self.rebased:
            base = self.git("log", "-1", "--abbrev=12", '--format=commit %h ("%s")', self.base)
        others = [f'"{self.stack[other].cover.subject}"' for other in self.needs(name)]
        more = f", and on these series in this order: {'; '.join(others)}" * bool(others)
        parts = [self.stack[name].cover.body, textwrap.fill(f"Based on {base.strip()}{more}.", 72)]
        if changes := self.sender.changes.get(name):
            parts.append(f"Changes since v{self.sender.version - 1}:\n{changes}")
        return "".join(f"{part.rstrip()}\n\n" for part in parts if part.strip())

    def commit(self, name: str, head: str) -> tuple[str, list[str]]:
        """Returns the last commit, and for each patch what goes below its '---' line."""
        below = []
        for number, patch in enumerate(self.stack[name].patches, 1):
            content, confirmed = self.apply(head, patch, name), set()
            if self.rebased:
                diff = self.git("diff-tree", "-U0", "--diff-filter=M", head, content)
                confirmed = notes.verify(self.git, head, patch, diff)
            below.append(notes.below_the_line(patch, confirmed))
            self.advice += [f"{name} {number}: {one}" for one in notes.advice(patch, confirmed)]
            signed = f"Signed-off-by: {self.sender.signer}\n" * bool(self.sender.signer)
            message = replace(patch, body=notes.changelog(patch) + signed).message
            head = self.git.commit(content, head, patch.author, message, formatdate())
        return head, below

    def format_patch(self, name: str, start: str, tip: str) -> list[str]:
        series, sender, git = self.stack[name], self.sender, self.git
        options = ["--always", "--abbrev=12", "--no-signature", "--numbered-files"]
        options += ["--thread", f"--subject-prefix={sender.prefix}"]
        options += [f"--reroll-count={sender.version}"] * (sender.version > 1)
        options += [f"--base={self.base}"] * bool(self.rebased)
        if len(series.patches) > 1:
            options += ["--cover-letter", "--cover-from-description=subject"]
        options += self.recipients(series) if sender.recipients else []
        git("update-ref", f"refs/heads/{name}", tip)
        letter = f"{series.cover.subject}\n\n{self.letter(name).rstrip()}"
        git("config", f"branch.{name}.description", letter)
        for key, value in zip(("name", "email"), person(series.cover.author), strict=True):
            git("config", f"user.{key}", value)
        files = git("format-patch", *options, "-o", f"mail-{name}", f"{start}..refs/heads/{name}")
        # git tells cover letters apart only by the second in which it writes them.
        mails = [decode((git.path / file).read_bytes()) for file in files.splitlines()]
        return [re.sub(r"<cover\.(?=\d+\.git\.)", f"<cover.{name}.", mail) for mail in mails]

    def stat(self, diff: str) -> str:
        return self.git("apply", "--stat", "--summary", stdin=diff)

    def thread(self, name: str) -> dict[str, str]:
        """Each mail, by the name of its file."""
        patches, start = self.stack[name].patches, self.beneath(name)
        tip, below = self.commit(name, start)
        texts, mails = self.format_patch(name, start, tip), {}
        if len(patches) == 1:
            below[0] += self.letter(name)
        else:
            whole = "".join(patch.diff for patch in patches)
            mails[COVER] = texts.pop(0) + ("" if self.has_source else f"{self.stat(whole)}\n")
        for number, (patch, text, note) in enumerate(zip(patches, texts, below, strict=True), 1):
            message, _, diff = text.partition("\n---\n")
            diff = diff or f"{self.stat(patch.diff)}\n{patch.diff}\n"
            mails[f"{number:04}-{patch.slug}.patch"] = f"{headed(message)}---\n{note}{diff}"
        return {file: declared(text) for file, text in mails.items()}


class FirmwareWriter(Writer):
    def find_source(self, stack: dict[str, Series]) -> dict[str, Series]:
        return stack

    def release(self) -> str:
        return opensbi.BASE

    def recipients(self, series: Series) -> list[str]:
        return [f"--to={opensbi.LIST}"]

    def needs(self, name: str) -> list[str]:
        return []

    def stat(self, diff: str) -> str:
        """git would list a file once for each patch."""
        files: dict[str, str] = {}
        for header, hunks in re.findall(r"(?ms)^(diff --git .*?)(^@@.*?)(?=^diff --git |\Z)", diff):
            files[header] = files.get(header, "") + hunks
        return super().stat("".join(header + hunks for header, hunks in sorted(files.items())))


def headed(message: str) -> str:
    """A mail up to its '---' line. Without a changelog, the empty line after the headers stays."""
    headers, _, body = message.partition("\n\n")
    return f"{headers.rstrip()}\n\n{body.rstrip()}" + "\n" * bool(body.strip())


def declared(mail: str) -> str:
    """git names a character set only if a commit's own message needs one."""
    headers, _, body = mail.partition("\n\n")
    return mail if "\nContent-Type:" in headers or body.isascii() else f"{headers}\n{MIME}\n{body}"


def write_mbox(
    tree: Tree, names: Sequence[str], target: Path, sender: Sender | None = None
) -> list[str]:
    """Fill `target`/<series>/, and write the same thread to `target`/<series>.mbox.

    The cover letter is no *.patch, as git am stops at one. Returns what the sender has left to do.
    """
    needed = tree.catalog.with_dependencies(names)
    stack = {name: series for name, series in tree.store.series.items() if name in needed}
    with tempfile.TemporaryDirectory() as scratch:
        writer = Writer(tree, stack, sender or Sender(), Git(Path(scratch)))
        chosen = [name for name in stack if name in names]
        threads = {name: writer.thread(name) for name in chosen if writer.stack[name].patches}
    save(target, chosen, threads)
    return writer.advice


def write_firmware_mbox(tree: Tree, target: Path, sender: Sender) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        writer = FirmwareWriter(tree, {opensbi.NAME: opensbi.series()}, sender, Git(Path(scratch)))
        save(target, [opensbi.NAME], {opensbi.NAME: writer.thread(opensbi.NAME)})


def save(target: Path, outdated: list[str], threads: dict[str, dict[str, str]]) -> None:
    with uninterrupted():
        for name in outdated:
            cache.remove(target / name)
            (target / f"{name}.mbox").unlink(missing_ok=True)
        for name, mails in threads.items():
            (target / name).mkdir(parents=True)
            for file, text in mails.items():
                (target / name / file).write_bytes(encode(text))
            whole = "".join(f"{quoted(text)}\n" for text in mails.values())
            (target / f"{name}.mbox").write_bytes(encode(whole))
