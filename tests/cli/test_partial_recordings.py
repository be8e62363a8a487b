"""Recordings that lack events, of some CPUs (-C) or of sampled tracepoints, pair no unrelated ones."""

import json
import struct

import pytest

from support.calls import Calls, Exits
from support.programs import ksym
from support.recording import FEATURE, record
from support.traced import LOCK_EVENTS, SCHED_EVENTS, WAKEUP, Traced

MS = 1_000_000
ID_INDEX, NRCPUS, SWITCH_CPU_WIDE, SWITCH_OUT = 69, 7, 15, 1 << 13
TRACKER = 99
IDLE, READER, OTHER = ("swapper/0", 0), ("reader", 7), ("other", 8)
EVENTS = SCHED_EVENTS | {"sched_waking": WAKEUP | {"target_cpu": "int"}}


def write_of_cpu_0(made, *, has_switch_records):
    """Of two CPUs. The records of switches come from a dummy event on both."""
    data = made.as_pipe()
    first_attr = bytearray(data[24:24 + 128])
    struct.pack_into("<IIQ", first_attr, 0, 1, 128, 9)
    first_attr[43] |= 4 * has_switch_records
    cpus = [*((id_, 0) for id_ in range(1, 6)), (TRACKER, 0), (TRACKER + 1, 1)]
    index = b"".join(struct.pack("<QQQq", id_, 0, cpu, -1) for id_, cpu in cpus)
    made.records[:0] = [
        record(64, 0, bytes(first_attr) + struct.pack("<QQ", TRACKER, TRACKER + 1)),
        record(FEATURE, 0, struct.pack("<QII", NRCPUS, 2, 2)),
        record(ID_INDEX, 0, struct.pack("<Q", len(cpus)) + index)]
    made.write()


def run_on_cpu_1(made, tid, start, end):
    for misc, time in (0, start), (SWITCH_OUT, end):
        body = struct.pack("<iiiiQQQ", 0, 0, tid, tid, time, 1, TRACKER + 1)
        made.records.append(record(SWITCH_CPU_WIDE, misc, body))


def rows(*words, fields):
    result = ksym(*words, "--json")
    return [tuple(row[field] for field in fields.split()) for row in map(json.loads, result.stdout.splitlines())]


def wake(made, time, last_cpu=0, cpu=0):
    made.fire("sched_waking", time=time * MS, tid=0, cpu=cpu, comm="reader", pid=7, target_cpu=last_cpu)


def test_a_wait_ends_when_the_thread_runs_on_another_cpu():
    made = Traced("sched", EVENTS)
    made.switch(IDLE, "R", READER, time=1 * MS)
    made.switch(READER, "R", OTHER, time=2 * MS)
    run_on_cpu_1(made, 7, 3 * MS, 90 * MS)
    wake(made, 95, last_cpu=1, cpu=1)
    made.switch(OTHER, "S", READER, time=100 * MS)
    made.switch(READER, "S", IDLE, time=104 * MS)
    write_of_cpu_0(made, has_switch_records=True)
    assert rows("sched", "timehist", "-t", "7", fields="cpu wait_ns delay_ns run_ns") == [
        (0, None, None, MS), (0, 10 * MS, 5 * MS, 4 * MS)]
    assert "CPU  1 has no recorded switch" in ksym("sched", "timehist", "-s").stdout


@pytest.mark.parametrize("state, meanwhile, wait, delay", [
    ("S", lambda made: wake(made, 95), 98 * MS, 5 * MS),
    ("S", lambda made: None, None, None),
    ("S", lambda made: wake(made, 95, last_cpu=1), None, None),
    ("R", lambda made: None, 98 * MS, 98 * MS),
    ("R", lambda made: wake(made, 95), None, 5 * MS),
    ("R", lambda made: made.fire("sched_migrate_task", time=9 * MS, tid=8, pid=7, dest_cpu=1), None, None),
    ("R", lambda made: (made.switch(OTHER, "S", IDLE, time=9 * MS), made.switch(IDLE, "R", OTHER, time=10 * MS)),
     None, None),
])
def test_without_switch_records_a_thread_must_be_seen_to_stay(state, meanwhile, wait, delay):
    made = Traced("sched", EVENTS)
    made.switch(READER, state, OTHER, time=2 * MS)
    meanwhile(made)
    made.switch(OTHER, "S", READER, time=100 * MS)
    made.switch(READER, "S", IDLE, time=104 * MS)
    write_of_cpu_0(made, has_switch_records=False)
    assert rows("sched", "timehist", "-t", "7", fields="wait_ns delay_ns")[-1] == (wait, delay)
    assert "lacks some CPUs" in ksym("sched", "latency").stderr


