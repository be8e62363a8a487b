"""Live processes and ELF files, through `resolve --pid` and `--elf` and through libksym. No name is wrong."""

import contextlib
import json
import os
import platform
import re
import shutil
import time
from pathlib import Path

import pytest
from support import puppet
from support.caps import is_sanitized
from support.programs import BUILD, ksym, need, run
from support.puppet import Dialogue, Resolver
from support.user_code import need_user_sampling

WITHOUT_ID = "-Wl,--build-id=none"
LARGE = 200_000  # such a file is mapped, not read
# Without these, /proc/PID/map_files cannot be opened.
UNPRIVILEGED = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"] if os.geteuid() == 0 else []


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    puppet.build(folder / "pie")
    for name in "first", "other":
        puppet.build(folder / name, "-no-pie", name=name)
    for name in "left", "rite":
        puppet.library(folder / f"{name}.so", name, "-Wl,--build-id", padding=LARGE)
        puppet.library(folder / f"{name}-no-id.so", name, WITHOUT_ID)
    run("gcc", "-shared", "-fpic", "-xc", "-", "-o", folder / "no_ioctl.so",
        input="#include <errno.h>\nint ioctl(void) { errno = ENOTTY; return -1; }")
    return folder


@pytest.fixture(params=["privileged", "unprivileged", "privileged before 6.11", "unprivileged before 6.11"])
def prefix(request, built):
    """The start of a command line."""
    if request.param.startswith("privileged") and not may_open_map_files():
        pytest.skip("this user may not open /proc/PID/map_files")
    if request.param.endswith("6.11") and is_sanitized():
        pytest.skip("the sanitizer must be loaded first")
    return (["env", f"LD_PRELOAD={built / 'no_ioctl.so'}"] * request.param.endswith("6.11")
            + UNPRIVILEGED * request.param.startswith("unprivileged"))


def may_open_map_files():
    return os.access(next(Path("/proc/self/map_files").iterdir()), os.R_OK)


def may_read_memory(pid):
    """Yama lets only ancestors attach, which ksym is not."""
    return not run("sh", "-c", f": </proc/{pid}/mem", status=None).returncode


@contextlib.contextmanager
def watched(program, *flags, prefix=()):
    with Dialogue(*prefix, program) as target:
        target("self")
        with Resolver(target.process.pid, *flags, prefix=prefix) as resolver:
            yield target, resolver


def tour(mode, *words):
    return run(BUILD / "tests/library_tour", mode, *words, timeout=600).stdout


def names(answers):
    return [name if name != "-" else f"[{reason}]"
            for name, reason in re.findall(r"^0x\w+ (\S+)\+0x\w+ .* (\S+)$", answers, re.MULTILINE)]


def test_program_library_vdso_and_variable(built):
    with watched(built / "pie", "--lines") as (target, resolver):
        reply = resolver.reply(target("self"))
        assert (reply["symbol"], reply["owner"], reply["source"]) == ("first_function", "pie", str(built / "pie"))
        assert "getppid" in resolver.name(target("libc getppid"))
        if platform.machine() == "x86_64":
            assert resolver.reply(target("vdso __vdso_getcpu"))["owner"] == "[vdso]"
            assert "getcpu" in resolver.name(target("vdso __vdso_getcpu"))
        assert resolver.reply(target("data"))["member"] == "counters[3]"
        assert resolver.name("0x10") == "[unmapped]"

        entry = target("load", built / "left.so")
        assert [(line["function"], line["line"]) for line in resolver.reply(entry)["lines"]] == [
            ("inner", 1), ("left", 2)]
        assert resolver.reply("left.so:left")["address"] == entry
        assert int(resolver.reply("left+0x1")["address"], 16) == int(entry, 16) + 1
        assert [resolver.name(query) for query in ("pie:left", "left+0x999", "left+0x1/0x999")] == [
            "[no-such-symbol]", "[past-end]", "[other-build]"]


def test_exit(built):
    with Dialogue(built / "pie") as target:
        address = target("self")
        resolver = Resolver(target.process.pid)
        assert resolver.name(address) == "first_function"
    with resolver:
        assert resolver.name(address) == "[exited]"
    assert "no process has the pid" in ksym("resolve", "--pid", target.process.pid, address, status=255).stderr


def test_exec(built, prefix):
    with watched(built / "first", prefix=prefix) as (target, resolver):
        address = target("self")
        assert resolver.name(address) == "first_function"
        target("exec", built / "other")
        assert target("self") == address and resolver.name(address) == "other_function"


