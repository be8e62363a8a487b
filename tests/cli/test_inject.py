"""ksym inject: faithful copies, build ids and snapshots."""

import json
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support.programs import ksym, need_sampling, run
from support.recorder import build_busy
from support.recording import record

NAMES = ["script", "--no-inline", "-F", "time,ip,sym,symoff,dso"]


def test_unknown_records_and_features_survive_files_and_pipes(toy):
    recording = toy.recording()
    trace = record(71, 0, (16).to_bytes(8, "little") + bytes(32)) + b"some trace bytes"
    strangers = record(50, 0, b"a new kernel's..") + record(200, 0, b"a new perf's....") + trace
    recording.records.append(strangers)
    recording.features[60] = b"a new feature..."
    recording.sample(toy.address["vfs_read"], time=1000)
    recording.write("perf.data")

    pipe = ksym("inject", text=False).stdout
    ksym("inject", "-i", "-", "-o", "copy.data", input=pipe, text=False)
    with open("copy.data") as copy:
        ksym("inject", "-o", "again.data", stdin=copy)

    assert Path("again.data").read_bytes() == Path("copy.data").read_bytes()
    for data in (pipe, Path("copy.data").read_bytes()):
        assert data.count(strangers) == 1 and b"a new feature..." in data
    assert "vfs_read" in ksym(*NAMES, "-i", "copy.data", "--vmlinux", toy / "vmlinux").stdout


def test_the_copy_is_as_old_as_its_recording(toy):
    os.utime(toy.recording().write("perf.data"), (0, 1_000_000_000))
    ksym("inject", "-o", "copy.data")
    assert Path("copy.data").stat().st_mtime == 1_000_000_000


@pytest.mark.parametrize("output", ["perf.data", "link", "-"])
def test_the_input_is_never_overwritten(toy, output):
    original = toy.recording().write("perf.data").read_bytes()
    os.symlink("perf.data", "link")
    with open("perf.data", "a") as appended:
        assert "would overwrite" in ksym("inject", "-o", output, stdout=appended, status=255).stderr
    assert Path("perf.data").read_bytes() == original


def test_a_symbol_file_is_never_overwritten(toy):
    original = (toy / "proc/kallsyms").read_text()
    Path("kallsyms").write_text(original)
    flags = ["--snapshot", "-i", toy / "perf.data", "--kallsyms", "kallsyms", "-o", "kallsyms"]
    assert "would overwrite" in ksym("inject", *flags, status=255).stderr
    assert Path("kallsyms").read_text() == original


def test_a_signal_leaves_no_part_of_the_copy(toy):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    ksym("inject", "-i", toy / "perf.data", "-o", "copy.data", preexec_fn=limit_file_size, status=-signal.SIGXFSZ)
    assert os.listdir() == ["home"]


def test_a_failed_write_leaves_the_old_output(toy):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))

    Path("copy.data").write_text("old")
    result = ksym("inject", "-i", toy / "perf.data", "-o", "copy.data", preexec_fn=limit_file_size, status=1)
    assert "copy.data: File too large" in result.stderr
    assert sorted(os.listdir()) == ["copy.data", "home"] and Path("copy.data").read_text() == "old"


@pytest.mark.parametrize("flag, file, trust", [("--vmlinux", "vmlinux", "verified"),
                                               ("--kallsyms", "proc/kallsyms", "unrefuted")])
def test_a_snapshot_keeps_the_names_and_their_verdict(toy, flag, file, trust):
    # A copy, as the files around the original would verify it.
    given = ["-i", toy / "perf.data", flag, shutil.copy(toy / file, "copy")]
    ksym("inject", "--snapshot", *given, "-o", "perf.data")

    assert ksym(*NAMES).stdout == ksym(*NAMES, *given).stdout
    answer = json.loads(ksym("resolve", "--json", "-i", "perf.data", hex(toy.address["vfs_read"])).stdout)
    assert answer["symbol"] == "vfs_read" and trust in answer.values()


def test_a_rejected_file_makes_no_snapshot(toy):
    recording = toy.recording()
    recording.features.pop(2)
    recording.build_id("[kernel.kallsyms]", "ab" * 20)
    recording.sample(toy.address["vfs_read"], time=1000)
    recording.write("perf.data")

    result = ksym("inject", "--snapshot", "--vmlinux", toy / "vmlinux", "-o", "copy.data", status=255)
    assert "no kernel symbols to add" in result.stderr and not Path("copy.data").exists()


def test_a_file_taken_on_trust_gives_no_build_id(toy):
    recording = toy.recording()
    recording.features.pop(2)
    recording.sample(toy.address["vfs_read"], time=1000)
    recording.write("perf.data")

    ksym("inject", "-b", "--vmlinux", toy / "vmlinux", "-o", "copy.data")
    assert bytes.fromhex(toy.build_id) not in Path("copy.data").read_bytes()


def test_a_pipe_of_perfs_outlives_its_program(tmp_path):
    need_sampling()
    busy = build_busy(tmp_path)
    pipe = run("perf", "record", "-e", "cpu-clock", "-o", "-", "sh", "-c", f"{busy} 200 >/dev/null", text=False).stdout
    for flag, output in (("-b", "hit.data"), ("--buildid-all", "all.data"), ("--snapshot", "snapshot.data")):
        ksym("inject", flag, "-o", output, input=pipe, text=False)
    hit, everything = (set(run("perf", "buildid-list", "-i", name).stdout.splitlines())
                       for name in ("hit.data", "all.data"))
    build_id = run("perf", "buildid-list", "-i", busy).stdout.strip()
    busy.unlink()

    assert f"{build_id} {busy}" in hit and hit <= everything
    assert any(line.endswith(" [kernel.kallsyms]") for line in everything)
    assert "busy_loop" in run("perf", "report", "--stdio", "-i", "hit.data").stdout
    assert "busy_loop" in ksym("report", "-i", "snapshot.data", "--buildid-dir", "no-cache").stdout
