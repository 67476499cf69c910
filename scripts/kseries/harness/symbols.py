# SPDX-License-Identifier: GPL-2.0
"""Which function of an RV64 guest an address is in."""

from bisect import bisect_right

from ..machine.build import Kernel

FIRMWARE = range(0x80000000, 0x80200000)
USER = "[user]"


class Symbols:
    def __init__(self, kernel: Kernel) -> None:
        rows = [line.split() for line in (kernel.folder / "System.map").read_text().splitlines()]
        self.text = sorted((int(row[0], 16), row[2]) for row in rows if row[1] in "tTW")
        self.addresses = {name: address for address, name in self.text}

    def symbol(self, address: int) -> tuple[int, str]:
        return self.text[bisect_right(self.text, address, key=lambda symbol: symbol[0]) - 1]

    def function(self, address: int) -> str:
        if address < self.text[0][0]:
            return "[firmware]" if address in FIRMWARE else USER
        # The compiler names its copies of a function like finish_task_switch.isra.0.
        return self.symbol(address)[1].split(".")[0]

    def place(self, address: int) -> str:
        """Function and offset, or the bare address outside the kernel's image."""
        if address < self.text[0][0]:
            return f"{address:x}"
        start, name = self.symbol(address)
        return f"{name}+{address - start:#x}"
