# SPDX-License-Identifier: GPL-2.0
"""The machine that we run on: running programs there, and telling the user about it."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

Argv = Sequence[str | Path]

PROJECT = Path(__file__).resolve().parents[3]
PROGRESS_SECONDS = 30
TAIL_LINES = 25
BUILD_ERROR = re.compile(r"\berror:|undefined reference", re.IGNORECASE)
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class Failure(Exception):
    """An error that the user can act on. It is printed without a traceback."""


def say(message: str) -> None:
    """Report progress on stderr: stdout belongs to the result."""
    print(message, file=sys.stderr, flush=True)


def need_terminal() -> None:
    if not sys.stdin.isatty():
        raise Failure("the menu needs a terminal")


def decode(data: bytes) -> str:
    """Decode so that encode() gives the same bytes back, line ends included."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def tail(text: str, lines: int = TAIL_LINES) -> str:
    return "\n".join("    " + line for line in text.splitlines()[-lines:])


def excerpt(log: str) -> str:
    """Its end, after any earlier errors: a parallel make goes on well past the job that failed."""
    errors = [line for line in log.splitlines()[:-TAIL_LINES] if BUILD_ERROR.search(line)]
    if not errors:
        return tail(log)
    return tail("\n".join([*errors[:10], "..."])) + "\n" + tail(log)


def read_log(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


@contextlib.contextmanager
def spawn(argv: Argv, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program, and end it with all its children when the block is left."""
    try:
        process = subprocess.Popen(argv, start_new_session=True, **options)
    except FileNotFoundError as error:
        raise Failure(f"{argv[0]} is missing: install the package that provides it") from error
    try:
        yield process
    finally:
        # SIGTERM first: git and make then remove their lock and partial files.
        for sig in (signal.SIGTERM, signal.SIGKILL):
            if process.poll() is None:
                os.killpg(process.pid, sig)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)


def capture(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    what: str = "",
) -> str:
    """Run a short program and return its output. `what` heads the error message."""
    pipe = subprocess.PIPE
    with spawn(argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        out, err = process.communicate(encode(stdin))
    if process.returncode:
        what = what or "'" + " ".join(map(str, argv)) + "' failed"
        raise Failure(f"{what}:\n{tail(decode(err or out))}")
    return decode(out)


def step(
    title: str,
    argv: Argv,
    log: Path,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    hint: str = "",
    quiet: bool = False,
) -> None:
    """Run a long program with its output in `log`, showing progress. `quiet` drops the title."""
    if not quiet:
        say(f"{title}...")
    log.parent.mkdir(parents=True, exist_ok=True)
    start = time.monotonic()
    with (
        log.open("wb") as out,
        spawn(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out) as process,
    ):
        while process.returncode is None:
            try:
                process.wait(PROGRESS_SECONDS)
            except subprocess.TimeoutExpired:
                last = tail(read_log(log), 1).strip()
                say(f"  [{time.monotonic() - start:4.0f} s] {last[:100]}")
    if process.returncode:
        shown = excerpt(read_log(log))
        raise Failure(f"{title} failed:\n{shown}\nWhole log: {log}\n{hint}".strip())


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back for a few writes that belong together."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def read_source(path: Path) -> str:
    """A project file's text. One that was saved with CRLF or a byte-order mark reads the same."""
    text = decode(path.read_bytes()).removeprefix("\ufeff")
    return text.replace("\r\n", "\n") if text.count("\r\n") == text.count("\n") else text


def write_if_changed(path: Path, text: str) -> None:
    """Replace the file in one step, and leave its mtime alone if it is right already."""
    if path.exists() and path.read_bytes() == encode(text):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(encode(text))
    partial.replace(path)
