"""`lock` on a module whose waits are known, and `sched` on a program whose threads time themselves."""

import json
import re

import pytest

from support import vm
from support.debian_kernel import kernel
from support.programs import ROOT, ksym, run

SCRIPT = """
    step lock ksym lock record -a -o lock.data taskset 1 insmod /ksym_locks.ko
    step perf-lock perf lock contention -i lock.data
    rmmod ksym_locks
    step live ksym lock con -abl --json -L queues taskset 1 insmod /ksym_locks.ko
    step sched ksym sched record -g -o sched.data waits
    step perf-sched perf sched latency -p -i sched.data
    step kwork ksym kwork record -o kwork.data sleep 1.1
    step stats ksym sched stats record -o stats.data sh -c 'cat /proc/sys/kernel/sched_schedstats; sleep 0.2'
    step stats-after cat /proc/sys/kernel/sched_schedstats
    step own ksym sched record --no-all-cpus -o own.data sh -c 'sleep 0.2; true'
    mkdir /sys/fs/cgroup/naps
    step no-controller ksym sched record -G naps -o cgroup.data true
    echo +pids >/sys/fs/cgroup/cgroup.subtree_control
    step cgroup ksym sched record -G naps -o cgroup.data sh -c 'echo 0 >/sys/fs/cgroup/naps/cgroup.procs; sleep 0.2'
    step some-sched ksym sched record -C 0 -o some-sched.data taskset 1 roamer
    step perf-some perf sched latency -i some-sched.data
    step some-off ksym record --off-cpu -C 0 -o some-off.data taskset 1 roamer
    step some-kmem ksym kmem record --no-probes -C 0 -o some-kmem.data taskset 1 true
    step some-trace ksym trace -C 0 -e sched_setaffinity --json -o some-trace.json taskset 1 roamer
"""


@pytest.fixture(scope="module")
def module():
    return kernel().build_modules(sorted((ROOT / "tests/vm/locks").iterdir())) / "ksym_locks.ko"


@pytest.fixture(scope="module")
def machine(tmp_path_factory, module):
    folder = tmp_path_factory.mktemp("vm")
    run("gcc", "-pthread", "-o", folder / "waits", ROOT / "tests/vm/programs/waits.c")
    run("gcc", "-o", folder / "roamer", ROOT / "tests/vm/programs/roamer.c")
    return vm.boot(folder, SCRIPT, {"/ksym_locks.ko": module}, programs=[folder / "waits", folder / "roamer"], cpus=2,
                   timeout=300)


def rows(machine, command, *words):
    machine.step(command)
    text = ksym(command, *words, "--json", "-i", machine.out / f"{command}.data").stdout
    return [json.loads(line) for line in text.splitlines()]


def test_each_wait_has_its_caller_and_type(machine):
    found = {(row["caller"], row["type"]): row for row in rows(machine, "lock", "contention", "-d", "[ksym_locks]")}
    for key in ("stock_shelf", "mutex"), ("read_index", "rwsem:R"), ("pass_gate", "semaphore"), (
            "drain_queue", "rwlock:W"):
        assert found[key]["contended"] == 3 and found[key]["wait_min_ns"] > 19_000_000


def test_each_lock_is_named_down_to_the_member_and_the_cpu(machine, module):
    found = rows(machine, "lock", "contention", "-l", "--module-path", module)
    assert {(row["member"] or row["symbol"], row["cpu"], row["kind"]) for row in found
            if row["owner"] == "ksym_locks" and row["contended"] == 3} >= {
        ("shelves[2].lock", None, "mutex"), ("index_sem", None, "rwsem"), ("gate", None, "semaphore"),
        ("queues.guard", 1, "rwlock")}


def test_live_needs_no_file(machine):
    rows = map(json.loads, machine.step("live").stdout.splitlines())
    assert ("queues", 1, 3) in [(row["symbol"], row["cpu"], row["contended"]) for row in rows]


def test_runs_and_waits_add_up_to_each_threads_lifetime(machine):
    totals = {row["tid"]: row for row in rows(machine, "sched", "timehist", "-s")}
    threads = [line.split()[:3] for line in machine.step("sched").stdout.splitlines()]
    assert len(threads) == 6
    for name, tid, lifetime in threads:
        row = totals[int(tid)]
        accounted = row["runtime_ns"] + row["sleep_ns"] + row["iowait_ns"] + row["preempt_ns"]
        assert row["comm"] == name and accounted == pytest.approx(int(lifetime), rel=0.05)
        assert (row["iowait_ns"] > 1_000_000_000) == (name == "spawner")