def test_reused_pid(built):
    need("unshare")
    command = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c"]
    if run(*command, "echo 99 >/proc/sys/kernel/ns_last_pid", status=None).returncode:
        pytest.skip("this user may not make a pid namespace")
    answers = run(*command, puppet.REUSED_PID, env={**os.environ, "PATH": f"{built}:{BUILD}:{os.environ['PATH']}"})
    assert re.findall(r" (\w+)\+0x0|(exited):", answers.stdout) == puppet.REUSED_PID_ANSWERS


def test_main_thread_exits(built):
    with watched(built / "pie") as (target, resolver):
        target("end-main-thread")
        while ") Z " not in Path(f"/proc/{target.process.pid}/stat").read_text():
            time.sleep(0.01)
        assert resolver.name(target("self")) == "first_function"


def test_unload(built, prefix):
    with watched(built / "pie", prefix=prefix) as (target, resolver):
        address = target("load", built / "left.so")
        assert resolver.name(address) == "left"
        target("unload")
        assert resolver.name(address) == "[unmapped]"
        for name in "rite", "left":
            assert target("load", built / f"{name}.so") == address and resolver.name(address) == name
            target("unload")


@pytest.mark.parametrize("suffix", [".so", "-no-id.so"])
@pytest.mark.parametrize("how", ["overwritten", "deleted"])
def test_library_is_rebuilt_and_loaded_again(built, prefix, how, suffix):
    path = Path("plugin.so").resolve()
    with watched(built / "pie", "--lines", prefix=prefix) as (target, resolver):
        for name in "left", "rite", "left":
            if how == "deleted":
                path.unlink(missing_ok=True)
            shutil.copy(built / f"{name}{suffix}", path)
            reply = resolver.reply(target("load", path))
            assert (reply["symbol"], reply["lines"][-1]["function"]) == (name, name)
            target("unload")


@pytest.mark.parametrize("suffix", [".so", "-no-id.so"])
@pytest.mark.parametrize("was_seen", [True, False])
def test_file_is_replaced_while_it_is_mapped(built, prefix, was_seen, suffix):
    shutil.copy(built / "first", "program")
    shutil.copy(built / f"left{suffix}", "plugin.so")
    with watched("./program", prefix=prefix) as (target, resolver):
        own, entry = target("self"), target("load ./plugin.so")
        if was_seen:
            assert (resolver.name(own), resolver.name(entry)) == ("first_function", "left")
        for source, path in (built / "other", "program"), (built / f"rite{suffix}", "plugin.so"):
            os.rename(shutil.copy(source, "new"), path)
        assert resolver.name(own) == "first_function"
        is_in_reach = was_seen or (may_open_map_files() and "setpriv" not in prefix)
        assert resolver.name(entry) == ("left" if is_in_reach else "[rejected]")


def test_another_mount_namespace(built):
    need("unshare")
    Path("mnt").mkdir()
    shutil.copy(built / "other", "mnt/program")
    if run("unshare", "-m", "mount", "-t", "tmpfs", "none", "mnt", status=None).returncode:
        pytest.skip("this user may not make a mount namespace")
    script = f"mount -t tmpfs none mnt && cp {built / 'first'} mnt/program && exec mnt/program"
    with Dialogue("unshare", "-m", "sh", "-c", script) as target:
        address = target("self")
        with Resolver(target.process.pid, "--lines") as resolver:
            reply = resolver.reply(address)
    assert (reply["symbol"], reply["lines"][0]["function"]) == ("first_function", "first_function")


def test_containers_of_one_image(built):
    """Each has its own overlay, pids and /tmp. They share the program's table, and not the JIT map."""
    need("unshare")
    for name in "lower", "empty", "root":
        Path(name).mkdir()
    shutil.copy(built / "first", "lower/program")
    mounts = "mount -t overlay -o lowerdir=lower:empty none root && cd root && mount -t tmpfs none /tmp"
    command = ["unshare", "--mount", "--pid", "--fork", "sh", "-c"]
    if run(*command, mounts, status=None).returncode:
        pytest.skip("this user may not make a container")

    with contextlib.ExitStack() as stack:
        queries = []
        for name in "one", "two":
            target = stack.enter_context(Dialogue(*command, f"{mounts} && : >/tmp/perf-1.map && exec ./program"))
            start, outer = target("generate"), target.process.pid
            pid = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())
            Path(f"/proc/{pid}/root/tmp/perf-1.map").write_text(f"{start} 10 {name}\n")
            queries += [f"in:{pid},{target('self')}", "!source", f"in:{pid},{start}"]
        answers = tour("once", "files=", *queries)
    assert names(answers) == ["first_function", "one", "first_function", "two"]
    first, second = re.findall(r"^source (.*)", answers, re.MULTILINE)
    assert first == second


