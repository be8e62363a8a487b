"""The names of code that comes and goes: modules, BPF programs and trampolines."""

import itertools
import json
import subprocess

import pytest

from support import kernel_files, snapshot
from support.kernel_files import Section
from support.programs import KSYM, ksym
from support.recording import KERNEL, Recording

TEXT, MODULE = 0xffffffff81000000, 0xffffffffc0400000
CORE = {TEXT: "_text", TEXT + 0x100: "schedule", TEXT + 0x1000: "_etext"}


def names(recording, *flags, piped=False):
    """The name of each sample."""
    words = ["script", "-G", "-F", "ip,sym", *flags]
    if not piped:
        done = ksym(*words, "-i", recording.write("perf.data"))
    else:
        with open(kernel_files.write("perf.pipe", recording.as_pipe()), "rb") as pipe:
            with subprocess.Popen(["cat"], stdin=pipe, stdout=subprocess.PIPE) as feeder:
                done = ksym(*words, "-i", "-", stdin=feeder.stdout)
    return [line.split()[1] for line in done.stdout.splitlines()]


def kallsyms(core=CORE, **modules):
    """The flag for a list. Each module maps addresses to names."""
    lines = [f"{address:x} T {name}\n" for address, name in core.items()]
    lines += [f"{address:x} t {name}\t[{module}]\n" for module in modules for address, name in modules[module].items()]
    return "--kallsyms", kernel_files.write("kallsyms", "".join(lines))


def by_perf(*addresses, text=TEXT, machine="x86_64", **modules):
    """A recording without a snapshot. Each module is its start and size."""
    recording = Recording(machine=machine)
    recording.kernel_map(text, 0x1000)
    for name, (start, size) in modules.items():
        recording.module_map(name, start, size)
    for time, address in enumerate(addresses, 100):
        recording.sample(address, time=time)
    return recording


def ko(directory, name, function, *build_id, **options):
    return kernel_files.module(f"{directory}/{name}.ko", name, [Section(".text", 0x40, {function: (0, 0x40)})],
                               *build_id, **options)


def with_snapshot(*modules):
    """A recording that starts as those of `ksym record` do. Each module has one function."""
    recording = Recording()
    recording.kernel_map(TEXT, 0x1000)
    for name, base, _ in modules:
        recording.module_map(name, base, 0x1000)
    recording.records += snapshot.first(CORE, *(snapshot.module_unit(*module) for module in modules))
    return recording


@pytest.mark.parametrize("piped", [False, True])
def test_a_module_loaded_before_the_recording_keeps_its_names_when_it_is_replaced(piped):
    recording = with_snapshot(("disk", MODULE, "old_read"))
    recording.sample(MODULE + 4, time=100)
    recording.records += snapshot.unload("disk", time=200)
    recording.sample(MODULE + 4, time=300)
    recording.records += snapshot.load("disk", MODULE, "new_read", time=400)
    recording.sample(MODULE + 4, time=500)
    assert names(recording, piped=piped) == ["old_read", "[unknown]", "new_read"]

    ko("rebuilt", "disk", "new_read")
    assert names(recording, "--module-path", "rebuilt", piped=piped) == ["old_read", "[unknown]", "new_read"]


def reasons(*flags):
    """The number of samples with each reason, in the recording that names() wrote."""
    return {row["reason"]: row["samples"] for row in json.loads(ksym("explain", "--json", *flags).stdout)["reasons"]}


def test_thunks_are_told_from_unmapped_addresses_where_all_listed_code_was_followed():
    recording = with_snapshot(("disk", MODULE, "disk_read"))
    for time, address in enumerate([MODULE - 0x1000, MODULE + 0x5000, TEXT + 0x200000], 1):
        recording.sample(address, time=time)
    assert names(recording) == ["[unknown]"] * 3
    assert reasons() == {"unlisted": 2, "unmapped": 1}

    without_kaslr = with_snapshot()
    without_kaslr.sample(0xffffffffa0001000, time=1)
    assert names(without_kaslr) == ["[unknown]"] and reasons() == {"unlisted": 1}

    stock = by_perf()
    stock.sample(MODULE, time=1)
    assert names(stock, *kallsyms()) == ["[unknown]"]
    assert reasons(*kallsyms()) == {"unmapped": 1}


