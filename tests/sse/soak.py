# SPDX-License-Identifier: GPL-2.0
"""perf's heaviest uses and a random mix with tracers, on four harts, round after round."""

import re
from pathlib import Path

from kseries.host import Failure, read_source, tail

STEP = re.compile(r"^round \d+ (\S+): (\d+) samples(?:, (\d+) lost)?$", re.MULTILINE)
STEPS = ("dwarf-512", "dwarf-8192", "top", "max-rate", "random")
# No step comes near this. It is there to catch sampling that has stopped.
FEWEST_SAMPLES = 100


def soak(bench, minutes):
    """Run rounds for `minutes`, and at least one. Returns a summary, or raises a Failure."""
    if bench.variant.arch != "riscv":
        raise Failure("the soak needs ARCH=riscv")
    bench = bench.on(
        smp=bench.machine.smp or 4, timeout=bench.machine.timeout or 60 * minutes + 600
    )
    # Under lockdep, perf cannot write 8 kB samples out at the full rate, by either route.
    rate = 99 if bench.variant.profile == "debug" else 999
    script = f"seconds={60 * minutes}\nlarge_stack_rate={rate}\n"
    script += read_source(Path(__file__).with_suffix(".sh"))
    outcome = bench.boot(script, echo=bool(minutes))

    steps = list(STEP.finditer(outcome.output))
    if outcome.status or {step[1] for step in steps} != set(STEPS):
        raise Failure(f"a program failed:\n{tail(outcome.output)}")
    if bad := [step[0] for step in steps if int(step[3] or 0) or int(step[2]) < FEWEST_SAMPLES]:
        raise Failure("samples are missing:\n" + "\n".join(bad))
    samples = sum(int(step[2]) for step in steps if step[3])
    return f"{len(steps) // len(STEPS)} rounds, {samples} samples, none lost"
