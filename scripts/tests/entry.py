# SPDX-License-Identifier: GPL-2.0
"""System call entry on arm64, and Syscall User Dispatch."""

import re

from kseries import roots
from kseries.runner import expect

from . import upstream

PSEUDO_NMI = "irqchip.gicv3_pseudo_nmi=1"
# check_gcr_el1_cswitch and rseq's per-CPU tests report nothing in the time that a program gets.
MTE = "buffer_fill child_memory mmap_options prctl tags_inclusion user_mem"
SUITES = {
    "ptrace": "get_syscall_info set_syscall_info peeksiginfo get_set_sud",
    "seccomp": "seccomp_bpf",
    "breakpoints": "breakpoint_test_arm64",
    "rseq": "basic_test syscall_errors_test slice_test",
    "vDSO": "vdso_test_abi vdso_test_correctness vdso_test_getrandom vdso_test_gettimeofday",
    "arm64/abi": "hwcap ptrace syscall-abi tpidr2 seccomp_ptrace_x0_bypass"
    " seccomp_ret_trace_x0_bypass",
    "arm64/mte": " ".join(f"check_{name}" for name in MTE.split()),
    "arm64/fp": "fp-ptrace sve-ptrace za-ptrace zt-ptrace",
}
# On stock too: one needs time namespaces, and one case of the other runs out of time.
MAY_FAIL = ("vDSO/vdso_test_getrandom", "seccomp/seccomp_bpf")
# With every vector length, the register tests take an emulator hours.
SHORT_VECTORS = "max,pauth-impdef=on,sve-max-vq=2,sme128=on,sme256=on"
NOT_IN_THIS_MODE = (
    "tracee.compat.asynchronous_tag_fault",
    "tracee.native.thumb_sigreturn",
    "tracee.native.thumb_rt_sigreturn",
)
PREEMPT = "/sys/kernel/debug/sched/preempt"
SWITCHING = f"""
(while :; do for mode in $(tr -d '()' <{PREEMPT}); do
    echo $mode >{PREEMPT} && echo $mode >>modes; sleep 0.2
done; done) &
hackbench -g 2 -l 200 && stress-ng -t 10 --cpu 1 --get 1 --signal 1 --switch 1 --ptrace 1 || exit
echo modes: $(sort -u modes)
"""


def program(bench, path, append=""):
    outcome = bench.boot(f"/kselftests/{path} 2>&1", append)
    results = bench.ktap(outcome.output.splitlines(), NOT_IN_THIS_MODE)
    return [*results, expect("exit status", outcome.status == 0)]


def stops(bench):
    return program(bench, "arm64/syscall_stops", "audit=1")


def dispatch(bench):
    yield from program(bench, "syscall_user_dispatch/sud_test")
    yield from program(bench, f"{bench.variant.arch}/syscall_dispatch")


def dispatch_benchmark(bench):
    """It returns from its handler through the vDSO, with system calls still blocked."""
    outcome = bench.boot("/kselftests/syscall_user_dispatch/sud_benchmark")
    holds = outcome.status == 0 and "trapped_call_count 1, native_call_count 0" in outcome.output
    yield expect("sud_benchmark", holds, "" if holds else outcome.output)


def strace(bench):
    """The same calls, with the same errors, from a 64-bit and from a 32-bit program."""
    # How the loader aligns a library depends on the address that it gets.
    bench = bench.on(share=roots.programs("busybox", "armhf", "busybox"), append="norandmaps")
    shell = "sh -c 'trap : USR1; kill -USR1 $$; cd /nowhere; exec busybox ls /usr'"
    for name, prefix, call in (("64-bit", "", "mmap"), ("32-bit", "chroot /share", "mmap2")):
        script = f"strace -o trace {prefix} busybox {shell} 2>&1 && cat trace"
        outputs = [one.boot(script).output for one in (bench.stock(), bench)]
        calls = [re.findall(r"^(\w+)\(.* = (?:-1 (\w+))?", out, re.MULTILINE) for out in outputs]
        holds = calls[0] == calls[1] and {("chdir", "ENOENT"), (call, "")} <= set(calls[1])
        yield expect(name, holds, f"{len(calls[1])} calls" if holds else outputs[1])


def preemption(bench):
    outcome = bench.boot(SWITCHING, PSEUDO_NMI)
    modes = re.search(r"^modes: (\w+ .*)", outcome.output, re.MULTILINE)
    yield expect("pseudo-NMIs are on", "Pseudo-NMIs enabled" in outcome.console)
    yield expect("hackbench and stress-ng", modes, modes[1] if modes else outcome.output)


def selftests(bench):
    commands = []
    for folder, names in SUITES.items():
        share = upstream.build(bench.kernel(), folder, names.split())
        start = f"cd /share/{folder}; GLIBC_TUNABLES=glibc.pthread.rseq=0"
        commands += [(f"{folder}/{name}", f"{start} ./{name}") for name in names.split()]
    # The MTE tests skip an instruction that faults, which never ends a memset() that uses MOPS.
    bench = bench.on("arm64.nomops", share=share, cpu=SHORT_VECTORS, timeout=1800)
    return upstream.compare(bench, commands, MAY_FAIL)


def perf_test(bench):
    """The tests that make system calls of interest, or step and trace a task."""
    # Not "exit events": it gives a child 1000 polls to exit in, and often fails on stock too.
    script = "perf test syscall breakpoint watchpoint sigtrap mmap 2>&1"
    outputs = [one.boot(script).output for one in (bench.stock(), bench)]
    pattern = r"^ *[\d.]+: (.*?) *: (Ok|Skip|FAILED)"
    stock, ours = (dict(re.findall(pattern, out, re.MULTILINE)) for out in outputs)
    yield expect("the suite ran", list(ours.values()).count("Ok") >= 5, f"{len(ours)} tests")
    for name, verdict in stock.items():
        yield expect(name, ours.get(name) in ("Ok", verdict), f"{verdict}, then {ours.get(name)}")
