"""The limits that take millions of records, or hundreds of megabytes, to reach."""

import random
import struct
import zlib
from pathlib import Path

import pytest

from support import crowds, snapshot
from support.caps import capped, refusal
from support.crowds import CODE, MODULES, PID, TEXT
from support.recording import COMM, EXIT, FINISHED_ROUND, KERNEL, MMAP, USER, Recording, record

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
    assert f"more {what} than the limit of {limit}" in refusal("script", seconds=30, megabytes=6144)


def pipe_of(batches, end=record(FINISHED_ROUND, 0, b"")):
    recording = Recording()
    for batch in batches:
        recording.records += snapshot.compressed(snapshot.zstd(batch + end) + PADDING)
    recording.sample(TEXT, time=1 << 62)
    return {"input": recording.as_pipe(), "text": False, "seconds": 60}


def test_a_pipe_counts_only_the_maps_that_wait():
    pipe = pipe_of([a_map(0) * BATCH] * 257)
    assert capped("script", "-F", "tid", megabytes=256, **pipe).stdout.split() == [b"1"]
    pipe = pipe_of([a_map(0) * BATCH] * 257, end=b"")
    assert b"more maps than the limit of 16777216" in refusal("script", megabytes=4096, **pipe)


def a_short_life(n):
    trailer = struct.pack("<iiQQ", 1, n, 10**6 * n, 0)
    return (record(COMM, 0, struct.pack("<ii8s", 1, n, b"same") + trailer)
            + record(EXIT, 0, struct.pack("<iiiiQ", 1, 1, n, 1, 0) + trailer))


def test_a_pipe_counts_only_living_threads():
    pipe = pipe_of(b"".join(map(a_short_life, range(first, first + BATCH)))
                   for first in range(2, (1 << 22) + BATCH, BATCH))
    assert capped("script", "-F", "tid", megabytes=256, **pipe).stdout.split() == [b"1"]


def test_build_ids_count_as_header():
    entry = record(crowds.BUILD_ID, USER, struct.pack("<i24s", -1, b"id") + b"/" * 60003 + b"\0")
    recording = Recording()
    recording.records += snapshot.compressed(snapshot.zstd(entry * 100) + PADDING) * 90
    recording.write("perf.data")
    assert "header is larger than the limit of 512 MiB" in refusal("script", seconds=10, megabytes=1024)


def name_at(address, records):
    recording = Recording()
    recording.kernel_map(TEXT, 1 << 24)
    recording.records += records
    recording.sample(address, time=1, pid=PID, mode=KERNEL if address >= TEXT else USER)
    recording.write("perf.data")
    result = capped("script", "-G", "-F", "ip,sym", seconds=30, megabytes=4096)
    return result.stdout.split()[1], result.stderr


def long_names(megabytes):
    """Random letters keep them from compressing past the limit on that."""
    letters = random.Random(1).randbytes
    names = {TEXT + 32 + n: letters(512).hex().ljust(65535, "n") for n in range(16 * megabytes)}
    return {TEXT: "_text", TEXT + 16: "wanted", **names, TEXT + (1 << 24): "_etext"}


@pytest.mark.parametrize("megabytes, name", [(127, "wanted"), (129, "[unknown]")])
def test_the_names_of_a_kernel(megabytes, name):
    symbols = long_names(megabytes)
    found, said = name_at(TEXT + 16, snapshot.first(symbols))
    assert found == name and ("snapshot" in said) == (megabytes > 128)

    Path("kallsyms").write_text("".join(f"{address:x} T {symbol}\n" for address, symbol in symbols.items()))
    result = capped("resolve", "--kallsyms", "kallsyms", hex(TEXT + 16), seconds=10, megabytes=1024, status=None)
    Path("kallsyms").unlink()
    assert "128 MiB of their names" in result.stderr if megabytes > 128 else " wanted+" in result.stdout


def test_modules_in_a_snapshot():
    modules = [snapshot.unit(snapshot.MODULE, f"m{n}", {}, MODULES + 64 * n, 64) for n in range((1 << 20) + 1)]
    found, said = name_at(TEXT + 16, snapshot.first(long_names(0), *modules))
    assert found == "[unknown]" and "snapshot" in said

    recording = Recording()
    recording.records += snapshot.first(long_names(0), *modules[:(1 << 18) + 1])
    recording.sample(TEXT + 16, time=1)
    recording.write("perf.data")
    assert "more modules than the limit of 262144" in refusal("script", seconds=30, megabytes=2048)


@pytest.mark.parametrize("megabytes, name", [(1023, "wanted"), (1024, "[unknown]")])
def test_the_stored_symbols_of_a_program(megabytes, name):
    """Bytes after the last table are unpacked and ignored."""
    names = struct.pack("<I3Q6sIQQB7s", 1, 0, 0, 4096, b".text", 1, 0, 16, 17, b"wanted") + struct.pack("<3Q", 0, 0, 16)
    filler = snapshot.zstd(random.Random(1).randbytes(8192).ljust(1 << 20, b"\0"))
    body = b"/gone\0" + bytes(26) + b"\6" + snapshot.zstd(names) + filler * megabytes
    mapping = Recording()
    mapping.map("/gone", CODE, 4096, pid=PID)
    piece = snapshot.parts(snapshot.USER_SYMBOLS, struct.pack("<II", 1, zlib.crc32(body)) + body)
    found, said = name_at(CODE, piece + mapping.records)
    assert found == name and ("are not used" in said) == (megabytes == 1024)


@pytest.mark.parametrize("kind", crowds.RARER_KINDS, ids=lambda kind: kind.__name__)
def test_nothing_is_quadratic(kind):
    count = 100000
    recording = crowds.crowd(kind, count)
    recording.write("perf.data")
    piped = capped("script", "-F", "tid", input=recording.as_pipe(), text=False, seconds=10, megabytes=1024)
    assert piped.stdout.count(b"\n") == count
    assert f"{count} samples" in capped("explain", seconds=10, megabytes=1024).stdout.replace(",", "")
    assert "# Samples: 100K" in capped("report", "--stdio", seconds=10, megabytes=1024).stdout
    capped("inject", "-b", "--snapshot", "-o", "copy.data", seconds=10, megabytes=1024)


def test_a_format_for_each_of_many_tracepoints():
    Path("perf.data").write_bytes(crowds.tracepoints([crowds.trace_format(n) for n in range(1, 1 << 16)]))
    assert capped("script", "-F", "trace", seconds=6).stdout.count("seven=7") == 65535


def test_symbols():
    line = b"ffffffff81000000 t a\n"
    with Path("kallsyms").open("wb") as file:
        for _ in range(513):
            file.write(line * BATCH)
    said = refusal("resolve", "--kallsyms", "kallsyms", "0xffffffff81000000", seconds=30, megabytes=4096)
    Path("kallsyms").unlink()
    assert "more than 33554432 symbols" in said
