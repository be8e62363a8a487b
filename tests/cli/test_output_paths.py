"""-o with a link or an open descriptor, in every command that writes a file."""

import os
from pathlib import Path

import pytest

from support.programs import ksym, need_sampling

WRITERS = {
    "flamegraph {data} -o": b"schedule",
    "export {data} --format folded -o": b"schedule",
    "data convert -f {data} --to-json": b"schedule",
    "inject -b {data} -o": b"PERFILE2",
    "record -e cpu-clock:u -N true -o": b"PERFILE2",
}
every_writer = pytest.mark.parametrize("command", WRITERS)
every_converter = pytest.mark.parametrize("command", list(WRITERS)[:-1])


def write(command, toy, output, **options):
    words = command.format(data=f"-i {toy / 'perf.data'} --kallsyms {toy / 'proc/kallsyms'}").split()
    if words[0] == "record":
        need_sampling()
        return ksym(*words[:-2], "-o", output, "true", **options)
    return ksym(*words, output, **options)


@every_writer
@pytest.mark.parametrize("before", [b"", b"earlier output\n"])
def test_a_link_to_standard_output(command, before, toy):
    os.symlink("/proc/self/fd/1", "stdout")
    os.symlink("stdout", "link")
    Path("out").write_bytes(before)
    with open("out", "ab") as out:
        write(command, toy, "link", stdout=out)
    assert os.readlink("link") == "stdout" and os.readlink("stdout") == "/proc/self/fd/1"
    assert Path("out").read_bytes().startswith(before) and WRITERS[command] in Path("out").read_bytes()


@every_writer
def test_a_descriptor(command, toy):
    with open("out", "w+b") as out:
        write(command, toy, f"/dev/fd/{out.fileno()}", pass_fds=[out.fileno()])
        out.seek(0)
        assert WRITERS[command] in out.read()


@every_converter
def test_a_descriptor_that_is_not_open(command, toy):
    assert "/dev/fd/77: Bad file descriptor" in write(command, toy, "/dev/fd/77", status=1).stderr


@every_converter
@pytest.mark.parametrize("exists", [False, True])
def test_a_link_to_a_file(command, exists, toy):
    os.mkdir("results")
    os.symlink("target", "results/link")
    if exists:
        Path("results/target").write_text("old")
    write(command, toy, "results/link")
    assert os.readlink("results/link") == "target" and WRITERS[command] in Path("results/target").read_bytes()
    assert sorted(os.listdir("results")) == ["link", "target"]


@pytest.mark.parametrize("command, mode", [("inject -b {data} -o", 0o600), ("flamegraph {data} -o", 0o644)])
def test_a_redirected_output_with_kernel_addresses_is_private(command, mode, toy):
    with open("out", "wb") as out:
        os.chmod("out", 0o644)
        write(command, toy, "-", stdout=out)
    assert os.stat("out").st_mode & 0o777 == mode


@pytest.mark.parametrize("form, before, after", [("folded", 0o600, 0o600), ("folded", 0o664, 0o664),
                                                 ("pprof", 0o644, 0o600)])
def test_a_replaced_file_keeps_its_mode_unless_it_gets_kernel_addresses(form, before, after, toy):
    Path("out").write_text("old")
    os.chmod("out", before)
    write(f"export {{data}} --format {form} -o", toy, "out")
    assert os.stat("out").st_mode & 0o777 == after and Path("out").read_bytes() != b"old"
