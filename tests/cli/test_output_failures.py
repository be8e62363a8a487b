"""Every command ends with status 1 when its output is full, and by SIGPIPE when nobody reads it."""

import os
import resource
import signal
from pathlib import Path

import pytest

from support.programs import ksym, need_sampling
from support.recording import USER, Recording

COMMANDS = [
    "--help", "--version", "help report", "report --help", "list", "script {data}", "script -D {data}",
    "script --header-only {data}", "report --stdio {data}", "report --stats {data}", "report --header-only {data}",
    "annotate --stdio {data} -k {toy}/vmlinux", "diff {toy}/perf.data {toy}/perf.data", "explain {data}",
    "explain --json {data}", "kvm --guest report --stdio -i {toy}/guest.data", "buildid-list {data}",
    "resolve -k {toy}/vmlinux schedule", "resolve -k {toy}/vmlinux", "decode -k {toy}/vmlinux",
    "probe -k {toy}/vmlinux -F", "probe -k {toy}/vmlinux -D schedule", "probe -k {toy}/vmlinux -L vfs_read",
    "flamegraph {data} -o -", "data convert {data} --to-json -", "buildid-cache -M {toy}/perf.data",
    *(f"export {{data}} --format {name}" for name in ("folded", "pprof", "firefox", "json")),
]
WRITERS = ["flamegraph {data} -o", "export {data} --format folded -o", "data convert -f {data} --to-json"]


def words(command, toy):
    return command.format(toy=toy.folder, data=f"-i {toy / 'perf.data'} --kallsyms {toy / 'proc/kallsyms'}").split()


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("command", COMMANDS)
def test_standard_output(command, toy, closed_pipe):
    args = words(command, toy)
    if args[0].startswith("buildid"):
        args = [word for word in args if "kallsyms" not in word]
    with open("/dev/full", "w") as full:
        said = ksym(*args, input="schedule\n", stdout=full, status=1).stderr
    assert said.count("standard output: No space left on device") == 1
    assert "Broken pipe" not in ksym(*args, input="schedule\n", stdout=closed_pipe, status=-signal.SIGPIPE).stderr


@pytest.mark.parametrize("command", WRITERS)
def test_a_named_file(command, toy):
    assert "/dev/full: No space left on device" in ksym(*words(command, toy), "/dev/full", status=1).stderr


def test_record(closed_pipe):
    need_sampling()
    command = "record", "-e", "cpu-clock", "-o", "-", "true"
    with open("/dev/full", "w") as full:
        assert "No space left on device" in ksym(*command, stdout=full, status=255).stderr
    assert ksym(*command, stdout=closed_pipe, status=None).returncode in (255, -signal.SIGPIPE)


def test_inject(toy, closed_pipe):
    command = words("inject -b {data} -o", toy)
    assert "/dev/full: No space left on device" in ksym(*command, "/dev/full", status=1).stderr
    ksym(*command, "-", stdout=closed_pipe, status=-signal.SIGPIPE)


@pytest.fixture
def long_script():
    """Its pieces of text are at first smaller than the blocks in which a file is written, and then larger."""
    recording = Recording()
    for time in range(1, 8000):
        recording.sample(*range(0x1000, 0x1001 + time // 100), time=time, mode=USER)
    return "script", "--header", "-i", recording.write("perf.data")


@pytest.mark.parametrize("earlier", [b"", b"x" * 1000, b"x" * (128 << 10)], ids=len)
def test_a_file_gets_what_a_pipe_gets(long_script, earlier):
    Path("text").write_bytes(earlier)
    with open("text", "ab") as text:
        ksym(*long_script, stdout=text)
    assert Path("text").read_bytes() == earlier + ksym(*long_script, text=False).stdout


@pytest.mark.parametrize("missing", [1, 1 << 20])
def test_a_file_that_cannot_grow_keeps_the_start_of_the_text(long_script, missing):
    fitting = ksym(*long_script, text=False).stdout[:-missing]

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(fitting), len(fitting)))

    with open("text", "wb") as text:
        said = ksym(*long_script, stdout=text, preexec_fn=limit, status=1).stderr
    assert said.count("standard output: File too large") == 1
    assert Path("text").read_bytes() == fitting
