# SPDX-License-Identifier: GPL-2.0
"""Move the series onto the head of the sender's own git tree, which is only read."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from ..host import Failure, cache, say
from ..host.git import Git
from .export import read_series
from .store import Series
from .tree import Tree, commit_series, identity

# A rebase needs a committer. The mail does not show it.
NOBODY = {"user.name": "rebase", "user.email": "rebase@invalid"}


@dataclass(frozen=True)
class Rebased:
    """`stack` applies to the commit `head` of the sender's repository `git`."""

    git: Git
    head: str
    stack: dict[str, Series]


def move(tree: Tree, git: Git, head: str) -> None:
    """Leave a rebase that has ended, or has stopped at a conflict."""
    try:
        git("rebase", "--merge", "--empty=drop", "--onto", head, tree.git.id("base"), "series")
    except Failure:
        if not git("ls-files", "--unmerged"):
            raise


def start(tree: Tree, theirs: Git, head: str, stack: dict[str, Series], work: Path) -> None:
    say(f"Rebasing onto {head[:12]} of {theirs.path}...")
    git = Git(work)
    git.borrow(theirs, tree.git)
    for key, value in (identity(tree.project) or NOBODY).items():
        git("config", key, value)
    git("update-ref", "refs/heads/series", commit_series(git, tree.git.id("base"), stack))
    git("checkout", "--quiet", "--detach", head)
    move(tree, git, head)


def is_unfinished(work: Path) -> bool:
    return (work / ".git/rebase-merge").exists()


def rebase(tree: Tree, stack: dict[str, Series], linux: Path) -> Rebased:
    """A scratch tree that the sender has had to work in stays, and later runs take its result."""
    theirs = Git(linux, user_config=True)
    head = theirs.id("HEAD^{commit}")
    if not head or not theirs.id("HEAD:Kbuild"):
        raise Failure(f"LINUX={linux} is not the top of a git tree of the kernel")
    tree.update()
    work = tree.project / "out/rebase" / cache.digest(head, stack)
    git, where = Git(work), shlex.quote(str(work))
    # After 'git rebase --abort', start again with whatever the sender has committed since.
    if work.exists() and not is_unfinished(work) and git("rev-list", "-1", f"HEAD..{head}"):
        move(tree, git, head)
    is_new = not work.exists()
    cache.produce(work, lambda target: start(tree, theirs, head, stack, target))
    if is_unfinished(work):
        files = git("diff", "--name-only", "--diff-filter=U").split()
        subject = git("log", "-1", "--format=%s", "REBASE_HEAD").strip() if files else ""
        conflict = (
            f'"{subject}" conflicts in {" ".join(files)}' if files else "a rebase has stopped"
        )
        raise Failure(
            f"{conflict}. No mail was written, and {linux} was not changed.\n"
            f"Finish this ordinary rebase, then run the same command again:\n"
            f"    cd {where}; git status; git rebase --continue"
        )
    if git("status", "--porcelain", "--untracked-files=no"):
        raise Failure(f"commit or drop the changes in {where} first")
    moved = dict(read_series(git, head))
    if list(moved) != list(stack):
        raise Failure(f"{where} has lost the empty commit that starts a series; delete that folder")
    if is_new:
        cache.remove(work)
    for name, series in stack.items():
        kept = {patch.subject for patch in moved[name].patches}
        for patch in series.patches:
            if patch.subject not in kept:
                why = "your tree has it already" + ", or you have skipped it" * (not is_new)
                say(f'Note: left "{patch.subject}" out of {name}: {why}.')
    return Rebased(theirs, head, moved)
