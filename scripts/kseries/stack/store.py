# SPDX-License-Identifier: GPL-2.0
"""The stored form of the series: patches/<series>/, and new files at their kernel paths."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..host import Failure, cache, encode, read_source, uninterrupted, write_if_changed
from ..host.git import Git
from .catalog import Catalog

ORDER = "series"
COVER = "cover.txt"
ORDER_HEAD = "# SPDX-License-Identifier: GPL-2.0\n"
FORMAT = re.compile(
    r"From: (?P<author>.+ <.+>)\nSubject: (?P<subject>.+)\n\n(?P<body>(?s:.*?))"
    r"(?:^---\n(?P<creates>(?:Creates: .+\n)*)(?P<hunks>(?s:.*)))?\Z",
    re.MULTILINE,
)
# The project's own top-level folders, where a kernel file cannot be kept.
RESERVED = {"scripts", "configs", "docs", "patches", "tests", "platform", "linux", "out"}


@dataclass(frozen=True)
class File:
    text: str
    executable: bool

    @staticmethod
    def read(path: Path) -> File:
        return File(read_source(path), bool(path.stat().st_mode & 0o100))

    def write(self, path: Path) -> None:
        write_if_changed(path, self.text)
        mode = path.stat().st_mode
        path.chmod(mode | 0o111 if self.executable else mode & ~0o111)

    def creation(self, path: str) -> str:
        """The diff that creates this file."""
        mode = "100755" if self.executable else "100644"
        diff = f"diff --git a/{path} b/{path}\nnew file mode {mode}\n"
        if not self.text:
            return diff
        lines = self.text.removesuffix("\n").split("\n")
        diff += f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n"
        diff += "".join(f"+{line}\n" for line in lines)
        return diff if self.text.endswith("\n") else diff + "\\ No newline at end of file\n"


@dataclass
class Patch:
    """A patch, or with neither hunks nor new files, a cover letter."""

    author: str
    subject: str
    body: str
    creates: list[str] = field(default_factory=list)
    hunks: str = ""
    # Filled in by Store: the file that holds it, and the diffs of its new files.
    origin: str = ""
    creations: str = ""

    @staticmethod
    def parse(text: str, origin: str) -> Patch:
        match = FORMAT.match(text)
        if not match:
            raise Failure(f"{origin} must start with 'From:' and 'Subject:' lines and an empty one")
        creates = [line.removeprefix("Creates: ") for line in (match["creates"] or "").splitlines()]
        for path in creates:
            parts = Path(path).parts
            if len(parts) < 2 or parts[0] in RESERVED or parts[0][0] in "./" or ".." in parts:
                raise Failure(f"{origin} creates {path}, which cannot be kept in the project")
        head = (match["author"], match["subject"], match["body"])
        return Patch(*head, creates, match["hunks"] or "", origin)

    def stored(self) -> str:
        text = f"From: {self.author}\nSubject: {self.subject}\n\n{self.body}"
        if self.creates or self.hunks:
            text += "---\n" + "".join(f"Creates: {path}\n" for path in self.creates) + self.hunks
        return text

    @property
    def slug(self) -> str:
        return re.sub(r"\W+", "-", self.subject, flags=re.ASCII).strip("-")[:72].rstrip("-")

    @property
    def diff(self) -> str:
        return self.hunks + self.creations

    @property
    def message(self) -> str:
        return f"{self.subject}\n\n{self.body}".rstrip("\n") + "\n"


@dataclass
class Series:
    cover: Patch
    patches: list[Patch]


def read_folder(folder: str, text: Callable[[str], str]) -> Series:
    order = [line.strip() for line in text(f"{folder}/{ORDER}").splitlines()]
    paths = [f"{folder}/{line}" for line in [COVER, *order] if line and line[0] != "#"]
    cover, *patches = [Patch.parse(text(path), path) for path in paths]
    return Series(cover, patches)


class Store:
    """All series. `find` gives the project's files by relative path, or None."""

    def __init__(self, catalog: Catalog, find: Callable[[str], File | None]) -> None:
        self.files: dict[str, File] = {}
        self.series: dict[str, Series] = {}

        def text(path: str) -> str:
            file = find(path)
            if not file:
                raise Failure(f"{path} is missing; 'git status' may say why")
            self.files[path] = file
            return file.text

        for name in catalog.names:
            folder = f"patches/{name}"
            # A series that has only been declared starts with its marker commit in linux/.
            if not find(f"{folder}/{ORDER}") and not find(f"{folder}/{COVER}"):
                continue
            self.series[name] = read_folder(folder, text)
        for patch in self.patches():
            for path in patch.creates:
                text(path)
        self.digest = cache.digest(sorted(self.files.items()), list(self.series))
        self._derive_creations()

    @staticmethod
    def read(project: Path, catalog: Catalog) -> Store:
        def find(path: str) -> File | None:
            return File.read(project / path) if (project / path).is_file() else None

        return Store(catalog, find)

    def patches(self, names: list[str] | None = None) -> list[Patch]:
        chosen = [one for name, one in self.series.items() if names is None or name in names]
        return [patch for series in chosen for patch in series.patches]

    def _derive_creations(self) -> None:
        """Walk back from the new files' final state to the one that they were created in."""
        ours = [path for patch in self.patches() for path in patch.creates]
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            for path in ours:
                self.files[path].write(scratch / path)
            for patch in reversed(self.patches()):
                patch.creations = "".join(
                    File.read(scratch / path).creation(path) for path in patch.creates
                )
                touched = [f"--include={path}" for path in ours if f" a/{path} " in patch.hunks]
                if touched:
                    what = f"{patch.origin} no longer matches a file that an earlier patch creates"
                    Git(scratch)("apply", "--reverse", *touched, stdin=patch.hunks, what=what)

    def replace(self, project: Path, old: Store) -> None:
        """Write this store over `old`, the one that is in the project now."""
        for path, file in self.files.items():
            there = project / path
            if path not in old.files and there.exists() and there.read_bytes() != encode(file.text):
                raise Failure(f"{path} is in the way: no patch names it. Move it, then try again.")
        with uninterrupted():
            for path, file in self.files.items():
                file.write(project / path)
            for path in old.files.keys() - self.files.keys():
                (project / path).unlink()
