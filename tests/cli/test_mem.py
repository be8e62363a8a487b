"""`mem report`, `report --mem-mode`, the keys that name data, and `c2c`."""

import json
import re
from pathlib import Path

import pytest

from support.memory import HITM, L1_LOAD, LOCKED_HITM, RAM_LOAD, REMOTE_HITM, STORE, MemoryRecording, source
from support.programs import ksym, run
from support.recording import KERNEL, USER, Recording
from support.terminal import ksym_in_terminal
from support.user_code import build_id, compile_c, need_user_sampling

SOURCE = """
struct ring { long head, tail; struct { int lock, owner; } guard; char rest[104]; };
struct ring ring __attribute__((aligned(64))) = { 1 };
void produce(void) { ring.head++; }
void consume(void) { ring.tail++; }
int main(void) { produce(); consume(); }
"""
HEAD, TAIL, LOCK, HEAP = 0, 8, 16, 0x9000000


class Process(MemoryRecording):
    """A real program, mapped as the kernel would map it."""

    def __init__(self, *flags):
        super().__init__()
        compile_c("app", SOURCE, "-no-pie", *flags)
        self.at = {name: int(value, 16) for value, name in re.findall(r"(\w+) \w (\w+)", run("nm", "app").stdout)}
        self.comm(1, "app")
        self.build_id(Path("app").resolve(), build_id("app"), mode=USER)
        segments = run("readelf", "-lW", "app").stdout
        for *numbers, rights in re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ (...)", segments):
            offset, start, size = (int(number, 16) for number in numbers)
            (self.map if "E" in rights else self.data_map)(Path("app").resolve(), start & ~0xfff,
                                                           size + (start & 0xfff) + 0xfff & ~0xfff, pid=1,
                                                           pgoff=offset & ~0xfff)
        self.data_map("[heap]", HEAP, 0x10000, pid=1)

    def use(self, function, offset, data_src, **options):
        self.access(self.at["ring"] + offset, data_src, ip=self.at[function], **options)


def falsely_shared(*flags):
    process = Process(*flags)
    for function, offset, tid in (("produce", HEAD, 11), ("consume", TAIL, 12)):
        process.use(function, offset, HITM, tid=tid, weight=100, times=tid - 8)
        process.use(function, offset, STORE, tid=tid, times=2)
    process.use("produce", 64, L1_LOAD, tid=11, weight=4)
    process.access(HEAP + 8, RAM_LOAD, ip=process.at["main"], weight=292)
    process.write("perf.data")
    return process


def rows(*words):
    return [json.loads(line) for line in ksym(*words, "--json").stdout.splitlines()]


def cells(*words):
    lines = ksym(*words, "--field-separator", ";").stdout.splitlines()
    return [[cell.strip() for cell in line.split(";")] for line in lines if line and line[0] != "#"]


def lines_of(*flags):
    return [row for row in rows("c2c", "report", *flags) if row["table"] == "lines"]


def test_a_sample_counts_with_its_weight():
    falsely_shared("-g")
    wanted = [["40.20%", "6", "ring.tail"], ["30.20%", "5", "ring.head"], ["29.20%", "1", "[heap]"],
              ["0.40%", "1", "ring.rest[40]"]]
    assert cells("mem", "report", "--sort", "member") == wanted == cells("report", "--mem-mode", "-ns", "member")
    assert "# Total weight : 1000\n" in ksym("mem", "report").stdout
    assert cells("report", "-s", "member")[0] == ["46.15%", "ring.tail"]


def test_the_keys_of_a_data_address():
    falsely_shared("-g")
    found = cells("mem", "report", "-s", "symbol_daddr,dso_daddr,variable,type,dcacheline")
    assert found[0][2:] == ["[.] ring+0x8", "app", "ring", "long int", "[.] ring"]
    assert found[2][2:] == ["[.] 0x0000000009000008", "[heap]", "[heap]", "[unknown]", "[.] 0x0000000009000000"]
    assert cells("mem", "report", "-s", "variable")[0] == ["70.80%", "12", "ring"]

    tail, _, heap, _ = rows("mem", "report", "-s", "member,symbol_daddr")
    assert {name: value for name, value in tail.items() if name.startswith("data_")} == {
        "data_symbol": "ring", "data_offset": 8, "data_owner": "app", "data_member": "ring.tail", "data_cpu": None,
        "data_memory": "static"}
    assert (heap["data_address"], heap["data_memory"]) == ("0x9000008", "heap")


def test_real_page_faults_are_counted_by_member():
    need_user_sampling()
    compile_c("faults", """
        volatile struct { char a[1 << 17], b[1 << 17]; } big[2];
        int main(void) { big[0].b[70000] = big[1].a[70000] = 1; }""", "-g")
    ksym("record", "-o", "perf.data", "-d", "-c", "1", "-e", "page-faults:u", "./faults")
    assert {row["data_member"] for row in rows("report", "-S", "main", "-s", "member")} >= {
        "big[0].b[70000]", "big[1].a[70000]"}


