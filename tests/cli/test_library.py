"""libksym gives the same answers on many threads, and whichever of its allocations fails."""

import gzip
import os
import re
import shutil
from pathlib import Path

import pytest
from support import boot_image, crowds, kernel_files, snapshot
from support.caps import is_sanitized
from support.programs import BUILD, ksym, need_sampling, run
from support.recording import USER, Recording
from support.toy_kernel import BPF, MODULE, SLIDE, VMM_PID
from support.user_code import compile_c


def tour(mode, *words):
    result = run(BUILD / "tests/library_tour", mode, *words, timeout=600)
    assert mode != "starved" or int(re.search(r"survived (\d+) failures", result.stderr)[1]) > 10
    return result.stdout


@pytest.fixture(params=["starved", "threads"])
def mode(request):
    return request.param


def test_kallsyms(toy, mode):
    Path("kallsyms.gz").write_bytes(gzip.compress((toy / "proc/kallsyms").read_text().encode("utf-16")))
    address = toy.address["vfs_read"]
    answers = tour(mode, "kallsyms=kallsyms.gz", f"modules={toy / 'proc/modules'}",
                   hex(address + 1), "toy_fs:toy_read", "0x10")
    assert answers.splitlines() == [f"{address + 1:#x} vfs_read+0x1 vmlinux none",
                                    f"{MODULE + 0x100:#x} toy_read+0x0 toy_fs none", "0x10 -+0x0 - unmapped"]


def test_vmlinux_with_lines(toy, mode):
    assert tour(mode, f"vmlinux={toy / 'vmlinux'}", "schedule").splitlines() == [
        f"{toy.address['schedule'] - SLIDE:#x} schedule+0x0 vmlinux none",
        f"  line tick {toy / 'toy.c'}:3 inlined", f"  line schedule {toy / 'toy.c'}:6"]


def test_boot_image():
    offset, _, name = next(symbol for symbol in boot_image.symbols() if symbol[0] and symbol[1] in "tT")
    image = kernel_files.write("vmlinuz", gzip.compress(boot_image.raw()))
    assert tour("starved", f"vmlinux={image}", name).startswith(f"{boot_image.start_of(64) + offset:#x} {name}+0x0")


def test_a_recording_of_another_user_names_the_flag(toy):
    if os.geteuid():
        pytest.skip("this takes root")
    os.chown(shutil.copy(toy / "perf.data", "perf.data"), 4711, 4711)
    refusal = run(BUILD / "tests/library_tour", "once", "recording=perf.data", status=2).stderr
    assert "(KSYM_OPEN_ANY_OWNER reads it anyway)" in refusal
    assert "(-f reads it anyway)" in ksym("report", status=255).stderr


def test_module_file(toy, mode):
    answers = tour(mode, f"vmlinux={toy / 'vmlinux'}", f"module={toy / 'spare.ko'}", "spare_second")
    assert answers.splitlines() == ["0x0 spare_second+0x0 spare none",
                                    f"  line spare_second {toy / 'spare.c'}:3"]


def test_recording(toy, mode):
    answers = tour(mode, f"recording={toy / 'perf.data'}", f"symfs={toy.folder}",
                   f"vmlinux={toy / 'vmlinux'}", f"time={15 * 10**8}", hex(BPF), hex(MODULE), "vfs_read")
    assert re.findall(r"^0x\w+ (\w+)\+", answers, re.MULTILINE)[:3] == [
        "bpf_prog_1111111111111111_first", "toy_open", "vfs_read"]
    if mode == "starved":
        first = answers.split("sample ")[1]
        assert first.startswith("init 1 1000 cpu-clock")
        assert re.findall(r" (\w+\+0x\w+) vmlinux", first) == ["schedule+0x0", "vfs_read+0x5"]
        assert answers.count("sample ") == 5 and "toy_read+0x10 toy_fs" in answers


def test_guest(toy, mode):
    answers = tour(mode, f"recording={toy / 'guest.data'}", f"guestkallsyms={toy / 'proc/kallsyms'}",
                   f"guest={VMM_PID}", hex(toy.address["schedule"]))
    assert "schedule+0x0 vmlinux" in answers


def test_user_code(toy):
    Path("user.cc").write_text("namespace farm { int feed(int n) { return n; } }")
    run("c++", "-g", "-shared", "-nostdlib", "-Wl,--build-id", "user.cc", "-o", "user.so")
    symbols = run("nm", "user.so").stdout
    recording = toy.recording()
    recording.map(Path("user.so").resolve(), 0x400000, 0x20000, pid=1)
    recording.build_id(Path("user.so").resolve(), run("readelf", "-n", "user.so").stdout.split()[-1], mode=USER)
    recording.sample(0x400000 + int(re.search(r"(\w+) T _ZN4farm", symbols)[1], 16), time=1, mode=USER)
    answers = tour("starved", f"recording={recording.write('perf.data')}")
    assert "farm::feed+0x0 user.so none" in answers and "user.cc:1" in answers


