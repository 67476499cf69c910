# SPDX-License-Identifier: GPL-2.0
"""Hardware errors, from a record in firmware's memory to what the user sees.

The HEST comes in the initrd, and the module ras_firmware.c plays firmware's part. Released
OpenSBI has no RAS event, so there the table names the global software event.
"""

import contextlib
import re
import shutil
import sqlite3
import struct
from pathlib import Path

from kseries.harness.results import expect, number
from kseries.harness.suite import DEBUG, EXACT, FOUR, test

from tests.sse import lifecycle, sweep

HERE = Path(__file__).parent
REGION, PAGE, BLOCK_LENGTH = 0xA0000000, 4096, 1024
RESERVED = f"""/ {{ reserved-memory {{ #address-cells = <2>; #size-cells = <2>; ranges;
    errors@{REGION:x} {{ reg = <0 {REGION:#x} 0 0x10000>; no-map; }}; }}; }};"""
LOCAL_HIGH, GLOBAL_HIGH, LOCAL_LOW, GLOBAL_LOW = 0, 0x8000, 0x100000, 0x108000
PMU, NMI, SOFTWARE, MISSING = 0x10000, 0xFFFF0000, 0xFFFF8000, 0x14000
REAL = "ras-events"
NOTE = "firmware with the RAS events"
OEM = (b"KSERIE", b"RASTEST ", 1, b"NONE", 1)
UEFI = {"loader": "uefi"}
# Each source's event, by its number. Those with an odd number are GHES, and the others GHESv2.
RELEASED = {0: SOFTWARE, 1: SOFTWARE}
WITH_REAL_IDS = {0: GLOBAL_HIGH, 1: GLOBAL_HIGH, 2: LOCAL_HIGH, 4: LOCAL_LOW, 6: GLOBAL_LOW}
REFUSED = {10: MISSING, 12: PMU, 14: NMI}
DRIVER = "/sys/bus/platform/drivers/GHES"
PARAMETER = "/sys/module/ras_firmware/parameters/run"
START = f"""insmod /share/ras_firmware.ko
    run() {{ echo "$*" >{PARAMETER}; }}
    state() {{ sleep 1; sed "s/^/result: $1 /" {PARAMETER} >/dev/console; }}
"""
# What runs for a record, beside the entry code that the sweep covers.
HANDLER = """ghes_sse_handler ghes_sse_spool? ghes_sse_is_storm? ghes_in_nmi_spool_from_list
    ghes_in_nmi_queue_one_entry? __ghes_peek_estatus? __ghes_check_estatus? __ghes_read_estatus?
    ghes_copy_tofrom_phys ghes_clear_estatus? ghes_ack_error? __set_fixmap apei_read apei_write
    arch_apei_get_mem_attribute cper_estatus_check gen_pool_alloc_algo_owner llist_add_batch?
    irq_work_queue"""


def events_of(bench):
    return WITH_REAL_IDS if bench.machine.firmware == REAL else RELEASED


def hest(sources):
    def register(address):
        return struct.pack("<4BQ", 0, 64, 0, 4, address)

    body = struct.pack("<I", len(sources))
    for source, event in sources.items():
        page, version_2 = REGION + source * PAGE, source % 2 == 0
        body += struct.pack("<3H2B3I", 9 + version_2, source, 0xFFFF, 0, 1, 1, 1, BLOCK_LENGTH)
        body += register(page) + struct.pack("<2BH6I", 12, 28, 0, 0, event, 0, 0, 0, 0)
        body += struct.pack("<I", BLOCK_LENGTH)
        body += register(page + 8) + struct.pack("<2Q", 0, 1) if version_2 else b""
    table = bytearray(struct.pack("<4sI2B6s8sI4sI", b"HEST", 36 + len(body), 1, 0, *OEM) + body)
    table[9] = -sum(table) % 256
    return table


