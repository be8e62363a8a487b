"""A flight recorder and cgroups, on a whole machine where modules, processes and cgroups come and go."""

import collections

import pytest

from support import vm
from support.programs import ksym, run
from support.recorder import build_busy

SCRIPT = """
    cp /usr/bin/busy /usr/bin/early
    step flight ksym record -a -F 500 --overwrite -m 4 -o flight.data sh -c '
        taskset 1 early 200; modprobe ksym_hot
        taskset 1 sh -c "busy 1500; echo text 200 >/proc/ksym_hot"; taskset 2 rmmod ksym_hot'

    # The first write to this file also starts the perf_event controller.
    ln -s /sys/fs/cgroup /tmp/cgroups; echo +pids >/tmp/cgroups/cgroup.subtree_control; mkdir /tmp/cgroups/old
    mkfifo /tmp/ready /tmp/made
    (cat /tmp/ready; mkdir -p /tmp/cgroups/old/foreign; echo >/tmp/made) &
    cat >/tmp/wander <<'END'
        visit() { echo $$ >/tmp/cgroups/$1/cgroup.procs; busy 150; }
        visit old
        echo >/tmp/ready; cat /tmp/made; visit old/foreign
        mkdir /tmp/cgroups/own; visit own; visit .; rmdir /tmp/cgroups/own
    END
    step cgroups ksym record -F 200 --all-cgroups -o cgroups.data sh /tmp/wander

    step deferred ksym record -F 200 --call-graph fp,defer -o deferred.data busy 1000
    step function ksym record -e ftrace:function --filter 'ip == do_exit' --call-graph dwarf -o function.data true
    step threads ksym record -aB -F 200 --synth=no --threads -o threads.data taskset 2 busy 1000
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vm")
    return vm.boot(folder, SCRIPT, programs=[build_busy(folder)], cpus=2, timeout=400)


def counts(machine, name, fields):
    machine.step(name)
    text = ksym("script", "-G", "-i", machine.out / f"{name}.data", "-F", fields, "--symfs", machine.out).stdout
    return collections.Counter(word for line in text.splitlines() for word in line.split())


def test_a_flight_recorder_names_code_that_has_gone(machine):
    found = counts(machine, "flight", "comm,ip,sym,dso")
    assert found["hot_text"] > 10 and found["(/usr/bin/busy)"] > 0, found
    assert "(/usr/bin/early)" not in found


def test_every_cgroup_has_its_path(machine):
    found = counts(machine, "cgroups", "cgroup")
    assert set(found) == {"/", "/old", "/old/foreign", "/own"}
    theirs = run("perf", "report", "-q", "-f", "-i", machine.out / "cgroups.data", "--sort", "cgroup").stdout
    assert set(theirs.split()[1::2]) == set(found)


def test_an_older_kernel_gives_whole_chains_for_deferred_ones(machine):
    is_older = tuple(map(int, machine.kernel.release.split("-")[0].split("+")[0].split(".")[:2])) < (6, 19)
    assert ("cannot defer" in machine.step("deferred").stderr) == is_older
    assert "(/usr/bin/busy)" in ksym("script", "-i", machine.out / "deferred.data").stdout


def test_a_new_process_needs_no_scan(machine):
    assert counts(machine, "threads", "ip,dso")["(/usr/bin/busy)"] > 0


def test_the_function_tracer_gets_no_user_stack(machine):
    assert counts(machine, "function", "trace")["do_exit"] == 1
