"""ksym inject --jit, on dumps made to measure and on node's."""

import os
import random
import struct
from pathlib import Path

import pytest

from support.programs import ksym, need, need_sampling, run
from support.recording import EVENT, SAMPLE_ID_ALL, USER, Recording, record

PID, CODE, START = 4321, 0x7f0000100000, 5_000_000_000
USE_CLOCKID, CLOCK_MONOTONIC, TIME_CONV = 1 << 25, 1, 79
X86_64, I386 = 62, 3
MONOTONIC = EVENT[:40] + struct.pack("<Q44xi32x", SAMPLE_ID_ALL | USE_CLOCKID, CLOCK_MONOTONIC)


class Dump:
    def __init__(self, order="<", machine=X86_64, cycles=False, version=1):
        self.order = order
        self.data = struct.pack(order + "6I2Q", 0x4a695444, version, 40, machine, 0, PID, 0, cycles)

    def add(self, kind, time, body):
        self.data += struct.pack(self.order + "IIQ", kind, 16 + len(body), time) + body

    def load(self, index, name, address, time, pid=PID):
        self.add(0, time, struct.pack(self.order + "2I4Q", pid, pid, address, address, 32, index)
                 + name.encode() + b"\0" + b"\x90" * 32)

    def move(self, index, old, new, time):
        self.add(1, time, struct.pack(self.order + "2I5Q", PID, PID, new, old, new, 32, index))


def history(dump, to_dump_time=lambda time: time, event=MONOTONIC):
    """One function is replaced by another, which then moves. Returns the names that the samples need."""
    dump.load(1, "first", CODE, to_dump_time(START + 100))
    dump.add(4, to_dump_time(START + 200), bytes(24))
    dump.load(2, "second", CODE, to_dump_time(START + 300))
    dump.move(2, CODE, CODE + 0x100, to_dump_time(START + 500))
    Path(f"jit-{PID}.dump").write_bytes(dump.data)

    recording = Recording(event=event)
    recording.records.append(record(TIME_CONV, 0, struct.pack("<3Q", 4, 8, 1000)))
    recording.map(Path(f"jit-{PID}.dump").resolve(), 0x10000, 0x1000, pid=PID, time=START)
    recording.map("//anon", CODE, 0x1000, pid=PID, time=START + 150)
    for time, offset in ((50, 4), (200, 4), (400, 4), (450, 0x104), (600, 0x104), (700, 0x120)):
        recording.sample(CODE + offset, time=START + time, pid=PID, mode=USER)
        recording.end_round()
    recording.write("perf.data")
    return ["[unknown]", "first+0x4", "second+0x4", "[unknown]", "second+0x4", "[unknown]"]


def injected_names():
    """Through a pipe, where order matters most, and without the cache that inject filled."""
    pipe = ksym("inject", "--jit", text=False).stdout
    text = ksym("script", "-G", "-F", "ip,sym,symoff", "--buildid-dir", "no-cache", input=pipe, text=False).stdout
    return [line.split()[1] for line in text.decode().splitlines()]


@pytest.mark.parametrize("order, machine", [("<", X86_64), (">", X86_64), ("<", I386)])
def test_functions_come_and_move(order, machine):
    expected = history(Dump(order, machine))
    assert injected_names() == expected

    need("readelf")
    [elf] = Path("home/.debug").rglob(f"jitted-{PID}-2.so/*/elf")
    listing = run("readelf", "--all", "--wide", elf)
    assert "32 FUNC    GLOBAL DEFAULT    1 second" in listing.stdout and not listing.stderr


def test_processor_cycles_are_converted():
    expected = history(Dump(cycles=True), lambda time: (time - 1000) * 2, EVENT)
    assert injected_names() == expected


def test_the_version_of_the_specification():
    expected = history(Dump(version=2))
    assert injected_names() == expected


@pytest.mark.parametrize("parent, in_child", [(PID, "childs+0x0"), (1 << 22, "[unknown]")], ids=["host", "container"])
def test_a_child_that_writes_to_its_parents_dump(parent, in_child):
    dump, child = Dump(), PID + 1
    dump.load(1, "parents", CODE, START + 100)
    dump.load(2, "childs", CODE + 0x100, START + 300, pid=child)
    Path(f"jit-{PID}.dump").write_bytes(dump.data)

    recording = Recording(event=MONOTONIC)
    recording.map(Path(f"jit-{PID}.dump").resolve(), 0x10000, 0x1000, pid=parent, time=START)
    recording.fork(child, parent, time=START + 200)
    for pid, address in (parent, CODE), (parent, CODE + 0x100), (child, CODE), (child, CODE + 0x100):
        recording.sample(address, time=START + 400, pid=pid, mode=USER)
    recording.write("perf.data")
    assert injected_names() == ["parents+0x0", "[unknown]", "parents+0x0", in_child]


def refusal():
    stderr = ksym("inject", "--jit", "-o", "copy.data", status=255).stderr
    assert f"jit-{PID}.dump: " in stderr and not Path("copy.data").exists()
    return stderr


def test_another_clock_is_refused():
    history(Dump(), event=EVENT)
    assert "-k mono" in refusal()


@pytest.mark.parametrize("shift", [-3_000_000_000, 3_000_000_000])
def test_a_dump_of_another_run_is_refused(shift):
    history(Dump(), lambda time: time + shift)
    assert "another run" in refusal()


def test_a_fifo_is_not_opened():
    history(Dump())
    os.unlink(f"jit-{PID}.dump")
    os.mkfifo(f"jit-{PID}.dump")
    refusal()


def test_damaged_dumps():
    dump, path, chance = Dump(), Path(f"jit-{PID}.dump"), random.Random(7)
    expected = history(dump)
    path.write_bytes(dump.data[:-10])
    assert "cut short" in ksym("inject", "--jit", "-o", "copy.data").stderr
    assert injected_names() == [*expected[:4], "[unknown]", "[unknown]"]

    for _ in range(40):
        data = bytearray(dump.data)
        data[chance.randrange(len(data))] = chance.choice([0, 1, 0x7f, 0xff])
        path.write_bytes(data)
        assert ksym("inject", "--jit", "-o", "copy.data", status=None).returncode in (0, 255)


def test_node():
    need("node")
    need_sampling()
    Path("hot.js").write_text("""
        function hotLoop(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0; return sum; }
        for (let i = 0; i < 30; i++) hotLoop(3e6);""")
    ksym("record", "-k", "mono", "-e", "cpu-clock:u", "-o", "perf.data", "node", "--perf-prof", "hot.js")
    ksym("inject", "--jit", "-o", "jit.data")

    ours, perfs = (result.stdout.count("hotLoop") for result in (
        ksym("script", "-F", "ip,sym", "-i", "jit.data"), run("perf", "script", "-F", "ip,sym", "-i", "jit.data")))
    assert ours == perfs > 50
    assert "hotLoop" not in ksym("script", "-F", "ip,sym").stdout
