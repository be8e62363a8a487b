"""Each limit of docs/limits.md gives a quick, clear answer, under caps on memory and time."""

import gzip
import lzma
import os
import platform
import re
import resource
import struct
from pathlib import Path

import pytest

from support import crowds, kernel_files, snapshot, user_code
from support.caps import capped, is_sanitized, refusal
from support.crowds import MODULES, TEXT
from support.programs import ksym, need, run
from support.recording import ATTR, EVENT, GUEST_KERNEL, KERNEL, SAMPLE, USER, Recording, record, string_feature

ATTRS_SIZE_AT, HEADER_SIZE = 32, 104
AUXTRACE, HOSTNAME_FEATURE = 71, 3


def sparse(path, size, start=b""):
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(size)


def kallsyms(name):
    return f"{TEXT:x} T _text\n{TEXT + 16:x} T {name}\n{TEXT + 32:x} T _etext\n"


def resolve(path):
    return "resolve", "--kallsyms", path, hex(TEXT + 16)


def test_events():
    recording = Recording()
    recording.records += [record(ATTR, 0, EVENT)] * 65536
    Path("perf.data").write_bytes(recording.as_pipe())
    assert "perf.data: it has more events than the limit of 65536" in refusal("script")


@pytest.mark.parametrize("at, size, said", [
    (ATTRS_SIZE_AT, 1 << 40, "cut short or damaged inside its list of events"),
    (ATTRS_SIZE_AT, 600 << 20, "header is larger than the limit of 512 MiB"),
    (HEADER_SIZE + len(EVENT) + 8, 40 << 20, "more event ids than the limit of 4194304"),
    (16, 1 << 20, "description of an event is larger than the limit of 4096 bytes"),
    (8, 1 << 62, "its header is damaged"),
])
def test_sizes_that_a_header_claims(at, size, said):
    data = bytearray(Recording().write("perf.data").read_bytes())
    struct.pack_into("<Q", data, at, size)
    sparse("perf.data", 1 << 30, data)
    assert said in refusal("script", megabytes=256)


def test_the_largest_record():
    recording = Recording()
    recording.records.append(record(200, 0, bytes(65535 - 8)))
    recording.sample(TEXT, time=1)
    recording.write("perf.data")
    assert capped("script", "-F", "tid").stdout.split() == ["1"]
    assert capped("script", "-F", "tid", input=recording.as_pipe(), text=False).stdout.split() == [b"1"]


@pytest.mark.parametrize("size", [4096, 4104])
def test_the_description_of_an_event(size):
    recording = Recording(event=(EVENT[:4] + struct.pack("<I", size) + EVENT[8:]).ljust(size, b"\0"))
    recording.sample(TEXT, time=1)
    recording.write("file")
    Path("pipe").write_bytes(recording.as_pipe())
    for path in "file", "pipe":
        if size == 4096:
            assert capped("script", "-i", path, "-F", "tid").stdout.split() == ["1"]
        else:
            assert "larger than the limit of 4096 bytes" in refusal("script", "-i", path)


def test_a_block_of_hardware_trace():
    size, recording = (1 << 30) + 8, Recording()
    recording.sample(TEXT, time=1)
    recording.records.append(record(AUXTRACE, 0, struct.pack("<Q32x", size)))
    sparse("perf.data", len(recording.as_pipe()) + size, recording.as_pipe())
    assert "larger than the limit of 1024 MiB" in refusal("inject", "-o", "copy.data", megabytes=128)
    assert capped("script", "-F", "tid", megabytes=128).stdout.split() == ["1"]


@pytest.mark.parametrize("earlier, trust", [(15, "verified"), (16, "unrefuted")])
def test_build_ids_for_one_path(earlier, trust):
    program, recording = user_code.spinner("program"), Recording(platform.release(), platform.machine())
    recording.features[HOSTNAME_FEATURE] = string_feature(platform.node())
    for n in range(earlier):
        recording.build_id(program, f"{n + 1:040x}", mode=USER)
    recording.build_id(program, user_code.build_id(program), mode=USER)
    recording.map(program, crowds.CODE, 4096, pid=crowds.PID, pgoff=4096)
    recording.sample(crowds.CODE, time=1, pid=crowds.PID, mode=USER)
    os.utime(recording.write("perf.data"), (0, 1 << 32))
    assert trust in capped("explain").stdout


