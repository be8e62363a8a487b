"""Branch stacks (perf record -b, --call-graph lbr), in made-up recordings: a virtual machine has no LBR."""

import re
import struct
from pathlib import Path

import pytest
from support.programs import ksym, need, run
from support.recording import (CONTEXTS, IP_TID_TIME_CALLCHAIN_CPU_PERIOD, KERNEL, SAMPLE, SAMPLE_ID_ALL, USER,
                               Recording, record)

TEXT, CODE = 0xffffffff81000000, 0x400000
BRANCH_STACK = 1 << 11
ANY, CALL_STACK, HARDWARE_INDEX = 1 << 3, 1 << 11, 1 << 17
MISPREDICTED, PREDICTED, IN_TRANSACTION, ABORT = 1, 2, 4, 8
COND, CALL, RET, SYSCALL = 1, 4, 6, 7
SOURCES = "--symfs", "tree", "--kallsyms", "tree/kallsyms"


def flags(bits, cycles=0, kind=0):
    return bits | cycles << 4 | kind << 20


def write(branch_type, chain, branches):
    Path("tree/tmp").mkdir(parents=True)
    Path("tree/kallsyms").write_text("".join(f"{TEXT + 0x100 * n:x} T {name}\n" for n, name in
                                             enumerate(["_text", "entry", "vfs_read", "_etext"])))
    Path("tree/tmp/perf-1.map").write_text("".join(f"{CODE + 0x100 * n:x} 100 {name}\n" for n, name in
                                                   enumerate(["main", "parse", "read", "stray"])))
    recording = Recording(event=struct.pack("<IIQQQQQ24xQ48x", 0, 128, 0, 1,
                                            IP_TID_TIME_CALLCHAIN_CPU_PERIOD | BRANCH_STACK, 0, SAMPLE_ID_ALL,
                                            branch_type))
    recording.kernel_map(TEXT, 0x300)
    recording.comm(1, "app")
    recording.map("//anon", CODE, 0x1000, pid=1)
    words = [len(chain), *(word % 2**64 for word in chain), len(branches), *[7] * bool(branch_type & HARDWARE_INDEX),
             *(word for branch in branches for word in branch)]
    recording.records.append(record(SAMPLE, KERNEL, struct.pack(f"<QiiQQQ{len(words)}Q", TEXT + 0x210, 1, 1, 1, 0, 1,
                                                                *words)))
    recording.write("perf.data")


BRANCHES = [(TEXT + 0x120, TEXT + 0x200, flags(PREDICTED, 12, CALL)),
            (CODE + 0x210, TEXT + 0x100, flags(MISPREDICTED, 65535, SYSCALL)),
            (CODE + 0x104, CODE + 0x180, flags(PREDICTED | IN_TRANSACTION | ABORT, 0, COND)),
            (0x10, CODE + 8, flags(0, 3, RET))]


@pytest.mark.parametrize("branch_type", [ANY, ANY | HARDWARE_INDEX])
def test_each_end_of_a_branch_is_named_on_its_own_side(branch_type):
    write(branch_type, [], BRANCHES)
    assert ksym("script", "-F", "brstacksym", *SOURCES).stdout.split() == [
        "entry+0x20/vfs_read+0x0/P/-/-/12/CALL/-", "read+0x10/entry+0x0/M/-/-/65535/SYSCALL/-",
        "parse+0x4/parse+0x80/P/X/A/0/COND/-", "[unknown]/main+0x8/-/-/-/3/RET/-"]
    assert ksym("script", "-F", "brstacksym,dso", *SOURCES).stdout.startswith(
        "entry+0x20 ([kernel.kallsyms])/vfs_read+0x0 ([kernel.kallsyms])/P/")


def test_addresses_and_flags_are_printed_as_perf_prints_them():
    need("perf")
    write(ANY, [], BRANCHES)
    ours, perfs = (result.stdout.split() for result in (ksym("script", "-F", "brstack"),
                                                        run("perf", "script", "-F", "brstack")))
    assert len(ours) == len(BRANCHES)
    assert [branch.split("/")[:6] for branch in ours] == [branch.split("/")[:6] for branch in perfs]


def frames(*more):
    return re.findall(r"^\s+\w+ (\S+)$", ksym("script", "-F", "ip,sym,symoff", *SOURCES, *more).stdout, re.MULTILINE)


CHAIN = [CONTEXTS[KERNEL], TEXT + 0x210, TEXT + 0x125, CONTEXTS[USER], CODE + 0x212, CODE + 0x310]
CALLS = [(CODE + 0x100, CODE + 0x200, 0), (CODE + 0x20, CODE + 0x100, 0)]


def test_an_lbr_call_stack_replaces_the_user_callers():
    """An entry is the address of the call itself, so one at a function's start belongs to that function."""
    write(CALL_STACK, CHAIN, CALLS)
    assert frames() == ["vfs_read+0x10", "entry+0x25", "read+0x12", "parse+0x0", "main+0x20"]
    assert frames("--max-stack", 4) == ["vfs_read+0x10", "entry+0x25", "read+0x12", "parse+0x0"]
    assert ksym("export", "--format", "folded", *SOURCES).stdout == "app;main;parse;read;entry;vfs_read 1\n"


def test_other_branches_leave_the_call_chain_alone():
    write(ANY, CHAIN, CALLS)
    assert frames() == ["vfs_read+0x10", "entry+0x25", "read+0x12", "stray+0x10"]
