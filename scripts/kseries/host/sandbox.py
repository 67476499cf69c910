# SPDX-License-Identifier: GPL-2.0
"""Run a toolchain's programs with the project's folders at fixed paths under /mnt."""

from __future__ import annotations

import functools
import os
import signal
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from . import Argv, Failure, capture

PATH = "/usr/lib/llvm-22/bin:/usr/bin:/usr/sbin"


@functools.cache
def unshare() -> list[str]:
    argv = ["unshare", "--mount"] + (["--map-root-user"] if os.geteuid() else [])
    try:
        capture([*argv, "mount", "-t", "tmpfs", "tmpfs", "/tmp"], what="no mount namespace")
    except Failure as error:
        raise Failure(
            f"{error}\nAllow user namespaces (on Ubuntu: sudo sysctl "
            "kernel.apparmor_restrict_unprivileged_userns=0), run as root, "
            "or start the container with --privileged."
        ) from error
    return argv


@dataclass(frozen=True)
class Sandbox:
    """`root` with each of `mounts` at /mnt/<name>. Without a root, this is the host."""

    root: Path | None
    mounts: Mapping[str, Path]

    def __getitem__(self, name: str) -> str:
        """Where a program finds the mount."""
        return f"/mnt/{name}" if self.root else str(self.mounts[name])

    def command(self, argv: Argv, cwd: str = "/", **env: str) -> list[str | Path]:
        """The host command that runs `argv`, with none of the caller's environment."""
        env |= {"HOME": "/tmp", "LC_ALL": "C.UTF-8", "TERM": os.environ.get("TERM", "dumb")}
        env["PATH"] = PATH if self.root else os.environ["PATH"]
        rest = [cwd, "-i", *(f"{name}={value}" for name, value in env.items()), *argv]
        if not self.root:
            return ["env", "-C", *rest]
        pairs = [word for name, path in self.mounts.items() for word in (path, self[name])]
        script = Path(__file__).with_suffix(".sh")
        return [*unshare(), "sh", script, self.root, *pairs, "--", *rest]

    def become(self, argv: Argv, cwd: str) -> NoReturn:
        """Hand this process over to an interactive program, which then gets Ctrl-C itself."""
        command = [str(word) for word in self.command(argv, cwd=self[cwd])]
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(command[0], command)

    def shell(self, script: str, *args: str, cwd: str, stdin: str = "", what: str = "") -> str:
        """Run a short script in the mount `cwd`, and return its output."""
        argv = self.command(["sh", "-c", script, "-", *args], cwd=self[cwd])
        return capture(argv, stdin=stdin, what=what)

    def plus(self, mounts: Mapping[str, Path]) -> Sandbox:
        return Sandbox(self.root, {**self.mounts, **mounts})
