"""Different functions of one name are told apart, in every command and format."""

import gzip
import json
import re
from pathlib import Path

import pytest

from support.programs import ksym, need, run
from support.recording import USER, Recording
from support.terminal import ksym_in_terminal
from support.toy_profile import ToyKernel, rows_of

SOURCE = """
static volatile int sum;
#define KEPT __attribute__((noinline, used))
KEPT void work(int n) { sum += n; }
KEPT void work(double x) { sum -= (int)x; }
KEPT void work(int a, char b) { sum ^= a + b; }
struct Tree { virtual ~Tree(); };
Tree::~Tree() { sum = 0; }
inline __attribute__((always_inline)) void step(int) { asm volatile("in_step_int: nop"); }
inline __attribute__((always_inline)) void step(long) { asm volatile("in_step_long: nop"); }
int main() { step(1); step(1L); }
"""
BASE = 0x400000


def twins(name, counts, base=0xffffffff81000000):
    """A kernel with three functions `show`. Gives the flags that name its recording's samples."""
    kernel = ToyKernel(["main", "show_1", "show_2", "show_3", "last"], base)
    kernel.record(f"{name}.data", counts)
    kallsyms = kernel.write_kallsyms(Path(f"{name}.txt"))
    kallsyms.write_text(re.sub(r"T show_\d", "t show", kallsyms.read_text()))
    return ["--kallsyms", kallsyms]


def table(*words):
    return [" ".join(row) for row in rows_of(ksym(*words).stdout)]


@pytest.fixture
def statics():
    return ["-i", "a.data", *twins("a", {"main;show_1": 3, "main;show_3": 1})]


def test_statics_in_tables_and_call_graphs(statics):
    flat = ["report", *statics, "--no-children", "-g", "none"]
    assert table(*flat, "-s", "sym") == ["75.00% [k] show (1 of 3)", "25.00% [k] show (3 of 3)"]
    assert table(*flat, "-S", "show (3 of 3)", "-s", "comm,sym") == ["25.00% one [k] show (3 of 3)"]
    assert len(set(table(*flat, "-S", "show", "-F", "comm,sym"))) == 2
    assert "75.00% main;show (1 of 3)" in table("report", *statics, "-g", "folded")
    rows = map(json.loads, ksym(*flat, "--json").stdout.splitlines())
    assert [(row["symbol"], row["label"]) for row in rows] == [("show", "show (1 of 3)"), ("show", "show (3 of 3)")]


def test_many_names_of_twins():
    """More than are found by scanning the list, before it gets an index by name."""
    kernel = ToyKernel([f"f{i}_{copy}" for copy in "ab" for i in range(40)])
    kernel.record("perf.data", {(start,): 1 for start in kernel.starts.values()})
    kallsyms = kernel.write_kallsyms(Path("kallsyms"))
    kallsyms.write_text(re.sub(r"_[ab]\n", "\n", kallsyms.read_text()))
    assert sorted(table("report", "--kallsyms", kallsyms, "-g", "none", "-F", "sym")) == sorted(
        f"[k] f{i} ({copy} of 2)" for copy in (1, 2) for i in range(40))


def test_a_name_that_was_sampled_once_stays_plain():
    assert table("report", "-i", "a.data", *twins("a", {"show_2": 1}), "-g", "none", "-F", "sym") == ["[k] show"]


def test_diff_pairs_statics_across_boots():
    before, after = twins("a", {"show_1": 1, "last": 1}), twins("b", {"show_2": 1, "last": 1}, 0xffffffff9a000000)
    rows = table("diff", "--no-noise", "-s", "sym", *before, "a.data", *after, "b.data")
    assert rows == ["50.00% -50.00% [k] show (1 of 3)", "+50.00% [k] show (2 of 3)", "50.00% +0.00% [k] last"]


