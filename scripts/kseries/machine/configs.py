# SPDX-License-Identifier: GPL-2.0
"""Kernel configurations, and which fragments in configs/ a kernel takes."""

import functools
import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from ..host import Failure, read_source
from ..stack.tree import Tree
from .arches import ARCHES, DISTRO_PROFILES, PROFILES, Variant

# These start from a configuration of their own: that of 'make check-series', or the user's.
BARE_PROFILES = ("bisect", "board", "off")
EXPERT_PROFILES = ("small", "distro-rt")
SETTING = re.compile(r"^(?:CONFIG_(\w+)=.*|# CONFIG_(\w+) is not set)$", re.MULTILINE)


def parse_config(text: str) -> dict[str, str]:
    """Each symbol's line. A later line replaces an earlier one."""
    return {match[1] or match[2]: match[0] for match in SETTING.finditer(text)}


def config_text(lines: dict[str, str]) -> str:
    return "".join(line + "\n" for line in lines.values())


def fragment_names(variant: Variant) -> list[str]:
    """In the order that docs/commands.md gives."""
    arch = ARCHES[variant.arch]
    arches = ["any-riscv", variant.arch] if arch.kernel == "riscv" else [variant.arch]
    parts = ["default"] * (variant.profile in DISTRO_PROFILES)
    parts += ["expert"] * (variant.profile in EXPERT_PROFILES)
    parts += [variant.profile, *["llvm"] * variant.llvm, *["gdb"] * variant.gdb]
    parts += ["efi"] * (variant.efi or variant.profile == "debug")
    profiles = [name for part in parts for name in (part, *(f"{a}-{part}" for a in arches))]
    names = []
    if variant.profile in BARE_PROFILES:
        arches = []
    else:
        names += ["profile/base", *(["profile/programs"] if arch.debian else [])]
        names += [f"arch/{name}" for name in arches]
        names += ["profile/expert", "profile/small"] if variant.arch == "arm64" else []
        names += ["profile/work"] if arch.debian and variant.profile != "small" else []
    names += [f"profile/{name}" for name in profiles]
    return names + [f"series/{s}/{name}" for s in variant.series for name in arches + profiles]


def paths(project: Path, variants: Iterable[Variant]) -> list[Path]:
    return [project / f"configs/{name}.config" for v in variants for name in fragment_names(v)]


@functools.cache
def refuse_unread(project: Path, *series: str) -> None:
    kinds = product(ARCHES, PROFILES + BARE_PROFILES)
    read = set(paths(project, (Variant(series, *kind, llvm=True, gdb=True) for kind in kinds)))
    # An editor's hidden and backup files are no fragments.
    files = {path for path in project.glob("configs/**/[!.]*[!~]") if path.is_file()}
    if unread := sorted(str(path.relative_to(project)) for path in files - read):
        raise Failure(
            f"no kernel reads {' '.join(unread)}; docs/commands.md lists the names for fragments"
        )


def fragments(tree: Tree, variant: Variant) -> dict[str, str]:
    refuse_unread(tree.project, *tree.catalog.names)
    found = [path for path in paths(tree.project, [variant]) if path.exists()]
    return parse_config("\n".join(map(read_source, found)))
