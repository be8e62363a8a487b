"""The program as a whole: its version, its help, and its life under the name perf."""

import re
from pathlib import Path

import pytest
from support.programs import KSYM, ksym, run


@pytest.fixture
def perf():
    Path("perf").symlink_to(KSYM)
    return Path.cwd() / "perf"


def test_version_names_the_features():
    first, features = ksym("--version").stdout.splitlines()
    assert re.fullmatch(r"ksym version \d+\.\d+\.\d+", first)
    assert {"dwarf", "zstd", "debuginfod"} <= set(features.split())
    assert ksym("version").stdout == ksym("-vv").stdout == ksym("--version").stdout


def test_help_for_a_command():
    assert ksym("help", "resolve").stdout == ksym("resolve", "--help").stdout
    assert ksym("help").stdout == ksym("--help").stdout == ksym(status=1).stderr
    assert "'frob' is not a ksym command" in ksym("help", "frob", status=1).stderr


def test_as_perf_it_has_a_version_that_scripts_can_parse(perf):
    assert re.match(r"perf version 6\.1 \(ksym ", run(perf, "--version").stdout)


def test_as_perf_it_does_the_work(perf, toy):
    args = ["script", "--force", "-i", toy / "perf.data", "--kallsyms", toy / "proc/kallsyms"]
    assert "vfs_read" in run(perf, *args).stdout == ksym(*args).stdout


@pytest.mark.parametrize("command", ["bench", "ftrace", "timechart"])
def test_a_command_that_only_perf_has_is_refused_by_name(perf, command):
    result = run(perf, command, "true", status=1)
    assert f"does not support perf's '{command}' command" in result.stderr and not result.stdout


def test_a_flag_that_only_perf_has_is_refused_by_name():
    assert "--exec-path: ksym does not support" in ksym("--exec-path", status=129).stderr


@pytest.mark.parametrize("command", ["report", "script", "annotate", "explain", "export", "inject"])
def test_a_recording_without_its_flag_is_not_taken_for_a_symbol(command, tmp_path):
    (tmp_path / "old.data").touch()
    assert "put -i before it" in ksym(command, tmp_path / "old.data", status=129).stderr
