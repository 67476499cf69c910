# SPDX-License-Identifier: GPL-2.0
"""Write the commits in linux/ back to the stored series."""

from pathlib import Path

from ..stack.export import export
from ..stack.tree import Tree


def main() -> None:
    export(Tree(Path.cwd()))
