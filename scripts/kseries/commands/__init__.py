# SPDX-License-Identifier: GPL-2.0
"""The make commands: one module for each, whose docstring starts with its line in 'make help'."""

import importlib
import os
import pkgutil
import signal
from types import ModuleType

from ..host import STOP_SIGNALS, Failure, say, settings
from ..machine.firmware import FIRMWARES

COMMANDS = [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]
VARIABLES = {
    "SERIES": "all, none or a list, for patches and tests; the default is menuconfig's, or all",
    "ARCH": "riscv (default), riscv32 or arm64",
    "PROFILE": "default, debug, small (builds faster), up (uniprocessor), distro or distro-rt",
    "LLVM": "1 builds with Clang and LLD, and a shadow call stack",
    "CMD": "what 'make run' runs under sh, taken literally",
    "SHARE": "a folder that the guest sees at /share",
    "DISK": "a raw disk image, which the guest of 'make run' sees as /dev/vda",
    "SMP": "number of CPUs (default 2, or 1 with ICOUNT=1)",
    "MEM": "the guest's memory (default 1G)",
    "PACKAGES": "more Debian packages for the guest",
    "CPU": "QEMU's -cpu",
    "QEMU": "repaired lets events interrupt KVM guests; strict also shows missing fences (RV64)",
    "NESTED": "1 runs the guest under KVM, with SSE from KVM, inside the emulated machine (RV64)",
    "STRICT": "changes to the strict QEMU, such as 'asid-bits=0,pmu-skid=200'",
    "QEMU_ARGS": "more arguments for QEMU, quoted as in a shell",
    "APPEND": "more kernel arguments",
    "FIRMWARE": f"debian (default), an OpenSBI fw_dynamic.bin, or {', '.join(FIRMWARES)}",
    "BOOT": "uboot or uefi (EDK2, with ACPI) starts the kernel through that loader (RV64)",
    "DTB": "a compiled device tree, in place of QEMU's own",
    "TIMEOUT": "seconds that a guest may run",
    "ICOUNT": "1 is deterministic: one instruction per guest nanosecond",
    "GDB": "1 builds with debug information, and makes 'make run' wait for 'make gdb'",
    "ARGS": "the arguments for 'make perf' and 'make gdb', quoted as in a shell",
    "TEST": "the tests to run: names or globs, such as 'kunit,tlb*'",
    "BENCH": "the one benchmark to run",
    "STAGE": "the one part of 'make check-series' to run: patches, ends, stack or together",
    "MINUTES": "how long 'make soak' runs (default 30)",
    "M": "the folder of your module, for 'make module'",
    "LINUX": "your own kernel tree: to patch, to build as it is, or to base the mail on",
    "CONFIG": "your kernel configuration, for 'make deb' and 'make board-kit'",
    "LSMOD": "the board's 'lsmod' output: with CONFIG, only those modules are built",
    "SIGNOFF": "1 adds your Signed-off-by in 'make mbox'",
    "AUTHOR": "me makes you the author and the maintainer in 'make mbox'",
    "V": "the version of the posting, for 'make mbox'; changes/<series>.txt says what is new",
    "PREFIX": "words before PATCH in each subject, such as RFC",
    "RECIPIENTS": "1 adds To and Cc from get_maintainer.pl in 'make mbox'",
    "TARBALL": "a copy of the base kernel's tarball, to save the download",
    "TOOLCHAIN": "host uses the compilers and QEMU on your PATH",
    "MIRROR": "a Debian mirror's URL",
    "USE_CCACHE": "0 compiles without ccache, which only slows a first build down",
    "XDG_CACHE_HOME": "where the folder for downloads and ccache goes",
}


def load(command: str) -> ModuleType:
    return importlib.import_module(f".{command.replace('-', '_')}", __name__)


def main(command: str, *variables: str) -> int:
    """`variables` are the names that were set on make's command line."""
    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.default_int_handler)
    # Cross-compilers' set-up scripts export GDB as the name of a program.
    if "GDB" not in variables and settings.text("GDB") != "1":
        os.environ.pop("GDB", None)
    # Shells and other builds export these names too.
    common = {"AUTHOR", "BOOT", "PREFIX", "V"} | (set() if "apply" in command else {"LINUX"})
    for name in common - set(variables):
        os.environ.pop(name, None)
    words = [("command", command, COMMANDS), *(("variable", v, [*VARIABLES]) for v in variables)]
    try:
        for kind, word, known in words:
            if word not in known:
                spelt = word.upper() if kind == "variable" else word
                advice = settings.suggest(spelt, known, "'make help' lists them")
                raise Failure(f"there is no {kind} {word}; {advice}")
        return load(command).main() or 0
    except (Failure, OSError) as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        say("Interrupted. Nothing is lost: run the command again to go on.")
        return 130