def test_a_type_chooses_samples_and_columns():
    falsely_shared("-g")
    assert cells("mem", "-t", "store", "report", "-s", "op") == [["100.00%", "4", "STORE"]]
    assert "Snoop" in ksym("mem", "report").stdout and "Snoop" not in ksym("mem", "report", "-t", "store").stdout
    assert "Data Physical Address" in ksym("mem", "report", "-p", "-s", "mem").stdout


def test_false_sharing_names_both_members():
    process = falsely_shared("-g")
    text = ksym("c2c", "report", "--stdio").stdout
    assert f"Line 0 at {process.at['ring']:#x} in process 1: 2 different members share it; false sharing\n" in text
    assert "+0x00 ring.head: written by thread 11; read by thread 11\n" in text
    assert "+0x08 ring.tail: written by thread 12; read by thread 12\n" in text

    line, head, tail = rows("c2c", "report", "-c", "tid,iaddr")
    assert (line["sharing"], line["contents"], line["lcl_hitm"]) == ("false", "ring.head, ring.tail", 7)
    assert [(row["data_member"], row["tid"], row["symbol"], row["contended_cycles"]) for row in (head, tail)] == [
        ("ring.head", 11, "produce", 300), ("ring.tail", 12, "consume", 400)]
    assert head["srcline"].endswith(":4")


def test_without_debug_information_offsets_stand_for_members():
    falsely_shared("-g0")
    assert [(line["sharing"], line["contents"]) for line in lines_of()] == [("false", "ring, ring+0x8")]


def test_two_statics_of_one_name_are_two_members():
    Path("other.c").write_text("static volatile long count = 1; void other(void) { count++; }")
    Path("main.c").write_text("static volatile long count __attribute__((aligned(64))) = 1; void f(void) { count++; }")
    process = Process("main.c", "other.c")
    counts = [int(value, 16) for value in re.findall(r"(\w+) d count", run("nm", "app").stdout)]
    assert len(counts) == 2 and counts[0] // 64 == counts[1] // 64
    for tid, address in enumerate(counts, 11):
        for kind in HITM, STORE:
            process.access(address, kind, ip=process.at["main"], tid=tid, times=10)
    process.write("perf.data")
    assert [(line["sharing"], line["contents"]) for line in lines_of()] == [("false", "count, count")]


def test_a_pipe_gives_the_same():
    process = falsely_shared("-g")
    assert ksym("c2c", "report", "-i", "-", input=process.as_pipe(), text=False).stdout.decode() == \
        ksym("c2c", "report").stdout


@pytest.mark.parametrize("uses, verdict", [
    ([(11, LOCK, LOCKED_HITM), (12, LOCK, LOCKED_HITM)], "true"),
    ([(tid, offset, kind) for tid in (11, 12) for offset, kind in ((LOCK, LOCKED_HITM), (HEAD, STORE))], "true"),
    ([(11, HEAD, STORE), (12, HEAD + 4, HITM)], "true"),
    ([(11, HEAD, STORE), (12, HEAD, HITM), (13, TAIL, HITM)], "true"),
    ([(11, HEAD, STORE), (12, HEAD, HITM), *[(13, TAIL, HITM)] * 10], "both"),
    ([(11, HEAD, STORE), *[(12, TAIL, HITM)] * 4], "unknown"),
    ([(11, HEAD, STORE), *[(12, TAIL, HITM)] * 5], "false"),
    ([(11, HEAD, HITM), (12, TAIL, HITM)], "unknown"),
])
def test_the_kind_of_sharing(uses, verdict):
    process = Process("-g")
    for tid, offset, kind in uses:
        process.use("main", offset, kind, tid=tid)
    process.write("perf.data")
    assert [line["sharing"] for line in lines_of()] == [verdict]


def test_lines_are_one_across_processes_only_in_shared_memory():
    recording = MemoryRecording()
    for pid in (1, 2):
        recording.data_map("[heap]", HEAP, 0x1000, pid=pid)
        recording.data_map("/dev/shm/queue", pid << 32, 0x1000, pid=pid, shared=True)
        recording.access(HEAP, HITM, pid=pid)
        recording.access((pid << 32) + 8 * pid, STORE if pid == 1 else HITM, pid=pid, times=5)
        recording.access(0xffff888000001000 + 8 * pid, LOCKED_HITM, pid=0, cpu=pid, mode=KERNEL, times=5)
    recording.write("perf.data")
    assert [(line["cacheline"], line["tot_hitm"], line["sharing"]) for line in lines_of()] == [
        ("0xffff888000001000", 10, "false"), ("0x100000000", 5, "false"), *[("0x9000000", 1, "unknown")] * 2]
    assert "+0x08: written by CPU 1; read by CPU 1\n" in ksym("c2c", "report").stdout


