"""trace on made-up recordings of many architectures, and live without BPF. tests/vm compares it with strace."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.calls import CWD, Calls
from support.programs import KSYM, ksym, need, run
from support.recording import Recording

READ, CLOSE, SIGRETURN, DUP2, GETPID, CLONE, EXECVE, EXIT, FCNTL, OPENAT = 0, 3, 15, 33, 39, 56, 59, 60, 72, 257
CLOEXEC = 0o2000000


def objects(recording, *flags):
    return [json.loads(line) for line in ksym("trace", "--json", "-i", recording.write(), *flags).stdout.splitlines()]


def lines(recording, *flags):
    """Without the times, the thread and the padding."""
    text = ksym("trace", "-i", recording.write(), *flags).stdout
    return [" ".join(line.partition("): ")[2].split()[1:]) for line in text.splitlines()]


def summary(recording, *flags):
    return {row["syscall"]: (row["calls"], row["errors"], row["untimed"], row["total_ns"] // 1000)
            for row in objects(recording, "-s", *flags)}


@pytest.mark.parametrize("machine, word, number, flags, error", [
    ("x86_64", 8, 257, 0o200000, 40), ("i686", 4, 295, 0o200000, 40), ("i686", 8, 257, 0o200000, 40),
    ("x86_64", 8, 0x40000000 + 257, 0o200000, 40), ("aarch64", 8, 56, 0o40000, 40), ("armv7l", 4, 322, 0o40000, 40),
    ("ppc64le", 8, 286, 0o40000, 40), ("s390x", 8, 288, 0o200000, 40), ("riscv64", 8, 56, 0o200000, 40),
    ("loongarch64", 8, 56, 0o200000, 40), ("mips", 4, 4288, 0o200000, 90), ("mips64", 8, 5247, 0o200000, 90),
    ("mips64", 8, 6251, 0o200000, 90), ("mips64", 8, 4288, 0o200000, 90),
])
def test_names_flags_and_errors_are_those_of_the_recorded_architecture(machine, word, number, flags, error):
    recording = Calls(machine, word)
    recording.call(number, CWD, "/loop", flags | CLOEXEC, 0o666, result=-error)
    assert lines(recording) == ['openat(dfd: CWD, filename: "/loop", flags: RDONLY|DIRECTORY|CLOEXEC) '
                                '= -1 ELOOP (Too many levels of symbolic links)']


def test_an_unknown_architecture_gets_no_names():
    recording = Calls("sparc64")
    recording.call(3, 7, result=-40)
    assert lines(recording) == ["syscall_3(arg0: 0x7) = -1 (error 40)"]
    assert "sparc64" in ksym("trace", "-i", "perf.data").stderr


@pytest.mark.parametrize("machine, word, numbers", [
    ("x86_64", 8, range(470)), ("i686", 4, range(470)), ("armv7l", 4, range(470)), ("mips", 4, range(4000, 4470))])
def test_every_call_can_be_shown(machine, word, numbers):
    recording = Calls(machine, word)
    for number in numbers:
        recording.call(number, *[-1] * 6)
    names = [call["syscall"] for call in objects(recording) if call["args"] is not None]
    assert len(set(names)) == len(numbers) and names[462] == "mseal"


def test_the_names_are_those_of_the_kernels_headers():
    header = Path("/usr/include/x86_64-linux-gnu/asm/unistd_32.h")
    if not header.exists():
        pytest.skip("the kernel's headers for x86 are not installed")
    wanted = {int(number): name for name, number in re.findall(r"__NR_(\w+) (\d+)", header.read_text())}
    recording = Calls("i686", 4)
    for number in wanted:
        recording.enter(number)
    assert {call["number"]: call["syscall"] for call in objects(recording) if call["number"] < 472} == {
        number: name for number, name in wanted.items() if number < 472}


@pytest.mark.parametrize("machine, args", [("i686", [1, 2]), ("armv7l", [99, 1, 2])])
def test_an_offset_takes_two_registers_of_a_32_bit_call(machine, args):
    recording = Calls(machine, 4)
    recording.call(180, 3, 0x1000, 8, *args, result=8)
    recording.call(192, 0, 4096, 1, 2, -1, result=0xf7000000)
    assert lines(recording) == [f"pread64(fd: 3, buf: 0x1000, count: 8, pos: {2 << 32 | 1}) = 8",
                                "mmap2(len: 4096, prot: READ, flags: PRIVATE, fd: -1) = 0xf7000000"]


@pytest.mark.parametrize("machine, entry, exit", [("x86_64", 59, 11), ("aarch64", 221, 221)])
@pytest.mark.parametrize("has_entry", [True, False])
def test_a_32_bit_program_and_its_children_have_their_own_table(machine, entry, exit, has_entry):
    recording = Calls(machine)
    if has_entry:
        recording.enter(entry, "/bin/old")
    recording.replace(1, "old")
    recording.map("[vdso]", 0xf7f00000, 0x2000, pid=1, time=recording.tick())
    recording.leave(exit)
    recording.start(2)
    recording.call(20, result=2, tid=2)
    recording.call(6, 9, result=2**32 - 9)
    assert lines(recording) == ['execve(filename: "/bin/old") = 0' if has_entry else "... [continued]: execve()) = 0",
                                "getpid() = 2", "close(fd: 9) = -1 EBADF (Bad file descriptor)"]


def test_calls_that_are_unknown_interrupted_or_never_return_are_counted():
    recording = Calls()
    recording.leave(EXECVE)
    recording.call(1000, result=-38)
    recording.call(READ, result=-512, took=5)
    recording.enter(SIGRETURN)
    recording.leave(-1, -4)
    recording.start(2, pid=1)
    recording.leave(CLONE, tid=2, pid=1)
    recording.enter(EXIT, tid=2, pid=1)
    recording.enter(READ)
    assert summary(recording, "--summary-mode", "total") == {
        "execve": (1, 0, 1, 0), "syscall_1000": (1, 1, 0, 1), "read": (2, 1, 1, 5), "rt_sigreturn": (1, 0, 0, 1),
        "exit": (1, 0, 1, 0)}
    text = ksym("trace", "--errno-summary", "-i", "perf.data").stdout
    assert "   read                   2      1     0.005     0.005     0.005     0.005      0.00%\n" \
           "\t\t\t\tERESTARTSYS: 1\n" in text


def test_the_deviation_of_long_calls_does_not_overflow():
    recording = Calls()
    for seconds in (1000, 3000):
        recording.call(READ, took=seconds * 10**6)
    assert "3000000.000     50.00%" in ksym("trace", "-s", "-i", recording.write()).stdout


def test_a_call_is_not_paired_across_lost_records():
    recording = Calls()
    recording.call(OPENAT, CWD, "/first", result=3)
    recording.enter(READ, 3)
    recording.call(GETPID, tid=2, cpu=1)
    recording.lose(recording.tick(500), cpu=1)
    recording.leave(READ, 77, took=500)
    recording.call(READ, 3, took=4)
    assert summary(recording)["read"] == (2, 0, 1, 4)
    assert lines(recording, "-e", "read") == [
        "read(fd: 3</first>) = ?", "... [continued]: read()) = 77", "read(fd: 3) = 0"]
    assert "1 call has no duration" in ksym("trace", "-s", "-i", "perf.data").stderr


def test_descriptors_follow_dup_fork_exec_and_close():
    recording = Calls()
    recording.call(OPENAT, CWD, "/etc", CLOEXEC, result=3)
    recording.call(OPENAT, 3, "passwd", result=4)
    recording.call(OPENAT, 9, "elsewhere", result=5)
    recording.call(OPENAT, CWD, "/tmp", 0o20200002, result=8)
    recording.call(DUP2, 3, 6, result=6)
    recording.call(FCNTL, 4, 1030, 7, result=7)
    recording.start(2)
    recording.call(CLOSE, 4)
    recording.replace(2, "two")
    for tid in (1, 2):
        for fd in range(3, 9):
            recording.call(READ, fd, tid=tid)
    assert [call.get("paths", {}).get("fd") for call in objects(recording, "-e", "read")] == [
        "/etc", None, None, "/etc", "/etc/passwd", None, None, "/etc/passwd", None, "/etc", None, None]


def test_a_call_that_blocks_is_shown_before_those_of_other_threads():
    recording = Calls()
    recording.start(2)
    recording.enter(READ, 0, 0x10, 1)
    recording.call(GETPID, result=2, tid=2)
    recording.leave(READ, 1, took=1500)
    assert ksym("trace", "-i", recording.write()).stdout.splitlines() == [
        f"     0.000 (         ): one/1 {'read(fd: 0, buf: 0x10, count: 1)':67}...",
        f"     0.001 ( 0.001 ms): one/2 {'getpid()':70}= 2",
        f"     0.000 ( 1.502 ms): one/1 {' ... [continued]: read())':70}= 1"]


def test_a_thread_is_summed_up_under_its_last_name():
    recording = Calls()
    recording.call(GETPID)
    recording.comm(1, "renamed", time=recording.tick())
    recording.call(GETPID)
    assert [(row["comm"], row.get("calls")) for row in objects(recording, "-S")] == [
        ("one", None), ("renamed", None), ("renamed", 2)]
    assert summary(recording, "--comms", "one") == {"getpid": (1, 0, 0, 1)}


def test_a_path_stays_text():
    recording = Calls()
    recording.call(OPENAT, CWD, "a\n\x1b[2J", result=3)
    recording.call(CLOSE, 3)
    assert [line.count(r"a\x0a\x1b[2J") for line in lines(recording)] == [1, 1]


@pytest.mark.parametrize("flags, names", [
    (["-e", "open*,close"], ["openat", "close"]), (["-e", "!open*,close"], ["read", "getpid"]),
    (["--failure"], ["close"]), (["--duration", "0.5"], ["read"]), (["-t", "2"], ["getpid"]),
    (["-C", "1"], ["getpid"]), (["--max-events", "2"], ["openat", "read"]),
    (["--time-range", "0.0005,"], ["close", "getpid"]),
])
def test_filters_choose_both_lines_and_rows(flags, names):
    recording = Calls()
    recording.call(OPENAT, CWD, "/file", result=3)
    recording.call(READ, 3, took=600)
    recording.call(CLOSE, 4, result=-9)
    recording.call(GETPID, tid=2, cpu=1)
    rows = objects(recording, "-S", *flags)
    assert [row["syscall"] for row in rows if "table" not in row] == names
    assert {row["syscall"] for row in rows if "table" in row} == set(names)


def test_missing_events_are_named():
    assert re.search(r"clock.data: .*raw_syscalls:sys_enter.*'ksym trace record'",
                     ksym("trace", "-i", Recording().write("clock.data"), status=255).stderr)
    assert "no event sched:sched_switch" in ksym("trace", "-e", "sched:sched_switch", "-i", Calls().write(),
                                                 status=255).stderr


@pytest.mark.parametrize("flags, message", [
    (["-e", "opne"], "'opne' is neither"), (["-e", "read", "-e", "!write"], "not both"), (["-a"], "live"),
    (["true"], "not both"), (["--summary-mode", "cgroup"], "cgroup"), (["--duration", "-1"], "--duration"),
])
def test_mistakes_are_named(flags, message):
    assert message in ksym("trace", "-i", Calls().write(), *flags, status=129).stderr


def test_the_output_does_not_replace_the_recording():
    ksym("trace", "-i", Calls().write(), "-o", "perf.data", status=255)
    assert Path("perf.data").stat().st_size


@pytest.fixture
def live():
    need("perf")
    if run("perf", "stat", "-e", "raw_syscalls:sys_enter", "true", status=None).returncode:
        pytest.skip("this user may not open tracepoints")
    return ["trace", "--no-paths"]


def test_a_live_trace_leaves_the_workload_its_output_and_status(live):
    result = ksym(*live, "-e", "write,exit_group", "sh", "-c", "echo hello; exit 3", status=3)
    assert result.stdout == "hello\n"
    assert re.fullmatch(r".* write\(fd: 1, buf: \w+, count: 6\) += 6\n.* exit_group\(error_code: 3\) += \?\n",
                        result.stderr)
    assert ksym(*live, "missing-program", status=255).stderr.count("\n") == 1


def test_a_live_call_has_its_callers(live):
    Path("nap.c").write_text("#include <unistd.h>\nvoid nap(void) { usleep(30000); }\nint main(void) { nap(); }\n")
    run("gcc", "-o", "nap", "nap.c")
    ksym(*live, "--json", "-o", "calls", "-e", "*sleep", "--duration", "30", "--call-graph", "dwarf", "./nap")
    stack = [frame["symbol"] for frame in json.loads(Path("calls").read_text())["stack"]]
    assert stack[stack.index("nap") + 1] == "main"


def test_tracepoints_and_faults_come_among_the_calls(live):
    text = ksym(*live, "-e", "exit_group,sched:sched_process_exit", "-F", "min", "true").stderr
    assert re.search(r"minfault \[\w+\+0x\w+\] => 0x\w+\n", text)
    assert re.search(r"exit_group\(.*\n(.*minfault.*\n)*.*sched_process_exit\(comm=true", text)


def test_a_blocked_call_is_shown_while_it_blocks_and_a_signal_ends_the_trace(live):
    with subprocess.Popen([KSYM, *live, "-S", "-e", "pause", "-o", "calls", sys.executable, "-c",
                           "import signal; signal.pause()"]) as tracer:
        try:
            for _ in range(600):
                if Path("calls").exists() and Path("calls").read_text():
                    break
                time.sleep(0.1)
            assert re.search(r"pause\(\) +\.\.\.\n$", Path("calls").read_text())
        finally:
            tracer.send_signal(signal.SIGINT)
    assert tracer.returncode == 0 and re.search(r"\n   pause +1 ", Path("calls").read_text())


def test_an_exec_on_powerpc_may_return_as_call_0():
    recording = Calls("ppc64le")
    recording.replace(1, "two")
    recording.leave(0)
    assert [call["syscall"] for call in objects(recording)] == ["execve"]


@pytest.mark.parametrize("command, paths", [(0x5451, None), (0x80086601, {"fd": "/a"})])
def test_only_fioclex_closes_a_descriptor_on_exec(command, paths):
    recording = Calls()
    recording.call(OPENAT, CWD, "/a", result=3)
    recording.call(16, 3, command)
    recording.replace(1, "two")
    recording.call(READ, 3)
    assert objects(recording)[-1].get("paths") == paths


def test_no_call_is_paired_across_a_pause(live):
    def control(command):
        Path("commands").write_text(f"{command}\n")
        with open("acks") as acks:
            assert acks.readline().strip("\0") == "ack\n"

    def start_next_read():
        print("line", file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "line\n"
        while not Path(f"/proc/{pid}/stat").read_text().startswith(f"{pid} (cat) S"):
            time.sleep(0.01)

    run("mkfifo", "commands", "acks")
    words = [KSYM, "trace", "record", "--no-paths", "-o", "perf.data", "--control", "fifo:commands,acks"]
    with subprocess.Popen([*words, "sh", "-c", "echo $$; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as recorder:
        pid = int(recorder.stdout.readline())
        start_next_read()
        control("disable")
        start_next_read()
        control("enable")
    result = ksym("trace", "--json", "-e", "read", "-i", "perf.data")
    calls = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(call["result"], call["duration_ns"]) for call in calls[-2:]] == [(None, None), (0, None)]
    assert "lost" not in run("perf", "script", "-i", "perf.data").stderr.lower()
