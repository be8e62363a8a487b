"""The fields of memory samples, in `script` and as sort keys."""

import json
import random

import pytest

from support.memory import HITM, L1_LOAD, RAM_LOAD, STORE, MemoryRecording
from support.programs import ksym, need, run
from support.recording import Recording


@pytest.fixture
def accesses():
    recording = MemoryRecording()
    recording.access(0x7008, L1_LOAD, weight=5, latency=9, times=3)
    recording.access(0x7040, RAM_LOAD, weight=300, latency=310)
    recording.access(0x7048, HITM, weight=80, latency=85)
    recording.access(0x7008, STORE)
    recording.write("perf.data")


def test_script_shows_a_raw_events_memory_fields_by_default(accesses):
    first = " ".join(ksym("script").stdout.splitlines()[0].split())
    assert first.endswith(": 7008 28100142 |OP LOAD|LVL L1 hit|SNP None|TLB L1 hit|LCK No|BLK N/A 5 9 3 "
                          "401000 [unknown] ([unknown]) 5008 4K")


@pytest.mark.parametrize("word, text", [
    (0, "|OP No|LVL N/A|SNP N/A|TLB N/A|LCK No|BLK N/A"),
    (0x1e05080021, "|OP N/A|LVL N/A|SNP N/A|TLB N/A|LCK N/A|BLK N/A"),
    (2 | 2 << 5 | 0xd << 33 | 1 << 37 | 2 << 43, "|LVL Remote node, same socket RAM hit|"),
    (2 | 2 << 38 | 6 << 40, "|SNP Peer|TLB N/A|LCK No|BLK Data Addr"),
    (4 | 0xc << 5 | 0x3c << 26, "|OP STORE|LVL L1 miss|SNP N/A|TLB L1 or L2 or Walker miss|"),
    (2**64 - 1, "|OP N/A|LVL L1 or LFB/MAB or L2"),
])
def test_data_source_in_words(word, text):
    recording = MemoryRecording()
    recording.access(0x7000, word)
    assert text in " ".join(ksym("script", "-F", "data_src", "-i", recording.write("one.data")).stdout.split())


def test_levels_and_snoops_are_those_of_perf():
    need("perf")
    recording, dice = MemoryRecording(), random.Random(1)
    for level in (1, 0xa, 0x22, 0x42, 0x44, 0x82, 0x102, 0x802, 0x1002, 0x2002):
        recording.access(0x7000, 2 | level << 5 | 1 << dice.randrange(19, 24) | dice.choice([0xa, 0x12, 0x24]) << 26)
    words = ["script", "-F", "addr,data_src,weight", "-f", "-i", recording.write("levels.data")]
    assert ksym(*words).stdout.split() == run("perf", *words).stdout.split()


def rows(*keys):
    found = map(json.loads, ksym("report", "--json", "--sort", ",".join(keys)).stdout.splitlines())
    return {(*(row[key] for key in keys), row["samples"]) for row in found}


def test_sort_keys(accesses):
    assert rows("op", "mem", "snoop") == {("LOAD", "L1 hit", "None", 3), ("LOAD", "Local RAM hit", "None", 1),
                                          ("LOAD", "L3 hit", "HitM", 1), ("STORE", "L1 hit", "None", 1)}
    assert rows("tlb", "weight", "ins_lat") == {("L1 hit", 95, 112, 5), ("Walker miss", 300, 310, 1)}
    assert (5, 15, "0x5008", "4K", 3) in rows("local_weight", "weight", "phys_daddr", "data_page_size")


@pytest.mark.parametrize("words, wanted", [
    (["report", "--sort", "snoop"], "lack data_src, which snoop needs; record with 'ksym record -d'"),
    (["report", "--sort", "weight"], "lack weight, which weight needs; record with 'ksym record -W'"),
    (["report", "--sort", "local_ins_lat"], "record with 'ksym mem record'"),
    (["script", "-F", "data_src"], "'data_src' was not recorded; record with -d"),
])
def test_a_missing_field_is_named_with_its_flag(words, wanted):
    recording = Recording()
    recording.sample(0x1000, time=1)
    result = ksym(*words, "-i", recording.write("clock.data"), status=129 if "report" in words else 255)
    assert wanted in result.stderr and "clock.data" in result.stderr and not result.stdout
