# SPDX-License-Identifier: GPL-2.0
"""Judge the selftest sse_sweep: did an event land on every instruction that each path runs?

The selftest says where events landed. A QEMU plugin says what each path executes when no
event comes. The disassembly says what there is.
"""

import re
from collections import defaultdict

from kseries.harness.results import expect
from kseries.harness.suite import DEBUG, EACH_QEMU, EXACT, RV64, STRICT_MACHINES, test
from kseries.harness.symbols import Symbols
from kseries.host import Failure, capture

from . import truth
from .common import EACH_FIRMWARE, HOST, JIT

EXCEPTION = "handle_exception ret_from_exception riscv_v_context_nesting_start? "
EXCEPTION += "riscv_v_context_nesting_end? "
SWITCH_MM = "switch_mm set_mm? set_mm_asid? "
# The functions to cover on each of the selftest's paths, in its order.
# One with a question mark may be inlined or configured out.
PATHS = {
    "syscall": EXCEPTION + "do_trap_ecall_u",
    "user-fault": EXCEPTION + "do_page_fault",
    "kernel-fault": EXCEPTION + "do_page_fault handle_page_fault fixup_exception",
    "kprobe": EXCEPTION + "do_trap_break kprobe_breakpoint_handler kprobe_single_step_handler",
    "interrupt": EXCEPTION + "do_irq call_on_irq_stack handle_riscv_irq",
    "switch": SWITCH_MM + "__switch_to",
    "use-mm": SWITCH_MM + "kthread_use_mm",
    "copy": "fallback_scalar_usercopy fallback_scalar_usercopy_sum_enabled "
    "enter_vector_usercopy? __asm_vector_usercopy? __asm_vector_usercopy_sum_enabled? "
    "kernel_vector_begin? kernel_vector_end?",
    "kvm": "kvm_riscv_vcpu_enter_exit __kvm_riscv_switch_to",
    "pmu": "riscv_pmu_add riscv_pmu_del riscv_pmu_start riscv_pmu_stop riscv_pmu_event_update "
    "riscv_pmu_event_set_period? pmu_sbi_ctr_get_idx pmu_sbi_ctr_clear_idx pmu_sbi_ctr_start "
    "pmu_sbi_ctr_stop pmu_sse_disable pmu_sse_enable pmu_sse_start pmu_sse_stop pmu_sse_read "
    "pmu_sse_del",
    "nested": EXCEPTION + "sse_entry do_sse sse_handle? sse_dispatch",
}
RECORD = "get_perf_callchain get_callchain_entry put_callchain_entry "
OUTPUT = "perf_trace_buf_alloc perf_tp_event perf_output_begin_forward perf_output_end "
WRITE = "__patch_insn_write copy_to_kernel_nofault "
# The same for the paths through tracers, which need the debug kernel.
TRACER_PATHS = {
    "kprobe-record": RECORD + OUTPUT + "perf_output_sample",
    "bpf-stack": RECORD + "bpf_get_stackid trace_call_bpf",
    "trace-entry": "ring_buffer_lock_reserve ring_buffer_unlock_commit __ftrace_trace_stack",
    "kretprobe": "rethook_try_get rethook_recycle",
    "patch-kprobe": "patch_text",
    "patch-key": WRITE + "arch_jump_label_transform_queue",
    "patch-ftrace": WRITE + "ftrace_make_call",
    "patch-direct": WRITE + "ftrace_make_nop",
    "patch-bpf": "patch_text",
    "module": "",
}
EFI_PATHS = {
    "efi": SWITCH_MM + "efi_call_rts arch_efi_call_virt_setup arch_efi_call_virt_teardown "
    "efi_call_virt_check_flags"
}
# These write under patch_text()'s mask.
MASKED = ("patch-kprobe", "patch-bpf")
# Of these, the paths must also execute every instruction that is not in UNREACHABLE.
ASSEMBLY = (
    *("handle_exception", "ret_from_exception", "call_on_irq_stack", "__switch_to"),
    *("__kvm_riscv_switch_to", "sse_entry"),
)
# A function, a pattern for consecutive lines of its disassembly, on which paths, and why.
UNREACHABLE = [
    (
        *("handle_exception", r"\Acsrrw tp.*", ("kernel-fault", "nested")),
        "QEMU counts no cycle for an access that faults",
    ),
    (
        *("handle_exception", r"^auipc t1.*\naddi t1.*\nj .*\Z", PATHS),
        "QEMU raises no exception beyond the kernel's table",
    ),
    ("__kvm_riscv_switch_to", r"(?<=^sret\n)(c\.)?nop", PATHS, "padding after sret"),
    (
        *("switch_mm", r"^j .*\nret$", ("efi",)),
        "only the scheduler takes the early return, too long after the call to aim at",
    ),
    ("sse_entry", r"^unimp", PATHS, "completion does not return"),
]
# A chain may end at these: the registers are a guest's, or not yet known to be the host's.
CHAIN_ENDS = ("__kvm_riscv_switch_to", "sse_entry")
# lockdep and the last event's traces vary a path's length, so one pass can step over a place.
PASSES = 8


