# SPDX-License-Identifier: GPL-2.0
"""KVM guests with counters of their own, on a host that takes overflows through SSE."""

import re
from dataclasses import replace

from kseries.harness import stock
from kseries.harness.bench import NEVER_IDLE
from kseries.harness.results import expect
from kseries.harness.suite import DEBUG, EXACT, RV64, test

from .common import HOST

# These need both of QEMU's counters for the guest.
NEED_THE_PMU = {"sbi_pmu_test", "sbi_sse_test"}
# Less memory and fewer rounds than the defaults, which take an emulator hours.
OPTIONS = {
    "access_tracking_perf_test": "-b 8M",
    "arch_timer": "-n 2 -i 3 -e 5000000",
    "demand_paging_test": "-b 8M",
    "dirty_log_perf_test": "-b 8M",
    "dirty_log_test": "-i 3",
    "kvm_page_table_test": "-b 8M",
    "memslot_modification_stress_test": "-b 8M -i 5",
    "memslot_perf_test": "-s 16 -l 1",
    "mmu_stress_test": "-c 1 -m 1 -s 1",
    "sbi_sse_flood_test": "1 2000",
    "sbi_sse_random_test": "1 1000",
}
# No option makes these short, so they get a while in which to fail. Status 124 says they did not.
CUT_SHORT = dict.fromkeys(("memslot_perf_test", "mmu_stress_test", "rseq_test"), "timeout 20")
SAMPLE = "perf record -q -a -g -e cycles:HG -F 999 -o /dev/null --"


def build(kernel, *only):
    """Builds `only`, or all. Returns the folder that holds the programs, and their paths in it."""
    out = f"{kernel.box['build']}/kvm-selftests"
    folder = kernel.folder / "kvm-selftests"
    folder.mkdir(exist_ok=True)
    kernel.run_make(
        "Building the KVM selftests",
        *("-C", "tools/testing/selftests/kvm", f"OUTPUT={out}"),
        *(kernel.khdr_includes, f"LINUX_HDR_PATH={kernel.headers}"),
        *(f"{out}/{name}" for name in only),
    )
    files = [path for path in folder.rglob("*") if path.is_file() and path.stat().st_mode & 1]
    return folder, sorted(path.relative_to(folder) for path in files)


def run(bench, programs, prefix=""):
    """How each program ended, and how many events the host took."""
    commands = {
        path.name: f"{CUT_SHORT.get(path.name, '')} /share/{path} {OPTIONS.get(path.name, '')}"
        for path in programs
    }
    output = bench.boot(stock.script(commands, prefix) + "grep SSE: /proc/interrupts").output
    events = sum(int(n) for row in re.findall(r"SSE:([ \d]+)", output) for n in row.split())
    return stock.endings(output), events


@test("kvm-selftests", RV64, HOST | {"timeout": 1800}, full=True)
def selftests(bench):
    """The kernel's KVM selftests end alike on stock, on ours, and on ours while it samples."""
    folder, programs = build(bench.kernel())
    bench = bench.on(share=folder, memory="4G")
    before, _ = run(bench.stock(), programs)
    ours, overflows = run(bench, programs)
    yield from stock.compare(before, ours, None)
    passed = ours["sbi_pmu_test"].verdict == stock.OK
    yield expect("the guest's overflows came through SSE", passed and overflows, str(overflows))

    sampled, samples = run(bench, [p for p in programs if p.name not in NEED_THE_PMU], SAMPLE)
    for result in stock.compare({n: ours[n] for n in ours.keys() - NEED_THE_PMU}, sampled, None):
        yield replace(result, name=f"while sampling: {result.name}")
    yield expect("the host sampled", samples > 1000, f"{samples} events")


@test("guest-counter", DEBUG, EXACT | HOST, full=True, also="strict patched")
def guest_counter(bench):
    """After an overflow, a guest's counter restarts 2^63 counts from the next one.

    QEMU would delay a second overflow past the guest's end, so look at the counter itself.
    """
    # The strict firmware gives out the fixed counter first, so take that away.
    taken = "perf stat -a -e instructions:D" if bench.machine.firmware == "strict" else ""
    output = bench.boot(f"""{NEVER_IDLE}cd /sys/kernel/tracing
        echo 'r:read riscv_pmu_ctr_read_csr value=$retval' >kprobe_events
        echo 'p:overflow kvm_riscv_pmu_overflow' >>kprobe_events
        echo 1 >events/kprobes/enable
        {taken} sh -c '/kselftests/riscv/sse_perf_kvm -t guest_counter_overflows_once; cat trace'
        """).output
    reads = re.findall(r"value=(\w+)", output.partition(" overflow: ")[2])
    far = reads and all(int(value, 16) >> 62 == 2 for value in reads)
    yield expect("restarted far from the next overflow", far, " ".join(reads))
