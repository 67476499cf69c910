# SPDX-License-Identifier: GPL-2.0
"""Run the quick tests of the chosen series, most of them in guests. [TEST=names]"""

from ..harness import runner, suite
from ..harness.bench import Bench
from ..host import settings


def main(full: bool = False) -> int:
    user = Bench.chosen()
    return runner.run(user, suite.select(user, settings.words("TEST"), full))
