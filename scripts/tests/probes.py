# SPDX-License-Identifier: GPL-2.0
"""kprobes and uprobes: simulation against the CPU, USDT, and the kernel's own selftests."""

import re
import shutil

from kseries import debian
from kseries.host import capture
from kseries.runner import expect

CFI_CPU = "rv64,sscofpmf=on,zicfilp=on,zimop=on,zcmop=on"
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


def kunit(bench):
    return bench.kunit("kprobes_riscv")


def differential(bench):
    """Neither of the default compilers can build a kernel with user CFI."""
    has_cfi = "CONFIG_RISCV_USER_CFI=y" in (bench.kernel().folder / ".config").read_text()
    output = bench.boot("/kselftests/riscv/uprobe_insn").output
    return bench.ktap(output.splitlines(), () if has_cfi else JUMPS)


def usdt(bench):
    """This perf cannot parse RISC-V's argument notes, so look at the registers they name."""
    header = next(debian.package("systemtap-sdt-dev", "trixie").rglob("sys/sdt.h"))
    with bench.sharing() as (bench, folder):
        box = bench.kernel().box.plus({"share": folder, "sdt": header.parent.parent})
        for march, nop in (("rv64gc", "0001"), ("rv64g", "00000013")):
            build = f"riscv64-linux-gnu-gcc -O2 -march={march} -I{box['sdt']} -xc - -o demo"
            build += " && riscv64-linux-gnu-readelf -n demo && riscv64-linux-gnu-objdump -d demo"
            text = capture(box.command(["sh", "-c", build], cwd=box["share"]), stdin=USDT)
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


def ftrace_selftests(bench):
    verdicts = []
    with bench.sharing() as (bench, folder):
        shutil.copytree(bench.tree.path / "tools/testing/selftests/ftrace", folder / "ftrace")
        readelf = debian.package("elfutils", "trixie", "riscv64") / "usr/bin/eu-readelf"
        shutil.copy(readelf, folder / "readelf")
        script = """cp -r /share/ftrace . && cd ftrace && PATH=$PATH:/share &&
            ./ftracetest test.d/kprobe test.d/dynevent/*[ku]probe*"""
        for one in (bench.stock(), bench):
            output = one.boot(script).output
            verdicts.append(dict(re.findall(r"^\[\d+\] (.*)\t\[(\w+)\]", output, re.MULTILINE)))
    stock, ours = verdicts
    passes = list(ours.values()).count("PASS")
    yield expect("the suite ran", passes >= 10, f"{passes} of {len(ours)} pass")
    for name, verdict in stock.items():
        yield expect(name, ours.get(name) == verdict, f"stock {verdict}, ours {ours.get(name)}")
