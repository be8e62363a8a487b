"""Programs and JIT maps that change during or after a recording never lend it their names."""

import os
import re
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest

from support.programs import KSYM, ksym, need, run
from support.recording import USER, Recording, padded
from support.user_code import (BASE, PERF_RECORD, address_of, build_id, compile_c, hits, hottest,
                               names, need_user_sampling, perf_record, sample_at, script, spinner, split_debug)

MMAP2 = 10
NO_ID = "-Wl,--build-id=none"
KSYM_RECORD = (KSYM, "record", "-q", "-e", "cpu-clock:u", "-o", "perf.data")

# Runs generated code, after a line in its map for each argument after the first, which is a directory.
GENERATOR = r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
__attribute__((section("model"))) static void loop(void) { for (volatile int i = 0; i < 2000000; i++); }
extern char __start_model[], __stop_model[];
int main(int argc, char **argv)
{
    char path[4096], *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, (void *)loop, __stop_model - __start_model);
    __builtin___clear_cache(code, code + 4096);
    sprintf(path, "%s/perf-%d.map", argv[1], getpid());
    for (int i = 2; i < argc; i++) {
        FILE *map = fopen(path, "a");
        fprintf(map, "%lx 200 %s\n", (long)code, argv[i]);
        fclose(map);
        while (clock() < CLOCKS_PER_SEC / 10 * (i - 1))
            ((void (*)(void))code)();
    }
    return 0;
}
"""


def record(*words, **options):
    need_user_sampling()
    return run(*KSYM_RECORD, *words, **options)


def builds(*flags):
    """Two builds with the same code, but other names and build ids; the first also as `app`."""
    spinner("old", "old_hot", "-Wl,-rpath,/old", *flags)
    spinner("new", "new_hot", "-Wl,-rpath,/new", *flags)
    shutil.copy("old", "app")
    return Path("app").resolve()


def hot(program, *flags, **options):
    """The names among a program's samples that could be wrong, and [unknown] if most have none."""
    found = hits(script(*flags, **options).stdout, program)
    assert found
    return {name for name, count in found.items() if name.endswith("_hot") or count > found.total() / 2}


def forget_cache():
    shutil.rmtree(Path.home() / ".debug", ignore_errors=True)


@pytest.mark.parametrize("flags", [[], [NO_ID]])
def test_the_cache_keeps_what_cp_overwrites(flags):
    program = builds(*flags)
    record(program)
    shutil.copyfile("new", "app")
    assert hot(program) == {"old_hot"}
    forget_cache()
    assert hot(program) == {"[unknown]"}


def test_a_link_that_perf_made_is_replaced_by_a_copy():
    program = builds()
    perf_record(program)
    if program.stat().st_nlink == 1:
        pytest.skip("perf made no hard link")
    record(program)
    shutil.copyfile("new", "app")
    assert hot(program) == {"old_hot"}


@pytest.mark.parametrize("flags, record_flags",
                         [([NO_ID], ["-N"]), ([NO_ID], ["-B"]), ([], ["-N", "--no-buildid-mmap"])])
def test_a_pipe_after_an_overwrite_that_keeps_the_old_date(flags, record_flags):
    program = builds(*flags)
    with open("saved", "wb") as saved:
        record(*record_flags, "-o", "-", program, stdout=saved)

    def through_a_pipe():
        with subprocess.Popen(["cat", "saved"], stdout=subprocess.PIPE) as cat:
            return hot(program, stdin=cat.stdout)

    assert through_a_pipe() == {"old_hot"}
    shutil.copy2("new", "app")
    assert through_a_pipe() == {"[unknown]"}


def test_the_same_code_is_accepted_wherever_and_whenever_it_was_written():
    program = builds(NO_ID)
    shutil.copy("old", "full")
    run("strip", program)
    record("-N", program)
    in_tree = Path(f"tree{program}")
    in_tree.parent.mkdir(parents=True)
    shutil.copy("full", in_tree)
    assert hot(program, "--symfs", "tree") == {"old_hot"} and "on trust" not in script("--symfs", "tree").stderr
    shutil.copy(spinner("longer", "new_hot", NO_ID, pages=1), in_tree)
    assert hot(program, "--symfs", "tree") == {"[unknown]"}

    program.unlink()
    shutil.copy("full", program)
    assert hot(program) == {"old_hot"}


def run_twice(recorder, pause):
    for name in "first", "second":
        os.symlink("app", name)
    need_user_sampling()
    run(*recorder, "sh", "-c", f"./first; sleep {pause}; cp new app; ./second")