@pytest.mark.parametrize("fields, size, shown", [(512, 128 << 10, True), (513, 0, False), (2, (128 << 10) + 1, False)])
def test_the_format_of_a_tracepoint(fields, size, shown):
    Path("perf.data").write_bytes(crowds.tracepoints([crowds.trace_format(1, fields, size)]))
    assert capped("script", "-F", "event,trace").stdout.split() == ["toy:t1:", "seven=7"][:1 + shown]


def test_files_of_a_folder():
    Path("perf.data").mkdir()
    Recording().write("perf.data/data")
    for n in range(16385):
        Path(f"perf.data/data.{n}").hardlink_to("perf.data/data")
    assert "more files than the limit of 16384" in refusal("script")


def test_a_folder_of_more_files_than_may_be_open_at_first():
    count = min(16384, resource.getrlimit(resource.RLIMIT_NOFILE)[1] - 100)
    Path("perf.data").mkdir()
    Recording().write("perf.data/data")
    for n in range(count):
        part = Recording()
        part.sample(0x1000, time=count - n, pid=n + 1)
        Path(f"perf.data/data.{n}").write_bytes(part.records[-1])
    printed = capped("script", "-G", "-F", "pid", open_files=256).stdout
    assert printed.split() == [str(pid) for pid in range(count, 0, -1)]


def test_compressed_records():
    """A frame of run-length blocks, whose bytes make records of an unknown type."""
    block = (128 << 13 | 2).to_bytes(3, "little") + b"\x80"
    recording = Recording()
    recording.records += snapshot.compressed(b"\x28\xb5\x2f\xfd\x00\x58" + block * 3000)
    recording.write("perf.data")
    assert "perf.data: it unpacks to more than the limit of 8192 times its size" in refusal("script", megabytes=128)


def test_threads_leave_room_under_a_limit_on_addresses():
    """The stacks of 256 threads alone would take four times the limit."""
    if is_sanitized():
        pytest.skip("sanitizers map terabytes")
    recording = Recording()
    for time in range(1, 1001):
        recording.sample(*range(time, time + 100), time=time)
    recording.records *= 50
    recording.write("perf.data")

    def limit_addresses():
        resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))

    report = "report", "--stdio", "-n", "-g", "none"
    assert ksym(*report, "--jobs", 256, preexec_fn=limit_addresses).stdout == ksym(*report, "--jobs", 1).stdout


def test_guests():
    recording = Recording()
    for pid in range(1, 4098):
        recording.sample(TEXT, time=pid, pid=pid, mode=GUEST_KERNEL)
    recording.write("perf.data")
    assert "more guests than the limit of 4096" in refusal("report", "--stdio")


def test_maps_that_all_guests_share():
    recording = Recording()
    for n in range(1, 2000):
        recording.map("[same]", MODULES, 4096, pid=0, mode=GUEST_KERNEL)
        recording.sample(TEXT, time=n, pid=n, mode=GUEST_KERNEL)
    recording.write("perf.data")
    assert "share more maps than the limit of 1048576" in refusal("report", "--stdio")


@pytest.mark.parametrize("piece, said", [
    (snapshot.piece(snapshot.FIRST, b"x", claimed_size=1 << 40), "exceeds the limit of 256 MiB"),
    (snapshot.piece(snapshot.FIRST, b"x", claimed_size=200 << 20), "the limit of 256 times its size"),
    (snapshot.piece(snapshot.FIRST, b"\0\0\0vmlinux\0\0\3\0\0\0\0" + snapshot.number(1 << 40)), "malformed"),
    ([record(snapshot.PART, 0, struct.pack("<8sIiIII44x", b"ksympart", 1, -1, 1 << 31, 0, 8))], "too large"),
], ids=["size", "ratio", "symbols", "envelope"])
def test_an_oversized_piece_costs_only_its_names(piece, said):
    recording = Recording()
    recording.records += piece
    recording.sample(TEXT, time=1)
    recording.write("perf.data")
    result = capped("script", "-G", "-F", "ip,sym", megabytes=128)
    assert result.stdout.split() == [f"{TEXT:x}", "[unknown]"] and said in result.stderr


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: lzma.compress(data, preset=0), snapshot.zstd],
                         ids=["gzip", "xz", "zstd"])
def test_a_compressed_file(pack):
    Path("bomb").write_bytes(pack(b"\n" * (2 << 20)) * 20)
    result = capped(*resolve("bomb"), megabytes=128, status=None)
    assert result.returncode == 255 and "bomb: " in result.stderr and "limit of 256 times its size" in result.stderr


