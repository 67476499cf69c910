# SPDX-License-Identifier: GPL-2.0
"""KVM as a provider of SSE, by its own selftests."""

import re

from kseries.harness.results import expect
from kseries.harness.suite import DEBUG, RV64, test
from kseries.host import roots, tail

from tests.sse.common import HOST
from tests.sse.kvm import build

# With the seed CSR, which the VMM has to emulate.
MACHINE = HOST | {"smp": 2, "features": "zkr=on,zicfilp=on"}
SAMPLE = "perf record -q -a -g -e instructions:HG -F 499 -o /dev/null --"


def with_programs(bench, *names):
    paths = [name if name == "get-reg-list" else f"riscv/{name}" for name in names]
    return bench.on(share=build(bench.kernel(), *paths)[0])


@test("kvm-sse", DEBUG, MACHINE, also="llvm")
def directed(bench):
    """KVM delivers events to both modes, over exits, stops and migration, and lists their state."""
    outcome = with_programs(bench, "sbi_sse_test", "get-reg-list").boot(
        "/share/get-reg-list --config=sbi-sse >list 2>&1; /share/riscv/sbi_sse_test; cat list"
    )
    cases, _, listing = outcome.output.rpartition("# Totals")
    yield from bench.ktap(cases)
    yield expect("get-reg-list", "sbi-sse: PASS" in listing and "new" not in listing, listing)


@test("kvm-sse-hosts", DEBUG, MACHINE, full=True)
def other_hosts(bench):
    """The same holds with kvm.sse=1, on a host that samples, and on one that has no SSE."""
    bench = with_programs(bench, "sbi_sse_test", "sbi_sse_flood_test")
    script = "/share/riscv/sbi_sse_test && /share/riscv/sbi_sse_flood_test 1 2000"
    for name, host, prefix, route in (
        ("kvm.sse=1", bench.on("kvm.sse=1"), "", "SSE"),
        ("sampling", bench, SAMPLE, "SSE"),
        ("OpenSBI 1.6", bench.on(firmware=roots.opensbi("riscv", "trixie")), "", "interrupt"),
    ):
        outcome = host.boot(f"{prefix} sh -c '{script}' && grep -e SSE: -e pmu /proc/interrupts")
        passed = not outcome.status and "SKIP" not in outcome.output
        yield expect(name, passed, "" if passed else outcome.output)
        yield expect(f"{name}: route", f"overflow delivery: {route}" in outcome.console)
        if prefix:
            events = sum(map(int, re.findall(r"SSE:([ \d]+)", outcome.output)[0].split()))
            yield expect("the host sampled", events > 1000, f"{events} events")


def against_model(bench, seeds, steps):
    bench = with_programs(bench, "sbi_sse_random_test")
    outcome = bench.boot(f"for n in {seeds}; do /share/riscv/sbi_sse_random_test $n {steps}; done")
    for seed in seeds.split():
        pattern = rf"seed {seed}: (\d+) events, (\d+) deep, (\d+) migrations, (\d+) kinds.*"
        found = re.search(pattern, outcome.output)
        yield expect(f"seed {seed}", found, found[0] if found else tail(outcome.output))
        if found:
            events, depth, migrations, results = map(int, found.groups())
            enough = events > steps / 50 and depth >= 3 and migrations and results == 9
            yield expect(f"seed {seed} coverage", enough)


@test("kvm-sse-model", DEBUG, MACHINE, full=True)
def model(bench):
    """Random calls from three vCPUs give what a model of the specification gives."""
    return against_model(bench, "1", 2000)


@test("kvm-sse-model-long", DEBUG, MACHINE | {"timeout": 1800}, full=True)
def long_model(bench):
    """The same for more seeds, and longer."""
    return against_model(bench, "2 3 4", 10000)


@test("kvm-sse-flood", DEBUG, MACHINE | {"smp": 3}, full=True)
@test("kvm-sse-flood-one-cpu", RV64, MACHINE | {"smp": 1}, full=True, note="1 hart")
def flood(bench):
    """Three vCPUs that call at once lose no event, hold no host CPU, and take no host memory."""
    outcome = with_programs(bench, "sbi_sse_flood_test").boot("/share/riscv/sbi_sse_flood_test 2")
    found = re.search(r"(\d+) events before the flood, (-?\d+) KiB.*", outcome.output)
    ended = found and not outcome.status and int(found[1]) > 1000
    yield expect("the flood", ended, found[0] if ended else tail(outcome.output))
    yield expect("the host's memory", found and int(found[2]) < 512)
