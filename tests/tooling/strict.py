# SPDX-License-Identifier: GPL-2.0
"""The strict QEMU itself: each behaviour shows there, and neither on Debian's nor switched off."""

import contextlib
import functools
import re
from pathlib import Path

from kseries.harness.results import expect
from kseries.harness.suite import RV64, test
from kseries.host import Failure

DEBIAN = None
BARE = "-ffreestanding", "-nostdlib", "-static", "-fno-pie", "-mcmodel=medany", "-march=rv64g"
LAYOUT = "ENTRY(_start) SECTIONS { . = 0x80000000; .text : { *(.text.start) *(.text*) } }"
# What strict.c reports, whether that needs icount and Svvptc, and the switch that ends it.
BEHAVIOURS = {
    "tagged by ASID, and kept over satp writes": (True, False, "tlb=off"),
    "kept over a fence for another page": (True, False, "tlb=off"),
    "kept over a fence for another ASID": (True, False, "tlb=off"),
    "global and kept over a fence for its ASID": (True, False, "tlb=off"),
    "non-leaf and kept over a fence for its page": (True, False, "tlb=off"),
    "split and kept over a fence for its page": (True, False, "tlb-splits=off"),
    "NAPOT and kept over a fence for another part": (True, False, "tlb=off"),
    "fault from cached permissions": (True, False, "tlb-faults=off"),
    "neighbour cached": (True, False, "tlb-neighbours=0"),
    "invalid entry cached": (True, False, "tlb-invalid=off"),
    "invalid entry cached for 50 us": (True, True, "tlb-svvptc-ns=0"),
    "second counter for cycles": (True, False, "pmu-counters=off"),
    "overflow on time after counting": (True, False, "pmu-overflow=off"),
    "overflow kept over a stop": (False, False, "pmu-overflow=off"),
    "a cycle is a nanosecond": (False, False, "pmu-clock=off"),
}
# What it reports on Debian's QEMU, and with each setting.
NUMBERS = {
    "largest ASID": {DEBIAN: 0xFFFF, ("asid-bits=3",): 7, ("asid-bits=0",): 0},
    "skid, in hundreds": {DEBIAN: 0, (): 0, ("pmu-skid=500",): 5},
}
# Each change to an instruction, and the hart that has to be blamed for it.
CHANGES = {
    "changed by another hart": "1",
    "changed by this hart": "0",
    "from a nop to a jump, by halves": "0",
    "changed and fenced": None,
    "written but not changed": None,
    "from a nop to a jump": None,
}


@contextlib.contextmanager
def program(bench):
    """A function that runs strict.c, and returns what that and the emulator report."""
    with bench.sharing() as (bench, share):
        (share / "layout").write_text(LAYOUT)
        for exact in "01":
            options = *BARE, "-T{target}/layout", "-Wl,--build-id=none", f"-DEXACT={exact}"
            bench.kernel().build_program(Path(__file__).with_suffix(".c"), share, *options)
            (share / "strict").rename(share / exact)

        @functools.cache
        def run(strict, exact=True, svvptc=False, expected="stale instruction", repaired=False):
            cpu = f"rv64,sscofpmf=on,svnapot=on,svvptc={'on' if svvptc else 'off'}"
            machine = {"icount": exact, "smp": 1 if exact else 2, "firmware": share / f"{exact:d}"}
            board = bench.on(strict=strict, repaired_qemu=repaired, cpu=cpu, timeout=60, **machine)
            outcome = board.boot("", abrupt=True, expected=expected)
            lines = re.findall(r"^(.+)=(\w+)$", outcome.console, re.MULTILINE)
            return {name: int(value, 16) for name, value in lines}, outcome.emulator

        yield run


def instructions(run):
    addresses, report = run((), False)
    pattern = r"hart 0 executes 0x(\w+), changed since its last fence.i by hart (\d) at pc 0x(\w+)"
    found = {int(at, 16): (hart, int(pc, 16)) for at, hart, pc in re.findall(pattern, report)}
    for name, wanted in CHANGES.items():
        hart, pc = found.get(addresses[name], (None, 0))
        right = hart == wanted and (hart != "1" or pc == addresses["the store"])
        yield expect(f"instruction {name}", right, f"hart {hart} is named" if hart else "no report")
    silent = not any("stale" in run(strict, False)[1] for strict in (DEBIAN, ("icache=off",)))
    yield expect("no report from Debian's, or with icache=off", silent)
    try:
        run((), False, expected="(?!)")
        yield expect("a report fails the run", False)
    except Failure as error:
        yield expect("a report fails the run", "executed a stale instruction" in str(error))


@test("strict-qemu", RV64)
def machine(bench):
    """Each behaviour of the strict QEMU shows there, but not on Debian's or switched off."""
    with program(bench) as run:
        for name, (exact, svvptc, off) in BEHAVIOURS.items():
            seen = [run(strict, exact, svvptc)[0][name] for strict in ((), DEBIAN, (off,))]
            yield expect(name, seen == [1, 0, 0], "strict {}, Debian's {}, off {}".format(*seen))
        for name, wanted in NUMBERS.items():
            seen = {strict: run(strict, True, False)[0][name] for strict in wanted}
            yield expect(name, seen == wanted, str(list(seen.values())))
        yield from instructions(run)
        same = run(DEBIAN, repaired=True) == run(DEBIAN, True, False)
        yield expect("the repaired QEMU has none of them", same)
