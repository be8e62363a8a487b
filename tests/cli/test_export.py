"""Each export holds the report's samples, in a form that the tool it is meant for can read."""

import collections
import gzip
import json
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import sharing
from support.programs import KSYM, ROOT, ksym, need, run
from support.sharing import COUNTS, HOSTILE, KERNEL, toy
from support.toy_profile import rows_of

FORMATS = ["folded", "pprof", "firefox", "json"]
FIREFOX_COLOURS = {"blue", "brown", "green", "grey", "lightblue", "magenta", "orange", "purple", "yellow"}


def export(form, *args, **options):
    return ksym("export", "--format", form, *args, text=False, **options).stdout


def pprof(*args):
    need("go")
    return run("go", "tool", "pprof", *args, "profile.pb.gz").stdout


def pprof_top(*args):
    """The flat value of each function that has one."""
    text = pprof("-top", "-nodefraction=0", "-nodecount=0", *args)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +\S+ +\S+% +(.*)$", text, re.MULTILINE)
    return {name: int(flat) for flat, name in rows if int(flat)}


def gecko_table(table):
    assert sorted(table["schema"].values()) == list(range(len(table["schema"])))
    assert all(len(row) == len(table["schema"]) for row in table["data"])
    return [{key: row[column] for key, column in table["schema"].items()} for row in table["data"]]


def gecko_samples(profile):
    """Checks the rules of the Gecko profile format, and yields each sample's thread, time and stack."""
    meta = profile["meta"]
    assert meta["version"] == 24 and meta["interval"] > 0 and meta["presymbolicated"]
    assert {"startTime", "shutdownTime", "processType", "product", "stackwalk", "markerSchema"} <= set(meta)
    assert {category["color"] for category in meta["categories"]} == FIREFOX_COLOURS
    assert profile["libs"] == profile["processes"] == profile["pausedRanges"] == []
    for thread in profile["threads"]:
        assert {"name", "processType", "pid", "tid", "registerTime", "unregisterTime"} <= set(thread)
        frames, stacks, samples = (gecko_table(thread[key]) for key in ("frameTable", "stackTable", "samples"))
        assert gecko_table(thread["markers"]) == []
        assert all(meta["categories"][frame["category"]]["subcategories"][frame["subcategory"]] for frame in frames)
        assert all(stack["prefix"] is None or 0 <= stack["prefix"] < row for row, stack in enumerate(stacks))
        assert len({(stack["prefix"], stack["frame"]) for stack in stacks}) == len(stacks)
        assert [sample["time"] for sample in samples] == sorted(sample["time"] for sample in samples)
        for sample in samples:
            names, row = [], sample["stack"]
            while row is not None:
                names.insert(0, thread["stringTable"][frames[stacks[row]["frame"]]["location"]])
                row = stacks[row]["prefix"]
            yield thread, sample["time"], names


def count_samples(form, *args):
    data = export(form, *args)
    if form == "folded":
        return sum(int(line.rpartition(b" ")[2]) for line in data.splitlines())
    if form == "firefox":
        return len(list(gecko_samples(json.loads(data))))
    if form == "json":
        return len([json.loads(line) for line in data.splitlines()])
    Path("profile.pb.gz").write_bytes(data)
    return sum(pprof_top("-sample_index=samples").values())


def report(*args):
    return rows_of(ksym("report", "--stdio", "--no-children", "-g", "none", *args).stdout)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return sharing.record_program(tmp_path_factory.mktemp("real"), "-g", "--sample-cpu", "-e", "cpu-clock",
                                  "-e", "page-faults/period=1/", "-e", "sched:sched_process_exec")


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("flags", [[], ["-S", "work"], ["--time", "50%/1"], ["--comms", "nobody"]])
def test_sample_count_is_the_reports(real, form, flags):
    expected = 0 if "nobody" in flags else sum(int(row[0]) for row in report("-i", real, "-F", "sample,sym", *flags))
    assert count_samples(form, "-i", real, *flags) == expected


@pytest.mark.parametrize("form", FORMATS)
def test_threads_change_no_byte(real, form):
    assert export(form, "-i", real, "--inline", "--jobs", "1") == export(form, "-i", real, "--inline", "--jobs", "5")


@pytest.mark.parametrize("form", FORMATS)
def test_one_event(real, form):
    assert count_samples(form, "-i", real, "-e", "sched:sched_process_exec") == 1
    assert b"no event 'sched'" in ksym("export", "--format", form, "-i", real, "-e", "sched", status=255,
                                       text=False).stderr


def test_folded():
    flags = toy()
    expected = "".join(f"one;{chain} {count}\n" for chain, count in sorted(COUNTS.items()))
    assert export("folded", *flags).decode() == expected
    assert export("folded", "--max-stack", "1", *flags) == b"one;copy 60\none;lock 30\none;read 10\n"

    recording = KERNEL.recording()
    KERNEL.add(recording, "entry;read", 3, period=7)
    assert export("folded", "--period", "-i", "-", *flags, input=recording.as_pipe()) == b"one;entry;read 21\n"


