"""The browser of `ksym report`, in a real terminal."""

import re
import signal
import unicodedata

import pytest

from support.programs import KSYM, need, need_sampling
from support.recorder import build_busy, record
from support.recording import USER
from support.terminal import ksym_in_terminal, terminal
from support.toy_profile import ToyKernel

KERNEL = ToyKernel(["main", "read", "write", "copy", "lock"])


@pytest.fixture
def flags(tmp_path):
    """Half of the samples are in copy, and a tenth in a file that is missing."""
    recording = KERNEL.recording()
    recording.map("/gone/libgone.so", 0x400000, 0x1000, pid=2)
    KERNEL.add(recording, "main;read;copy", 30)
    KERNEL.add(recording, "main;write;copy", 20)
    KERNEL.add(recording, "main;read", 15)
    KERNEL.add(recording, "main;write;lock", 25, pid=2)
    for i in range(10):
        recording.sample(0x400100, time=2 * 10**9 + i, pid=2, mode=USER)
    recording.lost(7, time=3 * 10**9)
    return ["-i", recording.write(tmp_path / "toy.data"), "--kallsyms", KERNEL.write_kallsyms(tmp_path / "kallsyms")]


def test_trees_show_callees_and_callers(flags):
    with ksym_in_terminal("report", *flags) as window:
        window.wait_for(r"Samples: 100 .*Trees: callees", r"45\.00% +15\.00% +one .* read$")
        window.press("/", "read", "Enter", "Enter")
        window.wait_for(r"Filter: read", r"\] read\n.* 30\.00% copy$", without="main")
        window.press("/", "copy", "Enter", "c", "Enter")
        window.wait_for(r"Trees: callers", r"\] copy\n.* 30\.00% read\n.* 20\.00% write$", without="main")
        window.press("e")
        window.wait_for(r"30\.00% read\n +main\n.*20\.00% write\n +main$")
        window.press("C", "Escape")
        window.wait_for(r"\] lock$", without="Filter|% read")
        window.press("E")
        window.wait_for(r"\] lock\n.*25\.00% write\n +main$")
        window.press("C", "c", "o", "Home", "Enter")
        window.wait_for("Trees: callers$", "Overhead", r"50\.00% .* copy\n.* 30\.00% read$")
        window.press("q")
        assert "10 of 100 samples (10.0%) have no name" in window.wait_for_end()


def test_zoom_and_sort(flags):
    with ksym_in_terminal("report", "--no-children", *flags) as window:
        window.wait_selected("copy")
        window.press("Down", "t")
        window.wait_for("Command: another", r"25\.00% .* lock$", "libgone", without="copy")
        window.press("k", "F")
        window.wait_for(r"Object: \[kernel", r"100\.00% .* lock$", without=r"%  another +libgone")
        window.press("k", "t", "F", "s", "pid", "Enter")
        window.wait_for(r"65\.00% +1:one$", r"35\.00% +2:another$")
        window.press("End", "t")
        window.wait_for("Thread: 2", without="1:one")
        window.press("s", "cpu", "Enter")
        window.wait_for("not counted by 'cpu'", "2:another")
        window.press("t", "s", "Enter", "L", "20", "Enter")
        window.wait_for(r"copy$", r"lock$", without=r"read$")


def test_hierarchy_unfolds_level_by_level(flags):
    with ksym_in_terminal("report", "--hierarchy", *flags) as window:
        window.wait_for("Command / Shared Object / Symbol", r"65\.00% +one\n.*35\.00% +another$")
        window.press("Enter", "Down", "Enter")
        window.wait_for(r"one\n.*kallsyms\]\n.*50\.00% +\[k\] copy\n.*\] read\n.*another$")


def test_it_says_why_a_row_has_no_name(flags):
    with ksym_in_terminal("report", "--no-children", *flags) as window:
        window.wait_for(r"7 lost; 10 of 100 samples unnamed \(10\.0%\): no file with its symbols .*libgone")
        window.press("End", "a")
        window.wait_for("No known function is at this address")
        window.press("Enter", "Enter")
        window.wait_for("Why it has no name", "/gone/libgone.so", r"\(no-symbols\)", "Remedy: +add --symfs")
        window.press("q", "Home", "w")
        window.wait_for("Why it has this name", "copy, 256 bytes", "Files considered")
        window.press("q", "a")
        window.wait_for("cannot annotate copy: ")


