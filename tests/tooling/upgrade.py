# SPDX-License-Identifier: GPL-2.0
"""What a user of a released version has, and types, after 'git pull'."""

import re
import shutil

from kseries.commands.check import project_files
from kseries.harness.results import expect
from kseries.harness.suite import test
from kseries.host import Failure, capture
from kseries.host.git import Git

from .toy import users_environment

RELEASE = "4897e04"
# Were it not read, the kernel would have the default name.
LOCAL = 'CONFIG_DEFAULT_HOSTNAME="mine"\n'
CONFIG = "# CONFIG_SSE_NMI is not set\n# CONFIG_TLB is not set\n"
CONFIGURE = """
from kseries.harness.bench import Bench
from kseries.machine.build import Kernel
user = Bench.chosen().built(series=tuple(Bench.chosen().tree.catalog.names))
kernel = Kernel(user.tree, user.variant)
kernel.prepare(); kernel.configure(); print(*kernel.config().values(), sep="\\n")
"""


@test("upgrade", full=True, needs="all")
def upgrade(bench):
    """A clone of the first release keeps its names, its configuration and its work in linux/."""
    with bench.sharing() as (_, clone):
        git, linux = Git(clone), Git(clone / "linux")
        me = ("-c", "user.name=test", "-c", "user.email=test@invalid")

        def run(*argv):
            try:
                return capture(argv, cwd=clone, env=users_environment() | {"PYTHONPATH": "scripts"})
            except Failure as error:
                return str(error)

        def interface():
            """Commands, variables and all series, then the series that .config chooses."""
            names = re.findall(r"(?m)^  (make \S+|[A-Z_]+) ", run("make", "help"))
            every, chosen = run("make", "mbox", "SERIES=all"), run("make", "mbox")
            return {*names, *every.splitlines()}, set(re.findall(r"mbox/(\S+)/", chosen))

        git("clone", "-q", bench.tree.project, ".")
        git("checkout", "-q", RELEASE)
        (clone / ".config").write_text(CONFIG)
        (clone / "local.config").write_text(LOCAL)
        names, chosen = interface()
        tests = re.search(r"The tests are: (.*)", run("make", "test", "TEST=?"))[1].split()
        run("make", "tree")
        (linux.path / "README").write_text("mine\n")
        linux(*me, "commit", "-qam", "My work")
        work = linux.id("HEAD")

        git("rm", "-rq", ".")
        for name in project_files(bench.tree):
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(bench.tree.project / name, clone / name)
        listed = re.findall(r"(?m)^\S+", run("make", "list-tests", "SERIES=all"))
        lost = set(tests) - set(listed)
        yield expect("test names", len(tests) > 100 and not lost, " ".join(lost))
        advice = re.search(r"git -C linux branch mine.*", run("make", "tree"))
        yield expect("work in linux/ is left alone", advice and linux.id("HEAD") == work)
        run("sh", "-c", advice[0])
        now, now_chosen = interface()
        yield expect(
            "commands, variables, series", len(names) > 40 and names <= now, " ".join(names - now)
        )
        same = chosen <= now_chosen and not now_chosen & {"sse-nmi", "tlb", "mm-fixes"}
        yield expect(".config", "sse" in chosen and same, " ".join(sorted(now_chosen)))
        linux(*me, "cherry-pick", "mine")
        yield expect("the work moves over", (linux.path / "README").read_text() == "mine\n")
        yield expect("local.config", LOCAL in run("python3", "-Bc", CONFIGURE))