def test_a_recording_of_one_command_has_its_wakeups(machine):
    machine.step("own")
    text = ksym("sched", "timehist", "--json", "-i", machine.out / "own.data").stdout
    lines = [json.loads(line) for line in text.splitlines()]
    assert len({line["tid"] for line in lines}) == 2
    longest = max((line for line in lines if line["comm"] == "sleep"), key=lambda line: line["wait_ns"] or 0)
    assert longest["wait_ns"] > 190_000_000 and longest["delay_ns"] and longest["run_ns"]


def test_time_on_a_cpu_that_is_not_recorded_is_no_wait(machine):
    away = int(machine.step("some-sched").stdout)
    text = ksym("sched", "timehist", "--json", "-c", "roamer", "-i", machine.out / "some-sched.data").stdout
    lines = [json.loads(line) for line in text.splitlines()]
    assert {line["cpu"] for line in lines} == {0}
    assert 0 < max(line["wait_ns"] or 0 for line in lines) < away / 2
    assert "roamer" in machine.step("perf-some").stdout

    away = int(machine.step("some-off").stdout)
    text = ksym("export", "--format", "folded", "--off-cpu", "-c", "roamer", "-i", machine.out / "some-off.data").stdout
    assert 0 < max(int(line.split()[-1]) for line in text.splitlines()) < away / 2


def test_calls_do_not_pair_across_a_cpu_that_is_not_recorded(machine):
    machine.step("some-trace")
    calls = [json.loads(line) for line in (machine.out / "some-trace.json").read_text().splitlines()]
    assert [(call["duration_ns"], call["result"]) for call in calls if call["comm"] == "roamer"] == [
        (None, None), (None, 0)]


def test_no_leak_is_certain_if_a_cpu_is_not_recorded(machine):
    machine.step("some-kmem")
    text = ksym("kmem", "stat", "--live", "--json", "-i", machine.out / "some-kmem.data").stdout
    doubts = {json.loads(line)["doubt"] for line in text.splitlines()}
    assert "partial-recording" in doubts and "none" not in doubts


def test_perf_reads_both_recordings_and_has_the_same_runtimes(machine):
    assert "rwsem:R" in machine.step("perf-lock").stderr
    theirs = {line.split()[0]: float(line.split()[2]) for line in machine.step("perf-sched").stdout.splitlines()
              if line.startswith("  worker-")}
    ours = {f"{row['comm']}:{row['tid']}": row["runtime_ns"] / 1e6 for row in rows(machine, "sched", "latency", "-p")}
    assert len(theirs) == 2 and theirs == {name: pytest.approx(ours[name], abs=0.001) for name in theirs}


def test_kwork_names_each_class_and_accounts_for_all_time(machine):
    names = {row["name"] for row in rows(machine, "kwork", "report")}
    assert "(s)TIMER:1" in names and any(re.fullmatch(r"\(w\)[a-z_]+", name) for name in names)
    top = ksym("kwork", "top", "-i", machine.out / "kwork.data").stdout
    shares = re.search(r"([\d.]+)% hi, +([\d.]+)% si", top).groups()
    threads = re.findall(r"^ +\d+ +([\d.]+) ", top, re.M)
    assert sum(map(float, threads)) / 2 + sum(map(float, shares)) == pytest.approx(100, abs=0.5)


def test_sched_stats_turns_the_counters_on_for_its_time(machine):
    assert (machine.step("stats").stdout, machine.step("stats-after").stdout) == ("1\n", "0\n")
    text = ksym("sched", "stats", "report", "-i", machine.out / "stats.data").stdout
    assert "| DOMAIN_CPUS: 0-1\n" in text and int(re.search(r"^sched_count +: +(\d+)", text, re.M)[1]) > 0


def test_a_cgroup_has_its_own_threads_and_their_waits(machine):
    assert "cgroup.subtree_control" in machine.step("no-controller", status=255).stderr
    machine.step("cgroup")
    text = ksym("sched", "timehist", "-s", "--json", "-i", machine.out / "cgroup.data").stdout
    threads = {row["comm"]: row for row in map(json.loads, text.splitlines())}
    assert set(threads) <= {"sh", "sleep"}
    assert threads["sleep"]["sleep_ns"] > 190_000_000 and threads["sleep"]["delay_ns"] > 0
