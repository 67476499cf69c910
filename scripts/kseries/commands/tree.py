# SPDX-License-Identifier: GPL-2.0
"""Assemble linux/ from the stored series."""

from pathlib import Path

from ..host import say
from ..stack.tree import Tree


def main() -> None:
    tree = Tree(Path.cwd())
    tree.update()
    tree.refuse_work()
    say("linux/ matches the stored series.")
