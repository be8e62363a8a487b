"""However a recording ends, or fails to begin, nothing is lost."""

import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.programs import KSYM, need, need_sampling, run
from support.recorder import (assert_all_named, build_busy, captured, count_samples, record, recording, so_far,
                              symbols, wait_until)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    need_sampling()
    return build_busy(tmp_path_factory.mktemp("busy"))


def test_the_status_is_the_workloads(busy):
    record("sh", "-c", "exit 7", status=7)
    record("sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
    assert run("perf", "report", "--header-only").stderr == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_file_and_ends_the_workload(busy, number):
    with recording(busy, 600_000) as recorder:
        wait_until(count_samples)
        recorder.send_signal(number)
        stderr = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == -number
    result = run("perf", "script", "-F", "comm")
    assert result.stderr == "" and len(result.stdout.splitlines()) == captured(stderr)


def test_even_rare_samples_reach_the_file_while_it_runs(busy):
    with recording("-F", 10, busy, 600_000):
        wait_until(count_samples)


@pytest.mark.parametrize("seed", range(6))
def test_sigkill_at_any_moment_leaves_every_sample_with_its_name(busy, seed):
    compressed = seed % 3 == 2
    with recording("-g", *["-z"] * compressed, busy, 600_000) as recorder:
        wait_until(lambda: "busy_loop" in so_far("ip,sym"))
        time.sleep(random.Random(seed).uniform(0, 0.3))
        recorder.kill()
        recorder.wait()
    counts = symbols()
    assert_all_named()
    assert compressed or sum(counts.values()) == count_samples()
    assert counts["busy_loop", str(busy)] > 0


@pytest.mark.parametrize("words, status, message", [
    (["no-such-program"], 255, "cannot run 'no-such-program': No such file"),
    (["/"], 255, "cannot run '/'"),
    (["-e", "cylces", "true"], 129, "event 'cylces'"),
    (["-e", "cpu-clock/max-stack=60000/", "true"], 255, "perf_event_max_stack"),
    (["-p", "2147483000"], 255, "there is no process"),
    (["-C", "60000", "true"], 255, "CPU 60000 is offline"),
])
def test_a_mistake_leaves_earlier_recordings_alone(busy, words, status, message):
    earlier = {"perf.data": "new", "perf.data.old": "old"}
    for name, text in earlier.items():
        Path(name).write_text(text)
    assert message in record(*words, status=status).stderr
    assert {path.name: path.read_text() for path in Path().glob("perf*")} == earlier


def test_the_workload_does_not_run_if_the_output_cannot_be_made(busy):
    os.makedirs("folder/mine")
    assert "No such file" in record("-o", "missing/out", "touch", "ran", status=255).stderr
    assert "not a recording" in record("-o", "folder", "touch", "ran", status=255).stderr
    assert not os.path.exists("ran") and os.path.isdir("folder/mine")


def test_a_device_or_an_empty_file_is_written_in_place(busy):
    os.symlink("/dev/null", "null")
    record("-o", "null", "true")
    with open("held", "w+b") as held:
        record("-o", "held", "true")
        assert held.read(8) == b"PERFILE2" and os.stat("held").st_mode & 0o777 == 0o600
    assert sorted(os.listdir()) == ["held", "home", "null"] and os.path.islink("null")


def test_a_link_to_nothing_is_followed_and_one_to_a_recording_is_rotated(busy):
    os.mkdir("disk")
    os.symlink("disk/big.data", "perf.data")
    record("true")
    first = Path("disk/big.data").read_bytes()
    assert first.startswith(b"PERFILE2") and os.path.islink("perf.data") and not os.path.lexists("perf.data.old")
    record("true")
    assert Path("perf.data.old").read_bytes() == first != Path("perf.data").read_bytes()


@pytest.mark.parametrize("flag", ["--switch-output", "--timestamp-filename", "--kcore"])
def test_a_descriptor_cannot_be_renamed(busy, flag):
    result = run("sh", "-c", f"{KSYM} record {flag} -o /dev/fd/3 touch ran 3>out", status=255)
    assert "need a file" in result.stderr and not os.path.exists("ran")


def test_a_reader_that_leaves_ends_it_silently(busy):
    with recording("-q", busy, 600_000, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.buffer.read(100)
        recorder.stdout.close()
        assert recorder.wait(60) == -signal.SIGPIPE
        assert "ksym" not in recorder.stderr.read()


def test_a_full_disk_keeps_what_reached_it(busy):
    need("unshare")
    os.mkdir("disk")
    if run("unshare", "-m", "mount", "-t", "tmpfs", "none", "disk", status=None).returncode:
        pytest.skip("this user may not make a mount namespace")
    record("-o", "empty", "true")
    script = f"""mount -t tmpfs -o size={os.path.getsize("empty") + 100_000} none disk
        {KSYM} record -g -o disk/perf.data {busy} 600000; status=$?
        cp disk/perf.data . && exit $status"""
    stderr = run("unshare", "-m", "sh", "-c", script, status=255).stderr
    assert "disk/perf.data: No space left on device" in stderr
    counts = symbols()
    assert sum(counts.values()) == count_samples() > 100 and counts["busy_loop", str(busy)] > 0
    assert_all_named()


def test_an_unprivileged_user_is_told_what_is_missing(busy):
    if os.geteuid() or Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("this takes root, and kernel.perf_event_paranoid=2")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 65534, 65534)
        for program in (KSYM, busy):
            shutil.copy(program, folder)
        options = dict(user=65534, group=65534, extra_groups=[], cwd=folder, stdout=subprocess.DEVNULL,
                       env={**os.environ, "HOME": folder})
        stderr = run("./ksym", "record", "./busy", 50, **options).stderr
        assert re.search(r"perf_event_paranoid is 2 .*CAP_PERFMON.* lack all kernel code.*\n *sudo sysctl", stderr)
        counts = symbols(f"{folder}/perf.data", "-f")
        assert counts["busy_loop", f"{folder}/busy"] > 0
        assert "[kernel.kallsyms]" not in {dso for _, dso in counts}
        for flags in (["-g"], ["--call-graph", "dwarf"], ["-g", "-e", "cpu-clock:u"]):
            run("./ksym", "record", *flags, "./busy", 50, **options)
            assert ";busy_loop" in run(KSYM, "export", "--format", "folded", "-f", "-i", f"{folder}/perf.data").stdout
        os.chown(f"{folder}/perf.data", 0, 0)
        assert "use sudo" in run("./ksym", "report", status=255, **options).stderr
        stderr = run("./ksym", "record", "-e", "cs:k", "true", status=255, **options).stderr
        assert "sudo sysctl kernel.perf_event_paranoid=1" in stderr


@pytest.mark.parametrize("second", ["perf.data", "./perf.data", "perf.data.old"])
def test_a_recording_that_is_being_written_is_not_rotated_away(busy, second):
    with recording("-e", "cpu-clock", busy, 600_000) as first:
        wait_until(count_samples)
        assert "still writing" in record("-o", second, "touch", "ran", status=255).stderr
        assert not Path("ran").exists() and not Path("perf.data.old").exists()
        record("-o", "other.data", "true")
        first.kill()
        first.wait()
        record("true")
    assert count_samples("perf.data.old")


@pytest.mark.parametrize("command", [
    "record -o - true >out", "record -o /dev/fd/3 true 3>out", "record -o /dev/fd/3 true 3>>used; mv used out",
    "inject -b -o - >out", "inject -b -o /dev/fd/3 3>out",
])
def test_a_redirected_recording_is_private(busy, command):
    record("true")
    run("sh", "-c", f"umask 022; echo >used; {KSYM} {command}", stdout=subprocess.DEVNULL)
    assert Path("out").stat().st_size > 1000 and Path("out").stat().st_mode & 0o777 == 0o600