def disassemble(kernel, table):
    """For each function that a path in `table` names: its instructions, by address."""
    tool = "llvm-" if kernel.variant.llvm else "riscv64-linux-gnu-"
    vmlinux = f"{kernel.box['build']}/vmlinux"
    wanted = {name for names in table.values() for name in names.split()}
    symbols = capture(kernel.box.command([tool + "nm", "-S", vmlinux]))
    sized = re.findall(r"^(\w+) (\w+) [tT] (\w+)(?:\.\S+)?$", symbols, re.MULTILINE)

    functions = defaultdict(dict)
    for start, size, name in sized:
        if name in wanted or f"{name}?" in wanted:
            low, high = int(start, 16), int(start, 16) + int(size, 16)
            limits = [f"--start-address={low:#x}", f"--stop-address={high:#x}"]
            argv = [tool + "objdump", "-d", "--no-show-raw-insn", *limits, vmlinux]
            text = capture(kernel.box.command(argv))
            for address, insn in re.findall(r"^(f[0-9a-f]{15}):\s+(.*)", text, re.MULTILINE):
                functions[name][int(address, 16)] = " ".join(insn.split())
    if missing := [name for name in wanted if name[-1] != "?" and name not in functions]:
        raise Failure(f"the kernel has no function {' '.join(missing)}")
    return functions


def excused(functions, path=None):
    """The reason for each unreachable address."""
    reasons = {}
    for name, pattern, paths, reason in UNREACHABLE:
        if name not in functions or (paths is not PATHS and path not in paths):
            continue
        addresses, text = list(functions[name]), "\n".join(functions[name].values())
        for match in re.finditer(pattern, text, re.MULTILINE):
            first = text.count("\n", 0, match.start())
            reasons |= dict.fromkeys(addresses[first : first + match[0].count("\n") + 1], reason)
    return reasons


def listing(functions, addresses):
    return "".join(
        f"\n{name}+{address - min(code):#x}: {code[address]}"
        for name, code in functions.items()
        for address in sorted(addresses & code.keys())
    )


def is_being_hooked(chain, symbols):
    """rethook_hook() replaces a return address before it files the real one."""
    if "rethook_hook" not in {symbols.function(frame.address) for frame in chain.true}:
        return False
    hook = symbols.addresses["arch_rethook_trampoline"]
    pairs = zip(chain.true, chain.given, strict=False)
    given = [frame.address if address == hook else address for frame, address in pairs]
    return truth.agreeing(chain.true, given, symbols) == len(chain.true) == len(chain.given)


def ends_in_efi_service(chain, symbols):
    """EFI promises no frame pointers. The true chain goes from the trap to the service's caller."""
    caller = chain.true[len(chain.given)]
    at_trap = not chain.given or symbols.function(chain.given[-1]) == "handle_exception"
    return at_trap and not caller.trapped and symbols.function(caller.address) == "efi_call_rts"


