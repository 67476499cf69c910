# SPDX-License-Identifier: GPL-2.0
"""Also run the slow tests, and those that need more kernels or firmware."""

from . import test


def main() -> int:
    return test.main(full=True)
