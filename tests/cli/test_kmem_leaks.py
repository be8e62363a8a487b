"""Leaks, their callers and their flame graph, on made-up recordings."""

import json
import re
from pathlib import Path

import pytest

from support.programs import ksym
from support.terminal import ksym_in_terminal
from support.traced import Traced

WORD, SECOND = "unsigned long", 10**9
EVENTS = {
    "kmalloc": {"call_site": WORD, "ptr": WORD, "bytes_req": WORD, "bytes_alloc": WORD},
    "kfree": {"call_site": WORD, "ptr": WORD},
    "alloc_vmap_area": {"addr": WORD, "size": WORD, "failed": "int"},
    "free_vmap_area_noflush": {"va_start": WORD},
}
SYMBOLS = [f"T {name}" for name in """
    probe bind open_file make_route kmalloc_test kfree_rcu_work __kmalloc_noprof __kmalloc_large_node_noprof
    __kvmalloc_node_noprof kvasprintf devm_kasprintf kzalloc.constprop.0 alloc_vmap_area __get_vm_area_node
    __vmalloc_node_range_noprof vzalloc_noprof ioremap _etext""".split()]
IN_AREA = ["alloc_vmap_area", "__get_vm_area_node"]


class Heap(Traced):
    def __init__(self):
        super().__init__("kmem", EVENTS, SYMBOLS)
        self.comm(7, "driver")
        self.now = 0

    def step(self, event, **fields):
        self.now += 1000
        self.fire(event, time=self.now, tid=7, **fields)

    def allocate(self, ptr, size, *callers, chain=True, **more):
        self.step("kmalloc", call_site=self.address(callers[0]) + 0x10, ptr=ptr, bytes_req=size, bytes_alloc=size,
                  stack=["__kmalloc_noprof", *callers] * chain, **more)

    def free(self, ptr, caller="probe", **more):
        self.step("kfree", call_site=self.address(caller) + 0x10, ptr=ptr, **more)

    def leak_one_of_three(self, ptr, size, *callers):
        for _ in range(2):
            self.allocate(ptr, size, *callers)
            self.free(ptr)
        self.allocate(ptr, size, *callers)


def kmem(*words, **options):
    return ksym("kmem", *words, "--kallsyms", "kallsyms", **options)


def rows(*flags, fields=("symbol", "bytes", "doubt"), **options):
    text = kmem("stat", "--json", "-s", "bytes", *flags, **options).stdout
    return [tuple(row[field] for field in fields) for row in map(json.loads, text.splitlines())]


@pytest.fixture
def leaky():
    made = Heap()
    made.leak_one_of_three(0x1000, 64, "open_file", "probe")
    made.leak_one_of_three(0x2000, 512, "open_file", "bind")
    made.allocate(0x3000, 32, "make_route", "bind")
    made.step("alloc_vmap_area", addr=0x100000, size=0x3000,
              stack=[*IN_AREA, "__vmalloc_node_range_noprof", "vzalloc_noprof", "probe"])
    made.write()


def test_leaks_by_stack_in_text_json_and_the_browser(leaky):
    lines = kmem("stat", "--live", "--stack", "--slab", "-l", "2").stdout.splitlines()
    assert [line.split()[:3] for line in lines[3:7]] == [
        ["open_file+10", "|", "512/512"], ["bind+0x10"], ["open_file+10", "|", "64/64"], ["probe+0x10"]]
    stacks = rows("--live", "--stack", "--slab", fields=["stack"])
    assert [re.findall(r" (\w+)\+", stack) for stack, in stacks] == [
        ["open_file", "bind"], ["open_file", "probe"], ["make_route", "bind"]]
    assert rows("--live", "--stack", "--max-stack", "1")[0] == ("open_file", 576, "none")
    with ksym_in_terminal("kmem", "stat", "--live", "--stack", "--tui", "--kallsyms=kallsyms", columns=250) as window:
        window.wait_for("table 'slab-stack'", r" 512 .*open_file.* <- .* bind")
        window.press("q")
        window.wait_for_end()


def test_flame_graph_of_live_bytes(leaky):
    def widths(*flags):
        return set(re.findall(r"<title>(.*?) \((\d+) bytes", kmem("flamegraph", "--format=svg", "-o-", *flags).stdout))

    assert widths() >= {("probe", "8256"), ("bind", "512"), ("[may be free]", "32"), ("driver", "8768")}
    assert ("open_file", "1536") in widths("--no-live")
    assert "wrote flamegraph.html" in kmem("flamegraph").stderr
    assert '"inBytes":true' in Path("flamegraph.html").read_text()
    assert "no live allocations" in kmem("flamegraph", "-c", "nobody", "-o", "none.svg", status=255).stderr
    assert not Path("none.svg").exists()


