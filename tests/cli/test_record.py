"""What `ksym record` writes, by perf's reading and by ksym's."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.programs import KSYM, ksym, need, need_sampling, run
from support.recorder import (COMPRESSED, PIECE, ROUND, SAMPLE, assert_all_named, build_busy, captured, count_unlisted,
                              count_samples, record, recording, records, so_far, started, symbols, wait_until)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    need_sampling()
    return build_busy(tmp_path_factory.mktemp("busy"))


def perf(*args, **options):
    result = run("perf", *args, **options)
    assert result.stderr == ""
    return result.stdout


def interrupt(recorder):
    recorder.send_signal(signal.SIGINT)
    stderr = recorder.stderr.read()
    assert recorder.wait(60) == -signal.SIGINT
    return stderr


def attributes(path="perf.data"):
    return perf("evlist", "-v", "-i", path)


@pytest.mark.parametrize("flags", [[], ["-z"], ["-o", "-"], ["-z=3", "-o", "-"], ["--call-graph", "dwarf,512"]])
def test_perf_reads_the_same_samples_without_a_warning(busy, flags):
    with open("piped", "wb") as piped:
        count = captured(record(*flags, busy, 100, stdout=piped).stderr)
    path = "piped" if "-" in flags else "perf.data"
    with open(path, "rb") as source:
        rows = perf("script", "-G", "-F", "ip,sym,dso", "-i", "-" if "-" in flags else path, stdin=source)
    assert len(rows.splitlines()) == count == sum(symbols(path).values()) > 50
    assert rows.count(" busy_loop (") == symbols(path)["busy_loop", str(busy)] > 0
    assert "[unknown] ([kernel" not in rows and rows.count("([unknown])") == count_unlisted(path)
    assert_all_named(path)


def test_the_last_two_lines_and_the_file_are_as_perfs(busy):
    lines = record(busy, 20).stderr.splitlines()
    assert re.fullmatch(r"\[ perf record: Woken up \d+ times to write data \]", lines[-2])
    assert f" {os.path.getsize('perf.data') / 2**20:.3f} MB perf.data (" in lines[-1]
    assert os.stat("perf.data").st_mode & 0o777 == 0o600
    assert f"record {busy} 20" in perf("report", "--header-only")
    first = Path("perf.data").read_bytes()
    assert record("-q", "true").stderr == ""
    assert Path("perf.data.old").read_bytes() == first
    assert sorted(os.listdir()) == ["home", "perf.data", "perf.data.old"]


@pytest.mark.parametrize("flags", [[], ["-o", "/dev/stdout"]])
def test_a_pipe_on_standard_output_gets_the_recording_and_nothing_else(busy, flags):
    result = ksym("record", *flags, busy, 30, text=False)
    assert b"running\n" in result.stderr and not os.path.exists("perf.data")
    rows = ksym("script", "-F", "comm", input=result.stdout, text=False).stdout
    assert len(rows.splitlines()) == captured(result.stderr.decode())


def test_the_snapshot_is_never_compressed_and_comes_before_any_round(busy):
    record("-z", busy, 250)
    kinds = [kind for kind, _ in records("perf.data")]
    assert SAMPLE not in kinds and COMPRESSED in kinds
    assert sum(len(data) for kind, data in records("perf.data") if kind == PIECE) > 100_000
    later = list(records("perf.data"))[kinds.index(ROUND):]
    assert not [data for kind, data in later if kind == PIECE and int.from_bytes(data[16:20], sys.byteorder) == 1]


@pytest.mark.parametrize("flags, wanted", [
    ("-F99", r"sample_freq }: 99, .*PERIOD"),
    ("-c 100000", r"}: 100000, sample_type: IP\|TID\|TIME,"),
    ("--call-graph dwarf,64000 -g", r"STACK_USER.*sample_stack_user: 64000"),
    ("--call-graph fp,7", r"CALLCHAIN.*sample_max_stack: 7"),
    ("-RT -k mono", r"CPU\|PERIOD\|RAW.*use_clockid: 1.*clockid: 1"),
    ("-dW --phys-data --sample-cpu", r"ADDR\|CPU\|PERIOD\|DATA_SRC\|PHYS_ADDR\|WEIGHT_STRUCT.*mmap_data: 1"),
    ("-e task-clock:u,cs:k", r"task-clock:u: .*exclude_kernel: 1.*\ncs:k: .*exclude_user: 1"),
    ("-e {cpu-clock,faults}:S", r"READ.*GROUP.*\nfaults: (?!.*freq)"),
    ("-i -m 129 --switch-events", r"^(?!.*inherit).*context_switch: 1"),
])
def test_flags_reach_the_kernel(busy, flags, wanted):
    record(*flags.split(), busy, 30)
    assert re.search(wanted, attributes())
    perf("report", "--stdio")


def test_tracepoints_with_a_filter_in_a_file_and_a_pipe(busy):
    flags = ["-e", "sched:sched_process_e*", "--filter", "common_pid > 0", "-e", "sched:sched_process_fork",
             "--filter", "child_pid < 0", "sh", "-c", f"{busy} 1; true"]
    if record("--dry-run", *flags, status=None).returncode:
        pytest.skip("this user has no tracepoints")
    record(*flags)
    rows = perf("script", "-F", "trace:event,trace")
    assert f"filename={busy} " in rows and rows.count("sched_process_exit") == 2 and "fork" not in rows
    assert ksym("script", "-F", "event,trace").stdout.split() == rows.split()
    piped = ksym("record", *flags, text=False).stdout
    assert f"filename={busy} ".encode() in run("perf", "script", input=piped, text=False).stdout
    assert "refuses the filter" in record("-e", "sched:sched_switch", "--filter", "no", "true", status=255).stderr


@pytest.mark.parametrize("flag, threads", [("-p", 2), ("-t", 1)])
def test_a_process_that_was_already_running(busy, flag, threads):
    with started(busy, 60_000, 2, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with recording(flag, target.pid) as recorder:
            wait_until(lambda: count_samples() > 600 and len(set(so_far("tid").split())) >= threads)
            target.kill()
            assert recorder.wait(60) == 0
    assert symbols()["busy_loop", str(busy)] > 0
    assert_all_named()
    rows = set(perf("script", "-F", "comm,tid").splitlines())
    assert len(rows) == threads and all(row.split()[0] == "busy" for row in rows)


def test_a_delay_leaves_out_the_start_but_not_its_maps(busy):
    with recording("-D", "50", "--", busy, 600_000) as recorder:
        wait_until(lambda: "busy_loop" in so_far("ip,sym"))
        assert "Events disabled\nEvents enabled\n" in interrupt(recorder)
    assert symbols()["busy_loop", str(busy)] > 0
    assert captured(record("-D", "60000", busy, 20).stderr) == 0


def test_control_commands_start_and_stop_the_sampling(busy):
    os.mkfifo("commands")
    os.mkfifo("acks")
    with recording("-D", "-1", "--control", "fifo:commands,acks", busy, 60_000) as recorder, \
            open("commands", "wb", buffering=0) as commands, open("acks", "rb", buffering=0) as acks:
        def tell(command):
            commands.write(command + b"\n")
            assert acks.read(5) == b"ack\n\0"

        tell(b"ping")
        assert count_samples() == 0
        tell(b"enable")
        wait_until(count_samples)
        tell(b"stop")
        assert recorder.wait(60) == 0


def test_build_ids_of_the_kernel_and_of_files_that_were_hit(busy):
    idle = shutil.copy(shutil.which("env"), "idle")
    record("-e", "cpu-clock", "sh", "-c", f"exec {busy} 100")
    listed = dict(reversed(row.split()) for row in perf("buildid-list").splitlines())
    assert listed["[kernel.kallsyms]"] == perf("buildid-list", "-k").strip()
    assert listed[str(busy)] == perf("buildid-list", "-i", busy).strip()
    entry = Path("home/.debug/.build-id", listed[str(busy)][:2], listed[str(busy)][2:])
    assert (entry / "elf").read_bytes() == busy.read_bytes()

    shutil.rmtree("home/.debug")
    for flags, has_idle in (["-N"], False), (["-N", "--buildid-all"], True):
        record(*flags, "-c", 10**9, f"./{idle}", "true")
        assert ("/idle" in ksym("buildid-list").stdout) == has_idle
    record("-B", busy, 20)
    assert not os.path.exists("home/.debug")


def test_a_file_that_exists_only_in_a_container_is_kept(busy):
    need("unshare")
    os.mkdir("inside")
    if run("unshare", "-m", "mount", "-t", "tmpfs", "none", "inside", status=None).returncode:
        pytest.skip("this user may not make a mount namespace")
    script = f"mount -t tmpfs none inside && cp {busy} inside/hidden && inside/hidden 600000"
    with recording("unshare", "-m", "-p", "-f", "sh", "-c", script) as recorder:
        wait_until(lambda: list(Path("home/.debug").glob("**/inside/hidden/*/elf")) and "busy_loop" in so_far("ip,sym"))
        recorder.send_signal(signal.SIGINT)
        while "Captured" not in (recorder.stderr.readline() or pytest.fail("it did not finish")):
            pass
    assert not os.listdir("inside")
    assert symbols()["busy_loop", os.path.abspath("inside/hidden")] > 0


def test_a_self_contained_file_needs_no_binaries(busy):
    gone = os.path.abspath(shutil.copy(busy, "gone"))
    record("-N", "-o", "plain", gone, 30)
    record("-N", "-z", "--self-contained", gone, 30)
    os.remove(gone)
    assert symbols("plain")["busy_loop", gone] == 0
    assert symbols()["busy_loop", gone] > 0
    perf("script")


def test_each_guests_snapshot_is_stored(busy):
    kallsyms = "ffffffff81000000 T _text\nffffffff81000040 T guest_work\nffffffff81001000 T _etext\n"
    os.makedirs("guests/4242/proc")
    os.makedirs("guests/77")
    Path("guests/4242/proc/kallsyms").write_text(kallsyms)
    stderr = ksym("kvm", "--host", "--guestmount", "guests", "record", busy, 20).stderr
    assert "will lack guest 77's symbols" in stderr
    assert "exclude_guest" not in attributes("perf.data.kvm")
    maps = perf("report", "-D", "-i", "perf.data.kvm")
    assert "MMAP 4242/0: [0xffffffff81000000(0x1000) @ 0xffffffff81000000]: x [guest.kernel.kallsyms.4242]_text" in maps

    Path("kallsyms").write_text(kallsyms)
    ksym("kvm", "--guestkallsyms", "kallsyms", "record", "true")
    assert "exclude_host: 1" in attributes("perf.data.guest")
    assert "[guest.kernel.kallsyms]_text" in perf("report", "-D", "-i", "perf.data.guest")


def test_each_switched_file_stands_alone(busy):
    def dumps():
        return sorted(Path().glob("perf.data.2*"))

    with recording("--switch-output", "sh", "-c", f"{busy} 60000; true") as recorder:
        for number in (1, 2, 3):
            wait_until(lambda: count_samples() > 300)
            recorder.send_signal(signal.SIGUSR2 if number < 3 else signal.SIGINT)
            wait_until(lambda: len(dumps()) == number)
        recorder.wait(60)
        os.killpg(recorder.pid, signal.SIGKILL)
        stderr = recorder.stderr.read()
    assert re.findall(r"\[ perf record: Dump (\S+) \]", stderr) == [str(path) for path in dumps()]
    assert sum(map(count_samples, dumps())) == captured(stderr) and not os.path.exists("perf.data")
    for path in dumps():
        assert symbols(path)["busy_loop", str(busy)] > 0
        assert_all_named(path)
        assert " busy" in perf("script", "-i", path, "-F", "comm")
        assert sum(len(data) for kind, data in records(path) if kind == PIECE) > 100_000


def test_switching_by_size_keeps_only_the_last_files(busy):
    with recording("--switch-output=1K", "--switch-max-files", 2, busy, 600_000) as recorder:
        stderr = ""
        while stderr.count("Dump") < 3:
            stderr += recorder.stderr.readline() or pytest.fail(stderr)
        stderr += interrupt(recorder)
    assert [str(path) for path in sorted(Path().glob("perf.data*"))] == re.findall(r"Dump (\S+)", stderr)[-2:]


def test_a_size_limit_ends_the_recording(busy):
    assert "--max-size" in record("--max-size", "1K", busy, 60_000).stderr
    perf("report", "--header-only")


def test_lost_samples_are_counted_with_advice(busy):
    stderr = record("-m", 1, "--call-graph", "dwarf,512", "sh", "-c",
                    f"kill -STOP $PPID; {busy} 100; kill -CONT $PPID").stderr
    lost = int(re.search(r"lost (\d+) samples \([\d.]+%\).* try -m 2M", stderr)[1])
    assert lost > 20
    assert sum(map(int, re.findall(r"LOST lost (\d+)", run("perf", "script", "--show-lost-events").stdout))) == lost


@pytest.mark.parametrize("flags, message", [
    ("--aux-sample", "--aux-sample: ksym does not support"),
    ("--no-timestamp", "always records"),
    ("-F 9 -c 9", "not both"),
    ("-F 0", "must not be 0"),
    ("-m 3X", "not a whole number"),
    ("-k sundial", "none of monotonic"),
    ("--call-graph dwarf,99999", "above the limit"),
    ("--filter x", "must follow"),
    ("--switch-output=often", "a size such as"),
    ("-D 20-10", "must rise"),
    ("-z=23", "above the limit"),
    ("-G x -p 1", "cannot go with"),
])
def test_a_mistake_in_the_flags(flags, message):
    assert message in record(*flags.split(), "true", status=129).stderr
    assert os.listdir() == ["home"]


@pytest.mark.parametrize("flags", ["-e cs -G a", "-G a -e cs,faults", "-e cs -G a -e faults", "-e cs,faults -G a,b"])
def test_cgroups_come_before_or_after_their_events(flags):
    record("--dry-run", *flags.split())
    assert "more cgroups" in record("--dry-run", *flags.split(), "-G", "c,d,e", status=129).stderr


def test_list_shows_what_record_takes():
    rows = ksym("list").stdout
    assert re.search(r"^  context-switches OR cs +\[Software event\]$", rows, re.MULTILINE)
    assert ksym("list", "--raw-dump", "*-clock").stdout == "cpu-clock task-clock\n"
    assert "Tracepoint" not in ksym("list", "sw").stdout
    names = ksym("list", "--raw-dump", "hw", "sw", "cache", "sched:*").stdout.split()
    run(KSYM, "record", "--dry-run", "-o", "unused", "-e", ",".join(names))


def test_list_has_perfs_tracepoints():
    need_sampling()
    ours = set(ksym("list", "--raw-dump", "tracepoint").stdout.split())
    assert ours == set(run("perf", "list", "--raw-dump", "tracepoint").stdout.split())


def test_a_self_contained_file_keeps_the_names_of_generated_code(busy):
    if os.uname().machine != "x86_64":
        pytest.skip("the generated code is for x86-64")
    program = """if True:
        import ctypes, mmap, os
        page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
        page.write(bytes.fromhex("b9 00000008 ff c9 75 fc c3"))  # count down from 2**27
        start = ctypes.addressof(ctypes.c_char.from_buffer(page))
        ctypes.CFUNCTYPE(None)(start)()
        with open(f"/tmp/perf-{os.getpid()}.map", "w") as names:
            print(f"{start:x} a count_down", file=names)
            print(f"{start + 1:x} 2 count_down", file=names)  # covers a part of the first line
        print(names.name)"""
    names = ksym("record", "--self-contained", "-o", "perf.data", "python3", "-c", program).stdout.strip()
    os.remove(names)
    assert symbols()["count_down", names] > 0
    offsets = set(re.findall(r"count_down\+(\w+)", ksym("script", "-F", "ip,sym,symoff").stdout))
    assert offsets & {"0x5", "0x7"} and offsets <= {"0x0", "0x5", "0x7", "0x9"}