def callchains(outcome, symbols):
    """Each sample's kernel chain is the real call stack."""
    ends = re.findall(r"^# symbol (\w+)", outcome.output, re.MULTILINE)
    # This function of the sweep's spoils sp on purpose.
    spoiler = range(min(int(end, 16) for end in ends), max(int(end, 16) for end in ends))

    def is_excused(chain):
        place = truth.last_right(chain, symbols)
        early = truth.verdict(chain, symbols) == truth.EARLY
        names = {symbols.function(place), symbols.function(chain.true[0].address)}
        in_service = early and ends_in_efi_service(chain, symbols)
        ends_there = early and names & set(CHAIN_ENDS)
        return place in spoiler or in_service or ends_there or is_being_hooked(chain, symbols)

    chains = truth.chains(outcome.emulator, kernel=True)
    inexact = [chain for chain in chains if truth.verdict(chain, symbols) != truth.RIGHT]
    wrong = [chain for chain in inexact if not is_excused(chain)]
    detail = f"{len(chains) - len(inexact)} of {len(chains)} distinct chains are whole"
    return expect("callchains", chains and not wrong, detail + truth.describe(wrong, symbols))


def run(bench, functions, paths, offset, landed):
    """Add to `landed`. Returns the selftest's results, and what the paths executed."""
    ranges = [f"{min(code):x}-{max(code) + 1:x}" for code in functions.values()]
    watcher = ",".join(["executed", *(f"range={r}" for r in ranges)])
    symbols = Symbols(bench.kernel())
    command = f"/kselftests/riscv/sse_sweep -v -o {offset} -r {' -r '.join(ranges)}"
    # Each line for the host makes the sweep sleep, which varies the time to wake EFI's worker.
    later = " >lines; cat lines" * ("efi" in paths)
    outcome = bench.on(plugins=(watcher, truth.plugin(symbols))).boot(
        f"{command} {' '.join(paths)}{later}\n"
        "awk '$3 ~ /^sweep_inject(_end)?$/ { print \"# symbol\", $1 }' /proc/kallsyms",
        JIT if "patch-bpf" in paths else "",
    )
    lines = []
    for line in outcome.output.splitlines():
        if line.startswith("# landed "):
            path, address, *flags = line.split()[2:]
            for key in (path, *((path, flag) for flag in flags)):
                landed[key].add(int(address, 16))
        else:
            lines.append(line)
    windows = re.findall(r"^executed(.*)", outcome.emulator, re.MULTILINE)
    # Each run without an event ends in one of these two lines.
    ends = re.findall(r"^# (a tick disturbed|\d+ events)", outcome.output, re.MULTILINE)
    calm = [window for window, end in zip(windows, ends, strict=False) if "tick" not in end]
    executed = [{int(word, 16) for word in window.split()} for window in calm]
    return [*bench.ktap("\n".join(lines)), callchains(outcome, symbols)], executed


def to_hit(functions, names, executed):
    names = names.replace("?", "").split()
    return {address for name in names for address in functions.get(name, ())} & executed


def missed(functions, path, names, executed, landed):
    return to_hit(functions, names, executed) - landed[path] - excused(functions, path).keys()


def coverage(functions, path, names, executed, landed):
    ran, left = to_hit(functions, names, executed), missed(functions, path, names, executed, landed)
    idle = [n for n in names.split() if n[-1] != "?" and not ran & functions[n].keys()]
    reasons = excused(functions, path)
    detail = f"{len(ran & landed[path])} of {len(ran)} boundaries hit"
    detail += "".join(f"; {reasons[a]}" for a in sorted(ran - landed[path] - left))
    detail += "".join(f"\n{name} did not run" for name in idle) + listing(functions, left)
    return expect(f"{path} coverage", not left and not idle, detail)


def whole_function(functions, name, landed):
    left, reasons = functions[name].keys() - landed, excused(functions)
    detail = f"{len(functions[name]) - len(left)} of {len(functions[name])} instructions hit"
    detail += "".join(f"; {r}" for r in sorted({reasons[a] for a in left & reasons.keys()}))
    left -= reasons.keys()
    return expect(f"all of {name}", not left, detail + listing(functions, left))


