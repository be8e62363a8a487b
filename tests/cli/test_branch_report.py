"""report -b and --branch-history, in made-up recordings: a virtual machine has no LBR."""

import json
import re
import struct
from pathlib import Path

import pytest
from support.programs import ksym
from support.recording import (CONTEXTS, IP_TID_TIME_CALLCHAIN_CPU_PERIOD, KERNEL, SAMPLE, SAMPLE_ID_ALL, USER,
                               Recording, record)

TEXT, MODULE, CODE = 0xffffffff81000000, 0xffffffffc0000000, 0x400000
ENTRY, VFS_READ = TEXT + 0x100, TEXT + 0x200
MAIN, PARSE, READ = CODE, CODE + 0x100, CODE + 0x200
BRANCH_STACK, ANY, BRANCH_FEATURE = 1 << 11, 1 << 3, 15
MISPREDICTED, PREDICTED, IN_TRANSACTION, ABORT = 1, 2, 4, 8
CALL, SYSCALL, EXTENDED = 4, 7, 15
SOURCES = "--symfs", "tree", "--kallsyms", "tree/kallsyms"


def flags(bits=PREDICTED, cycles=0, kind=0, new_kind=0):
    return bits | cycles << 4 | kind << 20 | new_kind << 26


def write(*samples, machine="x86_64"):
    """Each sample is a pid, a call chain and the branches, the latest first."""
    Path("tree/tmp").mkdir(parents=True)
    Path("tree/kallsyms").write_text("".join(f"{TEXT + 0x100 * n:x} T {name}\n" for n, name in
                                             enumerate(["_text", "entry", "vfs_read", "_etext"]))
                                     + f"{MODULE:x} t toy_read\t[toy]\n{MODULE + 0x100:x} t toy_end\t[toy]\n")
    Path("tree/tmp/perf-1.map").write_text(f"{MAIN:x} 100 main\n{PARSE:x} 100 parse\n{READ:x} 100 read\n")
    recording = Recording(machine=machine, event=struct.pack(
        "<IIQQQQQ24xQ48x", 0, 128, 0, 1, IP_TID_TIME_CALLCHAIN_CPU_PERIOD | BRANCH_STACK, 0, SAMPLE_ID_ALL, ANY))
    recording.features[BRANCH_FEATURE] = b""
    recording.kernel_map(TEXT, 0x300)
    recording.module_map("toy", MODULE, 0x1000)
    recording.comm(1, "app")
    recording.comm(2, "other")
    recording.map("//anon", CODE, 0x1000, pid=1)
    for time, (pid, chain, branches) in enumerate(samples, 1):
        mode = KERNEL if chain[0] >> 63 else USER
        words = [1 + len(chain), CONTEXTS[mode] % 2**64, *chain, len(branches), *sum(branches, ())]
        recording.records.append(record(SAMPLE, mode, struct.pack(f"<QiiQQQ{len(words)}Q", chain[0], pid, pid, time,
                                                                  0, 1000, *words)))
    recording.write("perf.data")


def report(*args, **options):
    return ksym("report", "--stdio", *SOURCES, *args, **options)


def rows(*args):
    return [tuple(cell.strip() for cell in line.split(";"))
            for line in report("-n", "-t", ";", "-q", *args).stdout.splitlines() if line]


INTO_MODULE = (VFS_READ + 8, MODULE, flags(PREDICTED, 3, CALL))
INTO_KERNEL = (READ + 0x10, ENTRY, flags(MISPREDICTED | IN_TRANSACTION | ABORT, 200, SYSCALL))


@pytest.fixture
def branches():
    write((1, [MODULE + 4], [INTO_MODULE, INTO_KERNEL]), (2, [MODULE + 4], [INTO_MODULE, INTO_MODULE]))


def test_each_branch_counts_once_and_both_ends_are_named(branches):
    assert rows("-b") == [("50.00%", "2", "other", "[kernel.kallsyms]", "[k] vfs_read", "[k] toy_read", "3"),
                          ("25.00%", "1", "app", "[JIT] tid 1", "[.] read", "[k] entry", "200"),
                          ("25.00%", "1", "app", "[kernel.kallsyms]", "[k] vfs_read", "[k] toy_read", "3")]
    assert "# Samples: 2  of event 'cycles'\n# Event count (approx.): 4\n" in re.sub(r"cycles\S*'", "cycles'",
                                                                                     report().stdout)


def test_keys(branches):
    assert rows("-s", "dso_to,addr_from,addr_to,srcline_from,mispredict,in_tx,abort,branch_type") == [
        ("75.00%", "3", "[toy]", "[k] vfs_read+0x8", "[k] toy_read+0x0", "vfs_read+8", "N", ".", ".", "CALL"),
        ("25.00%", "1", "[kernel.kallsyms]", "[.] read+0x10", "[k] entry+0x0", "read+16", "Y", "T", "A", "SYSCALL")]


