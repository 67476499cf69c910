# SPDX-License-Identifier: GPL-2.0
"""git, for plumbing whose output must not depend on the user's configuration."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from . import Failure, capture, read_source, write_if_changed

# One date for every commit that the tooling makes: equal input gives equal commit ids.
DATE = "2026-01-01T00:00:00Z"


def person(author: str) -> tuple[str, str]:
    """The name and the address in "name <address>". git does not quote a comma in the name."""
    name, _, address = author.rpartition(" <")
    return name, address.removesuffix(">")


@dataclass(frozen=True)
class Git:
    path: Path
    env: Mapping[str, str] = field(default_factory=dict)
    user_config: bool = False

    def __call__(self, *args: str | Path, stdin: str = "", what: str = "") -> str:
        env = dict(os.environ)
        if not self.user_config:
            env = {key: value for key, value in env.items() if not key.startswith("GIT_")}
            env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
        # Never mistake an enclosing repository, such as the project's, for this one.
        env["GIT_CEILING_DIRECTORIES"] = str(self.path.absolute().parent)
        return capture(
            ["git", "-c", "core.quotePath=false", *args],
            cwd=self.path,
            env=env | dict(self.env),
            stdin=stdin,
            what=what,
        )

    def patch(self, patches: Iterable[Path]) -> None:
        """Apply patch files to a folder that is no repository."""
        for path in patches:
            self("apply", stdin=read_source(path), what=f"{path} does not fit the source")

    def id(self, revision: str) -> str:
        """The object that `revision` names, or "" if there is none."""
        try:
            return self("rev-parse", "--quiet", "--verify", revision).strip()
        except Failure:
            return ""

    def commit(self, tree: str, parent: str, author: str, message: str, date: str = DATE) -> str:
        name, email = person(author)
        env = dict(self.env)
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email, f"GIT_{role}_DATE": date}
        parents = ["-p", parent] if parent else []
        return Git(self.path, env)("commit-tree", tree, *parents, stdin=message).strip()

    def borrow(self, *others: Git) -> None:
        """Become a new repository that reads the objects of `others`, and never writes there."""
        self("init", "--quiet")
        folders = [one("rev-parse", "--path-format=absolute", "--git-common-dir") for one in others]
        homes = [Path(folder.removesuffix("\n")) for folder in folders]
        cuts = [read_source(home / "shallow") for home in homes if (home / "shallow").exists()]
        objects = "".join(f"{home}/objects\n" for home in homes)
        write_if_changed(self.path / ".git/objects/info/alternates", objects)
        if cuts:
            write_if_changed(self.path / ".git/shallow", "".join(cuts))

    def entries(self, *listing: str) -> dict[str, str]:
        """What ls-tree or ls-files says of each path."""
        lines = self(listing[0], "-z", *listing[1:]).split("\0")[:-1]
        return {path: meta for meta, _, path in (line.partition("\t") for line in lines)}

    def graft(self, tree: str, changes: Mapping[str, str]) -> str:
        """`tree` with these ls-tree entries. An empty string stands for no entry, or no tree."""
        entries = self.entries("ls-tree", tree) if tree else {}
        folders: dict[str, dict[str, str]] = {}
        for path, entry in changes.items():
            top, _, rest = path.partition("/")
            if rest:
                folders.setdefault(top, {})[rest] = entry
            else:
                entries[top] = entry
        for top, inside in folders.items():
            new = self.graft(entries.get(top, "").rpartition(" ")[2], inside)
            entries[top] = new and f"040000 tree {new}"
        listing = "".join(f"{entry}\t{name}\0" for name, entry in entries.items() if entry)
        return listing and self("mktree", "-z", "--missing", stdin=listing).strip()

    def patched(self, tree: str, diff: str, what: str) -> str:
        """The tree that `diff` makes of `tree`. An index of the whole kernel would be slow."""
        stat = self("apply", "--numstat", "-z", stdin=diff, what=what)
        paths = [line.split("\t")[2] for line in stat.split("\0")[:-1]]
        with tempfile.TemporaryDirectory() as scratch:
            index = Git(self.path, {**self.env, "GIT_INDEX_FILE": f"{scratch}/index"})
            index("update-index", "-z", "--index-info", stdin=self("ls-tree", "-z", tree, *paths))
            index("apply", "--cached", "--whitespace=nowarn", stdin=diff, what=what)
            after = index.entries("ls-files", "--stage")
        blobs = {path: "{} blob {}".format(*meta.split()) for path, meta in after.items()}
        return self.graft(tree, dict.fromkeys(paths, "") | blobs)
