# SPDX-License-Identifier: GPL-2.0
"""What users take to a board: the patched tree, the package and the kit."""

import gzip
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from kseries import apply, cache, debian, guest, kit, roots
from kseries.build import read_fragments
from kseries.host import capture
from kseries.matrix.workshop import Workshop
from kseries.package import BoardKernel
from kseries.runner import expect
from kseries.settings import Variant

from .guests import NEVER_IDLE

UNPACK = "mkdir 'my kit'; cd 'my kit'; tar xzf /share/board-kit.tar.gz\n"
INSTALL = """set -e
mkdir -p root/var/lib/dpkg
dpkg --root=root --log=log --force-script-chrootless --force-bad-path -i /share/linux-image-*.deb
dpkg --root=root -l | grep '^ii  linux-image'
cp root/boot/vmlinuz-* /share/vmlinuz; cp root/boot/config-* /share/config
tar -cf /share/installed.tar -C root lib
"""
USE = """set -e
tar -xmf /share/installed.tar; modprobe -d . riscv_percpu_kunit; grep percpu_kunit /proc/modules
"""


def whole_kit(bench):
    """One hart, for the tests that need exact counts. Those that need two skip."""
    with bench.sharing() as (bench, share):
        shutil.copy(kit.pack(bench.kernel()), share)
        script = f"{UNPACK}{NEVER_IDLE}board-kit/run.sh >/dev/null; s=$?; cat */report.txt; exit $s"
        outcome = bench.boot(script, "kunit.enable=1 kunit.autorun=0")
    report = outcome.output
    (bench.tree.project / "out/logs/board-kit-report.txt").write_text(report)
    yield expect("exit status", outcome.status == 0, report if outcome.status else "")
    yield expect("verdict", "\nSSE sampling: yes\n" in report)
    for name in ("run_sse_test.sh", "sse_perf", "sse_sweep", "uprobe_insn", "run_percpu_test.sh"):
        yield expect(name, re.search(rf"^  {name} +pass: [1-9]", report, re.MULTILINE))
    for name in ("IP sample", "getppid", "pipe", "pipe with a counter", "this_cpu", "uprobe"):
        yield expect(name, re.search(rf"^  {name}: .*(ns [\d.]+|\d ns)$", report, re.MULTILINE))


def diagnosis(bench):
    machines = {
        "SSE sampling: yes": {},
        "lacks Sscofpmf": {"cpu": "rv64,sscofpmf=off"},
        "has SBI 2.0": {"firmware": roots.opensbi("riscv", "trixie")},
        "turns it off": {"append": "riscv_pmu_sse=off"},
    }
    with bench.sharing() as (bench, share):
        shutil.copy(kit.pack(bench.kernel()), share)
        for words, machine in machines.items():
            outcome = bench.on(**machine).boot(f"{UNPACK}board-kit/run.sh check")
            right = [one for one in machines if one in outcome.output] == [words]
            right &= outcome.status == bool(machine)
            yield expect(words, right, "" if right else outcome.output)
        small = replace(bench, variant=replace(bench.variant, profile="small"))
        stock = small.stock().boot(f"{UNPACK}board-kit/run.sh check")
        yield expect("stock kernel", "lacks the sse series" in stock.output and stock.status == 1)
        output = bench.boot(f"""{UNPACK}board-kit/run.sh sse_usr; echo typo $?
            printf '#!/bin/sh\\necho not ok 1 broken; exit 1' >board-kit/kselftests/riscv/sse_user
            board-kit/run.sh sse_user; echo failure $?""").output
        yield expect("unknown test", "The tests are: " in output and "typo 2" in output)
        yield expect("failing test", "not ok 1 broken" in output and "failure 1" in output)


def package(bench):
    """From a configuration that has our options off, saved as a board's /proc/config.gz is."""
    theirs = (bench.kernel().folder / ".config").read_text()
    theirs = re.sub(r"(?m)^(CONFIG_RISCV_(PMU_)?SBI_SSE)=y", r"# \1 is not set", theirs)
    with bench.sharing() as (bench, share):
        path = share / "my config.gz"
        path.write_bytes(gzip.compress(theirs.encode()))
        kernel = BoardKernel(bench.tree, bench.variant, path)
        for file in (*kernel.packages(), kit.pack(kernel)):
            shutil.move(file, share)

        installed = bench.boot(INSTALL)
        yield expect("installs", not installed.status, installed.output * bool(installed.status))
        if installed.status:
            return
        ours = (share / "config").read_text().splitlines()
        lost = [line for line in theirs.splitlines() if line.endswith("=y") and line not in ours]
        yield expect("keeps the user's options", not lost, " ".join(lost))

        image = share / "vmlinuz"
        if image.read_bytes().startswith(b"\x1f\x8b"):
            image.write_bytes(gzip.decompress(image.read_bytes()))
        script = f"{USE}{UNPACK}board-kit/run.sh sse_user run_sse_test.sh"
        output = guest.boot(bench.kernel(), bench.machine, script, name="deb", image=image).output
    yield expect("boots under its own name", re.search(r"Kernel: +\S+-sse\n", output))
    yield expect("its modules load", re.search(r"^riscv_percpu_kunit \d", output, re.MULTILINE))
    yield expect("samples through SSE", "SSE sampling: yes" in output)
    yield expect("the kit's modules fit", re.search(r"run_sse_test.sh +pass: [1-9]", output))


def other_stable_kernels(bench):
    """Patch, build and boot each other release of the base's stable series that Debian has."""
    tree, base = bench.tree, bench.tree.base
    apt = debian.archive("stable", debian.host_arch(), [base.debian_suite], "deb-src")
    index = capture(["apt-cache", "-c", apt.home / "apt.conf", "showsrc", "--only-source", "linux"])
    versions = set(re.findall(r"^Version: (\S+)", index, re.MULTILINE)) - {base.debian_version}
    names = tree.catalog.names
    config = read_fragments(tree.project / "configs/bisect", ["base", "riscv", *names])
    for version in sorted(v for v in versions if v.split(".")[:2] == base.version.split(".")[:2]):
        apt.get(
            f"Downloading {version}", "source", "--download-only", "--tar-only", f"linux={version}"
        )
        tarball = apt.archives / f"linux_{version.partition('-')[0]}.orig.tar.xz"
        with tempfile.TemporaryDirectory(dir=tree.project / "out") as name:
            shop = Workshop(tree, bench.machine, Path(name))
            shop.source.mkdir()
            capture(["tar", "-xf", tarball, "-C", shop.source, "--strip-components=1"])
            apply.apply_to(tree, names, shop.source)
            kernel = shop.kernel("boot", Variant(tuple(names)))
            kernel.configure_as(config, strict=True)
            warnings = shop.make(kernel, "Image")
            shop.boot(kernel)
            yield expect(version, not warnings, "\n".join(warnings))
    cache.remove(apt.home)
