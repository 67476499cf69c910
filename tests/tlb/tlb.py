# SPDX-License-Identifier: GPL-2.0
"""Which fences the kernel issues, and that memory management still works."""

import re

from kseries.harness import stock
from kseries.harness.results import expect
from kseries.harness.suite import AIA, DEBUG, FOUR, RV64, test

# A NAPOT page, a PMD page and a PUD page for hugetlb.
HUGE_PAGES = " ".join(f"hugepagesz={size} hugepages=1" for size in ("64K", "2M", "1G"))
SMALL_POOL = "hugepagesz=64K hugepages=4 hugepagesz=2M hugepages=4"
MM = {
    "cow": "",
    "mkdirty": "",
    "madv_populate": "",
    "mdwe_test": "",
    "memfd_secret": "",
    "hugetlb-madvise": "",
    "prctl_thp_disable": "",
    "transhuge-stress": "-d 2",
}
STRESSORS = ("vm 4 --vm-bytes 32M", "mmap 4 --mmap-bytes 16M --mmap-mprotect", "mprotect 4")


def harts(svvptc, accessed):
    bits = "svadu=on,svade=off" if accessed == "svadu" else "svadu=off,svade=on"
    return FOUR | {"cpu": f"rv64,sscofpmf=on,svnapot=on,svvptc={svvptc},{bits}"}


def on_strict_machines(name, quick=()):
    """Declare a test on the strict QEMU, with and without Svvptc and ASIDs.

    It leaves instructions unchecked, so that it also runs on stock.
    """

    def declare(run):
        for suffix, (note, machine, asid_bits) in reversed(STRICT.items()):
            strict = {"strict": ("icache=off", f"asid-bits={asid_bits}")}
            test(name + suffix, RV64, machine | strict, full=suffix not in quick, note=note)(run)
        return run

    return declare


STRICT = {
    "": ("strict QEMU", harts("on", "svadu"), 16),
    "-no-svvptc": ("strict QEMU, no Svvptc", harts("off", "svade"), 16),
    "-no-asids": ("strict QEMU, no ASIDs", harts("on", "svade"), 0),
    "-neither": ("strict QEMU, no Svvptc or ASIDs", harts("off", "svadu"), 0),
    # Linux wants more than twice as many as it has CPUs.
    "-few-asids": ("strict QEMU, 16 ASIDs", harts("on", "svadu"), 4),
}


@test("tlb-kunit", RV64, harts("on", "svadu"))
@test("tlb-kunit-no-svvptc", RV64, harts("off", "svade"), full=True, note="no Svvptc")
@test("tlb-kunit-debug", DEBUG, AIA | harts("on", "svade"), full=True, note="debug kernel")
@on_strict_machines("tlb-strict-kunit", quick=["", "-no-svvptc"])
def kunit(bench):
    """For each page size, an upgrade fences only this hart, and a downgrade flushes them all."""
    # PREEMPT_RT has no transparent huge pages.
    may_skip = ["THP"] if bench.variant.profile == "distro-rt" else []
    return bench.on(HUGE_PAGES, memory="3G").kunit("riscv_tlb", may_skip)


@test("tlb", RV64, harts("on", "svadu"))
@test("tlb-no-svvptc", RV64, harts("off", "svade"), note="no Svvptc")
@on_strict_machines("tlb-strict-count", quick=[""])
def fences(bench):
    """New mappings, copy-on-write reuse and mprotect() take the fences that they need, no more."""
    return bench.selftest("tlb_flush")[1]


@on_strict_machines("tlb-stale", quick=["", "-no-svvptc"])
def stale(bench):
    """A CPU that has cached a mapping follows a reuse, a copy or an mprotect() on another."""
    return bench.program("/kselftests/riscv/tlb_stale", SMALL_POOL)


@test("tlb-counters", DEBUG, AIA)
def counters(bench):
    """The nr_tlb_* counters in /proc/vmstat move when a module unloads or a task forks."""
    show = "grep nr_tlb /proc/vmstat\n"
    work = "insmod /kselftests/percpu/percpu_bench.ko; rmmod percpu_bench; hackbench -g1 -l1\n"
    found = re.findall(r"^nr_tlb_(\w+) (\d+)", bench.boot(show + work + show).output, re.MULTILINE)
    yield expect("four counters", len(found) == 8)
    for (name, before), (_, after) in zip(found[:4], found[4:], strict=False):
        yield expect(name, int(after) > int(before), f"{before}, then {after}")


@test("tlb-mm", RV64, harts("on", "svadu"), full=True)
@test("tlb-mm-svade", RV64, harts("on", "svade"), full=True, note="Svade")
@test("tlb-mm-no-svvptc", RV64, harts("off", "svadu"), full=True, note="no Svvptc")
@test("tlb-mm-no-svvptc-svade", RV64, harts("off", "svade"), full=True, note="no Svvptc, Svade")
@on_strict_machines("tlb-strict-mm")
def mm_selftests(bench):
    """The kernel's mm selftests and stress-ng --verify end alike on stock and on ours."""
    bench = bench.on(share=stock.build(bench.kernel(), "mm", MM), timeout=1800)
    commands = {name: f"/share/mm/{name} {options}" for name, options in MM.items()}
    commands |= {f"stress-ng {s.split()[0]}": f"stress-ng --verify -t 3 --{s}" for s in STRESSORS}
    bench = bench.on("proc_mem.force_override=always", memory="2G")
    known = {"madv_populate": "one case expects a write-only mapping not to be readable"}
    return stock.against_stock(bench, stock.script(commands), known=known)
