# SPDX-License-Identifier: GPL-2.0
"""The machines, workloads and checks that the SSE tests share."""

import re

from kseries.harness.results import expect, number
from kseries.harness.suite import FOUR
from kseries.machine.arches import ARCHES

EACH_FIRMWARE = "strict 1.7 1.8 patched"
GUARDED = FOUR | {"cpu": f"{ARCHES['riscv'].cpu},ssdbltrp=on"}
# With the vector unit, which the debug kernel copies with.
HOST = {"repaired_qemu": True, "cpu": f"{ARCHES['riscv'].cpu},v=on,smaia=on,ssaia=on"}
GUARDED_HOST = HOST | {"cpu": f"{HOST['cpu']},ssdbltrp=on"}
NESTED = {"nested": "", "smp": 2, "timeout": 1800}
# BPF trampolines need it.
JIT = "sysctl.net.core.bpf_jit_enable=1"
WORK = "perf bench sched pipe -l 20000 >/dev/null"
COUNT = f"perf stat -x, -e cycles -- {WORK}\n"
SAMPLE = f"""perf record -q -e cycles -F 999 -- {WORK}
echo "samples: $(perf script -F ip | wc -l)"
"""
# For a guest of KVM. It is up to 1,000 samples.
SAMPLE_A_LOOP = """
perf record -q -B -N -e cycles -c 5000000 -- timeout 5 sh -c 'while :; do :; done'
echo "samples: $(perf script -F ip | wc -l)"
"""


def routes(outcome):
    return re.findall(r"overflow delivery: (\w+)", outcome.console)


def routed(outcome, *wanted):
    found = routes(outcome)
    return expect("boot line", found == list(wanted), " ".join(found) or "no route")


def counted(outcome):
    cycles = number(r"^(\d+),,cycles", outcome.output)
    return expect("counts", cycles > 1e6, f"{cycles} cycles")


def sampled(outcome, more_than=50):
    samples = number(r"^samples: (\d+)", outcome.output)
    return expect("samples", samples > more_than, f"{samples} samples")
