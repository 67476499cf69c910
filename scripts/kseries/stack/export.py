# SPDX-License-Identifier: GPL-2.0
"""Turn the commits in linux/ back into the stored series."""

import re
from dataclasses import replace

from ..host import Failure, say, uninterrupted
from ..host.git import Git
from .store import COVER, ORDER, ORDER_HEAD, File, Patch, Series, Store
from .tree import BOTH_CHANGED, MARKER, Tree, apply_patch, assemble

DIFF = ("diff-tree", "-r", "--no-renames")


def changes(git: Git, old: str, new: str) -> tuple[list[str], str]:
    """The files that `new` adds, and its diff for all the others."""
    added = git(*DIFF, "--name-only", "--diff-filter=A", old, new).splitlines()
    hunks = git(*DIFF, "--patch", "--diff-filter=a", old, new)
    return added, re.sub(r"^index [0-9a-f]+\.\.[0-9a-f]+( \d+)?\n", "", hunks, flags=re.MULTILINE)


def read_commit(git: Git, commit: str) -> Patch:
    author, subject, body = git("log", "-1", "--format=%an <%ae>%n%s%n%b", commit).split("\n", 2)
    origin = f'commit {commit[:12]} ("{subject}")'
    if re.match("(fixup|squash|amend)! ", subject):
        raise Failure(f"fold {origin} in first: git -C linux rebase -i --autosquash base")
    if re.search(r"^(---|diff -|Index: )", body, re.MULTILINE):
        raise Failure(f"git am would cut the message of {origin} at a line that looks like a diff")
    body = body.rstrip("\n") + "\n" if body.strip() else ""
    added, hunks = changes(git, f"{commit}^", commit)
    creations = git(*DIFF, "--patch", "--diff-filter=A", f"{commit}^", commit)
    return Patch(author, subject, body, added, hunks, origin, creations)


def read_series(git: Git, base: str) -> list[tuple[str, Series]]:
    """The series between `base` and HEAD."""
    stack: list[tuple[str, Series]] = []
    for commit in git("rev-list", "--reverse", f"{base}..HEAD").split():
        patch = read_commit(git, commit)
        marker = re.search(rf"\n?^{MARKER}(\S+)\n\Z", patch.body, re.MULTILINE)
        if marker and not patch.diff:
            stack.append((marker[1], Series(replace(patch, body=patch.body[: marker.start()]), [])))
        elif stack and patch.diff:
            stack[-1][1].patches.append(patch)
        else:
            raise Failure(
                f"{patch.origin} is out of place: each series is an empty commit whose "
                f"message ends in '{MARKER}<name>', followed by patches"
            )
    return stack


def read_stack(tree: Tree) -> dict[str, Series]:
    git = tree.git
    if git("branch", "--show-current") == "" or (tree.path / ".git" / "rebase-apply").exists():
        raise Failure("linux/ is not at the tip of a branch: finish or abort the rebase first")
    if dirty := tree.uncommitted():
        raise Failure(f"commit or stash the changes in linux/ first: {' '.join(dirty[:5])}")
    if git("rev-list", "--merges", "base..HEAD") or git("rev-list", "HEAD..base"):
        raise Failure("linux/ must hold a straight line of commits on top of the tag 'base'")

    stack = read_series(git, "base")
    found = [name for name, _ in stack]
    if found != tree.catalog.names:
        raise Failure(
            f"linux/ holds the series {' '.join(found) or '(none)'}, but Kconfig declares "
            f"{' '.join(tree.catalog.names)}. Only the whole stack can be exported."
        )
    return dict(stack)


def replay(tree: Tree, stack: dict[str, Series], name: str) -> None:
    """Rewrite a series' hunks as they are on the base plus its dependencies."""
    before, where = tree.git.id("base^{tree}"), f"the base with only what {name} depends on"
    for other in tree.catalog.with_dependencies([name]):
        for patch in stack[other].patches:
            after = apply_patch(tree.git, before, patch, where)
            if other == name:
                patch.hunks = changes(tree.git, before, after)[1]
            before = after


def stored_form(tree: Tree) -> Store:
    """What the project would hold after an export."""
    stack = read_stack(tree)
    files: dict[str, File] = {}
    for name, series in stack.items():
        replay(tree, stack, name)
        order = [f"{patch.slug}.patch" for patch in series.patches]
        if len(set(order)) != len(order):
            raise Failure(f"two patches of {name} have the same subject; reword one")
        texts = {ORDER: ORDER_HEAD + "".join(line + "\n" for line in order)}
        texts[COVER] = series.cover.stored()
        texts.update(zip(order, (patch.stored() for patch in series.patches), strict=True))
        files |= {f"patches/{name}/{file}": File(text, False) for file, text in texts.items()}
        for patch in series.patches:
            for path in patch.creates:
                if not (tree.path / path).is_file():
                    raise Failure(f"{patch.origin} creates {path}, which a later patch removes")
                files[path] = File.read(tree.path / path)

    store = Store(tree.catalog, files.get)
    rebuilt = assemble(tree.git, store, tree.catalog.names)
    if differing := tree.git(*DIFF, "--name-only", rebuilt, "HEAD"):
        raise Failure(f"the stored series would not give these files back:\n{differing}")
    return store


def export(tree: Tree) -> None:
    if not tree.path.exists():
        raise Failure("there is no linux/ to export; 'make tree' assembles it")
    with tree.locked():
        if tree.store_changed() and not tree.rebased():
            stale = "linux/ is older than the stored series and has nothing new: run 'make tree'"
            raise Failure(BOTH_CHANGED if tree.has_work() else stale)
        store = stored_form(tree)
        with uninterrupted():
            store.replace(tree.project, tree.store)
            tree.store = store
            tree.mark_in_step(tree.git)
    say(f"Exported {len(store.patches())} patches in {len(store.series)} series.")
