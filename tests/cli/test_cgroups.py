"""The cgroup of each sample, as `record --all-cgroups` stores it."""

import struct

import pytest
from support.programs import KSYM, ksym, need_sampling, run
from support.recording import (IP_TID_TIME_CALLCHAIN_CPU_PERIOD, SAMPLE, SAMPLE_ID_ALL, USER, Recording, padded,
                               record)

CGROUP_RECORD, CGROUP_FIELD = 19, 1 << 21


@pytest.fixture
def recording():
    made = Recording(event=struct.pack("<IIQQQQQ80x", 1, 128, 0, 1, IP_TID_TIME_CALLCHAIN_CPU_PERIOD | CGROUP_FIELD,
                                       0, SAMPLE_ID_ALL))
    made.sideband(CGROUP_RECORD, 0, struct.pack("<Q", 7) + padded("/web"))
    made.sideband(CGROUP_RECORD, 0, struct.pack("<Q", 8) + padded("/new\x1b"), time=3)
    for time, cgroup in enumerate([7, 7, 7, 8, 8, 9], 1):
        made.records.append(record(SAMPLE, USER, struct.pack("<QiiQQQQQ", 0x1000, 1, 1, time, 0, 1, 0, cgroup)))
    made.write("perf.data")
    return made


def test_sort_key(recording):
    rows = ksym("report", "-q", "--no-children", "-g", "none", "-F", "sample,cgroup").stdout
    assert rows.split() == ["3", "/web", "2", r"/new\x1b", "1", "unknown"]


def test_field_from_a_file_and_a_pipe(recording):
    paths = ksym("script", "-F", "cgroup", text=False).stdout
    assert paths.split() == [b"/web"] * 3 + [rb"/new\x1b"] * 2 + [b"unknown"]
    assert ksym("script", "-F", "cgroup", "-i", "-", input=recording.as_pipe(), text=False).stdout == paths
    assert "PERF_RECORD_CGROUP cgroup: 7 /web\n" in ksym("script", "--show-cgroup-events").stdout


def test_a_real_recording_is_read_as_perf_reads_it():
    need_sampling()
    ksym("record", "-o", "perf.data", "--all-cgroups", "-e", "page-faults", "-c", 1, "true")
    ours, perfs = (run(tool, "report", "--stdio", "-q", "-n", "-s", "cgroup").stdout.split() for tool in (KSYM, "perf"))
    assert ours == perfs and ours[2].startswith("/")


@pytest.mark.parametrize("args", [("report", "-s", "cgroup"), ("script", "-F", "cgroup")])
def test_without_them_the_error_names_the_flag(args):
    Recording().write("perf.data")
    result = ksym(*args, status=None)
    assert result.returncode and "--all-cgroups" in result.stderr
