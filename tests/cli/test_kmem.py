"""The command line of `kmem`, and a live recording."""

import json
import os
import subprocess

import pytest

from support.programs import ksym, need_sampling
from support.recording import Recording
from support.terminal import ksym_in_terminal


@pytest.mark.parametrize("words, complaint", [
    ([], "'record', 'stat' or 'flamegraph' is missing"),
    (["status"], "'status' is none of"),
    (["stat", "-s", "hit,size"], "-s: 'size' is no sort key"),
    (["stat", "--time", "soon"], "--time"),
    (["stat", "--tui", "--json"], "--tui cannot go with"),
    (["stat", "extra"], "unexpected argument"),
])
def test_mistakes_are_named(words, complaint):
    assert complaint in ksym("kmem", *words, status=129).stderr


@pytest.mark.parametrize("flags, missing", [([], "kmem:kmalloc"), (["--page"], "kmem:mm_page_alloc")])
def test_a_recording_of_other_events_is_refused(flags, missing):
    recording = Recording()
    recording.sample(0x1000, time=1)
    result = ksym("kmem", *flags, "stat", "-i", recording.write("clock.data"), status=255)
    assert "clock.data" in result.stderr and missing in result.stderr and not result.stdout


def test_each_subcommand_has_its_help():
    assert "ksym kmem record" in ksym("kmem", "record", "--help").stdout
    assert "--raw-ip" in ksym("kmem", "stat", "--help").stdout


@pytest.fixture
def recorded():
    need_sampling()
    if not os.access("/sys/kernel/tracing/events/kmem/kmalloc/id", os.R_OK):
        pytest.skip("this user may not read the kmem tracepoints")
    ksym("kmem", "--slab", "record", "--page", "-o", "own.data", "--no-all-cpus", "--no-probes", "ls", "/")


def test_stat_takes_flags_on_either_side(recorded):
    before = ksym("kmem", "-i", "own.data", "--caller", "-l", "3", "stat")
    assert before.stdout == ksym("kmem", "stat", "-i", "own.data", "--caller", "-l", "3").stdout
    assert "SUMMARY (SLAB" in before.stdout and "SUMMARY (page" in before.stdout
    assert sum("+" in line for line in before.stdout.splitlines() if " | " in line) == 6
    assert "SLAB" not in ksym("kmem", "--page", "stat", "-i", "own.data").stdout


def json_rows(*flags):
    return [json.loads(line) for line in ksym("kmem", "stat", "-i", "own.data", "--json", *flags).stdout.splitlines()]


def test_json_adds_up_to_the_summary_and_filters_go_by_call_site(recorded):
    rows = json_rows("--slab", "-s", "bytes")
    assert f"allocated: {sum(row['bytes'] for row in rows)}\n" in ksym("kmem", "stat", "-i", "own.data").stdout
    assert {row["table"] for row in json_rows("--caller", "--alloc")} == {
        "slab-caller", "slab-alloc", "page-caller", "page-alloc"}

    def sites(some):
        return [(row["callsite"], row["bytes"]) for row in some]

    name = rows[0]["symbol"]
    assert sites(json_rows("--slab", "-s", "bytes", "-S", name)) == sites(row for row in rows if row["symbol"] == name)
    assert json_rows("--comms", "nobody") == []


@pytest.mark.parametrize("flags", [["-C", "4000"], ["--time", "0.1,0.2"], ["-d", "vmlinux"], ["--pid", "0"]])
def test_filters_that_leave_nothing_are_reported(recorded, flags):
    assert "filters" in ksym("kmem", "stat", "-i", "own.data", *flags).stderr
    assert "filters" not in ksym("kmem", "stat", "-i", "own.data", "-c", "ls").stderr


@pytest.mark.parametrize("flags, key, own", [(["--slab", "--caller"], "ptr", "callsite"),
                                             (["--slab", "--alloc"], "callsite", "ptr"),
                                             (["--page", "--caller"], "page", "callsite")])
def test_a_key_of_the_other_table_sorts_by_address(recorded, flags, key, own):
    addresses = [int(row[own], 16) for row in json_rows(*flags, "-s", key)]
    assert len(set(addresses)) > 2 and addresses == sorted(addresses)


def test_a_recording_of_some_tasks_has_no_certain_leak(recorded):
    assert {row["certain"] for row in json_rows("--live")} == {0}
    with subprocess.Popen(["sh", "-c", "while :; do sleep 0.05; done"]) as shell:
        try:
            ksym("kmem", "record", "--no-probes", "-o", "own.data", "-p", shell.pid, "sleep", "0.5")
        finally:
            shell.kill()
    doubts = {row["doubt"] for row in json_rows("--live")}
    assert "partial-recording" in doubts and "none" not in doubts


def test_browser_has_a_page_for_each_table(recorded):
    slab, page = (json_rows(allocator, "-s", "bytes")[0] for allocator in ("--slab", "--page"))
    with ksym_in_terminal("kmem", "stat", "-i", "own.data", "--tui", "-s", "bytes", columns=200) as window:
        window.wait_for(r"table 'slab-caller' \(1 of 2\)", rf" {slab['bytes']} .* {slab['symbol']}\+")
        window.press("s", "comm", "Enter")
        window.wait_for(r"Hits +Command$", r" ls$")
        window.press("Tab")
        window.wait_for("table 'page-caller'", rf" {page['bytes']} .* {page['symbol']}\+.* {page['migtype']} ")
        window.press("q")
        window.wait_for_end()
