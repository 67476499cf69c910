# SPDX-License-Identifier: GPL-2.0
"""Build kernel packages from your configuration plus our options. [CONFIG=file LSMOD=file]"""

from ..harness.bench import Bench
from ..host import Failure, settings
from ..machine.board import BoardKernel


def main() -> None:
    config = settings.path("CONFIG", folder=False)
    if not config:
        raise Failure("name your kernel's configuration: make deb CONFIG=file")
    user, lsmod = Bench.chosen(), settings.path("LSMOD", folder=False)
    for package in BoardKernel(user.tree, user.variant, config, lsmod).packages():
        print(package.relative_to(user.tree.project))
