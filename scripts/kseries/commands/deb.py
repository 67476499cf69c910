# SPDX-License-Identifier: GPL-2.0
"""Build kernel packages from your configuration plus our options. [CONFIG=file]"""

from ..harness.bench import Bench
from ..host import Failure, settings
from ..machine.board import BoardKernel


def main() -> None:
    config = settings.path("CONFIG", folder=False)
    if not config:
        raise Failure("name your kernel's configuration: make deb CONFIG=file")
    user = Bench.chosen()
    for package in BoardKernel(user.tree, user.variant, config).packages():
        print(package.relative_to(user.tree.project))