def test_wrappers_are_skipped_and_functions_with_like_names_are_not():
    made = Heap()
    made.allocate(0x1000, 128, "kvasprintf", "devm_kasprintf", "probe")
    made.allocate(0x2000, 64, "kzalloc.constprop.0", "bind")
    made.allocate(0x3000, 32, "kmalloc_test", "bind")
    made.allocate(0x4000, 16, "kvasprintf", chain=False)
    made.write()
    assert rows(fields=["symbol"]) == [("probe",), ("bind",), ("kmalloc_test",), ("kvasprintf",)]
    assert "1 of the allocations" in kmem("stat", "--caller").stderr


@pytest.mark.parametrize("chain", [True, False])
def test_a_large_allocation_that_is_traced_twice_counts_once(chain):
    made = Heap()
    for _ in range(2):
        made.allocate(0x1000, 1 << 16, "__kvmalloc_node_noprof", "probe", chain=chain)
        made.allocate(0x1000, 1 << 16, "probe", chain=chain)
    made.write()
    assert rows(fields=["symbol", "hit"]) == [("probe", 2)]
    for symbols in (["--kallsyms", "kallsyms"], []):
        assert f"allocated: {2 << 16}\n" in ksym("kmem", "stat", *symbols).stdout


def test_vmalloc_leaves_out_guard_pages_mappings_and_failures():
    made = Heap()
    stack = [*IN_AREA, "__vmalloc_node_range_noprof", "__kvmalloc_node_noprof", "probe"]
    for addr in 0x100000, 0x200000:
        made.step("alloc_vmap_area", addr=addr, size=0x5000, stack=stack)
    made.step("alloc_vmap_area", addr=0x300000, size=0x5000, failed=1, stack=stack)
    made.step("alloc_vmap_area", addr=0x400000, size=0x5000, stack=[*IN_AREA, "ioremap", "bind"])
    made.step("free_vmap_area_noflush", va_start=0x100000)
    made.write()
    assert rows("--live") == [("probe", 0x4000, "none")]
    text = kmem("stat", "--vmalloc", "--caller").stdout
    assert re.search(r" 32 \| +2 \| probe\+10\n", text) and re.search(r"Areas not freed +: +1 ", text)


@pytest.mark.parametrize("as_pipe", [False, True])
def test_an_object_whose_free_may_be_lost_is_no_certain_leak(as_pipe):
    made = Heap()
    made.leak_one_of_three(0x1000, 4096, "open_file")
    made.leak_one_of_three(0x2000, 32, "probe")
    made.free(0x9000, cpu=1)
    made.lost(5, time=made.now + 500, cpu=1)
    made.leak_one_of_three(0x2000, 32, "probe")  # the gap explains this address's reuse
    made.write()
    with open("perf.data") as recording:
        found = rows("--live", "-i", "-", stdin=recording) if as_pipe else rows("--live")
    assert found == [("probe", 32, "none"), ("open_file", 4096, "lost-records")]
    assert "(?) lost-records: " in kmem("stat", "--live", "--caller").stdout
    assert rows("--live", "--time", ",0.000006")[0] == ("open_file", 4096, "none")


def test_without_probes_only_recorded_frees_make_a_leak_certain():
    made = Heap()
    for ptr in range(0x1000, 0x9000, 0x1000):
        made.allocate(ptr, 256, "make_route")
    made.leak_one_of_three(0x20000, 32, "probe")
    made.write()
    assert rows("--live") == [("make_route", 2048, "no-probes"), ("probe", 32, "none")]

    made.free(0x1000, "kfree_rcu_work")
    made.write()
    assert rows("--live") == [("probe", 32, "none"), ("make_route", 1792, "unrecorded-frees")]


def test_objects_that_kfree_rcu_may_still_hold_come_after_older_ones():
    made = Heap()
    made.allocate(0x1000, 32, "probe")
    made.now += 7 * SECOND
    made.allocate(0x2000, 4096, "make_route")
    made.write()
    assert rows("--live") == [("probe", 32, "no-probes"), ("make_route", 4096, "no-probes")]
