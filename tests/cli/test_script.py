"""ksym script: its formats, flags and failures, and real recordings beside perf."""

import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.programs import KSYM, ksym, need_sampling, run
from support.recording import USER, Recording
from support.workloads import perf_record

TEXT = 0xffffffff81000000


@pytest.fixture
def toy():
    """Ten samples a second apart: the kernel in `first`, and a lost program in `second`."""
    Path("kallsyms").write_text(f"{TEXT:x} T _text\n{TEXT + 16:x} T inner\n{TEXT + 64:x} T outer\n"
                                f"{TEXT + 256:x} T _etext\n")
    recording = Recording()
    recording.kernel_map(TEXT, 256)
    recording.comm(1, "first")
    recording.comm(22, "second\x1b\n")
    recording.map("/gone/program", 0x400000, 0x1000, pid=22, pgoff=0x2000)
    for second in range(1, 11, 2):
        recording.sample(TEXT + 17, TEXT + 70, time=second * 10**9 + 1234, period=250)
        recording.sample(0x400010, time=(second + 1) * 10**9, pid=22, mode=USER)
    recording.write("perf.data")
    return lambda *flags, **options: ksym("script", "--kallsyms", "kallsyms", *flags, **options)


def test_default_format(toy):
    assert toy("--time", ",2").stdout == (
        "first       1 [000]     1.000001:        250 cpu-clock:HG: \n"
        "\tffffffff81000011 inner+0x1 ([kernel.kallsyms])\n"
        "\tffffffff81000046 outer+0x6 ([kernel.kallsyms])\n\n"
        "second\\x1b\\x0a      22 [000]     2.000000:          1 cpu-clock:HG: \n"
        "\t            2010 [unknown] (/gone/program)\n\n")


def test_fields_keep_their_order_and_can_be_changed(toy):
    assert toy("-G", "--ns", "-F", "sym,ip,time,tid,pid,comm").stdout.startswith(
        "           first       1/1           1.000001234:  ffffffff81000011 inner\n")
    assert toy("--max-stack", 1, "-F-period,-event,-cpu,-symoff", "-F+dsoff").stdout.startswith(
        "first       1     1.000001: \n\tffffffff81000011 inner ([kernel.kallsyms]+0xffffffff81000011)\n\n")
    assert toy("-F", "hw:comm", "-F", "sw:tid").stdout.split()[:2] == ["1", "22"]


@pytest.mark.parametrize("flags, seconds", [
    (["--time", "3,5.5"], [3, 4, 5]), (["--time", ",1.5 9,"], [1, 9, 10]), (["--time", "50%/2"], [6, 7, 8, 9, 10]),
    (["--time", "0%-10%,90%-100%"], [1, 10]), (["--pid", "22", "--time", ",4"], [2, 4]),
    (["--tid", "1,7", "--time", "7,"], [7, 9]), (["-c", "first,third"], [1, 3, 5, 7, 9]), (["-C", "1-3"], []),
    (["-d", "program"], [2, 4, 6, 8, 10]), (["-S", "file://wanted"], [1, 3, 5, 7, 9]), (["-S", "outer"], []),
])
def test_filters(toy, flags, seconds):
    Path("wanted").write_text("other\r\ninner\r\n")
    assert [int(time.split(".")[0]) for time in toy("-F", "time", *flags).stdout.split()] == seconds


def test_missing_names_get_one_summary(toy):
    summary = toy().stderr
    assert summary.count("5 of 10 samples (50.0%) have no name") == 1
    assert "5 in program: no file with its symbols was found" in summary
    assert "no name" not in toy("-c", "first").stderr + toy("-F", "time").stderr
    assert toy("-q").stderr == ""


@pytest.mark.parametrize("flags, status, message", [
    (["-F", "insn"], 129, "no field 'insn'"), (["-F", "comm,+pid"], 129, "mixes"), (["-F", "x:comm"], 129, "'x'"),
    (["--time", "5,3"], 129, "--time"), (["--pid", "one"], 129, "--pid"), (["-s", "a.py"], 129, "not support"),
    (["--itrace"], 129, "instruction traces"), (["stray"], 129, "stray"), (["-F", "+addr"], 255, "record with -d"),
    (["-i", "missing"], 255, "missing: No such file"), (["-i", "empty"], 255, "empty: .*empty"),
    (["-i", "kallsyms"], 255, "kallsyms: .*not a"), (["--symfs", "nowhere"], 255, "--symfs nowhere"),
])
def test_mistakes(toy, flags, status, message):
    Path("empty").touch()
    result = toy(*flags, status=status)
    assert re.search(message, result.stderr) and not result.stdout