def test_statics_in_exports(statics):
    def export(name):
        ksym("export", *statics, "--format", name, "-o", name)
        return Path(name).read_bytes()

    assert export("folded") == b"one;main;show (1 of 3) 3\none;main;show (3 of 3) 1\n"
    assert re.findall(rb"show \(. of 3\)", gzip.decompress(export("pprof"))) == [b"show (1 of 3)", b"show (3 of 3)"]
    assert json.loads(export("firefox"))["threads"][0]["stringTable"] == [
        f"{name} (in [kernel.kallsyms])" for name in ("main", "show (1 of 3)", "show (3 of 3)")]
    assert [json.loads(line)["frames"][0]["label"][6] for line in export("json").splitlines()] == list("1113")
    svg = ksym("flamegraph", *statics, "-o", "graph.svg") and Path("graph.svg").read_text()
    assert "show (1 of 3)" in svg and "show (3 of 3)" in svg


def test_folded_stacks_name_the_objects_of_two_modules_functions():
    kernel = ToyKernel(["main"])
    recording, kallsyms = kernel.recording(), kernel.write_kallsyms(Path("kallsyms"))
    for i, module in enumerate(("one", "two")):
        start = 0xffffffffc0000000 + 0x10000 * i
        recording.module_map(module, start, 0x1000)
        kallsyms.write_text(f"{kallsyms.read_text()}{start:x} t show\t[{module}]\n")
        kernel.add(recording, ["main", start + 8], i + 1)
    recording.write("perf.data")
    assert ksym("export", "--format", "folded", "--kallsyms", kallsyms).stdout == (
        "one;main;show (in [one]) 1\none;main;show (in [two]) 2\n")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need("g++", "objdump")
    path = tmp_path_factory.mktemp("overloads") / "app"
    run("g++", "-g", "-O1", "-no-pie", "-x", "c++", "-o", path, "-", input=SOURCE)
    symbols = {name: int(address, 16) for address, _, name in
               (line.split() for line in run("nm", "--defined-only", path).stdout.splitlines())}
    run("objcopy", "-N", "in_step_int", "-N", "in_step_long", path)
    return path, symbols


def record(program, counts, name="perf.data", elsewhere=()):
    """The samples in `elsewhere` are those of a second process."""
    path, symbols = program
    recording = Recording()
    recording.comm(1, "app")
    recording.map(path, BASE, 0x10000, pid=1)
    recording.build_id(path, re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1], mode=USER)
    for symbol, count in counts.items():
        for _ in range(count):
            recording.sample(symbols[symbol], time=len(recording.records), mode=USER)
    for symbol in elsewhere:
        recording.fork(2, 1, time=100)
        recording.comm(2, "child", time=101)
        recording.sample(symbols[symbol], time=102, pid=2, mode=USER)
    recording.write(name)


def test_overloads_have_signatures(program):
    record(program, {"_Z4worki": 4, "_Z4workd": 3, "_Z4workic": 2, "_ZN4TreeD0Ev": 1, "_ZN4TreeD1Ev": 1})
    flat = ["report", "--no-children", "-g", "none", "-F", "sample,sym"]
    rows = table(*flat)
    assert rows[:3] == ["4 [.] work(int)", "3 [.] work(double)", "2 [.] work(int, char)"]
    assert rows[3] == "1 [.] Tree::~Tree() [_ZN4TreeD0Ev]" and len(rows) == 5
    assert table(*flat, "-S", "work(int,char),work(double)") == rows[1:3]
    assert table(*flat, "-S", "work(int)") == rows[:1]
    assert re.findall(r"<(work.*)>:", ksym("annotate", "work(double)").stdout) == ["work(double)"]
    assert len(re.findall(r"<work.*>:", ksym("annotate", "work").stdout)) == 3


def test_diff_and_its_flame_graph_see_time_move_between_overloads(program):
    record(program, {"_Z4worki": 10}, "a.data")
    record(program, {"_Z4workd": 10}, "b.data")
    assert table("diff", "--no-noise", "-s", "sym", "a.data", "b.data") == [
        "100.00% -100.00% [.] work(int)", "+100.00% [.] work(double)"]
    ksym("flamegraph", "a.data", "b.data", "-o", "graph.svg")
    assert "work(double)" in Path("graph.svg").read_text()


