# SPDX-License-Identifier: GPL-2.0
"""The place of this series in the stack, which no kernel that is booted at its end can show."""

from kseries.harness.results import expect
from kseries.harness.suite import test
from kseries.stack.tree import assemble


@test("sse-percpu-order", needs="percpu")
def order(bench):
    """No commit of the stack has an operation in a per-CPU section, which SSE would not save."""
    git = bench.tree.git
    bench.tree.update()
    tip = assemble(git, bench.tree.store, bench.tree.catalog.names)

    def depth(code, path):
        """How many commits the stack has up to the first with `code` in `path`."""
        first = git("log", "--reverse", "--format=%H", f"-S{code}", tip, "--", path).split()[0]
        return int(git("rev-list", "--count", first))

    saved = depth("percpu_section_save", "arch/riscv/kernel/sse_entry.S")
    used = depth("define this_cpu_", "arch/riscv/include/asm/percpu.h")
    yield expect("saved before the first use", saved < used, f"commits {saved} and {used}")