@pytest.mark.parametrize("form", ["plain", "compressed"])
def test_snapshot(form):
    recording = crowds.start()
    recording.sample(crowds.TEXT + 16, time=1)
    for n in 1, 2:
        crowds.module_reloads(recording, n)
    if form == "compressed":
        recording.records = snapshot.compressed(snapshot.zstd(b"".join(recording.records)))
    answers = tour("starved", f"recording={recording.write('perf.data')}", "time=4", "again:f1")
    assert re.findall(r" (\w+)\+0x0 (\w+) none", answers) == [
        ("f1", "again"), ("idle", "vmlinux"), ("f1", "again"), ("f2", "again")]


def test_symfs_tree(mode):
    text, base, release = crowds.TEXT, crowds.MODULES, kernel_files.RELEASE
    kernel_files.identify("tree", "11" * 20)
    kernel_files.vmlinux(f"tree/boot/vmlinux-{release}", text, 0x1000, {"in_core": (16, 16)}, "11" * 20)
    module = kernel_files.module("a.ko", "a", [kernel_files.Section(".text", 64, {"in_module": (0, 64)})], "22" * 20)
    kernel_files.write(f"tree/lib/modules/{release}/kernel/fs/a.ko.gz", gzip.compress(module.read_bytes()))
    kernel_files.sysfs_module("tree", "a", {".text": base}, "22" * 20)
    kernel_files.write("tree/proc/modules", f"a 4096 0 - Live {base:#x}\n")
    kernel_files.write("tree/tmp/perf-1.map", f"{crowds.CODE:x} 10 generated\n")

    recording = Recording()
    recording.kernel_map(text, 0x1000)
    recording.module_map("a", base, 0x1000)
    recording.map("//anon", crowds.CODE, 0x1000, pid=1)
    recording.sample(crowds.CODE, time=1, mode=USER)
    answers = tour(mode, f"recording={recording.write('perf.data')}", "symfs=tree", hex(text + 16), hex(base))
    assert re.findall(r" (\w+)\+0x0", answers) == ["in_core", "in_module"] + ["generated"] * (mode == "starved")


# libdw takes its memory a page at a time, and by default ends the process when it gets none.
FAILING_PAGES = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
void *__libc_malloc(size_t size);
void *malloc(size_t size)
{
    static int pages;
    Dl_info caller;
    if (size > 3900 && size <= 4096 && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "libdw") && ++pages == 1)
        return NULL;
    return __libc_malloc(size);
}
"""


def test_libdw_lacking_memory_is_an_error_and_no_exit(toy):
    if is_sanitized():
        pytest.skip("the sanitizer has its own malloc")
    environment = {**os.environ, "LD_PRELOAD": str(compile_c("failing.so", FAILING_PAGES, "-shared", "-fpic"))}
    result = run(BUILD / "tests/library_tour", "once", f"vmlinux={toy / 'vmlinux'}", "schedule", env=environment,
                 status=2)
    assert result.stderr == "attempt 1: out of memory\n"


def test_running_kernel_on_many_threads():
    need_sampling()
    address = ksym("resolve", "vfs_read").stdout.split()[0]
    assert tour("threads", address, "vfs_read").count(" vfs_read+0x0 vmlinux none") == 2


def test_a_vmlinux_must_be_the_running_kernels(toy):
    need_sampling()
    address = ksym("resolve", "vfs_read").stdout.split()[0]
    answers = tour("once", "running=1", f"vmlinux={toy / 'vmlinux'}", "vfs_read", "!warnings")
    assert answers.startswith(f"{address} vfs_read+0x0") and "toy.c" not in answers and "warning " in answers


def test_the_rules_for_the_frames_of_a_chain():
    kernel_files.write("kallsyms", "".join(f"ffffffff8100{offset:04x} T {name}\n" for offset, name in [
        (0, "_stext"), (0x100, "calls_last"), (0x200, "next"), (0x300, "asm_sysvec_apic_timer_interrupt"),
        (0x400, "ret_from_fork"), (0x500, "_etext")]))
    edge, entry, planted = 0xffffffff81000200, 0xffffffff81000310, 0xffffffff81000400
    kernel, user, guest_user, deferred = (2**64 - marker for marker in (128, 512, 2560, 640))

    def names(*chain):
        answers = tour("once", "kallsyms=kallsyms", "stack:" + ",".join(map(hex, chain)))
        return [words[1] if words[3] == "none" else words[3] for words in map(str.split, answers.splitlines())]

    assert names(edge, edge, entry, edge, planted, 0, 0) == [
        "next+0x0", "calls_last+0x100", "asm_sysvec_apic_timer_interrupt+0x10", "next+0x0", "ret_from_fork+0x0"]
    assert names(kernel, edge, user, edge, guest_user, edge) == ["next+0x0", "unmapped", "guest-user"]
    assert names(kernel, edge, deferred, edge) == ["next+0x0"] and names(0) == []


def test_a_member_of_a_variable(mode):
    run("gcc", "-g", "-nostdlib", "-static", "-fno-pic", "-mcmodel=kernel", "-xc", "-", "-o", "vmlinux",
        "-Wl,-e_stext,-Ttext-segment=0xffffffff81000000",
        input="struct { char c; int counts[4]; } totals[2]; void _stext(void) {}")
    assert tour(mode, "vmlinux=vmlinux", "&totals[1].counts[2]") == "totals+0x20 totals[1].counts[2] int static\n"
