# SPDX-License-Identifier: GPL-2.0
"""Pages that software has poisoned."""

from pathlib import Path

from kseries.harness import stock
from kseries.harness.results import expect, number
from kseries.harness.suite import DEBUG, test

SELFTESTS = ("memory-failure", "hugetlb-read-hwpoison", "hugetlb-soft-offline")
POOLS = "hugepagesz=2M hugepages=32 hugepagesz=64K hugepages=512 default_hugepagesz=2M"
MACHINE = {"smp": 2, "features": "svnapot=on"}


@test("poison", DEBUG, MACHINE, full=True)
def poison(bench):
    """A poisoned page of any size gives BUS_MCEERR_AR, or EFAULT, also to a guest's VMM."""
    kernel = bench.kernel()
    selftests = f"{kernel.box['full']}/tools/testing/selftests"
    with bench.sharing() as (shared, folder):
        flags = f"-I{selftests}", "-isystem", str(kernel.headers)
        kernel.build_program(Path(__file__).with_name("poison.c"), folder, *flags)
        outcome = shared.boot("/share/poison 2>&1; grep Corrupted /proc/meminfo", POOLS)
    yield from bench.ktap(outcome.output, ["page.napot.guest"])
    lost = number(r"HardwareCorrupted: +(\d+)", outcome.output)
    # Each case that ran has lost one small page, whatever the size of the mapping.
    yield expect("HardwareCorrupted", lost == 24 * 4, f"{lost} kB")


@test("poison-selftests", DEBUG, MACHINE, full=True)
def selftests(bench):
    """The kernel's selftests for memory failure pass, with every case."""
    commands = {name: f"/share/mm/{name}" for name in SELFTESTS}
    # Their page cache cases need a file system that writes back.
    disk = "mke2fs -q /dev/vda; mkdir disk; mount /dev/vda disk; cd disk\n"
    top = stock.build(bench.kernel(), "mm", SELFTESTS)
    with (top / "disk").open("wb") as image:
        image.truncate(64 << 20)
    machine = bench.on(POOLS, share=top, disk=top / "disk")
    endings = stock.endings(machine.boot(disk + stock.script(commands)).output)
    for name in SELFTESTS:
        verdicts = [endings[name].verdict, *endings[name].cases.values()]
        holds = set(verdicts) == {stock.OK} and len(verdicts) > 1
        yield expect(name, holds, f"{len(verdicts) - 1} cases" if holds else str(endings[name]))