def test_help_and_resize(flags):
    with ksym_in_terminal("report", *flags) as window:
        window.wait_for("help")
        window.press("?")
        window.wait_for("annotate the function")
        window.resize(3, 2)
        window.press("Down", "End", "q", "E", "Right", "Left", "End")
        window.resize(60, 12)
        window.wait_until(lambda screen: len(screen.splitlines()) == 12 and "? help" in screen.splitlines()[-1])
        window.press("q")
        window.wait_for_end()


def width_of(text):
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W") for c in text)


def test_hostile_names_stay_text_and_wide_ones_line_up(tmp_path):
    names = ["\x1b]2;owned\x07", "\x1b[?1049l", "a\nb\r\x9b2J", "\udcff\udcfe", "日本語の名前", "e\u0301te\u0301", "%n%s"]
    recording = KERNEL.recording()
    for pid, name in enumerate(names, 10):
        recording.comm(pid, name)
        KERNEL.add(recording, "main;copy", 30 - pid, pid=pid)
    with ksym_in_terminal("report", "--no-children", "-i", recording.write(tmp_path / "\x1b[2J.data"), "--kallsyms",
                          KERNEL.write_kallsyms(tmp_path / "kallsyms")) as window:
        screen = window.wait_for(r"\\x1b\[2J\.data", r"\\x1b\]2;owned\\x07", r"\\xff\\xfe", "日本語の名前", "%n%s", "quit")
        rows = [line for line in screen.splitlines() if line.endswith("[k] copy")]
        assert len(rows) == len(names) and len({width_of(row) for row in rows}) == 1
        window.press("t")
        window.wait_for(r"Command: \\x1b\]2;owned")
        assert window.variable("alternate_on") == "1" and window.variable("pane_title") != "owned"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGABRT])
def test_a_signal_gives_the_terminal_back(flags, number):
    with terminal("prlimit", "--core=0", KSYM, "report", *flags) as window:
        window.wait_for("help")
        window.kill(number)
        window.wait_for_end(128 + number)


def test_it_can_be_suspended(flags):
    with terminal("sh", "-mc", '"$@"; echo stopped; read line; fg >/dev/null', "sh", KSYM, "report", *flags) as window:
        window.wait_for("help")
        window.press("C-z")
        window.wait_for("^stopped")
        assert window.variable("alternate_on") == "0"
        window.press("Enter")
        window.wait_for("help", "copy")
        window.press("q")
        window.wait_for_end()


@pytest.mark.parametrize("term, more", [("dumb", []), ("no-such-terminal", ["--tui"]), ("xterm", ["--stdio"]),
                                        ("xterm", ["-g", "folded"])])
def test_text_instead(flags, term, more):
    with terminal("env", f"TERM={term}", "PERF_PAGER=cat", KSYM, "report", "-gnone", "--no-children", *flags, *more,
                  lines=60) as window:
        assert re.search(r"^# Overhead +Command", window.wait_for_end(), re.M)


def test_keys_come_from_the_terminal_when_the_recording_is_piped(tmp_path):
    recording = KERNEL.recording()
    KERNEL.add(recording, "main;copy", 3)
    (tmp_path / "pipe").write_bytes(recording.as_pipe())
    with terminal("sh", "-c", 'cat "$1" | LC_ALL=C "$0" report', KSYM, tmp_path / "pipe") as window:
        assert window.wait_for(r"\+ +100\.00%", "quit").isascii()
        window.press("q")
        window.wait_for_end()


def test_annotation_and_events_of_a_real_program(tmp_path):
    need_sampling()
    need("objdump")
    record("-o", tmp_path / "perf.data", "-N", "-e", "cpu-clock,page-faults", "--", build_busy(tmp_path), 200)
    with ksym_in_terminal("report", "-i", tmp_path / "perf.data", "busy_loop") as window:
        window.wait_for(r"cpu-clock.*\(1 of 2\)", r"\] busy_loop$")
        window.press("a")
        screen = window.wait_for(r"Percent +busy_loop +\d+ samples", r"\bret", "hottest")
        assert sum(map(float, re.findall(r"^ +(\d+\.\d\d) +\w+:", screen, re.M))) == pytest.approx(100, abs=0.2)
        window.press("/", "ret", "Enter")
        window.wait_selected("ret")
        window.press("q", "Tab")
        window.wait_for(r"page-faults.*\(2 of 2\)")
