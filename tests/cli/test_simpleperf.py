"""Recordings in the formats of Android's simpleperf, named from the symbols that they carry."""

import platform
import re
import struct
from pathlib import Path

import pytest
from support import crowds, snapshot
from support import simpleperf as android
from support.caps import refusal
from support.programs import KSYM, ksym, run
from support.recording import KERNEL, SAMPLE, SAMPLE_ID_ALL, USER, record
from support.simpleperf import AUDIO, LIBC, TEXT, WLAN, File, SimpleperfRecording

NAMES = ["vfs_read+0x4 ([kernel.kallsyms])", "wlan_rx+0x4 ([wlan])", "mix+0x8 ([audio])",
         "android::read+0x8 (/apex/bionic/libc.so)", "java.lang.String.hashCode+0x10 (perf.data_jit_app_cache:64-900)",
         "com.example.Main.run+0x4 ([anon:dalvik-classes.dex extracted in memory])"]


def script(*flags, **options):
    result = ksym("script", "-G", "-F", "ip,sym,symoff,dso", *flags, **options)
    return [line.split(maxsplit=1)[1] for line in result.stdout.splitlines()], result.stderr


@pytest.mark.parametrize("form", android.FORMATS)
def test_each_format_names_each_kind_of_code(form):
    android.example(form).write("perf.data")
    assert script() == (NAMES, "")
    assert re.search(r"16.67% +app +\[wlan\] +\[k\] wlan_rx", ksym("report", "--stdio", "--no-children").stdout)


def test_a_function_that_is_not_listed_gets_no_neighbours_name():
    made = android.example("file2")
    for address in TEXT + 0x180, TEXT + 0x300, WLAN + 0x80, AUDIO + 0x90:
        made.sample(address, time=9)
    made.sample(LIBC + 0x160, time=9, mode=USER)
    made.write("perf.data")
    names, said = script()
    assert names[:6] == NAMES and [name.split()[0] for name in names[6:]] == ["[unknown]"] * 5
    assert "5 of 11 samples" in said and "kptr_restrict" not in said


def test_callers_are_not_return_addresses():
    """simpleperf stores the address of the call, which may be a function's first."""
    android.example("file2").write("perf.data")
    assert ksym("script", "-F", "ip,sym,symoff").stdout.split()[1:4:2] == ["vfs_read+0x4", "el0_svc+0x0"]


@pytest.mark.parametrize("filler", [0, 5000])
def test_the_stored_kallsyms_names_the_whole_kernel(filler):
    made = android.example("file2")
    samples, made.records = made.records, []
    data = "".join(f"{TEXT + 0x1000 + 8 * n:x} d variable_{n}\n" for n in range(filler))
    made.sized_record(android.KERNEL_SYMBOL, android.KALLSYMS.replace("_etext\n", "_etext\n" + data).encode())
    assert (len(made.records) > 2) == bool(filler)
    made.records += samples
    made.sample(TEXT + 0x184, time=9)
    made.write("perf.data")
    assert script() == ([*NAMES, "unsampled+0x4 ([kernel.kallsyms])"], "")
    assert "simpleperf's kallsyms: verified" in ksym("explain").stdout


def test_compressed_records_and_initial_maps():
    made = android.example("file2")
    maps, samples = made.records[:7], made.records[7:]
    made.features[android.INIT_MAP] = b"".join([*maps[:3], *snapshot.compressed(snapshot.zstd(b"".join(maps[3:])))])
    made.records = snapshot.compressed(snapshot.zstd(b"".join(samples)))
    made.write("perf.data")
    assert script() == (NAMES, "")


@pytest.mark.parametrize("flags", [[], ["--snapshot"]])
def test_a_copy_keeps_the_names(flags):
    android.example("file2").write("original.data")
    ksym("inject", *flags, "-i", "original.data", "-o", "perf.data")
    assert script() == (NAMES, "")
    Path("piped.data").write_bytes(ksym("inject", *flags, "-i", "original.data", text=False).stdout)
    piped = run("sh", "-c", 'cat piped.data | "$0" script -i - -G -F ip,sym,symoff,dso', KSYM)
    assert [line.split(maxsplit=1)[1] for line in piped.stdout.splitlines()] == NAMES


@pytest.mark.parametrize("kind, size", [(android.OLD_TRACING_DATA, 0), (android.OLD_TRACING_DATA, 100_000),
                                        (android.TRACING_DATA, 0), (android.TRACING_DATA, 100_000)])
