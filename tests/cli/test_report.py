"""report on made-up recordings, whose right answers are known."""

import json
import os
import pty
import random

import pytest

from support.programs import ksym
from support.toy_profile import ToyKernel, rows_of

KERNEL = ToyKernel(["main", "parse", "lex", "run", "sys_read"])
NOWHERE = 0xffffffffc0001234
COUNTS = {"main;parse;lex": 5, "main;parse": 2, "main;run;run;run": 2, "main;run;sys_read;lex": 1}
FLAT = ("--no-children", "-g", "none")


@pytest.fixture(autouse=True)
def toy(private_surroundings):
    KERNEL.write_kallsyms("kallsyms")
    KERNEL.record("perf.data", COUNTS)


def report(*flags, **options):
    return ksym("report", "--stdio", "--kallsyms", "kallsyms", *flags, **options)


def json_rows(*flags):
    return [json.loads(line) for line in report("--json", *flags).stdout.splitlines()]


def test_recursion_counts_once_for_children():
    assert rows_of(report("-s", "sym", "-g", "none").stdout) == [
        ["100.00%", "0.00%", "[k]", "main"],
        ["70.00%", "20.00%", "[k]", "parse"],
        ["60.00%", "60.00%", "[k]", "lex"],
        ["30.00%", "20.00%", "[k]", "run"],
        ["10.00%", "0.00%", "[k]", "sys_read"],
    ]


def test_no_share_exceeds_the_whole():
    assert {row["overhead_children"] for row in json_rows("-s", "dso,time", "--time-quantum", "1s")} == {100}


@pytest.mark.parametrize("flags, chains", [
    (["-g", "folded,count"], ["5 lex;parse;main", "1 lex;sys_read;run;main"]),
    (["-g", "folded,count", "-G"], ["5 main;parse;lex", "1 main;run;sys_read;lex"]),
    (["-g", "folded,20"], ["50.00% lex;parse;main"]),
    (["-g", "folded,0,1,period"], ["5 lex;parse;main"]),
    (["-g", "folded,count", "--max-stack", "2"], ["5 lex;parse", "1 lex;sys_read"]),
    (["-g", "folded,count,address", "--max-stack", "1"], ["6 lex+0x10"]),
])
def test_folded_chains(flags, chains):
    assert report("-q", "--no-children", "-S", "lex", *flags).stdout.strip().splitlines()[1:] == chains


@pytest.mark.parametrize("flags, shares", [
    (["-S", "parse,run"], {"parse": 20, "run": 20}),
    (["-S", "parse,run", "--percentage", "relative"], {"parse": 50, "run": 50}),
    (["--symbol-filter", "ars"], {"parse": 20}),
    (["ars", "--percentage", "relative"], {"parse": 100}),
    (["-x"], {"lex": 10}),
    (["--ignore-callees", "^parse$"], {"parse": 70, "run": 20, "lex": 10}),
    (["--percent-limit", "21"], {"lex": 60}),
    (["--time", "1.008,"], {"parse": 40, "run": 40, "lex": 20}),
])
def test_filters(flags, shares):
    assert {row["symbol"]: row["overhead"] for row in json_rows("--no-children", *flags)} == shares


def test_symoff_tells_instructions_apart():
    KERNEL.record("perf.data", {(KERNEL.address("lex", 4),): 2, (KERNEL.address("lex", 0x1c),): 1})
    assert [row[2] for row in rows_of(report(*FLAT, "-s", "symoff").stdout)] == ["lex+0x4", "lex+0x1c"]


def test_an_unnamed_row_has_its_address_and_reason():
    KERNEL.record("perf.data", {"lex": 3, ("main", NOWHERE): 1})
    result = report(*FLAT)
    assert rows_of(result.stdout)[1][-2:] == ["[k]", hex(NOWHERE)]
    assert "1 of 4 samples" in result.stderr
    assert json_rows("--no-children", "-s", "sym")[1] == {
        "event": "cpu-clock:HG", "samples": 1, "period": 1, "overhead": 25, "symbol": None, "mode": "kernel",
        "address": hex(NOWHERE), "reason": "unmapped"}
    assert [(row["symbol"], row["overhead"]) for row in json_rows("-U")] == [("lex", 100)]


