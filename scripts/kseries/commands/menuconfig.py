# SPDX-License-Identifier: GPL-2.0
"""Choose the series that the other commands use."""

from pathlib import Path

from ..host import need_terminal
from ..stack.catalog import Catalog


def main() -> None:
    need_terminal()
    Catalog(Path.cwd()).menuconfig()