def satp_window(functions, landed):
    """Where the TLB is not stale, all that can be seen is that the handler is turned away."""
    code = [item for n in SWITCH_MM.split() for item in functions.get(n.rstrip("?"), {}).items()]
    after_satp = {address + 4 for address, insn in code if insn.startswith("csrw satp")}
    window, readable = after_satp & landed["use-mm"], landed["use-mm", "user-readable"]
    return expect(
        "no user copy after the satp write", window and readable and not window & readable
    )


def interrupt_window(functions, landed):
    enabled = landed["kernel-fault", "interrupts-on"]
    opened = enabled & {*functions["handle_page_fault"], *functions["fixup_exception"]}
    return expect("interrupts stay off up to a fixup", enabled and not opened)


def inside_firmware(landed):
    places = {address for address in landed["efi"] if address < truth.KERNEL}
    return expect("events inside the runtime service", len(places) > 100, f"{len(places)} places")


def masked_write(functions, path, executed, landed):
    write = functions["__patch_insn_write"].keys()
    hit = write & landed[path]
    return expect(f"{path}: no event in the write", write & executed and not hit)


@test("sweep", RV64, EXACT | HOST, also=f"debug llvm {EACH_FIRMWARE} {EACH_QEMU}")
def sweep(bench, paths=tuple(PATHS), passes=PASSES, more=None):
    """An event on each instruction of the fragile paths disturbs nothing."""
    table = next(table for table in (PATHS, TRACER_PATHS, EFI_PATHS) if paths[0] in table)
    table = {path: f"{names} {(more or {}).get(path, '')}".strip() for path, names in table.items()}
    functions = disassemble(bench.kernel(), table)
    landed = defaultdict(set)
    results, windows = run(bench, functions, paths, 0, landed)
    yield from results
    if len(windows) != len(paths) or any(result.verdict != "passed" for result in results):
        yield expect("every path ran to its end", False)
        return

    executed = dict(zip(paths, windows, strict=True))
    for number in range(1, passes):
        gaps = {p: missed(functions, p, table[p], executed[p], landed) for p in paths}
        left = set().union(*gaps.values())
        if not left:
            break
        wanted = {name: code for name, code in functions.items() if left & code.keys()}
        results, _ = run(bench, wanted, [p for p in paths if gaps[p]], 13 * number, landed)
        yield from (result for result in results if result.verdict != "passed")

    yield from (coverage(functions, p, table[p], executed[p], landed) for p in paths if table[p])
    yield from (masked_write(functions, p, executed[p], landed) for p in paths if p in MASKED)
    if "use-mm" in paths:
        yield satp_window(functions, landed)
    if "efi" in paths:
        yield inside_firmware(landed)
    if "kernel-fault" in paths:
        yield interrupt_window(functions, landed)
    if set(paths) == set(PATHS):
        anywhere = set().union(*(landed[path] for path in PATHS))
        yield from (whole_function(functions, name, anywhere) for name in ASSEMBLY)


@test("sweep-tracers", DEBUG, EXACT | HOST | {"timeout": 3600}, full=True, also=EACH_QEMU)
def tracers(bench):
    """An event on each instruction of tracers and of code patching disturbs nothing."""
    return sweep(bench, tuple(TRACER_PATHS))


@test("sweep-efi", DEBUG, EXACT | HOST | {"loader": "uefi"}, full=True)
def efi(bench):
    """An event on each instruction of an EFI runtime call disturbs nothing."""
    return sweep(bench, tuple(EFI_PATHS))


@test("sweep-new-mapping", RV64, EXACT | HOST | STRICT_MACHINES["strict-qemu"])
def new_mapping(bench):
    """An event does not use up the retry of a fault on a mapping that the TLB has as invalid."""
    return sweep(bench, ["kernel-fault"])


@test("sweep-stale-mm", RV64, EXACT | HOST | STRICT_MACHINES["no-asids"])
def stale_mm(bench):
    """Without ASIDs, no event in switch_mm() reads through the last process's translations."""
    return sweep(bench, ["use-mm"])
