# SPDX-License-Identifier: GPL-2.0
"""The dirty bit that the hardware sets while the kernel rewrites an entry."""

from kseries.harness.suite import RV64, test

SVADU = {"smp": 2, "cpu": "rv64,sscofpmf=on,svnapot=on,svvptc=on,svadu=on,svade=off"}


@test("tlb-dirty-bit", RV64, SVADU, full=True)
def dirty_bit(bench):
    """With Svadu, no write is lost to a fork() or to a read of /proc/self/mem.

    It races two harts, so it needs two free host cores to find a fault.
    """
    return bench.selftest("dirty_race")[1]