@contextlib.contextmanager
def on_overlay(built, suffix, prefix=()):
    """Gives a process, an address in a library of the lower layer, and a function that overwrites that."""
    need("unshare")
    for name in "lower", "layers", "root":
        Path(name).mkdir()
    shutil.copy(built / f"left{suffix}", "lower/plugin.so")
    new = built / "rite.so" if suffix == ".so" else puppet.library("new.so", "rite", WITHOUT_ID, padding=64)
    mounts = ("mount -t tmpfs none layers && mkdir layers/upper layers/work && mount -t overlay "
              "-o lowerdir=lower,upperdir=layers/upper,workdir=layers/work none root")
    if run("unshare", "-m", "sh", "-c", mounts, status=None).returncode:
        pytest.skip("this user may not mount an overlay")

    with Dialogue("unshare", "-m", "sh", "-c", f'{mounts} && exec "$@"', "sh", *prefix, built / "pie") as target:
        entry, pid = target("load root/plugin.so"), target.process.pid
        if not may_read_memory(pid):
            pytest.skip("this user may not read a process's memory")
        yield target, entry, lambda: shutil.copyfile(new, f"/proc/{pid}/cwd/root/plugin.so")


@pytest.mark.parametrize("suffix", [".so", "-no-id.so"])
def test_a_file_of_an_overlay_is_overwritten_while_it_is_mapped(built, prefix, suffix):
    """The process keeps the lower file, and every path leads to the upper one."""
    with on_overlay(built, suffix, prefix) as (target, entry, overwrite):
        with Resolver(target.process.pid, prefix=prefix) as early, Resolver(target.process.pid, prefix=prefix) as late:
            assert early.name(entry) == "left"
            overwrite()
            assert early.name(entry) in ("left", "[rejected]", "[no-symbols]")
            assert late.name(entry) in ("[rejected]", "[no-symbols]")
            target("unload")
            entry = target("load root/plugin.so")
            assert (early.name(entry), late.name(entry)) == ("rite", "rite")


def test_record_takes_an_overwritten_file_of_an_overlay_for_deleted(built):
    def deleted():
        ksym("record", "-e", "dummy:u", "-o", "perf.data", "-p", target.process.pid, "--", "true")
        return re.findall(r"([^/]+) \(deleted\)", ksym("script", "-i", "perf.data", "--show-mmap-events").stdout)

    need_user_sampling()
    with on_overlay(built, ".so") as (target, _, overwrite):
        assert deleted() == []
        overwrite()
        assert deleted() == ["plugin.so"]


def test_a_deleted_library_is_sought_by_its_build_id(built):
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 11):
        pytest.skip("this kernel does not give the build ids of mappings")
    ksym("buildid-cache", "--buildid-dir", "cache", "--add", shutil.copy(built / "left.so", "plugin.so"))
    with watched(built / "pie", "--buildid-dir", "cache", prefix=UNPRIVILEGED) as (target, resolver):
        entry = target("load ./plugin.so")
        os.unlink("plugin.so")
        assert resolver.name(entry) == "left"
        answers = run(*UNPRIVILEGED, BUILD / "tests/library_tour", "once", f"files={built / 'left.so'}",
                      f"in:{target.process.pid},{entry}").stdout
    assert names(answers) == ["left"]


@pytest.fixture
def jit(built):
    with watched(built / "pie") as (target, resolver):
        path = Path(f"/tmp/perf-{target.process.pid}.map")
        path.unlink(missing_ok=True)
        yield target, resolver, path, int(target("generate"), 16)
        path.unlink(missing_ok=True)


