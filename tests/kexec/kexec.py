# SPDX-License-Identifier: GPL-2.0
"""The purgatory, as Clang builds it."""

from kseries.harness.suite import DEBUG, test

from tests.sse import lifecycle
from tests.sse.common import GUARDED


@test("kexec-llvm", DEBUG | {"llvm": True}, GUARDED, full=True, needs="sse")
def with_clang(bench):
    """A kernel that Clang has built starts the next one, which samples through SSE."""
    return lifecycle.kexec(bench)