@pytest.mark.parametrize("machine, text, start, end, neighbours", [
    ("x86_64", TEXT, MODULE, 2**64 - 1, {}),
    ("x86_64", TEXT, MODULE, MODULE + 0x900000, {"next": (MODULE + 0x900000, 0x1000)}),
    ("i686", 0xc1000000, 0xf8b50000, 2**32 - 1, {}),
    ("armv7l", 0xc0008000, 0xbf000000, 0xc0008000, {}),
    ("aarch64", 0xffff800010000000, 0xffff800008a00000, 0xffff800010000000, {}),
])
def test_a_map_that_perf_stretched_does_not_stretch_the_last_function(machine, text, start, end, neighbours):
    recording = by_perf(start + 0x104, start + 0x800000, text=text, machine=machine, card=(start, end - start),
                        **neighbours)
    core = {address - TEXT + text: name for address, name in CORE.items()}
    listed = kallsyms(core, card={start: "card_open", start + 0x100: "card_close", start + 0x200: "card_last"})
    assert names(recording, *listed) == ["card_close", "[unknown]"]
    assert reasons(*listed) == {"unmapped": 1}


@pytest.mark.parametrize("order", itertools.permutations(range(3)))
@pytest.mark.parametrize("page", [0x1000, 0x10000])
def test_a_trampoline_with_a_made_up_length_ends_at_the_next_code(order, page):
    code = [("bpf_trampoline_1", MODULE, page), ("bpf_dispatcher_xdp", MODULE + 0x200, page),
            ("bpf_prog_2222222222222222_hot", MODULE + 0x400, 0x100)]
    recording = by_perf()
    for index in order:
        recording.bpf_program(*code[index], time=0)
    for offset in (0x10, 0x210, 0x410, 0x510):
        recording.sample(MODULE + offset, time=100 + offset)
    assert names(recording) == [*(name for name, _, _ in code), "[unknown]"]


@pytest.mark.parametrize("name", ["bpf_trampoline_1", "bpf__tcp_congestion_ops_init"])
def test_a_trampoline_that_fills_a_hole_leaves_the_programs_above_their_names(name):
    recording = by_perf()
    for program, offset in ("bpf_prog_1", 0), ("bpf_prog_2", 0x40), ("bpf_prog_3", 0x200):
        recording.bpf_program(program, MODULE + offset, 0x40, time=10)
        if program != "bpf_prog_3":
            recording.bpf_program(program, MODULE + offset, 0x40, time=20, removed=True)
    recording.bpf_program(name, MODULE, 0x1000, time=30)
    recording.bpf_program(name, MODULE, 0x1000, time=60, removed=True)
    for time, offset in (40, 0x50), (50, 0x210), (70, 0x210), (80, 0x50):
        recording.sample(MODULE + offset, time=time)
    assert names(recording) == [name, "bpf_prog_3", "bpf_prog_3", "[unknown]"]


def test_a_trampoline_with_a_made_up_length_ends_at_a_program_that_only_kallsyms_has():
    recording = by_perf()
    recording.bpf_program("bpf_trampoline_1", MODULE, 0x1000, time=0)
    recording.sample(MODULE + 0x210, time=100)
    assert names(recording, *kallsyms(bpf={MODULE: "bpf_trampoline_1", MODULE + 0x200: "bpf_prog_3"})) == ["bpf_prog_3"]


@pytest.mark.parametrize("order", [("first", "second"), ("second", "first")])
def test_a_build_id_that_perf_repeats_gives_no_module_anothers_names(order):
    recording = by_perf(MODULE, MODULE + 0x10000, first=(MODULE, 0x1000), second=(MODULE + 0x10000, 0x1000))
    for name in order:
        recording.build_id(f"[{name}]", "11" * 20, mode=KERNEL)
    ko("tree/usr/lib/debug/.build-id/11", "first", "first_store", "11" * 20).rename(
        "tree/usr/lib/debug/.build-id/11/" + "11" * 19 + ".debug")
    assert names(recording, "--symfs", "tree")[1] == "[unknown]"

    ko("built", "first", "first_store", "11" * 20)
    ko("built", "second", "second_store", "22" * 20)
    assert names(recording, "--module-path", "built") == [
        "first_store", "second_store" if order[0] == "first" else "[unknown]"]


def test_a_module_with_symbol_versions_may_be_of_another_release():
    recording = by_perf(MODULE, vendor=(MODULE, 0x1000))
    ko("plain", "vendor", "plain", release="6.0.1")
    ko("in_tree", "vendor", "in_tree", release="6.0.1", features="modversions ", intree=True)
    assert names(recording, "--module-path", "plain", "--module-path", "in_tree") == ["[unknown]"]

    ko("all/1", "vendor", "older", "11" * 20, release="6.0.1", features="modversions ")
    assert names(recording, "--module-path", "all") == ["older"]
    ko("all/2", "vendor", "newer", "22" * 20, release="6.0.2", features="modversions ")
    assert names(recording, "--module-path", "all") == ["[unknown]"]
    ko("all/3", "vendor", "same_release", "33" * 20, features="modversions ")
    assert names(recording, "--module-path", "all") == ["same_release"]