def test_jit_map_grows_and_is_rewritten(jit):
    _, resolver, path, start = jit
    assert resolver.name(hex(start)) == "[no-jit-map]"
    with path.open("a") as out:
        for number in range(40):
            out.write(f"{start + 16 * number:x} 10 code{number}\n{start:x} 8 again")
            out.flush()
            assert resolver.name(hex(start + 16 * number + 9)) == f"code{number}"
            assert resolver.name(hex(start)) == (f"again{number - 1}" if number else "code0")
            out.write(f"{number}\n")
    assert [resolver.name(hex(start + 16 * number)) for number in (0, 7, 39, 40)] == [
        "again39", "code7", "code39", "[gap]"]
    assert resolver.reply("code7")["address"] == hex(start + 16 * 7)

    for filler in 100, 0:
        path.write_text(f"{start:x} 10 anew{filler}\n" + f"{start + 4096:x} 10 filler\n" * filler)
        assert [resolver.name(hex(start + offset)) for offset in (0, 16)] == [f"anew{filler}", "[gap]"]


def test_a_partly_covered_jit_line_keeps_its_start_and_size(jit):
    _, resolver, path, start = jit
    path.write_text(f"{start:x} 100 outer\n{start + 0x10:x} 10 inner\n")
    for offset in 4, 0x30:
        reply = resolver.reply(hex(start + offset))
        assert (reply["symbol"], reply["offset"], reply["size"]) == ("outer", offset, 0x100)
    assert resolver.reply("outer")["matches"] == 1


def test_jit_map_of_an_earlier_process_or_program(jit, built):
    target, resolver, path, start = jit
    path.write_text(f"{start:x} 10 earlier\n")
    os.utime(path, (time.time() - 3600,) * 2)
    assert resolver.name(hex(start)) == "[no-jit-map]"

    path.write_text("1000 7fffffffffffffff everything\n")
    assert resolver.name(hex(start)) == "everything"
    target("exec", built / "other")
    assert resolver.name(target("generate")) == "[no-jit-map]"


def test_jit_map_of_another_user(jit):
    if os.geteuid():
        pytest.skip("this takes root")
    target, resolver, path, start = jit
    path.write_text(f"{start:x} 10 foreign\n")
    os.chown(path, 4711, 4711)
    assert resolver.name(hex(start)) == "[no-jit-map]"
    assert "foreign+0x0" in ksym("resolve", "-f", "--pid", target.process.pid, hex(start)).stdout
    warning = tour("once", f"pid={target.process.pid}", hex(start), "!warnings").splitlines()[-1]
    assert warning.endswith("without KSYM_OPEN_ANY_OWNER")


@pytest.mark.parametrize("mode", ["starved", "threads"])
def test_stacks_and_build_ids(jit, built, mode):
    target, _, path, start = jit
    path.write_text(f"{start:x} 10 generated\n")
    stack = f"{target('load', built / 'left.so')},{start + 16:#x}," + target("stack").rpartition(",")[0]
    wanted = ["left", "generated", "print_stack", "ends_in_a_call"]
    answers = tour(mode, f"pid={target.process.pid}", f"stack:{stack},0,0", f"ids:{stack},0", "left.so:left")
    assert names(answers) == wanted * 2 + ["left"]
    assert names(tour("once", f"pid={target.process.pid}", stack.split(",")[-1])) != ["ends_in_a_call"]


def test_a_chain_of_kernel_and_user_frames(built, toy):
    with Dialogue(built / "pie") as target:
        chain = [2**64 - 128, toy.address["vfs_read"], 2**64 - 512, int(target("self"), 16)]
        answers = tour("once", f"kallsyms={toy / 'proc/kallsyms'}",
                       f"in:{target.process.pid}," + ",".join(map(hex, chain)))
    assert names(answers) == ["vfs_read", "first_function"]


def test_a_broken_frame_is_no_marker(built):
    with Dialogue(built / "pie") as target:
        caller = hex(int(target("self"), 16) + 1)
        stack = f"{caller},{2**64 - 1},{caller}"
        answers = tour("once", f"pid={target.process.pid}", f"stack:{stack}", f"ids:{stack}")
    assert names(answers) == ["first_function", "[unmapped]", "first_function"] * 2


def test_a_chain_keeps_its_markers_as_build_ids(built):
    user, guest_user, deferred = (hex(2**64 - marker) for marker in (512, 2560, 640))
    with Dialogue(built / "pie") as target:
        own = target("self")
        answers = tour("once", f"pid={target.process.pid}", f"ids:{guest_user},{own},{user},{own},{deferred},{own}")
    assert names(answers) == ["[guest-user]", "first_function"]