def test_output_that_cannot_be_written(toy):
    with open("/dev/full", "w") as full:
        assert "No space left" in toy(stdout=full, status=1).stderr
    reader = subprocess.Popen(["true"], stdin=subprocess.PIPE)
    reader.wait()
    with reader.stdin:
        assert "pipe" not in toy(stdout=reader.stdin, status=-signal.SIGPIPE).stderr


def test_a_terminal_gets_the_pager(toy, monkeypatch):
    monkeypatch.setenv("PAGER", "sed s/^/paged:/")
    for flags, paged in (("", True), ("--no-pager", False)):
        shown = run("script", "-qec", f"{KSYM} {flags} script -F comm", "/dev/null").stdout
        assert "first" in shown and ("paged:" in shown) == paged


def plain(name):
    """Without the offset, and the known differences: the choice of alias, and the caller of ld.so's start."""
    name = re.sub(r"^__pi_|^__GI_(__)?|^__libc_|@.*|\+0x[\da-f]+$", "", name)
    return "_start" if name == "_dl_start_user" else name


def folded(script):
    """The stacks that FlameGraph's rules make of a script: thread, then frames without offsets."""
    stacks = Counter()
    for sample in script.strip("\n").split("\n\n"):
        header, *frames = sample.split("\n")
        comm = re.match(r"(\S.+?)\s+(\d+)/*(\d+)*\s+", header)[1].strip()
        parts = [re.fullmatch(r"\s*(\w+)\s*(.+) \((.*)\)", frame).groups() for frame in frames]
        stacks[(comm, *(f"[{Path(dso).name}]" if name == "[unknown]" else plain(name)
                        for _, name, dso in reversed(parts)))] += 1
    return stacks


def test_stacks_equal_perfs():
    need_sampling()
    perf_record("perf.data", "-g", "-e", "cpu-clock")
    text = ksym("script").stdout
    ours, theirs = folded(text), folded(run("perf", "script", "--no-inline").stdout)
    assert ours.total() == theirs.total() > 100
    # Some stacks hold stray words that frame-pointer walks pick up, which only perf names.
    assert (ours & theirs).total() >= 0.95 * theirs.total(), (ours - theirs, theirs - ours)
    assert all(ksym("script", "--jobs", jobs).stdout == text for jobs in (1, 7))


@pytest.mark.parametrize("flags, fields", [
    (["-e", "{cpu-clock,page-faults}:S"], "tid,time,period,event"),
    (["-e", "cpu-clock", "--per-thread", "--no-timestamp"], "comm,tid,ip,dso"),
    (["-e", "page-faults", "-d", "-c", "5", "-z"], "comm,pid,tid,misc,time,period,event,addr,ip"),
    (["-e", "sched:sched_switch,kmem:kmalloc,sched:sched_process_exec"], "comm,tid,cpu,time,event,trace"),
])
def test_lines_equal_perfs(flags, fields):
    need_sampling()
    perf_record("perf.data", *flags, workload="exec ls -lR /usr/include/linux >/dev/null")
    ours, theirs = (run(tool, "script", "--ns", "-F", fields).stdout for tool in (KSYM, "perf"))
    # A switch may name any task of the host, and only ksym escapes the control characters in a name.
    ours = re.sub(r"\\x([01][0-9a-f])", lambda match: chr(int(match[1], 16)), ours)
    assert ours and [*map(str.split, ours.splitlines())] == [*map(str.split, theirs.splitlines())]


@pytest.mark.parametrize("misc, warns", [(0, True), (1 << 15, False)], ids=["lost", "dropped by a BPF filter"])
def test_lost_samples(misc, warns):
    lost_samples = 13
    recording = Recording()
    recording.sample(TEXT, time=1)
    recording.sideband(lost_samples, misc, (7).to_bytes(8, "little"), time=2)
    assert (" 7 " in ksym("script", "-i", recording.write("perf.data")).stderr) == warns
