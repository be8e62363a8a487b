"""Each flag and command of the installed perf is either taken or refused as perf's."""

import re

import pytest
from support.programs import ksym, need, run
from support.recording import Recording

COMMANDS = ["annotate", "buildid-cache", "buildid-list", "c2c report", "data convert", "diff", "evlist", "inject",
            "kallsyms", "kmem", "kvm", "list", "lock contention", "lock report", "mem", "probe", "record", "report",
            "sched latency", "sched timehist", "script", "stat", "top", "trace"]


def flags_in(text):
    return {flag for pair in re.findall(r"^ {2,8}(-\w\b)?,? ?(--\w[\w-]*)?", text, re.MULTILINE) for flag in pair
            if flag}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_flag_of_perf_is_unknown(command):
    need("perf")
    words = command.split()
    perfs = run("perf", *words, "-h", status=None)
    for flag in sorted(flags_in(perfs.stdout + perfs.stderr) - flags_in(ksym(*words, "--help", status=None).stdout)):
        # The flag may take the first --help for its value.
        assert "unknown flag" not in ksym(*words, flag, "--help", "--help", status=None).stderr


@pytest.mark.parametrize("args", ["report --addr2line-style=llvm", "report --disable-o", "report --no-disable-order",
                                  "kvm report --samples=3", "inject --strip", "script --xed", "script --itrace=i1us",
                                  "report --prefix=/src"])
def test_a_flag_of_a_recent_perf_is_refused_as_such(args):
    assert "does not support this flag of perf's" in ksym(*args.split(), status=129).stderr


@pytest.mark.parametrize("words", ["sched replay", "lock info", "script report"])
def test_a_subcommand_of_perf_is_refused_as_such(words):
    assert f"does not support perf's '{words}'" in ksym(*words.split(), status=129).stderr


def test_other_flags_are_unknown():
    assert "unknown flag --frob" in ksym("report", "--frob", status=129).stderr


def test_no_command_of_perf_is_unknown():
    need("perf")
    for command in set(run("perf", "--list-cmds").stdout.split()) - {"help"}:
        assert "is not a ksym command" not in ksym(command, "--help", status=None).stderr


def test_what_the_shell_completion_of_perf_asks_for():
    assert {"record", "stat"} <= set(ksym("--list-cmds").stdout.split())
    assert "latency" in ksym("sched", "--list-cmds").stdout.split()
    assert "--buildid-dir" in ksym("--list-opts").stdout.split()
    assert "--repeat" in ksym("stat", "--list-opts").stdout.split()
    assert "--call-graph" in ksym("record", "--list-opts").stdout.split()


def test_a_sort_key_of_perf_is_refused_as_such():
    Recording().write("perf.data")
    assert "does not support perf's sort key 'cgroup_id'" in ksym("report", "-s", "cgroup_id", status=129).stderr
