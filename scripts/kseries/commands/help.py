# SPDX-License-Identifier: GPL-2.0
"""Show this text."""

from . import COMMANDS, VARIABLES, load


def main() -> None:
    print("Commands:")
    for name in COMMANDS:
        print(f"  make {name:17} {str(load(name).__doc__).splitlines()[0]}")
    print("\nVariables:")
    for name, meaning in VARIABLES.items():
        print(f"  {name:22} {meaning}")
