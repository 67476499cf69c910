# SPDX-License-Identifier: GPL-2.0
"""Show that the sweep can fail: take one safeguard out of the kernel at a time.

The changed file goes into a copy of the build folder, where kbuild looks before it looks in the
source tree. linux/ is not touched.
"""

import copy
import re
from dataclasses import replace

from kseries import cache
from kseries.host import Failure, capture
from kseries.runner import Bench, expect

from . import sweep

ENTRY = "arch/riscv/kernel/sse.c"
# What is removed: the file, a pattern for the code, and the paths that have to notice.
MUTATIONS = {
    "thread_info.a0": (ENTRY, r"ti->a0 = saved->a0;", "kernel-fault"),
    "thread_info.a1": (ENTRY, r"ti->a1 = saved->a1;", "kernel-fault"),
    "thread_info.a2": (ENTRY, r"ti->a2 = saved->a2;", "kernel-fault"),
    "kernel_sp": (ENTRY, r"ti->kernel_sp = saved->kernel_sp;", "syscall"),
    "user_sp": (ENTRY, r"ti->user_sp = saved->user_sp;", "syscall"),
    "stvec": (ENTRY, r"csr_write\(CSR_TVEC, saved->stvec\);", "kvm"),
    "sscratch": (ENTRY, r"csr_write\(CSR_SCRATCH, saved->sscratch\);", "syscall"),
    "scause": (ENTRY, r"csr_write\(CSR_CAUSE, regs->cause\);", "syscall"),
    "stval": (ENTRY, r"csr_write\(CSR_TVAL, regs->badaddr\);", "user-fault"),
    "htval": (ENTRY, r"csr_write\(CSR_HTVAL, saved->htval\);", "kvm"),
    "htinst": (ENTRY, r"csr_write\(CSR_HTINST, saved->htinst\);", "kvm"),
    "SPV correction": (ENTRY, r"saved->hstatus &= ~HSTATUS_SPV", "kvm"),
    "half-saved user registers": (ENTRY, r"(?<=ret_from_exception\)\)\n\t\t\t)return NULL", "syscall"),
    "satp check": ("arch/riscv/mm/nmi_uaccess.c", r" &&\n.*CSR_SATP.*\)(?=;)", "switch"),
    "switch_mm() mark": ("arch/riscv/mm/context.c", r"set_mm_switching\(true\);", "use-mm"),
    "early fixup": ("arch/riscv/mm/fault.c", r"if .*faulthandler.*fixup.*\n.*;", "kernel-fault"),
}


def complaint(bench, kernel, path):
    """What the sweep of one path finds wrong with the kernel, if anything."""

    class Fixed(Bench):
        def kernel(self):
            return kernel

    bench = Fixed(bench.name, bench.tree, bench.variant, replace(bench.machine, timeout=60))
    try:
        failed = [r for r in sweep.sweep(bench, [path]) if r.verdict != "passed"]
    except Failure as error:
        # The kernel's own report or silence counts; a fault in the tooling does not.
        if not re.match("the guest", str(error)):
            raise
        return str(error).splitlines()[0]
    notes = [re.search(r"# (.*), with an event", r.detail) for r in failed]
    return failed and next((note[1] for note in notes if note), failed[0].name)


def mutations(bench):
    original = bench.kernel()
    kernel = copy.copy(original)
    kernel.folder = original.folder.with_name("mutant")
    kernel.image = kernel.folder / original.image.relative_to(original.folder)
    kernel.box = original.box.plus({"build": kernel.folder})

    with cache.locked(kernel.folder):
        for path in sorted({path for _, _, path in MUTATIONS.values()}):
            found = complaint(bench, original, path)
            yield expect(f"{path} passes with nothing removed", not found, found or "")

        for name, (file, pattern, path) in MUTATIONS.items():
            text, count = re.subn(pattern, "", (original.source / file).read_text())
            if count != 1:
                raise Failure(f"the pattern for {name} matches {count} places in {file}")
            cache.remove(kernel.folder)
            capture(["cp", "-a", original.folder, kernel.folder])
            (kernel.folder / file).write_text(text)
            kernel.run_make(f"Building without {name}", "Image")
            found = complaint(bench, kernel, path)
            yield expect(name, found, found or "the sweep did not notice")
        cache.remove(kernel.folder)
