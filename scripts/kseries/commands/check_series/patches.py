# SPDX-License-Identifier: GPL-2.0
"""What must hold at every patch, so that a series can be reviewed and bisected."""

import functools
import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ...host import Failure, cache, read_log, roots
from ...machine.arches import Variant
from ...machine.build import Kernel, selftest_targets
from ...stack.mail import write_mbox
from .. import check
from .workshop import Stack, Step, Workshop, refuse, warnings

SELFTESTS = "tools/testing/selftests/"
# Compiled for a patch that changes a header, which may have no other user among its files.
HEADER_USERS = ("kernel/fork.o", "mm/mprotect.o")
# Modules are built without a kernel to link them with.
UNLINKED = re.compile(r"undefined|unresolved symbol|Module\.symvers is missing")


def build_and_boot(shop: Workshop, stack: Stack, commit: str, alone: bool = True) -> Step:
    kernel = shop.kernel("boot", Variant(stack.series, stack.arch, "bisect"))
    config = kernel.fragments()

    def run() -> None:
        shop.checkout(commit)
        # An option may come with a later patch, but must be there in the end. In the
        # whole stack, some are another architecture's.
        last = alone and shop.kernel_id(commit) == shop.kernel_id(stack.commits[-1])
        shop.build_cleanly(kernel, lambda: kernel.configure_as(config, strict=last), "Image")
        image = cache.digest(hashlib.sha256(kernel.image.read_bytes()).digest(), shop.machine)
        booted = kernel.folder / "booted"
        if not booted.exists() or booted.read_text() != image:
            shop.boot(kernel)
            booted.write_text(image)

    return Step("build and boot", (shop.kernel_id(commit), config, shop.machine), run)


def is_compiled(path: str, llvm: bool) -> bool:
    """Test programs are built with GCC only."""
    is_program = path.startswith("tools/") and "/module/" not in path
    return path.endswith((".c", ".h", ".S")) and not (llvm and is_program)


def objects(paths: list[str], source: Path) -> list[str]:
    code = [path for path in paths if not path.startswith("tools/") and (source / path).exists()]
    found = [path[:-1] + "o" for path in code if path.endswith((".c", ".S"))]
    found += HEADER_USERS if any("/include/" in f"/{path}" for path in code) else []
    # This one is part of every build.
    return [name for name in found if not name.endswith("asm-offsets.o")]


def selftest_builds(kernel: Kernel, paths: list[str]) -> Iterator[tuple[str, ...]]:
    """The arguments to make for the test modules and programs among `paths`."""
    code = [path for path in paths if path.startswith(SELFTESTS) and path.endswith((".c", ".h"))]
    linux, scratch = kernel.box["linux"], f"{kernel.box['build']}/scratch"
    for folder in sorted({PurePosixPath(path).parent for path in code}):
        if (kernel.source / folder / "Kbuild").exists():
            yield ("modules_prepare",)
            yield (f"M={linux}/{folder}", f"MO={scratch}", "KBUILD_MODPOST_WARN=1", "modules")
        elif (kernel.source / folder / "Makefile").exists() and not kernel.variant.llvm:
            choice = selftest_targets([str(folder.relative_to(SELFTESTS))])
            yield ("headers",)
            choice += [kernel.khdr_includes, "FORCE_TARGETS=1"]
            yield ("-C", f"{linux}/{SELFTESTS}", f"O={scratch}", *choice)


def compile_touched(shop: Workshop, kernel: Kernel, commit: str, paths: list[str]) -> set[str]:
    """The warnings of W=1 for `paths`. GCC also runs sparse."""
    shop.checkout(commit)
    extra = ["W=1"]
    if not kernel.variant.llvm:
        kernel = kernel.plus(sparse=roots.sparse())
        extra += ["C=1", f"CHECK={kernel.box['sparse']}"]
    targets = objects(paths, shop.source)
    builds = list(selftest_builds(kernel, paths))
    kernel.configure_as(kernel.fragments(), strict=False)
    for target in targets:
        (kernel.folder / target).unlink(missing_ok=True)
    # kbuild enters an architecture's lib/ twice for a single target, and the two would race.
    serial = ["-j1"] * any("/lib/" in target for target in targets)
    found: set[str] = set()
    if targets:
        # This builds the vDSO only in a new folder, so the base would not repeat its warnings.
        early = shop.make(kernel, *extra, "prepare")
        found = {line for line in early if line.startswith(tuple(paths))}
        found |= shop.make(kernel, *serial, *extra, *targets)
    log = read_log(kernel.folder / "build.log")
    if "C=1" in extra:
        sources = [path for path in paths if path.endswith(".c") and path[:-1] + "o" in targets]
        refuse(
            {f"sparse did not run on {s}" for s in sources if not re.search(f"CHECK .*{s}", log)}
        )
    for args in builds:
        cache.remove(kernel.folder / "scratch")
        (kernel.folder / "scratch").mkdir()
        more = shop.make(kernel, *([] if "-C" in args else extra), *args)
        found |= {line for line in more if not (line[0] == "W" and UNLINKED.search(line))}
    return found


