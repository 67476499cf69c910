# SPDX-License-Identifier: GPL-2.0
"""The driver over a fake firmware."""

from kseries.harness.suite import DEBUG, FOUR, test


@test("faults-debug", DEBUG, FOUR)
def firmware_faults(bench):
    """When firmware fails each call in turn, nothing leaks and nothing is freed in use."""
    return bench.kunit("riscv_sbi_sse_fault")
