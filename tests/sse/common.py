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
# BPF trampolines need it.
JIT = "sysctl.net.core.bpf_jit_enable=1"
WORK = "perf bench sched pipe -l 20000 >/dev/null"
COUNT = f"perf stat -x, -e cycles -- {WORK}\n"
SAMPLE = f"""perf record -q -e cycles -F 999 -- {WORK}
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


def sampled(outcome):
    samples = number(r"^samples: (\d+)", outcome.output)
    return expect("samples", samples > 50, f"{samples} samples")
