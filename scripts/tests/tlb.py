# SPDX-License-Identifier: GPL-2.0
"""Which fences the kernel issues, and that memory management still works."""

import re

from kseries.runner import expect

from . import guests, upstream

# A NAPOT page, a PMD page and a PUD page for hugetlb.
HUGE_PAGES = " ".join(f"hugepagesz={size} hugepages=1" for size in ("64K", "2M", "1G"))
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


def cpu(svvptc, svadu):
    accessed = "svadu=on,svade=off" if svadu else "svadu=off,svade=on"
    return f"rv64,sscofpmf=on,svnapot=on,svvptc={'on' if svvptc else 'off'},{accessed}"


def kunit(bench):
    options = (*bench.machine.options, "-m", "3G")
    return bench.on(append=HUGE_PAGES, options=options).kunit("riscv_tlb")


def fences(bench):
    return guests.selftest(bench, "tlb_flush")[1]


def dirty_bit(bench):
    return guests.selftest(bench, "dirty_race")[1]


def counters(bench):
    """A module's unloading flushes every CPU, and a fork() the parent's."""
    show = "grep nr_tlb /proc/vmstat\n"
    work = "insmod /kselftests/percpu/percpu_bench.ko; rmmod percpu_bench; hackbench -g1 -l1\n"
    found = re.findall(r"^nr_tlb_(\w+) (\d+)", bench.boot(show + work + show).output, re.MULTILINE)
    yield expect("four counters", len(found) == 8)
    for (name, before), (_, after) in zip(found[:4], found[4:], strict=False):
        yield expect(name, int(after) > int(before), f"{before}, then {after}")


def mm_selftests(bench):
    bench = bench.on(share=upstream.build(bench.kernel(), "mm", MM), timeout=1800)
    commands = [(name, f"/share/mm/{name} {options}") for name, options in MM.items()]
    commands += [(f"stress-ng {s.split()[0]}", f"stress-ng --verify -t 3 --{s}") for s in STRESSORS]
    bench = bench.on(append="proc_mem.force_override=always", options=("-m", "2G"))
    # One of its cases expects a write-only mapping not to be readable.
    return upstream.compare(bench, commands, may_fail=["madv_populate"])
