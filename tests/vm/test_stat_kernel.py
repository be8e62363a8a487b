"""`ksym stat` on whole CPUs and cgroups, and without privileges."""

import re

import pytest

from support import vm
from support.counting import GETPPID, THREADS, build_counted, counts, rows, value
from support.programs import ksym

# A new shell calls getppid(), so a running one starts the workloads when awk tells it to.
SCRIPT = f"""
    echo +pids >/sys/fs/cgroup/cgroup.subtree_control  # the kernel then adds perf_event too
    for name in jobs/a jobs/b other; do mkdir -p /sys/fs/cgroup/$name; done
    mkfifo /tmp/go /tmp/done
    run_in() {{ (echo 0 >/sys/fs/cgroup/$1/cgroup.procs; exec taskset $2 counted $3); }}
    (while cat /tmp/go; do run_in jobs/a 1 10; run_in jobs/b 2 200; run_in other 2 3000; echo >/tmp/done; done) &
    count() {{ name=$1; shift; step $name ksym stat "$@" -- awk 'BEGIN {{ print >"/tmp/go"; close("/tmp/go");
        getline <"/tmp/done" }}'; }}

    count all -j -a -e {GETPPID}
    count chosen -j -C 1 -e {GETPPID}
    count cpus -j -a -A -e '{{cs,{GETPPID}}}'
    for part in core die socket node cluster cache; do
        count $part -x, -a --per-$part -e {GETPPID}
        step perf-$part perf stat -x, -a --per-$part -e cs true
    done
    count cgroups -j -e {GETPPID},{GETPPID},{GETPPID} -G jobs,jobs/b,
    count each -x, -e cpu-clock,{GETPPID} --for-each-cgroup '^jobs/,other'
    count threads -j -a --per-thread -e {GETPPID}
    count record record -o cpus.data -a -e {GETPPID}
    step report ksym stat report -j -A -i cpus.data
    step report-cores ksym stat report -x, --per-core -i cpus.data
    step perf-report perf stat report -A -i cpus.data
    step group ksym stat record -o group.data -a -e '{{cs,faults}}' true
    step default ksym stat -I 200 --interval-count 2 -j
    step no-cgroup ksym stat -e cs -G missing true
    step offline ksym stat -C 7 -e cs true

    online=/sys/devices/system/cpu/cpu1/online
    step returns ksym stat -j -a -A -e '{{cs,{GETPPID}}}' -- sh -c "
        taskset 2 counted 10; echo 0 >$online; echo 1 >$online; sleep 3; taskset 2 counted 200"
    echo 0 >$online
    step arrives ksym stat -a -e cs -- sh -c "echo 1 >$online"

    sysctl -w kernel.perf_event_paranoid=2
    step user su user -c 'ksym stat -j true'
    step user-all su user -c 'ksym stat -a -e cs true'
"""
A, B, OTHER = (calls * THREADS for calls in (10, 200, 3000))


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vm")
    return vm.boot(folder, SCRIPT, programs=[build_counted(folder)], cpus=2)


def fields(machine, step):
    return [line.split(",") for line in machine.step(step).stderr.splitlines()]


def test_all_cpus_and_chosen_ones(machine):
    assert counts(machine.step("all").stderr) == {GETPPID: A + B + OTHER}
    assert counts(machine.step("chosen").stderr) == {GETPPID: B + OTHER}
    assert "CPU 7 is offline" in machine.step("offline", 1).stderr


def test_a_cpu_that_was_offline_is_counted_again(machine):
    warning, _, output = machine.step("returns").stderr.partition("\n")
    assert "CPU 1 was offline" in warning
    found = {row["cpu"]: value(row) for row in rows(output) if row["event"] == GETPPID}
    assert found["1"] - A - B in (0, 1)  # the shell's own call, on either CPU
    assert "CPU 1 came online, but is not counted" in machine.step("arrives").stderr


def test_only_a_cpus_leader_reads_the_group(machine):
    """Kernels older than this one give a member its former leader's count after the CPU was offline."""
    machine.step("group")
    events = ksym("evlist", "-v", "-i", machine.out / "group.data").stdout.splitlines()
    assert ["GROUP" in event for event in events] == [True, False]


@pytest.mark.parametrize("step", ["cpus", "report"])
def test_a_row_for_each_cpu(machine, step):
    assert {row["cpu"]: value(row) for row in rows(machine.step(step).stderr) if row["event"] == GETPPID} == {
        "0": A, "1": B + OTHER}


@pytest.mark.parametrize("part", ["core", "die", "socket", "node", "cluster", "cache"])
def test_rows_for_parts_of_the_machine(machine, part):
    found = fields(machine, part)
    assert sum(int(row[2]) for row in found) == A + B + OTHER and sum(int(row[1]) for row in found) == 2
    if not machine.step(f"perf-{part}", None).returncode:
        assert [row[:2] for row in found] == [row[:2] for row in fields(machine, f"perf-{part}")]


def test_a_recording_knows_the_cores(machine):
    assert [row[:3] for row in fields(machine, "report-cores")] == [row[:3] for row in fields(machine, "core")]
    assert re.findall(r"CPU(\d) +(\d+)", machine.step("perf-report").stderr) == [("0", str(A)), ("1", str(B + OTHER))]


def test_cgroups(machine):
    assert {row["cgroup"]: value(row) for row in rows(machine.step("cgroups").stderr)} == {
        "jobs": A + B, "jobs/b": B, "": A + B + OTHER}
    assert [(row[3], int(row[0])) for row in fields(machine, "each")[1::2]] == [
        ("jobs/a", A), ("jobs/b", B), ("other", OTHER)]
    assert "there is no cgroup 'missing'" in machine.step("no-cgroup", 255).stderr


def test_of_all_threads_only_those_that_counted_have_rows(machine):
    assert [value(row) for row in rows(machine.step("threads").stderr)] == [A + B + OTHER]


def test_without_a_workload_all_cpus_count(machine):
    clocks = [row for row in rows(machine.step("default").stderr) if row.get("event") == "cpu-clock"]
    assert len(clocks) == 2 and all(row["metric-unit"] == "CPUs  CPUs_utilized" and value(row) for row in clocks)


def test_without_privileges_only_user_code_counts(machine):
    assert counts(machine.step("user").stderr)["page-faults:u"] > 0
    assert "perf_event_paranoid=0" in machine.step("user-all", 255).stderr