def test_folded_keeps_events_apart_and_adds_inlined_functions(real):
    assert {line.split(b";")[0] for line in export("folded", "-i", real).splitlines()} == {
        b"cpu-clock", b"page-faults/period=1/", b"sched:sched_process_exec"}
    assert re.search(rb"^program;.*;work;stir \d+$", export("folded", "-i", real, "-e", "cpu-clock", "--inline"), re.M)


def test_pprof_has_the_reports_rows(real):
    Path("profile.pb.gz").write_bytes(export("pprof", "-i", real, "-e", "cpu-clock", "--no-inline"))
    text = ksym("report", "-i", real, "--stdio", "--no-children", "-g", "none", "-F", "sample,period,sym").stdout
    samples, periods = collections.Counter(), collections.Counter()
    for count, period, _, name in rows_of(text.split("# Samples:")[1].partition("\n")[2]):
        if not name.startswith("0x"):
            samples[name] += int(count)
            periods[name] += int(period)
    for expected, flags in ((samples, ["-sample_index=samples"]), (periods, ["-sample_index=cpu", "-unit=ns"])):
        assert expected["work"]
        assert {name: flat for name, flat in pprof_top(*flags).items() if name[0] != "["} == expected


def test_pprof_has_mappings_lines_and_labels(real):
    Path("profile.pb.gz").write_bytes(export("pprof", "-i", real, "--inline"))
    raw, program = pprof("-raw"), real.parent / "program"
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    assert re.search(rf"0x0/0x\w+/0x0 {program} {build_id} \[FN\]\[FL\]\[LN\]\[IN\]", raw)
    assert re.search(r" stir \S+/program.c:5\b.*\n +work \S+/program.c:9\b", raw)
    assert re.search(r"comm:\[program\] event:\[cpu-clock\] pid:\[\d+\] tid:\[\d+\]", raw)
    assert "samples/count cpu/nanoseconds[dflt] page-faults/period=1//count" in raw
    assert time.strftime("Time: %Y-", time.localtime(real.stat().st_mtime)) in raw


def test_pprof_names_the_main_program(real):
    Path("profile.pb.gz").write_bytes(export("pprof", "-i", real))
    assert pprof("-top").startswith("File: program\n")

    # No frame lies in this one, since its time went to the kernel.
    recording = KERNEL.recording()
    for path in ("/lib/a.so.1", "/bin/idle", "/bin/one"):
        recording.map(path, 0x1000 * len(recording.records), 0x1000, pid=1)
    KERNEL.add(recording, "entry;read")
    recording.write("perf.data")
    Path("profile.pb.gz").write_bytes(export("pprof", "--kallsyms", KERNEL.write_kallsyms("kallsyms")))
    assert pprof("-top").startswith("File: one\n") and pprof_top("-sample_index=samples")["read"] == 1


def test_firefox_has_threads_and_time():
    recording = KERNEL.recording()
    for pid, chain in ((1, "entry;read"), (2, "entry;write;lock"), (1, "entry")):
        KERNEL.add(recording, chain, pid=pid)
    recording.write("perf.data")
    profile = json.loads(export("firefox", "--kallsyms", KERNEL.write_kallsyms("kallsyms")))
    assert [(thread["name"], thread["tid"], when, ";".join(names).replace(" (in [kernel.kallsyms])", ""))
            for thread, when, names in gecko_samples(profile)] == [
        ("one", 1, 0, "entry;read"), ("one", 1, 2, "entry"), ("another", 2, 1, "entry;write;lock")]


def test_json():
    flags = toy(counts={("entry", 0xffffffff90000000): 1})
    assert json.loads(export("json", *flags)) == {
        "event": "cpu-clock:HG", "time": 1003000000, "pid": 1, "tid": 1, "cpu": 0, "comm": "one", "period": 1,
        "cut": False, "frames": [
            {"address": "0xffffffff90000000", "symbol": None, "reason": "unmapped", "dso": "[unknown]",
             "kind": "kernel"},
            {"address": "0xffffffff81000110", "symbol": "entry", "offset": 16, "dso": "[kernel.kallsyms]",
             "kind": "kernel"}]}


def test_json_is_in_order_and_every_key_is_documented(real):
    samples = [json.loads(line) for line in export("json", "-i", real, "--inline").splitlines()]
    frames = [frame for sample in samples for frame in sample["frames"]]
    lines = [line for frame in frames for line in frame["lines"]]
    assert [sample["time"] for sample in samples] == sorted(sample["time"] for sample in samples)
    assert any("filename=./program" in sample.get("trace", "") for sample in samples)
    assert any(line["function"] == "stir" and line["line"] == 5 for line in lines)
    manual = (ROOT / "docs/export.md").read_text()
    assert not [key for key in set().union(*samples, *frames, *lines) if f"`{key}`" not in manual]


