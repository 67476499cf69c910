# SPDX-License-Identifier: GPL-2.0
"""Apply the series to your own kernel tree, all or nothing. [LINUX=dir]"""

from ..harness.bench import Bench
from ..host import Failure, settings
from ..stack.apply import apply_to


def main() -> None:
    linux = settings.path("LINUX", folder=True)
    if not linux:
        raise Failure("name the kernel tree: make apply LINUX=dir")
    user = Bench.chosen()
    user.tree.refuse_work()
    apply_to(user.tree, list(user.variant.series), linux)
