# SPDX-License-Identifier: GPL-2.0
"""Callchains, against chains that are known in advance and against the real call stacks."""

from pathlib import Path

from kseries.harness.results import expect
from kseries.harness.suite import DEBUG, EXACT, RV64, test
from kseries.harness.symbols import Symbols

from . import truth
from .common import JIT

T = "/sys/kernel/tracing"
HOOKED = "vfs_read vfs_write ksys_read __wake_up_sync_key"
EACH = f"for f in {HOOKED}; do echo {{}} >>{T}/kprobe_events; done"
ENABLE = f"echo 1 >{T}/events/chains/enable"
FILTER = f"echo '{HOOKED} *pipe* mutex_*' >{T}/set_ftrace_filter"
PIPE = "perf bench sched pipe -l 300"
# What to set up, the workload, and a function that some of the true chains must go through.
TRACERS = {
    "plain": ("", f"{PIPE}; hackbench -g 1 -l 2", "__schedule"),
    "kprobes": (f"{EACH.format('p:chains/$f $f')}; {ENABLE}", PIPE, "kprobe_breakpoint_handler"),
    "kretprobes": (f"{EACH.format('r:chains/$f $f')}; {ENABLE}", PIPE, "arch_rethook_trampoline"),
    "function": (f"{FILTER}; echo function >{T}/current_tracer", PIPE, "ftrace_caller"),
    "graph": (f"{FILTER}; echo function_graph >{T}/current_tracer", PIPE, "return_to_handler"),
    "graph and kretprobes": (
        f"{EACH.format('r:chains/$f $f')}; {ENABLE}; {FILTER}\n"
        f"echo function_graph >{T}/current_tracer",
        *(PIPE, "return_to_handler"),
    ),
    "BPF": ("", "/share/bpf_load", "__bpf_prog_enter_recur"),
}
RECORD = """
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
{}
perf record -q -g -e cycles:k -c 10007 -m 8M -o /dev/null sh -c '{}' >/dev/null
"""


@test("kernel-chains", RV64, EXACT, also="debug llvm")
def kernel_chains(bench):
    """A kprobe on any instruction, a return probe and a tracepoint give the right callers."""
    return bench.selftest("sse_kernel_chains")[1]


@test("user-chains", RV64, EXACT | {"features": "ssnpm=on,supm=on"}, also="debug llvm")
def user_chains(bench):
    """Each shape of function has its true chain, in 64 and 32 bits, in handlers, under uprobes."""
    may_skip = [] if bench.variant.llvm else ["tagged_frame_pointer"]
    return bench.selftest("sse_user_chains", may_skip=may_skip)[1]


@test("true-chains", DEBUG, EXACT | {"repaired_qemu": True}, full=True)
def true_chains(bench):
    """Under each kind of tracer, 99% of the kernel's chains equal the real call stack."""
    symbols = Symbols(bench.kernel())
    selftests = f"-I{bench.kernel().box['full']}/tools/testing/selftests/riscv/sse"
    with bench.on(JIT, plugins=(truth.plugin(symbols),)).sharing() as (bench, folder):
        source, headers = Path(__file__).with_name("bpf_load.c"), bench.kernel().headers
        bench.kernel().build_program(source, folder, selftests, "-isystem", headers)
        for name, (setup, workload, through) in TRACERS.items():
            chains = truth.chains(bench.run(RECORD.format(setup, workload)).emulator, kernel=True)
            wrong = [chain for chain in chains if truth.verdict(chain, symbols) != truth.RIGHT]
            total, bad = (sum(chain.count for chain in some) for some in (chains, wrong))
            met = {symbols.function(frame.address) for chain in chains for frame in chain.true}
            holds = total > 1000 and bad <= total / 100 and through in met
            yield expect(name, holds, f"{bad} of {total} wrong{truth.describe(wrong, symbols)}")
