# SPDX-License-Identifier: GPL-2.0
"""git, for plumbing whose output must not depend on the user's configuration."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from email.utils import parseaddr
from pathlib import Path

from . import Failure, capture, read_source

# One date for every commit that the tooling makes: equal input gives equal commit ids.
DATE = "2026-01-01T00:00:00Z"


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

    def commit(self, tree: str, parent: str, author: str, message: str) -> str:
        name, email = parseaddr(author)
        env = dict(self.env)
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email, f"GIT_{role}_DATE": DATE}
        parents = ["-p", parent] if parent else []
        return Git(self.path, env)("commit-tree", tree, *parents, stdin=message).strip()

    @contextlib.contextmanager
    def index(self, revision: str) -> Iterator[Git]:
        """This repository with a scratch index that starts as `revision`."""
        with tempfile.TemporaryDirectory() as scratch:
            git = Git(self.path, {**self.env, "GIT_INDEX_FILE": f"{scratch}/index"})
            git("read-tree", revision)
            yield git
