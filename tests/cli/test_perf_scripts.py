"""The very commands that other tools run, through a link named perf, and what they need of the output."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.programs import KSYM, need_sampling, run
from support.recorder import build_busy, count_samples, started, wait_until

CARGO_FLAMEGRAPH = "perf record -F 997 --call-graph dwarf,64000 -g -o perf.data".split()


@pytest.fixture
def busy(tmp_path, monkeypatch):
    need_sampling()
    Path("bin").mkdir()
    Path("bin/perf").symlink_to(KSYM)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return build_busy(tmp_path)


def stacks(*flags):
    """Outermost first, by the rules of the collapsers."""
    found = []
    for sample in run("perf", "script", "--force", *flags, "-i", "perf.data").stdout.split("\n\n")[:-1]:
        header, *frames = sample.split("\n")
        assert re.fullmatch(r"\S.*? +\d+ +[\d.]+: +\d+ \S+: *", header)
        names = [re.fullmatch(r"\t *[0-9a-f]+ (.+?)(?:\+0x[0-9a-f]+)? \(\S+\)", frame)[1] for frame in frames]
        found.append(";".join(reversed(names)))
    return found


@pytest.mark.parametrize("flags", [[], ["--no-inline"]])
def test_cargo_flamegraph(busy, flags):
    assert "ksym" in run("perf", "--help").stdout
    run(*CARGO_FLAMEGRAPH, busy, 100)
    found = stacks(*flags)
    assert len(found) == count_samples() and any(stack.endswith(";main;work;busy_loop") for stack in found)


def test_cargo_flamegraph_on_running_processes_until_ctrl_c(busy):
    with started(busy, 60000, stdout=subprocess.PIPE) as one, started(busy, 60000, stdout=subprocess.PIPE) as other:
        assert one.stdout.readline() and other.stdout.readline()
        with started(*CARGO_FLAMEGRAPH, "-p", f"{one.pid},{other.pid}") as recorder:
            wait_until(lambda: count_samples() > 50)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == -signal.SIGINT
    assert any(stack.endswith(";main;work;busy_loop") for stack in stacks())


def test_lkp_tests(busy):
    recorded = run("perf", "record", "-q", "-g", "-m", "256", "--count=1000003", "-e", "cycles:pp", "-o", "perf.data",
                   "-D", "10", "--", busy, 300)
    assert not recorded.stderr

    lines = run("perf", "report", "--children", "--header", "-U", "-g", "folded,0.5,callee", "--sort=dso,symbol",
                "-i", "perf.data").stdout.splitlines()
    assert lines[0] == "# ========" and any(re.match(r"# Samples: \d+[KMG ] of event '", line) for line in lines)
    body = [line for line in lines if line and not line.startswith("#")]
    rows = [line for line in body if re.fullmatch(r" +\d+\.\d\d% +\d+\.\d\d% +\S+ +\[[k.]\] \S+ *", line)]
    chains = [line for line in body if re.fullmatch(r"\d+\.\d\d% \S+", line)]
    assert len(rows) + len(chains) == len(body)
    assert any(" busy_loop" in row for row in rows) and any(" busy_loop;" in chain for chain in chains)
