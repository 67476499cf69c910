# SPDX-License-Identifier: GPL-2.0
"""A project whose base kernel is three files, driven through the real Makefile."""

import hashlib
import os
import shutil
import subprocess
import tarfile
import tempfile
import unittest
from pathlib import Path

from kseries.commands import VARIABLES
from kseries.host import PROJECT
from kseries.stack import catalog

LINES = "".join(f"line {n}\n" for n in range(1, 31))
KCONFIG = """config ONE
\tbool "one"
\tdefault y
config TWO
\tbool "two"
\tdefault y
config ONE_MORE
\tbool "one-more"
\tdepends on ONE
\tdefault y
"""


def snapshot(folder, skip=("linux", "out", "scripts", ".git", ".applied-series")):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {
        str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode & 0o100)
        for path in files
        if path.relative_to(folder).parts[0] not in skip
    }


def users_environment():
    """Without what the make that runs the tests was told, except where to get its tools."""
    outer = {*VARIABLES, "MAKEFLAGS", "MAKELEVEL", "MFLAGS"}
    outer -= {"XDG_CACHE_HOME", "MIRROR", "TARBALL", "TOOLCHAIN", "USE_CCACHE"}
    return {name: value for name, value in os.environ.items() if name not in outer}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


class Toy(unittest.TestCase):
    def setUp(self):
        self.top = Path(tempfile.mkdtemp(prefix="a toy "))
        self.addCleanup(shutil.rmtree, self.top)
        self.project = self.top / "my project"
        self.linux = self.project / "linux"
        self.source = self.top / "linux-1.0"
        self.tarball = self.top / "linux_1.0.orig.tar.xz"

        self.source.mkdir()
        for name in ("Kbuild", "MAINTAINERS", "core.c"):
            (self.source / name).write_text(LINES)
        with tarfile.open(self.tarball, "w:xz") as tar:
            tar.add(self.source, self.source.name)
        sha256 = hashlib.sha256(self.tarball.read_bytes()).hexdigest()

        (self.project / "patches").mkdir(parents=True)
        (self.project / "patches/base").write_text(
            f"version 1.0\nsha256 {sha256}\ndebian_suite toy\ndebian_version 1.0-1\n"
        )
        (self.project / "Kconfig").write_text(KCONFIG)
        (self.project / "scripts").symlink_to(PROJECT / "scripts")
        shutil.copy(PROJECT / "Makefile", self.project)
        (self.top / "gitconfig").write_text("[user]\nname = Tëst\nemail = test@invalid\n")

        # The toy's cache starts empty, but for the one download that every command needs.
        library = Path(catalog.kconfiglib_module("kconfiglib").__file__)
        host = self.top / "cache/riscv-sse/host/python3-kconfiglib/usr/lib/python3/dist-packages"
        host.mkdir(parents=True)
        shutil.copy(library, host)

        self.env = users_environment() | {
            "XDG_CACHE_HOME": str(self.top / "cache"),
            "GIT_CONFIG_GLOBAL": str(self.top / "gitconfig"),
            "TARBALL": str(self.tarball),
        }

    def start(self, *argv, cwd=None):
        return subprocess.Popen(
            argv,
            cwd=cwd or self.project,
            env=self.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def succeeds(self, *argv, cwd=None):
        process = self.start(*argv, cwd=cwd)
        output = process.communicate(timeout=120)[0]
        self.assertEqual(process.returncode, 0, output)
        return output

    def make(self, *args):
        return self.succeeds("make", *args)

    def refuses(self, args, *words):
        """The command fails with these words and no traceback, and the project is unchanged."""
        before = snapshot(self.project)
        process = self.start("make", *args)
        output = process.communicate(timeout=120)[0]
        self.assertNotEqual(process.returncode, 0, output)
        self.assertNotRegex(output, "(?m)^Traceback")
        for word in words:
            self.assertIn(word, output)
        self.assertEqual(snapshot(self.project), before)

    def git(self, *args, cwd=None):
        return self.succeeds("git", *args, cwd=cwd or self.linux).strip()

    def commit(self, message):
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)

    def write_series(self):
        """Three series in linux/, exported. 'two' has hunks below those of 'one'."""
        self.make("tree")
        self.commit("Cover of one\n\nWhy.\n\nSeries: one")
        edit(self.linux / "core.c", "line 2\n", "line 2\nadded by one\n")
        (self.linux / "drivers").mkdir()
        (self.linux / "drivers/new.c").write_text(LINES)
        (self.linux / "drivers/run.sh").write_text("no newline")
        (self.linux / "drivers/run.sh").chmod(0o755)
        self.commit("one: Add a driver\n\nThé body.\n\nAssisted-by: LLM")
        self.commit("Cover of two\n\nSeries: two")
        edit(self.linux / "core.c", "line 25\n", "changed by two\n")
        self.commit("two: Change the core")
        self.commit("Cover of one-more\n\nSeries: one-more")
        edit(self.linux / "drivers/new.c", "line 9\n", "changed by one-more\n")
        self.commit("one-more: Change the driver")
        self.make("export")
