"""buildid-list and buildid-cache, and the cache that ksym and perf share."""

import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import kernel_files
from support.programs import ksym, need, need_sampling, run
from support.recording import Recording
from support.user_code import build_id, hits, hottest, perf_record, spinner, split_debug


def lines(result):
    return result.stdout.splitlines()


def cached():
    return lines(ksym("buildid-cache", "-l"))


def test_lists_equal_perfs():
    perf_record("--buildid-all", spinner("app"))
    assert lines(ksym("buildid-list")) == lines(run("perf", "buildid-list"))
    with_hits = lines(ksym("buildid-list", "--with-hits"))
    assert sorted(with_hits) == sorted(lines(run("perf", "buildid-list", "-H")))
    assert f"{build_id('app')} {Path('app').resolve()}" in with_hits


def test_a_pipe_lists_the_files_that_were_hit():
    program = spinner("app")
    recording = perf_record("-o", "-", program, text=False).stdout
    listed = ksym("buildid-list", input=recording, text=False).stdout.decode()
    assert f"{build_id(program)} {program}\n" in listed


def test_an_elf_file():
    assert lines(ksym("buildid-list", "-i", spinner("app"))) == [build_id("app")]
    spinner("bare", "spin", "-Wl,--build-id=none")
    assert "bare has no known build id" in ksym("buildid-list", "-i", "bare", status=255).stderr
    Path("text").write_text("neither a program nor a recording\n" * 9)
    assert "text" in ksym("buildid-list", "-i", "text", status=255).stderr


def test_the_running_kernel():
    need_sampling()
    digits = lines(run("perf", "buildid-list", "-k"))
    assert lines(ksym("buildid-list", "-k")) == digits
    core = lines(ksym("buildid-list", "-m"))[0].split()
    assert [core[0], core[3]] == [*digits, "[kernel.kallsyms]"] and core[1] < core[2]


def test_a_copy_of_the_kernels_memory_is_no_vmlinux():
    text = 0xffffffff81000000
    header = struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    segment = struct.pack("<II6Q", 1, 7, 120, text, 0, 64, 64, 1)
    kernel_files.write("perf.data/kcore_dir/kcore", header + segment + bytes(64))
    kernel_files.write("perf.data/kcore_dir/kallsyms", f"{text:x} T _text\n{text + 64:x} T _etext\n")
    recording = Recording()
    recording.kernel_map(text, 64)
    recording.write("perf.data/data")
    assert "no vmlinux matches" in ksym("buildid-list", "--find-vmlinux", "-i", "perf.data", status=255).stderr


def test_finding_the_recorded_vmlinux():
    Path("kernel.s").write_text(".globl _text, _stext, _etext\n_text: _stext: .skip 64\n_etext:\n")
    Path("tree/boot").mkdir(parents=True)

    def link(digits):
        run("ld", f"--build-id=0x{digits}", "-Ttext=0x81000000", "-e_text", "kernel.o",
            "-o", "tree/boot/vmlinux-6.1.0-toy")

    run("as", "kernel.s", "-o", "kernel.o")
    recording = Recording(machine=run("uname", "-m").stdout.strip())
    recording.kernel_map(0x81000000, 64)
    recording.build_id("[kernel.kallsyms]", "ab" * 20)
    recording.write("perf.data")
    find = ("buildid-list", "--find-vmlinux", "-i", "perf.data", "--symfs", "tree")

    assert "tree/boot/vmlinux-6.1.0-toy" in ksym(*find, status=255).stderr
    link("cd" * 20)
    failed = ksym(*find, status=255)
    assert "ab" * 20 in failed.stderr and "cd" * 20 in failed.stderr and not failed.stdout
    link("ab" * 20)
    assert lines(ksym(*find)) == ["tree/boot/vmlinux-6.1.0-toy"]
    assert lines(ksym("buildid-list", "-k", "-i", "perf.data")) == ["ab" * 20]


def test_each_tool_names_samples_from_the_others_cache():
    program = spinner("app")
    perf_record("-N", program)
    shutil.copy(program, "kept")

    def perfs():
        return hits(run("perf", "script", "-F", "ip,sym,dso").stdout, program).most_common(1)[0][0]

    ksym("buildid-cache", "--add", "app")
    assert cached() == lines(run("perf", "buildid-cache", "-l"))
    program.unlink()
    assert perfs() == "spin"

    ksym("buildid-cache", "--purge", "app")
    assert perfs() == hottest(program) == "[unknown]"
    run("perf", "buildid-cache", "--add", "kept")
    Path("kept").unlink()
    assert hottest(program) == "spin"


def test_perf_removes_what_ksym_added():
    need("perf")
    ksym("buildid-cache", "-a", spinner("app"))
    run("perf", "buildid-cache", "-r", "app")
    assert cached() == []


def test_add_remove_and_purge():
    program, other = spinner("app", "old"), spinner("other", "other", pages=1)
    old = f"{build_id(program)} {program}"
    ksym("buildid-cache", "-a", "app,other")
    program.unlink()
    new = f"{build_id(spinner('app', 'new', pages=2))} {program}"
    ksym("buildid-cache", "-a", "app")
    assert cached() == [*sorted([old, new]), f"{build_id(other)} {other}"]

    ksym("buildid-cache", "-r", "app,other")
    assert cached() == [old]
    assert "is not in the cache" in ksym("buildid-cache", "-r", "app", status=255).stderr
    ksym("buildid-cache", "-P")
    assert not [path for path in (Path.home() / ".debug").rglob("*") if not path.is_dir()]


def test_only_update_replaces_a_build():
    program = spinner("app")
    perf_record("-N", program)
    program.rename("full")
    run("strip", "full", "-o", program)
    ksym("buildid-cache", "-a", "app")
    Path("full").rename(program)

    for flag, name in ("-a", "[unknown]"), ("-u", "spin"):
        ksym("buildid-cache", flag, "app")
        assert hottest(program, "--symfs", Path.home()) == name


def test_a_debug_file_joins_its_program():
    program = spinner("app")
    perf_record("-N", program)
    split_debug(program, "elsewhere/symbols")
    ksym("--buildid-dir", "cache", "buildid-cache", "-a", "app,elsewhere/symbols")
    program.unlink()
    assert hottest(program, "--buildid-dir", "cache") == "spin"


def test_missing():
    program = spinner("app")
    perf_record("-N", program)
    entry = f"{build_id(program)} {program}"
    assert entry in lines(ksym("buildid-cache", "-M", "perf.data"))
    assert entry not in lines(ksym("buildid-cache", "-a", program, "-M", "perf.data"))


def test_a_bad_file_is_named_and_the_rest_are_added():
    Path("text").write_text("no program\n")
    spinner("bare", "spin", "-Wl,--build-id=none")
    said = ksym("buildid-cache", "-a", f"gone,text,bare,{spinner('app')}", status=255).stderr
    assert "gone: No such file" in said and "text: not an ELF" in said and "bare: has no build id" in said
    assert len(cached()) == 1
    assert "kcore" in ksym("buildid-cache", "-k", "kcore", status=129).stderr


def test_writers_at_once_leave_one_whole_entry():
    program = spinner("app")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: ksym("buildid-cache", "-u", program), range(16)))
    files = [path for path in (Path.home() / ".debug").rglob("*") if path.is_file()]
    assert [path.read_bytes() for path in files] == [program.read_bytes()]
