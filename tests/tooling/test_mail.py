# SPDX-License-Identifier: GPL-2.0
"""mbox: on the base, without its source, and on a sender's own tree."""

import email.policy
import mailbox
import shutil

from .toy import Toy, edit, snapshot

STAND_IN = "Nobody <nobody@invalid>"
ME = "Tëst <test@invalid>"
GET_MAINTAINER = f"""#!/bin/sh
grep -q '^+changed by two' || exit 0
case "$*" in
*--nom*) echo list@invalid ;;
*) printf '%s\\n' '"Last, First" <keeper@invalid>' '{STAND_IN}' ;;
esac
"""


class Mail(Toy):
    def setUp(self):
        super().setUp()
        self.write_series()
        edit(self.linux / "MAINTAINERS", "line 15\n", f"line 15\nM:\t{STAND_IN}\n")
        self.git("commit", "-am", "one-more: Name a maintainer", f"--author={STAND_IN}")
        self.make("export")
        (self.project / "MAINTAINERS").write_text(f"M:\t{STAND_IN}\n")
        self.theirs = f"LINUX={self.source}"

    def in_theirs(self, *args):
        return self.git(*args, cwd=self.source)

    def commit_theirs(self, subject):
        for command in (["init"], ["add", "."], ["commit", "-m", subject]):
            self.in_theirs(*command)
        return self.in_theirs("rev-parse", "HEAD")

    def am(self, *series, options=()):
        for name in series:
            self.in_theirs("am", *options, *sorted(self.project.glob(f"out/mbox/{name}/*.patch")))

    def thread(self, name):
        box = mailbox.mbox(self.project / f"out/mbox/{name}.mbox", create=False)
        self.addCleanup(box.close)
        return [
            email.message_from_bytes(one.as_bytes(), policy=email.policy.default) for one in box
        ]

    def text(self, name, number=0):
        return self.thread(name)[number].get_content()

    def add_trailers(self, trailers):
        path = self.project / "patches/two/two-Change-the-core.patch"
        edit(path, "\n\n---\n", f"\n\nWhy.\n\n{trailers}\n---\n")

    def test_mbox_needs_no_kernel_and_applies_with_git_am(self):
        tree = self.git("rev-parse", "HEAD^{tree}")
        shutil.rmtree(self.linux)
        self.tarball.unlink()
        output = self.make("mbox", "SIGNOFF=1")
        self.assertIn("no blob ids", output)
        self.assertIn("AUTHOR=me makes you the author", output)
        self.assertIn("2 files changed", self.text("one-more"))
        self.commit_theirs("base")
        self.am("one", "two", "one-more")
        self.assertEqual(self.in_theirs("rev-parse", "HEAD^{tree}"), tree)
        self.assertEqual(
            self.in_theirs("log", "-1", "--format=%an%n%b", "HEAD~3"),
            f"Tëst\nThé body.\n\nAssisted-by: LLM\nSigned-off-by: {ME}",
        )

    def test_mbox_is_one_thread(self):
        self.make("mbox")
        cover, first, second = self.thread("one-more")
        self.assertEqual(cover["Subject"], "[PATCH 0/2] Cover of one-more")
        self.assertIn(
            'Linux 1.0, and on these series in this order: "Cover of', cover.get_content()
        )
        self.assertIn("one-more", cover["Message-ID"])
        self.assertEqual({first["In-Reply-To"], second["In-Reply-To"]}, {cover["Message-ID"]})
        self.assertNotEqual(first["Message-ID"], second["Message-ID"])
        self.assertIsNone(first["To"])

    def test_one_patch_has_no_cover_letter(self):
        self.make("mbox")
        (patch,) = self.thread("one")
        self.assertEqual(patch["Subject"], "[PATCH] one: Add a driver")
        self.assertIn("LLM\n---\nWhy.\n\nBased on Linux 1.0.\n\n core.c ", patch.get_content())

    def test_a_changelog_line_starts_no_mail(self):
        self.add_trailers("From now on.\n>From a quote.")
        self.make("mbox")
        self.assertEqual(len(self.thread("two")), 1)
        self.commit_theirs("base")
        self.in_theirs("am", "--patch-format=mboxrd", self.project / "out/mbox/two.mbox")
        self.assertIn("\nFrom now on.\n>From a quote.", self.in_theirs("log", "-1", "--format=%b"))

    def test_a_note_gets_its_character_set(self):
        self.add_trailers("Mail-note: Möre.")
        self.make("mbox")
        self.assertIn("Möre.", self.text("two"))

    def test_no_changelog_still_ends_the_headers(self):
        self.make("mbox")
        (patch,) = self.project.glob("out/mbox/two/*.patch")
        self.assertIn("Change the core\n\n---\n", patch.read_text())

    def test_recipients_follow_the_diff(self):
        (self.source / "scripts").mkdir()
        (self.source / "scripts/get_maintainer.pl").write_text(GET_MAINTAINER)
        (self.source / "scripts/get_maintainer.pl").chmod(0o755)
        self.commit_theirs("base")
        args = ["mbox", "RECIPIENTS=1", "TOOLCHAIN=host", self.theirs]
        self.make(*args, "SERIES=two")
        (patch,) = self.thread("two")
        self.assertEqual(patch["To"], '"Last, First" <keeper@invalid>')
        self.assertEqual(patch["Cc"], "list@invalid")
        self.refuses([*args, "SERIES=one"], "names nobody for To")

    def test_no_mail_of_an_earlier_run_stays(self):
        self.make("mbox")
        self.git("commit", "--amend", "-m", "one-more: New words")
        self.make("export")
        self.make("mbox")
        (last,) = self.project.glob("out/mbox/one-more/0002-*")
        self.assertIn("New-words", last.name)

    def test_blob_ids_let_git_am_merge(self):
        self.make("mbox")
        self.commit_theirs("base")
        edit(self.source / "core.c", "line 23", "a newer kernel")
        self.commit_theirs("newer")
        self.assertRaises(AssertionError, self.am, "two")
        self.in_theirs("am", "--abort")
        self.am("two", options=["-3"])
        self.assertIn("newer kernel\nline 24\nchanged by two", (self.source / "core.c").read_text())

    def test_the_sender_becomes_author_and_maintainer(self):
        self.assertNotIn("Note", self.make("mbox", "AUTHOR=me", "SIGNOFF=1"))
        patch = self.thread("one-more")[2]
        self.assertEqual(patch["From"], ME)
        self.assertIn(f"\n+M:\t{ME}\n", patch.get_content())
        self.assertNotIn("Nobody", (self.project / "out/mbox/one-more.mbox").read_text())
        self.refuses(["mbox", "AUTHOR=you"], "stored, me")
        edit(self.top / "gitconfig", "Tëst", "Last, First")
        self.make("mbox", "AUTHOR=me")
        self.assertEqual(self.thread("one-more")[2]["From"], '"Last, First" <test@invalid>')

    def test_a_second_version(self):
        (self.project / "changes").mkdir()
        (self.project / "changes/one-more.txt").write_bytes("- Nëw $(words)\r\n".encode())
        self.assertIn("write changes/one.txt", self.make("mbox", "V=2", "PREFIX=RFC"))
        cover = self.thread("one-more")[0]
        self.assertEqual(cover["Subject"], "[RFC PATCH v2 0/2] Cover of one-more")
        self.assertIn("Changes since v1:\n- Nëw $(words)\n", cover.get_content())
        for bad in ("RFC\nBcc: x", "$(shell echo RFC)", "[RFC]"):
            self.refuses(["mbox", f"PREFIX={bad}"], "PREFIX takes words")
        (self.project / "changes/one.txt").write_text("- New", encoding="utf-16")
        self.refuses(["mbox", "V=2"], "changes/one.txt is not UTF-8")
        self.env |= {"PREFIX": "/usr/local", "V": "3", "LINUX": "/nowhere"}
        self.make("mbox")
        self.assertEqual(self.thread("one-more")[0]["Subject"], "[PATCH 0/2] Cover of one-more")

    def test_notes_go_below_the_line(self):
        self.add_trailers('Mail-same-fix: "Their fix"\nMail-inferred: abcdef\nMail-note: More.')
        output = self.make("mbox", "SERIES=two")
        self.assertIn('two 1: answer "Their fix" with a test report', output)
        above, below = self.text("two").split("\n---\n")
        self.assertEqual(above.strip(), "Why.")
        for words in ('fixed by "Their fix"', "abcdef is inferred", "More."):
            self.assertIn(words, below)

    def test_tags_are_checked_against_their_history(self):
        first = self.commit_theirs("First")[:12]
        edit(self.source / "core.c", "line 23\n", "only context\n")
        other = self.commit_theirs("Other")[:12]
        tags = f'Fixes: {first} ("First")\nFixes: {other} ("Other")\n'
        self.add_trailers(f"{tags}Mail-inferred: {first}\nMail-inferred: {other}")
        self.assertIn(f"to its tag {other}", self.make("mbox", self.theirs))
        self.assertIn(f"{other} is inferred", self.text("two"))
        self.assertNotIn(f"{first} is inferred", self.text("two"))
        edit(self.project / "patches/two/two-Change-the-core.patch", '"First"', '"Wrong"')
        self.refuses(["mbox", self.theirs], f'{first} is not "Wrong"')

    def test_mail_for_their_head(self):
        self.refuses(["mbox", self.theirs], "not the top of a git tree")
        edit(self.source / "core.c", "line 5\n", "a newer kernel\n")
        edit(self.source / "core.c", "line 25", "changed by two")
        head = self.commit_theirs("Newer")
        before = snapshot(self.source, skip=())
        output = self.make("mbox", self.theirs)
        self.assertEqual(snapshot(self.source, skip=()), before)
        self.assertIn('left "two: Change the core" out', output)
        self.assertNotIn("out/mbox/two/", output)
        self.assertIn(f"\nbase-commit: {head}\n", self.text("one"))
        self.assertEqual(self.text("one-more").count("\nprerequisite-patch-id: "), 1)
        self.am("one", "one-more")
        self.assertEqual(list(self.project.glob("out/rebase/[!.]*")), [])

    def test_a_conflict_leaves_a_rebase(self):
        edit(self.source / "core.c", "line 25", "a newer kernel")
        self.commit_theirs("Newer")
        before = snapshot(self.source, skip=())
        for _ in range(2):
            self.refuses(["mbox", self.theirs], '"two: Change the core" conflicts in core.c')
        (work,) = self.project.glob("out/rebase/[!.]*")
        self.git("rebase", "--abort", cwd=work)
        self.git("branch", "mine", cwd=work)
        self.refuses(["mbox", self.theirs], "conflicts in core.c")
        self.git("rev-parse", "mine", cwd=work)
        self.git("checkout", "--theirs", "core.c", cwd=work)
        self.git("add", "core.c", cwd=work)
        self.git("-c", "core.editor=true", "rebase", "--continue", cwd=work)
        for _ in range(2):
            self.make("mbox", self.theirs)
        self.assertIn("\n-a newer kernel\n+changed by two\n", self.text("two"))
        self.assertEqual(snapshot(self.source, skip=()), before)
