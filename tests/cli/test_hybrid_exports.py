"""A hybrid CPU's event is recorded once for each kind of core, but drawn and exported as one."""

import gzip
import json
import re
import struct
from pathlib import Path

import pytest

from support.programs import ksym
from support.recording import ATTR, FEATURE, SAMPLE, USER, record, string_feature

CODE, EVENT_DESC = 0x400000, 12
IDENTIFIER_IP_TID_TIME_PERIOD = 0x10107
ATOM, CORE = ("cpu_atom/cycles/P", 10 << 32), ("cpu_core/cycles/P", 4 << 32)
SOURCES = "--symfs", "tree"


def write(path, *events):
    """Each event is its name and config, and then its number of samples in `first`, `second`..."""
    Path("tree/tmp").mkdir(parents=True, exist_ok=True)
    Path("tree/tmp/perf-1.map").write_text(f"{CODE:x} 100 first\n{CODE + 0x100:x} 100 second\n")
    records, described = [record(1, USER, struct.pack("<iiQQQ8s", 1, 1, CODE, 0x1000, 0, b"//anon"))], b""
    for number, (name, config, *counts) in enumerate(events, 1):
        attr = struct.pack("<IIQQQ96x", 0, 128, config, 1, IDENTIFIER_IP_TID_TIME_PERIOD)
        records.insert(number - 1, record(ATTR, 0, attr + struct.pack("<Q", number)))
        described += attr + struct.pack("<I", 1) + string_feature(name) + struct.pack("<Q", number)
        for function, count in enumerate(counts):
            body = struct.pack("<QQiiQQ", number, CODE + 0x100 * function, 1, 1, 9, 1)
            records += [record(SAMPLE, USER, body)] * count
    records.insert(len(events), record(FEATURE, 0, struct.pack("<QII", EVENT_DESC, len(events), 128) + described))
    Path(path).write_bytes(struct.pack("<8sQ", b"PERFILE2", 16) + b"".join(records))


def folded(*flags):
    return ksym("export", "--format", "folded", *SOURCES, *flags).stdout.splitlines()


def svg(*flags):
    result = ksym("flamegraph", "--format", "svg", "-o", "-", *SOURCES, *flags)
    assert "not drawn" not in result.stderr and "not compared" not in result.stderr
    return result.stdout


@pytest.mark.parametrize("small,big", [(ATOM, CORE), (("cycles:ppp", ATOM[1]), ("cycles:ppp", CORE[1])),
                                       (("armv8_cortex_a53/cycles/", 0), ("armv8_cortex_a72/cycles/", 0))])
def test_every_kind_of_core_counts(small, big):
    write("perf.data", (*small, 1, 2), (*big, 90))
    assert folded() == folded("-e", "cycles") == [":1;first 91", ":1;second 2"]
    assert re.search(r"93 samples of cycles", svg())
    firefox = json.loads(ksym("export", "--format", "firefox", *SOURCES).stdout)
    assert [len(thread["samples"]["data"]) for thread in firefox["threads"]] == [93]
    pprof = gzip.decompress(ksym("export", "--format", "pprof", *SOURCES, text=False).stdout)
    assert pprof.count(b"cycles") == 1 and b"/cycles" not in pprof


def test_one_kind_can_be_chosen_and_other_events_stay_apart():
    write("perf.data", (*ATOM, 1), (*CORE, 5), ("cpu_core/instructions/", 4 << 32 | 1, 7))
    assert folded() == ["cycles:P;:1;first 6", "cpu_core/instructions/;:1;first 7"]
    assert folded("-e", "cpu_atom") == folded("-e", "cpu_atom/cycles/") == [":1;first 1"]


def test_a_comparison_takes_the_same_cores_on_both_sides():
    write("old.data", (*ATOM, 3), (*CORE, 40))
    write("new.data", (*CORE, 50), (*ATOM, 0, 6))
    write("plain.data", ("cycles:P", 0, 7, 7))
    write("small.data", (*ATOM, 0, 30), (*CORE, 4))
    assert "first (50 samples, 89.29%, -10.71%" in svg("old.data", "new.data")
    assert "first (50 samples, 89.29%, +39.29%" in svg("plain.data", "new.data")
    assert "second (6 samples, 100.00%, +100.00%" in svg("-e", "cpu_atom", "old.data", "new.data")
    assert "first (50 samples, 100.00%, +0.00%" in svg("-e", "cpu_core", "small.data", "new.data")
