"""The limits on counts that take millions of records to reach."""

import struct
from pathlib import Path

import pytest

from support import snapshot
from support.caps import refusal
from support.recording import COMM, KERNEL, MMAP, USER, Recording, record

TRAILER = bytes(24)
BATCH = 1 << 16
# A frame that zstd skips. Without it, the limit on compression would come first.
PADDING = struct.pack("<II4096x", 0x184d2a50, 4096)


def a_map(_):
    return record(MMAP, USER, struct.pack("<iiQQQ8s", 1, 1, 4096, 4096, 0, b"/same") + TRAILER)


def a_file(n):
    return record(MMAP, USER, struct.pack("<iiQQQ16s", 1, 1, 4096, 4096, 0, b"/%d" % n) + TRAILER)


def a_thread(n):
    return record(COMM, 0, struct.pack("<ii8s", 1, n, b"same") + TRAILER)


def a_module(n):
    return record(MMAP, KERNEL, struct.pack("<iiQQQ16s", -1, 0, 4096, 4096, 0, b"[m%d]" % n) + TRAILER)


@pytest.mark.parametrize("make, limit, what", [
    (a_map, 1 << 24, "maps"), (a_file, 1 << 22, "files"), (a_thread, 1 << 22, "threads"),
    (a_module, 1 << 18, "modules"),
])
def test_counts(make, limit, what):
    recording = Recording()
    for first in range(0, limit + 1, BATCH):
        batch = make(0) * BATCH if make is a_map else b"".join(map(make, range(first, first + BATCH)))
        recording.records += snapshot.compressed(snapshot.zstd(batch) + PADDING)
    recording.write("perf.data")
    assert f"more {what} than the limit of {limit}" in refusal("script", seconds=30, megabytes=4096)


def test_symbols():
    line = b"ffffffff81000000 t a\n"
    with Path("kallsyms").open("wb") as file:
        for _ in range(513):
            file.write(line * BATCH)
    said = refusal("resolve", "--kallsyms", "kallsyms", "0xffffffff81000000", seconds=30, megabytes=4096)
    Path("kallsyms").unlink()
    assert "more than 33554432 symbols" in said
