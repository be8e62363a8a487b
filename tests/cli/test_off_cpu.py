"""Off-CPU time in every command, on made-up recordings whose waits are known."""

import json
import re
from pathlib import Path

import pytest

from support.programs import ksym
from support.switches import (CLOCK, CONTEXT_SWITCH, COUNTER, ENABLE_ON_EXEC, MS, PERFS, SLEEPING, STAT_SLEEP, SWITCH,
                              Switches, nanoseconds, story)
from support.toy_profile import rows_of

WAITS = {"two;main;await_lock": 100, "one;main;read_disk": 65, "three;main;work": 7, "one;main;nap": 3}


def command(name, *flags, **options):
    return ksym(name, "--kallsyms", "kallsyms", *flags, **options)


def stacks(result):
    return {stack: int(count) / MS for stack, count in map(str.split, result.stdout.splitlines())}


def folded(*flags):
    return stacks(command("export", "--format", "folded", *flags))


def rows(*flags):
    return [json.loads(line) for line in command("report", "--json", *flags).stdout.splitlines()]


def test_stacks_weigh_their_time_from_switch_to_switch():
    story().write()
    assert folded("--off-cpu") == WAITS


def test_a_pipe_gives_the_same():
    data = story(marked=True).write().read_bytes()
    result = command("export", "--format", "folded", "-i", "-", "-e", "offcpu-time", input=data, text=False)
    result.stdout = result.stdout.decode()
    assert stacks(result) == WAITS


def test_the_report_has_states_and_wakers():
    story().write()
    assert rows_of(command("report", "--off-cpu", "-g", "none").stdout) == [
        ["57.14%", "0.090000", "0.000000", "0.010000", "two", "[k]", "await_lock", "three:3"],
        ["37.14%", "0.000000", "0.020000", "0.045000", "one", "[k]", "read_disk", "[hardirq]"],
        ["4.00%", "0.000000", "0.000000", "0.007000", "three", "[k]", "work", "-"],
        ["1.71%", "0.003000", "0.000000", "0.000000", "one", "[k]", "nap", "[hardirq]"]]
    assert [(row["state"], row["period"] / MS) for row in rows("--off-cpu", "--sort", "state")] == [
        ("sleeping", 93), ("runnable", 62), ("uninterruptible", 20)]
    assert [row["waker_symbol"] for row in rows("--off-cpu", "--sort", "waker_symbol")] == ["unlock", "tick", "-"]
    assert rows("--off-cpu", "--children", "--sort", "symbol")[0]["symbol"] == "main"


def test_a_recording_made_for_it_is_weighed_by_default():
    story(marked=True).write()
    assert re.findall(r"of event '([\w-]*)", command("report").stdout) == ["offcpu-time", "cpu-clock"]
    assert "sched:sched_switch" in command("report", "--no-off-cpu").stdout
    assert folded() == {
        "two;main;await_lock;[sleeping]": 90, "two;main;await_lock;[runnable]": 10, "one;main;nap;[sleeping]": 3,
        "one;main;read_disk;[uninterruptible]": 20, "one;main;read_disk;[runnable]": 45, "one;main;work": 27,
        "three;main;work;[runnable]": 7}


def test_filters_choose_waits_and_time_cuts_them():
    story().write()
    assert folded("--off-cpu", "--time", "1.040,1.060") == {"two;main;await_lock": 20, "one;main;read_disk": 20}
    assert folded("--off-cpu", "--tid", "2") == {"two;main;await_lock": 100}
    assert folded("--off-cpu", "-S", "nap") == {"one;main;nap": 3}


def test_the_wall_clock_graph_colours_time_on_and_off_the_cpu():
    story().write()
    svg = command("flamegraph", "--wall-clock", "--format", "svg", "-o", "-").stdout
    boxes = set(re.findall(r'<title>(\S+) \(([\d.]+) ms.*?fill="(#\w+)"', svg, re.S))
    legend = {title: colour for colour, title in re.findall(r'fill="(#\w+)"/><text x="[\d.]+" y="62">(.*?)<', svg)}
    assert {("work", "27.000", legend["On CPU"]), ("await_lock", "100.000", legend["Off CPU"])} < boxes
    assert {"Sleeping", "Uninterruptible", "Runnable"} < legend.keys()