@pytest.mark.parametrize("path", ["/SYSV00000000 (deleted)", "/dev/zero (deleted)", "/memfd:queue (deleted)"])
def test_a_segment_without_a_file_is_known_by_its_inode(path):
    recording = MemoryRecording()
    for pid, start, inode in ((1, 0x10000, 7), (2, 0x20000, 7), (3, 0x10000, 8)):
        recording.comm(pid, "app")
        recording.data_map(path, start, 0x1000, pid=pid, shared=True, inode=inode)
    recording.fork(4, 1, time=5)
    recording.fork(5, 1, time=5)
    recording.exec(5, "other", time=6)
    for pid, times in ((1, 1), (2, 2), (3, 4), (4, 8), (5, 16)):
        recording.access(0x20040 if pid == 2 else 0x10040, HITM, pid=pid, times=times)
    recording.write("perf.data")
    assert [line["tot_hitm"] for line in lines_of()] == [16, 11, 4]


def test_which_lines_are_shown():
    recording = MemoryRecording()
    recording.access(0x7000, HITM, times=1500)
    recording.access(0x7040, REMOTE_HITM)
    recording.access(0x8000, STORE)
    recording.access(0x9000, source(2, 0x22) | 2 << 38)
    recording.access(0, HITM)
    recording.write("perf.data")

    def shown(*flags):
        return [line["cacheline"] for line in lines_of(*flags)]

    assert shown() == shown("-d", "lcl") == ["0x7000"] and lines_of()[0]["overhead"] == 99.9334
    assert shown("-d", "rmt") == ["0x7040"] and shown("-d", "peer") == ["0x9000"]
    assert shown("--show-all") == ["0x7000", "0x7040", "0x8000"]
    assert [line["tot_hitm"] for line in lines_of("--double-cl")] == [1501]
    totals = dict(re.findall(r"^  (\S.*?) +: +(\d+)$", ksym("c2c", "report", "--stats").stdout, re.MULTILINE))
    assert [totals[name] for name in ("Total records", "Loads - no mapping", "Load Local HITM", "Load Remote HITM",
                                      "Total Shared Cache Lines")] == ["1504", "1", "1500", "1", "3"]
    assert "No cache line" in ksym("c2c", "report", "--tid", "9").stdout


def test_browser():
    falsely_shared("-g")
    with ksym_in_terminal("c2c", "report", "--tui", columns=220) as window:
        window.wait_for(r"table 'lines' \(1 of 2\)", r"false +ring\.head, ring\.tail")
        window.press("Tab")
        window.wait_for(r"0x8 +ring\.tail +\[\.\] consume")
    with ksym_in_terminal("mem", "report", "-s", "member,mem") as window:
        window.wait_for(r"40\.00% +4 +ring\.tail +L3 hit")


@pytest.mark.parametrize("words, command", [(["mem", "report"], "mem"), (["report", "--mem-mode"], "mem"),
                                            (["c2c", "report"], "c2c")])
def test_a_recording_without_the_fields(words, command):
    recording = Recording()
    recording.sample(0x1000, time=1)
    result = ksym(*words, "-i", recording.write("clock.data"), status=255)
    assert "clock.data lack addr, data_src" in result.stderr and f"'ksym {command} record'" in result.stderr


@pytest.mark.parametrize("words, complaint", [
    (["mem"], "'record' or 'report' is missing"),
    (["c2c", "stat"], "'stat' is neither"),
    (["mem", "record", "-t", "load,fetch"], "'fetch' is not load"),
    (["mem", "record", "--", "-t"], "-t: needs a value"),
    (["c2c", "report", "-d", "all"], "'all' is not tot"),
    (["c2c", "report", "-c", "pid,comm"], "'comm' is not pid"),
    (["c2c", "report", "--stats", "--json"], "only text"),
    (["report", "--mem-mode", "--latency"], "cannot go with"),
])
def test_mistakes_are_named(words, complaint):
    assert complaint in ksym(*words, status=129).stderr


@pytest.mark.parametrize("command", ["mem", "c2c"])
def test_record_without_a_pmu_says_what_works(command):
    pmus = Path("/sys/bus/event_source/devices")
    if [*pmus.glob("ibs_op"), *pmus.glob("*/events/mem-loads")]:
        pytest.skip("this machine samples loads")
    assert "record -d -e page-faults" in ksym(command, "record", "true", status=255).stderr
    assert not Path("perf.data").exists()


def test_help_gives_each_letter_one_meaning():
    letters = re.findall(r"^  (-\w)", ksym("mem", "record", "--help").stdout, re.MULTILINE)
    assert "-t" in letters and len(letters) == len(set(letters))


def test_c2c_says_when_no_sample_is_a_load_or_a_store():
    recording = MemoryRecording()
    recording.access(HEAP, source(1, 1))
    recording.write("perf.data")
    assert "No sample is known to be a load or a store" in ksym("c2c", "report").stdout
