"""`sched stats` on made-up recordings in perf's format."""

import re
import struct

from support.programs import ksym
from support.recording import Recording, record


def write(path, growth, version=17):
    """Each counter of CPU N grows by (N + 1) * `growth` times its place in the line, and one wraps around."""
    made = Recording()
    for reading in (0, 1):
        for cpu in (0, 1):
            values = [(2**32 - 3 + reading * (cpu + 1) * growth * place) for place in range(45)]
            narrow = [value % 2**32 for value in values]
            head = struct.pack("<QIHH", 1000 + 250 * reading, cpu, version, 0)
            made.records.append(record(85, 0, head + struct.pack("<6I3Q", *narrow[:6], *values[6:9])))
            made.records.append(record(86, 0, head + struct.pack("<45I4x", *narrow)))
    made.write(path)


def counts(text, name):
    return [[int(number) for number in re.findall(r"[:,] +(\d+)", line)]
            for line in text.splitlines() if line.startswith(f"{name} ")]


def test_the_report_has_the_mean_and_then_each_cpu():
    write("perf.data", 10)
    text = ksym("sched", "stats", "report").stdout
    assert counts(text, "Time") == [[250]]
    assert counts(text, "sched_count") == [[30], [20], [40]]
    assert counts(text, "idle_lb_count") == [[165], [110], [220]]
    assert counts(ksym("sched", "stats", "report", "-C1").stdout, "run_delay") == [[140], [140]]


def test_version_15_has_another_order():
    write("perf.data", 10, version=15)
    assert counts(ksym("sched", "stats", "report", "-C0").stdout, "busy_lb_count") == [[80], [80]]


def test_diff():
    write("perf.data.old", 10)
    write("perf.data", 30)
    text = ksym("sched", "stats", "diff").stdout
    assert counts(text, "pcount") == [[120, 360], [80, 240], [160, 480]] and " 200.00% " in text
    write("perf.data", 30, version=16)
    assert "versions 17 and 16" in ksym("sched", "stats", "diff", status=255).stderr
    write("perf.data", 30, version=18)
    assert "perf.data: its counters are of version 18" in ksym("sched", "stats", "report", status=255).stderr
