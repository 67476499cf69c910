# SPDX-License-Identifier: GPL-2.0
"""Apply the series to your own kernel tree, all or nothing. [LINUX=dir]"""

from pathlib import Path

from ..host import Failure, say, settings
from ..stack.apply import apply_to, not_backported
from ..stack.tree import Tree


def main() -> None:
    linux = settings.path("LINUX", folder=True)
    if not linux:
        raise Failure("name the kernel tree: make apply LINUX=dir")
    tree = Tree(Path.cwd())
    tree.refuse_work()
    names = tree.catalog.select(settings.text("SERIES"))
    missing, release = not_backported(tree, names, linux)
    # A series that has been asked for by name is tried all the same.
    tried = settings.text("SERIES") or missing == names
    apply_to(tree, [name for name in names if tried or name not in missing], linux)
    if missing:
        fate = "are untested there" if tried else "were left out"
        say(f"Note: these series have no backport to {release}, and {fate}: {' '.join(missing)}")
