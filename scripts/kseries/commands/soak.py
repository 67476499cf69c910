# SPDX-License-Identifier: GPL-2.0
"""Sample hackbench on four harts, in perf's heaviest ways. [MINUTES=n]"""

from ..harness import suite
from ..harness.bench import Bench
from ..host import settings


def main() -> None:
    user, minutes = Bench.chosen("soak"), settings.number("MINUTES") or 30
    for _, module in suite.modules(user.tree, "soak"):
        print(module.soak(user, minutes))
