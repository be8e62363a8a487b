"""data convert --to-ctf, read back by babeltrace2."""

import re
import struct
from pathlib import Path

import pytest
from support.programs import ksym, need, need_sampling, run
from support.recording import USER, Recording, string_feature

HOSTNAME_FEATURE, CLOCK_FEATURE = 3, 29


def read_back(*flags):
    need("babeltrace2")
    ksym("data", "convert", "--to-ctf", "trace", *flags)
    return run("babeltrace2", "--clock-seconds", "--no-delta", "trace").stdout.splitlines()


@pytest.fixture
def recording():
    made = Recording()
    made.features[HOSTNAME_FEATURE] = string_feature('"};\\')
    made.exec(5, "app", time=1)
    for time in range(2, 3000):
        made.sample(0x1000, 0x2000, time=time, pid=5, mode=USER, period=7)
    made.write("perf.data")
    return made


def test_every_sample_arrives(recording):
    events = read_back()
    assert [int(event[3:12]) for event in events] == list(range(2, 3000))
    assert events[0].endswith("{ cpu_id = 0 }, { perf_ip = 0x1000, perf_tid = 5, perf_pid = 5, perf_period = 7, "
                              "perf_callchain_size = 3, perf_callchain = "
                              "[ [0] = 0xFFFFFFFFFFFFFE00, [1] = 0x1000, [2] = 0x2000 ] }")
    assert Path("trace/perf_stream_0").stat().st_mode & 0o077 == 0


def test_a_damaged_time_leaves_the_trace_readable(recording):
    recording.sample(0x1000, time=2**63 + 5, pid=5, mode=USER)
    recording.write("perf.data")
    assert len(read_back()) == 2999


def test_task_records_and_the_time_of_day(recording):
    assert "record with -k" in ksym("data", "convert", "--to-ctf", "trace", "--tod", status=255).stderr
    recording.features[CLOCK_FEATURE] = struct.pack("<IIQQ", 1, 1, 1700000000 * 10**9 + 500, 100)
    recording.write("perf.data")
    first = read_back("--all", "--tod")[0]
    assert re.fullmatch(r'\[1700000000.000000401] perf_comm: .* { pid = 5, tid = 5, comm = "app" }', first)


def test_only_a_trace_is_overwritten_and_only_on_request(recording):
    read_back()
    assert "-f overwrites" in ksym("data", "convert", "--to-ctf", "trace", status=255).stderr
    assert len(read_back("-f", "--time", ",0.000000003")) == 2
    assert "no part of a trace" in ksym("data", "convert", "--to-ctf", ".", "-f", status=255).stderr


def test_tracepoints_keep_their_fields():
    need_sampling()
    if run("perf", "stat", "-e", "raw_syscalls:sys_enter", "true", status=None).returncode:
        pytest.skip("tracepoints are not available")
    ksym("record", "-o", "perf.data", "-e", "sched:sched_process_exec,raw_syscalls:sys_enter", "sh", "-c", "exit 42",
         status=42)
    events = read_back()
    assert len(events) == len(ksym("script", "-F", "time").stdout.split())
    assert re.search(r'sched:sched_process_exec: .* filename = "\S*/sh", pid = \d+', events[0])
    assert re.search(r"args = \[ \[0] = (0x2A|42), .* \[5] = \w+ ]", events[-1])
    assert "trace_fields: id,args\n" in ksym("evlist", "--trace-fields").stdout


def test_lost_samples_are_discarded_events():
    made = Recording()
    made.lost(3, time=5)
    made.sample(0x1000, time=10)
    made.lost(40, time=20)
    made.sample(0x1000, time=21)
    made.write("perf.data")
    assert len(read_back()) == 2
    assert re.findall(r"discarded (\d+) events between \[0\.0*(\d+)] and \[0\.0*(\d+)]",
                      run("babeltrace2", "--clock-seconds", "trace").stderr) == [("3", "5", "5"), ("40", "10", "20")]