def two_calls():
    made = Calls()
    made.call(35, took=3)
    made.enter(35)
    run_on_cpu_1(made, 1, 20_000, 800_000)
    made.leave(35, took=900)
    return made


def two_exits():
    made = Exits()
    made.handle(1, 3, (12, 1))
    made.leave_guest(10, (12, 1))
    run_on_cpu_1(made, 1, 20_000, 800_000)
    made.enter_guest(900)
    return made


def two_waits():
    made = Traced("lock", LOCK_EVENTS)
    for event, time in ("begin", 1000), ("end", 4000), ("begin", 10_000):
        made.fire(f"contention_{event}", time=time, tid=1, lock_addr=8)
    run_on_cpu_1(made, 1, 20_000, 800_000)
    made.fire("contention_end", time=900_000, tid=1, lock_addr=8)
    return made


ANALYSES = [(two_calls, "trace -s -i perf.data", "total_ns"), (two_exits, "kvm -i perf.data stat report", "total_ns"),
            (two_waits, "lock contention -t", "wait_total_ns")]


@pytest.mark.parametrize("make, command, field", ANALYSES)
def test_nothing_pairs_across_a_run_on_another_cpu(make, command, field):
    write_of_cpu_0(make(), has_switch_records=True)
    assert rows(*command.split(), fields=field) == [(3000,)]
    assert "lacks some CPUs" not in ksym(*command.split()).stderr
    write_of_cpu_0(make(), has_switch_records=False)
    assert "lacks some CPUs" in ksym(*command.split()).stderr


@pytest.mark.parametrize("sign, total", [
    (lambda made: None, 893_000),
    (lambda made: made.fire("sched_migrate_task", time=20_000, tid=8, pid=1, dest_cpu=0), 893_000),
    (lambda made: made.fire("sched_migrate_task", time=20_000, tid=8, pid=1, dest_cpu=1), 3000),
    (lambda made: made.fire("sched_waking", time=20_000, tid=8, pid=1, target_cpu=1), 3000),
    (lambda made: made.fire("sched_waking", time=20_000, tid=1, pid=8, cpu=1), 3000),
])
def test_without_switch_records_other_events_show_that_a_thread_moved(sign, total):
    made = Traced("lock", LOCK_EVENTS | {name: EVENTS[name] for name in ("sched_migrate_task", "sched_waking")})
    for event, time in ("begin", 1000), ("end", 4000), ("begin", 10_000):
        made.fire(f"contention_{event}", time=time, tid=1, lock_addr=8)
    sign(made)
    made.fire("contention_end", time=900_000, tid=1, lock_addr=8)
    write_of_cpu_0(made, has_switch_records=False)
    assert rows("lock", "contention", "-t", fields="wait_total_ns") == [(total,)]
    assert ("1 wait is left out" in ksym("lock", "contention", "-t").stderr) == (total == 3000)


def test_a_guest_that_resumes_elsewhere_has_run_on_another_cpu():
    made = Exits()
    for time, resumes_at in (10, 0x1001), (20, 0x5000):
        made.leave_guest(time, (12, 1), 0x1000)
        made.enter_guest(time + 3, address=resumes_at)
    write_of_cpu_0(made, has_switch_records=False)
    assert rows("kvm", "-i", "perf.data", "stat", "report", fields="samples total_ns") == [(1, 3000)]


@pytest.mark.parametrize("has_moved, total", [(False, 904_000), (True, 3000)])
def test_a_thread_that_has_moved_is_doubted_whenever_it_leaves_its_cpu(has_moved, total):
    made = Calls()
    if has_moved:
        made.enter(0)
        made.leave(1)
    made.call(35, took=3)
    made.enter(35)
    made.enter(0, tid=2)
    made.leave(35, took=900)
    write_of_cpu_0(made, has_switch_records=False)
    assert (35, total) in rows("trace", "-s", "-i", "perf.data", fields="number total_ns")


@pytest.mark.parametrize("make, command", [
    *(analysis[:2] for analysis in ANALYSES), (lambda: Traced("sched", EVENTS), "sched timehist"),
    (lambda: Traced("sched", EVENTS), "report --off-cpu")])
def test_tracepoints_that_were_sampled_are_refused(make, command):
    data = bytearray(make().as_pipe())
    data[24 + 41] |= 4  # the first event's attr.freq
    with open("perf.data", "wb") as file:
        file.write(data)
    assert "was sampled with a frequency" in ksym(*command.split(), status=255).stderr
