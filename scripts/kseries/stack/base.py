# SPDX-License-Identifier: GPL-2.0
"""The base kernel, pinned by checksum and kept in the cache as a git repository."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from ..host import Failure, cache, debian, read_source, say, settings
from ..host.git import Git


@dataclass(frozen=True)
class Base:
    version: str
    sha256: str
    debian_suite: str
    debian_version: str

    @staticmethod
    def pinned(project: Path) -> Base:
        path = project / "patches" / "base"
        lines = [line for line in read_source(path).splitlines() if line and line[0] != "#"]
        try:
            return Base(**dict(line.split() for line in lines))
        except (TypeError, ValueError) as error:
            keys = ", ".join(Base.__annotations__)
            raise Failure(f"{path} needs one 'key value' line for each of: {keys}") from error

    def verify(self, tarball: Path, advice: str) -> None:
        found = hashlib.sha256()
        with tarball.open("rb") as file:
            while block := file.read(1 << 20):
                found.update(block)
        if found.hexdigest() != self.sha256:
            raise Failure(
                f"wrong checksum for {tarball}\n    expected sha256 {self.sha256}\n"
                f"    found           {found.hexdigest()}\n{advice}"
            )

    def download(self, target: Path) -> None:
        apt = debian.archive("linux", [self.debian_suite], "deb-src")
        tarball = apt.tarball(f"Linux {self.version}", "linux", self.debian_version)
        try:
            self.verify(tarball, "The download was discarded; the next run fetches it again.")
            tarball.rename(target / "linux.tar.xz")
        finally:
            cache.remove(apt.home)

    def tarball(self) -> Path:
        if own := settings.path("TARBALL", folder=False):
            self.verify(own, f"TARBALL must be Debian's linux_{self.version}.orig.tar.xz.")
            return own
        folder = cache.produce(cache.root() / f"tarball-{self.sha256[:12]}", self.download)
        return folder / "linux.tar.xz"

    def repository(self) -> Path:
        """A bare repository whose tag `base` is the unpatched kernel."""

        def fill(target: Path) -> None:
            source = target / "source"
            debian.untar(self.tarball(), source)
            say("Putting it under git (about a minute)...")
            Git(target)("init", "--bare", "--initial-branch=series")
            git = Git(source, {"GIT_DIR": str(target), "GIT_WORK_TREE": str(source)})
            # Treating every file as big writes one pack in place of 90,000 loose objects.
            git("-c", "core.bigFileThreshold=1", "-c", "pack.compression=1", "add", "-f", ".")
            tree = git("write-tree").strip()
            git("tag", "base", git.commit(tree, "", "base <base@invalid>", f"Linux {self.version}"))
            cache.remove(source)
            (target / "index").unlink()

        return cache.produce(cache.root() / f"linux-{self.sha256[:12]}.git", fill)