def test_tracepoint_formats(kind, size):
    time_and_raw = 1 << 2 | 1 << 10
    made = SimpleperfRecording(event=struct.pack("<IIQQQQQ80x", 2, 128, 1, 1, time_and_raw, 0, SAMPLE_ID_ALL))
    made.sized_record(kind, crowds.tracing_data([crowds.trace_format(1, size=size)]))
    made.records += [record(SAMPLE, KERNEL, struct.pack("<QIHH", time, 4, 1, 7)) for time in (1, 2, 3)]
    made.write("perf.data")
    result = ksym("script", "-F", "event,trace")
    assert (result.stdout.split(), result.stderr) == (["toy:t1:", "seven=7"] * 3, "")


def test_events_have_their_names_and_their_later_ids():
    """A thread that starts during the recording gets new ids, in a record of their own."""
    events = [struct.pack("<IIQQQQQ80x", 4, 128, config, 1, 1 << 2 | 1 << 6, 0, SAMPLE_ID_ALL) for config in (3, 4)]
    made = SimpleperfRecording(event=events[0] + bytes(16) + events[1])
    made.features[android.META_INFO] += b"event_type_info\0raw-l1d-refill,4,3\nraw-l1d,4,4\0"
    for number in 0, 1:
        made.records.append(record(android.EVENT_ID, 0, struct.pack("<3Q", 1, number, 70 + number)))
        made.records += [record(SAMPLE, KERNEL, struct.pack("<QQ", 9 - number, 70 + number))] * 150_000
    data = bytearray(made.write("perf.data").read_bytes())
    data[16:24] = struct.pack("<Q", 144)  # the size of one event
    Path("perf.data").write_bytes(data)
    result = ksym("script", "-F", "event", "--jobs", 2)
    assert result.stdout.split() == ["raw-l1d:"] * 150_000 + ["raw-l1d-refill:"] * 150_000 and not result.stderr


@pytest.mark.parametrize("form, feature", [("file", android.FILE), ("file2", android.FILE2)])
def test_damage_costs_only_the_damaged_file(form, feature):
    made = android.example(form)
    made.features[feature] = made.features[feature][:-20]
    made.write("perf.data")
    names, said = script()
    assert names[:5] == NAMES[:5] and names[5].startswith("[unknown]")
    assert "perf.data: some of simpleperf's symbol data is damaged" in said


def test_a_library_on_disk_adds_names_and_lines():
    Path("lib.c").write_text("int sampled(void) { return 1; }\nint other(void) { return 2; }\n")
    Path("tree/system").mkdir(parents=True)
    run("cc", "-g", "-shared", "-nostdlib", "-Wl,--build-id", "lib.c", "-o", "tree/system/lib.so")
    symbols = map(str.split, run("nm", "tree/system/lib.so").stdout.splitlines())
    at = {name: int(value, 16) for value, _, name in symbols}
    made = SimpleperfRecording(machine=platform.machine())
    made.map("/system/lib.so", LIBC, 0x8000, pid=1)
    made.build_id("/system/lib.so", run("readelf", "-n", "tree/system/lib.so").stdout.split()[-1], mode=USER)
    for time, name in enumerate(["sampled", "other"], 1):
        made.sample(LIBC + at[name], time=time, mode=USER)
    made.files("file2", File("/system/lib.so", android.ELF_FILE, {"sampled": (at["sampled"], 4)}))
    made.write("perf.data")
    assert ksym("script", "-G", "-F", "ip,sym").stdout.split()[1::2] == ["sampled", "[unknown]"]
    shown = ksym("script", "-G", "-F", "ip,sym,srcline", "--symfs", "tree").stdout.split()
    assert shown[1::3] == ["sampled", "other"] and shown[2::3] == ["lib.c:1", "lib.c:2"]


@pytest.mark.parametrize("section, said", [
    (struct.pack("<I", 0) * (2**20 + 1), "symbols of more files than the limit of 1048576"),
    (struct.pack("<I", 2**24 + 2) + b"\x22\x00" * (2**23 + 1), "more symbols than the limit of 8388608")],
    ids=["files", "symbols"])
def test_limits(section, said):
    made = android.example("file2")
    made.features[android.FILE2] = section
    made.write("perf.data")
    assert said in refusal("script")