def test_the_vdso_of_a_32_bit_process():
    source = ('void _start(void) { char c = 10; int r;'
              ' asm volatile("int $0x80" : "=a"(r) : "a"(4), "b"(1), "c"(&c), "d"(1) : "memory");'
              ' asm volatile("int $0x80" : "=a"(r) : "a"(3), "b"(0), "c"(&c), "d"(1) : "memory");'
              ' asm volatile("int $0x80" : : "a"(1), "b"(0)); }')
    build = run("gcc", "-m32", "-nostdlib", "-static", "-fno-pie", "-xc", "-", "-o", "i386", input=source, status=None)
    if build.returncode or run("sh", "-c", "./i386 </dev/null", status=None).returncode:
        pytest.skip("this machine does not run i386 programs")
    with Dialogue("./i386") as target:
        target.process.stdout.readline()
        if not may_read_memory(target.process.pid):
            pytest.skip("this user may not read a process's memory")
        answers = tour("starved", f"pid={target.process.pid}", "[vdso]:__kernel_vsyscall")
    assert names(answers) == ["__kernel_vsyscall"]


def test_kinds_of_memory(built):
    with watched(built / "pie") as (target, resolver):
        maps = Path(f"/proc/{target.process.pid}/maps").read_text()
        for kind in "heap", "stack":
            end = int(re.search(rf"-(\w+) .*\[{kind}\]", maps)[1], 16)
            assert resolver.reply(hex(end - 8))["memory"] == kind


def test_the_vdso_by_its_build_id(built):
    if platform.machine() != "x86_64":
        pytest.skip("the test knows the vdso of x86-64")
    with Dialogue(built / "pie") as target:
        answers = tour("starved", f"pid={target.process.pid}", f"ids:{target('vdso __vdso_getcpu')}")
    assert re.match(r"frame \w{40}\+.*\n.*getcpu\+0x0 \[vdso\]", answers)


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def test_frames_are_named_on_another_machine(built):
    Path("gone").mkdir()
    with Dialogue(shutil.copy(built / "first", "gone/program")) as target:
        stack = f"{target('load', built / 'left-no-id.so')},{target('stack')}"
        frames = re.findall(r"^frame (\S+)", tour("once", f"pid={target.process.pid}", f"ids:{stack}"), re.MULTILINE)
    assert [frame.partition("+")[0] for frame in frames] == [""] + [build_id(built / "first")] * 3
    query = "frames:" + ",".join(frames[:3])
    shutil.rmtree("gone")

    assert names(tour("once", "files=", query)) == ["[unmapped]", "[no-symbols]", "[no-symbols]"]
    wanted = ["[unmapped]", "print_stack", "ends_in_a_call"]
    Path("tree/bin").mkdir(parents=True)
    run("strip", built / "first", "-o", "tree/a-stripped")
    shutil.copy(built / "first", "tree/bin/program")
    shutil.copy(built / "other", "tree/other")
    for mode in "starved", "threads":
        assert names(tour(mode, "files=tree", query)) == wanted
    ksym("buildid-cache", "--buildid-dir", "cache", "--add", built / "first")
    assert names(tour("once", "files=", "cache=cache", query)) == wanted

    # A debug file has lost the offsets of the code, so it serves only beside the program.
    identity = build_id(built / "first")
    debug = Path(f"root/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", built / "first", debug)
    assert names(tour("once", "files=", "symfs=root", query))[1:] == ["[unplaced]"] * 2
    assert names(tour("once", "files=tree/a-stripped", "symfs=root", query)) == wanted
    assert names(tour("once", "files=root", query))[1:] == ["[unplaced]"] * 2
    shutil.copy("tree/a-stripped", "root")
    assert names(tour("starved", "files=root", query)) == wanted


def test_more_processes_and_files_than_are_kept(built):
    """Past 128 processes no descriptor is kept, and past 64 unused files the oldest are freed."""
    with contextlib.ExitStack() as stack:
        queries = []
        for number in range(140):
            target = stack.enter_context(Dialogue(built / "pie"))
            name = ("left", "rite")[number % 2]
            path = Path(shutil.copy(built / f"{name}-no-id.so", f"{number}.so")).resolve()
            queries += [f"in:{target.process.pid},{target('load', path)}"]
        assert names(tour("once", "files=", *queries, "!close", *queries)) == ["left", "rite"] * 140


def replies(*words):
    return [json.loads(line) for line in ksym("resolve", "--json", *words).stdout.splitlines()]


