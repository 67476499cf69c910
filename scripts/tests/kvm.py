# SPDX-License-Identifier: GPL-2.0
"""The kernel's own KVM selftests: on the stock kernel, on ours, and on ours while it samples."""

import re

from kseries.runner import expect

# These need both of QEMU's counters for the guest.
NEED_THE_PMU = {"sbi_pmu_test"}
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
}
# No option makes these short, so they get a while in which to fail. Status 124 says they did not.
CUT_SHORT = dict.fromkeys(("memslot_perf_test", "mmu_stress_test", "rseq_test"), "timeout 20")
SAMPLE = "perf record -q -a -g -e cycles:HG -F 999 -o /dev/null --"


def build(kernel):
    """Returns the folder that holds the programs, and their paths in it."""
    out = f"{kernel.box['build']}/kvm-selftests"
    folder = kernel.folder / "kvm-selftests"
    folder.mkdir(exist_ok=True)
    kernel.run_make(
        "Building the KVM selftests",
        *("-C", "tools/testing/selftests/kvm", f"OUTPUT={out}"),
        *(kernel.khdr_includes, f"LINUX_HDR_PATH={kernel.headers}"),
    )
    files = [path for path in folder.rglob("*") if path.is_file() and path.stat().st_mode & 1]
    return folder, sorted(path.relative_to(folder) for path in files)


def statuses(bench, programs, prefix=""):
    """Each program's exit status and KTAP results."""
    script = "".join(
        f"{prefix} sh -c '{CUT_SHORT.get(path.name, '')} /share/{path} "
        f"{OPTIONS.get(path.name, '')} >out 2>&1; echo $? >status'\n"
        f"echo result {path.name} $(cat status) $(grep -c ^ok out) $(grep -c '^not ok' out)\n"
        for path in programs
    )
    output = bench.boot(script + "grep SSE: /proc/interrupts").output
    results = dict(re.findall(r"^result (\S+) (.*)", output, re.MULTILINE))
    events = sum(int(n) for row in re.findall(r"SSE:([ \d]+)", output) for n in row.split())
    return results, events


def selftests(bench):
    folder, programs = build(bench.kernel())
    bench = bench.on(share=folder, options=("-m", "4G"))
    stock, _ = statuses(bench.stock(), programs)
    ours, overflows = statuses(bench, programs)
    sampled, samples = statuses(bench, [p for p in programs if p.name not in NEED_THE_PMU], SAMPLE)

    for name in (path.name for path in programs):
        found = [stock.get(name), ours.get(name), *[sampled.get(name)] * (name not in NEED_THE_PMU)]
        detail = "status, ok, not ok: " + "; ".join(map(str, found))
        yield expect(name, found[0] and len(set(found)) == 1, detail)
    passed = ours.get("sbi_pmu_test", "").startswith("0 ")
    yield expect("the guest's overflows came through SSE", passed and overflows, str(overflows))
    yield expect("the host sampled", samples > 1000, f"{samples} events")
