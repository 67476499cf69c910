# SPDX-License-Identifier: GPL-2.0
"""Write the series as mail to out/mbox/. [AUTHOR=me SIGNOFF=1 RECIPIENTS=1 V=2 LINUX=dir]"""

import re
from pathlib import Path

from ..host import Failure, read_source, say, settings
from ..stack import opensbi
from ..stack.mail import Sender, placeholder, write_firmware_mbox, write_mbox
from ..stack.tree import Tree, identity


def me(tree: Tree, variable: str) -> str:
    found = identity(tree.project)
    if not found:
        raise Failure(f"{variable} needs your name: set user.name and user.email with git config")
    return f"{found['user.name']} <{found['user.email']}>"


def prefix() -> str:
    words = settings.text("PREFIX")
    if not re.fullmatch(r"[\w .+/-]*", words, re.ASCII):
        raise Failure("PREFIX takes words such as RFC or RESEND, without brackets")
    return words if "PATCH" in words.split() else f"{words} PATCH".strip()


def changes(tree: Tree, names: list[str], version: int) -> dict[str, str]:
    paths = {name: tree.project / "changes" / f"{name}.txt" for name in names if version > 1}
    if missing := [f"changes/{path.name}" for path in paths.values() if not path.exists()]:
        say(f"Note: to say what has changed since v{version - 1}, write {' '.join(missing)}")
    found = {name: read_source(path) for name, path in paths.items() if path.exists()}
    for name, text in found.items():
        if "\0" in text:
            raise Failure(f"changes/{name}.txt is not UTF-8 text; save it as that")
        if re.search(r"^(--- |diff -|Index: )", text, re.MULTILINE):
            raise Failure(f"git am would take a line of changes/{name}.txt for the start of a diff")
    return found


def main() -> None:
    tree = Tree(Path.cwd())
    tree.refuse_work()
    choice, version = settings.text("SERIES"), settings.number("V") or 1
    names = [choice] if choice == opensbi.NAME else tree.catalog.select(choice)
    sender = Sender(
        author=me(tree, "AUTHOR=me") if settings.choice("AUTHOR", "stored", "me") == "me" else "",
        signer=me(tree, "SIGNOFF=1") if settings.flag("SIGNOFF") else "",
        recipients=settings.flag("RECIPIENTS"),
        prefix=prefix(),
        version=version,
        changes=changes(tree, names, version),
        linux=settings.path("LINUX", folder=True),
    )
    target = tree.project / "out/mbox"
    if sender.signer and not sender.author and placeholder(tree) not in ("", sender.signer):
        say("Note: checkpatch will miss the author's sign-off. AUTHOR=me makes you the author.")
    if choice == opensbi.NAME and sender.linux:
        raise Failure(f"SERIES={opensbi.NAME} is for OpenSBI, so it takes no LINUX")
    if choice == opensbi.NAME or (choice in ("", "all") and "sse" in names and not sender.linux):
        write_firmware_mbox(tree, target, sender)
        say(f"The series for OpenSBI is in out/mbox/{opensbi.NAME}/.")
    if choice == opensbi.NAME:
        return
    if advice := write_mbox(tree, names, target, sender):
        say("Before you send these patches:\n" + "\n".join(f"  {line}" for line in advice))
    if not tree.path.exists():
        say("Note: the diffs have no blob ids, which 'git am -3' needs. Run 'make tree' first.")
    for name in names:
        if (target / name).exists():
            print(f"git am out/mbox/{name}/*.patch")
