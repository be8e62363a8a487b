"""Samples that carry a copy of the stack are found by a list, not by a walk. The answers are the same."""

import random
import struct
from pathlib import Path

import pytest

from support.programs import ksym
from support.recording import IP_TID_TIME_CALLCHAIN_CPU_PERIOD, SAMPLE, SAMPLE_ID_ALL, USER, Recording, record

STACK_USER, MMAP_DATA, DATA_MAP = 1 << 13, 1 << 17, 1 << 13
EVENT = struct.pack("<IIQQQQQ80x", 1, 128, 0, 1, IP_TID_TIME_CALLCHAIN_CPU_PERIOD | STACK_USER, 0,
                    SAMPLE_ID_ALL | MMAP_DATA)
CODE, RING = 0x10000, 200


def add_sample(recording, time, pid, stack_size):
    stack = struct.pack(f"<Q{stack_size}xQ", stack_size, stack_size) if stack_size else bytes(8)
    recording.records.append(record(SAMPLE, USER, struct.pack("<QiiQQQQ", CODE, pid, pid, time, 0, 1, 0) + stack))


def make(stack_sizes):
    """Two processes' rings take turns. Maps change with the time stamp of a sample, before or after it."""
    chance, recording, wanted, files = random.Random(1), Recording(event=EVENT), [], {1: "/first", 2: "/first"}
    for pid in files:
        recording.map("/first", CODE, 0x1000, pid=pid)
    for index, size in enumerate(stack_sizes):
        pid = 1 + index // RING % 2
        time = 20 * (index // (2 * RING) * RING + index % RING) + 10 * pid
        change = chance.choice(["before", "after", "data", None])
        if change == "before":
            files[pid] = f"/file{index % 50}"
            recording.map(files[pid], CODE, 0x1000, pid=pid, time=time)
        add_sample(recording, time, pid, size)
        wanted.append((time, f"({files[pid]})"))
        if change in ("after", "data"):
            files[pid] = "//anon" if change == "data" else f"/file{index % 50}"
            recording.map(files[pid], CODE, 0x1000, pid=pid, time=time, mode=USER | DATA_MAP * (change == "data"))
    recording.write("perf.data")
    return sorted(wanted)


def printed(*flags):
    lines = ksym("script", "-G", "--ns", "-F", "time,ip,dso", *flags).stdout.splitlines()
    return [(int(line.split(":")[0].replace(".", "")), line.split()[-1]) for line in lines]


@pytest.mark.parametrize("stack_sizes", [
    pytest.param([8192] * 1600, id="large"),
    pytest.param([8192] * 1000 + [0] * 20_000 + [60_000] * 200, id="mixed"),
    pytest.param([60_000] * 2400, id="huge"),
])
def test_each_sample_comes_in_time_order_with_the_map_of_its_moment(stack_sizes):
    wanted = make(stack_sizes)
    assert printed("--jobs", 1) == wanted
    assert printed("--jobs", 3) == wanted
    assert printed("--show-lost-events") == wanted
    Path("perf.data").unlink()
