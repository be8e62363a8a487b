"""report and diff against the installed perf: on made-up recordings to the byte, and on real ones."""

import collections
import random
import re
from pathlib import Path

import pytest

from support.programs import ksym, need, need_sampling, run
from support.toy_profile import ToyKernel, rows_of

KERNEL = ToyKernel(["entry", "sys_call", "a_rather_long_function_name", "f", "copy", "lock", "wake", "idle"])
WORKLOAD = """
#include <fcntl.h>
#include <unistd.h>
static volatile long sum;
static inline __attribute__((always_inline)) void spin(int count)
{
\tfor (int i = 0; i < count; i++) sum += i;
}
__attribute__((noinline)) void work(void) { spin(5000); }
int main(void)
{
\tfor (int i = 0; i < 10000; i++) {
\t\twork();
\t\tclose(open("/dev/null", O_RDONLY));
\t}
}
"""
HOT_LINE = 7


def perf(*words):
    """Without the tip that ends a report."""
    return re.sub(r"#\n# \(.*\)\n#\n\Z", "", run("perf", *words).stdout)


def need_perfs_layout():
    need("perf")
    if not run("perf", "version").stdout.startswith("perf version 6.1."):
        pytest.skip("the layout is that of perf 6.1")


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """Periods are large and random, so that no two rows or branches weigh the same."""
    need_perfs_layout()
    folder = tmp_path_factory.mktemp("made-up")
    KERNEL.write_kallsyms(folder / "kallsyms")
    for seed, name in enumerate(("a.data", "b.data", "c.data")):
        seeded, recording = random.Random(seed), KERNEL.recording()
        for _ in range(1500):
            chain = seeded.choices(list(KERNEL.starts)[2:], [40, 20, 10, 5, 2, 1], k=seeded.randint(0, 4))
            KERNEL.add(recording, ["entry", "sys_call", *chain], pid=seeded.choice([1, 1, 2]),
                       period=seeded.randint(10**6, 10**7))
        recording.write(folder / name)
    return folder


@pytest.mark.parametrize("flags", [
    "", "--no-children", "-G --no-children", "-g callee", "-s sym", "-s sym --no-children", "-q",
    "-g graph,2,2", "-g graph,0.5,period", "-g fractal,10", "-g fractal,15,callee,count --no-children",
    "-g flat,1 --no-children", "-g folded,0.5,callee", "-g folded,0,3,count", "--percent-limit 12",
    "-g none -n --show-total-period --show-cpu-utilization", "-g none -s pid,cpu,dso,sym",
    "-g none -n -t ;", "-g none -w 12,9,4,0,10", "-g none --no-children -F sample,comm,period,sym",
    "-g none --no-children -F +period -s +cpu", "-g none --no-children -s time --time-quantum 250ms",
    "-g none --no-children -F overhead,sym -s sym", "-g none --no-children -p ^(sys_call)$",
    "-g none -c one", "-g none -c another --percentage relative", "-g none --no-children -S copy,lock",
    "-g none --no-children -d [kernel.kallsyms]", "-g none --time 1.2,1.9", "--ignore-callees ^f$ -g callee",
    "--hierarchy", "--hierarchy -n -g none -s pid,sym", "--hierarchy --percent-limit 31 -s comm,sym -g none",
    "--hierarchy -g none -t ,", "--stdio-color always -g graph,3", "--stats",
])
def test_report_is_perfs_to_the_byte(made_up, flags):
    words = ["report", "--stdio", "--no-inline", "-i", made_up / "a.data", "--kallsyms", made_up / "kallsyms",
             *flags.split()]
    assert ksym(*words).stdout == perf(*words)


@pytest.mark.parametrize("flags", ["", "-c delta", "-c ratio -p", "-c wdiff:2,3 -F", "-F -o 0", "-s comm,sym",
                                   "-t ,", "-C one -s comm,sym", "-o 2 c.data"])
def test_diff_is_perfs_to_the_byte(made_up, monkeypatch, flags):
    monkeypatch.chdir(made_up)
    words = ["--kallsyms", "kallsyms", "a.data", "b.data", *flags.split()]
    assert ksym("diff", "--no-noise", *words).stdout == perf("diff", *words)