def run_tools(recording, *names, time=200, parent="sh"):
    for pid, name in enumerate(names, 50):
        recording.comm(pid, parent)
        recording.exec(pid, name, time=time + pid)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("tools, parent, later", [
    (["rmmod"], "sh", "[unknown]"),
    (["modprobe", "modprobe"], "sh", "[unknown]"),
    (["modprobe", "insmod"], "sh", "[unknown]"),
    (["modprobe"], "sh", "disk_read"),
    (["insmod", "insmod", "lsmod"], "sh", "disk_read"),
    (["modprobe", "modprobe"], "kworker/u4:1", "disk_read"),
])
def test_after_a_sign_of_an_unload_a_few_samples_get_a_reason(tools, parent, later, piped):
    recording = by_perf(MODULE + 4)
    recording.map("/lib/modules/6.1.0-toy/kernel/disk.ko", MODULE, 0x1000, pid=-1, mode=KERNEL)
    run_tools(recording, *tools, parent=parent)
    recording.sample(MODULE + 8, time=1000)
    flags = "--module-path", ko("built", "disk", "disk_read")
    assert names(recording, *flags, piped=piped) == ["disk_read", later]
    assert piped or reasons(*flags) == ({"ambiguous": 1} if later == "[unknown]" else {})


@pytest.mark.parametrize("moved", [0, 0x50])
def test_after_a_sign_of_an_unload_samples_that_fit_keep_their_names(moved):
    starts = [MODULE + 0x400 * index for index in range(40)]
    recording = by_perf(disk=(MODULE, 0x10000))
    run_tools(recording, "rmmod")
    for time, start in enumerate(starts, 1000):
        recording.sample(start + moved, time=time)
    listed = kallsyms(disk={start: f"disk_{index}" for index, start in enumerate(starts)})
    assert names(recording, *listed) == ["[unknown]" if moved else f"disk_{index}" for index in range(40)]


def test_a_sign_of_an_unload_means_nothing_where_the_recorder_followed_modules():
    recording = with_snapshot(("disk", MODULE, "disk_read"))
    run_tools(recording, "rmmod", "insmod")
    recording.sample(MODULE + 8, time=1000)
    assert names(recording) == ["disk_read"]


def test_the_files_of_a_module_that_may_have_been_rebuilt_need_its_build_id():
    recording = by_perf(MODULE + 4, disk=(MODULE, 0x1000))
    run_tools(recording, "rmmod", "insmod")
    new = "--module-path", ko("new", "disk", "new_read", "22" * 20)
    assert names(recording, *new) == names(recording, *kallsyms(disk={MODULE: "new_read"})) == ["[unknown]"]

    recording.build_id("[disk]", "11" * 20, mode=KERNEL)
    old = "--module-path", ko("old", "disk", "old_read", "11" * 20)
    assert names(recording, *kallsyms(disk={MODULE: "new_read"}), *new, *old) == ["old_read"]


@pytest.mark.parametrize("tools, first", [([], "new_read"), (["rmmod", "insmod"], "[unknown]")])
def test_a_reload_late_in_a_pipe_counts_for_its_first_samples(tools, first):
    recording = by_perf(MODULE + 4, disk=(MODULE, 0x1000))
    for time in range(1000, 11000):  # more than the fit test needs
        recording.sample(TEXT + 0x100 + time % 0xf00, time=time)
        if time % 500 == 0:
            recording.end_round()
    run_tools(recording, *tools, time=20000)
    assert names(recording, *kallsyms(disk={MODULE: "new_read"}), piped=True)[0] == first


def test_a_pipe_that_stalls_does_not_trust_an_untested_list_of_a_module():
    recording = by_perf(MODULE + 4, disk=(MODULE, 0x1000))
    for time in range(1000, 1010):
        recording.sample(TEXT + 0x104, time=time)
        recording.end_round()
    with subprocess.Popen([KSYM, "script", "-G", "-F", "ip,sym", "-i", "-", *kallsyms(disk={MODULE: "new_read"})],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
        script.stdin.write(recording.as_pipe())
        script.stdin.flush()
        first = script.stdout.readline()
        script.communicate()
    assert first.split()[1] == b"[unknown]"


def test_a_modules_file_without_a_build_id_must_not_contradict_the_samples():
    functions = {f"disk_{index}": (0x40 * index, 0x40) for index in range(400)}
    flags = "--module-path", kernel_files.module("disk.ko", "disk", [Section(".text", 0x40 * 400, functions)])
    for moved, first in ((0, "disk_0"), (0x20, "[unknown]")):
        recording = by_perf(*(MODULE + start + moved for start, _ in functions.values()), disk=(MODULE, 0x10000))
        assert names(recording, *flags)[0] == first
