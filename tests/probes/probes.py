# SPDX-License-Identifier: GPL-2.0
"""kprobes and uprobes: simulation against the CPU, USDT, and the kernel's own selftests."""

import re
import shutil
from pathlib import Path

from kseries.harness import stock
from kseries.harness.results import expect, number
from kseries.harness.suite import DEBUG, EACH_QEMU, RV64, STRICT_MACHINES, test
from kseries.host import debian

CFI_CPU = "rv64,sscofpmf=on,zicfilp=on,zimop=on,zcmop=on"
TWO = {"smp": 2}
JUMPS = [f"jump to {to}" for to in ("a pad", "the right label", "a wrong label", "no pad")]
GPRS = ["pc", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", *(f"a{n}" for n in range(8))]
USDT = """
#include <sys/sdt.h>
int main(int argc, char **argv)
{
    for (long i = 0; i < 3; i++)
        DTRACE_PROBE2(demo, hit, 1000 * argc + i, 77 * argc - i);
}
"""


@test("probes", RV64, {"smp": 1, "cpu": CFI_CPU}, also=f"llvm {EACH_QEMU}", quick="strict-qemu")
@test("probes-debug", DEBUG, {"smp": 1}, full=True, note="debug kernel")
def differential(bench):
    """Each form of instruction gives the same result under a uprobe, in 64-bit and 32-bit tasks.

    Neither of the default compilers can build a kernel with user CFI.
    """
    has_cfi = "CONFIG_RISCV_USER_CFI=y" in bench.kernel().config().values()
    output = bench.boot("/kselftests/riscv/uprobe_insn").output
    return bench.ktap(output, () if has_cfi else JUMPS)


@test("probes-slot", RV64, TWO | STRICT_MACHINES["strict-qemu"])
@test("probes-slot-no-asids", RV64, TWO | STRICT_MACHINES["no-asids"], note="no ASIDs")
def slot(bench):
    """No hart executes a stale slot that another has written, nor a stale kprobe.

    In the first run, an idle hart stays in the program's address space, and needs a remote fence.
    In the second, the loops take it out, and it has to flush when it comes back.
    """
    with bench.sharing() as (bench, share):
        bench.kernel().build_program(Path(__file__).with_name("slot.c"), share)
        symbols = bench.kernel().tool("nm", "{share}/slot", share=share)
        probes = "".join(
            f"p:{name} /share/slot:0x{address}\n"
            for address, name in re.findall(r"(\w+) T (add|subtract)\n", symbols)
        )
        output = bench.run(f"""cd /sys/kernel/tracing
            echo '{probes}' >uprobe_events; echo 1 >events/uprobes/enable
            /share/slot
            for cpu in 0 1; do taskset -c $cpu sh -c 'while :; do :; done' & done
            /share/slot
            echo 'p:tick update_process_times+8' >kprobe_events
            for state in 1 0 1 0; do echo $state >events/kprobes/enable; sleep 0.1; done
            cat uprobe_profile kprobe_profile""").output
    for name, least in (("add", 40), ("subtract", 40), ("tick", 1)):
        hits = number(rf" {name} +(\d+)", output)
        yield expect(f"hits of {name}", hits >= least, str(hits))


@test("probes-usdt", RV64, full=True)
def usdt(bench):
    """A sys/sdt.h probe works through perf, with and without compressed instructions.

    Not every perf can parse RISC-V's argument notes, so look at the registers they name.
    """
    header = next(debian.package("systemtap-sdt-dev", "trixie").rglob("sys/sdt.h"))
    with bench.sharing() as (bench, folder):
        box = bench.kernel().box.plus({"share": folder, "sdt": header.parent.parent})
        for march, nop in (("rv64gc", "0001"), ("rv64g", "00000013")):
            build = f"riscv64-linux-gnu-gcc -O2 -march={march} -I{box['sdt']} -xc - -o demo"
            build += " && riscv64-linux-gnu-readelf -n demo && riscv64-linux-gnu-objdump -d demo"
            text = box.shell(build, cwd="share", stdin=USDT)
            site = re.search(r"Location: 0x0*(\w+)", text)[1]
            registers = re.search(r"Arguments: -8@(\w+) -8@(\w+)", text).groups()
            output = bench.boot("""cp /share/demo . && perf buildid-cache --add demo &&
                perf probe -q -x ./demo %sdt_demo:hit &&
                perf record -q -e sdt_demo:hit --user-regs -- ./demo
                perf script -F uregs""").output
            samples = [re.findall(r":0x(\w+)", line) for line in output.splitlines()]
            got = [[int(s[GPRS.index(name)], 16) for name in registers] for s in samples if s]
            is_nop = re.search(rf" {site}:\s+{nop}\s", text)
            holds = is_nop and got == [[1000, 77], [1001, 76], [1002, 75]]
            yield expect(march, holds, str(got) if holds else output + "\n")


def ftrace_endings(output):
    found = re.findall(r"^\[\d+\] (.*)\t\[(\w+)\]", output, re.MULTILINE)
    return {name: stock.Ending(word.replace("PASS", stock.OK)) for name, word in found}


@test("probes-ftrace", RV64, full=True)
def ftrace_selftests(bench):
    """The kernel's kprobe and uprobe selftests end alike on stock and on ours."""
    with bench.sharing() as (bench, folder):
        shutil.copytree(bench.tree.path / "tools/testing/selftests/ftrace", folder / "ftrace")
        readelf = debian.package("elfutils", "trixie", "riscv64") / "usr/bin/eu-readelf"
        shutil.copy(readelf, folder / "readelf")
        script = """cp -r /share/ftrace . && cd ftrace && PATH=$PATH:/share &&
            ./ftracetest test.d/kprobe test.d/dynevent/*[ku]probe*"""
        yield from stock.against_stock(bench, script, ftrace_endings, fewest=10)