def test_diff_compares_the_times():
    story(marked=True).write("before.data")
    story(disk_wait=60, marked=True).write("after.data")
    text = command("diff", "--off-cpu", "--sort", "state", "before.data", "after.data").stdout
    assert sorted(rows_of(text))[:2] == [["11.43%", "+22.86%", "uninterruptible"], ["35.43%", "-22.86%", "runnable"]]


def test_json_and_firefox_exports_keep_the_times():
    story().write()
    samples = map(json.loads, command("export", "--format", "json", "--off-cpu", "--tid", "2").stdout.splitlines())
    assert [sample["wait"] for sample in samples] == [{
        "sleeping": 90 * MS, "uninterruptible": 0, "runnable": 10 * MS, "blocked": 0, "waker": "three",
        "waker_tid": 3, "waker_symbol": "unlock"}]
    profile = json.loads(command("export", "--format", "firefox", "--off-cpu", "--tid", "2").stdout)
    assert profile["meta"]["interval"] == 1
    assert [time for _, time, _ in profile["threads"][0]["samples"]["data"]] == list(range(1, 101))


def test_a_wait_is_not_paired_across_lost_records():
    """CPU 1 lost the switches of thread 1 at 20 and 30, and says so only after the wait has ended."""
    recording = Switches(marked=True)
    recording.switch(1, 2, 0, "main;nap", SLEEPING, cpu=1)
    recording.switch(5, 0, 2, cpu=1)
    recording.switch(10, 1, 0, "main;await_lock", SLEEPING)
    recording.switch(40, 0, 1)
    recording.lose(50, cpu=1)
    recording.switch(60, 1, 0, "main;nap", SLEEPING)
    recording.switch(62, 0, 1)
    recording.switch(70, 1, 0, "main;read_disk", SLEEPING)
    recording.switch(90, 0, 3)
    recording.write()
    result = command("export", "--format", "folded", "--off-cpu")
    assert stacks(result) == {"two;main;nap": 4, "one;main;nap": 2}
    assert "1 of 3 waits are left out" in result.stderr
    assert "the longest, of one (1) in read_disk, had lasted 0.020 s" in result.stderr
    piped = command("export", "--format", "folded", "-i", "-", input=recording.as_pipe(), text=False)
    assert b"await_lock" not in piped.stdout and b"one;main;nap;[sleeping] 2000000" in piped.stdout


def test_a_wake_up_during_the_switch_counts_but_an_old_one_does_not():
    recording = Switches()
    for start, waking in ((10, 9.99), (30, 25)):
        recording.switch(start - 8, 0, 1)
        recording.wake(waking, 2, 1, cpu=1)
        recording.switch(start, 1, 0, "main;nap", SLEEPING)
    recording.switch(35, 0, 1)
    recording.write()
    assert folded("--off-cpu", "--states") == {"one;main;nap;[runnable]": 12, "one;main;nap;[sleeping]": 5}


def test_records_of_switches_end_waits_in_a_pid_namespace():
    recording = Switches(flags=CONTEXT_SWITCH | ENABLE_ON_EXEC, pid_offset=1)
    recording.switch(0, 1, 0, "main;nap", SLEEPING)
    recording.switch(1, 2, 0, "main;await_lock", SLEEPING)
    recording.switch_record(5, 2)
    recording.switch_record(9, 1)
    recording.write()
    assert folded("--off-cpu") == {"one;main;nap": 9, "two;main;await_lock": 4}


def test_the_counter_of_context_switches_serves_too():
    recording = Switches([COUNTER], flags=CONTEXT_SWITCH)
    for time, preempted in ((0, False), (10, True)):
        recording.add(COUNTER, time, 1, "main;work;schedule")
        recording.switch_record(time + 0.1, 1, out=True, preempted=preempted)
        recording.switch_record(time + 5 + preempted, 1)
    recording.write()
    assert folded("--off-cpu", "--states") == {"one;main;work;[blocked]": 5, "one;main;work;[runnable]": 6}