@pytest.mark.parametrize("megabytes, is_read", [(256, True), (384, False)])
def test_the_window_of_an_xz_file(megabytes, is_read):
    window = {"id": lzma.FILTER_LZMA2, "dict_size": megabytes << 20, "mf": lzma.MF_HC3}
    Path("long").write_bytes(lzma.compress(kallsyms("only").encode(), filters=[window]))
    result = capped(*resolve("long"), status=None)
    assert ("only+" in result.stdout) == is_read
    assert ("needs a window above the limit of 256 MiB" in result.stderr) != is_read


def test_the_window_of_a_compressed_file():
    need("zstd", "pzstd")
    Path("long").write_bytes(run("zstd", "--long=30", input=kallsyms("wide").encode(), text=False).stdout)
    assert "needs a window above the limit of 128 MiB" in capped(*resolve("long"), status=None).stderr
    Path("parallel").write_bytes(run("pzstd", input=kallsyms("skippable").encode(), text=False).stdout)
    assert " skippable+" in capped(*resolve("parallel")).stdout


def test_a_file_too_large_to_read():
    recording = Recording()
    recording.map("//anon", crowds.CODE, 4096, pid=7)
    recording.sample(crowds.CODE, time=1, pid=7, mode=USER)
    recording.write("perf.data")
    Path("tree/tmp").mkdir(parents=True)
    sparse("tree/tmp/perf-7.map", 3 << 30)
    assert "larger than the limit of 2048 MiB" in capped("explain", "-i", "perf.data", "--symfs", "tree").stdout


def test_sections_of_an_elf_file():
    data = bytearray(kernel_files.vmlinux("vmlinux", TEXT, 64, {}).read_bytes())
    struct.pack_into("<H", data, 60, 0)  # so the count is the first section's size
    struct.pack_into("<Q", data, struct.unpack_from("<Q", data, 40)[0] + 32, 1 << 30)
    Path("vmlinux").write_bytes(data)
    assert "limit of 4194304 sections" in capped("resolve", "-k", "vmlinux", hex(TEXT), status=None).stderr


def test_a_line_of_queries():
    Path("kallsyms").write_text(kallsyms("only"))
    assert "limit of 1 MiB" in refusal("resolve", "--kallsyms", "kallsyms", input="x" * (3 << 20))


def test_a_name_that_is_too_long_is_not_cut_short():
    Path("kallsyms").write_text(kallsyms("n" * 65535))
    assert f" {'n' * 65535}+" in capped(*resolve("kallsyms")).stdout
    Path("kallsyms").write_text(kallsyms("n" * 65536))
    result = capped(*resolve("kallsyms"), status=None)
    assert "nnn" not in result.stdout and "line 2" in result.stderr


def doubling_type(levels):
    """A C++ type that holds the one before it twice."""
    text = "IiiE"
    for level in range(2, levels):
        text = f"IS0_{text}S{'0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ'[level - 1]}_E"
    return "1a" + text


@pytest.mark.parametrize("name", [
    f"_Z1fI{doubling_type(37)}Evv", f"_Z1fIDp{doubling_type(37)}Evv", f"_GLOBAL__I__Z1fIDp{doubling_type(37)}Evv",
    "_Z1fI" + "P" * 4000 + "iEvv", "_Z1fIDp" + "P" * 1000 + "iEvv",
    "_RMIC1aFGzzzzzzzzzz_EuEu", "_RIC1a" + "R" * 4000 + "uE", "_RNvB_1a",
], ids=["doubling", "pack", "initialiser", "deep", "deep pack", "binder", "deep rust", "loop"])
def test_a_hostile_name_is_answered_at_once(name):
    Path("kallsyms").write_text(kallsyms(name))
    answer = capped(*resolve("kallsyms")).stdout.split(None, 1)[1]
    assert answer.startswith((f"{name}+", "f<(int***", "f<int***"))


@pytest.mark.parametrize("name, plain", [
    ("_ZN4shop8dispatchIJicEEEvDpT_", "shop::dispatch<int, char>"), ("_ZN4spinC2Ev", "spin::spin"),
    ("_ZZ4spinvENKUliE_clEi", "spin()::{lambda(int)#1}::operator()"), ("_RINvC1a1fFG_RL0_hEuE", "a::f::<for<'a> fn("),
])
def test_honest_names_of_those_shapes_are_demangled(name, plain):
    Path("kallsyms").write_text(kallsyms(name))
    assert f" {plain}" in capped(*resolve("kallsyms")).stdout


