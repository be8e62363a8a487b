"""evlist, check, kallsyms, archive, relative times and -I."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support.programs import ksym, need, need_sampling, run
from support.recording import USER, Recording

SECOND = 10**9


@pytest.fixture
def grouped():
    need_sampling()
    run("perf", "record", "-N", "--no-bpf-event", "-o", "perf.data",
        "-e", "{cpu-clock,task-clock}", "-e", "page-faults/period=3/", "true")


def test_evlist_and_topology_are_as_perf_prints_them(grouped):
    def lines(result):
        return [line for line in result.stdout.splitlines() if not line.startswith("# Tip")]

    for flags in [], ["-g"], ["-F"]:
        assert lines(ksym("evlist", *flags)) == lines(run("perf", "evlist", *flags))
    assert re.match(r"cpu-clock: type: 1 \(PERF_TYPE_SOFTWARE\), size: \d+, config: 0 \(PERF_COUNT_SW_CPU_CLOCK\), "
                    r".* sample_type: IP\|TID", ksym("evlist", "-v").stdout)

    topology = re.compile(r"^#(?: sibling| CPU \d| node| memory nodes|  L\d|  +\d+ \[).*", re.MULTILINE)
    ours = topology.findall(ksym("report", "--header-only", "-I").stdout)
    assert ours and ours == topology.findall(run("perf", "report", "--header-only", "-I").stdout)
    assert "CPU_TOPOLOGY info available, use -I" in ksym("report", "--header-only").stdout


def test_record_stores_the_topology_that_perf_stores(grouped):
    def topology():
        text = run("perf", "report", "--header-only", "-I").stdout
        return sorted(re.findall(r"^#(?: sibling| CPU \d| node\d+ cpu|  L\d).*|total = \d+", text, re.MULTILINE))

    perfs = topology()
    ksym("record", "-o", "perf.data", "true")
    assert perfs and topology() == perfs


def test_evlist_reads_a_pipe():
    assert ksym("evlist", "-i", "-", input=Recording().as_pipe(), text=False).stdout.startswith(b"cpu-clock")


@pytest.mark.parametrize("names, status", [("dwarf,HAVE_ZSTD_SUPPORT", 0), ("zstd,libpython", 1), ("frob", 1)])
def test_check_feature(names, status):
    result = ksym("check", "feature", "-q", names, status=status)
    assert not result.stdout and not result.stderr


def test_features_are_listed_as_perf_lists_them():
    line = ksym("check", "feature", "zlib").stdout
    assert line == "                  zlib: [ on  ]  # HAVE_ZLIB_SUPPORT\n"
    assert line in ksym("version", "--build-options").stdout


def test_kallsyms_prints_every_symbol_of_a_name():
    Path("kallsyms").write_text("".join(f"ffffffff81000{n}00 t {name}\n" for n, name in
                                        enumerate(["_text", "show", "idle", "show", "_etext"])))
    lines = ksym("kallsyms", "--kallsyms", "kallsyms", "show", "absent", "ffffffff81000100").stdout.splitlines()
    ranges = "0xffffffff81000100-0xffffffff81000200", "0xffffffff81000300-0xffffffff81000400"
    assert lines == [*(f"show: [kernel] [kernel.kallsyms] {each} ({each})" for each in ranges),
                     "absent: not found", "ffffffff81000100: not found"]


@pytest.mark.parametrize("flags, times", [(["--reltime"], [0, 1, 4]), (["--deltatime"], [0, 1, 3]),
                                          (["--reltime", "--time", "0.5,"], [0, 3])])
def test_relative_times(flags, times):
    recording = Recording()
    for seconds in 101, 100, 104:
        recording.sample(0x1000, time=seconds * SECOND, mode=USER)
    recording.write("perf.data")
    assert ksym("script", "-F", "time", *flags).stdout.split() == [f"{time}.000000:" for time in times]


@pytest.mark.parametrize("flags", [[], ["--all"]])
def test_an_archive_names_callers_on_another_machine(flags):
    need("cc", "tar", "bzip2", "nm")
    here, there = ({**os.environ, "PERF_BUILDID_DIR": str(Path(name).resolve())} for name in ("cache", "other"))
    run("cc", "-xc", "-shared", "-Wl,--build-id=0x" + "ab" * 20, "-o", "lib.so", "-", input="void caller(void) {}")
    address = int(re.search(r"(\w+) T caller", run("nm", "lib.so").stdout)[1], 16)
    recording = Recording()
    recording.build_id(Path("lib.so").resolve(), "ab" * 20, mode=USER)
    recording.map(Path("lib.so").resolve(), 0x400000, 0x100000, pid=1)
    recording.sample(0x10, 0x400001 + address, time=1, mode=USER)
    recording.write("perf.data")
    ksym("buildid-cache", "-a", "lib.so", env=here)
    Path("lib.so").unlink()

    Path("ids").write_text("ab" * 20 + " lib.so\n")
    assert "none of its files" in ksym("archive", "--exclude-buildids", "ids", env=here, status=255).stderr
    ksym("archive", *flags, env=here)
    shutil.rmtree("cache")
    assert " caller+" not in ksym("script", env=there).stdout
    if flags:
        assert "perf.data" in ksym("archive", "--unpack", env=there, status=255).stderr
        Path("perf.data").unlink()
    ksym("archive", "--unpack", env=there)
    assert " caller+" in ksym("script", env=there).stdout
