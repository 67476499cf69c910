# SPDX-License-Identifier: GPL-2.0
"""Reading the make variables, which arrive in the environment."""

import difflib
import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from . import Failure


def suggest(word: str, choices: Iterable[str], otherwise: str) -> str:
    close = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f"did you mean {close[0]}?" if close else otherwise


def text(name: str) -> str:
    return os.environ.get(name, "")


def words(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def arguments(name: str) -> tuple[str, ...]:
    """Split as a shell would, but with nothing expanded."""
    try:
        return tuple(shlex.split(text(name)))
    except ValueError as error:
        raise Failure(f"{name}={text(name)}: {error}") from error


def choice(name: str, default: str, *others: str) -> str:
    value = text(name) or default
    if value not in (default, *others):
        raise Failure(f"{name}={value}: use one of {', '.join((default, *others))}")
    return value


def flag(name: str) -> bool:
    return choice(name, "0", "1") == "1"


def number(name: str) -> int:
    """A positive number, or 0 if the variable is not set."""
    value = text(name)
    if value and not (value.isdecimal() and int(value)):
        raise Failure(f"{name}={value}: use a whole number from 1 up")
    return int(value or 0)


def path(name: str, folder: bool) -> Path | None:
    if not text(name):
        return None
    value = Path(text(name)).expanduser().absolute()
    if not (value.is_dir() if folder else value.is_file()):
        raise Failure(f"{name}={text(name)}: there is no such {'folder' if folder else 'file'}")
    return value
