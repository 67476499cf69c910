# SPDX-License-Identifier: GPL-2.0
"""Boot a kernel in QEMU, run a command in it, and judge how that went."""

import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from ..host import Argv, Failure, capture, encode, read_log, read_source, roots, spawn, tail
from . import firmware, loaders, nested, qemu
from .build import Kernel
from .options import Machine

DEFAULT_TIMEOUT = 600
GDB_SOCKET = "gdb.socket"
NINE_P = "trans=virtio,msize=512000"
TROUBLE = re.compile(
    r"Kernel panic|Oops|kernel BUG|\bBUG: |\bWARNING: |Unable to handle kernel|"
    r"INFO: .*(detected (expedited )?stall|blocked for more)|sbi_trap_error|UBSAN: "
)
STALE = re.compile("stale instruction: .*")


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    console: str
    emulator: str

    @property
    def figures(self) -> dict[str, float]:
        lines = re.findall(r"^figure: (.+) ([\d.]+)$", self.output, re.MULTILINE)
        return {name.strip(): float(value) for name, value in lines}


def kernel_arguments(kernel: Kernel, machine: Machine) -> str:
    # QEMU has one cycle counter per hart, which a perf-based watchdog would hold.
    append = f"console={kernel.arch.console} earlycon panic=-1 nmi_watchdog=0"
    if not kernel.has_programs:
        return f"{append} kunit.enable=1 kunit_shutdown=poweroff {machine.append}"
    append += f" root=root rootfstype=9p rootflags={NINE_P},cache=loose ro init=/bin/sh"
    append += f' {machine.append} -- -c "mount -t tmpfs mnt /mnt; mkdir /mnt/job;'
    return f'{append} mount -t 9p -o {NINE_P} job /mnt/job && exec sh /mnt/job/init"'


def qemu_command(kernel: Kernel, machine: Machine, job: Path, image: Path, shell: bool) -> Argv:
    arch = kernel.variant.arch
    inner = kernel_arguments(kernel, machine)
    if machine.nested is not None:
        machine = nested.host(kernel, machine)
    shares: dict[str, Path] = {}
    if kernel.has_programs:
        root = roots.guest(kernel.arch.debian, machine.packages)
        shares = {"root": root, "job": job, "kernel": kernel.payload}
        shares |= {"share": machine.share} if machine.share else {}
    if machine.nested is not None:
        nested.write_vmm(job, image, inner, shares, machine.nested)
        image = kernel.image

    strict = [] if machine.strict is None else qemu.strict_options(machine.strict)
    rv64 = arch == "riscv"
    if strict and not rv64:
        raise Failure("QEMU=strict is for 64-bit RISC-V only")

    files = {"image": image}
    if kernel.arch.kernel == "riscv":
        files["firmware"] = firmware.image(machine.firmware, arch)
    elif machine.firmware or machine.repaired_qemu:
        raise Failure("FIRMWARE and QEMU=repaired are for RISC-V only")
    if machine.loader != "direct":
        if not rv64:
            raise Failure(f"BOOT={machine.loader} is for 64-bit RISC-V only")
        files["loader"] = loaders.prepare(machine.loader, None if machine.installed else image, job)
    files |= {"share": machine.share} if machine.share else {}
    files |= {"dtb": machine.dtb} if machine.dtb else {}
    files |= {"disk": machine.disk} if machine.disk else {}
    files |= {"build": kernel.folder} if machine.stopped else {}
    files |= {"qemu": qemu.repaired()} if (strict or machine.repaired_qemu) and rv64 else {}
    plugins = [plugin.split(",") for plugin in machine.plugins]
    files |= {f"plugin-{name}": qemu.plugin(name) for name, *_ in plugins}
    box = roots.tools(kernel.arch.toolchain, **{"job": job, **shares, **files})
    console = f"stdio,signal=off,mux=on,logfile={box['job']}/console"
    argv = [box["qemu"] if "qemu" in files else f"qemu-system-{kernel.arch.qemu}"]
    for name, *arguments in plugins:
        argv += ["-plugin", ",".join([box[f"plugin-{name}"], *arguments])]
    argv += ["-M", kernel.arch.machine, "-nodefaults", "-display", "none", "-no-reboot"]
    cpu = ",".join(filter(None, (machine.cpu or kernel.arch.cpu, machine.features)))
    argv += ["-m", machine.memory or "1G", "-cpu", cpu, *strict]
    argv += ["-smp", str(machine.smp or (1 if machine.icount else 2))]
    argv += ["-icount", "shift=0,sleep=off"] if machine.icount else []
    argv += ["-bios", box["firmware"]] if "firmware" in files else []
    argv += ["-dtb", box["dtb"]] if machine.dtb else []
    argv += [] if machine.installed else ["-append", kernel_arguments(kernel, machine)]
    argv += ["-chardev", (console if shell else f"file,path={box['job']}/console") + ",id=console"]
    argv += ["-serial", "chardev:console"]
    if machine.disk:
        argv += ["-drive", "if=none,id=user,format=raw,file=" + box["disk"].replace(",", ",,")]
        argv += ["-device", "virtio-blk-device,drive=user"]
    if machine.stopped:
        socket = f"{box['build']}/{GDB_SOCKET}".replace(",", ",,")
        argv += ["-S", "-gdb", f"unix:{socket},server=on,wait=off"]
    argv += [option.format_map(box) for option in machine.options]
    for name in shares:
        options = f"local,id={name},security_model=none,multidevs=remap"
        options += ",path=" + box[name].replace(",", ",,")
        argv += ["-fsdev", options + ("" if name in ("job", "share") else ",readonly=on")]
        argv += ["-device", f"virtio-9p-device,fsdev={name},mount_tag={name}"]
    if "loader" in files:
        ours = None if machine.installed else box["image"]
        argv += loaders.arguments(machine.loader, box["loader"], ours, box["job"])
    else:
        argv += ["-kernel", box["image"]]
    return box.command([*argv, *machine.user_options])


