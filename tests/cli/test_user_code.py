"""Names in programs and libraries, from recordings that perf makes of programs compiled here."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.programs import ksym, need, run
from support.recording import USER, Recording
from support.user_code import (BASE, PERF_RECORD, address_of, build_id, compile_c, hits, hottest, names,
                               need_user_sampling, perf_record, sample_at, script, spinner, split_debug)

GENERATOR = r"""
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
__attribute__((section("model"))) static void loop(void) { for (volatile int i = 0; i < 2000000; i++); }
extern char __start_model[], __stop_model[];
int main(int argc, char **argv)
{
    int fd = argv[1][0] == 'm' ? memfd_create("code", 0) : -1;
    char path[64], *code;
    FILE *map;
    if (fd >= 0 && ftruncate(fd, 4096))
        return 1;
    code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | (fd < 0) * MAP_ANONYMOUS, fd, 0);
    memcpy(code, (void *)loop, __stop_model - __start_model);
    __builtin___clear_cache(code, code + 4096);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    map = fopen(path, "w");
    fprintf(map, "%lx 400 thrown away\n%lx 200 JS:*hot app.js:7\n", (long)code, (long)code);
    fclose(map);
    while (clock() < CLOCKS_PER_SEC / 25)
        ((void (*)(void))code)();
    puts(path);
    fflush(stdout);
    return argc > 2 && read(0, path, 1) < 0;
}
"""


def test_names_equal_perfs():
    need("g++")
    Path("mix.cc").write_text("""
        #include <map>
        #include <string>
        #include <time.h>
        namespace shop { template <class T> struct Cart {
            std::map<T, std::string> items;
            __attribute__((noinline)) void add(T key) { items[key % 999] = std::to_string(key * 1e9); } }; }
        int main() { shop::Cart<long> cart; timespec now;
            for (long i = 0; i % 4096 || clock() < CLOCKS_PER_SEC / 5; i++)
                cart.add(i), clock_gettime(CLOCK_MONOTONIC, &now); }""")
    run("g++", "-O1", "-no-pie", "mix.cc", "-o", "mix")
    perf_record("./mix")

    fields = ("script", "-F", "ip,sym,symoff,dso")
    ours, perfs = ksym(*fields).stdout.splitlines(), run("perf", *fields).stdout.splitlines()
    pairs = [(a, b) for a, b in zip(ours, perfs, strict=True) if "@plt" not in a]
    assert [(a, b) for a, b in pairs if a != b and "shop::" in a + b] == []
    # Which aliases and unsized stubs of the system's libraries are hit depends on the processor and on chance.
    assert sum(a.rpartition("+0x")[2] == b.rpartition("+0x")[2] for a, b in pairs) > 0.9 * len(pairs)
    assert any("shop::Cart<long>::add+0x" in line for line in ours)
    assert "_ZN4shop4CartIlE3addEl" in script("--no-demangle").stdout


def test_rust_names():
    name = "_ZN3app6parser4next17h0123456789abcdefE"
    program = spinner("app", name)
    sample_at(program, [address_of(program, name)])
    assert names() == (["app::parser::next"], "")


def test_a_stripped_program_lends_no_neighbours_name():
    program = spinner("app", "spin", "-rdynamic")
    sample_at(program, [address_of(program, symbol) + 2 for symbol in ("spin", "main")])
    run("strip", program)
    found, said = names()
    assert found == ["[unknown]", "main"] and "debug symbols" in said


@pytest.mark.parametrize("place", ["app.dbg", ".debug/app.dbg"])
@pytest.mark.parametrize("style", ["sha1", "none"])
def test_debuglink(place, style):
    program = spinner("app", "spin", f"-Wl,--build-id={style}")
    split_debug(program, place)
    run("objcopy", f"--add-gnu-debuglink={place}", program)
    perf_record("-N", program)
    assert hottest(program) == "spin"

    split_debug(spinner("other", "wrong", f"-Wl,--build-id={style}", pages=1), place)
    assert hottest(program) == "[unknown]"


def test_mini_debug_info():
    program = spinner("app", "spin", "-rdynamic")
    sample_at(program, [address_of(program, symbol) for symbol in ("spin", "main")])
    split_debug(program, "mini")
    run("objcopy", "-S", "--keep-symbol=spin", "mini")
    run("xz", "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    assert names() == (["spin", "main"], "")


@pytest.mark.parametrize("flag", ["-pie", "-no-pie", "-fuse-ld=lld", "-Wl,-z,noseparate-code"])
def test_a_debug_file_alone_is_enough(flag):
    program = spinner("app", "spin", flag)
    perf_record("-N", program)
    digits = build_id(program)
    split_debug(program, f"tree/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    assert hottest(program, "--symfs", "tree") == "spin"


def test_a_rebuilt_file_is_not_used():
    program = spinner("app", "old")
    old = build_id(program)
    perf_record(program)
    program.unlink()
    new = build_id(spinner("app", "new", pages=1))
    assert hottest(program) == "old"

    shutil.rmtree(Path.home() / ".debug")
    assert hottest(program) == "[unknown]"
    explained = ksym("explain").stdout
    assert old in explained and new in explained
    assert "as told" in script("--trust-symbols").stderr


def test_a_pipe_is_named_only_from_the_file_that_ran():
    program = spinner("app", "old", "-static")
    with open("pipe.data", "wb") as out:
        perf_record("-o", "-", program, stdout=out)
    result = script(input=Path("pipe.data").read_bytes(), text=False)
    assert hits(result.stdout.decode(), program)["old"] and bytes(program) not in result.stderr

    spinner("next", "new", "-static").rename(program)
    assert hottest(program, "-i", "pipe.data") == "[unknown]"


def test_a_foreign_recording_without_ids_needs_a_tree():
    program = spinner("app")
    recording = Recording()
    recording.map(program, BASE, 1 << 20, pid=1)
    recording.sample(BASE + address_of(program, "spin"), time=1, mode=USER)
    recording.write("perf.data")
    assert names()[0] == ["[unknown]"]
    found, said = names("--symfs", "/")
    assert found == ["spin"] and "on trust" in said


def test_a_path_cannot_leave_the_tree_but_its_links_are_followed():
    program = spinner("app")
    Path("tree").mkdir()
    sample_at(program, [address_of(program, "spin")], path="/../app")
    assert names("--symfs", "tree")[0] == ["[unknown]"]
    Path("tree/app").symlink_to(program)
    assert names("--symfs", "tree") == (["spin"], "")


def test_a_fifo_is_never_opened():
    program = spinner("app")
    sample_at(program, [address_of(program, "spin")])
    program.unlink()
    os.mkfifo(program)
    assert names(timeout=20)[0] == ["[unknown]"]


@pytest.mark.parametrize("memory", ["anonymous", "memfd"])
def test_jit_map(memory):
    program = compile_c("jit", GENERATOR, "-fno-stack-protector")
    jit_map = Path(perf_record(program, memory).stdout.strip())
    try:
        assert hottest(jit_map) == "JS:*hot app.js:7"
        if os.geteuid() == 0:
            os.chown(jit_map, 65534, 65534)
            assert hottest(jit_map) == "[unknown]"
            assert hottest(jit_map, "-f") == "JS:*hot app.js:7"
    finally:
        jit_map.unlink()
    assert hottest(jit_map) == "[unknown]"


def test_generated_code_pairs_between_runs():
    program = compile_c("jit", GENERATOR, "-fno-stack-protector")
    maps = [Path(perf_record(program, "anonymous").stdout.strip()) for _ in range(2)]
    try:
        rows = [line.split() for line in ksym("diff", "--no-noise").stdout.splitlines() if "JS:*hot" in line]
        assert [row[2:] for row in rows] == [["[JIT]", "[.]", "JS:*hot", "app.js:7"]]
    finally:
        for jit_map in maps:
            jit_map.unlink()


def container(program, *words):
    """The shell command that runs a copy of a program as /tmp/app, as pid 1 with a /tmp of its own."""
    need("unshare")
    if run("unshare", "-mpf", "mount", "-t", "tmpfs", "none", "/tmp", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    inside = f"mount -t tmpfs none /tmp && cp {program} /tmp/app && exec /tmp/app {' '.join(words)}"
    return f"unshare -mpf sh -c '{inside}'"


@contextlib.contextmanager
def lingering(commands, *flags):
    """Records commands until each has printed a line. They live on until the block ends."""
    need_user_sampling()
    hold, release = os.pipe()
    starts = "".join(f"{{ {command} </dev/fd/{hold} 2>/dev/null & }} | head -1; " for command in commands)
    try:
        subprocess.run([*PERF_RECORD, *flags, "sh", "-c", starts], pass_fds=[hold], check=True,
                       stdout=subprocess.DEVNULL, timeout=60)
        yield
    finally:
        os.close(hold)
        os.close(release)
    for pid in set(ksym("script", "-F", "pid").stdout.split()):
        run("sh", "-c", f"while readlink /proc/{pid}/exe; do sleep 0.05; done", timeout=30)


def test_two_containers_with_different_files_at_one_path():
    spinner("one", "first")
    spinner("two", "second", pages=2)

    def functions_by_process():
        rows = {tuple(line.split()[::2]) for line in ksym("script", "-F", "pid,ip,sym").stdout.splitlines()}
        found = [row for row in rows if row[1] in ("first", "second")]
        assert len(dict(found)) == len(found)
        return sorted(symbol for _, symbol in found)

    with lingering([container("one", "wait"), container("two", "wait")]):
        assert functions_by_process() == ["first", "second"]
    assert functions_by_process() == ["first", "second"]


def test_a_living_container_needs_no_cache():
    spinner("one", "first")
    with lingering([container("one", "wait")], "-B", "-N"):
        assert hottest("/tmp/app") == "first"
    assert hottest("/tmp/app") == "[unknown]"


def test_a_containers_jit_map_goes_by_its_inner_pid():
    compile_c("jit", GENERATOR, "-fno-stack-protector")
    with lingering([container("jit", "anonymous", "wait")], "-N"):
        assert "JS:*hot app.js:7 (/tmp/perf-" in script().stdout


def test_a_deleted_program_is_reached_through_its_process():
    if os.geteuid():
        pytest.skip("only root may follow /proc/PID/map_files")
    program = spinner("app")
    with lingering(["./app wait"], "-B", "-N"):
        program.unlink()
        assert hottest(program) == "spin"
