# SPDX-License-Identifier: GPL-2.0
"""What users take to a board: the patched tree, the package and the kit."""

import contextlib
import gzip
import io
import re
import shutil
from pathlib import Path

from kseries.commands import board_kit
from kseries.commands.check_series.workshop import Workshop
from kseries.harness.bench import NEVER_IDLE
from kseries.harness.results import expect
from kseries.harness.suite import ARM64, EXACT, RV64, test
from kseries.host import cache, capture, debian, roots, write_if_changed
from kseries.machine import guest
from kseries.machine.arches import Variant
from kseries.machine.board import BoardKernel
from kseries.machine.build import Kernel
from kseries.stack import backports
from kseries.stack.apply import RECORDS, apply_to, recorded, unapply

from tests.sse.common import HOST, SAMPLE, routed, sampled

from .toy import edit, snapshot

UNPACK = "mkdir 'my kit'; cd 'my kit'; tar xmzf /share/board-kit.tar.gz\n"
INSTALL = """set -e
mkdir -p root/var/lib/dpkg
dpkg --root=root --log=log --force-script-chrootless --force-bad-path -i /share/linux-image-*.deb
dpkg --root=root -l | grep '^ii  linux-image'
ls root/usr/lib/linux-image-*/*
cp root/boot/vmlinuz-* /share/vmlinuz; cp root/boot/config-* /share/config
tar -cf /share/installed.tar -C root lib
"""
USE = """set -e
tar -xmf /share/installed.tar; modprobe -d . riscv_percpu_kunit; grep percpu_kunit /proc/modules
"""
DKMS = """dpkg-deb -x /share/linux-headers-*.deb .; mkdir dkms mine-1; cp /share/sse_sample.c mine-1
echo 'obj-m := sse_sample.o' >mine-1/Makefile
printf '%s\\n' PACKAGE_NAME=mine PACKAGE_VERSION=1 BUILT_MODULE_NAME=sse_sample \\
    DEST_MODULE_LOCATION=/updates >mine-1/dkms.conf
dkms build mine/1 --dkmstree $PWD/dkms --sourcetree $PWD --kernelsourcedir $PWD/usr/src/linux-* ||
    cat dkms/mine/1/build/make.log
insmod dkms/mine/1/*/*/module/sse_sample.ko; rmmod sse_sample
"""


def debian_configuration():
    """Of the newest kernel in Debian forky."""
    folder = debian.package("?name(^linux-config-)", "forky", "riscv64")
    return max(folder.glob("usr/src/*/config.riscv64_none_riscv64.xz"))


@test("board-kit", RV64, EXACT | HOST | {"timeout": 1800}, full=True, needs="all")
def whole_kit(bench):
    """The whole kit passes on one hart, which the tests with exact counts need."""
    with bench.sharing() as (bench, share):
        shutil.copy(board_kit.pack(bench.kernel()), share)
        script = f"{UNPACK}{NEVER_IDLE}board-kit/run.sh >/dev/null; s=$?; cat */report.txt\n"
        script += "grep -B4 '^not ok' */logs/*.log; exit $s"
        outcome = bench.boot(script, "kunit.enable=1 kunit.autorun=0")
    report = outcome.output
    (bench.out / "logs/board-kit-report.txt").write_text(report)
    yield expect("exit status", outcome.status == 0, report if outcome.status else "")
    yield expect("verdict", "\nSSE sampling: yes\n" in report)
    chains = ("sse_kernel_chains", "sse_user_chains")
    for name in (
        *chains,
        "run_sse_test.sh",
        "sse_perf",
        "sse_sweep",
        "uprobe_insn",
        "run_percpu_test.sh",
    ):
        yield expect(name, re.search(rf"^  {name} +pass: [1-9]", report, re.MULTILINE))
    for name in ("IP sample", "getppid", "pipe", "pipe with a counter", "this_cpu", "uprobe"):
        yield expect(name, re.search(rf"^  {name}: .*(ns [\d.]+|\d ns)$", report, re.MULTILINE))


@test("board-kit-check", RV64, EXACT, full=True, needs="all")
def diagnosis(bench):
    """The kit names what is missing: Sscofpmf, newer firmware, the option, or the series."""
    machines = {
        "SSE sampling: yes": {},
        "lacks Sscofpmf": {"cpu": "rv64,sscofpmf=off"},
        "has SBI 2.0": {"firmware": roots.opensbi("riscv", "trixie")},
        "turns it off": {"append": "riscv_pmu_sse=off"},
    }
    with bench.sharing() as (bench, share):
        shutil.copy(board_kit.pack(bench.kernel()), share)
        for words, machine in machines.items():
            outcome = bench.on(**machine).boot(f"{UNPACK}board-kit/run.sh check")
            right = [one for one in machines if one in outcome.output] == [words]
            right &= outcome.status == bool(machine)
            yield expect(words, right, "" if right else outcome.output)
        stock = bench.built(profile="small").stock().boot(f"{UNPACK}board-kit/run.sh check")
        yield expect("stock kernel", "lacks the sse series" in stock.output and stock.status == 1)
        output = bench.boot(f"""{UNPACK}board-kit/run.sh sse_usr; echo typo $?
            printf '#!/bin/sh\\necho not ok 1 broken; exit 1' >board-kit/kselftests/riscv/sse_user
            board-kit/run.sh sse_user; echo failure $?""").output
        yield expect("unknown test", "The tests are: " in output and "typo 2" in output)
        yield expect("failing test", "not ok 1 broken" in output and "failure 1" in output)


