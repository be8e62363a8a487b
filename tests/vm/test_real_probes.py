"""Probes in a real kernel: they fire, with the right values, and go away again."""

import re

import pytest

from support import toy, vm
from support.debian_kernel import marked_line
from support.programs import ksym

BUILDS = {"gcc_0": ("gcc", "-O0"), "gcc_2": ("gcc", "-O2"), "clang_0": ("clang", "-O0")}

# Each command that needs the kernel's symbols reads /proc/kallsyms, which is slow under emulation.
SCRIPT = f"""
    events=/sys/kernel/tracing/kprobe_events
    echo 'p:theirs/vfs_write vfs_write' >>$events
    modprobe ksym_hot

    step core ksym probe 'vfs_write size=%dx:u64'
    step again ksym probe vfs_write
    step forced ksym probe -f vfs_write
    step module ksym probe -m ksym_hot -a 'hot_target%return $retval:s64' -a 'hot_target count label:string
        request->flags request->name:string last=request->values[2] request->level request->owner->id:x
        request->owner->tag:string hot_total'
    step source ksym probe -m ksym_hot -a 'hot_account amount' \\
        -a 'middle=ksym_hot.c:{marked_line("target-middle") - 1} doubled'
    step list ksym probe -l
    step record ksym record -e 'probe:*' -- sh -c 'echo call 21 >/proc/ksym_hot'
    step samples ksym script -F event,trace

    cp $events before
    step noinstr ksym probe -m ksym_hot hot_noinstr
    step module_init ksym probe -m ksym_hot hot_init
    step core_init ksym probe start_kernel
    step blacklisted ksym probe notify_die
    step halfway ksym probe -a vfs_read -a hot_double -a hot_text
    step register ksym probe -a vfs_read -a 'vfs_open %nosuch'
    step dry ksym probe -n -d vfs_write -a vfs_read
    step unprivileged su user -c 'ksym probe vfs_read'
    step theirs ksym probe -d 'the*:vfs_write'
    cp $events after

    echo 1 >/sys/kernel/tracing/events/probe/vfs_write/enable
    step busy ksym probe -d vfs_write
    echo 0 >/sys/kernel/tracing/events/probe/vfs_write/enable
    step delete ksym probe -d '*'

    for build in {" ".join(BUILDS)}; do
        ksym probe -x $build -a 'toy_read size label:string file->count file->inode->mode file->grid[1][2]
            file->high total' -a 'twin%return $retval:s64' -a 'toy_read:5 sum'
    done
    ksym record -o programs.data -e 'probe_*:*' sh -c '{"; ".join(BUILDS)}'
    step programs ksym script -i programs.data -F event,trace
    step user_list ksym probe -x gcc_2 -l 'toy*'
    ksym probe -d '*:*'
    cat $events /sys/kernel/tracing/uprobe_events >left
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vm")
    programs = [toy.program(folder / name, compiler, [level]).path for name, (compiler, level) in BUILDS.items()]
    return vm.boot(folder, SCRIPT, programs=programs)


def hits(machine, step, event, group="probe"):
    """The fields of each sample of the event."""
    return re.findall(rf"{group}:{event}: \(.*?\) ?(.*)", machine.step(step).stdout)


def test_a_probe_in_the_core_kernel_fires(machine):
    assert "Added new event:\n  probe:vfs_write      (on vfs_write with size)" in machine.step("core").stderr
    assert hits(machine, "samples", "vfs_write") == ["size=8"]


def test_a_name_that_is_taken_needs_force(machine):
    assert "probe:vfs_write already exists" in machine.step("again", status=255).stderr
    assert "probe:vfs_write_1 " in machine.step("forced").stderr
    assert len(hits(machine, "samples", "vfs_write_1")) == 1


def test_variables_in_a_module_have_their_values(machine):
    assert hits(machine, "samples", "hot_target") == [
        'count=21 label_string="a label" flags=0x1234 name="a request" last=30 level=17 id=0xfff9 tag="keeper" '
        "hot_total=0"]
    assert hits(machine, "samples", "hot_target__return") == ["arg1=62"]


def test_lines_and_inlined_copies_fire(machine):
    machine.step("source")
    assert hits(machine, "samples", "middle") == ["doubled=42"]
    copies = hits(machine, "samples", r"hot_account(?:_1)?")
    assert len(copies) == 2 and copies[0] == "amount=42"


def test_a_module_file_gives_the_same_definitions_on_another_machine(machine):
    module = machine.kernel.test_module("ksym_hot")
    assert ksym("probe", "-m", module, "-D", "hot_account amount").stdout in machine.read("before")
    assert "init code" in ksym("probe", "-m", module, "-D", "hot_init", status=255).stderr

    listing = ksym("probe", "-m", module, "-L", "hot_account").stdout.splitlines()
    assert "mark: account" in listing[3] and len(listing) == 5


def test_list(machine):
    lines = [" ".join(line.split()) for line in machine.step("list").stdout.splitlines()]
    assert "theirs:vfs_write (on vfs_write)" in lines and "probe:vfs_write (on vfs_write with size)" in lines
    assert "probe:hot_target__return (on hot_target%return in ksym_hot with arg1)" in lines
    assert "(on toy_read in /usr/bin/gcc_2 with size " in machine.step("user_list").stdout
    assert not re.search("twin|gcc_0", machine.step("user_list").stdout)


@pytest.mark.parametrize("step, reason", [
    ("noinstr", ".noinstr.text"), ("module_init", "init code"), ("core_init", "init code"),
    ("blacklisted", "blacklist"), ("halfway", "notrace"), ("register", "Invalid register name"),
    ("unprivileged", "sudo"), ("busy", "being recorded"),
])
def test_refusals_give_the_reason(machine, step, reason):
    assert reason in machine.step(step, status=255).stderr


def test_failures_and_dry_runs_change_nothing(machine):
    assert "Would remove event: probe:vfs_write\n" in machine.step("dry").stderr
    assert machine.read("after") == machine.read("before")


def test_deleting_all_spares_other_programs(machine):
    assert "Removed event: probe:hot_account\n" in machine.step("delete").stderr
    assert "no probe matches" in machine.step("theirs").stderr
    assert machine.read("left") == "p:theirs/vfs_write vfs_write\n"


@pytest.mark.parametrize("build", BUILDS)
def test_probes_in_a_program(machine, build):
    assert hits(machine, "programs", "toy_read", f"probe_{build}") == [
        'size=42 label_string="a label" count=-3 mode=0x1a4 grid=6 high=17 total=1000']
    assert hits(machine, "programs", "toy_read_L5", f"probe_{build}") == ["sum=15883"]
    assert hits(machine, "programs", "twin__return", f"probe_{build}") == ["arg1=15882", "arg1=31762"]


def test_return_probes_name_their_function_and_caller(machine):
    assert re.search(r"probe:hot_target__return: \(hot_target <- hot_write\+0x\w+\)", machine.step("samples").stdout)
    returns = re.findall(r"twin__return: \((.*?)\)", machine.step("programs").stdout)
    assert len(returns) == 2 * len(BUILDS) and all(re.fullmatch(r"twin <- \w+\+0x\w+", text) for text in returns)
