"""ksym decode gives the same lines for an oops that went through mail, a web page or the journal."""

import html
import json
import quopri
import re
import textwrap

import pytest

from support import toy
from support.oops import HEADER, Crash

ADDITION = r"\w+\.[ch]:\d+(?: \[inline\])?|\w+:  (?:[0-9a-f]{2} )+ +[a-z]\w+|<-- faulting"
BUILD_ID = "5c" * 20


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Its lines, and a function that decodes. Each frame has another line if it is misread."""
    folder = tmp_path_factory.mktemp("toy")
    crash = Crash(toy.kernel(folder))
    module = toy.module(folder / "a_module_with_a_rather_long_name.ko", BUILD_ID)
    lines = crash.fill(
        "WARNING: CPU: 0 PID: 7 at drivers/net/wireless/vendor/chip/main_c_file {lr}\n" + HEADER +
        "RIP: 0010:{pc}\nCode: " + "48 89 e5 " * 14 + "<0f> 0b " + "48 83 c0 01 " * 5 + "\nCall Trace:\n <TASK>\n"
        " {lr}\n end_repeat_nmi+0xf/0x53\n {lr}\n"
        f" {crash.lr} [a_module_with_a_rather_long_name {BUILD_ID}]\n </TASK>").splitlines()
    return lines, lambda log: crash.decode(log, "--module-path", module.path)


def plain(lines):
    return "".join(f"{line}\n" for line in lines)


def stamped(lines):
    return [f"[   12.345678] {line}" for line in lines]


def wrapped(lines, width, quote=""):
    return plain(quote + part for line in lines
                 for part in textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False))


def entries(lines):
    return [{"__CURSOR": "s=1;i=2", "MESSAGE": line, "PRIORITY": "4"} for line in lines]


FORMS = {
    "no-break spaces": lambda lines: plain(stamped(lines)).replace(" ", "\u00a0"),
    "multiplication signs": lambda lines: plain(lines).replace("0x", "0\u00d7"),
    "html": lambda lines: html.escape(plain("> " + line for line in lines)).replace("+", "&#43;"),
    "html with breaks": lambda lines: plain(html.escape(line).replace(" ", "&nbsp;") + "<br>" for line in lines),
    "markdown": lambda lines: re.sub(r"([_\[\]<>#])", r"\\\1", plain(stamped(lines))),
    "blank lines between": lambda lines: plain(lines).replace("\n", "\r\n\r\n"),
    "quoted-printable": lambda lines: quopri.encodestring(plain(stamped(lines)).encode()).decode(),
    "wrapped at 72": lambda lines: wrapped(stamped(lines), 72),
    "wrapped at 160": lambda lines: wrapped(stamped(lines), 160),
    "wrapped and quoted": lambda lines: wrapped(stamped(lines), 62, "> > "),
    "wrapped without stamps": lambda lines: wrapped(lines, 72),
    "wrapped syslog": lambda lines: wrapped([f"Dec 25 08:00:01 a-host-with-a-long-name.example kernel: {line}"
                                             for line in lines], 64),
    "json": lambda lines: plain(json.dumps(entry) for entry in entries(lines)),
    "json-pretty": lambda lines: plain(json.dumps(entry, indent="\t", separators=(",", " : "))
                                       for entry in entries(lines)),
    "dmesg --json": lambda lines: json.dumps({"dmesg": [{"pri": 4, "msg": line} for line in lines]}, indent=3),
    "export": lambda lines: plain(plain(f"{key}={value}" for key, value in entry.items()) for entry in entries(lines)),
    "verbose": lambda lines: plain(f"Fri 2026-12-25 08:00:01 UTC [s=1;i=2]\n    PRIORITY=4\n    MESSAGE={line}"
                                   for line in lines),
}


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(character in rest for character in part)


@pytest.mark.parametrize("form", FORMS)
def test_the_same_is_added(report, form):
    lines, decode = report
    wanted = decode(plain(lines))
    log = FORMS[form](lines)
    result = decode(log)

    assert wanted.stdout.count(toy.place("call")) == 2 and wanted.stdout.count("mov ") == 14
    assert re.findall(ADDITION, result.stdout.replace("\\n", "\n")) == re.findall(ADDITION, wanted.stdout)
    assert result.stderr == wanted.stderr
    assert is_subsequence(log.replace("\r", ""), result.stdout)


def test_the_journals_formats_stay_valid(report):
    lines, decode = report
    decoded = [json.loads(line) for line in decode(FORMS["json"](lines)).stdout.splitlines()]
    assert [list(entry) for entry in decoded] == [list(entry) for entry in entries(lines)]
    assert plain(entry["MESSAGE"] for entry in decoded).split() == decode(plain(lines)).stdout.split()

    assert len(json.loads(decode(FORMS["dmesg --json"](lines)).stdout)["dmesg"]) == len(lines)
    export = FORMS["export"](lines)
    assert decode(export).stdout.count("\n") == export.count("\n")


def test_a_frame_that_a_terminal_broke_is_joined(report):
    lines, decode = report
    line = stamped(lines)[0]
    whole = decode(f"{line}\n").stdout
    for cut in range(line.index("+") + 1, len(line)):
        assert decode(f"{line[:cut]}\n{line[cut:]}\n").stdout.split()[-1] == whole.split()[-1]
