# SPDX-License-Identifier: GPL-2.0
"""System call entry on arm64, and Syscall User Dispatch."""

import re

from kseries.harness import stock
from kseries.harness.results import expect
from kseries.harness.suite import ARM64, test
from kseries.host import cache, roots
from kseries.machine.build import Kernel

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
KNOWN = {
    "vDSO/vdso_test_getrandom": "it needs time namespaces",
    "seccomp/seccomp_bpf": "one case runs out of time",
}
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
    return bench.program(f"/kselftests/{path} 2>&1", append, NOT_IN_THIS_MODE)


@test("arm64-objects", ARM64)
def objects(bench):
    """Each source file that the series changes compiles for arm64 without a warning."""
    diff = "".join(patch.diff for patch in bench.tree.store.patches(["arm64-entry", "arm64-sud"]))
    names = sorted(set(re.findall(r"^\+\+\+ b/(?!tools/)(.*)\.[cS]$", diff, re.MULTILINE)))
    kernel = Kernel(bench.tree, bench.variant)
    with cache.locked(kernel.folder):
        kernel.prepare()
        kernel.configure()
        kernel.run_make("Compiling", "KCFLAGS=-Werror", *(f"{name}.o" for name in names))
        yield from (expect(name, (kernel.folder / f"{name}.o").exists()) for name in names)


@test("arm64-stops", ARM64, full=True, also="stock")
def stops(bench):
    """A tracer sees the right stops and registers, for a 64-bit and a 32-bit task."""
    return program(bench, "arm64/syscall_stops", "audit=1")


@test("arm64-audit", ARM64, {"append": "audit=1", "packages": ("auditd",)}, full=True)
def audit(bench):
    """A system call is audited with its result, but only while a rule asks for it."""
    rule = "always,exit -F arch=b64 -S chdir"
    calls = "(cd /; cd /nowhere) 2>/dev/null"
    script = f"{calls}; auditctl -a {rule}; {calls}; auditctl -d {rule}; {calls}; sleep 1; dmesg"
    output = bench.boot(f"echo 0 >/proc/sys/kernel/printk_ratelimit; {script}").output
    results = re.findall(r"type=1300 .* syscall=49 (success=\w+ exit=\S+)", output)
    wanted = ["success=yes exit=0", "success=no exit=-2"]
    yield expect("the two calls under the rule", results == wanted, str(results))


@test("arm64-sud", ARM64, full=True)
def dispatch(bench):
    """Dispatch passes the kernel's own test, exempts each sigreturn, and is never restarted."""
    yield from program(bench, "syscall_user_dispatch/sud_test")
    yield from program(bench, "arm64/syscall_dispatch")


@test("arm64-sud-benchmark", ARM64, full=True)
def dispatch_benchmark(bench):
    """A handler returns through the vDSO while system calls are still blocked."""
    outcome = bench.boot("/kselftests/syscall_user_dispatch/sud_benchmark")
    holds = outcome.status == 0 and "trapped_call_count 1, native_call_count 0" in outcome.output
    yield expect("sud_benchmark", holds, "" if holds else outcome.output)


@test("arm64-strace", ARM64, full=True)
def strace(bench):
    """strace sees the same calls and errors as on stock, from a 64-bit and a 32-bit program."""
    # How the loader aligns a library depends on the address that it gets.
    bench = bench.on(share=roots.programs("busybox", "armhf", "busybox"), append="norandmaps")
    shell = "sh -c 'trap : USR1; kill -USR1 $$; cd /nowhere; exec busybox ls /usr'"
    for name, prefix, call in (("64-bit", "", "mmap"), ("32-bit", "chroot /share", "mmap2")):
        script = f"strace -o trace {prefix} busybox {shell} 2>&1 && cat trace"
        outputs = [one.boot(script).output for one in (bench.stock(), bench)]
        calls = [re.findall(r"^(\w+)\(.* = (?:-1 (\w+))?", out, re.MULTILINE) for out in outputs]
        holds = calls[0] == calls[1] and {("chdir", "ENOENT"), (call, "")} <= set(calls[1])
        yield expect(name, holds, f"{len(calls[1])} calls" if holds else outputs[1])


@test("arm64-preemption", ARM64, full=True)
def preemption(bench):
    """hackbench and stress-ng run with pseudo-NMIs, while the preemption mode changes."""
    outcome = bench.boot(SWITCHING, PSEUDO_NMI)
    modes = re.search(r"^modes: (\w+ .*)", outcome.output, re.MULTILINE)
    yield expect("pseudo-NMIs are on", "Pseudo-NMIs enabled" in outcome.console)
    yield expect("hackbench and stress-ng", modes, modes[1] if modes else outcome.output)


@test("arm64-selftests", ARM64, full=True)
@test("arm64-selftests-nmi", ARM64, {"append": PSEUDO_NMI}, full=True, note="pseudo-NMIs")
def selftests(bench):
    """The ptrace, seccomp, breakpoint, rseq, vDSO, ABI, MTE and FP selftests end as on stock."""
    commands = {}
    for folder, names in SUITES.items():
        share = stock.build(bench.kernel(), folder, names.split())
        start = f"cd /share/{folder}; GLIBC_TUNABLES=glibc.pthread.rseq=0"
        commands |= {f"{folder}/{name}": f"{start} ./{name}" for name in names.split()}
    # The MTE tests skip an instruction that faults, which never ends a memset() that uses MOPS.
    bench = bench.on("arm64.nomops", share=share, cpu=SHORT_VECTORS, timeout=1800)
    return stock.against_stock(bench, stock.script(commands), known=KNOWN)


def perf_endings(output):
    found = re.findall(r"^ *[\d.]+: (.*?) *: (Ok|Skip|FAILED) *(.*)", output, re.MULTILINE)
    return {name: stock.Ending(word.replace("Ok", stock.OK), why) for name, word, why in found}


@test("arm64-perf", ARM64, full=True)
def perf_test(bench):
    """The parts of 'perf test' that make system calls, or trace a task, end as on stock."""
    # Not "exit events": it gives a child 1000 polls to exit in, and often fails on stock too.
    script = "perf test syscall breakpoint watchpoint sigtrap mmap 2>&1"
    return stock.against_stock(bench, script, perf_endings, fewest=5)
