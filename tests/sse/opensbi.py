# SPDX-License-Identifier: GPL-2.0
"""Our series for OpenSBI, seen from a supervisor that is not Linux."""

import re
import shutil
from pathlib import Path

from kseries.harness.results import expect
from kseries.harness.suite import RV64, test
from kseries.host.git import Git
from kseries.machine import firmware
from kseries.stack import opensbi
from kseries.stack.mail import Sender, write_firmware_mbox

from tests.tooling.posting import AS_ME, ME, mails
from tests.tooling.strict import BARE, LAYOUT

MACHINE = {"smp": 2, "icount": True, "cpu": "rv64,sscofpmf=on,zicfilp=on,zimop=on", "timeout": 60}
CHECKS = 11


@test("opensbi-fixes", RV64, MACHINE, full=True)
def fixes(bench):
    """Each fault that the OpenSBI series fixes shows on Debian's firmware, and not with it."""
    with bench.sharing() as (bench, share):
        (share / "layout").write_text(LAYOUT.replace("0x80000000", "0x80200000"))
        options = *BARE, "-T{target}/layout", "-Wl,--build-id=none", "-mno-relax"
        bench.kernel().build_program(Path(__file__).with_suffix(".c"), share, *options)

        def run(name):
            outcome = bench.on(firmware=name).boot("", image=share / "opensbi", abrupt=True)
            return dict(re.findall(r"^(.+)=([01])$", outcome.console, re.MULTILINE))

        before, after = run(None), run("patched")
    yield expect("every check ran", len(before) == len(after) == CHECKS)
    for name in after:
        seen = before.get(name), after[name]
        wanted = "1" if name.startswith("still") else "0", "1"
        yield expect(name, seen == wanted, "Debian's {}, patched {}".format(*seen))


@test("opensbi-mbox", full=True)
def mail(bench):
    """git am of the OpenSBI series' mail gives the source of FIRMWARE=patched."""
    patches = opensbi.series().patches
    with bench.sharing() as (_, folder):
        git = Git(shutil.copytree(firmware.source(), folder / "opensbi", symlinks=True))
        git("init")
        git("add", "-f", ".")
        git(*AS_ME, "commit", "-m", "OpenSBI")
        write_firmware_mbox(bench.tree, folder / "mbox", Sender(ME, ME))
        git(*AS_ME, "am", *mails(folder, opensbi.NAME))
        yield expect("signed", git("log").count(f"Signed-off-by: {ME}") == len(patches))
        git("checkout", f"HEAD~{len(patches)}", ".")
        git.patch(bench.tree.project / patch.origin for patch in patches)
        yield expect("source", not git("diff", "HEAD"))
