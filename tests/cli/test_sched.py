"""`sched latency` and `sched timehist` on made-up recordings."""

import json
import struct

import pytest

from support.programs import ksym
from support.recording import KERNEL, MMAP, Recording, padded
from support.switches import CONTEXT_SWITCH
from support.terminal import ksym_in_terminal
from support.traced import SCHED_EVENTS, TEXT, Traced

MS = 1_000_000
IDLE, READER, WORKER, OTHER_WORKER = ("swapper/0", 0), ("reader", 7), ("worker", 8), ("worker", 9)
SYMBOLS = ["T __schedule", "T schedule", "T pipe_read", "T read_page", "T vfs_read", "T _etext"]


def wake(made, thread, time, by=0, event="sched_waking", **more):
    made.fire(event, time=time, tid=by, comm=thread[0], pid=thread[1], prio=120, **more)


def story(events=SCHED_EVENTS):
    made = Traced("sched", events, SYMBOLS)
    made.comm(7, "reader")
    made.comm(8, "worker")
    made.comm(9, "worker", pid=8)
    wake(made, READER, 1000 * MS)
    made.switch(IDLE, "R", READER, time=1001 * MS)
    made.switch(READER, "S", WORKER, time=1003 * MS, stack=["__schedule", "schedule", "pipe_read", "vfs_read"])
    wake(made, READER, 1010 * MS, by=8)
    if "sched_stat_runtime" in events:
        made.fire("sched_stat_runtime", time=1015 * MS, tid=8, comm="worker", pid=8, runtime=11 * MS)
    made.switch(WORKER, "R", READER, time=1015 * MS)
    made.switch(READER, "D", WORKER, time=1019 * MS, stack=["__schedule", "read_page", "vfs_read"])
    wake(made, OTHER_WORKER, 1020 * MS, by=8, event="sched_wakeup_new")
    made.switch(WORKER, "S", OTHER_WORKER, time=1027 * MS)
    made.switch(OTHER_WORKER, "X", IDLE, time=1028 * MS, seen_as=-1)
    wake(made, READER, 1038 * MS)
    made.fire("sched_migrate_task", time=1039 * MS, tid=0, comm="reader", pid=7, orig_cpu=0, dest_cpu=1)
    made.switch(IDLE, "R", READER, time=1041 * MS, cpu=1)
    return made


@pytest.fixture
def recorded():
    story().write()


def sched(*words, **options):
    return ksym("sched", *words, "--kallsyms", "kallsyms", **options)


def rows(words, *fields):
    return [tuple(row.get(field) for field in fields)
            for row in map(json.loads, sched(*words.split(), "--json").stdout.splitlines())]


def test_latency_merges_threads_by_name(recorded):
    assert sched("latency").stdout.splitlines()[4:8] == [
        "  worker:(2)            |     11.000 ms |        2 | avg:   5.500 ms | max:   7.000 ms"
        " | max start:     1.020000 s | max end:     1.027000 s",
        "  reader:7              |      0.000 ms |        3 | avg:   3.000 ms | max:   5.000 ms"
        " | max start:     1.010000 s | max end:     1.015000 s",
        " " + "-" * 113,
        "  TOTAL:                |     11.000 ms |        5 |"]


@pytest.mark.parametrize("key, tids", [("avg", [9, 8, 7]), ("max", [9, 7, 8]), ("switch,pid", [7, 9, 8]),
                                       ("runtime,total", [8, 7, 9])])
def test_latency_sorts(recorded, key, tids):
    assert rows(f"latency -p -s {key}", "tid") == [(tid,) for tid in tids]


def test_the_map_has_a_column_for_each_cpu(recorded):
    lines = sched("map").stdout.splitlines()
    assert lines[:3] + lines[-2:] == [
        "  *A0       1.001000 secs A0 => reader:7", "  *B0       1.003000 secs B0 => worker:8",
        "  *A0       1.015000 secs ", "  *.        1.028000 secs .  => swapper:0", "   .  *A0       1.041000 secs "]
    assert sched("script").stdout == ksym("script", "--kallsyms", "kallsyms").stdout


def test_runtime_comes_from_the_switches_if_the_kernels_own_is_missing():
    story({name: fields for name, fields in SCHED_EVENTS.items() if name != "sched_stat_runtime"}).write()
    assert rows("latency -p -s runtime", "tid", "runtime_ns") == [(8, 20 * MS), (7, 6 * MS), (9, MS)]


@pytest.mark.parametrize("flags, delays", [("--tid 7", [(7, 9)]), ("--pid 8", [(9, 7), (8, 4)]), ("-C 1", [(7, 3)]),
                                           ("--time 1.014,1.016", [(7, 5), (8, 0)]),
                                           ("-S read_page", [(7, 3)])])
