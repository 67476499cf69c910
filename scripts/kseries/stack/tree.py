# SPDX-License-Identifier: GPL-2.0
"""linux/: the stored series as an ordinary git branch.

Tag `base` is the unpatched kernel. Tag `exported` is the commit that matched the
stored series when the two were last in step, and .git/stored-digest says what
the stored series were then. Together they tell which side has changed since.
"""

from pathlib import Path

from ..host import Failure, cache, say, uninterrupted, write_if_changed
from ..host.git import Git
from .base import Base
from .catalog import Catalog
from .store import Patch, Series, Store

MARKER = "Series: "
BOTH_CHANGED = """\
linux/ holds unexported work, and the stored series have changed too. Nothing was touched.
To combine them, commit your work in linux/, then:
    git -C linux branch mine && git -C linux reset --hard exported && make tree
and cherry-pick your commits from the branch 'mine'."""
UNEXPORTED = """\
linux/ holds unexported work. Nothing was touched.
Keep it: commit it in linux/ and run 'make export'.
Drop it: git -C linux stash --include-untracked && git -C linux reset --hard exported"""
applied: dict[tuple[Path, str, str], str] = {}


def apply_patch(git: Git, tree: str, patch: Patch, where: str) -> str:
    """Returns the resulting tree. Most series start with the same patches, so it is remembered."""
    key = git.path, tree, patch.diff
    if key not in applied:
        applied[key] = git.patched(tree, patch.diff, f"{patch.origin} does not apply to {where}")
    return applied[key]


def commit_series(git: Git, head: str, stack: dict[str, Series]) -> str:
    """Commit `stack` on top of `head`, touching no branch and no file."""
    tree = git.id(f"{head}^{{tree}}")
    for name, series in stack.items():
        message = f"{series.cover.message}\n{MARKER}{name}\n"
        head = git.commit(tree, head, series.cover.author, message)
        for patch in series.patches:
            tree = apply_patch(git, tree, patch, "the base and the patches before it")
            head = git.commit(tree, head, patch.author, patch.message)
    return head


def assemble(git: Git, store: Store, names: list[str]) -> str:
    """The series `names` on top of the base."""
    chosen = {name: series for name, series in store.series.items() if name in names}
    return commit_series(git, git.id("base"), chosen)


class Tree:
    def __init__(self, project: Path) -> None:
        self.project = project
        self.catalog = Catalog(project)
        self.base = Base.pinned(project)
        self.path = project / "linux"
        self.git = Git(self.path)
        self.store = Store.read(project, self.catalog)
        self.digest_file = self.path / ".git" / "stored-digest"

    def locked(self) -> cache.Lock:
        return cache.locked(self.project / "out" / "linux")

    def digest(self) -> str:
        return f"{self.base.sha256} {self.store.digest}\n"

    def store_changed(self) -> bool:
        if not self.digest_file.exists():
            raise Failure(f"{self.path} was not made by 'make tree'. Move it away first.")
        return self.digest_file.read_text() != self.digest()

    def rebased(self) -> bool:
        """Only patches/base has changed, and linux/ has been moved to that base by hand."""
        if self.digest_file.read_text().split()[1:] != [self.store.digest]:
            return False
        root = self.git("rev-list", "--max-parents=0", "HEAD").strip()
        return root == Git(self.base.repository()).id("base")

    def uncommitted(self) -> list[str]:
        status = self.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return [entry[3:] for entry in status.split("\0") if entry]

    def has_work(self) -> bool:
        return self.git.id("HEAD") != self.git.id("exported") or bool(self.uncommitted())

    def refuse_work(self) -> None:
        """For commands that use the stored series, and must not seem to include work in linux/."""
        if self.digest_file.exists() and self.has_work():
            raise Failure(UNEXPORTED)

    def mark_in_step(self, git: Git) -> None:
        git("tag", "--force", "exported", "HEAD")
        write_if_changed(git.path / ".git" / self.digest_file.name, self.digest())

    def _import(self, git: Git) -> None:
        head = assemble(git, self.store, self.catalog.names)
        with uninterrupted():
            git("checkout", "--quiet", "-B", "series", head)
            self.mark_in_step(git)

    def _create(self, target: Path) -> None:
        repository = self.base.repository()
        say("Assembling linux/...")
        # A local clone links or copies the objects: linux/ survives the loss of the cache.
        git = Git(target)
        git("clone", "--quiet", "--no-checkout", repository, ".")
        git("remote", "remove", "origin")
        for key, value in identity(self.project).items():
            git("config", key, value)
        self._import(git)

    def update(self) -> None:
        """Bring linux/ up to the stored series if those have changed. Work in it is kept."""
        with self.locked():
            if not self.path.exists():
                assembled = cache.produce(self.project / "out" / "new-linux", self._create)
                assembled.rename(self.path)
            if self.store_changed():
                # A command that has run for a while may be the one that is out of date.
                self.store = Store.read(self.project, self.catalog)
            if not self.store_changed():
                return
            if self.has_work() or self.git.id("series") not in ("", self.git.id("HEAD")):
                raise Failure(BOTH_CHANGED)
            say("Updating linux/ from the stored series...")
            if not self.digest_file.read_text().startswith(self.base.sha256):
                self.git(
                    "fetch", "--quiet", self.base.repository(), "+refs/tags/base:refs/tags/base"
                )
            self._import(self.git)

    def state(self, folder: str = "") -> str:
        """A value that changes whenever a source file in `folder` does."""
        files = [self.path / name for name in self.uncommitted() if name.startswith(folder)]
        edits = [(path, path.lstat().st_mtime_ns if path.exists() else 0) for path in files]
        return cache.digest(self.git.id(f"HEAD:{folder}"), edits)

    def checkout(self, names: list[str], target: Path) -> str:
        """Keep `target` as the base plus some stored series. Returns what state() would."""
        tree = self.git.id(assemble(self.git, self.store, names) + "^{tree}")
        self.extract(tree, target)
        return tree

    def extract(self, revision: str, target: Path) -> None:
        """Make `target` hold `revision`, writing only the files that differ."""
        target.mkdir(parents=True, exist_ok=True)
        env = {"GIT_INDEX_FILE": f"{target}.index", "GIT_WORK_TREE": str(target)}
        with cache.locked(target):
            Git(self.path, env)("read-tree", "--reset", "-u", revision)


def identity(project: Path) -> dict[str, str]:
    """user.name and user.email as git has them for the project, if it does."""
    git = Git(project, user_config=True)
    values = {key: git("config", "--default=", key).strip() for key in ("user.name", "user.email")}
    return values if all(values.values()) else {}
