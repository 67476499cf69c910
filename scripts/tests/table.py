# SPDX-License-Identifier: GPL-2.0
"""Every test, with the kernel and the machine that it needs."""

from dataclasses import replace

from kseries.arches import ARCHES
from kseries.runner import Test, unit_tests

from . import (
    board,
    entry,
    firmwares,
    guests,
    kvm,
    lifecycle,
    module,
    mutations,
    nmi,
    percpu,
    probes,
    sweep,
    tlb,
    tracers,
)

RV64 = {"arch": "riscv"}
DEBUG = {"arch": "riscv", "profile": "debug"}
LLVM = {"arch": "riscv", "llvm": True}
UP = {"arch": "riscv", "profile": "up"}
RV32 = {"arch": "riscv32"}
ARM64 = {"arch": "arm64", "llvm": False}
STOCK = {"arch": "riscv", "series": ()}
ALONE = {"arch": "riscv", "series": ("percpu",)}
FOUR = {"smp": 4}
GUARDED = FOUR | {"cpu": nmi.DOUBLE_TRAP_CPU}
AIA = FOUR | {"options": ("-M", "aia=aplic-imsic")}
EXACT = {"smp": 1, "icount": True}
SVVPTC = FOUR | {"cpu": tlb.cpu(svvptc=True, svadu=True)}
NO_SVVPTC = FOUR | {"cpu": tlb.cpu(svvptc=False, svadu=False)}
SVVPTC_SVADE = FOUR | {"cpu": tlb.cpu(svvptc=True, svadu=False)}
SVADU = FOUR | {"cpu": tlb.cpu(svvptc=False, svadu=True)}
NMI = {"append": entry.PSEUDO_NMI}
# With the vector unit, which the debug kernel copies with.
HOST = {"repaired_qemu": True, "cpu": f"{ARCHES['riscv'].cpu},v=on,smaia=on,ssaia=on"}
GUARDED_HOST = HOST | {"cpu": f"{HOST['cpu']},ssdbltrp=on"}
STUCK = {"smp": 2, "firmware": "stuck-overflow"}
LATE = EXACT | {"firmware": "late-overflow"}
STRICT = EXACT | HOST | {"firmware": "strict"}

