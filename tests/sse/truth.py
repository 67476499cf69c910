# SPDX-License-Identifier: GPL-2.0
"""Compare the kernel's callchains with the real call stacks, which a QEMU plugin keeps."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from kseries.harness.symbols import Symbols

WATCHED = """
    handle_exception ret_from_exception_end sse_entry sse_entry_end __switch_to wake_up_new_task
    start_thread get_perf_callchain
"""
KERNEL = 1 << 63
RIGHT = "is right"
ERRORS = ("lacks a caller", "has an entry too many", "ends early", "has a wrong entry")
LACKING, EXTRA, EARLY, OTHER = ERRORS
SHOWN = 10


class Frame(NamedTuple):
    address: int
    trapped: bool


@dataclass(frozen=True)
class Chain:
    """The kernel's or the user's part of `count` equal samples."""

    count: int
    true: list[Frame]
    given: list[int]


def plugin(symbols: Symbols) -> str:
    """A stock kernel has no entry for events."""
    found = [name for name in WATCHED.split() if name in symbols.addresses]
    return ",".join(["stacks", *(f"{name}={symbols.addresses[name]:x}" for name in found)])


def chains(report: str, kernel: bool) -> list[Chain]:
    found = []
    for count, left, right in re.findall(r"^chain (\d+)(.*) =(.*)$", report, re.MULTILINE):
        frames = [Frame(int(word.rstrip("t"), 16), word[-1] == "t") for word in left.split()]
        true = [frame for frame in frames if (frame.address >= KERNEL) == kernel]
        given = [int(word, 16) for word in right.split()]
        # A user's garbage can look like a kernel address, but it comes after the user's pc.
        split = next((i for i, address in enumerate(given) if address < KERNEL), len(given))
        # A guest's addresses may look like a user's. It has no kernel chain either.
        if true and (not kernel or true[0] == frames[0]):
            part = given[:split] if kernel else given[split:]
            found.append(Chain(int(count), true, part))
    return found


def agreeing(true: list[Frame], given: list[int], symbols: Symbols) -> int:
    """How many entries are right before the first that is not."""

    def same(frame: Frame, address: int) -> bool:
        """A trap's handler moves the pc on: past the instruction, or to its fixup."""
        if not frame.trapped or 0 <= address - frame.address <= 4:
            return frame.trapped or frame.address == address
        name = symbols.function(address)
        return name[0] != "[" and name == symbols.function(frame.address)

    return len(list(takewhile(bool, map(same, true, given))))


def verdict(chain: Chain, symbols: Symbols) -> str:
    right = agreeing(chain.true, chain.given, symbols)
    true, given = chain.true[right:], chain.given[right:]
    if not given:
        return EARLY if true else RIGHT
    if agreeing(true[1:], given, symbols):
        return LACKING
    return EXTRA if not true or agreeing(true, given[1:], symbols) else OTHER


def last_right(chain: Chain, symbols: Symbols) -> int:
    """The address from which the unwinder did not find the way on."""
    return chain.true[max(agreeing(chain.true, chain.given, symbols) - 1, 0)].address


def tally(found: Iterable[Chain], symbols: Symbols) -> Counter[str]:
    totals: Counter[str] = Counter()
    for chain in found:
        totals[verdict(chain, symbols)] += chain.count
    return totals


def describe(wrong: Iterable[Chain], symbols: Symbols) -> str:
    """The commonest errors, by where the chain went wrong."""
    places: Counter[str] = Counter()
    for chain in wrong:
        place = symbols.place(last_right(chain, symbols))
        places[f"after {place}, it {verdict(chain, symbols)}"] += chain.count
    return "".join(f"\n{count} x {error}" for error, count in places.most_common(SHOWN))
