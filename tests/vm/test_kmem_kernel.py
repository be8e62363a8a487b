"""`kmem stat --live` on a module that leaks a little, and frees much by kfree_rcu() and in bulk."""

import json

import pytest

from support import vm
from support.debian_kernel import kernel
from support.programs import ksym

# The outer recording has the tracepoints alone, as one by perf does.
SCRIPT = """
    step record ksym kmem record --no-probes -o plain.data -- ksym kmem record -o probed.data -- insmod /ksym_leak.ko
    cat /sys/kernel/tracing/kprobe_events >probes-after
    step interrupted ksym kmem record -o /dev/null -- sh -c 'kill $PPID; sleep 60'
    cat /sys/kernel/tracing/kprobe_events >>probes-after
    step perf perf kmem -i probed.data stat
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    module = kernel().test_module("ksym_leak")
    return vm.boot(tmp_path_factory.mktemp("vm"), SCRIPT, files={"/ksym_leak.ko": module})


def live(machine, name, *flags):
    machine.step("record")
    return ksym("kmem", "stat", "-i", machine.out / name, "--live", "--caller", "-s", "bytes", "-d", "[ksym_leak]",
                *flags)


def rows(result):
    return [(row["symbol"], row["hit"], row["certain"]) for row in map(json.loads, result.stdout.splitlines())]


def test_probes_leave_only_the_leak(machine):
    result = live(machine, "probed.data", "--json")
    assert rows(result) == [("leak_forever", 20, 1)]
    assert "kfree_rcu" not in result.stderr


def test_without_probes_the_leak_still_comes_first(machine):
    result = live(machine, "plain.data", "--json")
    leak, *others = rows(result)
    assert leak == ("leak_forever", 20, 1)
    assert {(symbol, certain) for symbol, _, certain in others} == {("free_by_rcu", 0), ("free_in_bulk", 0)}
    assert "no events for kfree_rcu()" in result.stderr

    lines = live(machine, "plain.data").stdout.splitlines()
    marked = [line.split()[0].split("+")[0] for line in lines if "(?)" in line]
    assert sorted(marked) == ["(?)", "free_by_rcu", "free_in_bulk"]


def test_the_probes_are_removed_and_perf_reads_the_recording(machine):
    assert machine.read("probes-after") == ""
    assert "SUMMARY (SLAB" in machine.step("perf").stdout