@test("unapply", needs="all")
def apply_and_unapply(bench):
    """The real series go into a tree in two steps, with those that join them, and come out."""
    tree = bench.tree
    tree.update()
    with bench.sharing() as (_, linux), contextlib.redirect_stderr(io.StringIO()) as said:
        paths = tree.git("diff", "--name-only", "--diff-filter=M", "base", "exported").split()
        for path in {"Kbuild", "MAINTAINERS", *paths}:
            write_if_changed(linux / path, tree.git("show", f"base:{path}"))
        before = snapshot(linux)
        for series in ("sse", "percpu", "percpu"):
            apply_to(tree, tree.catalog.select(series), linux)
        yield expect("joined", "sse-percpu-entry" in recorded(tree, linux))
        yield expect(
            "the third run has nothing to do", said.getvalue().count("already applied") == 1
        )
        unapply(tree, tree.catalog.names, linux)
        yield expect("the tree is as it was", snapshot(linux) == before)

        apply_to(tree, ["mm-fixes"], linux)
        cache.remove(linux / RECORDS)
        apply_to(tree, tree.catalog.select("tlb"), linux)
        yield expect("on top of git am", "has the series mm-fixes already" in said.getvalue())


@test("board-next-step", RV64 | {"profile": "small", "series": ()}, full=True)
def next_step(bench):
    """Before any build, on an unpatched kernel, the kit's script names the next step."""
    no_map = '&{/pmu} { compatible = "none"; };'
    with bench.sharing(Path(board_kit.__file__).with_name("board-kit.sh")) as (bench, share):
        for words, machine in {
            "new firmware": bench.on(firmware=roots.opensbi("riscv", "trixie")),
            "just the kernel. Cycles will overflow": bench,
            "just the kernel. It will sample cycles by timer": bench.on(features="sscofpmf=off"),
            "none for sampling": bench.on(features="sscofpmf=off,mvendorid=0x5b7"),
            "a second CPU": bench.on(features="sscofpmf=off", smp=1),
            "a counter map": bench.on(smp=1).with_device_tree(share, no_map),
        }.items():
            outcome = machine.boot("busybox sh /share/board-kit.sh check")
            holds = f"\nNext step: {words}" in outcome.output and outcome.status == 1
            yield expect(words, holds, "" if holds else outcome.output)


@test("debian-config", RV64, full=True, needs="all")
def debian_config(bench):
    """Debian's own configuration is taken as it is shipped, and LSMOD trims its modules."""
    path = debian_configuration()
    with bench.sharing() as (_, folder), contextlib.redirect_stderr(io.StringIO()) as said:
        (folder / "lsmod").write_bytes(b"Module Size Used by\r\nnvme 61440 2\r\n")
        (folder / "lsmod").chmod(0o755)
        kernel = BoardKernel(bench.tree, bench.variant, path, folder / "lsmod")
        with cache.locked(kernel.folder):
            kernel.prepare()
            (kernel.folder / "stamp").unlink(missing_ok=True)
            kernel.configure()
    modules = {name for name, line in kernel.config().items() if line.endswith("=m")}
    ours = {name for name, line in kernel.fragments().items() if line.endswith("=m")}
    holds = {"BLK_DEV_NVME", *ours} <= modules and len(modules) < 100
    yield expect("the board's modules and ours", holds, f"{len(modules)} modules")
    notes = said.getvalue()
    yield expect("a loss is named", re.search(r"your options are lost.*_ZABHA\b", notes), notes)
    patched = re.search("do not exist.* SECURITY_PERF_EVENTS_RESTRICT", notes)
    yield expect("Debian's patches are missing", patched and "distribution's own" in notes)
    yield expect("our options are all there", "of our options" not in notes)


@test("own-tree", RV64, full=True, needs="all")
def own_tree(bench):
    """LINUX=dir builds and boots a tree that the user has patched, with their own change."""
    tree = bench.tree
    with bench.sharing() as (_, folder):
        linux = folder / "my linux"
        tree.update()
        tree.extract("base", linux)
        apply_to(tree, tree.catalog.names, linux)
        edit(linux / "init/main.c", "Kernel command line", "Vendor command line")
        theirs = bench.built(source=linux)
        try:
            outcome = theirs.boot(f"ls /kselftests/riscv; {SAMPLE}")
        finally:
            cache.remove(Kernel(tree, theirs.variant).folder)
    yield expect("their change", "Vendor command line" in outcome.console)
    yield expect("their selftests", "sse_perf" in outcome.output.split())
    yield routed(outcome, "SSE")
    yield sampled(outcome)


