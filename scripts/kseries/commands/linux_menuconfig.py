# SPDX-License-Identifier: GPL-2.0
"""Change the test kernels' options, saved in local.config."""

from ..harness.bench import Bench
from ..host import need_terminal
from ..machine.build import Kernel


def main() -> None:
    need_terminal()
    user = Bench.chosen()
    Kernel(user.tree, user.variant).menuconfig()
