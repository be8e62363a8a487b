"""The test machine does what the other tests count on, by the kernel's own word."""

import re

import pytest

from support import vm

SCRIPT = """
    sleep 1  # until the earlier modules' init code is freed, which would move the second one
    modprobe ksym_hot init_ms=10
    cd /sys/module/ksym_hot/sections
    cat .text .noinstr.text .text.unlikely .ksym.text | oracle >/out/sections
    hot=$(cat .text)
    cd /out
    echo $hot 1000 | oracle >before
    rmmod ksym_hot
    modprobe ksym_next
    echo $hot | oracle >after
    hot_bpf 600000 >filter &
    until [ -s filter ]; do sleep 0.1; done
    perf record -a -e cpu-clock -F 500 -- sh -c 'echo 1000 >/proc/ksym_next'
    perf script -F ip | oracle >sampled
    kill $!
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return vm.boot(tmp_path_factory.mktemp("vm"), SCRIPT)


def test_each_loop_has_a_section_of_its_own(machine):
    assert machine.read("sections").count("+0x0/") == 4
    for loop in ("text", "noinstr", "unlikely", "custom"):
        assert re.search(rf" hot_{loop}\+0x0/0x\w+ \[ksym_hot\]", machine.read("before"))
    assert re.search(r"init loop at \w+ hot_init\+0x0/", machine.read("dmesg"))


def test_the_next_module_takes_the_addresses_of_the_first(machine):
    assert machine.read("after").endswith("[ksym_next]\n")


def test_the_loops_are_hot(machine):
    filter_name = machine.read("filter").split()[2]
    assert filter_name.endswith("_hot_filter")
    for name in (filter_name, "next_text"):
        assert len(set(re.findall(rf" {name}\+(\w+)", machine.read("sampled")))) > 1
