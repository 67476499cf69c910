# SPDX-License-Identifier: GPL-2.0
"""Build your out-of-tree module for the chosen kernel, in its own folder. [M=dir]"""

from ..harness.bench import Bench
from ..host import Failure, settings


def main() -> None:
    folder = settings.path("M", folder=True)
    if not folder:
        raise Failure("name your module's folder: make module M=dir")
    if not any((folder / name).is_file() for name in ("Kbuild", "Makefile")):
        raise Failure(f"M={folder} needs a Kbuild or Makefile with a line such as: obj-m := mine.o")
    Bench.chosen().kernel().build_modules(folder)
    built = (folder / "modules.order").read_text().split()
    if not built:
        raise Failure(f"nothing was built: the Kbuild or Makefile in {folder} has no obj-m line")
    for name in built:
        print((folder / name).with_suffix(".ko"))