@pytest.mark.parametrize("kind", crowds.KINDS, ids=lambda kind: kind.__name__)
def test_nothing_is_quadratic(kind):
    """A run takes a small part of the cap. One step for each pair of things would exceed it."""
    count = {crowds.files: 20000, crowds.module_reloads: 20000, crowds.colliding_addresses: 80000}.get(kind, 50000)
    recording = crowds.crowd(kind, count)
    recording.write("perf.data")
    piped = capped("script", "-i", "-", "-F", "tid", input=recording.as_pipe(), text=False, seconds=6)
    assert piped.stdout.count(b"\n") == count
    assert f"{count} samples" in capped("explain", seconds=6).stdout.replace(",", "")


def test_a_table_for_each_of_many_events():
    """Without sample_id_all, and with each sample's event in its IDENTIFIER field."""
    count, identifier_and_ip = 10000, 1 << 16 | 1
    attr = struct.pack("<IIQQQ96x", 1, 128, 0, 1, identifier_and_ip)
    Path("perf.data").write_bytes(b"".join([
        struct.pack("<8sQ", b"PERFILE2", 16),
        *(record(ATTR, 0, attr + struct.pack("<Q", n + 1)) for n in range(65536)),
        *(record(SAMPLE, KERNEL, struct.pack("<QQ", 1 + n % count, TEXT + n % 7)) for n in range(7 * count))]))
    assert capped("report", "--stdio", seconds=6).stdout.count("# Samples: 7 ") == count


def test_deep_stacks():
    crowds.deep_stacks(8000, 50, 3).write("perf.data")
    assert capped("script", "--max-stack", "9000", "-F", "ip,sym").stdout.count(" f") > 50 * 4000
    assert "f2" in capped("report", "--stdio", "--max-stack", "9000", "-g", "folded").stdout

    crowds.deep_stacks(8000, 1, 8000).write("perf.data")
    assert len(re.findall(r"\[k\] f\d+", capped("report", "--stdio", "-g", "none").stdout)) == 8001
    tree = capped("report", "--stdio", "--no-children").stdout
    assert len(re.findall(r"\bf\d+", tree)) == 1 + 1024 and tree.count("--[...]") == 1


def test_the_most_frames_that_a_record_holds():
    recording = crowds.deep_stacks(8182, 1, 3)
    assert len(recording.records[-1]) == 65528
    recording.write("perf.data")
    assert len(capped("script", "--max-stack", "9000", "-F", "ip").stdout.split()) == 8183


def test_forks_of_a_call_tree():
    crowds.deep_stacks(1100, 1100, 3).write("perf.data")
    tree = capped("report", "--stdio", "--no-children", "--max-stack", "9000", "-g", "graph,0,caller").stdout
    assert tree.count("--[...]") == 1


def test_unwinding_that_never_ends():
    """A signal frame need not move the stack pointer, and this one returns to itself."""
    if platform.machine() != "x86_64":
        pytest.skip("the frame is for x86-64")
    run("gcc", "-xassembler", "-", "-o", "loop", "-static", "-nostdlib", "-Wl,-Ttext=0x401000", input="""
        .globl _start
        .type _start, @function
        _start: .cfi_startproc; .cfi_signal_frame; .cfi_def_cfa rsp, 0; .cfi_offset rip, 0
        nop; nop; .cfi_endproc; .size _start, 2
        """)
    ip_tid_chain_registers_stack, sp_and_ip, pc = 0x3023, 3 << 7, 0x401001
    recording = Recording(event=struct.pack("<IIQQQ48xQI36x", 1, 128, 0, 1, ip_tid_chain_registers_stack, sp_and_ip, 8))
    recording.map(Path("loop").resolve(), 0x401000, 4096, pid=7, pgoff=4096)
    recording.records.append(record(SAMPLE, USER, struct.pack("<Qii7Q", pc, 7, 7, 0, 2, 0x7000, pc, 8, pc, 8)))
    recording.write("perf.data")
    rows = capped("script", "--symfs", "/", "--max-stack", "9000", "-F", "ip,sym,dso").stdout.strip().splitlines()
    assert len(rows) == 8193 and " _start " in rows[-2] and "[cut]" in rows[-1]
