# SPDX-License-Identifier: GPL-2.0
"""How tests and configuration fragments are found, chosen, run and reported."""

import unittest
from xml.etree import ElementTree

from kseries.harness import stock
from kseries.harness.table import Row, render
from kseries.host import Failure, capture
from kseries.machine.arches import Variant
from kseries.machine.configs import fragments, refuse_unread
from kseries.stack.tree import Tree

from .toy import Toy

HEAD = "from kseries.harness.results import expect\nfrom kseries.harness.suite import test\n"
ONE = """
@test("one", also="debug")
@test("one-slow", full=True, needs="two")
def passes(bench):
    "Shows one."
    yield expect(bench.variant.profile, True, "<\\x1b>")
"""
TWO = """
@test("two-raises")
def raises(bench):
    "Shows two."
    yield expect("first", True)
    raise KeyError("staged")
@test("two-silent")
def silent(bench):
    "Shows nothing."
    return []
"""
BUILDS = """
from kseries.machine.build import Kernel
@test("builds")
def builds(bench):
    "Shows a kernel that is used before and after an edit."
    Kernel.configure = Kernel.compile = lambda kernel: None
    bench.kernel()
    bench.kernel()
    yield expect("unchanged", True)
    (bench.tree.path / "core.c").write_text("edited")
    bench.kernel()
"""


class Harness(Toy):
    def setUp(self):
        super().setUp()
        self.write("tests/__init__.py", "")
        self.write("tests/one/a.py", HEAD + ONE)
        self.write("tests/two/a.py", HEAD + TWO)

    def write(self, name, text):
        (self.project / name).parent.mkdir(parents=True, exist_ok=True)
        (self.project / name).write_text(text)

    def listed(self, *args):
        return " ".join(line.split()[0] for line in self.make("list-tests", *args).splitlines())

    def test_series_names_and_globs_choose_tests(self):
        self.assertEqual(self.listed(), "one one-debug one-slow two-raises two-silent")
        self.assertEqual(self.listed("SERIES=one-more"), "one one-debug")
        self.assertEqual(self.listed("SERIES=one", "TEST=one*"), "one one-debug")
        self.assertEqual(self.listed("SERIES=none", "TEST=*-si*,one one"), "two-silent one")
        self.assertRegex(self.make("list-tests"), r"one-debug +full +Shows one. \(debug kernel\)")
        self.assertIn("1 passed", self.make("test", "SERIES=one"))
        self.assertIn("one-debug: debug", self.make("test-full", "SERIES=one"))
        self.assertIn("one-slow: default", self.make("test", "SERIES=none", "TEST=one-slow"))
        self.refuses(["test", "TEST=one,two-rises"], "did you mean two-raises?")
        self.refuses(["test", "SERIES=none"], "no tests")

    def test_an_exception_fails_only_its_test(self):
        self.refuses(["test", "TEST=two*,one"], "KeyError: 'staged'", "2 passed, 2 failed")
        report = ElementTree.parse(self.project / "out/junit.xml")
        suites = [(s.get("name"), s.get("tests"), s.get("failures")) for s in report.getroot()]
        self.assertEqual(
            suites, [("two-raises", "2", "1"), ("two-silent", "1", "1"), ("one", "1", "0")]
        )
        self.assertIn("checked nothing", report.findall(".//failure")[1].text)

    def test_an_edit_between_two_boots_is_pointed_out(self):
        self.write_series()
        self.write("tests/two/b.py", HEAD + BUILDS)
        before, after = self.make("test", "TEST=builds", "TOOLCHAIN=host").split(": unchanged")
        self.assertNotIn("has changed while", before)
        self.assertIn("has changed while this command was running", after)

    def test_a_misplaced_or_unexplained_test_is_an_error(self):
        for text, words in (
            (ONE, "two tests are named one"),
            ('@test("x")\ndef x(bench): pass', "needs a docstring"),
            ('@test("x", needs="tow")\ndef x(bench): "X."', "needs tow"),
        ):
            self.write("tests/two/b.py", HEAD + text)
            self.refuses(["list-tests"], words)
        self.write("tests/three/a.py", "")
        self.refuses(["list-tests"], "tests/three/ is named after no series")

    def test_fragments_are_found_by_folder_and_none_is_left_unread(self):
        for number, name in enumerate(("profile/base", "arch/riscv", "series/one/riscv-debug")):
            self.write(f"configs/{name}.config", f"CONFIG_A={number}\r\n")
        self.write("configs/arch/riscv.config~", "")
        tree = Tree(self.project)
        for series, profile, value in (("one", "debug", 2), ("one", "up", 1), ("two", "debug", 1)):
            found = fragments(tree, Variant((series,), profile=profile))
            self.assertEqual(found, {"A": f"CONFIG_A={value}"})
        for name in ("one.config", "series/oen/riscv.config", "series/one/debgu.config"):
            self.write(f"configs/{name}", "")
            refuse_unread.cache_clear()
            with self.assertRaisesRegex(Failure, name):
                fragments(tree, Variant(()))


class Comparison(unittest.TestCase):
    def compare(self, before, after, known):
        runs = (capture(["sh", "-c", stock.script({"it": one})]) for one in (before, after))
        (result,) = stock.compare(*map(stock.endings, runs), known)
        return f"{result.verdict}: {result.detail}"

    def test_a_program_that_passes_on_neither_kernel_is_listed(self):
        skips, fails = 'echo "1..0 # SKIP no MTE"; (exit 4)', "echo not ok 1 a; false"
        self.assertRegex(self.compare(skips, skips, None), "^skipped: .*no MTE")
        self.assertRegex(self.compare(fails, fails, {"it": "too slow"}), "^skipped: .*too slow")
        self.assertRegex(self.compare(skips, skips, {}), "^failed: .*no MTE")

    def test_each_case_has_to_pass_or_end_as_before(self):
        good, bad = "echo ok 1 at 0x12", "echo not ok 1 at 0x34"
        self.assertRegex(self.compare(bad, good, {}), "^passed")
        self.assertRegex(self.compare(good, bad, None), r"(?s)^failed.*ok, then not ok")
        self.assertRegex(self.compare(good, "true", None), r"(?s)^failed.*ok, then None")
        self.assertRegex(self.compare("true", "kill -9 $$", None), "^failed.*ok, then exit 137")


class Margins(unittest.TestCase):
    def line(self, patched, limit):
        row = Row.of_boots("it", [997, 1001, 1001, 1001], patched, "instructions")
        return render([row.changes_at_most(limit)]).splitlines()[1]

    def test_a_target_within_the_margin_is_undecided(self):
        boots = [1007, 1011, 1011, 1011]
        self.assertRegex(self.line(boots, 1.5), r"\+1.00% ± 0.45 .* met$")
        self.assertRegex(self.line(boots, 1.2), "UNDECIDED$")
        self.assertRegex(self.line(boots, 0.8), "UNDECIDED$")
        self.assertRegex(self.line(boots, 0.5), "MISSED$")
