"""Recordings during which CPUs, threads and modules come and go unannounced."""

import collections
import functools
import re

import pytest

from support import vm
from support.debian_kernel import kernel
from support.programs import ksym, need, run
from support.recorder import build_busy, captured

# CPU 2 is offline from the start, and CPU 1 returns.
SCRIPT = """
    cat >/tmp/cycle <<'END'
        online() { echo $2 >/sys/devices/system/cpu/cpu$1/online; }
        taskset 2 before 200
        online 1 0; sleep 0.3; online 1 1
        taskset 2 returned 1000
        online 1 0; online 1 1
        taskset 2 bounced 1000
        online 2 1
        taskset 4 first 1000
        online 2 0
    END
    for name in before returned bounced first; do cp /usr/bin/busy /usr/bin/$name; done
    echo 0 >/sys/devices/system/cpu/cpu2/online

    step all ksym record -a -F 200 -o all.data sh /tmp/cycle
    step group ksym record -a -e '{cpu-clock,task-clock}:S' -F 200 -o - sh /tmp/cycle
    mv group.stdout group.data; touch group.stdout
    step workload ksym record -F 200 -o workload.data sh /tmp/cycle
    step chosen ksym record -C 1 -F 200 -o chosen.data sh /tmp/cycle

    step code ksym record -F 500 -o code.data sh -c '
        echo 1 >/sys/devices/system/cpu/cpu2/online; sleep 1; taskset 4 hot_bpf 500 on_a_new_cpu'
    step leader ksym record -e '{cpu-clock,task-clock}:S' -F 200 -o leader.data busy 200 3

    # Without the module tracepoints: while the recorder is stopped, another build takes a module's name and place.
    umount /sys/kernel/tracing /sys/kernel/debug
    sysctl -w kernel.perf_event_paranoid=1
    mkfifo -m 666 /tmp/ready /tmp/go
    modprobe ksym_hot
    cat /sys/module/ksym_hot/sections/.text >reload.addresses
    step reload su user -c "ksym record -N -F 500 -o reload.data -- sh -c '
        sleep 1; echo \\$PPID >/tmp/ready; cat /tmp/go; echo text 500 >/proc/ksym_hot'" &
    recorder=$(cat /tmp/ready)
    kill -STOP $recorder
    rmmod ksym_hot; sleep 1; insmod /other/ksym_hot.ko
    cat /sys/module/ksym_hot/sections/.text >>reload.addresses
    kill -CONT $recorder
    sleep 3
    echo >/tmp/go
    wait $!
"""
RUNS = {"before": 1, "returned": 1, "bounced": 1, "first": 2}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    need("objcopy")
    folder = tmp_path_factory.mktemp("vm")
    busy = build_busy(folder)
    run("objcopy", "--redefine-sym", "hot_text=other_text", kernel().test_module("ksym_hot"), folder / "other.ko")
    return vm.boot(folder, SCRIPT, files={"/other/ksym_hot.ko": folder / "other.ko"}, programs=[busy], cpus=3,
                   timeout=400)


def rows(path, fields):
    return [line.split() for line in ksym("script", "-i", path, "-F", fields).stdout.splitlines()]


@pytest.mark.parametrize("name", ["all", "group", "workload", "chosen"])
def test_a_cpu_that_comes_online_is_sampled(machine, name):
    stderr, path = machine.step(name).stderr, machine.out / f"{name}.data"
    counts = collections.Counter(comm for comm, *_ in rows(path, "comm,tid"))
    wanted = {comm for comm, cpu in RUNS.items() if name != "chosen" or cpu == 1}
    assert {comm for comm in RUNS if counts[comm] >= 10} == wanted, counts
    assert "is not sampled" not in stderr and ("CPU 1 came online" in stderr) == (name != "workload")
    if name != "group":
        assert counts.total() == captured(stderr)
        assert len(run("perf", "script", "-i", path, "-F", "tid").stdout.split()) == counts.total()


def test_a_program_that_starts_before_its_cpu_is_sampled_has_its_names(machine):
    programs = {(comm, dso) for comm, _, dso in rows(machine.out / "all.data", "comm,ip,dso") if comm in RUNS}
    assert {(comm, f"(/usr/bin/{comm})") for comm in RUNS} <= programs
    assert not [dso for _, dso in programs if "busybox" in dso]


@pytest.mark.parametrize("tool", ["ksym", "perf"])
def test_the_totals_of_a_group_go_on_across_the_gap(machine, tool):
    reader = ksym if tool == "ksym" else functools.partial(run, "perf")
    text = reader("script", "-i", machine.out / "group.data", "-F", "cpu,time,period,event").stdout
    samples = re.findall(r"\[001\] +([\d.]+): +(\d+) +cpu-clock", text)
    span = float(samples[-1][0]) - float(samples[0][0])
    assert 0.3 * span < sum(int(period) for _, period in samples[1:]) / 1e9 < 1.05 * span


def test_kernel_code_that_is_loaded_on_a_new_cpu_has_its_name(machine):
    assert "on_a_new_cpu" in ksym("script", "-i", machine.out / "code.data", "-F", "ip,sym").stdout


def test_leader_sampling_inherits_where_the_kernel_can(machine):
    can = tuple(map(int, machine.kernel.release.split(".")[:2])) >= (6, 12)
    assert ("are not sampled" in machine.step("leader").stderr) != can
    assert len({tid for tid, in rows(machine.out / "leader.data", "tid")}) == (3 if can else 1)


def test_a_reload_between_two_readings_of_the_module_list_is_noticed(machine):
    machine.step("reload")
    if len(set(machine.read("reload.addresses").split())) > 1:
        pytest.skip("the kernel put the second module elsewhere")
    names = {name for _, name in rows(machine.out / "reload.data", "ip,sym")}
    assert "other_text" in names and "hot_text" not in names