def test_static_functions_of_one_name_and_size_are_two_rows():
    need_perfs_layout()
    kernel = ToyKernel(["show", "between", "twin", "last"])
    kernel.record("perf.data", {"show": 3, "twin": 1})
    kallsyms = kernel.write_kallsyms(Path("kallsyms"))
    kallsyms.write_text(kallsyms.read_text().replace("T twin", "t show").replace("T show", "t show"))
    words = ["report", "--stdio", "--no-children", "-g", "none", "--kallsyms", kallsyms]
    ours, theirs = ([row[:5] for row in rows_of(text)] for text in (ksym(*words).stdout, perf(*words)))
    assert ours == theirs and [(row[0], row[4]) for row in ours] == [("75.00%", "show"), ("25.00%", "show")]


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    need_sampling()
    need("gcc")
    program = tmp_path_factory.mktemp("real") / "workload"
    program.with_suffix(".c").write_text(WORKLOAD)
    run("gcc", "-g", "-O0", "-o", program, program.with_suffix(".c"))
    return program


def record(*words):
    run("perf", "record", "-q", "-N", "-o", "perf.data", *words)


def alias_groups():
    """The tools choose among aliases differently, and a name may recur: each stands for all that it is linked to."""
    leaders = {}

    def leader(key):
        while leaders.setdefault(key, key) != key:
            key = leaders[key]
        return key

    with open("/proc/kallsyms") as kallsyms:
        for address, _, name, *_ in map(str.split, kallsyms):
            leaders[leader(int(address, 16))] = leader(name)
    return leader


def counts_by_symbol(text, group_of):
    """Libraries count as wholes. Modules and generated code, which the tools name differently, count together."""
    counts = collections.Counter()
    for samples, dso, mark, name in (row[:4] for row in rows_of(text)):
        if mark == "[k]":
            counts[group_of(name) if dso == "[kernel.kallsyms]" else None] += int(samples)
        else:
            counts[dso, name if dso == "workload" and name in ("work", "main") else None] += int(samples)
    return counts


def test_counts_by_symbol_are_perfs(workload):
    record("-e", "cpu-clock", "-g", workload)
    words = ["report", "--stdio", "--no-inline", "--no-children", "-g", "none", "-F", "sample,dso,sym"]
    group_of = alias_groups()
    ours, theirs = (counts_by_symbol(text, group_of) for text in (ksym(*words).stdout, perf(*words)))
    assert ours["workload", "work"] and ours.total() == theirs.total()
    # perf may put down to the core kernel what lies outside it.
    assert not {key: (count, theirs[key]) for key, count in ours.items() if key and count != theirs[key]}


@pytest.mark.parametrize("events, flags", [
    ("cpu-clock,page-faults,major-faults", ""),
    ("cpu-clock,page-faults", "--group"),
    ("{cpu-clock,page-faults}", "-n"),
    ("{cpu-clock,page-faults}", "--no-group"),
    ("{cpu-clock,page-faults}:S", "--show-total-period"),
])
def test_several_events(workload, events, flags):
    need_perfs_layout()
    record("-e", events, workload)
    words = ["report", "--stdio", "-s", "comm", *flags.split()]
    ours = ksym(*words).stdout
    theirs = re.sub(r"of events ('[^ ]*')", r"of event \1", perf(*words))  # even of a leader on its own
    assert "page-faults" in ours and ours == theirs


@pytest.mark.parametrize("flags", ["", "-s call_site,bytes_req", "-s kmalloc.gfp_flags,comm"])
def test_tracepoint_keys(workload, flags):
    if run("perf", "stat", "-e", "kmem:kmalloc", "true", status=None).returncode:
        pytest.skip("this user may not trace")
    record("-e", "kmem:kmalloc", "ls", "/")
    words = ["report", "--stdio", "-n", *flags.split()]
    ours = sorted(rows_of(ksym(*words).stdout))
    assert ours and ours == sorted(rows_of(perf(*words)))


def test_lines_and_inlined_functions(workload):
    record("-e", "cpu-clock:u", "-g", workload)

    def line(number, *flags):
        return " ".join(rows_of(ksym("report", "--no-children", "-d", "workload", *flags).stdout)[number][1:])

    assert line(0, "-s", "srcline,srcfile") == f"workload.c:{HOT_LINE} workload.c"
    assert line(0, "-s", "srcfile", "--full-source-path") == f"{workload}.c"
    assert line(1, "-g", "folded", "--no-inline").startswith("work;main")
    assert line(1, "-g", "folded").startswith("spin (inlined);work;main")
    assert line(1, "-g", "folded,srcline", "--inline").startswith(
        f"spin workload.c:{HOT_LINE} (inlined);work workload.c:9;main workload.c:13")
    assert "[.] spin (inlined)" in ksym("report", "--inline", "-g", "none").stdout
