# SPDX-License-Identifier: GPL-2.0
"""What users bring of their own: a tree for apply and unapply, and the files for deb."""

import gzip
import lzma
import re
import shutil

from kseries.host import write_if_changed

from .toy import Toy, edit, snapshot


def one_line(path, number, old, new):
    header = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n"
    lines = [f" line {n}\n" for n in range(number - 2, number + 3)]
    lines[2] = f"-{old}\n+{new}\n"
    return f"{header}@@ -{number - 2},5 +{number - 2},5 @@\n{''.join(lines)}"


class OwnTree(Toy):
    def setUp(self):
        super().setUp()
        self.write_series()
        self.theirs = f"LINUX={self.source}"

    def test_apply_takes_a_series_with_its_dependencies(self):
        self.make("apply", self.theirs, "SERIES=one-more")
        self.assertIn("changed by one-more", (self.source / "drivers/new.c").read_text())
        self.assertNotIn("changed by two", (self.source / "core.c").read_text())

    def test_apply_follows_menuconfigs_choice(self):
        (self.project / ".config").write_text("# CONFIG_ONE is not set\n")
        self.make("apply", self.theirs)
        self.assertIn("changed by two", (self.source / "core.c").read_text())
        self.assertFalse((self.source / "drivers").exists())

    def older(self, release, *backported):
        version, level = release.split(".")
        (self.source / "Makefile").write_text(f"VERSION = {version}\nPATCHLEVEL = {level}\n")
        write_if_changed(self.project / "backports/series", "\r\n".join(backported))

    def test_apply_takes_a_backport_in_place_of_a_hunk(self):
        self.older("0.8", "one", "two", "one-more")
        edit(self.source / "core.c", "line 25", "an older kernel")
        before = snapshot(self.source)
        said = self.start("make", "apply", self.theirs).communicate()[0]
        name = re.search(r"do not fit:\s+core.c (\w+)", said)[1]

        def backport(release, hunk):
            text = f"Why.\n\nWithout: core.c {hunk}\n\n"
            text += one_line("core.c", 25, "an older kernel", f"for {release}")
            path = self.project / f"backports/{release}/two-Change-the-core.patch"
            write_if_changed(path, text.replace("\n", "\r\n"))

        backport("0.7", name)
        self.refuses(["apply", self.theirs], "two-Change-the-core.patch", "core.c")
        backport("0.10", "12345678")
        self.refuses(["apply", self.theirs], "out of date", "no hunk 12345678")
        for release in ("0.10", "0.8"):
            backport(release, name)
            self.make("apply", self.theirs)
            self.assertIn(f"line 24\nfor {release}\n", (self.source / "core.c").read_text())
        self.make("unapply", self.theirs)
        self.assertEqual(snapshot(self.source), before)

        edit(self.source / "core.c", "line 27", "a vendor's change")
        self.assertIn("two-Change-the-core.patch differ", self.make("apply", self.theirs))
        self.assertIn("for 0.8\nline 26\na vendor's", (self.source / "core.c").read_text())

    def test_a_backport_changes_a_new_file_and_is_passed_over_where_it_does_not_fit(self):
        self.older("0.8", "one", "two", "one-more")
        before = snapshot(self.source)
        text = one_line("drivers/new.c", 20, "line 20", "an older call")
        text += one_line("core.c", 15, "gone from this tree", "never seen")
        write_if_changed(self.project / "backports/0.8/one-Add-a-driver.patch", text)
        self.make("apply", self.theirs)
        self.assertIn("an older call", (self.source / "drivers/new.c").read_text())
        self.assertEqual(snapshot(self.source)["core.c"], snapshot(self.linux)["core.c"])
        self.make("unapply", self.theirs)
        self.assertEqual(snapshot(self.source), before)

    def test_with_less_context_the_patch_goes_before_its_backport(self):
        self.older("0.8", "one", "two", "one-more")
        text = one_line("core.c", 26, "line 26", "an older call")
        text = text.replace("line 25", "changed by two")
        write_if_changed(self.project / "backports/0.8/two-Change-the-core.patch", text)
        edit(self.source / "core.c", "line 28", "a vendor's change")
        self.make("apply", self.theirs)
        self.assertIn("changed by two\nline 26\n", (self.source / "core.c").read_text())

    def test_apply_names_the_series_without_a_backport(self):
        self.older("0.8", "one")
        said = self.make("apply", self.theirs)
        self.assertIn("no backport to Linux 0.8, and were left out: two one-more", said)
        self.assertNotIn("changed by two", (self.source / "core.c").read_text())
        said = self.make("apply", self.theirs, "SERIES=one-more")
        self.assertIn("are untested there: one-more", said)
        edit(self.source / "core.c", "line 25", "an older kernel")
        self.refuses(["apply", self.theirs, "SERIES=two"], "two has no backport to Linux 0.8")

    def test_apply_says_when_the_context_differs(self):
        edit(self.source / "core.c", "line 27", "a stable fix")
        self.assertIn("two-Change-the-core.patch differ", self.make("apply", self.theirs))
        self.assertIn("changed by two\nline 26\na stable fix", (self.source / "core.c").read_text())

    def test_deb_refuses_what_it_cannot_build(self):
        self.refuses(["deb"], "make deb CONFIG=file")
        config = self.top / "my config"
        self.refuses(["deb", f"CONFIG={config}"], "no such file")
        for data, more, words in (
            (b"hello", [], "not a kernel configuration"),
            (b"\x1f\x8b\x08", [], "damaged archive"),
            (lzma.compress(b"CONFIG_X86=y\n")[:-9], [], "damaged archive"),
            (lzma.compress(b"CONFIG_X86=y\r\n"), [], "is for x86"),
            (gzip.compress(b"CONFIG_X86=y\n"), [], "is for x86"),
            (b"\xef\xbb\xbfCONFIG_ARM64=y\r\n", ["ARCH=riscv"], "is for arm64, but ARCH=riscv"),
            (b"CONFIG_RISCV=y\nCONFIG_ARCH_RV32I=y\n", [], "is for riscv32"),
            (b'CONFIG_INITRAMFS_SOURCE="/x"\n', [], "CONFIG_INITRAMFS_SOURCE"),
        ):
            config.write_bytes(data)
            self.refuses(["deb", f"CONFIG={config}", *more], words)
        config.write_bytes(b"CONFIG_RISCV=y\n")
        self.refuses(["deb", f"CONFIG={config}", f"LSMOD={config}"], "names no module")

    def test_apply_is_all_or_nothing(self):
        edit(self.source / "core.c", "line 25", "a newer kernel")
        before = snapshot(self.source)
        self.refuses(["apply", self.theirs], "two-Change-the-core.patch", "core.c")
        self.assertEqual(snapshot(self.source), before)
        edit(self.source / "core.c", "a newer kernel", "line 25")
        self.make("apply", self.theirs)
        self.assertEqual(snapshot(self.source), snapshot(self.linux))

    def test_a_second_apply_changes_nothing(self):
        self.make("apply", self.theirs)
        mtime = (self.source / "core.c").stat().st_mtime_ns
        self.assertIn("already applied", self.make("apply", self.theirs))
        self.assertIn("already applied", self.make("apply", self.theirs, "SERIES=one"))
        shutil.rmtree(self.source / ".applied-series")
        self.assertIn("already applied", self.make("apply", self.theirs))
        self.assertEqual((self.source / "core.c").stat().st_mtime_ns, mtime)

    def test_apply_adds_series_and_updates_them(self):
        self.make("apply", self.theirs, "SERIES=one")
        edit(self.project / "drivers/new.c", "line 30", "a newer release")
        self.make("apply", self.theirs, "SERIES=two")
        self.assertIn("a newer release", (self.source / "drivers/new.c").read_text())
        self.assertIn("changed by two", (self.source / "core.c").read_text())

    def test_unapply_gives_the_tree_back(self):
        edit(self.source / "core.c", "line 27", "a stable fix")
        before = sorted(self.source.rglob("*")), snapshot(self.source)
        self.refuses(["unapply", self.theirs], "none of the chosen series")
        self.make("apply", self.theirs)
        edit(self.project / "drivers/new.c", "line 30", "a newer release")
        self.assertIn(": one one-more", self.make("unapply", self.theirs, "SERIES=one"))
        self.assertIn("changed by two", (self.source / "core.c").read_text())
        self.make("unapply", self.theirs)
        self.assertEqual((sorted(self.source.rglob("*")), snapshot(self.source)), before)

    def test_unapply_keeps_the_users_edits(self):
        self.make("apply", self.theirs)
        edit(self.source / "drivers/new.c", "line 20", "my work")
        before = snapshot(self.source)
        for command in ("unapply", "apply"):
            self.refuses([command, self.theirs], "series one cannot be taken out", "drivers/new.c")
        self.assertEqual(snapshot(self.source), before)

    def test_a_patch_that_the_tree_had_stays(self):
        edit(self.source / "core.c", "line 25", "changed by two")
        before = snapshot(self.source)
        self.assertIn("the series two already", self.make("apply", self.theirs))
        self.make("unapply", self.theirs)
        self.assertEqual(snapshot(self.source), before)
