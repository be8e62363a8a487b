"""`ksym stat` on workloads and tasks of its own. Whole CPUs and cgroups are in vm/test_stat_kernel.py."""

import math
import os
import re
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from support.counting import GETPPID, THREADS, build_counted, counts, rows, value
from support.programs import KSYM, ksym, need_sampling, run


@pytest.fixture(autouse=True)
def may_count(monkeypatch):
    need_sampling()
    monkeypatch.setenv("LC_ALL", "C")


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    if GETPPID not in ksym("list", "--raw-dump", GETPPID).stdout:
        pytest.skip("the tracepoints of system calls are not available")
    return build_counted(tmp_path_factory.mktemp("counted"))


def stat(*args, **options):
    return ksym("stat", *args, **options).stderr


@pytest.mark.parametrize("events", [GETPPID, f"{{task-clock,duration_time,{GETPPID}}}"])
def test_system_calls_are_exact_across_threads_and_forks(counted, events):
    assert counts(stat("-j", "-e", events, counted, 1234))[GETPPID] == 1234 * THREADS


def test_page_faults_are_exact_across_threads_and_forks(counted):
    os.mkfifo("ctl")
    os.mkfifo("ack")
    text = stat("-j", "-e", f"page-faults,minor-faults:u,major-faults,{GETPPID}", "-D", "-1", "--control",
                "fifo:ctl,ack", counted, 777, "ctl", "ack")
    assert counts(text) == {"page-faults": 777 * THREADS, "minor-faults:u": 777 * THREADS, "major-faults": 0,
                            GETPPID: 777 * THREADS}
    assert re.findall(r"Events (\w+)", text) == ["disabled", "enabled", "disabled"]


def test_no_inherit_counts_one_thread(counted):
    assert counts(stat("-j", "-i", "-e", GETPPID, counted, 100)) == {GETPPID: 100}


def test_a_filter_narrows_a_tracepoint(counted):
    text = stat("-j", "-e", "syscalls:sys_enter_madvise", "--filter", f"len_in == {13 * os.sysconf('SC_PAGESIZE')}",
                counted, 13)
    assert counts(text) == {"syscalls:sys_enter_madvise": THREADS}


def test_repeats_give_the_mean_and_its_standard_error(counted):
    """The runs make 100, 200 and 600 calls in each thread. A shell calls getppid() itself."""
    Path("sizes").write_text("100\n200\n600\n")
    own = counts(stat("-j", "-e", GETPPID, "sh", "-c", ":"))[GETPPID]
    flags = ["-r", 3, "-e", GETPPID, "--post", "sed -i 1d sizes", "sh", "-c", f"read n <sizes; exec {counted} $n"]
    [row] = rows(stat("-j", *flags))
    runs = [size * THREADS + own for size in (100, 200, 600)]
    assert value(row) == statistics.mean(runs)
    assert row["variance"] == round(100 * statistics.stdev(runs) / math.sqrt(3) / statistics.mean(runs), 2)


def test_the_table_of_runs_has_their_mean():
    text = stat("-r", 3, "--table", "--null", "true")
    times = [float(time) for time in re.findall(r"^ +([\d.]+) \([-+][\d.]+\) #+$", text, re.MULTILINE)]
    mean = float(re.search(r"([\d.]+) \+- [\d.]+ seconds time elapsed", text)[1])
    assert "'true' (3 runs):" in text and len(times) == 3 and mean == pytest.approx(statistics.mean(times), abs=2e-9)


def test_intervals_add_up_to_the_summary(counted):
    text = stat("-x;", "-I", 10, "--summary", "-e", f"{{{GETPPID},faults}}", "sh", "-c",
                f"for i in 1 2 3; do {counted} 500; sleep 0.02; done")
    lines = [line.split(";") for line in text.splitlines() if GETPPID in line]
    *intervals, summary = [0 if line[1] == "<not counted>" else int(line[1]) for line in lines]
    assert sum(intervals) == summary and summary // 100 == 15 * THREADS and len(intervals) > 1
    times = [float(line[0]) for line in lines[:-1]]
    assert lines[-1][0] == "summary" and times == sorted(times)


def test_an_interval_count_ends_the_workload():
    assert len(rows(stat("-j", "-I", 10, "--interval-count", 3, "-e", "cs", "sleep", 1000))) == 3


