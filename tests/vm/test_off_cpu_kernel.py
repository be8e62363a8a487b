"""`record --off-cpu` on a real kernel, of threads whose waits are known (programs/waits.c)."""

import json

import pytest

from support import vm
from support.programs import ROOT, ksym, run

SCRIPT = """
    step workload ksym record --off-cpu -k mono -F 500 --call-graph dwarf,4096 -o workload.data -- waits
    step system ksym record --off-cpu -k mono -F 500 -a -o system.data -- waits

    waits /tmp/go >attached.stdout &
    target=$!
    mkfifo /tmp/control /tmp/ack
    ksym record --off-cpu -k mono -F 500 -p $target --control fifo:/tmp/control,/tmp/ack -o attached.data &
    echo ping >/tmp/control
    read answer </tmp/ack
    touch /tmp/go
    wait

    echo 1 >/proc/sys/kernel/sched_schedstats
    step stats ksym record -a -g -e sched:sched_switch,sched:sched_stat_sleep,sched:sched_stat_blocked \\
        -o stats.data -- waits
    step delayed ksym record --off-cpu -k mono -F 500 -D 500 -o delayed.data -- waits
    step unprivileged su user -c 'ksym record --off-cpu -o /tmp/denied.data true'
    step perf perf script -i workload.data -F event
"""
RECORDINGS = ["workload", "system", "attached"]


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vm")
    run("gcc", "-pthread", "-o", folder / "waits", ROOT / "tests/vm/programs/waits.c")
    return vm.boot(folder, SCRIPT, programs=[folder / "waits"], cpus=2)


def rows(machine, name, *flags):
    result = ksym("report", "--json", "-i", machine.out / f"{name}.data", *flags)
    return [json.loads(line) for line in result.stdout.splitlines()]


def threads(machine, name):
    """The tid, lifetime and start of each thread, by its own clock."""
    lines = map(str.split, machine.read(f"{name}.stdout").splitlines())
    return {comm: tuple(map(int, numbers)) for comm, *numbers in lines}


@pytest.mark.parametrize("name", RECORDINGS)
def test_time_on_and_off_the_cpu_is_each_threads_lifetime(machine, name):
    assert len(threads(machine, name)) == 6
    for comm, (tid, lifetime, start) in threads(machine, name).items():
        span = f"{start / 1e9:.6f},{(start + lifetime) / 1e9:.6f}"
        found = rows(machine, name, "--wall-clock", "--sort", "pid", "--tid", tid, "--time", span)
        assert sum(row["period"] for row in found) == pytest.approx(lifetime, rel=0.05), comm


@pytest.mark.parametrize("name", RECORDINGS)
def test_each_wait_has_its_state_and_its_waker(machine, name):
    found = rows(machine, name, "--off-cpu", "--sort", "pid,state,waker,waker_symbol")

    def longest(comm, waker=None):
        row = next(row for row in found if row["tid"] == threads(machine, name)[comm][0]
                   and row["state"] != "runnable" and waker in (None, row["waker"]))
        return row["state"], row["waker"], row["waker_symbol"]

    assert longest("poller") == ("sleeping", "[hardirq]", "hrtimer_wakeup")
    assert longest("server")[:2] == ("sleeping", "client") and "pipe_write" in longest("server")[2]
    assert longest("worker-1", "worker-2") == ("sleeping", "worker-2", "futex_wake")
    assert longest("spawner")[:2] == ("uninterruptible", "spawner")


def test_the_stack_reaches_the_function_that_waits(machine):
    run("install", "-D", machine.out.parent / "waits", "root/usr/bin/waits")
    for library in vm.program_files(machine.out.parent / "waits").keys() - {"/usr/bin/waits"}:
        run("install", "-D", library, f"root{library}")
    lines = ksym("export", "--format", "folded", "--off-cpu", "--symfs", "root",
                 "-i", machine.out / "workload.data").stdout.splitlines()
    slept = sum(int(line.rpartition(" ")[2]) for line in lines if ";poll_status;back_off;" in line)
    assert 1.49e9 < slept <= threads(machine, "workload")["poller"][1]


def test_inject_gives_switches_the_kernels_own_delays(machine):
    ksym("inject", "-s", "-i", machine.out / "stats.data", "-o", machine.out / "injected.data")
    slept = {row["comm"]: row["period"] for row in rows(machine, "injected", "--no-children", "--sort", "comm")}
    weighed = {row["comm"]: row["sleeping"] + row["uninterruptible"] + row["runnable"]
               for row in rows(machine, "stats", "--off-cpu", "--sort", "comm")}
    assert 1.4e9 < slept["poller"] < 1.05 * weighed["poller"] < 1.5 * threads(machine, "stats")["poller"][1]


def test_perf_reads_the_recording(machine):
    assert {"sched:sched_switch:", "sched:sched_waking:"} < set(machine.step("perf").stdout.split())


def test_a_delay_leaves_out_the_time_before_it(machine):
    tid, lifetime, start = threads(machine, "delayed")["worker-1"]
    end = start + lifetime
    times = ksym("script", "-F", "time", "-i", machine.out / "delayed.data").stdout
    found = rows(machine, "delayed", "--wall-clock", "--sort", "pid", "--tid", tid, "--time", f",{end / 1e9:.6f}")
    assert 0 < sum(row["period"] for row in found) < 1.05 * (end - float(times.partition(":")[0]) * 1e9)


def test_a_user_without_privileges_is_told_what_to_do(machine):
    result = machine.step("unprivileged", status=None)
    assert result.returncode and "--off-cpu" in result.stderr and "sudo" in result.stderr
