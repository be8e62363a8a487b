"""Unwound stacks match the known call structure of tests/data/source/calls.c."""

import re
import struct
from pathlib import Path

import pytest

from support.programs import KSYM, ROOT, ksym, need, need_sampling, run

SOURCE = ROOT / "tests/data/source/calls.c"
OURS = set(re.findall(r"^KEPT \w+ \*?(\w+)", SOURCE.read_text(), re.MULTILINE)) | {"main"}
PATHS = {
    "main first second recurse recurse recurse recurse spin",
    "main first aligned spin",
    "main first ask_time",
    "main first interrupted on_signal spin",
    "main first pushes tiny",
}
CUT = ("[unknown]", "[cut]")


def compile_calls(*flags, compiler="gcc"):
    run(compiler, "-O2", "-fomit-frame-pointer", "-pthread", *flags, SOURCE, "-o", "calls")


def record(recorder="perf", size=16384, seconds=0.3):
    need_sampling()
    run(recorder, "record", "-o", "perf.data", "-e", "cpu-clock", "-F", "2000",
        f"--call-graph=dwarf,{size}", "./calls", seconds)


def stacks(*flags):
    """Each sample's (symbol, object) pairs, from the outermost."""
    text = ksym("script", "-F", "ip,sym,dso", "--no-inline", *flags).stdout
    found = [re.findall(r"^\t *\w+ (.*) \((.*)\)$", sample, re.MULTILINE) for sample in text.split("\n\n")]
    return [stack[::-1] for stack in found if stack]


def path_of(stack):
    return " ".join(symbol for symbol, dso in stack if symbol in OURS and dso.endswith("/calls"))


def check_structure(all_stacks, paths):
    working = [stack for stack in all_stacks if set(path_of(stack).split()) - {"main"}]
    for stack in working:
        assert any(f"{path} ".startswith(f"{path_of(stack)} ") for path in paths), stack
        assert stack[0] != CUT, stack
        assert stack[0][0] == "_start" or path_of(stack).startswith("in_thread"), stack
    assert paths <= set(map(path_of, working))
    return working


@pytest.mark.parametrize("recorder", ["perf", KSYM], ids=["perf", "ksym"])
def test_stacks_match_the_call_structure(recorder):
    compile_calls()
    record(recorder)
    working = check_structure(stacks(), PATHS | {"in_thread spin"})
    assert any(dso == "[vdso]" for stack in working for _, dso in stack)
    assert stacks("--jobs", "1") == stacks("--jobs", "5")


def test_the_kernels_frames_are_joined_on():
    Path("reads.c").write_text("""
        #include <fcntl.h>
        #include <unistd.h>
        static char room[1 << 20];
        __attribute__((noipa)) long fill(int fd) { return read(fd, room, sizeof(room)) + 1; }
        int main(void) { int fd = open("/dev/zero", 0); for (int i = 0; i < 2000; i++) fill(fd); }
    """)
    run("gcc", "-O2", "reads.c", "-o", "calls")
    record()
    names = [" ".join(symbol for symbol, _ in stack) for stack in stacks()]
    reading = [stack for stack in names if " vfs_read " in stack and "fill" in stack]
    assert reading and all(re.match(r"_start .* main fill \S*read .* vfs_read ", stack) for stack in reading)


@pytest.mark.parametrize("separate", [False, True])
def test_debug_frame_serves_where_eh_frame_does_not(separate):
    compile_calls("-g", "-gz", "-fno-asynchronous-unwind-tables")
    if separate:
        run("objcopy", "--only-keep-debug", "calls", "calls.debug")
        run("objcopy", "--strip-debug", "--add-gnu-debuglink=calls.debug", "calls")
    record()
    check_structure(stacks(), PATHS | {"in_thread spin"})


def test_a_stack_without_tables_is_cut_and_not_guessed():
    compile_calls("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    record(seconds=0.1)
    spinning = [stack for stack in stacks() if stack[-1][0] == "spin"]
    assert spinning and all(len(stack) == 2 and stack[0] == CUT for stack in spinning)


def test_a_stack_that_was_copied_in_part_is_cut():
    compile_calls()
    record(size=512, seconds=0.1)
    deep = [stack for stack in stacks() if path_of(stack).endswith("recurse spin")]
    assert deep
    for stack in deep:
        assert stack[0] == CUT and path_of(stack) == "second recurse recurse recurse recurse spin"


def arm64_recording(program, dump):
    """A recording in pipe format, from the samples that the program took of itself."""
    def record_of(kind, body, misc=0):
        body += bytes(-len(body) % 8)
        return struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    ip, tid, callchain, user_regs, user_stack = 1, 2, 1 << 5, 1 << 12, 1 << 13
    attr = bytearray(128)
    struct.pack_into("<IIQQQ", attr, 0, 1, 128, 0, 1, ip | tid | callchain | user_regs | user_stack)
    struct.pack_into("<Q", attr, 40, 1 << 22)  # exclude_callchain_user
    struct.pack_into("<QI", attr, 80, (1 << 33) - 1, 65528)
    records = [
        b"PERFILE2" + struct.pack("<Q", 16),
        record_of(64, bytes(attr) + struct.pack("<Q", 1)),
        record_of(80, struct.pack("<QI8s", 6, 8, b"aarch64")),
        record_of(1, struct.pack("<IIQQQ", 7, 7, 0x400000, 0x100000, 0) + bytes(program) + b"\0", misc=2),
    ]
    while dump:
        registers, (pc, size) = dump[:33 * 8], struct.unpack_from("<QQ", dump, 32 * 8)
        stack, dump = dump[34 * 8:][:size], dump[34 * 8 + size:]
        size = struct.pack("<Q", size)
        head = struct.pack("<QIIQQ", pc, 7, 7, 0, 2)
        records.append(record_of(9, head + registers + size + stack + size, misc=2))
    return b"".join(records)


@pytest.mark.parametrize("protection", ["none", "pac-ret"])
def test_arm64_on_any_host(protection):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    compile_calls("-static", "-DSELF_SAMPLING", f"-mbranch-protection={protection}",
                  compiler="aarch64-linux-gnu-gcc")
    dump = run("qemu-aarch64", "-cpu", "max,pauth-impdef=on,sve=off", "./calls", 1, text=False).stdout
    Path("perf.data").write_bytes(arm64_recording(Path("calls").resolve(), dump))
    working = check_structure(stacks("--symfs", "/"), PATHS)
    assert any(symbol == "restorer" for stack in working for symbol, _ in stack)
