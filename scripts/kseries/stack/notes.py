# SPDX-License-Identifier: GPL-2.0
"""What a mail says below its '---' line, which a stored message holds as Mail-* trailers."""

import contextlib
import re
import textwrap
from collections.abc import Iterator

from ..host import Failure, say
from ..host.git import Git
from .store import Patch

TRAILER = re.compile(r"^Mail-([\w-]+): (.*)\n", re.MULTILINE)
FIXES = re.compile(r'^Fixes: ([0-9a-f]+) \("(.*)"\)$', re.MULTILINE)
HUNKS = re.compile(r"^--- a/(.+)|^@@ -(\d+)(?:,([1-9]\d*))? ", re.MULTILINE)


def changelog(patch: Patch) -> str:
    return TRAILER.sub("", patch.body)


def blamed(git: Git, commit: str, diff: str) -> set[str]:
    """The commits that wrote the lines of `commit` which a `diff` without context removes."""
    ranges: dict[str, list[str]] = {}
    for path, first, count in HUNKS.findall(diff):
        if path:
            file = path
        else:
            ranges.setdefault(file, []).append(f"-L{first},+{count or 1}")
    report = ""
    for path, lines in ranges.items():
        # A partial clone lacks the older versions of the file.
        with contextlib.suppress(Failure):
            report += git("blame", "-w", "-p", *lines, commit, "--", path)
    return set(re.findall(r"^([0-9a-f]{40}) ", report, re.MULTILINE))


def verify(git: Git, parent: str, patch: Patch, diff: str) -> set[str]:
    """Check the Fixes: tags against the history of `parent`. Returns those that blame bears out."""
    confirmed = set()
    for short, subject in FIXES.findall(patch.body):
        commit = git.id(f"{short}^{{commit}}")
        if not commit:
            continue
        if git("log", "-1", "--format=%s", commit).strip() != subject:
            raise Failure(f'in your tree, {short} is not "{subject}", as "{patch.subject}" says')
        if ("inferred", short) not in TRAILER.findall(patch.body):
            continue
        if commit in blamed(git, parent, diff):
            confirmed.add(short)
        else:
            say(f'Note: git blame does not lead from "{patch.subject}" to its tag {short}.')
    return confirmed


def paragraphs(patch: Patch, confirmed: set[str]) -> Iterator[str]:
    for kind, text in TRAILER.findall(patch.body):
        if kind == "note":
            yield text
        elif kind == "same-fix":
            yield f"The same fault is fixed by {text}. This patch was written independently."
        elif kind != "inferred":
            raise Failure(f"{patch.origin}: use Mail-note, Mail-same-fix or Mail-inferred")
        elif text not in confirmed:
            yield f"The Fixes: tag {text} is inferred, and has not been checked with git blame."


def below_the_line(patch: Patch, confirmed: set[str]) -> str:
    wrap = textwrap.TextWrapper(72, break_long_words=False, break_on_hyphens=False)
    return "".join(f"{wrap.fill(text)}\n\n" for text in paragraphs(patch, confirmed))


def advice(patch: Patch, confirmed: set[str]) -> Iterator[str]:
    """What the sender has to do before this patch goes out."""
    for kind, text in TRAILER.findall(patch.body):
        if kind == "same-fix":
            yield f"answer {text} with a test report, instead of sending this"
        elif kind == "inferred" and text not in confirmed:
            yield f"check the Fixes: tag {text} with git blame"