def test_elf_file(built):
    symbols = {name: "0x" + address.lstrip("0") for address, name
               in re.findall(r"(\w+) \w (\w+)", run("nm", built / "first").stdout)}
    run("objcopy", "--only-keep-debug", built / "first", "first.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=first.debug", built / "first", "stripped")
    for path in built / "first", "first.debug", "stripped":
        code, by_name, data, nothing = replies("--lines", "--elf", path, symbols["spin"], "spin", symbols["counters"],
                                               "0x10")
        assert (code["symbol"], code["lines"][-1]["function"], by_name["address"]) == ("spin", "spin", symbols["spin"])
        assert (data["symbol"], nothing["reason"]) == ("counters", "unmapped")

    offset = re.search(r"<spin> \(File Offset: (\w+)\):", run("objdump", "-dF", built / "first").stdout)[1]
    assert [(reply["symbol"], reply["address"]) for reply
            in replies("--elf", built / "first", "--file-offsets", offset, "spin")] == [("spin", offset)] * 2
    assert names(tour("starved", f"elf={built / 'left.so'}", "left")) == ["left"]


def test_stripped_go_program():
    need("go")
    Path("main.go").write_text("package main\ntype T int\n//go:noinline\nfunc (t *T) Run() { println(*t) }\n"
                               "func main() { new(T).Run() }\n")
    run("env", f"GOCACHE={Path.cwd()}/cache", "go", "build", "-o", "full", "main.go", timeout=600)
    run("strip", "full", "-o", "stripped")
    functions = re.findall(r"^(\w+) (\w+) [Tt] (main\.\S+|runtime\.mallocgc)$", run("nm", "-S", "full").stdout,
                           re.MULTILINE)
    assert {"main.main", "main.(*T).Run", "runtime.mallocgc"} <= {name for _, _, name in functions}
    found = replies("--elf", "stripped", *(hex(int(start, 16) + 1) for start, _, _ in functions))
    assert [(reply["symbol"], reply["offset"], reply["size"]) for reply in found] == [
        (name, 1, int(size, 16)) for _, size, name in functions]


@pytest.mark.parametrize("write", [": >", "cat rite.debug >"])
@pytest.mark.parametrize("victim", ["left.debug", "moved.so"])
def test_an_overwritten_debug_file_or_renamed_file_is_not_read(victim, write):
    for name in "left", "rite":
        Path("padding").write_bytes(bytes(LARGE))
        puppet.library(f"{name}.so", name, "-Wl,--build-id")
        run("objcopy", "--add-section", ".debug_padding=padding", f"{name}.so", f"{name}.debug")
    flags = ["--strip-all", "--add-gnu-debuglink=left.debug"] if victim == "left.debug" else []
    run("objcopy", *flags, "left.debug", "plugin.so")
    address = replies("--elf", "plugin.so", "left")[0]["address"]
    answers = tour("once", "elf=plugin.so", f"stack:{address}", f"$mv plugin.so moved.so; {write}{victim}",
                   hex(int(address, 16) + 1))
    assert names(answers) == ["left", "left"] and "line rite" not in answers and answers.count("line left") <= 1


def test_lines_of_an_overwritten_file_are_not_read(built):
    shutil.copy(built / "left.so", "plugin.so")
    address = replies("--elf", "plugin.so", "left")[0]["address"]
    answers = tour("once", "elf=plugin.so", address, "$: >plugin.so", hex(int(address, 16) + 1))
    assert names(answers) == ["left", "left"] and answers.count("line left") == 1


@pytest.mark.parametrize("words, status, message", [
    (["--pid", "1", "--elf", "x"], 129, "not both"),
    (["--pid", "1", "-i", "x"], 129, "takes no recording"),
    (["--pid", "0"], 129, "pid 0"),
    (["--elf", "x", "--vmlinux", "x"], 129, "takes no --vmlinux"),
    (["--file-offsets"], 129, "needs --elf"),
    (["--elf", "missing"], 255, "missing: No such file"),
    (["--elf", "text"], 255, "text: "),
    (["--elf", "object.o"], 255, "neither a program nor a shared library"),
    (["--elf", "debug", "--file-offsets"], 255, "is a debug file"),
])
def test_refusals(built, words, status, message):
    Path("text").write_text("no ELF file\n")
    if "object.o" in words:
        run("gcc", "-c", "-xc", "-", "-o", "object.o", input="int x;")
    if "debug" in words:
        run("objcopy", "--only-keep-debug", built / "first", "debug")
    assert message in ksym("resolve", *words, "0x1000", status=status).stderr
