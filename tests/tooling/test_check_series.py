# SPDX-License-Identifier: GPL-2.0
"""How 'make check-series' resumes, and what it takes for a new warning."""

import contextlib
import io
import os
import tempfile
import unittest
from unittest import mock

from kseries.commands.check_series import patches, run_steps
from kseries.commands.check_series.workshop import Step, warnings
from kseries.host import Failure
from kseries.machine.arches import Variant


class CheckSeries(unittest.TestCase):
    def test_only_steps_that_passed_on_the_same_input_are_left_out(self):
        ran = []

        def step(name, inputs, error=None):
            def run():
                ran.append(name)
                if error:
                    raise error

            return "toy", Step(name, inputs, run)

        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, XDG_CACHE_HOME=cache),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            self.assertEqual(
                run_steps([step("a", 1, Failure("no")), step("b", 1), step("c", 1)]), 1
            )
            with self.assertRaises(KeyboardInterrupt):
                run_steps([step("d", 1, KeyboardInterrupt())])
            ran.clear()
            self.assertEqual(run_steps([step("a", 1), step("b", 1), step("c", 2), step("d", 1)]), 0)
        self.assertEqual(ran, ["a", "c", "d"])

    def test_only_a_file_that_never_built_is_compiled_on_all_series(self):
        def compiles(*outcomes):
            with mock.patch.object(patches, "compile_touched", side_effect=outcomes):
                kernel = mock.Mock(variant=Variant(()))
                return patches.compile_patch(mock.MagicMock(), kernel, "patch", ["a.c"])

        after, before = Failure("after"), Failure("before")
        self.assertRaisesRegex(Failure, "after", compiles, after, set(), set())
        self.assertRaisesRegex(Failure, "a.c: warning", compiles, after, before, {"a.c: warning"})
        self.assertEqual(compiles(after, before, {"b.h: warning"}), set())

    def test_a_warning_that_has_moved_is_not_new(self):
        log = "  CC  a.o\n/mnt/linux/a.c:{0}:5: warning: unused\nWarning: a.c:{0} not described\n"
        self.assertEqual(len(warnings(log.format(1))), 2)
        self.assertEqual(warnings(log.format(1)), warnings(log.format(99)))

    def test_every_tool_is_heard(self):
        for line in (
            "WARNING: modpost: vmlinux: section mismatch in reference",
            "WARNING: unmet direct dependencies detected for X",
            "/mnt/linux/x.S:12: Warning: ignoring",
            "riscv64-linux-gnu-ld: warning: orphan section",
            "ld.lld: warning: orphan section",
            "vmlinux.o: warning: objtool: unreachable",
            "a.c:1:2: error: incompatible types",
        ):
            self.assertTrue(warnings(line), line)
        self.assertFalse(warnings("  CC      lib/error-inject.o\n  1 | warning: = 0;\n"))
