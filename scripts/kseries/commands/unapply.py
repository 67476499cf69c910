# SPDX-License-Identifier: GPL-2.0
"""Take the series out of a tree that 'make apply' has patched. [LINUX=dir]"""

from pathlib import Path

from ..host import Failure, settings
from ..stack.apply import unapply
from ..stack.tree import Tree


def main() -> None:
    linux = settings.path("LINUX", folder=True)
    if not linux:
        raise Failure("name the kernel tree: make unapply LINUX=dir")
    tree = Tree(Path.cwd())
    unapply(tree, tree.catalog.select(settings.text("SERIES") or "all"), linux)