@pytest.mark.parametrize("flags", [[], ["--self-contained", "-N"], ["-z"]])
def test_an_overwrite_between_two_runs(flags):
    program = builds(NO_ID)
    run_twice([*KSYM_RECORD, *flags], 1)
    program.unlink()
    assert (hot(program, "-c", "first"), hot(program, "-c", "second")) == ({"old_hot"}, {"new_hot"})


@pytest.mark.parametrize("flags", [[], [NO_ID]])
def test_an_overwrite_between_two_runs_under_perf(flags):
    program = builds(*flags)
    run_twice([*PERF_RECORD, "-k", "mono"], 0.1)
    assert hot(program, "-c", "first") <= {"old_hot", "[unknown]"} and hot(program, "-c", "second") == {"new_hot"}


def test_perf_lists_the_id_of_a_build_that_never_ran():
    program = builds()
    perf_record("-k", "mono", "sh", "-c", "./app; cp new app; ./old")
    assert hot(program) <= {"old_hot", "[unknown]"}


def test_perf_lists_the_id_of_the_hosts_file_for_a_container_that_has_ended():
    need("unshare")
    program = builds()
    if run("unshare", "-m", "mount", "--bind", "new", "app", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    if not os.major(program.stat().st_dev) or run("stat", "-c", "%W", program).stdout.strip() in ("0", "-"):
        pytest.skip("this file system has no inode numbers and birth times to go by")
    time.sleep(2.1)
    perf_record("-k", "mono", "unshare", "-m", "sh", "-c", "mount --bind new app && exec ./app")
    assert hot(program) <= {"new_hot", "[unknown]"}


def test_an_overwrite_just_before_the_end_of_a_recording_without_sample_times():
    program = builds(NO_ID)
    perf_record("-B", "--no-bpf-event", "sh", "-c", "./app; sleep 0.5; cp new app; ./old")
    assert hot(program) == {"[unknown]"}


@pytest.mark.parametrize("delivery", ["file", "copy", "pipe"])
def test_an_overwrite_within_a_tenth_of_a_second_under_perf(delivery):
    """perf's recording has no clock reference, so its clock is measured."""
    program = builds(NO_ID)
    shutil.copy("old", "kept")
    need_user_sampling()
    # The shell has no samples while it waits, so the recording's end does not date the last one.
    workload = ["sh", "-c", "./kept; timeout 0.06 ./app; cat new >app; sleep 0.2"]
    if delivery == "pipe":
        with open("saved", "wb") as saved:
            run(*PERF_RECORD, "-o", "-", *workload, stdout=saved)
        os.rename("saved", "perf.data")
    else:
        perf_record(*workload)
    if delivery != "file":
        os.utime("perf.data", (time.time() + 60,) * 2)
    assert set(hits(script().stdout, program)) <= {"[unknown]"}
    assert hot(Path("kept").resolve()) == {"old_hot"}


def test_a_later_date_on_the_recording_hides_no_overwrite():
    program = builds(NO_ID)
    record("-B", program)
    shutil.copyfile("new", "app")
    os.utime("perf.data", (time.time() + 60,) * 2)
    assert hot(program) == {"[unknown]"}


def test_an_archive_has_a_program_without_a_build_id():
    need("tar", "bzip2")
    here, there = ({**os.environ, "PERF_BUILDID_DIR": str(Path(name).resolve())} for name in ("cache", "other"))
    program = builds(NO_ID)
    record(program, env=here)
    program.unlink()
    ksym("archive", env=here)
    ksym("archive", "--unpack", env=there)
    assert "old_hot" in ksym("script", env=there).stdout


@pytest.mark.parametrize("recorder", [KSYM_RECORD, PERF_RECORD], ids=["ksym", "perf"])
def test_a_jit_map_that_is_older_than_its_process(recorder):
    need_user_sampling()
    Path("tree/tmp").mkdir(parents=True)
    run(*recorder, compile_c("jit", GENERATOR, "-fno-stack-protector"), "tree/tmp", "method")
    [jit_map] = Path("tree/tmp").iterdir()
    assert hottest(f"/tmp/{jit_map.name}", "--symfs", "tree") == "method"
    os.utime(jit_map, (1000, 1000))
    assert hottest(f"/tmp/{jit_map.name}", "--symfs", "tree") == "[unknown]"
    assert hottest(f"/tmp/{jit_map.name}", "--symfs", "tree", "--trust-symbols") == "method"


@pytest.mark.parametrize("lines, name", [(["one", "two"], "[unknown]"), (["one", "two", "one"], "[unknown]"),
                                         (["one", "one"], "one")])
def test_generated_code_that_was_replaced_during_the_recording(lines, name):
    Path("tree/tmp").mkdir(parents=True)
    record(compile_c("jit", GENERATOR, "-fno-stack-protector"), "tree/tmp", *lines)
    [jit_map] = Path("tree/tmp").iterdir()
    result = script("--symfs", "tree")
    assert set(hits(result.stdout, f"/tmp/{jit_map.name}")) == {name}
    assert ("inject --jit" in result.stderr) == (name == "[unknown]")
    ksym("inject", "--snapshot", "--symfs", "tree", "-o", "whole.data")
    result = script("-i", "whole.data")
    assert set(hits(result.stdout, f"/tmp/{jit_map.name}")) == {name}
    assert ("inject --jit" in result.stderr) == (name == "[unknown]")


@pytest.mark.parametrize("reader", [["script", "-G", "-F", "ip,sym"], ["export", "--format", "json"]],
                         ids=["script", "json"])
def test_a_live_pipe_follows_a_jit_map(reader):
    """The first half is read before the map gets its second line."""
    Path("tree/tmp").mkdir(parents=True)
    jit_map = Path("tree/tmp/perf-7.map")
    jit_map.write_text(f"{BASE:x} 20 first\n")
    recording = Recording()
    recording.map("//anon", BASE, 0x1000, pid=7)
    recording.sample(BASE + 8, time=1, pid=7, mode=USER)
    recording.end_round()
    recording.end_round()
    start = recording.as_pipe()
    recording.sample(BASE + 8, time=2, pid=7, mode=USER)
    recording.sample(BASE + 0x108, time=3, pid=7, mode=USER)
    with subprocess.Popen(["timeout", "60", KSYM, *reader, "--symfs", "tree", "-i", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(start)
        assert b"first" in process.stdout.readline()
        jit_map.write_text(f"{BASE:x} 20 first\n{BASE:x} 20 second\n{BASE + 0x100:x} 20 third\n")
        rest, _ = process.communicate(recording.as_pipe()[len(start):])
    assert re.findall(rb"first|second|third", rest) == [b"third"]


def test_without_a_clock_no_line_of_a_jit_map_wins():
    recording = Recording()
    recording.map("//anon", BASE, 0x1000, pid=7)
    recording.sample(BASE + 8, time=1, pid=7, mode=USER)
    recording.sample(BASE + 0x108, time=2, pid=7, mode=USER)
    Path("tree/tmp").mkdir(parents=True)
    Path("tree/tmp/perf-7.map").write_text(f"{BASE:x} 20 one\n{BASE:x} 20 two\n{BASE + 0x100:x} 20 alone\n")
    recording.write("perf.data")
    assert set(hits(script("--symfs", "tree").stdout, "/tmp/perf-7.map")) == {"[unknown]", "alone"}
    assert set(hits(script("--symfs", "tree", "--trust-symbols").stdout, "/tmp/perf-7.map")) == {"two", "alone"}


def test_a_jit_map_belongs_to_the_last_process_with_its_pid():
    recording = Recording()
    for start in 10, 20:
        recording.fork(7, 1, time=start)
        recording.map("//anon", BASE, 4096, pid=7, time=start + 1)
        recording.sample(BASE, pid=7, time=start + 2, mode=USER)
        recording.exit(7, time=start + 3)
    recording.write("perf.data")
    Path("tree/tmp").mkdir(parents=True)
    Path("tree/tmp/perf-7.map").write_text(f"{BASE:x} 10 later\n")
    assert names("--symfs", "tree")[0] == ["[unknown]", "later"]


def write_jit_maps(maps):
    """`maps` gives each pid the names of the functions at BASE, BASE + 0x100 and on; "-" is none."""
    Path("tree/tmp").mkdir(parents=True)
    for pid, functions in maps.items():
        Path(f"tree/tmp/perf-{pid}.map").write_text("".join(
            f"{BASE + 0x100 * i:x} 20 {name}\n" for i, name in enumerate(functions.split()) if name != "-"))


@pytest.mark.parametrize("form", ["file", "pipe", "snapshot"])
def test_a_forked_child_adds_code_to_its_parents_memory(form):
    recording = Recording()
    recording.map("//anon", BASE, 0x1000, pid=7, time=1)
    recording.fork(8, 7, time=2)
    recording.fork(9, 8, time=3)
    for pid in 8, 9:
        for i in range(4):
            recording.sample(BASE + 0x100 * i, pid=pid, time=10 * pid + i, mode=USER)
    recording.write("perf.data")
    write_jit_maps({7: "shared parents - copied", 8: "- childs alone copied"})
    flags = ["--symfs", "tree"]
    assert names(*flags, "--trust-symbols")[0] == ["shared", "childs", "alone", "copied"] * 2
    if form == "pipe":
        Path("perf.data").write_bytes(recording.as_pipe())
    elif form == "snapshot":
        ksym("inject", "--snapshot", *flags, "-i", "perf.data", "-o", "whole.data")
        flags = ["-i", "whole.data"]
    assert names(*flags)[0] == ["shared", "[unknown]", "alone", "copied"] * 2


def test_parent_and_children_share_rows_but_not_answers():
    recording = Recording()
    recording.map("//anon", BASE, 0x1000, pid=7, time=1)
    recording.fork(8, 7, time=2)
    for moment in range(10, 210):
        recording.sample(BASE + 0x100 * (moment // 2 % 2), pid=7 + moment % 2, time=moment, mode=USER)
    recording.write("perf.data")
    write_jit_maps({7: "shared parents", 8: "- childs"})
    table = ksym("report", "--stdio", "-q", "-s", "dso,sym", "--symfs", "tree", "--trust-symbols").stdout
    assert sorted(re.findall(r"(\d+)\.00% +\[JIT\] tid 7 +\[\.\] (\w+)", table)) == [
        ("25", "childs"), ("25", "parents"), ("50", "shared")]


def test_a_self_contained_recording_has_a_forked_childs_jit_map():
    source = GENERATOR.replace("    sprintf(path", "    if (fork())\n        return wait(0) < 0;\n    sprintf(path")
    program = compile_c("jit", "#include <sys/wait.h>\n" + source, "-fno-stack-protector")
    record("--self-contained", "--", program, "/tmp", "in_child")
    child = script("-F", "pid").stdout.split()
    Path(f"/tmp/perf-{max(child, key=child.count)}.map").unlink()
    assert "in_child" in script().stdout


def test_a_later_program_of_a_process_may_have_emptied_its_jit_map():
    recording = Recording()
    recording.map("//anon", BASE, 0x200, pid=7, time=1)
    recording.sample(BASE, pid=7, time=2, mode=USER)
    recording.sample(BASE + 0x100, pid=7, time=3, mode=USER)
    recording.exec(7, "next", time=4)
    recording.map("//anon", BASE, 0x100, pid=7, time=5)
    recording.sample(BASE, pid=7, time=6, mode=USER)
    recording.write("perf.data")
    write_jit_maps({7: "later earlier"})
    assert names("--symfs", "tree")[0] == ["[unknown]", "earlier", "later"]


def test_perf_inject_maps_its_jitted_files_with_a_made_up_generation_and_no_whole_pages():
    program = spinner("jitted-7-1.so", "generated", NO_ID)
    text = re.search(r"\.text +PROGBITS +(\w+) (\w+) (\w+)", run("readelf", "-SW", program).stdout)
    address, offset, size = (int(field, 16) for field in text.groups())
    inode = program.stat()
    recording = Recording(release=os.uname().release, machine=os.uname().machine)
    recording.sideband(MMAP2, USER, struct.pack("<IIQQQIIQQII", 7, 7, BASE, size + 96, offset, os.major(inode.st_dev),
                       os.minor(inode.st_dev), inode.st_ino, 1, 5, 2) + padded(str(program)), pid=7, time=2 * 10**9)
    recording.sample(BASE + address_of(program, "generated") - address, pid=7, time=3 * 10**9, mode=USER)
    recording.write("perf.data")
    assert names() == (["generated"], "")


def test_a_build_id_that_is_longer_than_a_recording_holds():
    digits = bytes(range(1, 33)).hex()
    program = spinner("app", "spin", f"-Wl,--build-id=0x{digits}")
    sample_at(program, [address_of(program, "spin")])
    split_debug(program, f"tree/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    assert build_id(program) == digits and names("--symfs", "tree") == (["spin"], "")


def test_root_leaves_a_users_cache_writable():
    if os.geteuid():
        pytest.skip("only root can write to another user's home")
    os.chown(Path.home(), 65534, 65534)
    ksym("buildid-cache", "--add", spinner("app"))
    entries = list((Path.home() / ".debug").rglob("*")) + [Path.home() / ".debug"]
    assert {path.stat().st_uid for path in entries if path.is_dir()} == {65534}
    assert {path.stat().st_uid for path in entries if path.is_file()} == {0}