@contextlib.contextmanager
def with_sources(bench, device_tree="", poll_secs=0):
    """Without the regular poll, a record that arrives has come by its event."""
    kernel = bench.kernel()
    with lifecycle.sharing(bench) as (shared, folder):
        name = "kernel/firmware/acpi/hest.aml"
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_bytes(hest(events_of(bench) | REFUSED))
        kernel.build_module(HERE / "ras_firmware.c", folder)
        kernel.build_program(HERE / "victim.c", folder)
        machine = shared.with_device_tree(folder, RESERVED + device_tree)
        yield machine.on(f"ghes_sse.poll_secs={poll_secs}", kernel.initramfs(folder, name)), folder


def states(outcome, label):
    """For each source: is its block free, is it acknowledged, and how many records came."""
    rows = re.findall(rf"result: {label} (\d+) (\d) (\d+) (\d+) (\d+)", outcome.console)
    return {int(source): tuple(map(int, rest)) for source, *rest in rows}


def report_all(sources, cpu=1):
    return "".join(f"run ours {source} {event:x} {cpu} 0; " for source, event in sources.items())


def all_came(outcome, label, sources, times):
    """Each source's records have all arrived, and been acknowledged if it is a GHESv2."""
    found = states(outcome, label)
    wanted = {source: (1, 1 - source % 2, times, times) for source in sources}
    seen = {source: found.get(source) for source in sources}
    return expect(label, seen == wanted, "" if seen == wanted else str(seen))


def refusals(outcome):
    return re.findall(r"error source (\d+) cannot have SSE event \w+: (\S+)", outcome.console)


def ras_test(name, machine):
    def declare(run):
        test(f"{name}-real-ids", DEBUG, machine | UEFI | {"firmware": REAL}, full=True, note=NOTE)(
            run
        )
        return test(name, DEBUG, machine | UEFI, full=True)(run)

    return declare


@ras_test("ras-records", {"smp": 2, "packages": ("rasdaemon",)})
def records(bench):
    """Errors are logged, traced and acknowledged, poison their page, and reach rasdaemon."""
    sources = events_of(bench)
    event = f"{sources[0]:x}"
    lengths = "block-length:7 block-length:401 block-length:ffffffff section-length:fffffff0"
    script = f"""{START}
        mount -t tmpfs lib /var/lib; mkdir /var/lib/rasdaemon
        rasdaemon -f -r >daemon 2>&1 &
        until grep -q Listening daemon; do sleep 1; kill -0 $! || break; done; sleep 3
        {report_all(sources)} state each-source
        run quiet 1 {event} 0 0; run ours 0 {event} 0 0; state one-event
        run corrected 0 {event} 1 87654040; sleep 1
        grep Corrupted /proc/meminfo
        printf '#!/bin/sh\\necho "recoverable 0 {event} 1 $1" >{PARAMETER}' >report; chmod +x report
        /share/victim ./report
        grep Corrupted /proc/meminfo
        for length in {lengths}; do run ${{length%:*}} 0 {event} 1 ${{length#*:}}; done
        state malformed; run ours 0 {event} 1 0; state afterwards
        sleep 3; kill $!; wait; cat daemon; cp /var/lib/rasdaemon/*.db /share/errors.db
        cat /sys/kernel/debug/sse_events"""
    with with_sources(bench) as (machine, folder):
        outcome = machine.boot(script)
        stored = read_database(folder / "errors.db")
    output, console = outcome.output, outcome.console
    yield all_came(outcome, "each-source", sources, 1)
    yield all_came(outcome, "one-event", (0, 1), 2)
    yield expect("a corrected error is logged", re.search("CE .*page:0x87654 offset:0x40", console))
    victim = re.findall(r"^(?:parent|child):.*", output, re.MULTILINE)
    wanted = ["child: done", "parent: code 4 at 0x5008 shift 12 done"]
    yield expect("SIGBUS for the bad page alone", victim == wanted, "; ".join(victim))
    corrupted = re.findall(r"HardwareCorrupted: +(\d+)", output)
    yield expect("HardwareCorrupted", corrupted == ["0", "4"], " then ".join(corrupted))
    yield expect("rasdaemon", stored == ["Corrected", "Uncorrected", "Recovered"], str(stored))
    dropped, after = (states(outcome, label).get(0) for label in ("malformed", "afterwards"))
    holds = (dropped, after) == ((1, 1, 6, 2), (1, 1, 7, 3))
    yield expect("malformed records are dropped", holds, f"{dropped}, then {after}")
    lines = refusals(outcome)
    alone = [int(source) for source, _ in lines] == list(REFUSED) and "probe with" not in console
    yield expect("one line for each refused source", alone, str(lines))
    kept = "pmu_sse_handler" in output and re.search(rf"^{NMI:#x} .* enabled .*sse_", output, re.M)
    yield expect("perf and the NMI keep their events", kept and "lent" not in console)


