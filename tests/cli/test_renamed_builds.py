"""`diff` and `flamegraph` on recordings whose programs or libraries have different file names."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.programs import ksym, need, run
from support.recording import USER, Recording

SIZE = 0x100000


def record(path, *processes):
    """A process is its program's name, and the samples of each "function" or "library:function"."""
    need("gcc", "nm")
    recording = Recording()
    for pid, (program, counts) in enumerate(processes, 1):
        files = {program: {}}
        for place, count in counts.items():
            library, _, function = place.rpartition(":")
            files.setdefault(library or program, {})[function] = count
        recording.comm(pid, program[:15])
        for index, (name, functions) in enumerate(files.items(), 1):
            source = "".join(f"int {function}(void) {{ return 0; }}" for function in functions)
            run("gcc", "-shared", "-nostdlib", "-xc", "-", "-o", name, input=source)
            recording.map(Path(name).resolve(), index * SIZE, SIZE, pid=pid)
            recording.build_id(Path(name).resolve(), re.search(r"ID: (\w+)", run("readelf", "-n", name).stdout)[1],
                               mode=USER)
            for address, function in re.findall(r"(\w+) T (\w+)", run("nm", name).stdout):
                for _ in range(functions[function]):
                    recording.sample(index * SIZE + int(address, 16), time=len(recording.records), pid=pid, mode=USER)
    return recording.write(path)


def diff(*args):
    """The keys of the rows that every recording has, and the warnings."""
    result = ksym("diff", "-t", ";", "-p", *args)
    rows = [line.split(";") for line in result.stdout.splitlines() if line and not line.startswith("#")]
    figures = 2 * sum(str(arg).endswith(".data") for arg in args)
    return {" ".join(cell.strip().removeprefix("[.] ") for cell in row[figures:-1])
            for row in rows if all(period.strip(" 0") for period in row[1:figures:2])}, result.stderr


def test_two_builds_of_a_program_and_of_its_library_pair():
    old = record("old.data", ("app-v1", {"parse": 30, "sort": 50, "libz.so.1.2:inflate": 20}))
    new = record("new.data", ("app-v2", {"parse": 60, "sort": 10, "libz.so.1.3:inflate": 30}))
    paired, warnings = diff(old, new)
    assert paired == {"app-v1=>app-v2 parse", "app-v1=>app-v2 sort", "libz.so inflate"} and "little" not in warnings
    assert diff("--sort", "comm", old, new)[0] == {"app-v1=>app-v2"}

    graph = ksym("flamegraph", "--format", "svg", "-o", "-", old, new)
    assert {title.text for title in ElementTree.fromstring(graph.stdout).findall(".//{*}title")} == {
        "app-v1=>app-v2 (100 samples, 100.00%, +0.00% within noise)",
        "parse (60 samples, 60.00%, +30.00%) in app-v1=>app-v2",
        "sort (10 samples, 10.00%, -40.00%) in app-v1=>app-v2",
        "inflate (30 samples, 30.00%, +10.00% within noise) in libz.so"}
    assert "little" not in graph.stderr


def test_three_builds_pair():
    files = [record(f"{name}.data", (name, {"main": 10})) for name in ("a", "b", "c")]
    assert diff(*files)[0] == {"a=>b=>c main"}


@pytest.mark.parametrize("command", ["diff", "flamegraph"])
def test_unrelated_programs_stay_apart_with_a_warning(command):
    old = record("old.data", ("gzip", {"main": 10, "deflate": 70}), ("sh", {"expand": 20}))
    new = record("new.data", ("make", {"main": 10, "remake": 60}), ("sh", {"expand": 30}))
    result = ksym(command, old, new, *["-o", "-", "--format", "svg"] * (command == "flamegraph"))
    assert "little pairs with old.data: 20% of its samples, and 30% of these" in result.stderr
    assert "gzip" in result.stdout and not re.search("gzip=", result.stdout)


@pytest.mark.parametrize("functions, pairs", [(("copy", "plan", "remake"), False), (("copy", "deflate", "crc"), True)])
def test_one_function_in_common_does_not_make_two_builds(functions, pairs):
    old = record("old.data", ("one", dict.fromkeys(("copy", "deflate", "scan"), 25)), ("sh", {"expand": 25}))
    new = record("new.data", ("two", dict.fromkeys(functions, 25)), ("sh", {"expand": 25}))
    assert ("one=>two copy" in diff(old, new)[0]) == pairs


def test_a_program_that_both_recordings_have_is_not_renamed():
    old = record("old.data", ("server", {"work": 90}), ("client", {"work": 10}))
    new = record("new.data", ("server", {"work": 10}), ("client", {"work": 90}))
    assert diff(old, new)[0] == {"server work", "client work"}
