# SPDX-License-Identifier: GPL-2.0
"""Apply the series to your own kernel tree, all or nothing. [LINUX=dir]"""

from pathlib import Path

from ..host import Failure, settings
from ..stack.apply import apply_to
from ..stack.tree import Tree


def main() -> None:
    linux = settings.path("LINUX", folder=True)
    if not linux:
        raise Failure("name the kernel tree: make apply LINUX=dir")
    tree = Tree(Path.cwd())
    tree.refuse_work()
    apply_to(tree, tree.catalog.select(settings.text("SERIES")), linux)
