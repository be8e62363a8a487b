"""A recording that is cut short gives every whole sample, and a damaged snapshot no wrong name."""

import os
import random
import struct
import subprocess
from pathlib import Path

import pytest

from support import crowds, snapshot
from support.caps import capped
from support.crowds import MODULES, TEXT
from support.programs import need, need_sampling, run
from support.recorder import COMPRESSED, SAMPLE, build_busy, record

# KSYM_ALL_CUTS=1 tries every record boundary and every byte of the pieces.
THOROUGH = bool(os.environ.get("KSYM_ALL_CUTS"))
FLAGS = ("-e", "cpu-clock", "-F", "2000", "-g")


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    need_sampling()
    return build_busy(tmp_path_factory.mktemp("busy"))


def stored_records(data):
    """The type, start and end of each."""
    at, size = (16, len(data) - 16) if data[8] == 16 else struct.unpack_from("=QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("=IHH", data, at)
        yield kind, at, at + size
        at += size


def whole_samples(data, cut):
    """Of compressed records, zstd itself says how much the bytes before the cut hold."""
    records = list(stored_records(data))
    count = sum(kind == SAMPLE and end <= cut for kind, _, end in records)
    packed = b"".join(data[start + 8:min(end, cut)] for kind, start, end in records if kind == COMPRESSED)
    plain = run("zstd", "-dcq", input=packed, text=False, status=None).stdout if packed else b""
    at = 0
    while at + 8 <= len(plain):
        kind, _, size = struct.unpack_from("=IHH", plain, at)
        at += size
        count += kind == SAMPLE and at <= len(plain)
    return count


def some(choices, count):
    return choices if THOROUGH else random.Random(1).sample(choices, min(count, len(choices)))


@pytest.mark.parametrize("form", ["plain", "compressed", "pipe"])
@pytest.mark.parametrize("recorder", ["ksym", "perf"])
def test_every_whole_sample_before_a_cut_is_reported(busy, recorder, form):
    need("zstd")
    words = [*FLAGS, *(["-z", "-m", "2"] if form == "compressed" else []), "-o", "-" if form == "pipe" else "whole",
             "--", "sh", "-c", f"exec {busy} 40 >/dev/null"]
    with open("whole" if form == "pipe" else os.devnull, "wb") as output:
        if recorder == "ksym":
            record(*words, stdout=output)
        else:
            run("perf", "record", "--no-bpf-event", "-N", *words, stdout=output)
    data = Path("whole").read_bytes()
    records = list(stored_records(data))
    first = next(start for kind, start, _ in records if kind in (SAMPLE, COMPRESSED))
    chance = random.Random(2)
    cuts = {0, 9, first, len(data) - 1, len(data), *some([end for _, _, end in records], 12),
            *(chance.randrange(start, len(data)) for start in [0, first, first] * (15 if THOROUGH else 3))}

    assert whole_samples(data, len(data)) > 10
    for cut in sorted(cuts):
        Path("cut").write_bytes(data[:cut])
        source = {"input": data[:cut]} if form == "pipe" else {"stdin": subprocess.DEVNULL}
        result = capped("script", "-F", "tid", "-i", "-" if form == "pipe" else "cut", "--kallsyms", "/dev/null",
                        text=False, status=None, **source)
        wanted = whole_samples(data, cut)
        assert result.stdout.count(b"\n") == wanted, cut
        assert result.returncode == 0 or (result.returncode == 255 and not wanted and result.stderr), cut
        assert result.stderr or cut == len(data) or form == "pipe", cut
    print(len(cuts), "cuts")


def test_a_damaged_piece_never_yields_a_wrong_name():
    """Three modules take turns at one address. Each byte of each piece's records is damaged in turn."""
    recording = crowds.Recording()
    recording.kernel_map(TEXT, 0x1000)
    pieces = []

    def add(records):
        pieces.extend(range(len(recording.records), len(recording.records) + len(records)))
        recording.records += records

    add(snapshot.first({TEXT: "_text", TEXT + 16: "core", TEXT + 0x1000: "_etext"},
                       snapshot.module_unit("early", MODULES, "in_early"), part_size=64))
    recording.sample(TEXT + 16, time=1)
    recording.sample(MODULES, time=2)
    for time, gone, name in (10, "early", "middle"), (20, "middle", "late"):
        add(snapshot.unload(gone, time=time))
        add(snapshot.load(name, MODULES, f"in_{name}", time=time + 1))
        recording.sample(MODULES, time=time + 2)

    def names():
        recording.write("perf.data")
        return capped("script", "-G", "-F", "ip,sym").stdout.split()[1::2]

    right, lost = ["core", "in_early", "in_middle", "in_late"], 0
    assert names() == right
    places = [(index, at) for index in pieces for at in range(8, len(recording.records[index]))]
    for index, at in some(places, 100):
        sound = recording.records[index]
        recording.records[index] = sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1:]
        found = names()
        assert len(found) == 4 and all(name in (wanted, "[unknown]") for name, wanted in zip(found, right)), (index, at)
        lost += found != right
        recording.records[index] = sound
    assert lost > 30
    print(len(places), "places")