@pytest.mark.parametrize("release, bits, state", [
    ("6.1.0", 0x80, "sleeping"), ("4.9.0", 0x82, "uninterruptible"), ("4.9.0", 0x402, "sleeping"),
    ("4.9.0", 0x200, "sleeping"), ("4.9.0", 0x800, "runnable"), ("3.10.0", 0x400, "runnable")])
def test_states_follow_the_kernels_version(release, bits, state):
    recording = Switches(release=release)
    recording.switch(0, 1, 0, state=bits)
    recording.switch(1, 0, 1)
    recording.write()
    assert folded("--off-cpu", "--states") == {f"one;main;[{state}]": 1}


@pytest.mark.parametrize("options, flag, message", [
    ({"events": [CLOCK]}, "--off-cpu", "has no sched:sched_switch"),
    ({"flags": ENABLE_ON_EXEC}, "--off-cpu", "--switch-events"),
    ({"events": [SWITCH]}, "--wall-clock", "cycles or cpu-clock")])
def test_missing_events_are_named_with_the_command_that_records_them(options, flag, message):
    Switches(**options).write()
    result = command("report", flag, status=None)
    assert result.returncode and message in result.stderr and "ksym record --off-cpu" in result.stderr


def test_perfs_single_waits_and_totals_order_their_ids_differently():
    recording = Switches([CLOCK, PERFS])
    recording.add(CLOCK, 0, 1, "main")
    for _ in range(3):
        recording.perfs_wait(nanoseconds(600), 1 << 32 | 2, 500, 0x400010, 0x400020)
    recording.perfs_wait(0xffffffff << 32, 3 << 32 | 1, 40, 0x400010)
    recording.write()
    assert [(row["pid"], row["tid"], row["period"] / MS) for row in rows("--no-children", "--sort", "tgid,pid")
            if row["event"] == "offcpu-time"] == [(1, 2, 1500), (1, 3, 40)]
    assert folded("--off-cpu") == {"two;[unknown];[unknown]": 1500, "three;[unknown]": 40}
    assert folded("--off-cpu", "-C", "0") == {"two;[unknown];[unknown]": 1500}


def test_inject_weighs_switches_by_sched_stat():
    recording = Switches([SWITCH, STAT_SLEEP])
    recording.stat_sleep(0, 3, 1)
    recording.switch(1, 1, 2, "main;nap", SLEEPING)
    recording.switch(2, 2, 0, "main;await_lock", SLEEPING)
    recording.stat_sleep(7, 2, 5)
    recording.stat_sleep(9, 1, 8)
    recording.write()
    assert "1 delays are left out" in command("inject", "-s", "-o", "out.data").stderr
    lines = command("script", "-i", "out.data", "-F", "comm,time,period").stdout.splitlines()
    assert [line.split() for line in lines] == [["two", "1.007000:", "5000000"], ["one", "1.009000:", "8000000"]]

    story().write()
    assert "sched:sched_stat_sleep" in command("inject", "-s", "-o", "none.data", status=None).stderr
    assert not Path("none.data").exists()


def test_script_shows_the_records_of_switches():
    recording = Switches(flags=CONTEXT_SWITCH)
    recording.switch_record(1, 1, out=True, preempted=True, other=2)
    recording.switch_record(2, 2)
    recording.write()
    lines = command("script", "--show-switch-events").stdout.splitlines()
    assert [line.partition("PERF_RECORD_")[2] for line in lines] == [
        "SWITCH_CPU_WIDE OUT preempt  next pid/tid:     2/2    ", "SWITCH IN         "]


@pytest.mark.parametrize("flags, message", [(["--no-host"], "kernel"), (["--all-user"], "kernel")])
def test_record_refuses_what_would_give_wrong_times(flags, message):
    result = ksym("record", "--off-cpu", *flags, "true", status=None)
    assert result.returncode and message in result.stderr


def test_threads_that_never_ran_are_counted():
    recording = Switches(flags=CONTEXT_SWITCH)
    recording.switch(0, 1, 0, "main;nap", SLEEPING)
    recording.switch(5, 0, 1)
    recording.write()
    assert "2 threads, such as three, are left out" in command("report", "--off-cpu").stderr
    assert "never ran" not in command("report", "--off-cpu", "--tid", "1").stderr
