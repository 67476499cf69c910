# SPDX-License-Identifier: GPL-2.0
"""What must hold at the end of each series: other configurations, its pages and its mail."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ...host import Failure, cache, read_source, roots
from ...machine.arches import Variant
from ...machine.configs import fragments
from ...stack import mail
from .workshop import Stack, Step, Workshop, refuse


@dataclass(frozen=True)
class Flavour:
    title: str
    # The architecture, if it cannot be the series' own.
    arch: str = ""
    llvm: bool = False
    # One of the kernel's own configurations. Without one, it is the debug profile.
    target: str = ""
    on: tuple[str, ...] = ()
    off: tuple[str, ...] = ()


FLAVOURS = (
    Flavour("rv32", arch="riscv32", llvm=True, on=("32BIT",)),
    Flavour("nommu", arch="riscv", target="nommu_virt_defconfig", off=("MMU",)),
    Flavour("no SMP", arch="riscv", off=("SMP",)),
    Flavour("PREEMPT_RT", on=("EXPERT", "PREEMPT_RT")),
    Flavour("allmodconfig", target="allmodconfig"),
)


def folders(stack: Stack, arch: str) -> list[str]:
    """The touched folders with code in them. A header stands for those that use it most."""
    found = set()
    for path in map(PurePosixPath, stack.paths):
        if path.parts[0] == "tools" or (path.parts[0] == "arch" and path.parts[1] != arch):
            continue
        # All of kernel/ is half of a build. Its own files get the checks of each patch.
        if path.suffix in (".c", ".S") and str(path.parent) != "kernel":
            found.add(f"{path.parent}/")
        elif "include" in path.parts:
            found |= {f"arch/{arch}/kernel/", f"arch/{arch}/mm/"}
    return sorted(name for name in found if not any(name.startswith(o) for o in found - {name}))


def our_options(shop: Workshop, stack: Stack) -> Flavour:
    """Those that the series adds, or that it makes available and its fragments turn on."""
    diff = shop.tree.git("diff", stack.commits[0], stack.commits[-1], "--", "*Kconfig*")
    added = re.findall(r"^\+config (\w+)", diff, re.MULTILINE)
    before, after = (
        fragments(shop.tree, Variant(series, stack.arch, "debug"))
        for series in (stack.series[:-1], stack.series)
    )
    changed = fragments(shop.tree, Variant((stack.name,), stack.arch, "off"))
    names = {*added, *(after.keys() - before.keys()), *changed}
    return Flavour("our options off", off=tuple(sorted(names)))


def build(shop: Workshop, stack: Stack, flavour: Flavour) -> Iterator[Step]:
    variant = Variant(stack.series, flavour.arch or stack.arch, "debug", flavour.llvm)
    kernel = shop.kernel("end", variant)
    commit = stack.commits[-1]
    targets = folders(stack, kernel.arch.kernel)
    config = kernel.fragments() | {name: f"CONFIG_{name}=y" for name in flavour.on}
    config |= {name: f"# CONFIG_{name} is not set" for name in flavour.off}

    def configure() -> None:
        if flavour.target:
            shop.make(kernel, flavour.target)
        else:
            kernel.configure_as(config, strict=False)
        enabled = {name for name, line in kernel.config().items() if line[0] != "#"}
        if wrong := (set(flavour.on) - enabled) | (set(flavour.off) & enabled):
            raise Failure(f"the configuration did not take: {' '.join(sorted(wrong))}")

    def run() -> None:
        shop.checkout(commit)
        shop.build_cleanly(kernel, configure, *targets)

    if targets:
        yield Step(flavour.title, (shop.kernel_id(commit), targets, flavour.target or config), run)


def sphinx(shop: Workshop, stack: Stack) -> Iterator[Step]:
    created = [
        path for patch in shop.tree.store.patches(list(stack.series)) for path in patch.creates
    ]
    pages = [path for path in created if path.endswith(".rst")]

    def run() -> None:
        shop.checkout(stack.commits[-1])
        output = shop.home / "sphinx"
        cache.remove(output)
        output.mkdir()
        box = roots.tools("sphinx", linux=shop.source, build=output)
        books = {str(PurePosixPath(page).parent.relative_to("Documentation")) for page in pages}
        options = f"O={box['build']}", f"SPHINXDIRS={' '.join(books)}"
        log = box.shell('PYTHONDONTWRITEBYTECODE=1 make "$@" htmldocs 2>&1', *options, cwd="linux")
        ours = [line for line in log.splitlines() if any(path in line for path in created)]
        refuse({line for line in ours if re.search("warning|error", line, re.IGNORECASE)})
        built = {path.stem for path in output.rglob("*.html")}
        refuse({f"{page} was not built" for page in pages if Path(page).stem not in built})

    if set(pages) & set(stack.paths):
        yield Step("Sphinx", shop.tree_id(stack.commits[-1]), run)


def thread(shop: Workshop, stack: Stack) -> Step:
    def run() -> None:
        with tempfile.TemporaryDirectory(dir=shop.home) as name:
            mail.write_mbox(shop.tree, [stack.name], Path(name), mail.Sender(recipients=True))
            box = roots.tools("b4", mail=Path(name))
            b4 = f"b4 --offline-mode am -m {stack.name}.mbox -o -"
            taken = box.shell(b4, cwd="mail", what="b4 refuses the mbox")
        given = shop.tree.git.patched(stack.commits[0], taken, "what b4 takes does not apply")
        if given != shop.tree_id(stack.commits[-1]):
            raise Failure("what b4 takes from the mbox gives another tree")

    return Step("b4 and recipients", (stack.commits[-1], read_source(Path(mail.__file__))), run)


def steps(shop: Workshop, stack: Stack) -> Iterator[tuple[str, Step]]:
    flavours = (*FLAVOURS, our_options(shop, stack))
    builds = [step for flavour in flavours for step in build(shop, stack, flavour)]
    for step in (thread(shop, stack), *sphinx(shop, stack), *builds):
        yield stack.name, step
