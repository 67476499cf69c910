# SPDX-License-Identifier: GPL-2.0
"""Downloads, interruptions and mistyped input."""

import hashlib
import os
import shutil
import signal
import time

from kseries.host import Failure, step

from .toy import Toy


class Setup(Toy):
    def stand_in(self, program, script):
        """Put a script ahead of `program` on the PATH. $real is the program itself."""
        path = self.top / "bin" / program
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\nreal={shutil.which(program)}\n{script}\n")
        path.chmod(0o755)
        self.env["PATH"] = f"{path.parent}:{os.environ['PATH']}"
        return path

    def use_mirror(self):
        """A Debian mirror in a folder, read by the real apt-get but for the signature."""
        mirror = self.top / "mirror"
        index = mirror / "dists/toy/main/source/Sources"
        index.parent.mkdir(parents=True)
        data = self.tarball.read_bytes()
        index.write_text(
            "Package: linux\nBinary: linux\nVersion: 1.0-1\nDirectory: .\nChecksums-Sha256:\n"
            f" {hashlib.sha256(data).hexdigest()} {len(data)} {self.tarball.name}\n"
        )
        keyring = self.top / "cache/riscv-sse/host/debian-archive-keyring"
        keyring.mkdir()
        trust = "-o Acquire::AllowInsecureRepositories=true --allow-unauthenticated"
        self.stand_in("apt-get", f'exec $real {trust} "$@"')
        self.env["MIRROR"] = "copy:" + str(mirror).replace(" ", "%20")
        del self.env["TARBALL"]
        return mirror

    def test_failed_download_then_recovery(self):
        mirror = self.use_mirror()
        self.refuses(["tree"], "Downloading Linux 1.0 failed", "Whole log: ", "MIRROR")
        self.assertFalse(self.linux.exists())
        shutil.copy(self.tarball, mirror)
        self.make("tree")
        self.assertTrue((self.linux / "core.c").exists())

    def test_download_with_wrong_checksum_is_discarded(self):
        good = self.tarball.read_bytes()
        self.tarball.write_bytes(good + b"tampered")
        shutil.copy(self.tarball, self.use_mirror())
        self.refuses(["tree"], "wrong checksum", "discarded")

        self.tarball.write_bytes(good)
        shutil.rmtree(self.top / "mirror")
        shutil.rmtree(self.top / "cache/riscv-sse/host/debian-archive-keyring")
        self.env["TARBALL"] = ""
        shutil.copy(self.tarball, self.use_mirror())
        self.make("tree")

    def test_own_tarball_with_wrong_checksum_is_kept(self):
        self.tarball.write_bytes(b"not the kernel")
        self.refuses(["tree"], "wrong checksum", "TARBALL must be")
        self.assertEqual(self.tarball.read_bytes(), b"not the kernel")

    def stall(self, program, word):
        """Start 'make tree', and return once `program` has done its `word` step and hangs."""
        marker = self.top / "stalled"
        hang = f'case "$*" in *{word}*) echo $$ >"{marker}"; exec sleep 100;; esac'
        script = self.stand_in(program, f'$real "$@" || exit\n{hang}')
        process = self.start("make", "tree")
        while not (marker.exists() and marker.read_text()):
            self.assertIsNone(process.poll())
            time.sleep(0.02)
        script.unlink()
        pid = int(marker.read_text())
        marker.unlink()
        return process, pid

    def test_ctrl_c_halfway_then_recovery(self):
        for program, word in (("tar", "-xf"), ("git", "clone")):
            process, child = self.stall(program, word)
            os.killpg(process.pid, signal.SIGINT)
            self.assertIn("Interrupted", process.communicate(timeout=60)[0])
            self.assertNotEqual(process.returncode, 0)
            self.assertRaises(ProcessLookupError, os.kill, child, 0)
            self.assertFalse(self.linux.exists())
        self.make("tree")
        self.assertEqual(self.git("status", "--short"), "")

    def test_a_second_run_waits_and_survives_the_first_being_killed(self):
        first, child = self.stall("tar", "-xf")
        second = self.start("make", "tree")
        self.assertIn("Waiting for another run", second.stdout.readline())
        os.killpg(first.pid, signal.SIGKILL)
        os.kill(child, signal.SIGKILL)
        first.communicate()
        self.assertIn("linux/ matches", second.communicate(timeout=60)[0])

    def test_linux_survives_the_loss_of_the_cache(self):
        self.make("tree")
        shutil.rmtree(self.top / "cache")
        self.git("fsck")

    def test_someone_elses_linux_folder_is_left_alone(self):
        shutil.copytree(self.source, self.linux)
        self.refuses(["tree"], "was not made by 'make tree'")

    def test_an_error_that_other_jobs_have_buried_is_shown(self):
        for error in ("a.c:3:1: error: redefinition", "ld: a.o: undefined reference to `f'"):
            for lines in (1, 200):
                argv = ["sh", "-c", f'echo CC error.o; echo "$0"; seq {lines}; exit 2', error]
                with self.assertRaises(Failure) as caught:
                    step("Building", argv, self.top / "build.log", quiet=True)
                self.assertEqual(str(caught.exception).count(error), 1)
                self.assertIn(f" {lines}\nWhole log", str(caught.exception))
        self.assertNotIn("error.o", str(caught.exception))

    def test_mistakes_get_the_fix(self):
        for args, words in {
            "dmeo": "did you mean demo?",
            "run SPM=4": "did you mean SMP?",
            "run SMP=four": "SMP=four: use a whole number",
            "run PROFILE=dbg": "use one of default, debug",
            "run SERIES=three": "some of: one two one-more",
            "run SHARE=nowhere": "no such folder",
            "run FIRMWARE=nothing": "no such file",
            "run FIRMWARE=strcit": "did you mean strict?",
            "run DTB=nothing": "no such file",
            "run DTB=Kconfig": "no compiled device tree",
            "run MEM=lots": "such as 512M",
            "run PACKAGES=--purge": "not the name of a Debian package",
            "run QEMU_ARGS='": "No closing quotation",
            "run STRICT=tlb=off": "QEMU=strict",
            "run QEMU=strict STRICT=asid-bit=0": "did you mean asid-bits?",
            "run QEMU=strict STRICT=pmu-skid=far": "takes a number",
            "run QEMU=strict STRICT=icache": "takes on or off",
            "module": "make module M=dir",
            "module M=patches": "needs a Kbuild or Makefile",
            "apply": "make apply LINUX=dir",
            "apply LINUX=patches": "not the top of a kernel source tree",
            "export": "'make tree' assembles it",
            "menuconfig": "needs a terminal",
        }.items():
            self.refuses(args.split(), words)

    def test_cmd_reaches_the_tooling_as_typed(self):
        self.stand_in("python3", 'test "$1" = -c || printf "%s" "$CMD"')
        command = """echo "$? $(id -u)" '$$HOME' # x=y"""
        self.assertEqual(self.make("run", f"CMD={command}"), command)
