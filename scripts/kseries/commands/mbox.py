# SPDX-License-Identifier: GPL-2.0
"""Write the series as mail to out/mbox/. [SIGNOFF=1 RECIPIENTS=1]"""

from ..harness.bench import Bench
from ..host import settings
from ..stack.mail import write_mbox


def main() -> None:
    user = Bench.chosen()
    user.tree.refuse_work()
    flags = settings.flag("SIGNOFF"), settings.flag("RECIPIENTS")
    write_mbox(user.tree, user.variant.series, user.out / "mbox", *flags)
    for name in user.variant.series:
        print(f"git am out/mbox/{name}/*.patch")
