"""probe on an arm kernel whose modules lie between its own ranges, where perf finds nothing."""

import re

import pytest

from support.programs import corpus_case, ksym


@pytest.fixture(scope="module")
def case():
    return corpus_case("arm32-interleaved")


@pytest.mark.parametrize("name", ["kallsyms-vectors", "kallsyms-vectors-sorted"])
def test_functions_on_both_sides_of_the_modules(case, name):
    rows = [line.split() for line in (case / name).read_text().splitlines()]
    core = {row[2]: int(row[0], 16) for row in rows if len(row) == 3 and row[1] in "tT"}
    modules = min(int(row[0], 16) for row in rows if len(row) == 4)
    below = {symbol for symbol, address in core.items() if address < modules and symbol[0] not in "_$"}

    listed = set(ksym("probe", "--kallsyms", case / name, "-F").stdout.split())
    assert below and below <= listed
    assert set((case / "probe/probe-F.txt").read_text().split()) & set(core) <= listed

    for function in ("_printk", min(below)):
        definition = ksym("probe", "--kallsyms", case / name, "-D", function).stdout
        anchor, offset = re.fullmatch(rf"p:probe/{function} (\w+)\+(\d+)\n", definition).groups()
        assert core[anchor] + int(offset) == core[function]


def test_the_same_as_perf_on_that_machine(case):
    source = ("--kallsyms", case / "root/proc/kallsyms")
    listed = set(ksym("probe", *source, "-m", "brd", "-F").stdout.split())
    outside_text = {"brd_cleanup", "brd_exit", "cleanup_module"}  # which perf misses
    assert listed == set((case / "probe/probe-F-brd.txt").read_text().split()) | outside_text
    definitions = ksym("probe", *source, "-D", "_printk", "-D", "brd_submit_bio").stdout
    assert definitions.replace("+0\n", "\n") == (case / "probe/kprobe_events.txt").read_text()
