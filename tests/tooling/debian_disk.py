# SPDX-License-Identifier: GPL-2.0
"""A disk with Debian on it stands in for a board, and the commands are those of docs/board.md."""

import re
import shutil
import textwrap
from pathlib import Path

from kseries.harness.bench import NEVER_IDLE
from kseries.harness.results import expect
from kseries.harness.suite import EXACT, RV64, test
from kseries.host import PROJECT, cache, capture, debian, read_source, roots

from tests.sse.common import HOST

from .toy import users_environment

PACKAGES = """
    ?essential mawk systemd-sysv udev kmod initramfs-tools zstd u-boot-menu systemd-boot dosfstools
    linux-image-riscv64 linux-perf libdevel-nytprof-perl
"""
SET_UP = Path(__file__).with_suffix(".sh")
PARTITION = """set -e
    truncate -s 3G disk
    printf '%s\\n' 'label: gpt' 'start=1MiB, size=511MiB, type=U' 'attrs=LegacyBIOSBootable' |
        sfdisk -q disk
    mke2fs -q -t ext4 -L root -d root -E offset=$((512 << 20)) disk 2500M"""
INSTALL = """mkdir /run/disk; mount /dev/vda2 /run/disk
for folder in dev proc sys; do mount --bind /$folder /run/disk/$folder; done
chroot /run/disk sh -c "$(cat /share/debian_disk.sh)" 2>&1
umount -R /run/disk
"""
SYSTEMD_BOOT = "bootctl install --no-variables\n"
# U-Boot would prefer that file to extlinux.conf.
NOT_BY_DEFAULT = "rm -r /boot/efi/EFI/BOOT\n"
BOARD = HOST | {"smp": 2, "memory": "2G", "timeout": 3600}


def documented(start):
    """The block of commands in docs/board.md that begins with `start`."""
    blocks = re.findall(r"(?m)(?:^    .*\n)+", read_source(PROJECT / "docs/board.md"))
    (block,) = (block for block in map(textwrap.dedent, blocks) if block.startswith(start))
    return block


def debian_disk(bench):
    """Debian stable with its own kernel. A guest runs dpkg, once."""

    def fill(target):
        apt = debian.archive("debian-disk", ["trixie"], arch="riscv64")
        apt.get("Downloading the disk's packages", "install", "--download-only", *PACKAGES.split())
        shutil.copytree(apt.archives, target / "root/debs")
        apt.unpack(target / "root")
        roots.tools("disk", target=target).shell(PARTITION, cwd="target")
        cache.remove(target / "root")
        with bench.sharing(SET_UP) as (installer, _):
            installer.on(disk=target / "disk").run(INSTALL)

    inputs = cache.digest(PACKAGES, PARTITION, read_source(SET_UP))
    return cache.produce(cache.root() / f"debian-disk-{inputs}", fill) / "disk"


def build(share):
    """Returns the files for the board."""
    commands = re.sub(r"=(config|modules)\b", r'="$1"/\1', documented("make deb CONFIG=config"))
    made = capture(["sh", "-ec", commands, "-", share], cwd=PROJECT, env=users_environment())
    return [PROJECT / word for word in made.split() if word.startswith("out/")]


def profile_and_kit(board, share, kit):
    loader = board.machine.loader
    (share / "flame.svg").unlink(missing_ok=True)
    output = board.run(f"""{documented("apt install")}cp flame.svg /share
        uname -r; ls /sys/firmware; findmnt -n -o FSTYPE /""").output
    yield expect(f"{loader}: our kernel is the default", re.search(r"(?m)^[\d.]+-sse$", output))
    yield expect(f"{loader}: firmware tables", ("\nacpi\n" in output) == (loader == "uefi"))
    graph = (share / "flame.svg").read_text()
    yield expect(f"{loader}: the flame graph has code with interrupts off", "pick_task" in graph)

    # Some of the kit's tests check exact counts, which QEMU has only with ICOUNT.
    failures = "grep -B4 '^ *not ok' board-kit/logs/*.log"
    outcome = board.on(**EXACT).boot(f"{NEVER_IDLE}{kit}s=$?; {failures}; exit $s")
    (board.out / f"logs/debian-disk-{loader}-report.txt").write_text(outcome.output)
    yield expect(f"{loader}: the kit", not outcome.status, outcome.output * bool(outcome.status))
    yield expect(f"{loader}: verdict", "\nSSE sampling: yes\n" in outcome.output)
    for name in ("run_sse_test.sh", "sse_perf", "sse_sweep", "run_percpu_test.sh"):
        yield expect(f"{loader}: {name}", re.search(rf"(?m)^  {name} +pass: [1-9]", outcome.output))


@test("debian-disk", RV64, BOARD, full=True, needs="all")
def walk(bench):
    """docs/board.md leads from Debian's kernel to a flame graph, by U-Boot and by EDK2."""
    copy, ask = documented("scp").splitlines()
    with bench.sharing() as (bench, share):
        capture(["cp", "--sparse=always", debian_disk(bench), share / "disk"])
        board = bench.on(disk=share / "disk", installed=True, loader="uboot")
        shutil.copy(PROJECT / copy.split()[1], share / "run.sh")
        output = board.run(f"""{SYSTEMD_BOOT}{NOT_BY_DEFAULT}cd /share
            {ask.removeprefix("ssh root@board ")} || true
            {documented("cp /boot/config")}""").output
        yield expect("the next step", "\nNext step: just the kernel" in output, output.strip())

        for file in build(share):
            shutil.copy(file, share)
        install, kit = documented("dpkg -i").split("\n", 1)
        outcome = board.boot(f"cp /share/*.deb /share/*.tar.gz .\n{install}", abrupt=True)
        rebooted = "reboot: Restarting system" in outcome.console
        yield expect("dpkg installs it", rebooted, "" if rebooted else outcome.output)
        yield expect("its hook makes an initramfs", re.search("initrd.img.*-sse", outcome.output))

        yield from profile_and_kit(board, share, kit)
        board.run(SYSTEMD_BOOT)
        yield from profile_and_kit(board.on(loader="uefi"), share, kit)