def test_filters_keep_the_wakeups_of_other_threads_and_times(recorded, flags, delays):
    assert rows(f"latency -p {flags}", "tid", "delay_ns") == [(tid, delay * MS) for tid, delay in delays]


def test_timehist_has_the_layout_of_perf(recorded):
    assert [line.rstrip() for line in sched("timehist", "--state", "-p", "7").stdout.splitlines()] == [
        "           time    cpu  task name                       wait time  sch delay   run time  state",
        "                        [tid/pid]                          (msec)     (msec)     (msec)",
        "--------------- ------  ------------------------------  ---------  ---------  ---------  -----",
        "       1.003000 [0000]  reader[7]                           0.000      1.000      2.000      S"
        "    pipe_read <- vfs_read",
        "       1.019000 [0000]  reader[7]                          12.000      5.000      4.000      D"
        "    read_page <- vfs_read"]
    words = [line.split()[2:] for line in sched("timehist", "-wMn", "--no-call-graph", "-t", "7,9").stdout.splitlines()]
    assert ["worker[8]", "awakened:", "reader[7]"] in words
    assert ["worker[9/8]", "0.000", "7.000", "1.000", "next:", "swapper/0[0]"] in words
    assert ["swapper", "migrated:", "reader[7]", "cpu", "0", "=>", "1"] in words


def test_timehist_as_json_tells_unknown_from_zero(recorded):
    assert rows("timehist -t 7 --max-stack 1", "wait_ns", "delay_ns", "run_ns", "state", "stack") == [
        (None, MS, 2 * MS, "S", ["pipe_read"]), (12 * MS, 5 * MS, 4 * MS, "D", ["read_page"])]


def test_the_summary_has_threads_that_exited(recorded):
    assert rows("timehist -s", "tid", "runs", "runtime_ns", "sleep_ns", "iowait_ns", "preempt_ns", "migrations") == [
        (8, 2, 20 * MS, 0, 0, 4 * MS, 0), (7, 2, 6 * MS, 12 * MS, 22 * MS, 0, 1), (9, 1, MS, 0, 0, 0, 0)]
    lines = [line.split() for line in sched("timehist", "-s").stdout.splitlines()]
    assert "reader[7] -1 2 6.000 2.000 3.000 4.000 33.33 1".split() in lines
    assert "CPU 0 idle for 13.000 msec ( 32.50%)".split() in lines
    assert "CPU 1 idle for 40.000 msec (100.00%)".split() in lines
    assert rows("timehist -s --time 1.005,1.017", "tid", "runtime_ns") == [(8, 10 * MS), (7, 2 * MS)]


@pytest.mark.parametrize("command", ["latency", "timehist -s"])
@pytest.mark.parametrize("flag", ["--symbols=other5", "--dsos=[kernel.kallsyms]"])
def test_a_filter_for_code_tests_the_symbols_against_the_samples(command, flag):
    """The list of another build ends its code before most of the samples. Without the filter, it is not read."""
    names = [f"function{n}" for n in range(300)]
    made = Traced("sched", SCHED_EVENTS, [*(f"T {name}" for name in names), "T _etext"])
    made.records.clear()
    made.sideband(MMAP, struct.pack("<iiQQQ", -1, -1, TEXT, 1 << 30, TEXT) + padded("[kernel.kallsyms]_text"),
                  misc=KERNEL)
    for n, name in enumerate(names, 1):
        made.switch(*((READER, "R", WORKER) if n % 2 else (WORKER, "R", READER)), time=n * MS, stack=[name])
    made.lost(1, time=400 * MS)
    made.symbols = ["T _text", *(f"T other{n}" for n in range(100)), "T _etext", *(f"D var{n}" for n in range(300))]
    made.write()
    assert "not used: it does not fit the samples" in sched(*command.split(), flag).stderr
    assert "kallsyms" not in sched(*command.split()).stderr


def test_priorities_are_shown_and_chosen():
    made = Traced("sched", SCHED_EVENTS, SYMBOLS)
    made.switch(IDLE, "R", READER, time=MS)
    made.switch(READER, "S", WORKER, time=2 * MS, prio=49)
    made.write()
    line, = sched("timehist", "--show-prio", "--prio", "0-99").stdout.splitlines()[3:]
    assert line.split()[2:4] == ["reader[7]", "120->49"]


def test_a_reused_tid_is_another_thread():
    made = story()
    made.fork(9, 7, time=1050 * MS)
    wake(made, ("child", 9), 1051 * MS, by=7, event="sched_wakeup_new", cpu=1)
    made.switch(READER, "S", ("child", 9), time=1053 * MS, cpu=1)
    made.write()
    assert rows("latency -p --tid 9", "comm", "pid", "ppid", "delay_ns") == [
        ("worker", 8, None, 7 * MS), ("child", 9, 7, 2 * MS)]


