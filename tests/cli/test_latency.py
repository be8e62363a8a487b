"""The Latency column of `report`, on a made-up recording whose parallelism is known."""

import json
import struct

import pytest

from support.programs import ksym
from support.recording import EVENT, Recording
from support.toy_profile import ToyKernel, rows_of

KERNEL = ToyKernel(["main", "serial", "parallel"])
SWITCH, SWITCH_OUT, CONTEXT_SWITCH = 14, 1 << 13, 1 << 26


def switch(recording, pid, *, out):
    recording.sideband(SWITCH, SWITCH_OUT if out else 0, b"", pid, 10**9 + 10**6 * len(recording.records))


def write(parallel_samples):
    """Thread 1 runs alone for 30 samples. Then it waits, while threads 2, 3 and 4 share the others."""
    flags = struct.unpack_from("<Q", EVENT, 40)[0] | CONTEXT_SWITCH
    recording = Recording(event=EVENT[:40] + struct.pack("<Q", flags) + EVENT[48:])
    recording.kernel_map(KERNEL.base, KERNEL.end - KERNEL.base)
    KERNEL.add(recording, "main;serial", 20, period=300)
    switch(recording, 1, out=True)
    for pid in (2, 3, 4):
        switch(recording, pid, out=False)
    for i in range(parallel_samples):
        KERNEL.add(recording, "main;parallel", pid=2 + i % 3, period=300)
    for pid in (2, 3, 4):
        recording.exit(pid, time=10**9 + 10**6 * len(recording.records))
    switch(recording, 1, out=False)
    KERNEL.add(recording, "main;serial", 10, period=300)
    recording.write("perf.data")
    KERNEL.write_kallsyms("kallsyms")
    return recording


def report(*flags, **options):
    return ksym("report", "--kallsyms", "kallsyms", "-g", "none", *flags, **options)


def test_latency_is_the_share_of_wall_clock_time():
    write(60)
    text = report("-s", "sym").stdout
    assert ["#", "Children", "Latency", "Self", "Latency", "Symbol"] in map(str.split, text.splitlines())
    assert rows_of(text) == [["100.00%", "100.00%", "0.00%", "0.00%", "[k]", "main"],
                             ["66.67%", "40.00%", "66.67%", "40.00%", "[k]", "parallel"],
                             ["33.33%", "60.00%", "33.33%", "60.00%", "[k]", "serial"]]


@pytest.mark.parametrize("flags, rows", [
    ("--latency -s sym", ["60.00% 33.33% [k] serial", "40.00% 66.67% [k] parallel"]),
    ("-s parallelism", ["66.67% 40.00% 3", "33.33% 60.00% 1"]),
    ("-s sym --parallelism 2-3", ["66.67% 40.00% [k] parallel"]),
    ("-s sym --tid 1", ["33.33% 60.00% [k] serial"]),
    ("-s sym --tid 1 --percentage relative", ["100.00% 100.00% [k] serial"]),
])
def test_order_key_and_filters(flags, rows):
    write(60)
    assert [" ".join(row) for row in rows_of(report("--no-children", *flags.split()).stdout)] == rows


def test_json_and_a_pipe():
    with open("pipe.data", "wb+") as pipe:
        pipe.write(write(60).as_pipe())
        pipe.seek(0)
        lines = report("-i", "-", "--json", "--no-children", "-s", "sym", stdin=pipe).stdout.splitlines()
    assert [round(json.loads(line)["latency"]) for line in lines] == [40, 60]


def test_a_serial_program_has_the_column_only_on_request():
    write(0)
    assert "Latency" not in report().stdout and "Latency" in report("--latency").stdout


def test_a_recording_without_switches_is_refused():
    KERNEL.record("perf.data", {"main": 1})
    assert "record with --latency" in ksym("report", "--latency", status=129).stderr
