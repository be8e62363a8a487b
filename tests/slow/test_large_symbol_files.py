"""The limits on symbol files that take much data or time to reach."""

import os
import shutil
import socket
import struct
from pathlib import Path

from support import kernel_files, oversized
from support.caps import capped, refusal
from support.kernel_files import Section
from support.oversized import BASE, TEXT, data_section, names, resolve_lines
from support.recording import USER, Recording

BATCH = 1 << 16


def test_an_unpacked_file():
    Path("vmlinux").write_bytes(oversized.zstd_zeros(2049 << 20))
    said = refusal("resolve", "-k", "vmlinux", hex(TEXT), seconds=30, megabytes=5120)
    assert "unpacks to more than the limit of 2048 MiB" in said


def test_mini_debug_info():
    section = data_section(".gnu_debugdata", oversized.zstd_zeros(257 << 20))
    oversized.strip(oversized.program(Section(".text", 64), section))
    oversized.sample_program(0)
    found, warning = names(seconds=10, megabytes=1024)
    assert found == ["[unknown]"] and "unpacks to more than the limit of 256 MiB" in warning


def test_symbols_that_share_one_long_name():
    data = bytearray(oversized.program(Section(".text", 64, {"n" * (1 << 20): (0, 64)})).read_bytes())
    at = oversized.header_of(data, ".symtab") + oversized.OFFSET_AT
    offset, = struct.unpack_from("<Q", data, at)
    struct.pack_into("<QQ", data, at, len(data), 24 * BATCH)
    Path("app").write_bytes(data + data[offset + 24:offset + 48] * BATCH)
    oversized.sample_program(0)
    found, warning = names(seconds=20, megabytes=3072)
    assert found == ["[unknown]"] and "symbol names take more than the limit of 1024 MiB" in warning


def test_a_jit_map():
    recording = Recording()
    recording.map("//anon", BASE, 4096, pid=7)
    recording.sample(BASE, time=1, pid=7, mode=USER)
    recording.write("perf.data")
    path = kernel_files.write("tree/tmp/perf-7.map", b"1 1 a\n" * ((1 << 25) + 1))
    found, warning = names("--symfs", "tree", seconds=30, megabytes=3072)
    path.unlink()
    assert found == ["[unknown]"] and "more than the limit of 33554432 symbols" in warning


def test_address_ranges():
    ranges = struct.pack("<HIBB4x", 2, 0, 8, 0) + struct.pack("<QQ", TEXT, 64) * ((1 << 24) + 1)
    path = oversized.vmlinux(data_section(".debug_info", b"\0"),
                             data_section(".debug_aranges", struct.pack("<I", len(ranges)) + ranges))
    name, why = resolve_lines(seconds=10, megabytes=1536).splitlines()
    path.unlink()
    assert " only+0x0" in name and "more than the limit of 16777216 address ranges" in why


def test_a_function_in_a_jitdump():
    size = (1 << 30) + 1
    oversized.jitdump([oversized.jit_load(size)], hole=size)
    said = refusal("inject", "--jit", "-o", "copy.data", seconds=30, megabytes=3072)
    assert "jit-7.dump: has a function larger than the limit of 1024 MiB" in said
    assert not list(Path().glob("jitted-*"))


def test_functions_in_a_jitdump():
    oversized.jitdump([(oversized.jit_load(1) + b"\xc3") * BATCH] * 65)
    said = refusal("inject", "--jit", "-o", "copy.data", seconds=10, megabytes=1536)
    Path("jit-7.dump").unlink()
    assert "jit-7.dump: has more functions than the limit of 4194304" in said


def test_entries_below_a_folder_of_modules():
    """Folders are read level by level, so the module in the deepest one comes last."""
    start = 0xffffffffc0000000
    kernel_files.module("modules/a/b/late.ko", "late", [Section(".text", 64, {"only": (0, 64)})], "cd" * 20)
    recording = Recording()
    recording.module_map("late", start, 4096)
    recording.build_id("[late]", "cd" * 20)
    recording.sample(start, time=1)
    recording.write("perf.data")
    assert names("--module-path", "modules")[0] == ["only"]

    try:
        for first in range(0, 1 << 21, 1 << 15):  # ext4 allows a file 65,000 links
            Path(f"modules/{first}").touch()
            for n in range(first + 1, first + (1 << 15)):
                os.link(f"modules/{first}", f"modules/{n}")
        assert names("--module-path", "modules", seconds=10)[0] == ["[unknown]"]
    finally:
        shutil.rmtree("modules")


def test_a_silent_symbol_server_is_left_by_default(monkeypatch):
    oversized.sample_program(0)
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("fetched").resolve()))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("DEBUGINFOD_TIMEOUT", raising=False)
        # libdebuginfod alone would wait three times 90 seconds, which is past the cap.
        assert "ran into the time limit" in capped("script").stderr