@pytest.mark.parametrize("source", ["perf.data", "-"])
def test_times_across_lost_records_are_left_out(source):
    made = Traced("sched", SCHED_EVENTS, SYMBOLS)
    made.switch(IDLE, "R", READER, time=MS)
    made.switch(READER, "R", IDLE, time=2 * MS)
    made.lost(4, time=50 * MS)
    made.switch(IDLE, "R", READER, time=50 * MS)
    made.switch(READER, "R", IDLE, time=53 * MS)
    made.switch(IDLE, "R", READER, time=54 * MS)
    options = {"input": made.write().read_bytes(), "text": False}

    result = sched("latency", "--json", "-i", source, **options)
    assert [(row["count"], row["delay_ns"]) for row in map(json.loads, result.stdout.splitlines())] == [(1, MS)]
    assert b"1 wait is left out" in result.stderr
    lines = [line.split()[1:] for line in sched("timehist", "-i", source, **options).stdout.decode().splitlines()]
    assert "lost 4 events on cpu 0".split() in lines and "[0000] reader[7] ? ? 3.000".split() in lines


def test_a_flight_recorder_has_no_times_before_every_cpu_has_samples():
    """The reader may have run on CPU 1 in the time that its buffer no longer holds."""
    made = Traced("sched", SCHED_EVENTS, SYMBOLS)
    made.flags |= 1 << 27  # write_backward
    made.switch(READER, "R", IDLE, time=2 * MS)
    made.switch(IDLE, "R", READER, time=50 * MS, cpu=1)
    made.switch(READER, "R", IDLE, time=53 * MS, cpu=1)
    made.switch(IDLE, "R", READER, time=54 * MS)
    made.write()
    rows = map(json.loads, sched("latency", "--json").stdout.splitlines())
    assert [(row["count"], row["delay_ns"]) for row in rows] == [(1, MS)]


@pytest.mark.parametrize("words, complaint", [
    ([], "give 'record'"), (["replay"], "perf's 'sched replay'"), (["latency", "-s", "mean"], "'mean' is no key"),
    (["timehist", "-sw"], "-w, -M and -n"), (["timehist", "--prio", "high"], "--prio"),
])
def test_mistakes_are_named(words, complaint):
    assert complaint in ksym("sched", *words, status=129).stderr


def test_missing_events_are_named():
    message = ksym("sched", "timehist", "-i", Recording().write("clock.data"), status=255).stderr
    assert all(part in message for part in ("clock.data", "sched:sched_switch", "ksym sched record"))
    Traced("sched", {"sched_switch": SCHED_EVENTS["sched_switch"]}).write()
    assert "sched:sched_waking" in sched("latency", status=255).stderr
    assert "sched:sched_migrate_task" in sched("timehist", "-M", status=255).stderr


@pytest.mark.parametrize("command", ["latency", "timehist"])
def test_the_browser_opens_a_row_into_its_stacks(recorded, command):
    with ksym_in_terminal("sched", command, "--tui", "--tid", "7", "--kallsyms", "kallsyms", columns=132) as window:
        window.wait_for("reader")
        window.press("Enter")
        window.wait_for("pipe_read", "read_page")
        window.press("q")
        window.wait_for_end()


@pytest.mark.parametrize("idle, states", [(1, [2, 4, 1, 0x100]), (0, [1, 2, 0, 0x80])])
def test_the_states_that_some_kernels_shift_by_a_bit(idle, states):
    made = Traced("sched", SCHED_EVENTS, release="4.18.0")
    for number, state in enumerate([*states, 0]):
        time = (10 + 10 * number) * MS
        made.fire("sched_switch", time=time, tid=0, prev_state=idle, next_comm="reader", next_pid=7)
        made.fire("sched_switch", time=time + MS, tid=7, prev_comm="reader", prev_pid=7, prev_state=state)
        if number != 2:
            wake(made, READER, time + 8 * MS)
    made.write()
    assert rows("timehist -s", "sleep_ns", "iowait_ns", "preempt_ns") == [(18 * MS, 9 * MS, 9 * MS)]


def test_threads_that_the_recording_does_not_follow_have_no_rows():
    """Only the reader's switches are recorded. The worker has run many times since its wake-up."""
    made = Traced("sched", SCHED_EVENTS, SYMBOLS)
    made.comm(7, "reader")
    wake(made, WORKER, 1000 * MS, by=50)
    wake(made, READER, 4998 * MS, by=50)
    made.switched(7, time=4999 * MS)
    wake(made, OTHER_WORKER, 4999 * MS + 1, by=50, cpu=1)
    made.fire("sched_stat_runtime", time=4999 * MS + 2, tid=7, comm="worker", pid=8, runtime=MS)
    made.switch(READER, "S", WORKER, time=5000 * MS)
    made.write()
    assert rows("latency -p", "tid", "delay_ns") == [(7, MS)]
    assert rows("timehist -s", "tid", "runtime_ns") == [(7, MS)]
    assert [target["tid"] for (target,) in rows("timehist -w --time 2,", "target") if target] == [7]