@test("deb", RV64, full=True, needs="all")
def package(bench):
    """The packages keep the user's options, boot by U-Boot, and serve the kit and DKMS."""
    theirs = (bench.kernel().folder / ".config").read_text()
    theirs = re.sub(r"(?m)^(CONFIG_RISCV_(PMU_)?SBI_SSE)=y", r"# \1 is not set", theirs)
    theirs = theirs.replace("# CONFIG_ARCH_SIFIVE is not set", "CONFIG_ARCH_SIFIVE=y")
    with bench.sharing(*bench.tree.project.glob("samples/*/sse_sample.c")) as (bench, share):
        path = share / "my config.gz"
        path.write_bytes(gzip.compress(theirs.encode()))
        kernel = BoardKernel(bench.tree, bench.variant, path)
        for file in (*kernel.packages(), board_kit.pack(kernel)):
            shutil.move(file, share)

        installed = bench.boot(INSTALL)
        yield expect("installs", not installed.status, installed.output * bool(installed.status))
        if installed.status:
            return
        yield expect("device trees", "hifive-unmatched-a00.dtb" in installed.output)
        ours = (share / "config").read_text().splitlines()
        lost = [line for line in theirs.splitlines() if line.endswith("=y") and line not in ours]
        yield expect("keeps the user's options", not lost, " ".join(lost))

        script = f"{USE}{DKMS}{UNPACK}board-kit/run.sh sse_user run_sse_test.sh"
        board = bench.on(loader="uboot", packages=("dkms", "gcc"))
        outcome = board.boot(script, image=share / "vmlinuz")
    output, ran = outcome.output, "took the event" in outcome.console
    yield expect("DKMS builds a module that runs", ran, "" if ran else output)
    yield expect("boots under its own name", re.search(r"Kernel: +\S+-sse\n", output))
    yield expect("its modules load", re.search(r"^riscv_percpu_kunit \d", output, re.MULTILINE))
    yield expect("samples through SSE", "SSE sampling: yes" in output)
    yield expect("the kit's modules fit", re.search(r"run_sse_test.sh +pass: [1-9]", output))


@test("deb-arm64", ARM64, full=True, needs="all")
def arm64_package(bench):
    """The image in the arm64 package boots, with Syscall User Dispatch added."""
    with bench.sharing() as (_, folder):
        theirs = Kernel(bench.tree, bench.stock().variant, folder=folder / "theirs")
        theirs.prepare()
        theirs.configure()
        kernel = BoardKernel(bench.tree, bench.variant, theirs.folder / ".config")
        kernel.payload = folder / "installed"
        capture(["dpkg-deb", "-x", kernel.packages()[0], kernel.payload])
        (image,) = kernel.payload.glob("boot/vmlinuz-*")
        script = "uname -rm; grep -c syscall_user_dispatch /proc/kallsyms"
        outcome = guest.boot(kernel, bench.machine, script, name=bench.name, image=image)
    yield expect("boots under its own name", "-sse aarch64\n" in outcome.output)
    yield expect("Syscall User Dispatch", not outcome.status)


@test("other-stable", full=True, needs="all")
def other_stable_kernels(bench):
    """Debian's other releases of the base, and its oldest for each backport, build and boot."""
    tree, base = bench.tree, bench.tree.base
    apt = debian.archive("stable", [base.debian_suite], "deb-src")
    versions = [version for version in apt.versions("linux") if version != base.debian_version]
    ours = backports.release(base.version)
    wanted = {one: tree.catalog.names for one in versions if backports.release(one) == ours}
    for release in {backports.release(path.name) for path in tree.project.glob("backports/*.*")}:
        if release != ours:
            *_, first = (one for one in versions if backports.release(one) == release)
            wanted[first] = backports.series(tree.project)
    for version, names in wanted.items():
        with bench.sharing() as (_, folder):
            shop = Workshop(tree, bench.machine, folder)
            debian.untar(apt.tarball(version, "linux", version), shop.source)
            with contextlib.redirect_stderr(io.StringIO()) as said:
                apply_to(tree, names, shop.source)
            notes = said.getvalue().strip()
            yield expect(f"{version}: each patch fits exactly", "Check where" not in notes, notes)
            kernel = shop.kernel("boot", Variant(tuple(names), profile="bisect"))
            # The BPF stack map differs between stable releases.
            bpf = {"BPF_SYSCALL": "CONFIG_BPF_SYSCALL=y"}
            kernel.configure_as(kernel.fragments() | bpf, strict=True)
            warnings = shop.make(kernel, "Image")
            shop.boot(kernel)
            yield expect(version, not warnings, "\n".join(warnings))
    cache.remove(apt.home)
