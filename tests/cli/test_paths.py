"""The paths in a recording, and in the files that it names, stay where they belong."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import kernel_files
from support.crowds import MODULES, TEXT
from support.programs import KSYM, ksym, need, run
from support.recording import GUEST_KERNEL, KERNEL, USER, Recording
from support.user_code import BASE, address_of, compile_c, names, sample_at, spinner, split_debug

UP = "/.." * 12


def traced(*args):
    """The paths that ksym opens, with links resolved, and the programs that it starts."""
    need("strace")
    if run("strace", "-o", os.devnull, "true", status=None).returncode:
        pytest.skip("programs cannot be traced here")
    run("strace", "-f", "-s", "4096", "-o", "trace", "-e", "trace=open,openat,execve", KSYM, *args, timeout=60,
        env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    calls = re.findall(r'(open|execve)\w*\((?:AT_FDCWD, )?"([^"]*)"', Path("trace").read_text())
    return ({Path(path).resolve() for call, path in calls if call == "open"},
            [Path(path).name for call, path in calls if call == "execve"][1:])


def reaches(folder, *args):
    return [path for path in traced(*args)[0] if path.is_relative_to(Path(folder).resolve())]


@pytest.fixture(autouse=True)
def folders():
    for folder in "outside/sections", "tree/77/lib/modules/x", "tree/lib/modules/x", "tree/boot/vmlinux-x":
        Path(folder).mkdir(parents=True)


@pytest.mark.parametrize("mode, pid, flag", [(KERNEL, -1, "--symfs"), (GUEST_KERNEL, 77, "--guestmount")])
def test_a_release_and_module_paths(mode, pid, flag):
    outside = Path("outside").resolve()
    kernel_files.vmlinux("outside/vmlinux", TEXT, 0x1000, {"planted": (0, 0x1000)}, "11" * 20)
    kernel_files.module("outside/a.ko", "a", [kernel_files.Section(".text", 64, {"planted": (0, 64)})])
    recording = Recording(release=f"x{UP}{outside}")
    recording.build_id("[kernel.kallsyms]", "11" * 20, pid=pid, mode=mode)
    recording.map("[kernel.kallsyms]_text", TEXT, 0x1000, pid=pid, pgoff=TEXT, mode=mode)
    for n, path in enumerate([f"{UP}{outside}/a.ko", "../outside/a.ko", f"[{UP}{outside}]", "[..]"]):
        recording.map(path, MODULES + n * 0x1000, 0x1000, pid=pid, mode=mode)
        recording.sample(MODULES + n * 0x1000, time=n + 1, pid=77, mode=mode)
    recording.sample(TEXT, time=9, pid=77, mode=mode)
    recording.write("perf.data")
    assert not reaches("outside", "script", "-F", "ip,sym,srcline", flag, "tree")


def test_a_programs_path_and_the_users_own_link():
    program = spinner("outside/app")
    for path in program, "/../outside/app", f"{UP}{program}":
        sample_at(program, [address_of(program, "spin")], path=path)
        assert not reaches("outside", "script", "--symfs", "tree")

    Path("tree/outside").symlink_to("../outside")
    sample_at(program, [address_of(program, "spin")], path="/outside/app")
    assert names("--symfs", "tree")[0] == ["spin"]


def test_a_debuglink():
    program = spinner("tree/app", "spin", "-g")
    sample_at(program, [address_of(program, "spin")], path="/app")
    split_debug(program, "outside/app.debug")
    Path("link").write_bytes(b"../outside/app.debug" + bytes(8))
    run("objcopy", "--add-section", ".gnu_debuglink=link", program)
    assert not reaches("outside", "script", "--symfs", "tree")


@pytest.mark.parametrize("link", ["../outside/common", "{cwd}/outside/common"])
def test_a_dwz_link(link):
    need("dwz")
    link = link.format(cwd=Path.cwd())
    program = spinner("tree/app", "spin", "-g")
    run("dwz", "-m", "outside/common", "-M", link, program, shutil.copy(program, "twin"))
    sample_at(program, [address_of(program, "spin")], path="/app")
    command = "script", "-F", "ip,sym,srcline", "--symfs", "tree"
    assert not reaches("outside", *command)
    assert "stdin>:" not in ksym(*command).stdout

    kernel_files.write(f"tree/{link.removeprefix('../')}", Path("outside/common").read_bytes())
    assert "stdin>:" in ksym(*command).stdout


@pytest.mark.parametrize("source", ["../outside/secret", "{cwd}/outside/secret", UP + "{cwd}/outside/secret"])
def test_a_source_path_and_a_name_for_the_shell(source):
    need("objdump")
    Path("outside/secret").write_text("secret\n" * 9)
    program = compile_c("tree/$(touch ran)", f'#line 2 "{source.format(cwd=Path.cwd())}"\nint main(void) {{ }}', "-g")
    sample_at(program, [address_of(program, "main")], path="/$(touch ran)", machine=os.uname().machine)
    opened, started = traced("annotate", "--stdio", "--symfs", "tree")
    assert Path("outside/secret").resolve() not in opened
    assert set(started) == {"objdump"} and not Path("ran").exists()


def test_fifos_devices_and_the_kernels_interfaces_are_never_opened():
    os.mkfifo("outside/fifo.ko")
    paths = [Path("outside/fifo.ko").resolve(), Path("/dev/full"), Path("/proc/uptime"), Path("/sys/kernel/fscaps")]
    for path in paths:
        recording = Recording(release=f"x{UP}{path}")
        recording.build_id("[kernel.kallsyms]", "11" * 20)
        recording.build_id(path, "22" * 20)
        recording.kernel_map(TEXT, 0x1000)
        recording.map(path, MODULES, 0x1000, pid=-1, mode=KERNEL)
        recording.map(path, BASE, 0x1000, pid=1)
        recording.sample(TEXT, MODULES + 1, time=1)
        recording.sample(BASE, time=2, mode=USER)
        recording.write("perf.data")
        assert path not in traced("script", "-F", "ip,sym,srcline")[0]


def test_split_debug_information_is_never_opened():
    program = spinner("app", "spin", "-g", "-gsplit-dwarf")
    sample_at(program, [address_of(program, "spin")])
    assert list(Path().glob("*.dwo"))
    assert not [path for path in traced("script", "-F", "ip,sym,srcline")[0] if path.suffix == ".dwo"]


def test_the_cache_is_written_only_inside():
    program = spinner("outside/app")
    before = set(Path().rglob("*"))
    ksym("--buildid-dir", "tree/cache", "buildid-cache", "-a", f"{UP}{program}")
    added = set(Path().rglob("*")) - before
    assert added and all(path.is_relative_to("tree/cache") for path in added)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("given_away", ["real.map", "tree/tmp/perf-7.map"])
def test_another_users_jit_map_needs_force(given_away):
    Path("real.map").write_text(f"{BASE:x} 10 generated\n")
    Path("tree/tmp").mkdir()
    Path("tree/tmp/perf-7.map").symlink_to("../../real.map")
    recording = Recording()
    recording.map("//anon", BASE, 0x1000, pid=7)
    recording.sample(BASE, time=1, pid=7, mode=USER)
    recording.write("perf.data")
    assert names("--symfs", "tree")[0] == ["generated"]

    os.chown(given_away, 12345, -1, follow_symlinks=False)
    assert names("--symfs", "tree")[0] == ["[unknown]"]
    assert names("--symfs", "tree", "-f")[0] == ["generated"]