def test_diff_pairs_static_functions_by_their_files_when_the_link_order_changes():
    need("gcc", "nm", "readelf")
    for part in ("disk", "net"):
        Path(part).mkdir()
        Path(part, "util.c").write_text(f"static void show(void) {{}} void {part}(void) {{ show(); }}\n")
    Path("main.c").write_text("int main(void) {}\n")
    for build, parts in (("a", ["disk", "net"]), ("b", ["net", "disk"])):
        Path(build).mkdir()
        path = Path(build, "app").resolve()
        run("gcc", "-g", "-no-pie", "-o", path, "main.c", *(f"{part}/util.c" for part in parts))
        starts = sorted(int(start, 16) for start in re.findall(r"(\w+) t show", run("nm", path).stdout))
        record((path, dict(zip(parts, starts))), {"disk": 3, "net": 1}, f"{build}.data")
    assert table("diff", "--no-noise", "-s", "sym", "a.data", "b.data") == [
        "75.00% +0.00% [.] show (disk/util.c)", "25.00% +0.00% [.] show (net/util.c)"]


@pytest.mark.parametrize("name, order, expected", [
    ("{}.c", "net disk", ["75.00% +0.00% [.] show (disk.c)", "25.00% +0.00% [.] show (net.c)"]),
    ("{}/util.c", "disk net", ["75.00% +0.00% [.] show (1 of 2)", "25.00% +0.00% [.] show (2 of 2)"]),
    ("{}/util.c", "net disk", ["75.00% -75.00% [.] show (1 of 2)", "+75.00% [.] show (2 of 2) [recording 2]",
                               "25.00% -25.00% [.] show (2 of 2)", "+25.00% [.] show (1 of 2) [recording 2]"]),
])
def test_without_debug_information_diff_pairs_static_functions_only_on_evidence(name, order, expected):
    need("gcc", "nm", "readelf")
    for part in ("disk", "net"):
        Path(part).mkdir()
        Path(name.format(part)).write_text(f"static void show(void) {{}} void {part}(void) {{ show(); }}\n")
    for build, parts in (("a", ["disk", "net"]), ("b", order.split())):
        Path(build).mkdir()
        Path("main.c").write_text(f"int main(void) {{ return '{build}'; }}\n")
        path = Path(build, "app").resolve()
        run("gcc", "-no-pie", "-o", path, "main.c", *map(name.format, parts))
        starts = sorted(int(start, 16) for start in re.findall(r"(\w+) t show", run("nm", path).stdout))
        record((path, dict(zip(parts, starts))), {"disk": 3, "net": 1}, f"{build}.data")
    assert table("diff", "--no-noise", "-s", "sym", "a.data", "b.data") == expected


@pytest.mark.parametrize("order, rows", [("disk show_1 net show_2", 1), ("net show_1 disk show_2", 2)])
def test_diff_pairs_the_statics_of_two_kernels_by_their_neighbours(order, rows):
    words = []
    for name, functions in (("a", "disk show_1 net show_2"), ("b", order)):
        kernel = ToyKernel(["main", *functions.split(), "last"])
        kernel.record(f"{name}.data", {"show_1": 1})
        kallsyms = kernel.write_kallsyms(Path(f"{name}.txt"))
        kallsyms.write_text(re.sub(r"T show_\d", "t show", kallsyms.read_text()))
        words += ["--kallsyms", kallsyms, f"{name}.data"]
    assert len(table("diff", "--no-noise", "-s", "sym", *words)) == rows


def test_inlined_overloads(program):
    record(program, {"in_step_int": 2, "in_step_long": 1})
    assert ksym("export", "--format", "folded", "--inline").stdout == "app;main;step(int) 2\napp;main;step(long) 1\n"
    assert "66.67% 0.00% [.] step(int) (inlined)" in table("report", "--inline", "-g", "none", "-s", "sym")
    assert "step(long) (in app)" in ksym("export", "--format", "firefox", "--inline").stdout


def test_the_browser_annotates_the_selected_overload_in_the_zoomed_thread(program):
    record(program, {"_Z4worki": 4, "_Z4workd": 3}, elsewhere=["_Z4workd"])
    with ksym_in_terminal("report", "--no-children") as window:
        window.wait_for(r"work\(int\)\n.*work\(double\)")
        window.press("Down", "a")
        window.wait_for(r"Percent +work\(double\) +4 samples")
        window.press("q", "t", "a")
        window.wait_for(r"Percent +work\(double\) +3 samples")
        window.press("q", "q")
        window.wait_for_end()
