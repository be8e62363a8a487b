"""`kmem stat` on recordings of real kernels, against their own symbols and perf's tables."""

import re

import pytest

from support.programs import corpus_case, ksym

pytestmark = pytest.mark.parametrize("name", ["kmem-6.1", "kmem-new"])


def stat(case, allocator, *flags):
    return ksym("kmem", "stat", "-i", case / f"{allocator}.data", "--kallsyms", case / "root/proc/kallsyms",
                *flags)


def rows(text):
    cells = [[cell.strip() for cell in line.split(" | ")] for line in text.splitlines() if " | " in line]
    return [row for row in cells if "Callsite" not in row and "Alloc Ptr" not in row]


def summary(text):
    return [line.split() for line in text[text.index("SUMMARY"):].splitlines()]


@pytest.mark.parametrize("allocator, truth_file, column", [("slab", "call-sites.tsv", 0), ("page", "frames.tsv", -1)])
def test_every_call_site_has_the_recorded_kernels_name(name, allocator, truth_file, column):
    case = corpus_case(name)
    truth = {}
    for line in (case / truth_file).read_text().splitlines():
        address, _, names, offset = line.split("\t")
        truth[int(address, 16)] = {f"{alias}+{offset}" for alias in names.split(",")}

    named = stat(case, allocator, "--caller")
    addresses = [int(row[column], 16) for row in rows(stat(case, allocator, "--caller", "--raw-ip").stdout)]
    sites = [row[column] for row in rows(named.stdout)]
    assert len(sites) == len(addresses) > 10
    assert [(site, truth[address]) for site, address in zip(sites, addresses) if site not in truth[address]] == []
    assert "no name" not in named.stderr


def total(text, label):
    return int(re.search(rf"^{label}: +(\d+)", text, re.MULTILINE)[1])


def test_slab_rows_and_totals_are_those_of_perf_but_for_its_repeated_frees(name):
    """Bulk allocations have no tracepoint. perf books the free of such an object to the last one
    seen at its address, as freed once more and as a ping-pong: a row with 15 hits gets 16."""
    case = corpus_case(name)
    ours, perfs = stat(case, "slab", "--caller", "--alloc").stdout, (case / "expected-slab.txt").read_text()
    assert [row[1:4] + row[5:] for row in rows(ours)] == [row[1:4] + row[5:] for row in rows(perfs)]

    repeated = sum((int(theirs[4]) - int(row[4])) * int(row[1].split("/")[1])
                   for row, theirs in zip(rows(ours), rows(perfs)) if row[0].startswith("0x"))
    assert total(ours, "Total bytes freed") == total(perfs, "Total bytes freed") - repeated
    assert total(ours, "Net total bytes allocated") == total(perfs, "Net total bytes allocated") + repeated
    unaffected = [[line for line in summary(text) if not {"freed:", "Net"} & set(line)] for text in (ours, perfs)]
    assert unaffected[0] == unaffected[1]


def test_page_totals_are_those_of_perf_but_for_its_exchanged_columns(name):
    case = corpus_case(name)
    ours, perfs = summary(stat(case, "page").stdout), summary((case / "expected-page.txt").read_text())
    for line in perfs:
        if line and line[0].isdigit():
            line[2], line[3] = line[3], line[2]
    assert ours == perfs


def test_pages_asked_for_as_movable_are_called_movable(name):
    table = rows(stat(corpus_case(name), "page", "--caller").stdout)
    assert {row[3] for row in table if row[4].startswith("HUM")} == {"MOVABLE"}


def test_without_the_recorded_kernels_symbols_no_site_is_named(name):
    result = ksym("kmem", "--caller", "stat", "-i", corpus_case(name) / "slab.data")
    assert all(row[0].startswith("0x") for row in rows(result.stdout))
    assert "call sites have no name" in result.stderr
