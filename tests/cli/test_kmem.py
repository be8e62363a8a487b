"""The command line of `kmem`, and a live recording."""

import os

import pytest

from support.programs import ksym, need_sampling
from support.recording import Recording


@pytest.mark.parametrize("words, complaint", [
    ([], "'record' or 'stat' is missing"),
    (["status"], "'status' is neither"),
    (["stat", "-s", "hit,size"], "'size' is no key"),
    (["stat", "--time", "soon"], "--time"),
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


def test_record_then_stat_with_flags_on_either_side():
    need_sampling()
    if not os.access("/sys/kernel/tracing/events/kmem/kmalloc/id", os.R_OK):
        pytest.skip("this user may not read the kmem tracepoints")
    ksym("kmem", "--slab", "record", "--page", "-o", "own.data", "--no-all-cpus", "ls", "/")

    before = ksym("kmem", "-i", "own.data", "--caller", "-l", "3", "stat")
    assert before.stdout == ksym("kmem", "stat", "-i", "own.data", "--caller", "-l", "3").stdout
    assert "SUMMARY (SLAB" in before.stdout and "SUMMARY (page" in before.stdout
    assert sum("+" in line for line in before.stdout.splitlines() if " | " in line) == 6
    assert "SLAB" not in ksym("kmem", "--page", "stat", "-i", "own.data").stdout
