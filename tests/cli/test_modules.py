"""The names of code that comes and goes: modules, BPF programs and trampolines."""

import json
import subprocess

import pytest

from support import kernel_files, snapshot
from support.kernel_files import Section
from support.programs import ksym
from support.recording import Recording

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

    kernel_files.module("rebuilt/disk.ko", "disk", [Section(".text", 0x40, {"new_read": (0, 0x40)})])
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

    stock = Recording()
    stock.kernel_map(TEXT, 0x1000)
    stock.sample(MODULE, time=1)
    kallsyms = kernel_files.write("kallsyms", "".join(f"{address:x} T {name}\n" for address, name in CORE.items()))
    assert names(stock, "--kallsyms", kallsyms) == ["[unknown]"]
    assert reasons("--kallsyms", kallsyms) == {"unmapped": 1}
