# SPDX-License-Identifier: GPL-2.0
"""tree and export."""

import hashlib
import shutil
import tarfile

from kseries.stack.catalog import Catalog
from kseries.stack.tree import Tree

from .toy import Toy, edit, snapshot

LOG = ("log", "--format=%T %an <%ae> %B")


class Series(Toy):
    def setUp(self):
        super().setUp()
        self.write_series()

    def test_round_trip_is_byte_identical(self):
        stored, history = snapshot(self.project), self.git(*LOG)
        shutil.rmtree(self.linux)
        self.make("tree")
        self.assertEqual(self.git(*LOG), history)
        self.make("export")
        self.assertEqual(snapshot(self.project), stored)

    def test_new_files_are_stored_once_in_their_last_state(self):
        self.assertIn("changed by one-more", (self.project / "drivers/new.c").read_text())
        patch = (self.project / "patches/one/one-Add-a-driver.patch").read_text()
        self.assertIn("Creates: drivers/new.c\n", patch)
        self.assertNotIn("line 20", patch)
        self.assertNotIn("\nindex ", patch)

    def test_hunks_are_stored_for_the_series_own_base(self):
        patch = (self.project / "patches/two/two-Change-the-core.patch").read_text()
        self.assertIn("@@ -22,7 +22,7 @@", patch)

    def test_export_refuses_a_hidden_dependency(self):
        edit(self.linux / "core.c", "changed by two", "needs two")
        self.commit("one-more: Build on two")
        self.refuses(["export"], "Build on two", "only what one-more depends on")

    def test_a_joining_series_comes_with_what_it_joins(self):
        kconfig = "config A\n\tbool 'a'\nconfig B\n\tbool 'b'\n"
        kconfig += "config A_B\n\tdef_bool y\n\tdepends on A && B\n"
        (self.project / "Kconfig").write_text(kconfig)
        self.assertEqual(Catalog(self.project).select("a"), ["a"])
        self.assertEqual(Catalog(self.project).select("b a"), ["a", "b", "a-b"])

    def test_a_running_command_does_not_undo_an_export(self):
        running = Tree(self.project)
        self.git("commit", "--amend", "-m", "one-more: New words")
        self.make("export")
        running.update()
        self.assertIn("New words", self.git("log", "-1"))

    def test_export_refuses_a_partial_stack(self):
        self.git("reset", "--hard", "HEAD~2")
        self.refuses(["export"], "Only the whole stack")

    def test_export_refuses_unfinished_work(self):
        edit(self.linux / "core.c", "line 15", "edited")
        self.refuses(["export"], "commit or stash", "core.c")
        self.commit("fixup! two: Change the core")
        self.refuses(["export"], "--autosquash")
        self.git("checkout", "--detach", "HEAD~1")
        self.refuses(["export"], "not at the tip of a branch")

    def test_export_removes_a_reworded_patch(self):
        self.git("commit", "--amend", "-m", "one-more: New words")
        self.make("export")
        names = sorted(path.name for path in (self.project / "patches/one-more").iterdir())
        self.assertEqual(names, ["cover.txt", "one-more-New-words.patch", "series"])

    def test_export_keeps_a_file_that_is_in_the_way(self):
        (self.project / "drivers/mine.c").write_text("mine\n")
        (self.linux / "drivers/mine.c").write_text("theirs\n")
        self.commit("one-more: Add a file")
        self.refuses(["export"], "drivers/mine.c is in the way")

    def test_tree_follows_the_store_and_keeps_other_mtimes(self):
        mtime = (self.linux / "core.c").stat().st_mtime_ns
        edit(self.project / "drivers/new.c", "line 30", "edited in the project")
        self.refuses(["export"], "run 'make tree'")
        self.make("tree")
        self.assertIn("edited in the project", (self.linux / "drivers/new.c").read_text())
        self.assertEqual((self.linux / "core.c").stat().st_mtime_ns, mtime)

    def test_unexported_work_is_refused_and_kept(self):
        (self.linux / "notes").write_text("untracked\n")
        for command in ("tree", "mbox", "check"):
            self.refuses([command], "unexported work", "make export")
        self.make("clean")
        self.assertTrue((self.linux / "notes").exists())
        (self.linux / "notes").unlink()
        self.make("tree")

    def test_changes_on_both_sides_can_be_combined(self):
        edit(self.linux / "Kbuild", "line 15", "mine")
        self.commit("one-more: My work")
        edit(self.project / "drivers/new.c", "line 30", "theirs")
        for command in ("tree", "export"):
            self.refuses([command], "stored series have changed too", "branch mine")
        self.git("branch", "mine")
        self.git("reset", "--hard", "exported")
        self.make("tree")
        self.git("cherry-pick", "mine")
        self.make("export")
        self.assertIn("theirs", (self.project / "drivers/new.c").read_text())
        self.assertTrue((self.project / "patches/one-more/one-more-My-work.patch").exists())

    def test_a_patch_that_does_not_apply_is_named(self):
        patch = self.project / "patches/two/two-Change-the-core.patch"
        head = self.git("rev-parse", "HEAD")
        edit(patch, " line 24", " other text")
        self.refuses(["tree"], "two-Change-the-core.patch does not apply", "core.c")
        self.assertEqual(self.git("rev-parse", "HEAD"), head)
        shutil.rmtree(self.linux)
        self.refuses(["tree"], "two-Change-the-core.patch does not apply")
        self.assertFalse(self.linux.exists())
        edit(patch, " other text", " line 24")
        self.make("tree")

    def test_the_series_move_to_a_newer_kernel(self):
        edit(self.source / "core.c", "line 23", "a newer kernel")
        with tarfile.open(self.tarball, "w:xz") as tar:
            tar.add(self.source, self.source.name)
        pin = self.project / "patches/base"
        edit(pin, pin.read_text().split()[3], hashlib.sha256(self.tarball.read_bytes()).hexdigest())
        self.refuses(["tree"], "two-Change-the-core.patch does not apply")
        self.refuses(["export"], "older than the stored series")
        self.git(
            "rebase",
            "--keep-empty",
            "--onto",
            "base",
            self.git("rev-list", "--max-parents=0", "HEAD"),
        )
        self.make("export")
        shutil.rmtree(self.linux)
        self.make("tree")
        self.assertIn(
            "a newer kernel\nline 24\nchanged by two", (self.linux / "core.c").read_text()
        )

    def test_crlf_files_read_the_same(self):
        history = self.git(*LOG)
        for path in snapshot(self.project).keys() - {"Makefile"}:
            file = self.project / path
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
        shutil.rmtree(self.linux)
        self.make("tree")
        self.assertEqual(self.git(*LOG), history)
