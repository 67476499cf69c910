# SPDX-License-Identifier: GPL-2.0
"""The backported series, on the older kernels that boards run."""

from kseries.harness.results import expect
from kseries.harness.runner import results_of_each
from kseries.harness.suite import RV64, test
from kseries.host import cache, capture, debian
from kseries.stack import backports
from kseries.stack.apply import recorded

from .toy import users_environment

TESTS = (
    *("kunit", "probes-kunit", "perf-sse", "perf-interrupt", "callchains", "user-stacks"),
    *("kernel-chains", "kprobes", "kvm-samples", "perf-tracers", "timer", "sweep"),
)


def unpack(tree, release, target):
    """Debian's newest kernel of that release."""
    apt = debian.archive("older", [tree.base.debian_suite], "deb-src")
    version = next(one for one in apt.versions("linux") if one.startswith(f"{release}."))
    debian.untar(apt.tarball(version, "linux", version), target)
    cache.remove(apt.home)


def declare(release):
    def backported(bench):
        tree = bench.tree
        linux = cache.produce(bench.out / "older" / release, lambda new: unpack(tree, release, new))
        apply = ["sh", "-c", 'make apply LINUX="$1" 2>&1', "-", linux]
        said = capture(apply, cwd=tree.project, env=users_environment())
        names = list(recorded(tree, linux))
        yield expect("the backported series are in", names == backports.series(tree.project))
        yield expect("each patch fits exactly", "Check where" not in said, said.strip())

        theirs = bench.built(series=tuple(names)).built(source=linux)
        yield expect("release", theirs.run("uname -r").output.startswith(f"{release}."))
        yield from theirs.on(smp=4).kunit("riscv_sbi_sse_nmi")
        yield from results_of_each(TESTS, theirs)

    backported.__doc__ = f"After 'make apply', Linux {release} passes KUnit, perf and the sweep."
    test(f"backport-{release}", RV64, full=True, needs="all")(backported)


declare("7.2")
declare("6.18")
