# SPDX-License-Identifier: GPL-2.0
"""Remove out/. Keep linux/, your configuration and the cache."""

from pathlib import Path

from ..host import cache


def main() -> None:
    cache.remove(Path("out"))
