# SPDX-License-Identifier: GPL-2.0
"""Our series for OpenSBI. It is stored as a kernel series is, but is no part of the stack."""

from ..host import PROJECT, Failure, read_source
from .store import Series, read_folder

NAME = "opensbi"
FOLDER = "platform/opensbi/series"
BASE = "OpenSBI 1.8.1"
LIST = "opensbi@lists.infradead.org"


def series() -> Series:
    def text(path: str) -> str:
        if not (PROJECT / path).is_file():
            raise Failure(f"{path} is missing; 'git status' may say why")
        return read_source(PROJECT / path)

    return read_folder(FOLDER, text)
