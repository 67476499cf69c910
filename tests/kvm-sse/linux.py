# SPDX-License-Identifier: GPL-2.0
"""Linux as a guest of KVM, under Debian's QEMU, inside the emulated host."""

import re
from pathlib import Path

from kseries.harness.bench import NEVER_IDLE
from kseries.harness.results import expect
from kseries.harness.suite import RV64, test
from kseries.host import cache, capture, roots
from kseries.host.git import Git

from tests.sse.common import NESTED, SAMPLE_A_LOOP, routed, sampled
from tests.sse.module import SCRIPT
from tests.tooling.toy import users_environment
from tests.tooling.upgrade import RELEASE

HERE = Path(__file__).parent
OPERATED = NESTED | {"nested": "sh /share/operator.sh"}
SELFTESTS = "sse-selftests"
STUCK = r"epc : wedged_here\+"


@test("nested-module", RV64, NESTED, full=True, needs=SELFTESTS)
def module(bench):
    """In a guest, the SSE driver's KUnit suites and the selftest module pass."""
    outcome = bench.boot(SCRIPT, "kunit.enable=1 kunit.filter_glob=riscv_sbi_sse*")
    yield from bench.ktap(outcome.console, ["sse_test_host_with_spv_set"])
    yield from bench.ktap(outcome.output, ["double_trap"])


@test("nested-perf", RV64, NESTED | {"smp": 1, "icount": True}, full=True, needs=SELFTESTS)
def perf(bench):
    """perf in a guest sees code with interrupts off, whether or not the host has SSE."""
    old = bench.on(firmware=roots.opensbi("riscv", "trixie"))
    for name, host in (("host with SSE", bench), ("host without", old)):
        outcome = host.boot(f"{NEVER_IDLE}/kselftests/riscv/sse_perf -t interrupts_off_share 2>&1")
        share = re.search(r"([\d.]+)% of all \d+", outcome.output)
        yield routed(outcome, "SSE")
        yield expect(name, share and 45 <= float(share[1]) <= 55, (share or [outcome.output])[0])


@test("nested-wedge", RV64 | {"profile": "default"}, OPERATED, full=True)
def wedge(bench):
    """sysrq-l and the VMM's NMI name the function that a vCPU is stuck in. The NMI can panic."""
    script = """taskset -p 1 $$; dmesg -n 8
        echo 1 >/sys/module/rcupdate/parameters/rcu_cpu_stall_suppress
        taskset 2 insmod /share/wedge.ko &
        until dmesg | grep -q wedging; do sleep 1; done; sleep 2
        echo l >/proc/sysrq-trigger
        touch /share/nmi
        until [ $(dmesg | grep -c 'NMI from the VMM') = 2 ]; do sleep 1; done; sleep 2
        echo 1 >/sys/module/riscv_sbi_sse_kvm/parameters/panic
        touch /share/nmi; sleep 60"""
    with bench.sharing(HERE / "operator.sh") as (bench, folder):
        kernel = bench.kernel()
        kernel.build_module(HERE / "wedge.c", folder)
        kernel.build_program(HERE / "vmm_nmi.c", folder, "-shared", "-fPIC", f"-I{kernel.headers}")
        console = bench.boot(script, abrupt=True, expected="syncing: NMI from the VMM").console
    sysrq, _, nmi = console.partition("Show backtrace of all")[2].partition("NMI from the VMM on")
    yield expect("sysrq-l", re.search(STUCK, sysrq))
    yield expect("the VMM's NMI", re.search(STUCK, nmi.partition("Kernel panic")[0]))
    yield expect("it panics", "Kernel panic - not syncing: NMI from the VMM" in nmi)


@test("nested-reset", RV64, OPERATED, full=True)
def reset(bench):
    """A guest has its events again after a reset that KVM was not told of, and after hotplug."""
    script = f"""if [ ! -e /share/reset ]; then touch /share/reset; sleep 600; fi
        echo 0 >/sys/devices/system/cpu/cpu1/online
        until echo 1 >/sys/devices/system/cpu/cpu1/online; do sleep 1; done
        taskset -p 2 $$
        {SAMPLE_A_LOOP}"""
    with bench.sharing(HERE / "operator.sh") as (bench, _):
        outcome = bench.boot(script)
    yield routed(outcome, "SSE", "SSE")
    yield sampled(outcome, 200)


def released_image(bench):
    def fill(target):
        Git(target)("clone", "-q", bench.tree.project, "clone")
        clone = target / "clone"
        Git(clone)("checkout", "-q", RELEASE)
        make = ["make", "run", "CMD=true", "PROFILE=small", "SERIES=sse"]
        capture(make, cwd=clone, env=users_environment())
        next(clone.glob("out/build/*/arch/riscv/boot/Image")).rename(target / "Image")
        cache.remove(clone)

    return cache.produce(bench.out / f"release-{RELEASE}", fill) / "Image"


@test("nested-older", RV64, NESTED, full=True)
def older_guests(bench):
    """A stock guest, and one with the released sse series, get their samples by interrupt.

    Without kvm-fixes, that is one each time the task is scheduled in, on any host.
    """
    outcome = bench.boot(SAMPLE_A_LOOP, image=bench.stock().kernel().image)
    yield expect("stock has the snapshot area", "SBI PMU snapshot detected" in outcome.console)
    yield sampled(outcome, 5)

    outcome = bench.boot(SAMPLE_A_LOOP, image=released_image(bench))
    yield expect("the release finds SSE", "SBI SSE extension detected" in outcome.console)
    yield routed(outcome, "interrupt")
    yield sampled(outcome, 5)
