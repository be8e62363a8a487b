"""samply, which shares no code with perf, reads ksym's files. It is on conda-forge."""

import json
import shutil
from pathlib import Path

import pytest

from support.debian_kernel import PATIENCE, cached
from support.programs import need, need_sampling, run
from support.recorder import build_busy, captured, record


@pytest.fixture(scope="module")
def samply():
    """The installed one, or else conda-forge's, in the tests' cache."""
    def install(folder):
        run("micromamba", "create", "-y", "-r", folder / "root", "-p", folder / "prefix", "-c", "conda-forge",
            "samply", timeout=PATIENCE)

    if shutil.which("samply"):
        return "samply"
    need("micromamba")
    return cached("samply", install) / "prefix/bin/samply"


@pytest.mark.parametrize("flags", [[], ["-g"], ["--self-contained", "-D", "10"]])
def test_samply_finds_every_sample(samply, tmp_path, flags):
    need_sampling()
    count = captured(record("-e", "cpu-clock", *flags, build_busy(tmp_path), 200).stderr)
    result = run(samply, "import", "--save-only", "--no-open", "-o", "profile.json", "perf.data")
    assert all(line.startswith(("cmd line: ", "event ")) for line in result.stderr.splitlines())
    profile = json.loads(Path("profile.json").read_text())
    assert sum(thread["samples"]["length"] for thread in profile["threads"]) == count > 0
    assert {"busy", "[kernel.kallsyms]"} <= {library["name"] for library in profile["libs"]}