TESTS = [
    Test("tooling", unit_tests),
    Test("mbox", guests.mbox_gives_tested_tree),
    Test("run", guests.run_command, RV64),
    Test("kunit", guests.kunit, {}, FOUR),
    Test("user-mode", guests.user_mode, RV64, FOUR),
    Test("perf-sse", guests.perf_by_sse, RV64, EXACT),
    Test("perf-interrupt", guests.perf_by_interrupt, RV64, EXACT),
    Test("pipe-profile", guests.pipe_profile, RV64, EXACT),
    Test("sbi-calls", guests.sbi_calls, RV64, EXACT, full=True),
    Test("kprobes", guests.kprobes, RV64, EXACT),
    Test("perf-tracers", tracers.beside_kprobes, RV64, EXACT),
    Test("four-harts", guests.four_harts, RV64, FOUR),
    Test("old-firmware", guests.old_firmware, RV64, EXACT),
    Test("no-sscofpmf", guests.no_sscofpmf, RV64, {"cpu": "rv64,sscofpmf=off"}),
    Test("foreign-registration", guests.foreign_registration, RV64),
    Test("small-domain", firmwares.small_domain, RV64, EXACT),
    Test("fixed-cycles", firmwares.fixed_cycles, RV64, EXACT),
    Test("callchains", guests.callchains, RV64, EXACT),
    Test("user-stacks", guests.user_stacks, RV64, EXACT),
    Test("kvm-samples", guests.kvm_samples, RV64, EXACT | HOST),
    Test("sweep", sweep.sweep, RV64, EXACT | HOST),
    Test("perf-mix", guests.perf_mix, RV64, FOUR, full=True),
    Test("kunit-debug", guests.kunit, DEBUG, FOUR),
    Test("user-mode-debug", guests.user_mode, DEBUG, FOUR, full=True),
    Test("perf-sse-debug", guests.perf_by_sse, DEBUG, EXACT, full=True),
    Test("four-harts-debug", guests.four_harts, DEBUG, FOUR, full=True),
    Test("callchains-debug", guests.callchains, DEBUG, EXACT, full=True),
    Test("user-stacks-debug", guests.user_stacks, DEBUG, EXACT, full=True),
    Test("kvm-samples-debug", guests.kvm_samples, DEBUG, EXACT | GUARDED_HOST, full=True),
    Test("sweep-debug", sweep.sweep, DEBUG, EXACT | HOST, full=True),
    Test("perf-mix-debug", guests.perf_mix, DEBUG, FOUR, full=True),
    Test("perf-random", tracers.random_mix, DEBUG, {"smp": 2}),
    Test("perf-tracers-debug", tracers.beside_kprobes, DEBUG, EXACT, full=True),
    Test("perf-tracers-smp", tracers.beside_kprobes, RV64, {"smp": 2}, full=True),
    Test("sweep-tracers", sweep.tracers, DEBUG, EXACT | HOST, full=True),
    Test("guest-counter", tracers.guest_counter, DEBUG, EXACT | HOST, full=True),
    Test("kgdb-breakpoint", tracers.breakpoint_in_handler, DEBUG, {"smp": 2}, full=True),
    Test("fixed-cycles-selftests", firmwares.fixed_cycles_selftests, RV64, EXACT, full=True),
    Test("detector", firmwares.detector, DEBUG, {"smp": 2}, full=True),
    Test("stuck-overflow", firmwares.stuck_overflow, RV64, STUCK, full=True),
    Test("late-overflow", firmwares.late_overflow, RV64, LATE, full=True),
    Test("excluded-guest", firmwares.excluded_guest, RV64, STRICT, full=True),
    Test("throttled-counter", firmwares.throttled_counter, RV64, STRICT, full=True),
    Test("faults-debug", guests.firmware_faults, DEBUG, FOUR),
    Test("module", module.stress, DEBUG, FOUR),
    Test("module-script", module.script, DEBUG, FOUR, full=True),
    Test("module-hotplug", module.under_hotplug, DEBUG, FOUR, full=True),
    Test("module-one-cpu", module.stress, DEBUG, {"smp": 1}, full=True),
    Test("module-max", module.stress, DEBUG, {"smp": 2, "cpu": "max"}, full=True),
    Test("module-aia", module.stress, DEBUG, AIA, full=True),
    Test("module-eight-harts", module.stress, DEBUG, {"smp": 8}, full=True),
    Test("hotplug", lifecycle.hotplug, DEBUG, GUARDED, full=True),
    Test("idle", lifecycle.idle, DEBUG, GUARDED, full=True),
    Test("suspend", lifecycle.suspend, DEBUG, GUARDED, full=True),
    Test("hibernation", lifecycle.hibernation, DEBUG, GUARDED, full=True),
    Test("shutdown", lifecycle.shutdown, DEBUG, FOUR | {"repaired_qemu": True}, full=True),
    Test("kexec", lifecycle.kexec, DEBUG, GUARDED, full=True),
    Test("kdump", lifecycle.kdump, DEBUG, GUARDED, full=True),
    Test("reclaim", lifecycle.reclaim, DEBUG, FOUR),
    Test("nmi", nmi.wedged, DEBUG, GUARDED, full=True),
    Test("nmi-kunit", nmi.kunit, DEBUG, FOUR),
    Test("nmi-quiet", nmi.no_false_alarm, DEBUG, GUARDED, full=True),
    Test("nmi-double-trap", nmi.double_trap_after_hotplug, DEBUG, GUARDED, full=True),
    Test("nmi-panics", nmi.panics_everywhere, DEBUG, GUARDED, full=True),
    Test("nmi-without-sse", nmi.without_sse, DEBUG, FOUR, full=True),
    Test("percpu", percpu.suites, RV64, FOUR),
    Test("percpu-lr-sc", percpu.suites, RV64, {"smp": 2, "cpu": percpu.NO_AMOCAS}, full=True),
    Test("percpu-debug", percpu.suites, DEBUG, {"smp": 2}, full=True),
    Test("probes", probes.differential, RV64, {"smp": 1, "cpu": probes.CFI_CPU}),
    Test("probes-kunit", probes.kunit, RV64),
    Test("probes-usdt", probes.usdt, RV64, full=True),
    Test("tlb", tlb.fences, RV64, SVVPTC),
    Test("tlb-no-svvptc", tlb.fences, RV64, NO_SVVPTC),
    Test("tlb-kunit", tlb.kunit, RV64, SVVPTC),
    Test("tlb-kunit-no-svvptc", tlb.kunit, RV64, NO_SVVPTC, full=True),
    Test("tlb-kunit-debug", tlb.kunit, DEBUG, AIA | SVVPTC_SVADE, full=True),
    Test("tlb-counters", tlb.counters, DEBUG, AIA),
    Test("tlb-dirty-bit", tlb.dirty_bit, RV64, SVVPTC | {"smp": 2}, full=True),
    Test("riscv-sud", entry.dispatch, RV64),
    Test("arm64-stops", entry.stops, ARM64, full=True),
    Test("arm64-sud", entry.dispatch, ARM64, full=True),
    Test("arm64-preemption", entry.preemption, ARM64, full=True),
    Test("arm64-sud-benchmark", entry.dispatch_benchmark, ARM64, full=True),
    Test("arm64-stops-stock", entry.stops, ARM64 | {"series": ()}, full=True),
    Test("arm64-strace", entry.strace, ARM64, full=True),
    Test("arm64-perf", entry.perf_test, ARM64, full=True),
    Test("arm64-selftests", entry.selftests, ARM64, full=True),
    Test("arm64-selftests-nmi", entry.selftests, ARM64, NMI, full=True),
    Test("tlb-mm", tlb.mm_selftests, RV64, SVVPTC, full=True),
    Test("tlb-mm-svade", tlb.mm_selftests, RV64, SVVPTC_SVADE, full=True),
    Test("tlb-mm-no-svvptc", tlb.mm_selftests, RV64, SVADU, full=True),
    Test("tlb-mm-no-svvptc-svade", tlb.mm_selftests, RV64, NO_SVVPTC, full=True),
    Test("percpu-alone", percpu.suites, ALONE, FOUR | {"cpu": percpu.NO_AMOCAS}, full=True),
    Test("percpu-llvm", percpu.suites, LLVM, FOUR, full=True),
    Test("percpu-rv32", percpu.suites, RV32, FOUR, full=True),
    Test("percpu-up", percpu.suites, UP, {"smp": 1}, full=True),
    Test("probes-debug", probes.differential, DEBUG, {"smp": 1}, full=True),
    Test("probes-llvm", probes.differential, LLVM, {"smp": 1, "cpu": probes.CFI_CPU}, full=True),
    Test("probes-rv32", probes.kunit, RV32, full=True),
    Test("probes-ftrace", probes.ftrace_selftests, RV64, full=True),
    Test("nmi-stock", nmi.wedged, DEBUG | STOCK, GUARDED, full=True),
    Test("kexec-stock", lifecycle.kexec_stock, DEBUG, GUARDED, full=True),
    Test("module-rv32", module.without_programs, RV32, FOUR, full=True),
    Test("kunit-rv32", guests.kunit, RV32, FOUR, full=True),
    Test("kunit-up", guests.kunit, UP, {"smp": 1}, full=True),
    Test("perf-sse-up", guests.perf_by_sse, UP, EXACT, full=True),
    Test("kunit-llvm", guests.kunit, LLVM, FOUR, full=True),
    Test("user-mode-llvm", guests.user_mode, LLVM, FOUR, full=True),
    Test("perf-sse-llvm", guests.perf_by_sse, LLVM, EXACT, full=True),
    Test("callchains-llvm", guests.callchains, LLVM, EXACT, full=True),
    Test("user-stacks-llvm", guests.user_stacks, LLVM, EXACT, full=True),
    Test("kvm-samples-llvm", guests.kvm_samples, LLVM, EXACT | HOST, full=True),
    Test("sweep-llvm", sweep.sweep, LLVM, EXACT | HOST, full=True),
    Test("perf-mix-llvm", guests.perf_mix, LLVM, FOUR, full=True),
    Test("kexec-llvm", lifecycle.kexec, DEBUG | LLVM, GUARDED, full=True),
    Test("nmi-llvm", nmi.wedged, DEBUG | LLVM, GUARDED, full=True),
    Test("kvm-selftests", kvm.selftests, RV64, HOST | {"timeout": 1800}, full=True),
    Test("mutations", mutations.mutations, DEBUG, EXACT | HOST, full=True),
    Test("board-kit", board.whole_kit, RV64, EXACT | HOST | {"timeout": 1800}, full=True),
    Test("board-kit-check", board.diagnosis, RV64, EXACT, full=True),
    Test("deb", board.package, RV64, full=True),
    Test("other-stable", board.other_stable_kernels, full=True),
    Test("pipe-profile-stock", guests.pipe_profile, STOCK, EXACT, full=True),
]

ON_EACH_FIRMWARE = """
    kunit user-mode perf-sse perf-interrupt pipe-profile four-harts perf-tracers fixed-cycles sweep
    module hotplug idle suspend hibernation shutdown kexec kdump reclaim nmi nmi-kunit
"""
REPEATED = dict.fromkeys(("strict", "1.7", "1.8"), ON_EACH_FIRMWARE)
REPEATED["first-error"] = "perf-sse perf-interrupt pipe-profile kdump"
REPEATED["no-inhibit"] = "nmi-quiet"
TESTS += [
    replace(test, name=f"{test.name}-{name}", machine=test.machine | {"firmware": name}, full=True)
    for name, tests in REPEATED.items()
    for test in TESTS
    if test.name in tests.split()
]
