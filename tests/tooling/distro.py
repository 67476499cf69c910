# SPDX-License-Identifier: GPL-2.0
"""The series beside the options that distributions turn on."""

from kseries.harness.results import expect
from kseries.harness.runner import results_of_each
from kseries.harness.suite import FOUR, RV64, test

from tests.sse.common import HOST
from tests.sse.module import stress
from tests.sse.sweep import PATHS, disassemble

TESTS = (
    *("kunit", "perf-sse", "perf-interrupt", "callchains", "user-stacks", "kprobes"),
    *("kvm-samples", "perf-tracers", "four-harts", "sweep"),
    *("tlb-kunit", "tlb", "tlb-no-svvptc", "tlb-strict-kunit"),
)
# Where the kernel is linked.
TEXT = 0xFFFFFFFF80000000
RT = RV64 | {"profile": "distro-rt", "llvm": True}


def sweep_on_two_harts(bench, shown, script):
    """On CPU 1, without the plugins, which follow one hart at the linked addresses."""
    functions = disassemble(bench.kernel(), PATHS).values()
    offsets = " ".join(f"{min(code) - TEXT} {max(code) + 1 - TEXT}" for code in functions)
    outcome = bench.on(smp=2, icount=True, **HOST).boot(f"""echo "{shown}: $({script})"
        start=0x$(grep -w _start /proc/kallsyms | cut -c9-16)
        ends=$(for offset in {offsets}; do echo $((start + offset)); done)
        ranges=$(printf ' -r ffffffff%x-ffffffff%x' $ends)
        taskset -c 1 /kselftests/riscv/sse_sweep $ranges {" ".join(PATHS)}""")
    first, _, rest = outcome.output.partition("\n")
    return first.removeprefix(f"{shown}: "), bench.ktap(rest)


@test("distro", RV64 | {"profile": "distro"}, full=True, needs="all")
def debians(bench):
    """The sweep and the perf and TLB tests pass with the options of Debian's kernel."""
    bench = bench.with_features("svrsw60t59b=on")
    isolated = bench.on("nohz_full=1")
    cpus, results = sweep_on_two_harts(isolated, "cpus", "cat /sys/devices/system/cpu/nohz_full")
    yield expect("nohz_full", cpus == "1", cpus)
    yield from results
    yield from results_of_each(["timer"], isolated)
    yield from results_of_each(TESTS, bench.on("nohz_full=2-N"))
    # These take each CPU offline that can be. The idle case needs the debug kernel's CPU_PM.
    four = bench.on("nohz_full=2-N", **FOUR)
    yield from four.kunit("riscv_sbi_sse_fault", may_skip=["sse_fault_idle"])
    yield from stress(four)


@test("distro-rt", RT, {"timeout": 3600}, full=True, needs="all")
def others(bench):
    """They also pass with KASLR, PREEMPT_DYNAMIC, PREEMPT_RT, kCFI and KASAN."""
    # Only this extension gives KASLR a seed in QEMU.
    moved = bench.with_features("zkr=on")
    line, results = sweep_on_two_harts(moved, "start", "grep -w _start /proc/kallsyms")
    yield expect("the kernel has moved", line > f"{TEXT:x} T _start", line)
    yield from results
    yield from results_of_each(TESTS, bench)