def test_the_default_metrics_follow_from_the_counts():
    table = {row["event"]: row for row in rows(stat("-j", "true")) if "event" in row}
    assert list(table)[:4] == ["context-switches", "cpu-migrations", "page-faults", "task-clock"]
    faults = table["page-faults"]
    assert faults["metric-unit"] == "faults/sec  page_faults_per_second"
    assert float(faults["metric-value"]) == pytest.approx(1000 * value(faults) / value(table["task-clock"]), rel=1e-4)

    clock, duration = rows(stat("-j", "-e", "task-clock,duration_time", "-M", "CPUs_utilized", "true"))
    assert float(clock["metric-value"]) == pytest.approx(1e6 * value(clock) / value(duration), abs=1e-5)
    [only] = rows(stat("-j", "--metric-only", "-M", "page_faults_per_second", "true"))
    assert list(only) == ["faults/sec  page_faults_per_second"] and float(*only.values()) > 0


def test_tool_events_agree_with_the_footer():
    text = stat("-e", "duration_time,user_time,system_time,num_cpus_online", sys.executable, "-c", "pass")
    for event, label in ("duration_time", "time elapsed"), ("user_time", "user"), ("system_time", "sys"):
        assert int(re.search(rf"(\d+) +{event}", text)[1]) == int(
            re.search(rf"([\d.]+) seconds {label}", text)[1].replace(".", ""))
    assert re.search(rf" {os.cpu_count()} +num_cpus_online", text)
    assert "only 'ksym stat'" in ksym("record", "-e", "duration_time", "true", status=129).stderr


@pytest.mark.parametrize("flags", [[], ["-r", 2], ["-I", 20]], ids=["once", "repeats", "intervals"])
def test_csv_and_json_have_the_fields_of_perf(flags):
    """Versions of perf differ in their metrics. perf may print no interval for a workload that ends at once."""
    def lines(tool, form):
        workload = "until grep -q faults out; do :; done" if "-I" in flags else ":"
        run(tool, "stat", form, *flags, "-o", "out", "-e", "task-clock,faults", "sh", "-c", workload)
        return [line for line in Path("out").read_text().splitlines() if line[:1] not in "#"][:2]

    ours, theirs = ([[(key, type(field)) for key, field in row.items() if "metric" not in key]
                     for row in rows("\n".join(lines(tool, "-j")))] for tool in (KSYM, "perf"))
    assert len(ours) == 2 and ours == theirs

    time, spread = r"\d+\.\d{9}," * ("-I" in flags), r"\d+\.\d\d%," * ("-r" in flags)
    rest = rf"{spread}\d+,100\.00,[\d.]*,[^,]*"
    for tool in KSYM, "perf":
        clock, faults = lines(tool, "-x,")
        assert re.fullmatch(rf" *{time}(\d+\.\d\d|<not counted>),msec,task-clock,{rest}", clock)
        assert re.fullmatch(rf" *{time}(\d+|<not counted>),,faults,{rest}", faults)


def test_the_text_has_the_layout_of_perf():
    result = ksym("stat", "-e", "task-clock,faults,software/config=99/", "echo", "a b")
    assert result.stdout == "a b\n"
    assert re.fullmatch(r"\n Performance counter stats for 'echo a b':\n\n"
                        r"[ \d]{15}\.\d\d msec task-clock {22} # [ \d]{6}\.\d CPUs  CPUs_utilized {7}\n"
                        r"[ \d]{18}      faults {26} # +\d+\.\d faults/sec  page_faults_per_second\n"
                        r"   <not supported>      software/config=99/ {51}\n\n"
                        r"[ \d]{8}\.\d{9} seconds time elapsed\n\n"
                        r"[ \d]{8}\.\d{9} seconds user\n[ \d]{8}\.\d{9} seconds sys\n\n\n", result.stderr)


def test_a_group_counts_without_its_unsupported_leader(counted):
    found = counts(stat("-j", "-e", f"{{software/config=99/,cs,{GETPPID}}}", counted, 10))
    assert found["software/config=99/"] == "<not supported>" and found[GETPPID] == 10 * THREADS


def test_output_files():
    assert stat("-x,", "-o", "out", "-e", "cs", "true") == ""
    stat("-x,", "-o", "out", "--append", "-e", "faults", "true")
    assert re.fullmatch(r"(# started on .*\n\n\d+,,(cs|faults),.*\n){2}", Path("out").read_text())
    assert list(counts(ksym("stat", "-j", "--log-fd", 1, "-e", "cs", "true").stdout)) == ["cs"]
    assert "/dev/full: No space" in stat("-o", "/dev/full", "true", status=255)
    assert "missing/out" in stat("-o", "missing/out", "touch", "ran", status=255) and not Path("ran").exists()
    assert stat("--quiet", "true") == ""


def test_the_exit_status_is_the_workloads():
    assert "Performance" in stat("sh", "-c", "exit 7", status=7)
    assert "sh: Killed" in stat("-r", 5, "sh", "-c", "echo >>runs; kill -9 $$", status=137)
    assert Path("runs").read_text() == "\n"
    assert "cannot run 'no-such-program'" in stat("no-such-program", status=255)
    assert "Performance" in stat("--timeout", 20, "sleep", 1000, status=128 + signal.SIGTERM)
    assert "No supported events found." in stat("-e", "software/config=99/", "touch", "ran", status=1)
    assert "--pre" in stat("--pre", "false", "touch", "ran", status=255) and not Path("ran").exists()


