# SPDX-License-Identifier: GPL-2.0
"""Say what each test of the chosen series shows. [TEST=names]"""

from ..harness import suite
from ..harness.bench import Bench
from ..host import settings


def main() -> None:
    for test in suite.select(Bench.chosen(), settings.words("TEST"), full=True):
        print(f"{test.name:26} {'full ' if test.full else 'quick'} {test.shows}")
