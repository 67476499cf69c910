# SPDX-License-Identifier: GPL-2.0
"""perf's heaviest uses and a random mix with tracers, on four harts, round after round."""

from __future__ import annotations

import re
from dataclasses import replace

from . import guest
from .build import Kernel
from .host import PROJECT, Failure, read_source, tail
from .settings import Machine

STEP = re.compile(r"^round \d+ (\S+): (\d+) samples(?:, (\d+) lost)?$", re.MULTILINE)
STEPS = ("dwarf-512", "dwarf-8192", "top", "max-rate", "random")
# No step comes near this. It is there to catch sampling that has stopped.
FEWEST_SAMPLES = 100


def soak(kernel: Kernel, machine: Machine, minutes: int, name: str = "soak") -> str:
    """Run rounds for `minutes`, and at least one. Returns a summary, or raises a Failure."""
    if kernel.variant.arch != "riscv":
        raise Failure("the soak needs ARCH=riscv")
    machine = replace(machine, smp=machine.smp or 4, timeout=machine.timeout or 60 * minutes + 600)
    # Under lockdep, perf cannot write 8 kB samples out at the full rate, by either route.
    rate = 99 if kernel.variant.profile == "debug" else 999
    script = f"seconds={60 * minutes}\nlarge_stack_rate={rate}\n"
    script += read_source(PROJECT / "scripts" / "soak.sh")
    outcome = guest.boot(kernel.build(), machine, script, name=name, echo=bool(minutes))

    steps = list(STEP.finditer(outcome.output))
    if outcome.status or {step[1] for step in steps} != set(STEPS):
        raise Failure(f"a program failed:\n{tail(outcome.output)}")
    if bad := [step[0] for step in steps if int(step[3] or 0) or int(step[2]) < FEWEST_SAMPLES]:
        raise Failure("samples are missing:\n" + "\n".join(bad))
    samples = sum(int(step[2]) for step in steps if step[3])
    return f"{len(steps) // len(STEPS)} rounds, {samples} samples, none lost"
