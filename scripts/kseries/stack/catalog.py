# SPDX-License-Identifier: GPL-2.0
"""The series that the project's Kconfig declares, and which of them are selected."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..host import Failure, debian


def kconfiglib_module(name: str) -> Any:
    if not importlib.util.find_spec(name):
        found = debian.host_file(
            "python3-kconfiglib", "usr/lib/python3/dist-packages/kconfiglib.py"
        )
        sys.path.append(str(found.parent))
    return importlib.import_module(name)


class Catalog:
    """Symbol SSE_NMI declares the series sse-nmi. The order of declaration is the stack's."""

    def __init__(self, project: Path) -> None:
        library = kconfiglib_module("kconfiglib")
        self.config = project / ".config"
        try:
            self.kconfig = library.Kconfig(str(project / "Kconfig"), warn=False)
        except library.KconfigError as error:
            raise Failure(f"cannot read Kconfig: {error}") from error
        self.symbols = {
            symbol.name.lower().replace("_", "-"): symbol
            for symbol in self.kconfig.unique_defined_syms
        }
        self.names = list(self.symbols)
        self.needs: dict[str, list[str]] = {}
        for position, (name, symbol) in enumerate(self.symbols.items()):
            needed = library.expr_items(symbol.direct_dep) | {one for one, _ in symbol.selects}
            self.needs[name] = [other for other in self.names if self.symbols[other] in needed]
            if set(self.needs[name]) - set(self.names[:position]):
                raise Failure(f"Kconfig: declare {name} after the series that it depends on")

    def with_dependencies(self, names: Iterable[str]) -> list[str]:
        wanted = set(names)
        for name in reversed(self.names):
            if name in wanted:
                wanted.update(self.needs[name])
        return [name for name in self.names if name in wanted]

    def select(self, value: str) -> list[str]:
        """The series that SERIES=`value` stands for. Without a value, .config decides."""
        names = value.replace(",", " ").split()
        if not names:
            if self.config.exists():
                self.kconfig.load_config(str(self.config))
            return [name for name, symbol in self.symbols.items() if symbol.tri_value]
        if names in (["all"], ["none"]):
            return self.names if names == ["all"] else []
        if set(names) - set(self.names):
            raise Failure(f"SERIES={value}: use all, none, or some of: {' '.join(self.names)}")
        chosen = set(self.with_dependencies(names))
        # A series without a prompt joins others, and comes with them.
        for name, symbol in self.symbols.items():
            if not symbol.nodes[0].prompt and chosen >= set(self.needs[name]):
                chosen.add(name)
        return self.with_dependencies(chosen)

    def menuconfig(self) -> None:
        os.environ["KCONFIG_CONFIG"] = str(self.config)
        kconfiglib_module("menuconfig").menuconfig(self.kconfig)
