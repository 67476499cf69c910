# SPDX-License-Identifier: GPL-2.0
"""Sampling beside kprobes, tracers and BPF."""

import re

from kseries.harness.results import expect
from kseries.harness.suite import DEBUG, EACH_QEMU, EXACT, RV64, test

from .common import EACH_FIRMWARE, JIT

SEED, STEPS = 1, 120


@test("perf-tracers", RV64, EXACT, also=f"debug {EACH_FIRMWARE}")
@test("perf-tracers-smp", RV64, {"smp": 2}, full=True, note="2 harts", also=EACH_QEMU)
def beside_kprobes(bench):
    """Kprobes come and go under sampling. A sample in a probe, or the reverse, harms no record."""
    need_bpf = ("skipped_program_is_counted", "program_between_software_samples")
    may_skip = () if bench.variant.profile == "debug" else need_bpf
    return bench.selftest("sse_perf_tracers", may_skip=may_skip)[1]


@test("perf-random", DEBUG, {"smp": 2}, also="strict patched")
def random_mix(bench):
    """A seeded mix of perf, kprobes, tracers, BPF and hotplug gives only records that parse."""
    command = f"/kselftests/riscv/sse_perf_random -H -s {SEED} -n {STEPS}"
    output = bench.boot(command, JIT).output
    yield from bench.ktap(output)
    done = re.findall(r"^# ([\w ]+): (\d+)$", output, re.MULTILINE)
    summary = ", ".join(f"{count} {name}" for name, count in done)
    yield expect("each kind of operation ran", done and all(int(n) for _, n in done), summary)