def test_json(branches):
    first = json.loads(ksym("report", "--json", *SOURCES, "-s", "dso_to,addr_from,cycles").stdout.splitlines()[0])
    assert (first["samples"], first["dso_to"], first["cycles"]) == (3, "[toy]", 3)
    assert first["addr_from"] == {"symbol": "vfs_read", "mode": "kernel", "offset": 8}


def test_filtered_branches_stay_in_the_total(branches):
    assert rows("--pid", 2, "-s", "symbol_to") == [("50.00%", "2", "[k] toy_read")]
    assert "# Samples: 2 " in report("--pid", 2).stdout


def test_an_end_without_a_name_gets_its_reason():
    write((1, [MAIN], [(MAIN, 0x10, flags()), (0, 0, 0), (0, MAIN, 0), (MAIN, 0, 0)]))
    assert "1 of 4 ends of branches (25.0%) have no name" in report().stderr


def test_samples_are_counted_on_request(branches):
    assert rows("--no-branch-stack", "--no-children", "-g", "none", "-s", "sym") == [("100.00%", "2", "[k] toy_read")]
    assert "Children" in report("--children").stdout
    assert "try --branch-history" in report("-b", "--children", status=129).stderr


@pytest.mark.parametrize("flag", ["-b", "--branch-history"])
def test_a_recording_without_branches_is_refused(flag):
    Recording().write("perf.data")
    assert "has no branch stacks" in ksym("report", flag, status=129).stderr


@pytest.mark.parametrize("machine, name", [("aarch64", "ARM64_FIQ"), ("x86_64", "ARCH_1")])
def test_extended_types_are_those_of_the_recorded_machine(machine, name):
    write((1, [MAIN], [(MAIN, PARSE, flags(kind=EXTENDED, new_kind=new)) for new in (1, 3)]), machine=machine)
    assert re.findall(r"/(\w+)/- ", ksym("script", "-F", "brstack").stdout) == ["FAULT_DATA", name]


def test_script_tells_a_branch_on_a_wrong_path():
    write((1, [MAIN], [(MAIN, PARSE, flags(kind=CALL) | speculation << 24) for speculation in range(4)]))
    assert [branch.split("/", 6)[6] for branch in ksym("script", "-F", "brstack").stdout.split()] == [
        "CALL/-", "CALL/SPEC_WRONG_PATH", "CALL/NON_SPEC_CORRECT_PATH", "CALL/SPEC_CORRECT_PATH"]


def test_history_shows_each_branch_and_caller_once():
    loop = [(READ + 0x40, READ + 0x20, flags(outcome, 4)) for outcome in (PREDICTED, MISPREDICTED) * 2]
    call = (PARSE + 0x10, READ, flags(PREDICTED, 9))
    write((1, [READ + 0x28, PARSE + 0x15, MAIN + 0x35], [*loop, call]))
    assert rows("--branch-history", "-g", "folded") == [
        ("100.00%", "1", "read+40", "[.] read", "[JIT] tid 1", "60.00%", "0", "5"),
        ("100.00% read+0x28", "read+0x20 (predicted:50.0%)", "read+0x40 (cycles:4 iter:4)", "read+0x0",
         "parse+0x10 (cycles:9)", "main+0x35")]


def test_total_cycles_go_to_the_block_that_a_branch_ends():
    loop = [(PARSE + 0x40, PARSE + 0x10, flags(cycles=cycles)) for cycles in (10, 30)]
    write((1, [PARSE], [*loop, (PARSE + 0x40, PARSE + 0x10, flags(cycles=60)), (MAIN + 8, PARSE, flags(cycles=99))]))
    rows = map(json.loads, report("--total-cycles", "--json").stdout.splitlines())
    assert [(row["block_start"]["offset"], row["block_end"]["offset"], row["period"], row["avg_cycles"])
            for row in rows] == [(0, 0x40, 60, 60), (0x10, 0x40, 40, 20)]
    assert re.search(r"60\.00% +60 +60 +\[\.\] parse\+0x0 +\[\.\] parse\+0x40 ", report("--total-cycles").stdout)


def test_history_has_the_figures_of_each_node():
    def sample(leaf, outcome, cycles):
        return 1, [leaf], [(PARSE, READ, flags(outcome, cycles)), (MAIN, PARSE, flags(PREDICTED, 1))]

    write(sample(READ + 8, PREDICTED, 10), sample(READ + 8, PREDICTED, 10), sample(READ + 8, MISPREDICTED, 40),
          sample(READ + 16, PREDICTED, 500))
    assert rows("--branch-history", "-g", "folded")[1::2] == [
        ("75.00% read+0x8", "read+0x0 (predicted:66.7%)", "parse+0x0 (cycles:20)", "parse+0x0", "main+0x0 (cycles:1)"),
        ("25.00% read+0x10", "read+0x0", "parse+0x0 (cycles:500)", "parse+0x0", "main+0x0 (cycles:1)")]
