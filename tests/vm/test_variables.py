"""Breakpoints on a module's array element and on a per-CPU member, named outside the machine."""

import json
import re
from collections import Counter

import pytest

from support import vm
from support.debian_kernel import kernel
from support.programs import ROOT, ksym

SCRIPT = """
    insmod /ksym_data.ko
    ksym record -a -d -c 1 -o watch.data -e 'mem:ksym_data:slots[3].hits:w' -e 'mem:tallies.bytes@1:w' \\
        --module-path /ksym_data.ko taskset 1 sh -c 'for i in 1 2 3; do echo >/proc/ksym_data; done'
    ksym record -a -o ticks.data -e timer:hrtimer_expire_entry sh -c 'taskset 1 sleep 0.1; taskset 2 sleep 0.1'
    step no-cpu ksym record -e mem:tallies:w true
    step no-name ksym record -e mem:no_such_variable:w true
    step live ksym resolve --json runqueues.nr_running
    ksym script -i ticks.data -F cpu,data_sym >ticks

    watch="perf record -N -a -d -c 1 -e mem:$(ksym resolve tallies.bytes@1 --module-path /ksym_data.ko | cut -c-18):w"
    $watch -o stayed.data sh -c 'echo >/proc/ksym_data'
    step stayed ksym script -i stayed.data -F data_sym
    $watch -o reloaded.data sh -c 'echo >/proc/ksym_data; rmmod ksym_data; insmod /ksym_data.ko'
    step reloaded ksym script -i reloaded.data -F data_sym
"""


@pytest.fixture(scope="module")
def module():
    return kernel().build_modules(sorted((ROOT / "tests/vm/variables").iterdir())) / "ksym_data.ko"


@pytest.fixture(scope="module")
def machine(tmp_path_factory, module):
    return vm.boot(tmp_path_factory.mktemp("vm"), SCRIPT, {"/ksym_data.ko": module}, cpus=2, timeout=240)


def watched(machine, *flags, recording="watch.data"):
    text = ksym("script", "-i", machine.out / recording, "-F", "addr,data_sym", *flags).stdout
    return Counter(tuple(line.split(None, 1)) for line in text.splitlines())


def addresses(machine):
    return re.search(r"ksym_data: (\w{16}) (\w{16})", machine.read("dmesg")).groups()


def test_the_recording_alone_names_the_variables(machine):
    element, per_cpu = addresses(machine)
    assert watched(machine) == {(element, "slots+0x48 [ksym_data]"): 3,
                                (per_cpu, "tallies+0x8 [ksym_data] on CPU 1"): 3}


def test_inject_keeps_the_bases(machine):
    ksym("inject", "--snapshot", "-i", machine.out / "watch.data", "-o", machine.out / "injected.data")
    assert watched(machine, recording="injected.data") == watched(machine)


def test_the_module_gives_the_members(machine, module):
    element, per_cpu = addresses(machine)
    assert watched(machine, "--module-path", module) == {(element, "slots[3].hits [ksym_data]"): 3,
                                                         (per_cpu, "tallies.bytes [ksym_data] on CPU 1"): 3}


def test_a_later_load_does_not_place_the_per_cpu_variables_of_an_earlier_one(machine):
    assert machine.step("stayed").stdout.strip() == "tallies+0x8 [ksym_data] on CPU 1"
    assert machine.step("reloaded").stdout.split()[0] == "[direct-map]"


def test_a_breakpoint_needs_one_address(machine):
    assert "choose one CPU's copy, as in tallies@0" in machine.step("no-cpu", None).stderr
    assert "no variable called no_such_variable" in machine.step("no-name", None).stderr


def test_btf_gives_a_member_on_each_cpu(machine):
    live = [json.loads(line) for line in machine.step("live").stdout.splitlines()]
    assert [(reply["cpu"], reply["type"]) for reply in live] == [(0, "unsigned int"), (1, "unsigned int")]
    for reply in live:
        later = json.loads(ksym("resolve", "--json", "-i", machine.out / "watch.data", reply["address"]).stdout)
        assert (later["symbol"], later["offset"], later["cpu"]) == ("runqueues", reply["offset"], reply["cpu"])


def test_each_tick_is_in_its_own_cpus_copy(machine):
    ticks = re.findall(r"\[00(\d)\] +hrtimer=&tick_cpu_sched(?:\.sched_timer)? on CPU (\d)", machine.read("ticks"))
    assert set(ticks) == {("0", "0"), ("1", "1")}
