"""`kmem` on modules that leak a little, free much by kfree_rcu() and in bulk, and allocate through wrappers."""

import json
import re
from collections import Counter

import pytest

from support import vm
from support.debian_kernel import kernel
from support.programs import ROOT, ksym

# The outer recording has the tracepoints alone, as one by perf does.
SCRIPT = """
    step record ksym kmem record --no-probes -o plain.data -- ksym kmem record -o probed.data -- insmod /ksym_leak.ko
    cat /sys/kernel/tracing/kprobe_events >probes-after
    step interrupted ksym kmem record -o /dev/null -- sh -c 'kill $PPID; sleep 60'
    cat /sys/kernel/tracing/kprobe_events >>probes-after
    step wrappers ksym kmem record --slab --page --vmalloc -o wrappers.data -- insmod /ksym_wrappers.ko
    cp /proc/vmallocinfo .
    rmmod ksym_leak
    step short ksym kmem record --no-probes -o short.data -- insmod /ksym_leak.ko pause_ms=0
    rmmod ksym_leak
    step lossy ksym kmem record -m 2 -o lossy.data -- insmod /ksym_leak.ko pause_ms=0
    step perf perf kmem -i probed.data stat
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    module = kernel().test_module("ksym_leak")
    wrappers = kernel().build_modules(sorted((ROOT / "tests/vm/leaks").iterdir())) / "ksym_wrappers.ko"
    return vm.boot(tmp_path_factory.mktemp("vm"), SCRIPT,
                   files={"/ksym_leak.ko": module, "/ksym_wrappers.ko": wrappers})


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
    assert leak == ("leak_forever", 20, 0)
    assert {(symbol, certain) for symbol, _, certain in others} == {("free_by_rcu", 0), ("free_in_bulk", 0)}
    assert "no events for kfree_rcu()" in result.stderr

    lines = live(machine, "plain.data").stdout.splitlines()
    marked = [line.split()[0].split("+")[0] for line in lines if "(?) unrecorded-frees" in line]
    assert sorted(marked) == ["(?)", "free_by_rcu", "free_in_bulk"]


def test_a_short_recording_without_probes_calls_no_freed_object_a_leak(machine):
    machine.step("short")
    found = rows(live(machine, "short.data", "--json"))
    assert {"leak_forever", "free_by_rcu"} <= {symbol for symbol, _, _ in found}
    assert not any(certain for _, _, certain in found)


def test_lost_records_make_no_freed_object_a_certain_leak(machine):
    machine.step("lossy")
    path = machine.out / "lossy.data"
    lines = ksym("script", "-i", path, "--show-lost-events", "--ns", "-F", "time").stdout
    last_loss = max(int(time.replace(".", "")) for time in re.findall(r"([\d.]+): +PERF_RECORD_LOST", lines))
    found = [json.loads(line) for line in ksym("kmem", "stat", "-i", path, "--live", "--json").stdout.splitlines()]
    assert "lost-records" in {row["doubt"] for row in found}
    assert all(row["first"] >= last_loss for row in found if row["certain"])


def wrapped(machine, *flags):
    machine.step("wrappers")
    text = ksym("kmem", "stat", "-i", machine.out / "wrappers.data", "--json", "-d", "[ksym_wrappers]", *flags).stdout
    return [json.loads(line) for line in text.splitlines()]


LARGE = 32 << 10
SLAB_SIZES = {"by_kmalloc_large": LARGE, "by_kmalloc": LARGE, "by_kvmalloc": LARGE, "by_krealloc": LARGE,
              "by_kmemdup": 64, "by_kstrdup": 64, "by_kstrdup_const": 64, "by_kasprintf": 64}
VMALLOC_SIZES = {"by_vmalloc": LARGE, "by_vzalloc": LARGE + 4096, "by_vcalloc": 2 * LARGE}
# The kernel rounds 5 MB up to huge pages, and lists the 1,536 pages in an area of their own.
HUGE = [6 << 20, 1536 * 8]


@pytest.mark.parametrize("allocator, sizes", [("--slab", SLAB_SIZES), ("--vmalloc", VMALLOC_SIZES)])
def test_each_leak_is_charged_to_the_wrappers_caller_and_told_apart_by_stack(machine, allocator, sizes):
    found = [(row["symbol"], re.findall(r" (\w+)\S*\+", row["stack"])[1], row["hit"], row["bytes"], row["certain"])
             for row in wrapped(machine, allocator, "--live", "--stack")
             if row["symbol"] in sizes]
    expected = [(name, path, 1, size, 1) for name, size in sizes.items() for path in ("open_path", "error_path")]
    assert sorted(found) == sorted(expected)


def test_a_large_allocation_counts_once_and_a_mapping_not_at_all(machine):
    hits = {row["symbol"]: row["hit"] for row in wrapped(machine, "--slab") if row["mean_bytes"] == LARGE}
    assert hits == {name: 3 for name, size in SLAB_SIZES.items() if size == LARGE}
    assert {row["symbol"] for row in wrapped(machine, "--vmalloc")} == {*VMALLOC_SIZES, "by_huge_kvmalloc"}
    pages = {row["symbol"]: row["bytes"] for row in wrapped(machine, "--page", "--live") if row["order"] == 3}
    assert pages == {name: 2 * LARGE for name in hits}


def test_the_kernel_lists_the_same_areas(machine):
    listed = re.findall(r" (\d+) by_.* vmalloc", machine.read("vmallocinfo"))
    ours = [row["bytes"] + 4096 for row in wrapped(machine, "--vmalloc", "--live", "--alloc", "-S",
                                                   "by_vmalloc,by_vzalloc,by_huge_kvmalloc")]
    assert sorted(ours) == sorted(size + 4096 for size in 2 * [LARGE, LARGE + 4096, *HUGE])
    assert not Counter(ours) - Counter(map(int, listed))


def test_the_probes_are_removed_and_perf_reads_the_recording(machine):
    assert machine.read("probes-after") == ""
    assert "SUMMARY (SLAB" in machine.step("perf").stdout