def compile_patch(shop: Workshop, kernel: Kernel, commit: str, paths: list[str]) -> set[str]:
    """A file that does not build before the patch either is compiled on top of all series."""
    try:
        return compile_touched(shop, kernel, commit, paths)
    except Failure as error:
        try:
            compile_touched(shop, kernel, f"{commit}^", paths)
        except Failure:
            names = shop.tree.catalog.names
            whole = shop.kernel("warnings", replace(kernel.variant, series=tuple(names)))
            found = compile_touched(shop, whole, shop.tip(names), paths)
            refuse({line for line in found if line.startswith(tuple(paths))})
            return set()
        raise error from None


def kernel_doc(shop: Workshop, commit: str, paths: list[str]) -> set[str]:
    shop.checkout(commit)
    code = [path for path in paths if path.endswith((".c", ".h")) and (shop.source / path).exists()]
    box = roots.tools("linters", linux=shop.source)
    program = 'python3 -B tools/docs/kernel-doc -none -Wall "$@" 2>&1'
    return warnings(box.shell(program, *code, cwd="linux")) if code else set()


@functools.cache
def mail_of(shop: Workshop, series: str) -> Path:
    write_mbox(shop.tree, [series], shop.home / "mbox")
    return shop.home / "mbox"


def lint(shop: Workshop, stack: Stack, number: int) -> Step:
    before, commit = stack.commits[number - 1 : number + 1]
    patch = stack.patches[number - 1]

    def run() -> None:
        shop.checkout(commit)
        mail = f"{{mbox}}/{stack.name}/{number:04}-{patch.slug}.patch"
        folders = {"mbox": mail_of(shop, stack.name), "source": shop.source}
        check.lint(shop.tree, *check.CHECKPATCH.split(), mail, cwd="source", **folders)
        paths = shop.changed(before, commit)
        if found := kernel_doc(shop, commit, paths):
            refuse(found - kernel_doc(shop, before, paths))

    return Step("checkpatch and kernel-doc", (shop.tree_id(commit), patch.message), run)


def steps(shop: Workshop, stack: Stack) -> Iterator[tuple[str, Step]]:
    kernels = {
        title: shop.kernel("warnings", Variant(stack.series, stack.arch, "debug", llvm))
        for title, llvm in (("W=1 with GCC, and sparse", False), ("W=1 with Clang", True))
    }

    known: dict[Kernel, set[str]] = {kernel: set() for kernel in kernels.values()}

    def no_new_warning(kernel: Kernel, before: str, commit: str, paths: list[str]) -> None:
        found = compile_patch(shop, kernel, commit, paths)
        if found - known[kernel]:
            try:
                known[kernel] |= compile_touched(shop, kernel, stack.commits[0], paths)
            except Failure:
                # The file builds only with an option that an earlier patch selects.
                known[kernel] |= compile_touched(shop, kernel, before, paths)
        refuse(found - known[kernel])

    for number, commit in enumerate(stack.commits[1:], 1):
        where = f"{stack.name} {number}/{len(stack.patches)}"
        before = stack.commits[number - 1]
        paths = shop.changed(before, commit)
        has_tests = any(path.startswith(SELFTESTS) for path in paths)
        source = shop.tree_id(commit) if has_tests else shop.kernel_id(commit)
        yield where, lint(shop, stack, number)
        yield where, build_and_boot(shop, stack, commit)
        for title, kernel in kernels.items():
            if not any(is_compiled(path, kernel.variant.llvm) for path in paths):
                continue
            run = functools.partial(no_new_warning, kernel, before, commit, paths)
            yield where, Step(title, (source, paths, kernel.fragments()), run)


def steps_in_stack(shop: Workshop, stack: Stack) -> Iterator[tuple[str, Step]]:
    """What a bisection of all the chosen series meets."""
    for number, commit in enumerate(stack.commits[1:], 1):
        where = f"{stack.name} {number}/{len(stack.patches)} in the stack"
        yield where, build_and_boot(shop, stack, commit, alone=False)
