# SPDX-License-Identifier: GPL-2.0
"""backports/<release>/: how a patch has to differ in that Linux release, and in older ones."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..host import Failure, cache, read_source
from .store import Patch

Release = tuple[int, ...]
SECTION = re.compile(r"^diff --git a/(\S+) .*?(?=^diff --git |\Z)", re.MULTILINE | re.DOTALL)
HUNK = re.compile(r"^@@ .*?(?=^@@ |\Z)", re.MULTILINE | re.DOTALL)


def release(version: str) -> Release:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def title(number: Release) -> str:
    return f"Linux {'.'.join(map(str, number))}"


def release_of(linux: Path, base: str) -> Release:
    """A tree that does not say is taken for the `base` version."""
    text = read_source(linux / "Makefile") if (linux / "Makefile").exists() else ""
    found = re.search(r"(?m)^VERSION = \d+\s+PATCHLEVEL = \d+", text)
    return release(found[0] if found else base)


def series(project: Path) -> list[str]:
    """Those that have been backported."""
    path = project / "backports/series"
    lines = read_source(path).splitlines() if path.exists() else []
    return [line.strip() for line in lines if line.strip() and not line.startswith("#")]


def by_file(diff: str) -> dict[str, str]:
    return {section[1]: section[0] for section in SECTION.finditer(diff)}


def hunk_name(hunk: str) -> str:
    """It changes with the lines that the hunk adds or removes, and not with their place."""
    return cache.digest(re.findall(r"(?m)^[-+].*", hunk))[:8]


def hunks(section: str) -> list[tuple[str, str]]:
    """The name of each hunk in the diff of one file, and a diff of that hunk alone."""
    return [(hunk_name(hunk), HUNK.sub("", section) + hunk) for hunk in HUNK.findall(section)]


@dataclass(frozen=True)
class Backport:
    path: Path

    def diffs(self, patch: Patch) -> dict[str, str]:
        """For each file that this changes: the hunks of `patch` that stay, and then its own."""
        text = read_source(self.path)
        original, own = by_file(patch.diff), by_file(text)
        kept = {path: original.get(path, "") for path in own}
        for path, names in re.findall(r"(?m)^Without: (\S+) (.+)", text):
            section, dropped = original.get(path, ""), set(names.split())
            if stale := dropped - set(dict(hunks(section))):
                raise Failure(
                    f"{self.path} is out of date: {patch.origin} has no hunk {min(stale)}"
                )
            rest = [hunk for hunk in HUNK.findall(section) if hunk_name(hunk) not in dropped]
            kept[path] = HUNK.sub("", section) + "".join(rest) if rest else ""
        return {path: diff + own.get(path, "") for path, diff in kept.items()}


def candidates(project: Path, patch: Patch, wanted: Release) -> dict[str, list[str]]:
    """For each file, the diffs to try on a tree of that release. The patch's own is the last."""
    paths = project.glob(f"backports/*/{patch.slug}.patch")
    found = sorted((release(path.parent.name), path) for path in paths)
    original = by_file(patch.diff)
    versions = [Backport(path).diffs(patch) for number, path in found if number >= wanted]
    return {
        path: [*(one[path] for one in versions if path in one), original.get(path, "")]
        for version in (original, *versions)
        for path in version
    }