def test_each_run_has_the_callers_limit_on_descriptors():
    script = f"ulimit -Sn 100; exec {KSYM} stat -r 2 sh -c 'ulimit -Sn; ls /proc/self/fd'"
    assert run("sh", "-c", script).stdout.split() == ["100", "0", "1", "2", "3"] * 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGALRM])
def test_a_signal_prints_the_counts_and_ends_the_workload(number):
    with subprocess.Popen([KSYM, "stat", "-j", "-e", "faults", "sh", "-c", "echo; exec sleep 1000"], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as counter:
        counter.stdout.readline()
        counter.send_signal(number)
        assert counts(counter.communicate(timeout=60)[1])["faults"] > 0 and counter.returncode == -number


TWO_THREADS = """
import os, sys, threading
go = threading.Event()
def work(calls):
    go.wait()
    for _ in range(calls):
        os.getppid()
other = threading.Thread(target=work, args=[300])
other.start()
open(f"/proc/self/task/{other.native_id}/comm", "w").write('a"\\x1b')
print(other.native_id, flush=True)
sys.stdin.readline()
go.set()
work(20)
"""


@pytest.mark.parametrize("whole", [True, False], ids=["process", "thread"])
def test_running_tasks_are_counted_until_they_exit(counted, whole):
    os.mkfifo("ctl")
    os.mkfifo("ack")
    with subprocess.Popen([sys.executable, "-c", TWO_THREADS], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        other = int(target.stdout.readline())
        with subprocess.Popen([KSYM, "stat", "-j", "--per-thread", "-e", GETPPID, "--control", "fifo:ctl,ack",
                               f"-p{target.pid}" if whole else f"-t{other}"], stderr=subprocess.PIPE,
                              text=True) as counter:
            with open("ack") as acks:
                Path("ctl").write_text("ping\n")
                acks.readline()
            target.stdin.close()
            found = {row["thread"]: value(row) for row in rows(counter.communicate(timeout=60)[1])}
    assert found.pop(f'a"\x1b-{other}') == 300 and list(found.values()) == [20] * whole


@pytest.mark.parametrize("writer, reader", [(KSYM, KSYM), (KSYM, "perf"), ("perf", KSYM)], ids=os.path.basename)
def test_recorded_counts_are_read_by_both_tools(counted, writer, reader):
    run(writer, "stat", "record", "-o", "counts.data", "-e", f"task-clock,{GETPPID}", counted, 50)
    report = run(reader, "stat", "report", "-i", "counts.data").stderr
    assert re.search(rf" {50 * THREADS} +{GETPPID}", report) and re.search(r"\.\d\d msec task-clock", report)
    titles, _, calls = (line.split() for line in run(reader, "script", "-i", "counts.data").stdout.splitlines())
    calls = dict(zip(titles, calls))
    assert (calls["CPU"], calls["VAL"], calls["EVENT"]) == ("-1", str(50 * THREADS), GETPPID)


def test_a_report_repeats_the_intervals():
    live = stat("-x,", "record", "-o", "counts.data", "-I", 10, "-e", "task-clock,faults", "sleep", 0.03)
    assert stat("report", "-x,", "-i", "counts.data") == live
    assert "cannot be told apart" in stat("report", "-A", "-i", "counts.data", status=255)


@pytest.mark.parametrize("writer", [KSYM, "perf"], ids=os.path.basename)
def test_counts_pass_through_a_pipe(writer):
    """What the workload prints must stay out of ksym's pipe."""
    piped = run(writer, "stat", "record", "-o", "-", "-e", "faults", "echo" if writer == KSYM else "true", text=False)
    assert re.search(rb"stats for 'pipe':\s+\d+ +faults", stat("report", input=piped.stdout, text=False))
    for reader in KSYM, "perf":
        assert b"faults" in run(reader, "script", "-i", "-", input=piped.stdout, text=False).stdout


@pytest.mark.parametrize("flags, message", [
    ("--table", "needs -r"), ("--per-core", "needs -a or -C"), ("--per-thread", "needs -p"), ("-j -x,", "not both"),
    ("-n -e cs", "--null"), ("-M TopdownL1", "none of the vendors'"), ("--topdown", "does not support"),
    ("--interval-count 2", "need -I"), ("-D x", "not a whole number"), ("--per-die --per-node", "only one")])
def test_flags_that_cannot_be_honoured_are_refused(flags, message):
    assert message in stat(*flags.split(), "true", status=129)
