# SPDX-License-Identifier: GPL-2.0
"""Read a guest's profile on the host, with a perf that is new enough. [ARGS=... SHARE=dir]"""

from ..harness.bench import Bench
from ..host import Failure, roots, settings
from ..machine.build import Kernel

# perf's commands that look up symbols.
READERS = ("annotate", "report", "script")
# perf would take the guest's process numbers for the host's, and look for files as those see them.
WITHOUT_PROC = 'mount -t tmpfs tmpfs /proc && exec perf "$@"'


def main() -> None:
    user, arguments = Bench.chosen(), list(settings.arguments("ARGS"))
    if not arguments:
        raise Failure("say what perf is to do: make perf ARGS='report -i out/perf-sse.data'")
    kernel = Kernel(user.tree, user.variant)
    folders = {"share": user.machine.share or user.tree.project}
    if arguments[0] in READERS:
        options = ["--symfs=/symfs"]
        if kernel.has_programs:
            folders["guest"] = roots.guest(kernel.arch.debian, user.machine.packages)
        has_own = any(word.startswith(("--kallsyms", "--vmlinux", "-k")) for word in arguments)
        if kernel.payload.exists():
            folders |= {"build": kernel.folder, "kernel": kernel.payload, "linux": kernel.source}
            options += [] if has_own else ["--vmlinux=/mnt/build/vmlinux"]
        arguments[1:1] = options
    roots.perf(**folders).become(["sh", "-c", WITHOUT_PROC, "-", *arguments], cwd="share")
