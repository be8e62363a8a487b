"""diff pairs functions across kernels, and tells change from chance."""

import pytest

from support.programs import ksym, need_sampling, run
from support.toy_profile import ToyKernel, rows_of

OLD = ToyKernel(["steady", "slower", "gone"])
NEW = ToyKernel(["added", "slower", "steady"], base=0xffffffff9a200000)
FILES = ("--kallsyms", "old.txt", "old.data", "--kallsyms", "new.txt", "new.data")


@pytest.fixture(autouse=True)
def two_kernels(private_surroundings):
    OLD.write_kallsyms("old.txt")
    NEW.write_kallsyms("new.txt")
    OLD.record("old.data", {"steady": 500, "slower": 190, "gone": 300, (0xffffffffc0001000,): 10})
    NEW.record("new.data", {"steady": 510, "slower": 380, "added": 100, (0xffffffffc0777000,): 10})


def diff(*words):
    return [row[:-3] + row[-1:] for row in rows_of(ksym("diff", *words).stdout)]


def test_each_recording_has_its_own_kernel():
    assert diff(*FILES) == [
        ["30.00%", "-30.00%", "gone"],
        ["19.00%", "+19.00%", "slower"],
        ["+10.00%", "added"],
        ["50.00%", "+1.00%~", "steady"],
        ["1.00%", "+0.00%~", "[unknown]"],
    ]


def test_ratio_and_baseline_only():
    assert diff("-c", "ratio", *FILES) == [
        ["19.00%", "2.000000", "slower"],
        ["50.00%", "1.020000~", "steady"],
        ["1.00%", "1.000000~", "[unknown]"],
        ["30.00%", "0.000000", "gone"],
        ["N/A", "added"],
    ]
    assert [row[-1] for row in diff("-b", "-o", "0", *FILES)] == ["steady", "gone", "slower", "[unknown]"]


def test_separated_cells_end_with_the_marks():
    lines = ksym("diff", "-q", "-t", ";", "-s", "sym", *FILES).stdout.splitlines()
    assert [cell.strip() for cell in lines[0].split(";")] == ["30.00", "-30.00%", "[k] gone", "*"]
    assert lines[3].endswith(";~")


def test_the_default_files_share_the_flags():
    OLD.record("perf.data.old", {"steady": 100})
    OLD.record("perf.data", {"steady": 50, "slower": 50})
    expected = [["100.00%", "-50.00%", "steady"], ["+50.00%", "slower"]]
    assert diff("--kallsyms", "old.txt") == diff("perf.data", "--kallsyms", "old.txt") == expected


def test_each_recording_has_its_own_time_range():
    assert [row[-1] for row in diff("--time", ",1.1:1.6,1.7", *FILES)] == ["steady", "slower"]


@pytest.mark.parametrize("words, status, message", [
    (["old.data", "--kallsyms", "old.txt", "new.data", "--kallsyms", "new.txt"], 129, "before its name"),
    (["-c", "cycles"], 129, "'cycles'"),
    (["-c", "wdiff:1,x"], 129, "'x'"),
    (["-o", "2"], 129, "--order"),
    (["-s", "overhead", *FILES], 129, "--sort"),
    (["old.data", "missing.data"], 255, "missing.data"),
])
def test_mistakes_are_named(words, status, message):
    assert message in ksym("diff", *words, status=status).stderr


def test_the_two_clocks_pair_and_other_events_do_not():
    need_sampling()
    for event in ("cpu-clock", "task-clock", "page-faults"):
        run("perf", "record", "-q", "-N", "-e", event, "-o", event, "dd", "if=/dev/zero", "of=/dev/null",
            "count=200000")
    paired = ksym("diff", "-s", "comm", "cpu-clock", "task-clock").stdout
    assert "paired with 'task-clock'" in paired
    assert [len(row) for row in rows_of(paired) if row[-1] == "dd"] == [3]
    assert "has only 'page-faults'" in ksym("diff", "cpu-clock", "page-faults", status=255).stderr