def test_names_stay_text():
    recording = KERNEL.recording()
    recording.comm(1, "a\x1b[2J\n;\udcff", time=1)
    KERNEL.add(recording, "lex")
    recording.write("perf.data")
    cells = report(*FLAT, "-q", "-t", ";", "-s", "comm,sym").stdout.strip().split(";")
    assert cells == ["100.00%", r"a\x1b[2J\x0a.\xff", "[k] lex"]
    assert json_rows()[0]["comm"] == "a\x1b[2J\n;\ufffd"


def test_a_chain_that_forks_at_every_frame_ends():
    KERNEL.record("perf.data", {("run",) * depth + ("lex",): 1 for depth in range(1, 1100)})
    assert "--[...]" in report("--no-children", "-g", "graph,0,caller").stdout


@pytest.mark.parametrize("flags", [[], ["-g", "fractal,5", "-s", "pid,sym"], ["--hierarchy"], ["--json"]])
def test_output_is_the_same_for_any_jobs_and_any_order_of_samples(flags):
    seeded = random.Random(7)
    chains = [(seeded.choices([*KERNEL.starts, NOWHERE], k=seeded.randint(1, 8)), seeded.randint(1, 7))
              for _ in range(12000)]
    outputs = set()
    for jobs in (1, 3, 16):
        recording = KERNEL.recording()
        for chain, pid in chains:
            KERNEL.add(recording, chain, pid=pid)
        recording.write("perf.data")
        outputs.add(report("--jobs", jobs, *flags).stdout)
        chains.reverse()
    assert len(outputs) == 1 and "sys_read" in outputs.pop()


def test_a_terminal_gets_colour_and_the_pager():
    ours, theirs = pty.openpty()
    report(*FLAT, stdout=theirs, env={**os.environ, "TERM": "xterm", "PAGER": "sed s/^/paged:/"})
    text = ""
    while "60.00%" not in text or not text.endswith("\n"):
        text += os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert "paged:  \x1b[31m  60.00%\x1b[m" in text
    assert "\x1b" not in report(*FLAT).stdout


@pytest.mark.parametrize("flags, message", [
    (["-s", "colour"], "'colour'"),
    (["-F", "overhead,nothing"], "'nothing'"),
    (["-g", "graph,branch"], "'branch'"),
    (["-g", "graph,101"], "'101'"),
    (["-p", "("], "regular expression"),
    (["--hierarchy", "--children"], "--children"),
    (["--json", "-g", "folded"], "--json"),
    (["--time-quantum", "0"], "length of time"),
    (["-w", "3,x"], "widths"),
    (["--branch-history"], "--branch-history"),
])
def test_mistakes_are_named(flags, message):
    result = report(*flags, status=129)
    assert message in result.stderr and not result.stdout


def test_no_samples_is_a_failure():
    assert "at that time" in report("--time", "5,6", status=255).stderr
    KERNEL.record("perf.data", {})
    assert "perf.data has no samples" in report(status=255).stderr


def test_a_full_output_is_reported():
    with open("/dev/full", "w") as full:
        assert "standard output" in report(stdout=full, status=1).stderr


@pytest.mark.parametrize("command, flag", [("report", "--stats"), ("report", "-D"), ("script", "-D")])
def test_the_header_comes_before_stats_and_dumps(command, flag):
    ToyKernel(["main"]).record("perf.data", {"main": 1})
    header = ksym(command, "--header-only").stdout
    assert "6.1.0-toy" in header and ksym(command, "--header-only", flag).stdout == header
    assert ksym(command, "--header", flag).stdout == header + ksym(command, flag).stdout
