# SPDX-License-Identifier: GPL-2.0
"""The real series as mail, taken as a reviewer would take it."""

import contextlib
import io
import re

from kseries.commands import check
from kseries.harness.results import expect
from kseries.harness.suite import test
from kseries.host import Failure, cache, roots
from kseries.host.git import Git
from kseries.stack import notes
from kseries.stack.mail import Sender, write_mbox

from .older import unpack

ME = "A Sender <sender@example.org>"
AS_ME = ("-c", "user.name=A Sender", "-c", "user.email=sender@example.org")


def reviewers_tree(tree, folder):
    """git am needs only the files that it changes."""
    tree.update()
    tree.refuse_work()
    Git(folder)("clone", "-q", "--shared", "--sparse", "--branch=base", tree.path, "base")
    return Git(folder / "base")


def mails(folder, *series):
    return [path for name in series for path in sorted((folder / "mbox" / name).glob("*.patch"))]


def complaint(action, *args, **options):
    try:
        action(*args, **options)
    except Failure as error:
        return str(error)
    return ""


@test("mbox", needs="all")
def mbox_gives_tested_tree(bench):
    """git am of the mail on the base gives the tested tree."""
    tree = bench.tree
    with bench.sharing() as (_, folder):
        git = reviewers_tree(tree, folder)
        write_mbox(tree, tree.catalog.names, folder / "mbox")
        git(*AS_ME, "am", *mails(folder, *tree.catalog.names))
        log = ("log", "--format=%an <%ae>%n%B", "base..HEAD", "--", ".")
        yield expect("tree", git.id("HEAD^{tree}") == tree.git.id("HEAD^{tree}"))
        yield expect("authors and messages", git(*log) == notes.TRAILER.sub("", tree.git(*log)))


@test("mbox-review", full=True, needs="all")
def review(bench):
    """Signed mail passes checkpatch and b4, and 'git am -3' merges it where 'git am' fails."""
    tree = bench.tree
    with bench.sharing() as (_, folder):
        git = reviewers_tree(tree, folder)
        sender = Sender(ME, ME, version=2, prefix="RFC PATCH", changes={"tlb": "- Everything."})
        write_mbox(tree, tree.catalog.names, folder / "mbox", sender)
        program = check.CHECKPATCH.replace(" --no-signoff", "")
        problems = complaint(check.check_mail, tree, folder / "mbox", program)
        yield expect("checkpatch", not problems, problems)

        box = roots.tools("b4", mail=folder / "mbox")
        taken = box.shell("b4 --offline-mode am -m mm-fixes.mbox -o -", cwd="mail")
        count = len(tree.store.series["mm-fixes"].patches)
        yield expect("b4 am", taken.count(f"\nSigned-off-by: {ME}\n") == count)

        # A newer kernel has changed the first line of a hunk's context.
        path, line = re.search(r"(?m)^\+\+\+ b/(.*)\n@@ -(\d+)", taken).groups()
        git("sparse-checkout", "add", "--skip-checks", path.rpartition("/")[0])
        lines = (git.path / path).read_text().splitlines(keepends=True)
        lines[int(line) - 1] = "/* newer */\n"
        (git.path / path).write_text("".join(lines))
        git(*AS_ME, "commit", "-am", "Newer")
        yield expect("git am fails", complaint(git, *AS_ME, "am", stdin=taken))
        git(*AS_ME, "am", "--abort")
        problems = complaint(git, *AS_ME, "am", "-3", stdin=taken)
        yield expect("git am -3 merges", not problems, problems)


@contextlib.contextmanager
def older_tree(bench, release):
    """A git tree of Debian's newest kernel of that release."""
    with bench.sharing() as (_, folder):
        git = Git(folder / "linux")
        unpack(bench.tree, release, git.path)
        git("init")
        git("-c", "core.bigFileThreshold=1", "-c", "pack.compression=0", "add", "-f", ".")
        git(*AS_ME, "commit", "--quiet", "-m", f"Linux {release}")
        yield git, folder


def declare_rebase(release, clean, conflicting):
    def rebased(bench):
        tree, scratch = bench.tree, bench.out / "rebase"
        with older_tree(bench, release) as (git, folder):
            head, sender = git.id("HEAD"), Sender(linux=git.path)
            before = set(scratch.glob("*"))
            problem = complaint(write_mbox, tree, [conflicting], folder / "mbox", sender)
            left = [path for path in set(scratch.glob("*")) - before if path.is_dir()]
            stopped = len(left) == 1 and "rebase in progress" in Git(left[0])("status")
            yield expect(f"{conflicting} stops in a rebase", stopped, problem.split("\n")[0])
            for path in left:
                cache.remove(path)

            with contextlib.redirect_stderr(io.StringIO()):
                write_mbox(tree, [clean], folder / "mbox", sender)
            untouched = git.id("HEAD") == head and not git("status", "--porcelain")
            yield expect("their tree is untouched", untouched)
            based = f"\nbase-commit: {head}\n" in (folder / f"mbox/{clean}.mbox").read_text()
            problem = complaint(git, *AS_ME, "am", *mails(folder, clean))
            yield expect(f"{clean} applies to its base-commit", based and not problem, problem)

    rebased.__doc__ = f"'make mbox LINUX=dir' moves a series onto a git tree of Linux {release}."
    test(f"mbox-on-{release}", full=True, needs="all")(rebased)


declare_rebase("7.2", clean="kexec", conflicting="sse")
declare_rebase("6.18", clean="kexec", conflicting="sse")
