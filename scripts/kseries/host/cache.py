# SPDX-License-Identifier: GPL-2.0
"""The cache folder that all clones share."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from . import encode, say

Lock = contextlib.AbstractContextManager[None]


def root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home).absolute() / "riscv-sse"


def log(name: str) -> Path:
    return root() / "logs" / f"{name}.log"


def digest(*parts: object) -> str:
    return hashlib.sha256(encode(repr(parts))).hexdigest()[:12]


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold `path` against other runs. The lock ends with the process, however that ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another run that is using {path}...")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def remove(path: Path) -> None:
    if path.exists():
        shutil.rmtree(path)


def produce(path: Path, fill: Callable[[Path], None]) -> Path:
    """Return the folder `path`, which `fill` makes if needed: it exists whole or not at all."""
    if path.exists():
        return path
    with locked(path):
        if not path.exists():
            partial = path.with_name(f".{path.name}.partial")
            remove(partial)
            partial.mkdir()
            fill(partial)
            partial.rename(path)
    return path
