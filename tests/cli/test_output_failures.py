"""Every command ends with status 1 when its output is full, and by SIGPIPE when nobody reads it."""

import os
import signal

import pytest

from support.programs import ksym, need_sampling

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