@pytest.mark.parametrize("leader_leaves", ["before", "after", "after, with its ids"])
def test_a_thread_that_calls_execve_takes_the_leaders_tid(leader_leaves):
    leader, thread, program = ("leader", 7), ("thread", 8), ("program", 7)
    made = Traced("sched", SCHED_EVENTS, SYMBOLS)
    made.switch(leader, "S", IDLE, time=1000 * MS, cpu=1)
    made.switch(IDLE, "R", thread, time=1000 * MS)
    made.switch(thread, "D", IDLE, time=1001 * MS, process=7)
    made.switch(IDLE, "R", leader, time=1002 * MS, cpu=1)
    made.switch(IDLE, "R", thread, time=1003 * MS)
    made.switch(("leader", 7 if leader_leaves == "before" else 8), "X", IDLE, time=1004 * MS, cpu=1, process=7,
                seen_as=-1 if leader_leaves == "after" else None)
    made.switch(program, "S", IDLE, time=1053 * MS)
    made.write()
    assert rows("timehist -s", "comm", "tid", "runtime_ns") == [
        ("program", 7, 50 * MS), ("leader", 7, 2 * MS), ("thread", 8, MS)]


def test_a_waker_that_has_released_its_ids_is_named():
    made = Traced("sched", SCHED_EVENTS, SYMBOLS)
    made.comm(8, "worker")
    made.switch(READER, "S", WORKER, time=1000 * MS, stack=["__schedule", "pipe_read"])
    wake(made, READER, 1001 * MS, by=8, seen_as=-1)
    made.switch(WORKER, "X", READER, time=1002 * MS, seen_as=-1)
    made.write()
    assert ("wakeup", "worker", 8) in rows("timehist -w", "event", "comm", "tid")
    assert "worker:8" in ksym("report", "--off-cpu", "--sort", "waker", "-g", "none", "--stdio").stdout


def account(made, thread, time, length, by=None, cpu=0):
    made.fire("sched_stat_runtime", time=time * MS, tid=by or thread[1], cpu=cpu, comm=thread[0], pid=thread[1],
              runtime=length * MS)


def test_a_recording_of_some_tasks_has_the_runtime_that_other_cpus_accounted_for():
    """The recording starts in one run and ends in another. Unrecorded wakers account for most of each."""
    made = Traced("sched", SCHED_EVENTS, SYMBOLS)
    made.flags |= CONTEXT_SWITCH
    account(made, READER, 1000, 1)
    account(made, READER, 1004, 1)
    made.switch(READER, "S", IDLE, time=1005 * MS)
    made.switched(7, time=1010 * MS)
    account(made, READER, 1020, 2)
    account(made, READER, 1022, 1, by=8, cpu=1)
    made.switch(READER, "S", IDLE, time=1030 * MS)
    made.switched(7, time=1100 * MS)
    account(made, READER, 1400, 1)
    made.lost(5, time=2000 * MS)
    account(made, READER, 2001, 4)
    made.write()
    assert rows("latency -p", "tid", "runtime_ns") == [(7, (6 + 20 + 300 + 4) * MS)]


@pytest.mark.parametrize("flags, runtimes", [("-C 0", [(7, 10)]), ("-C 1", [(8, 1)]),
                                             ("--time 1.002,1.003", [(7, 1)])])
def test_runtime_counts_where_and_when_the_thread_ran(flags, runtimes):
    made = Traced("sched", SCHED_EVENTS, SYMBOLS)
    made.switch(IDLE, "R", READER, time=1000 * MS)
    made.switch(IDLE, "R", WORKER, time=1007 * MS, cpu=1)
    account(made, READER, 1008, 8, by=8, cpu=1)
    account(made, WORKER, 1008, 1, cpu=1)
    account(made, READER, 1010, 2)
    made.write()
    assert rows(f"latency -p {flags}", "tid", "runtime_ns") == [(tid, time * MS) for tid, time in runtimes]


def test_a_real_time_thread_has_its_runtime_also_on_a_kernel_that_does_not_trace_it():
    made = Traced("sched", SCHED_EVENTS, SYMBOLS)
    for cpu, thread in enumerate([READER, WORKER]):
        made.switch(IDLE, "R", thread, time=1000 * MS, cpu=cpu, prio=49)
    account(made, WORKER, 1009, 8, cpu=1)
    for cpu, thread in enumerate([READER, WORKER]):
        made.switch(thread, "S", IDLE, time=1010 * MS, cpu=cpu, prio=49)
    made.write()
    assert rows("latency -p -s runtime", "tid", "runtime_ns") == [(7, 10 * MS), (8, 8 * MS)]