def dump_device_tree(kernel: Kernel, machine: Machine, path: Path) -> None:
    """Write the device tree that QEMU would give the machine."""
    options = ("-M", f"dumpdtb={{share}}/{path.name}")
    dumping = replace(machine, loader="direct", share=path.parent, options=options)
    capture(qemu_command(kernel, dumping, path.parent, kernel.image, shell=False))


def watch(process: subprocess.Popen[bytes], job: Path, seconds: float, echo: bool) -> bool:
    """Wait for QEMU, passing the command's output on. False if time ran out."""
    deadline = time.monotonic() + seconds
    with (job / "stdout").open("rb") as out, (job / "stderr").open("rb") as err:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
            if echo:
                for source, sink in ((out, sys.stdout), (err, sys.stderr)):
                    sink.buffer.write(source.read())
                    sink.flush()
            if process.returncode is not None or time.monotonic() > deadline:
                return process.returncode is not None


def with_symbols(kernel: Kernel, text: str) -> str:
    """Add the function to each address in the kernel's image."""

    def named(address: re.Match[str]) -> str:
        function = kernel.tool("addr2line", "-fe", "vmlinux", address[0]).split()[0]
        return address[0] if function == "??" else f"{address[0]} ({function})"

    return re.sub(r"0xffffffff[0-9a-f]{8}", named, text)


def boot(
    kernel: Kernel,
    machine: Machine,
    command: str | None,
    *,
    name: str = "run",
    echo: bool = False,
    image: Path | None = None,
    abrupt: bool = False,
    expected: str = "(?!)",
) -> Outcome:
    """Run `command`, or a shell on the terminal. Any trouble in the kernel is a Failure.

    An `abrupt` command stops the machine itself. Lines that match `expected` are no trouble.
    On a nested machine, `image` is for the guest, and the host boots `kernel`.
    """
    logs = kernel.tree.project / "out" / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    log = logs / f"{name}.log"
    shell = command is None and kernel.has_programs
    limit = machine.timeout or (24 * 3600 if shell or machine.stopped else DEFAULT_TIMEOUT)

    with tempfile.TemporaryDirectory(dir=logs) as folder:
        job = Path(folder)
        (job / "init").write_text(read_source(Path(__file__).with_name("guest-init.sh")))
        for file in ("stdout", "stderr", "console"):
            (job / file).touch()
        if command is not None:
            (job / "command").write_bytes(encode(command + "\n"))
        if machine.share:
            (job / "has-share").touch()

        argv = qemu_command(kernel, machine, job, image or kernel.image, shell)
        stdin = None if shell else subprocess.DEVNULL
        try:
            with (
                (job / "qemu").open("wb") as errors,
                spawn(argv, stdin=stdin, stderr=errors) as process,
            ):
                in_time = watch(process, job, limit, echo)
        finally:
            shutil.copy(job / "console", log)
        console = read_log(log)
        status = read_log(job / "status").strip() if kernel.has_programs else "0"
        output = read_log(job / "stdout") + read_log(job / "stderr")
        complaint = read_log(job / "qemu")

    if in_time and process.returncode:
        raise Failure(f"QEMU failed:\n{tail(complaint)}")
    lines = [line for line in console.splitlines() if not re.search(expected, line)]
    if trouble := next((line for line in lines if TROUBLE.search(line)), ""):
        problem = f"the guest kernel reported: {trouble.strip()}"
    elif stale := [line for line in STALE.findall(complaint) if not re.search(expected, line)]:
        problem = f"the guest executed a {with_symbols(kernel, stale[0])}"
    elif not in_time:
        problem = f"the guest did not finish within {limit} s (TIMEOUT sets the limit)"
    elif not (status or shell or abrupt):
        problem = "the guest stopped before the command ended"
    else:
        return Outcome(int(status or 0), output, console, complaint)
    raise Failure(f"{problem}\nThe console log ends:\n{tail(console)}\nWhole log: {log}")