def test_a_cut_stack_says_so_at_its_root(tmp_path):
    sharing.record_program(tmp_path, "-e", "cpu-clock", "--call-graph", "dwarf,256")
    assert re.search(rb"^program;\[cut\];main;work;stir \d+$", export("folded"), re.MULTILINE)
    assert any(names[0] == "[cut]" for _, _, names in gecko_samples(json.loads(export("firefox"))))
    assert b'"cut":true' in export("json")
    Path("profile.pb.gz").write_bytes(export("pprof", "--no-inline"))
    assert re.search(r"work\n +main\n +\[cut\]\n-", pprof("-traces"))


@pytest.mark.parametrize("form", FORMATS)
def test_hostile_names(form):
    flags = sharing.hostile()
    assert count_samples(form, *flags) == 2 * len(HOSTILE)
    text = pprof("-raw") if form == "pprof" else export(form, *flags).decode("utf-8")
    assert not re.search("[\0-\t\v-\x1f\udc80-\udcff]", text) and "script" in text
    if form == "folded":
        assert all(re.fullmatch(r"[^ ;#][^ ;]*;[^;]+ 1", line) and not re.search(r" \d+ 1$", line)
                   for line in text.splitlines())
    if form == "json":
        assert {json.loads(line)["comm"] for line in text.splitlines()} == {
            re.sub("[\udc80-\udcff]", "\ufffd", name) for name in HOSTILE}


def test_convert_agrees_with_perf(tmp_path):
    recording = sharing.record_program(tmp_path, "-g", "-e", "cpu-clock", "--sample-cpu")
    run("perf", "data", "convert", "-i", recording, "--to-json", "theirs.json")
    ksym("data", "convert", "-i", recording, "--to-json", "ours.json")
    ours, theirs = (json.loads(Path(name).read_text()) for name in ("ours.json", "theirs.json"))
    for document in (ours, theirs):
        del document["headers"]["cpuid"]  # where none was recorded, perf gives that of its own machine
        for entry in (entry for sample in document["samples"] for entry in sample["callchain"]):
            if entry.get("dso") != "program":  # elsewhere, the two may choose different aliases
                entry.pop("symbol", None), entry.pop("dso", None)
    assert ours == theirs and '"symbol":"work"' in Path("ours.json").read_text()


def test_convert_flags():
    flags = sharing.hostile()
    ksym("data", "convert", "--to-json", "out.json", *flags)
    assert len(json.loads(Path("out.json").read_text())["samples"]) == 2 * len(HOSTILE)
    assert "-f overwrites" in ksym("data", "convert", "--to-json", "out.json", status=255).stderr
    ksym("data", "convert", "--to-json", "out.json", "-f", "--pid", "999")
    assert json.loads(Path("out.json").read_text())["samples"] == []
    assert "overwrite the input" in ksym("data", "convert", "-f", "--to-json", "perf.data", status=255).stderr
    for mistake in ([], ["convert"], ["convert", "--to-ctf", "x", "--to-json", "y"],
                    ["convert", "--to-json", "x", "--tod"]):
        ksym("data", *mistake, status=129)


def test_an_output_never_replaces_an_input():
    flags = toy()
    os.link("perf.data", "alias")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    for victim in ("perf.data", "./alias", "kallsyms"):
        assert "overwrite the input" in ksym("export", "--format", "json", "-o", victim, *flags, status=255).stderr
    with open("perf.data", "a") as appended:
        assert "overwrite the input" in ksym("export", "--format", "json", *flags, stdout=appended, status=255).stderr
    assert before == {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_an_output_appears_whole_or_not_at_all():
    def allow_little():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    flags = toy()
    for form in FORMATS:
        result = ksym("export", "--format", form, "-o", "home/out", *flags, status=None, preexec_fn=allow_little)
        assert (result.returncode, os.listdir("home")) == ((0, ["out"]) if form == "folded" else (1, []))
        Path("home/out").unlink(missing_ok=True)
    with open("/dev/full", "w") as full:
        assert "No space" in ksym("export", "--format", "json", *flags, stdout=full, status=1).stderr

    ksym("export", "--format", "pprof", "-o", "home/out", *flags)
    assert b"entry" in gzip.decompress(Path("home/out").read_bytes())
    assert Path("home/out").stat().st_mode & 0o077 == 0


def test_an_interrupted_export_leaves_nothing():
    recording = KERNEL.recording()
    KERNEL.add(recording, "entry", 10)
    with subprocess.Popen([KSYM, "export", "--format", "json", "-o", "home/out"], stdin=subprocess.PIPE) as child:
        child.stdin.write(recording.as_pipe())
        child.stdin.flush()
        deadline = time.monotonic() + 60
        while not os.listdir("home") and time.monotonic() < deadline:
            time.sleep(0.05)
        started = os.listdir("home")
        child.terminate()
        assert child.wait() == -signal.SIGTERM
    assert started and not os.listdir("home")


def test_mistakes():
    for mistake in ([], ["--format", "xml"], ["--format", "json", "--period"], ["--format", "json", "--cpu", "x"]):
        ksym("export", *mistake, status=129)