def read_database(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        queries = "err_type from mc_event", "action_result from memory_failure_event"
        return [row[0] for query in queries for row in database.execute(f"select {query}")]


@ras_test("ras-storm", {"smp": 2})
def storm(bench):
    """Records that never stop, whole or malformed, leave their CPU time for its tasks."""
    sources = events_of(bench)
    stormy = [source for source in sources if source in (0, 2)]
    script = START + "taskset -p 1 $$\n"
    for source in stormy:
        script += "".join(f"run storm {source} {sources[source]:x} 0 {bad}\n" for bad in (0, 1))
    script += f"sleep 2; state before; {report_all(sources, 0)} state after\n"
    # The event is disabled when this storm ends, and no other announces the fatal record.
    script += f"run last-storm 0 {sources[0]:x} 0 0; sleep 5"
    with with_sources(bench) as (machine, _):
        outcome = machine.boot(script, abrupt=True, expected="Fatal hardware error")
    polled = re.search("Kernel panic.*Fatal.*ghes_sse_ride_out", outcome.console, re.DOTALL)
    yield expect("the poll finds a fatal record", polled)
    found = [tuple(map(int, row)) for row in re.findall(r"storm (\d+) (\d+)", outcome.console)]
    calm = len(found) == 2 * len(stormy) and all(
        100 < e < 1000 and turns > 10 for e, turns in found
    )
    yield expect("events and turns in 4 seconds", calm, str(found))
    yield expect("logged", "comes too often" in outcome.console)
    before, after = states(outcome, "before"), states(outcome, "after")
    yield expect("reports come again", all(after[s][3] == before[s][3] + 1 for s in sources))


@ras_test("ras-lifecycle", FOUR)
def transitions(bench):
    """Reports come after hotplug and rebinding, and neither unbinding nor kexec leaves an event."""
    sources = events_of(bench)
    free = "".join(f"run take 0 {e:x} 0 0 && run give 0 0 0 0 && " for e in set(sources.values()))
    each = f"for n in {' '.join(map(str, sources))}; do echo GHES.$n >{DRIVER}"
    script = f"""{START}
        if [ "$stage" ]; then {free} say free-after-kexec 1; exit; fi
        for cpu in 0 1 2 3; do offline $cpu; online $cpu; done; offline 0
        {report_all(sources)} state hotplug; online 0
        {each}/unbind; done
        {free} say free-after-unbind 1
        run take 0 {sources[0]:x} 0 0; echo GHES.0 >{DRIVER}/bind; run give 0 0 0 0
        {report_all(sources).replace("ours", "quiet")} {each}/bind; done; state pending-at-bind
        echo GHES.1 >{DRIVER}/unbind; run ours 0 {sources[0]:x} 1 0; state neighbour-unbound
        load_kernel /share/Image 0 && run_kernel"""
    with with_sources(bench) as (machine, folder):
        shutil.copy(bench.kernel().image, folder / "Image")
        outcome = lifecycle.boot(machine, script)
    yield all_came(outcome, "hotplug", sources, 1)
    yield all_came(outcome, "pending-at-bind", sources, 2)
    yield all_came(outcome, "neighbour-unbound", (0,), 3)
    yield expect(
        "another client's event is refused",
        {("0", "-EEXIST"), ("0", "-17")} & set(refusals(outcome)),
    )
    for label in ("free-after-unbind", "free-after-kexec"):
        yield expect(label, lifecycle.result(outcome, label))


@ras_test("ras-suspend", FOUR)
def suspend(bench):
    """After a system suspend, records whose events were lost are found, and events come again."""
    sources = events_of(bench)

    def write(verb):
        return "".join(f"echo {verb} {s} {e:x} 1 0 >{PARAMETER}; " for s, e in sources.items())

    script = f"""{write("quiet")}
        echo mem >/sys/power/state; timeout 12 sh -c "while :; do :; done"
        sed "s/^/result: lost /" {PARAMETER}; {write("ours")}
        sleep 1; sed "s/^/result: resumed /" {PARAMETER}; cat /sys/kernel/debug/sse_events"""
    with with_sources(bench, lifecycle.SUSPEND_TEST, poll_secs=5) as (machine, _):
        command = f"{START}without_9p '{script}'"
        outcome = lifecycle.boot(
            machine.on(timeout=300), command, "no_console_suspend", abrupt=True
        )
    counts = re.findall(r" (\d+) ghes_sse_handler", outcome.console)
    yield expect("slept in firmware", "suspend entry (deep)" in outcome.console)
    yield all_came(outcome, "lost", sources, 1)
    yield all_came(outcome, "resumed", sources, 2)
    yield expect("by their events", sum(map(int, counts)) == len(sources), " ".join(counts))


@ras_test("ras-fatal", FOUR)
def fatal(bench):
    """A fatal record reaches a hart wedged with interrupts off, and kdump works from there."""
    sources = events_of(bench)
    # A global event goes to CPU 0.
    source, cpu = (2, 3) if 2 in sources else (0, 0)
    script = f"""if [ "$stage" ]; then dumped_functions; exit; fi
        {START}load_kernel /share/Image 2; taskset -p 2 $$
        run fatal {source} {sources[source]:x} {cpu} 87654040; sleep 60"""
    with with_sources(bench) as (machine, folder):
        shutil.copy(bench.kernel().image, folder / "Image")
        outcome = lifecycle.boot(
            machine, script, "crashkernel=384M", expected="Fatal hardware error"
        )
    record, _, rest = outcome.console.partition("Kernel panic - not syncing: GHES: Fatal")
    printed = "event severity: fatal" in record and "physical_address: 0x0000000087654040" in record
    yield expect("the record, and then the panic", printed and rest)
    where = number(r"CPU: (\d+)", rest) == cpu and "wedge+" in rest
    yield expect("on the wedged hart", where)
    dumped = re.findall(r"^dumped (\S+)", outcome.output, re.MULTILINE)
    yield expect("the dump has every hart", len(dumped) == 4, " ".join(dumped))


@test("ras-nesting", DEBUG, EXACT | UEFI | {"firmware": REAL, "repaired_qemu": True}, full=True)
def nesting(bench):
    """A high-priority report lands on each instruction of a low-priority one's handler."""
    functions = sweep.disassemble(bench.kernel(), {"handler": HANDLER})
    ranges = [f"range={min(code):x}-{max(code) + 1:x}" for code in functions.values()]
    script = f"{START}run urgent 2 {LOCAL_HIGH:x} 0 0\n"
    for turn in range(2):
        script += f"run nest 4 {LOCAL_LOW:x} 0 0\n"
        script += f"cat /sys/module/ras_firmware/landings >/share/landings-{turn}\n"
    with with_sources(bench) as (machine, folder):
        watched = machine.on(plugins=(",".join(["executed", *ranges]),))
        outcome = watched.boot(f"{script}state swept", "ghes_sse.storm_limit=0")
        data = b"".join(path.read_bytes() for path in folder.glob("landings-*"))
    landed = {pc for (pc,) in struct.iter_unpack("<Q", data)}
    window = re.search(r"^executed(.*)", outcome.emulator, re.MULTILINE)[1]
    executed = sweep.to_hit(functions, HANDLER, {int(word, 16) for word in window.split()})
    detail = f"{len(executed & landed)} of {len(executed)} instructions"
    holds = len(executed) > 300 and executed <= landed
    yield expect("coverage", holds, detail + sweep.listing(functions, executed - landed))
    runs = re.findall(r"nested (\d+) (\d+) (\d+)", outcome.console)
    yield expect(
        "each preempted at once, and both were taken",
        {r[1:] for r in runs} == {("0", "0")},
        str(runs),
    )
    found = states(outcome, "swept")
    whole = all(found[source][2] == found[source][3] > 1000 for source in (2, 4))
    yield expect("every record arrived", whole, f"{found[2]} and {found[4]}")
